// Learning whether a write took effect, when its reply was lost.

#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_PUBLISH_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_PUBLISH_H_

#include "objects/bucket.h"

namespace mortise::cloud {

// The name of the pair that holds a write's token. Azure allows no '-' in a
// name, and proxies drop a header that has a '_'.
inline constexpr std::string_view kTokenName = "mortisetoken";

// Puts a token in the target's metadata that no other write has, in place of
// any that it had. A write needs one unless repeating it does no harm.
void Mark(Target& target);
void Unmark(StoredAttributes& attributes);

// The outcome of a request that was to publish `target`, in the terms of the
// contract. If an attempt went unanswered, the token tells whether it won.
absl::StatusOr<std::string> Settle(const Context& context, Bucket& bucket,
                                   const Target& target,
                                   absl::StatusOr<std::string> result);

// What Upload::Complete gives if another write to the key has spoilt the
// upload, so that only a new one can succeed.
absl::Status UploadConflict();
// How often a copy or an append begins a new upload after that.
inline constexpr int kMostUploadConflicts = 5;

// Whether the store answered 403. For a look at an object that tells nothing
// about whether it is there: S3 says so of a missing key to one who may not
// list, and the right to write or remove needs no right to look.
bool IsForbidden(const absl::Status& status);

absl::StatusOr<ObjectInfo> StatObject(const Context& context, Bucket& bucket,
                                      std::string_view key);

// Cleans up whether or not the caller has given up, and logs what is left.
void CleanUp(Bucket& bucket, Upload& upload, std::string_view key);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_PUBLISH_H_
