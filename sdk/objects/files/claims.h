// From the traits of a bucket to the capabilities of its filesystem.

#ifndef MORTISE_SDK_OBJECTS_FILES_CLAIMS_H_
#define MORTISE_SDK_OBJECTS_FILES_CLAIMS_H_

#include "files/source.h"

namespace mortise::objects {

// Whether the store itself answers for all these MORTISE_FS_ bits.
inline bool Claims(const Bucket& bucket, uint64_t bits) {
  return (bucket.traits().capabilities & bits) == bits;
}

// Whether every write can be made to depend on what it replaces.
inline bool WritesConditionally(const Bucket& bucket) {
  return Claims(bucket, MORTISE_FS_CREATE_ONLY | MORTISE_FS_IF_VERSION);
}

inline bool TakesParts(const Bucket& bucket) {
  return bucket.traits().upload.part_size > 0;
}

// Gives all that the filesystem can claim, or FAILED_PRECONDITION, saying what
// is wrong with the traits.
absl::StatusOr<uint64_t> CapabilitiesOf(Bucket& bucket);

// What an optional method gives by default, if there is no way to make do.
inline absl::Status NotOverridden(std::string_view method) {
  return Error(MORTISE_UNIMPLEMENTED, "the bucket's traits call for ", method,
               ", which it does not override");
}

inline absl::Status VersionChanged() {
  return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
}

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_CLAIMS_H_
