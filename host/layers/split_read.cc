#include "layers/split_read.h"

#include <algorithm>

#include "base/exception.h"

namespace mortise::host {
namespace {

constexpr uint64_t kSmallestPiece = 1 << 20;

}  // namespace

// The caller cannot leave while a plugin writes into its buffer. So that is
// lent only to a plugin that heeds cancellation, and under no deadline.
SplitRead::SplitRead(const Context& context, FetchPool& pool,
                     ReadMemory& memory, Source& source, uint64_t claimed)
    : context_(context),
      pool_(pool),
      memory_(memory),
      source_(source),
      pace_(source.supply.pace),
      in_place_((claimed & MORTISE_FS_INTERRUPTIBLE) &&
                context.deadline() == Context::Clock::time_point::max()) {}

absl::StatusOr<uint64_t> SplitRead::Run(uint64_t offset, std::span<char> data,
                                        uint64_t likely) {
  for (uint64_t done = 0;;) {
    std::span<char> part = data.subspan(done);
    {
      const MutexLock lock(pool_.mutex);
      const uint64_t left = likely - std::min(likely, done);
      const uint64_t trial = std::min(left / 8, kLeastBytes);
      if (pace_.largest_read() < trial / 2) {
        // Only a large call shows whether the time goes with the size. If it
        // does not, one call for the rest is the quickest.
        part = part.first(trial);
      } else if (left >= 2 * PieceSize() && source_.supply.slowness.verdict() ==
                                                Slowness::Verdict::kSlow) {
        MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                                 FetchPieces(offset + done, part.first(left)));
        fetched_ += count;
        done += count;
        if (done == data.size()) return done;
        // A store that takes one call at a time gets large ones, between which
        // its pace can be judged again.
        part = data.subspan(done);
        if (pace_.width() == 1 && left - count > 8 * PieceSize())
          part = part.first(8 * PieceSize());
      }
    }
    ++calls_;
    MORTISE_ASSIGN_OR_RETURN(
        const uint64_t count,
        pool_.ReadDirectly(context_, source_, offset + done, part));
    done += count;
    if (count < part.size() || done == data.size()) return done;
  }
}

uint64_t SplitRead::PieceSize() const {
  return std::max(pace_.request_size(), kSmallestPiece);
}

absl::StatusOr<uint64_t> SplitRead::FetchPieces(uint64_t offset,
                                                std::span<char> data) {
  uint64_t asked = 0;
  uint64_t done = 0;
  absl::Status status;
  try {
    while (status.ok()) {
      while (asked < data.size() && pace_.width() > 1 &&
             pieces_.size() < pace_.width()) {
        auto piece = NewPiece(offset + asked, data.subspan(asked));
        if (!piece) break;
        asked += piece->fetch()->data.size();
        pool_.Queue(pieces_.emplace_back(std::move(piece))->fetch());
        ++calls_;
      }
      if (pieces_.empty()) break;
      const std::shared_ptr<Fetch> first = pieces_.front()->fetch();
      if (first->state != Fetch::State::kQueued) pool_.Dispatch();
      status = pool_.Await(context_, first);
      if (!status.ok() || first->count != first->data.size()) break;
      pieces_.pop_front();
      const MutexUnlock unlock(pool_.mutex);
      if (!in_place_) std::ranges::copy(first->data, &data[done]);
      done += first->data.size();
      status = context_.Check();
    }
  } catch (const std::bad_alloc& error) {
    status = ErrorForException(error);
  }
  if (in_place_) status.Update(Recall());
  pieces_.clear();
  MORTISE_RETURN_IF_ERROR(status);
  return done;
}

std::shared_ptr<WantedFetch> SplitRead::NewPiece(uint64_t offset,
                                                 std::span<char> rest) {
  uint64_t size = std::min(PieceSize(), rest.size());
  if (in_place_) {
    auto piece = std::make_shared<WantedFetch>(source_, offset);
    piece->fetch()->data = rest.first(size);
    piece->fetch()->may_linger = false;
    return piece;
  }
  Supply& supply = source_.supply;
  const uint64_t share = memory_.ShareOf(supply, nullptr, size * pace_.width(),
                                         supply.environment.Now());
  // Half is left for others, since these pieces cannot be taken away.
  size = std::min(size, std::max(share / 2 / pace_.width(), kSmallestPiece));
  if (size > share) return nullptr;
  return memory_.NewFetch(source_, offset, size, share);
}

// A piece that is running is cancelled only if the caller has been, since an
// isolated plugin is ended if it is slow to obey.
absl::Status SplitRead::Recall() {
  for (const auto& piece : pieces_) {
    Fetch& fetch = *piece->fetch();
    if (fetch.state == Fetch::State::kQueued) fetch.cancelled = true;
  }
  absl::Status status;
  for (const auto& piece : pieces_) {
    const std::shared_ptr<Fetch>& fetch = piece->fetch();
    if (fetch->state != Fetch::State::kRunning) continue;
    if (status.ok()) status = pool_.Await(context_, fetch);
    if (status.ok()) continue;
    for (const auto& each : pieces_) each->fetch()->cancelled = true;
    pool_.Await({}, fetch).IgnoreError();
  }
  return status;
}

}  // namespace mortise::host
