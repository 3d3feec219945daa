#include "layers/pace.h"

#include <algorithm>
#include <cassert>

namespace mortise::host {
namespace {

// Gives `time` in the proportion of `part` to `whole`, and at most all of it.
Pace::Duration PartOf(Pace::Duration time, uint64_t part, uint64_t whole) {
  return std::chrono::duration_cast<Pace::Duration>(
      time *
      std::min(static_cast<double>(part) / static_cast<double>(whole), 1.0));
}

}  // namespace

// The fields are atomic one by one. Threads that race may lose a sample, which
// does no harm, and a store that stays quick writes nothing that they share.
void Slowness::Record(uint64_t bytes, std::chrono::nanoseconds time) {
  constexpr int kProof = 4;
  // Memory and a disk's cache stay well below this, and a network above it.
  const auto bound =
      std::chrono::microseconds(50) + std::chrono::nanoseconds(4 * bytes);
  const Verdict old = verdict();
  const bool was_slow = old == Verdict::kSlow;
  if (was_slow ? time >= bound / 4 : time <= bound) {
    if (in_doubt()) doubt_ = 0;
    if (old == Verdict::kUnknown) verdict_ = Verdict::kQuick;
    return;
  }
  const int weight = time > bound + std::chrono::milliseconds(5) ? 2 : 1;
  if ((doubt_ += weight) < kProof) return;
  verdict_ = was_slow ? Verdict::kQuick : Verdict::kSlow;
  doubt_ = 0;
}

Pace::Ticket Pace::Begin(Environment::Time now, bool is_fetch) {
  const bool joined = !calls_.empty();
  if (joined) calls_.front().alone = false;
  round_.most_calls = std::max(round_.most_calls, calls_.size() + 1);
  return calls_.insert(calls_.end(), {now, is_fetch, joined, !joined});
}

void Pace::End(Ticket ticket, Environment::Time now, uint64_t bytes,
               Duration time) {
  constexpr size_t kShortestRound = 3;
  const Call call = *ticket;
  calls_.erase(ticket);
  if (bytes == 0) return;
  largest_read_ = std::max(largest_read_, bytes);
  if (call.alone || lone_bytes_ == 0) RecordLoneRead(bytes, time);
  AdjustRequestSize(bytes, time, call.alone);

  if (draining_ > 0) {
    draining_ = call.alone ? 0 : draining_ - 1;
    round_ = {};
    return;
  }
  // A call that found the store idle, or that began under a smaller width,
  // shows nothing about queueing at this one.
  if (!call.joined && width_ > 1) return;
  round_.bytes += bytes;
  round_.time += time;
  if (static_cast<size_t>(++round_.reads) >= std::max(width_, kShortestRound))
    AdjustWidth(now);
}

void Pace::RecordLoneRead(uint64_t bytes, Duration time) {
  // Averaging evens out a network's jitter, but only among reads of one size.
  const bool alike = 2 * bytes < 3 * lone_bytes_ && 2 * lone_bytes_ < 3 * bytes;
  lone_bytes_ = alike ? (lone_bytes_ + bytes) / 2 : bytes;
  lone_time_ = alike ? (lone_time_ + time) / 2 : time;
  // A small read is all latency, so it also shows when that has risen.
  latency_ =
      bytes <= kSmallestRequest ? lone_time_ : std::min(latency_, lone_time_);
}

void Pace::AdjustRequestSize(uint64_t bytes, Duration time, bool alone) {
  constexpr uint64_t kLargest = 256 << 20;
  constexpr Duration kLeastTransfer = std::chrono::milliseconds(10);
  constexpr Duration kMostTransfer = std::chrono::milliseconds(250);
  const Duration allowed =
      std::clamp(latency_ * 3 / 2, kLeastTransfer, kMostTransfer);
  const Duration transfer = time - latency_;
  if (transfer <= allowed) {
    const int growth = has_overshot_ || time > kMostTransfer ? 2 : 8;
    const auto fitting = static_cast<uint64_t>(
        static_cast<double>(bytes) * static_cast<double>(allowed.count()) /
        static_cast<double>(std::max(transfer, allowed / growth).count()));
    request_size_ = std::clamp(fitting, request_size_, kLargest);
  } else if (alone && transfer > allowed * 3 / 2) {
    // Among other calls, the time could be that of a queue.
    request_size_ = std::clamp(bytes / 2, kSmallestRequest, request_size_);
    has_overshot_ = true;
  }
}

void Pace::AdjustWidth(Environment::Time now) {
  assert(round_.reads > 0 && lone_bytes_ > 0);
  const uint64_t bytes = round_.bytes / round_.reads;
  // A plugin's lock may be unfair. Then some calls end promptly, and only those
  // that are still waiting show the queue.
  Duration total = round_.time;
  for (const Call& call : calls_) {
    const Duration age = now - call.start;
    if (call.is_fetch && age > 2 * round_.time / round_.reads) total += age;
  }
  const Duration mean = total / round_.reads;
  const Duration alone =
      latency_ + PartOf(lone_time_ - latency_, bytes, lone_bytes_);

  if (mean > alone * 3 / 2) {
    // If the reads have grown, that alone may be why they take longer.
    if (2 * bytes < 3 * lone_bytes_) {
      width_ = std::max<size_t>(width_ / 2, 1);
      rounds_of_rest_ = width_ == 1 ? 4 : 2;
    }
    draining_ = calls_.size() + 2;
  } else if (rounds_of_rest_ > 0) {
    --rounds_of_rest_;
  } else if (round_.most_calls >= width_ && mean <= alone * 5 / 4) {
    width_ = std::min(2 * width_, kMostCalls);
    for (Call& call : calls_) call.joined = false;
  }
  // In a store that is never idle, the first read timed may have been queued.
  if (bytes >= lone_bytes_) lone_time_ = std::min(lone_time_, mean);
  latency_ = std::min(latency_, lone_time_);
  round_ = {};
}

}  // namespace mortise::host
