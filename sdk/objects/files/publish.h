// Learning whether a write took effect, when its reply was lost.

#ifndef MORTISE_SDK_OBJECTS_FILES_PUBLISH_H_
#define MORTISE_SDK_OBJECTS_FILES_PUBLISH_H_

#include "files/claims.h"

namespace mortise::objects {

// Puts a token in the target's metadata that no other write has, in place of
// any that it had. A write needs one unless repeating it does no harm. A
// store that keeps no metadata gets none, and cannot tell whose write won.
void Mark(const Bucket& bucket, Target& target);
void Unmark(StoredAttributes& attributes);

// The outcome of a request that was to publish `target`, in the terms of the
// contract. If an attempt went unanswered, the token tells whether it won.
absl::StatusOr<std::string> Settle(const Context& context, Bucket& bucket,
                                   const Target& target,
                                   absl::StatusOr<std::string> result);

// How often a copy or an append begins a new upload after UploadConflict.
inline constexpr int kMostUploadConflicts = 5;

// Whether the store answered 403. For a look at an object that tells nothing
// about whether it is there: S3 says so of a missing key to one who may not
// list, and the right to write or remove needs no right to look.
bool IsForbidden(const absl::Status& status);

absl::StatusOr<ObjectInfo> StatObject(const Context& context, Bucket& bucket,
                                      std::string_view key);

// Has the store discard what it holds for an upload, and logs what is left. If
// the context ends first, it logs nothing and gives false.
bool CleanUp(const Context& context, Bucket& bucket, Upload& upload,
             std::string_view key);
// For a caller that has no later chance. If its context has ended, this tries
// for `grace` all the same.
void CleanUpWithin(std::chrono::milliseconds grace, const Context& context,
                   Bucket& bucket, Upload& upload, std::string_view key);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_PUBLISH_H_
