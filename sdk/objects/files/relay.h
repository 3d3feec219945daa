#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_RELAY_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_RELAY_H_

#include "objects/bucket.h"

namespace mortise::cloud {

// Does what Bucket::Copy does by reading the bytes and sending them back, for a
// copy that the service cannot be trusted or made to do. The source is in the
// same bucket, and is not empty.
absl::StatusOr<std::string> RelayCopy(const Context& context, Bucket& bucket,
                                      std::string_view from,
                                      const ObjectInfo& source, Target target);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_RELAY_H_
