// The pairs in an object's metadata that record a file's mode, time and owner.
// We write them as rclone does, and also read those of s3fs-fuse and gsutil.
// Objects outlive releases, so what is written here never changes.

#ifndef MORTISE_SDK_OBJECTS_FILES_RECORDED_H_
#define MORTISE_SDK_OBJECTS_FILES_RECORDED_H_

#include <optional>
#include <string>

#include "calls/text.h"
#include "mortise/objects/traits.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::objects {

// A link is an object whose content is its target, which Linux limits so.
inline constexpr int64_t kLongestLinkTarget = 4095;

// What an object's metadata says.
struct Recorded {
  std::optional<uint32_t> mode;  // A link has none.
  bool is_link = false;
  std::optional<int64_t> modified_ns;
  std::optional<FileAttributes::Owner> owner;

  // All the pairs, divided into those that record something and the user's.
  Fields own;
  Fields users;
};

// Reads the metadata of a file, or of a directory's marker. A value that makes
// no sense records nothing. "mode", "uid" and "gid" are names that users also
// choose, so such a pair is then the user's.
Recorded ReadRecorded(const Fields& metadata, Kind kind);

// The pairs that record the mode, the time and the owner among `attributes`.
Fields PairsToRecord(const FileAttributes& attributes, Kind kind,
                     TimeFormat format);

// Removes every pair that could record one of these MORTISE_FILE_ attributes.
void EraseRecorded(Fields& own, uint64_t attributes);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_RECORDED_H_
