#include "files/read_ahead.h"

#include <algorithm>

namespace mortise::objects {
namespace {

constexpr uint64_t kSmallestWindow = 64 * kKiB;
constexpr uint64_t kLargestWindow = 96 * kMiB;
// A connection's rate is limited, so a window is worth more in smaller chunks,
// until the wait for the first byte outweighs the transfer.
constexpr uint64_t kLargestChunk = 4 * kMiB;
// The requests that a window is divided among, if it is large enough.
constexpr uint64_t kChunksInWindow = 8;

}  // namespace

ReadAhead::ReadAhead(const RemoteFile& file, int64_t access, Opening opening)
    : file_(file),
      access_(access),
      budget_(file.source->resources().budget()),
      end_(opening.offset) {
  if (!opening.bytes || opening.bytes->size() == 0) return;
  chunks_.push_back({end_, std::move(opening.bytes), Call(absl::OkStatus())});
  end_ = chunks_.back().end();
}

ReadAhead::Reach ReadAhead::reach() const {
  return {chunks_.empty() ? end_ : chunks_.front().offset, end_};
}

uint64_t ReadAhead::Window() {
  const bool promised = access_ == MORTISE_ACCESS_SEQUENTIAL;
  if (access_ == MORTISE_ACCESS_RANDOM || (!promised && consumed_ == 0))
    return 0;
  if (!share_) share_.emplace(budget_);
  const uint64_t earned =
      promised ? 8 * std::max(consumed_, kMiB) : 2 * consumed_;
  return std::min({std::max(earned, kSmallestWindow), kLargestWindow,
                   share_->bytes(Need::kReadAhead)});
}

void ReadAhead::Extend(const Context& context, uint64_t to,
                       uint64_t chunk_size) {
  const auto size = static_cast<uint64_t>(file_.info.size);
  while (end_ < std::min(to, size)) {
    auto bytes = std::make_unique<Spool>(budget_);
    const uint64_t wanted = std::min(chunk_size, size - end_);
    std::vector<Piece> sink = bytes->Reserve(wanted, Need::kReadAhead);
    // A scrap is not worth a request.
    if (bytes->size() < wanted) return;
    chunks_.push_back(
        {end_, std::move(bytes), file_.Fetch(end_, std::move(sink))});
    chunks_.back().fetch.Poll(context);
    end_ += wanted;
  }
}

absl::Status ReadAhead::WaitFor(const Context& context, Chunk& chunk) {
  for (bool ended = chunk.fetch.Poll(context); !ended;
       ended = WaitBriefly(context, chunk.fetch)) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    // Those behind it may have failed, and be due for another attempt.
    for (Chunk& other : chunks_) other.fetch.Poll(context);
  }
  return chunk.fetch.Wait(context);
}

absl::Status ReadAhead::Read(const Context& context, uint64_t offset,
                             std::span<char> data) {
  while (!chunks_.empty() && chunks_.front().end() <= offset)
    chunks_.pop_front();
  const uint64_t stop = offset + data.size();
  const bool all_here = end_ == static_cast<uint64_t>(file_.info.size);
  const uint64_t window = all_here ? 0 : Window();
  const uint64_t slabs = window / kChunksInWindow / kSlabSize;
  const uint64_t chunk_size = std::min(
      {window, std::max<uint64_t>(slabs, 1) * kSlabSize, kLargestChunk});
  consumed_ += data.size();

  // What is missing goes straight to the caller, unless it is so little that it
  // had better come with the next chunk.
  if (stop > end_ && stop - end_ < chunk_size)
    Extend(context, stop, chunk_size);
  const uint64_t buffered_to = std::min(end_, stop);
  Calls direct;
  MORTISE_RETURN_IF_ERROR(file_.FetchInto(
      context, buffered_to, data.subspan(buffered_to - offset), direct));
  end_ = std::max(end_, stop);
  const auto fill_window = [&] {
    if (window > 0) Extend(context, stop + window - chunk_size + 1, chunk_size);
  };
  // With room for one slab, the next chunk needs the one that is being read.
  const bool cramped =
      share_ && share_->bytes(Need::kReadAhead) < 2 * kSlabSize;
  if (!cramped) fill_window();

  for (uint64_t at = offset; at < buffered_to;) {
    Chunk& chunk = chunks_.front();
    MORTISE_RETURN_IF_ERROR(WaitFor(context, chunk));
    const uint64_t count = std::min(chunk.end(), buffered_to) - at;
    MORTISE_RETURN_IF_ERROR(
        chunk.bytes->Read(at - chunk.offset, data.subspan(at - offset, count)));
    at += count;
    // The last one stays, for a reader that steps back a little.
    if (at < stop || (cramped && at == chunk.end())) chunks_.pop_front();
  }
  if (cramped && chunks_.empty()) fill_window();
  if (stop == static_cast<uint64_t>(file_.info.size)) share_.reset();
  return direct.Wait(context);
}

}  // namespace mortise::objects
