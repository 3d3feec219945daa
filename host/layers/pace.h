// What the read-ahead layer learns about a store by timing its reads. Neither
// class reads a clock, so tests can play any store to them.

#ifndef MORTISE_HOST_LAYERS_PACE_H_
#define MORTISE_HOST_LAYERS_PACE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>

#include "layers/environment.h"

namespace mortise::host {

// Decides whether a store is slow enough to gain from read-ahead. It takes
// several reads in a row to change the verdict, since any one read may have
// lost its processor or been served from a cache. Thread-safe.
class Slowness {
 public:
  enum class Verdict { kUnknown, kQuick, kSlow };

  Verdict verdict() const { return verdict_.load(std::memory_order_relaxed); }
  // Whether the last read spoke for another verdict.
  bool in_doubt() const { return doubt_.load(std::memory_order_relaxed) > 0; }

  // Takes note of a read that gave `bytes` bytes, which are not 0.
  void Record(uint64_t bytes, std::chrono::nanoseconds time);

 private:
  std::atomic<Verdict> verdict_ = Verdict::kUnknown;
  std::atomic<int> doubt_ = 0;
};

// Finds how many calls a store serves side by side, and how large each may be.
//
// The number of calls doubles for as long as each takes about as long as a call
// that has the store to itself, and is halved when they take longer. So a
// plugin that serialises its calls gets one at a time, and its other work never
// waits behind a queue. A call is as large as can be moved in one and a half
// round trips, which bounds the wait behind that one call.
//
// Not thread-safe.
class Pace {
 public:
  using Duration = std::chrono::nanoseconds;

  static constexpr uint64_t kSmallestRequest = 32 << 10;
  static constexpr size_t kMostCalls = 32;

  // A call to the store that is under way.
  struct Call {
    Environment::Time start;
    bool is_fetch;  // Whether the layer made it, and not the program.
    bool joined;    // Whether it began beside others, at the present width.
    bool alone;     // Whether it has had the store to itself so far.
  };
  using Ticket = std::list<Call>::iterator;

  // Every call to the store comes between these two. For a read that gave
  // bytes, End takes their count and the time that the plugin took. For any
  // other call, `bytes` is 0.
  Ticket Begin(Environment::Time now, bool is_fetch);
  void End(Ticket ticket, Environment::Time now, uint64_t bytes, Duration time);

  // Whether a fetch that nobody waits for may begin now.
  bool HasRoom() const { return calls_.size() < (draining_ ? 1 : width_); }
  // How many calls the store is thought to serve side by side.
  size_t width() const { return width_; }
  // How many bytes one call should ask for at most.
  uint64_t request_size() const { return request_size_; }
  // The most bytes that one call has given.
  uint64_t largest_read() const { return largest_read_; }

 private:
  // The reads by which the present width is judged.
  struct Round {
    int64_t reads = 0;
    uint64_t bytes = 0;
    Duration time{0};
    size_t most_calls = 0;
  };

  void RecordLoneRead(uint64_t bytes, Duration time);
  void AdjustRequestSize(uint64_t bytes, Duration time, bool alone);
  void AdjustWidth(Environment::Time now);

  std::list<Call> calls_;
  size_t width_ = 2;
  Round round_;
  int rounds_of_rest_ = 0;  // Before the width may grow again.
  // While this is above 0, fetches are held back so that one read can be timed
  // alone. It counts reads down, since the program may never leave such a gap.
  size_t draining_ = 0;

  // The usual size and time of a read that has the store to itself.
  uint64_t lone_bytes_ = 0;
  Duration lone_time_{0};
  Duration latency_ = Duration::max();  // The part that any read takes.

  uint64_t request_size_ = 2 * kSmallestRequest;
  uint64_t largest_read_ = 0;
  bool has_overshot_ = false;  // If so, requests grow more carefully.
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_PACE_H_
