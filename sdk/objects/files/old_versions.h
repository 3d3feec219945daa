// Reading an object by the id of one of its versions.

#ifndef MORTISE_SDK_OBJECTS_FILES_OLD_VERSIONS_H_
#define MORTISE_SDK_OBJECTS_FILES_OLD_VERSIONS_H_

#include <memory>

#include "files/claims.h"

namespace mortise::objects {

// Describes that version of a file. Gives NOT_FOUND unless the service says
// that it is that very version, since some servers ignore the id.
absl::StatusOr<ObjectInfo> FindVersion(const Context& context, Bucket& bucket,
                                       std::string_view key,
                                       std::string_view version_id);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_OLD_VERSIONS_H_
