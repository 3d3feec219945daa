#include "files/claims.h"

#include "absl/strings/str_join.h"
#include "base/capabilities.h"

namespace mortise::objects {
namespace {

// What the kit makes of get, put, list and remove.
constexpr uint64_t kAlways =
    MORTISE_FS_LIST | MORTISE_FS_LIST_RECURSIVE | MORTISE_FS_LIST_PREFIX |
    MORTISE_FS_READ_RANGES | MORTISE_FS_READS_AHEAD | MORTISE_FS_WRITE |
    MORTISE_FS_ATOMIC_COMMIT | MORTISE_FS_DIRECTORIES | MORTISE_FS_REMOVE |
    MORTISE_FS_REMOVE_MANY | MORTISE_FS_SHARED | MORTISE_FS_INTERRUPTIBLE;

// A bit that a store may answer for, the others that it must then answer for,
// and those that the kit builds on it.
struct Claim {
  uint64_t bit;
  uint64_t needs = 0;
  uint64_t gives = 0;
};
constexpr Claim kClaims[] = {
    {MORTISE_FS_VERSIONS, 0, MORTISE_FS_PINNED_READS | MORTISE_FS_SYNC},
    {MORTISE_FS_CREATE_ONLY},
    {MORTISE_FS_IF_VERSION, MORTISE_FS_VERSIONS},
    {MORTISE_FS_APPEND},
    {MORTISE_FS_COPY, 0, MORTISE_FS_RENAME | MORTISE_FS_ATOMIC_RENAME},
    {MORTISE_FS_COPY_BETWEEN, MORTISE_FS_COPY | MORTISE_FS_VERSIONS},
    {MORTISE_FS_SET_ATTRIBUTES, MORTISE_FS_VERSIONS,
     MORTISE_FS_ATTRIBUTES | MORTISE_FS_DIRECTORY_ATTRIBUTES |
         MORTISE_FS_LINKS | MORTISE_FS_KEEPS_MODE | MORTISE_FS_KEEPS_TIME |
         MORTISE_FS_KEEPS_OWNER | MORTISE_FS_KEEPS_PROPERTIES |
         MORTISE_FS_KEEPS_METADATA},
    {MORTISE_FS_KEEPS_CHECKSUMS, MORTISE_FS_SET_ATTRIBUTES},
    {MORTISE_FS_OLD_VERSIONS, 0, MORTISE_FS_ATTRIBUTES},
    {MORTISE_FS_BUCKETS},
    {MORTISE_FS_SIGN},
    {MORTISE_FS_FORK_SAFE},
};

template <typename... Pieces>
absl::Status WrongTraits(const Pieces&... pieces) {
  return Error(MORTISE_FAILED_PRECONDITION, "the bucket's traits ", pieces...);
}

std::string NamesOf(uint64_t bits) {
  const std::string names = absl::StrJoin(CapabilityNames(bits), ", ");
  return names.empty() ? "a bit that has no meaning" : names;
}

absl::Status CheckUploadLimits(const UploadLimits& limits) {
  if (limits.part_size % kMiB == 0 && limits.largest_part % kMiB == 0 &&
      limits.part_size <= limits.largest_part && limits.most_parts >= 10) {
    return absl::OkStatus();
  }
  return WrongTraits(
      "must give part_size and largest_part in whole MiB, the first no larger "
      "than the second, and most_parts of at least 10");
}

}  // namespace

absl::StatusOr<uint64_t> CapabilitiesOf(Bucket& bucket) {
  const uint64_t own = bucket.traits().capabilities;
  uint64_t all = kAlways;
  for (const Claim& claim : kClaims) {
    if (!(own & claim.bit)) continue;
    if (claim.needs & ~own) {
      return WrongTraits("claim ", NamesOf(claim.bit), ", which needs ",
                         NamesOf(claim.needs & ~own));
    }
    all |= claim.bit | claim.gives;
  }
  if (WritesConditionally(bucket)) all |= MORTISE_FS_APPEND;
  if (Claims(bucket, MORTISE_FS_COPY | MORTISE_FS_CREATE_ONLY))
    all |= MORTISE_FS_RENAME_NO_REPLACE;
  // A writer that goes on after a sync must send the start of its file again.
  // It still has those bytes if they went up in one put. Otherwise it reads
  // them back, and only a version shows that they are still its own.
  if (!TakesParts(bucket)) all |= MORTISE_FS_SYNC;

  if (own & ~all) {
    return WrongTraits("claim ", NamesOf(own & ~all),
                       ", which is not for a store to claim");
  }
  if ((own & MORTISE_FS_COPY_BETWEEN) && bucket.ServiceName().empty())
    return WrongTraits(
        "claim copy-between, which needs HttpBucket::ServiceName");
  MORTISE_RETURN_IF_ERROR(CheckUploadLimits(bucket.traits().upload));
  return all;
}

}  // namespace mortise::objects
