// Giving a caller the attributes of an object.

#ifndef MORTISE_SDK_OBJECTS_FILES_READING_ATTRIBUTES_H_
#define MORTISE_SDK_OBJECTS_FILES_READING_ATTRIBUTES_H_

#include <memory>

#include "files/claims.h"

namespace mortise::objects {

// Sets `object.file.attributes` to those among the MORTISE_FILE_ bits `wanted`.
// It makes a request only for a link's target and for tags, and only if the
// object has them. It fails with reason VERSION_CHANGED if the object has been
// replaced meanwhile, unless `version_id` names the version that is meant.
absl::Status ReadAttributes(const Context& context, Bucket& bucket,
                            std::string_view key, uint64_t wanted,
                            ObjectInfo& object,
                            std::string_view version_id = "");

// OpenObject, for a reader that has the attributes which the hints ask for.
absl::StatusOr<std::unique_ptr<Reader>> OpenWithAttributes(
    const Context& context, Bucket& bucket, std::string_view key,
    const ReadHints& hints);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_READING_ATTRIBUTES_H_
