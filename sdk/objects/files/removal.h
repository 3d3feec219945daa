#ifndef MORTISE_SDK_OBJECTS_FILES_REMOVAL_H_
#define MORTISE_SDK_OBJECTS_FILES_REMOVAL_H_

#include <span>
#include <string>

#include "files/claims.h"

namespace mortise::objects {

// As Bucket::Remove, but an object that has gone is never an error.
absl::Status RemoveObject(const Context& context, Bucket& bucket,
                          std::string_view key);
// Likewise, but gives reason VERSION_CHANGED if it is no longer as `seen`. A
// store that has no condition for this is looked at just before.
absl::Status RemoveIfUnchanged(const Context& context, Bucket& bucket,
                               std::string_view key, const FileInfo& seen);

// Removes in batches, several at once, and asks again for the keys that meet a
// passing fault. Sets a code for each key; one that is an error already counts
// as failed. The error is the first one, and names the other keys that failed.
absl::Status RemoveObjects(const Context& context, Bucket& bucket,
                           std::span<const absl::StatusOr<std::string>> keys,
                           std::span<mortise_code> codes);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_REMOVAL_H_
