#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_REMOVAL_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_REMOVAL_H_

#include <span>
#include <string>

#include "objects/bucket.h"

namespace mortise::cloud {

// As Bucket::Remove, but an object that has gone is never an error.
absl::Status RemoveObject(const Context& context, Bucket& bucket,
                          std::string_view key, std::string_view version);

// Removes in batches, several at once, and asks again for the keys that meet a
// passing fault. Sets a code for each key; one that is an error already counts
// as failed. The error is the first one, and names the other keys that failed.
absl::Status RemoveObjects(const Context& context, Bucket& bucket,
                           std::span<const absl::StatusOr<std::string>> keys,
                           std::span<mortise_code> codes);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_REMOVAL_H_
