#ifndef MORTISE_PLUGINS_HTTP_STREAM_H_
#define MORTISE_PLUGINS_HTTP_STREAM_H_

#include <optional>
#include <span>
#include <string>

#include "fingerprints.h"
#include "opening.h"

namespace mortise::http {

// Reads a file from a download of all of it, a block at a time. If the download
// is cut, or a read goes back to bytes that have not been kept, it starts
// again. Every block is compared with the fingerprints. One thread at a time.
class Stream {
 public:
  // `size` may be MORTISE_UNKNOWN_SIZE.
  Stream(Resource& resource, Fingerprints& fingerprints, int64_t size);

  // Goes on with a download that has begun.
  void Adopt(Answer answer);
  // Begins one, unless one is open.
  absl::Status Open(const Context& context);
  void Close();
  // Reads on a little now and then, though not past the caller's `offset`, so
  // that the server does not give up on a download that is kept in reserve.
  void KeepAlive(const Context& context, uint64_t offset);

  // Both of these copy bytes from one block, and give 0 at the end of the file.

  // Uses only the download that is open, and gives nothing if that has broken
  // or is not near `offset`. It is for a caller who has not used ranges yet.
  absl::StatusOr<std::optional<uint64_t>> ReadIfNear(const Context& context,
                                                     uint64_t offset,
                                                     std::span<char> data);
  absl::StatusOr<uint64_t> Read(const Context& context, uint64_t offset,
                                std::span<char> data);

 private:
  // Moves on by one block, or after a passing fault goes back to the start.
  absl::Status Advance(const Context& context);
  absl::Status ReadBlock(const Context& context);
  absl::Status CheckEnd(const Context& context, uint64_t end);
  void StartKeeping(const Context& context);
  void KeepBlock(const Context& context);

  Resource& resource_;
  Fingerprints& fingerprints_;
  const int64_t size_;

  std::optional<Answer> download_;
  uint64_t blocks_read_ = 0;  // Of that download.
  std::string block_;         // The last of them.
  uint64_t end_;              // Of the file, or UINT64_MAX until that is seen.
  uint64_t last_wanted_ = 0;  // The block of the caller's last read.
  Context::Clock::time_point last_block_time_;
  std::optional<Backoff> backoff_;

  // The start of the file, in a temporary file, for a caller who goes back.
  std::optional<objects::Spool> kept_;
  bool keeping_ = false;
};

}  // namespace mortise::http

#endif  // MORTISE_PLUGINS_HTTP_STREAM_H_
