// Fetching ranges of one version of an object.

#ifndef MORTISE_SDK_OBJECTS_FILES_DOWNLOAD_H_
#define MORTISE_SDK_OBJECTS_FILES_DOWNLOAD_H_

#include <span>
#include <vector>

#include "files/claims.h"

namespace mortise::objects {

// The most that one request asks for. More is fetched over several connections.
inline constexpr uint64_t kLargestFetch = 8 * kMiB;

// What a fetch has still to fill.
struct Remainder {
  uint64_t offset;
  std::vector<Piece> sink;

  // Takes note that so many bytes have landed.
  void Drop(uint64_t count);
  // Likewise, and gives the verdict on the attempt that brought them: OK,
  // Progress, or UNAVAILABLE if there were none.
  absl::Status Advance(uint64_t count);
};

// Turns a failure to read a file that was there into reason VERSION_CHANGED, if
// it shows that the file has gone or shrunk.
absl::Status AsFailureOfOpenFile(const absl::Status& status);

// One version of an object. Thread-safe.
struct RemoteFile {
  std::shared_ptr<Source> source;
  std::string key;
  FileInfo info;
  std::string version_id{};  // Empty unless an old version is meant.

  // What a request for its bytes names.
  ObjectRef Ref() const;
  // Gives reason VERSION_CHANGED if `now` describes other content. Without
  // versions, only another size or another time can show that.
  absl::Status CheckUnchanged(const FileInfo& now) const;

  // Fills `sink`, which is not empty and lies within the file. A body that is
  // cut is resumed at its last byte, and one of another version is an error.
  Call Fetch(uint64_t offset, std::vector<Piece> sink) const {
    return source->Fetch(*this, offset, std::move(sink));
  }

  // Adds calls that fill `data`, which lies within the file.
  absl::Status FetchInto(const Context& context, uint64_t offset,
                         std::span<char> data, Calls& calls) const;

  // Fills each range's `count` bytes, with one request for those that are near
  // each other. The bytes between them are dropped as they come.
  absl::Status FetchRanges(const Context& context,
                           std::vector<const Range*> ranges) const;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_DOWNLOAD_H_
