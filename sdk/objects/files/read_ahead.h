#ifndef MORTISE_SDK_OBJECTS_FILES_READ_AHEAD_H_
#define MORTISE_SDK_OBJECTS_FILES_READ_AHEAD_H_

#include <deque>
#include <memory>
#include <optional>

#include "files/download.h"

namespace mortise::objects {

// Bytes that came with opening.
struct Opening {
  uint64_t offset = 0;
  std::unique_ptr<Spool> bytes;
};

// One run of consecutive reads, and what has been fetched ahead of it. The
// first read fetches just what it asks for. From then on the window grows with
// the bytes that have been read, so that what is fetched in vain is in
// proportion to what was wanted. One thread at a time.
class ReadAhead {
 public:
  // `access` is a MORTISE_ACCESS_ hint.
  ReadAhead(const RemoteFile& file, int64_t access, Opening opening);

  // The offsets from which a read would go on with this run.
  struct Reach {
    uint64_t first;
    uint64_t end;
    bool Has(uint64_t offset) const { return offset >= first && offset <= end; }
  };
  Reach reach() const;

  // `data` is not empty and lies within the file, and `offset` within reach.
  // After a failure, destroy it.
  absl::Status Read(const Context& context, uint64_t offset,
                    std::span<char> data);

  bool holds_memory() const { return !chunks_.empty(); }

 private:
  struct Chunk {
    uint64_t offset;
    std::unique_ptr<Spool> bytes;
    Call fetch;  // After `bytes`, so that it is abandoned before they go.

    uint64_t end() const { return offset + bytes->size(); }
  };

  uint64_t Window();
  void Extend(const Context& context, uint64_t to, uint64_t chunk_size);
  absl::Status WaitFor(const Context& context, Chunk& chunk);

  const RemoteFile& file_;
  const int64_t access_;
  Budget& budget_;
  std::optional<Budget::Share> share_;
  std::deque<Chunk> chunks_;  // With no gap between them, up to `end_`.
  uint64_t end_;
  uint64_t consumed_ = 0;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_FILES_READ_AHEAD_H_
