#ifndef MORTISE_SDK_OBJECTS_FILES_RELAY_H_
#define MORTISE_SDK_OBJECTS_FILES_RELAY_H_

#include "files/claims.h"

namespace mortise::objects {

// Does what Bucket::Copy does by reading the bytes and sending them back, for a
// copy that the service cannot be trusted or made to do. The source is in the
// same bucket.
absl::StatusOr<std::string> RelayCopy(const Context& context, Bucket& bucket,
                                      std::string_view from,
                                      const ObjectInfo& source, Target target);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_RELAY_H_
