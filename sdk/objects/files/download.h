// Fetching ranges of one version of an object.

#ifndef MORTISE_PLUGINS_CLOUD_OBJECTS_DOWNLOAD_H_
#define MORTISE_PLUGINS_CLOUD_OBJECTS_DOWNLOAD_H_

#include <span>
#include <vector>

#include "objects/bucket.h"

namespace mortise::cloud {

// The most that one request asks for. More is fetched over several connections.
inline constexpr uint64_t kLargestFetch = 8 * kMiB;

// "bytes=FIRST-LAST". The size is not 0.
std::string RangeHeader(uint64_t offset, uint64_t size);

// A failure unless the bytes of such a reply can be placed in a file of `size`
// bytes, and the one at `offset` is among them.
absl::Status CheckHasRange(const Reply& reply, uint64_t offset, int64_t size);

struct RemoteFile {
  std::shared_ptr<Source> source;
  std::string key;
  FileInfo info;

  // Fills `sink`, which is not empty and lies within the file. A body that is
  // cut is resumed at its last byte, and one of another version is an error.
  Call Fetch(uint64_t offset, std::vector<Piece> sink) const;

  // Adds calls that fill `data`, which lies within the file.
  absl::Status FetchInto(const Context& context, uint64_t offset,
                         std::span<char> data, Calls& calls) const;

  // Fills each range's `count` bytes, with one request for those that are near
  // each other. The bytes between them are dropped as they come.
  absl::Status FetchRanges(const Context& context,
                           std::vector<const Range*> ranges) const;
};

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_OBJECTS_DOWNLOAD_H_
