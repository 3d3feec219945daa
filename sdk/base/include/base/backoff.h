#ifndef MORTISE_SDK_BASE_BACKOFF_H_
#define MORTISE_SDK_BASE_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <random>

#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise {

// How often an operation is repeated, and the range of the waits in between.
struct BackoffPolicy {
  int64_t retries = 0;
  std::chrono::nanoseconds first = std::chrono::milliseconds(50);
  std::chrono::nanoseconds longest = std::chrono::seconds(10);
};

// Chooses the waits between the attempts of one operation. The ceiling on a
// wait doubles from `first` to `longest`. Each wait is drawn at random from the
// upper half of that range, so that clients that failed together do not return
// together. Not thread-safe.
class Backoff {
 public:
  // A store that asks for more than this is taken to be down.
  static constexpr std::chrono::minutes kLongestRetryAfter{5};

  Backoff(const BackoffPolicy& policy, uint64_t seed)
      : policy_(policy), random_(seed % std::minstd_rand::modulus) {}

  // Gives the time of the next attempt, which is no sooner than `failure` asks
  // for. Gives nothing if the retries are used up, or if that time is not
  // before the deadline.
  std::optional<Context::Clock::time_point> Next(
      const absl::Status& failure, Context::Clock::time_point now,
      Context::Clock::time_point deadline) {
    const std::chrono::nanoseconds asked =
        RetryAfterOf(failure).value_or(std::chrono::nanoseconds(0));
    if (used_ >= policy_.retries || asked > kLongestRetryAfter) return {};
    ceiling_ =
        std::min(used_++ ? 2 * ceiling_ : policy_.first, policy_.longest);
    const std::chrono::nanoseconds drawn(std::uniform_int_distribution<int64_t>(
        ceiling_.count() / 2, ceiling_.count())(random_));
    const std::chrono::nanoseconds wait = std::max(drawn, asked);
    if (wait >= deadline - now) return {};
    return now + wait;
  }

  // Starts afresh, for an operation that has made progress.
  void Reset() { used_ = 0; }

 private:
  BackoffPolicy policy_;
  std::minstd_rand random_;
  int64_t used_ = 0;
  std::chrono::nanoseconds ceiling_{0};
};

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_BACKOFF_H_
