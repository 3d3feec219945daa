// What a store can do beyond get, put, list and remove. By default it can do
// nothing more, and the kit makes up for that or claims less.

#ifndef MORTISE_OBJECTS_TRAITS_H_
#define MORTISE_OBJECTS_TRAITS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "mortise/filesystem.h"
#include "mortise/objects/encoding.h"

namespace mortise::objects {

// How a store takes an object in parts.
struct UploadLimits {
  // The size of the first parts, in whole MiB. If it is 0, the store has no
  // uploads in parts, and each file goes up in one put.
  uint64_t part_size = 0;
  uint64_t largest_part = uint64_t{4000} << 20;
  uint64_t most_parts = 10'000;  // At least 10.
  bool equal_parts = false;      // Whether all but the last must have one size.
  // An append sends a smaller object again. For a larger one it first asks the
  // store to keep the old bytes, by Upload::Keep.
  uint64_t resend_below = UINT64_MAX;

  // Gives the size of a part, by its index from 0. Parts grow, so that a stream
  // of any length fits, and are large enough at once for `size_hint` bytes.
  uint64_t PartSize(uint64_t index, uint64_t size_hint) const;
};

// How a file's time is written in its metadata. The kit reads all of these.
enum class TimeFormat {
  kSeconds,            // 1700000000.5
  kRfc3339,            // 2023-11-14T22:13:20.500000000Z
  kRfc3339AndSeconds,  // 2023-11-14T22:13:20.5Z, and a pair that gsutil reads.
};

// What a store with MORTISE_FS_SET_ATTRIBUTES can hold. The kit refuses the
// rest before anything is sent.
struct AttributeRules {
  TimeFormat time_format = TimeFormat::kSeconds;
  // Whether two names of metadata that differ only by case are the same.
  bool ignores_case = true;
  // Whether a property or a native attribute must be ASCII, and not just UTF-8.
  bool ascii_headers = false;
  // For the names and the values of the metadata together.
  size_t most_metadata_bytes = 8192;
  // The names among StoredAttributes::headers that are native attributes.
  std::vector<std::string> native{};
  // The headers that the instance's options give every object that it makes.
  Fields from_options{};
  // The MORTISE_FILE_ bits of the attributes that a stat gives and a get does
  // not.
  uint64_t not_in_downloads = 0;
};

// The description of one bucket, which never changes. One that contradicts
// itself fails the creation of the instance.
struct Traits {
  // The MORTISE_FS_ bits that the store itself answers for. The kit adds those
  // that it provides, and those that follow from these.
  //
  //   VERSIONS         Every get, stat, listing and put gives the version.
  //   CREATE_ONLY      A write honours a Target::condition that is empty.
  //   IF_VERSION       It honours any other, and a removal honours its version.
  //                    Needs VERSIONS. With CREATE_ONLY it gives appends.
  //   APPEND           Append without those two, though one of two racing
  //                    appends is then lost.
  //   COPY             Offer Copy, and renaming by a copy and a removal.
  //   SET_ATTRIBUTES   StoredAttributes come back as they were put. This gives
  //                    modes, times, owners, metadata and links. Needs
  //                    VERSIONS.
  //   OLD_VERSIONS     A get and a stat honour ObjectRef::version_id.
  //   BUCKETS, SIGN    MakeBucket and RemoveBucket; SignUrl.
  //   FORK_SAFE        The store's own state and libraries survive a fork.
  //   COPY_BETWEEN     Copy honours ObjectInfo::other_bucket. Needs COPY and
  //                    VERSIONS. For an HttpBucket only.
  //   KEEPS_CHECKSUMS  NewChecksum has "md5", and StoredAttributes::md5 is
  //   kept.
  //                    Needs SET_ATTRIBUTES. For an HttpBucket only.
  uint64_t capabilities = 0;
  // Whether a listing honours ListQuery::delimited. If not, listing a directory
  // reads the name of every key below it.
  bool delimits = false;
  UploadLimits upload{};
  // How many keys RemoveMany takes. If it is 0, keys are removed one by one,
  // side by side.
  size_t removals_at_once = 0;
  // If this is not empty, an object with this metadata stands for a directory,
  // and the kit gives it to the markers that it makes.
  Fields directory_metadata{};
  AttributeRules attributes{};
  int64_t most_signed_days = 7;  // The longest life of a signed URL.
};

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_TRAITS_H_
