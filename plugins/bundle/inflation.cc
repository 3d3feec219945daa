#include "inflation.h"

#include <zlib.h>

#include "checksum.h"
#include "reading.h"
#include "zip/records.h"

namespace mortise::bundle {
namespace {

constexpr uint64_t kShortestInterval = 256 << 10;
constexpr uint64_t kMostMarks = 256;  // Of about 40 KiB each.
constexpr size_t kMostIdle = 4;
constexpr uint64_t kInflateStep = 256 << 10;
// Input doubles from the first to the second, so that a seek reads little and a
// scan makes few requests.
constexpr size_t kLeastInput = 64 << 10;
constexpr size_t kMostInput = 1 << 20;

absl::Status OutOfMemory() {
  return Error(MORTISE_RESOURCE_EXHAUSTED, "there is no memory for inflating");
}

}  // namespace

// A position in a stream. It cannot move, since zlib's state points back at it.
class Inflater {
 public:
  Inflater() = default;
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&zlib_); }

  // At the position of `origin`, or at the start if that is null.
  static absl::StatusOr<std::unique_ptr<Inflater>> At(const Inflater* origin) {
    auto made = std::make_unique<Inflater>();
    // inflateCopy only reads its source.
    const int code = origin ? inflateCopy(&made->zlib_,
                                          const_cast<z_stream*>(&origin->zlib_))
                            : inflateInit2(&made->zlib_, -MAX_WBITS);
    if (code != Z_OK) return OutOfMemory();
    if (origin) {
      made->fetched_ = origin->fetched_ - origin->zlib_.avail_in;
      made->position_ = origin->position_;
      made->crc_ = origin->crc_;
      made->ended_ = origin->ended_;
      made->zlib_.avail_in = 0;
    }
    return made;
  }

  uint64_t position() const { return position_; }
  uint32_t crc() const { return crc_; }

  // Gives the count, which is short only at the end of the stream.
  absl::StatusOr<size_t> Inflate(const Context& context,
                                 const DeflatedStream& stream,
                                 std::span<char> data) {
    zlib_.next_out = reinterpret_cast<Bytef*>(data.data());
    zlib_.avail_out = data.size();
    while (zlib_.avail_out > 0 && !ended_) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      if (zlib_.avail_in == 0) MORTISE_RETURN_IF_ERROR(Fetch(context, stream));
      const int code = inflate(&zlib_, Z_NO_FLUSH);
      ended_ = code == Z_STREAM_END;
      if (code == Z_MEM_ERROR) return OutOfMemory();
      if (code != Z_OK && !ended_) {
        return Corrupt("the entry cannot be inflated (",
                       zlib_.msg ? zlib_.msg : "its data ends early", ")");
      }
    }
    const size_t count = data.size() - zlib_.avail_out;
    crc_ = zip::Crc32({data.data(), count}, crc_);
    position_ += count;
    return count;
  }

 private:
  absl::Status Fetch(const Context& context, const DeflatedStream& stream) {
    input_.resize(std::min<uint64_t>(
        std::clamp(2 * input_.size(), kLeastInput, kMostInput),
        stream.stored_size - fetched_));
    MORTISE_RETURN_IF_ERROR(stream.read(context, fetched_, input_));
    fetched_ += input_.size();
    zlib_.next_in = reinterpret_cast<Bytef*>(input_.data());
    zlib_.avail_in = input_.size();
    return absl::OkStatus();
  }

  z_stream zlib_{};
  std::string input_;
  uint64_t fetched_ = 0;
  uint64_t position_ = 0;
  uint32_t crc_ = 0;  // Of all before the position.
  bool ended_ = false;
};

Inflation::Inflation(DeflatedStream stream)
    : stream_(std::move(stream)),
      interval_(std::max(kShortestInterval, stream_.size / kMostMarks + 1)) {}

Inflation::~Inflation() = default;

absl::Status Inflation::Read(const Context& context, uint64_t offset,
                             std::span<char> data) {
  MORTISE_ASSIGN_OR_RETURN(auto inflater, TakeNearest(offset));
  std::string skipped(std::min(offset - inflater->position(), kInflateStep),
                      '\0');
  while (inflater->position() < offset) {
    MORTISE_RETURN_IF_ERROR(Advance(
        context, *inflater, Clip(skipped, inflater->position(), offset)));
  }
  MORTISE_RETURN_IF_ERROR(Advance(context, *inflater, data));
  if (inflater->position() < stream_.size) {
    GiveBack(std::move(inflater));
    return absl::OkStatus();
  }
  char excess = 0;
  MORTISE_ASSIGN_OR_RETURN(const size_t count,
                           inflater->Inflate(context, stream_, {&excess, 1}));
  if (count) {
    return Corrupt("the entry inflates to more than its ", stream_.size,
                   " bytes");
  }
  return CompareCrc(inflater->crc(), stream_.crc);
}

absl::StatusOr<std::unique_ptr<Inflater>> Inflation::TakeNearest(
    uint64_t offset) {
  std::unique_lock lock(mutex_);
  const size_t passed = std::min<uint64_t>(offset / interval_, marks_.size());
  const Inflater* mark = passed ? marks_[passed - 1].get() : nullptr;
  uint64_t nearest = passed * interval_;
  auto best = idle_.end();
  for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
    const uint64_t position = (*idle)->position();
    if (position < nearest || position > offset) continue;
    nearest = position;
    best = idle;
  }
  if (best == idle_.end()) {
    lock.unlock();
    return Inflater::At(mark);
  }
  std::unique_ptr<Inflater> taken = std::move(*best);
  idle_.erase(best);
  return taken;
}

void Inflation::GiveBack(std::unique_ptr<Inflater> inflater) {
  const std::lock_guard lock(mutex_);
  if (idle_.size() == kMostIdle) idle_.erase(idle_.begin());
  idle_.push_back(std::move(inflater));
}

absl::Status Inflation::Advance(const Context& context, Inflater& inflater,
                                std::span<char> data) {
  while (!data.empty()) {
    const uint64_t to_mark = interval_ - inflater.position() % interval_;
    const size_t wanted =
        std::min<uint64_t>({data.size(), to_mark, kInflateStep});
    MORTISE_ASSIGN_OR_RETURN(
        const size_t count,
        inflater.Inflate(context, stream_, data.first(wanted)));
    if (count < wanted) {
      return Corrupt("the entry inflates to ", inflater.position(), " of its ",
                     stream_.size, " bytes");
    }
    if (count == to_mark) MORTISE_RETURN_IF_ERROR(Mark(inflater));
    data = data.subspan(count);
  }
  return absl::OkStatus();
}

absl::Status Inflation::Mark(const Inflater& inflater) {
  const uint64_t index = inflater.position() / interval_ - 1;
  std::unique_lock lock(mutex_);
  if (marks_.size() != index) return absl::OkStatus();
  lock.unlock();
  MORTISE_ASSIGN_OR_RETURN(auto copy, Inflater::At(&inflater));
  lock.lock();
  if (marks_.size() == index) marks_.push_back(std::move(copy));
  return absl::OkStatus();
}

}  // namespace mortise::bundle
