#include "layers/throttle.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "base/mutex.h"
#include "layers/intercept.h"
#include "mortise/sdk/fork.h"

namespace mortise::host {
namespace {

using Time = Environment::Time;

// Limits a rate. The bucket earns `rate` tokens a second, and saves up at most
// one second's worth. A caller may take more than it has, and then waits until
// the debt is paid off. So a large amount is never starved, and callers are
// served in the order in which they came. Thread-safe.
class TokenBucket {
 public:
  explicit TokenBucket(int64_t rate) : rate_(static_cast<double>(rate)) {}

  // Takes tokens, and gives the time by which they will have been earned.
  Time Take(uint64_t amount, Time now) {
    if (rate_ == 0) return now;
    const MutexLock lock(mutex_);
    empty_at_ =
        std::max(empty_at_, now - std::chrono::seconds(1)) + TimeToEarn(amount);
    return empty_at_;
  }

  // Undoes a Take, for a call that did not happen after all.
  void GiveBack(uint64_t amount) {
    if (rate_ == 0) return;
    const MutexLock lock(mutex_);
    empty_at_ -= TimeToEarn(amount);
  }

 private:
  std::chrono::nanoseconds TimeToEarn(uint64_t amount) const {
    constexpr double kLongest = 1e16;  // Months, and far from overflow.
    return std::chrono::nanoseconds(std::llround(
        std::min(static_cast<double>(amount) * 1e9 / rate_, kLongest)));
  }

  const double rate_;
  ForkSafeMutex mutex_;
  // The time at which the balance was, or will be, zero.
  Time empty_at_ ABSL_GUARDED_BY(mutex_) = Time::min();
};

// Makes each operation of a filesystem wait for its turn under both rates.
class Throttle final : public Interceptor {
 public:
  Throttle(Rates rates, std::shared_ptr<Environment> environment)
      : requests_(rates.requests),
        bytes_(rates.bytes),
        environment_(std::move(environment)) {}

  absl::Status Around(const Invocation& invocation,
                      absl::FunctionRef<absl::Status()> next) override {
    assert(invocation.context);  // Devices are not throttled.
    const Context& context = *invocation.context;
    const uint64_t written = invocation.bytes;
    MORTISE_RETURN_IF_ERROR(Admit(context, invocation.operation, written));
    MORTISE_RETURN_IF_ERROR(next());
    // Only now do we know how many bytes a read has moved. If the caller cannot
    // wait for them, the read still succeeds, and the next read or write waits.
    if (const uint64_t read = invocation.bytes - written) {
      const Time now = environment_->Now();
      Wait(context, now, bytes_.Take(read, now)).IgnoreError();
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Admit(const Context& context, const Operation& operation,
                     uint64_t bytes) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const Time now = environment_->Now();
    Time turn = requests_.Take(1, now);
    if (bytes > 0 || operation.reads_bytes) {
      turn = std::max(turn, bytes_.Take(bytes, now));
    }
    absl::Status status = Wait(context, now, turn);
    if (!status.ok()) {
      requests_.GiveBack(1);
      bytes_.GiveBack(bytes);
    }
    return status;
  }

  absl::Status Wait(const Context& context, Time now, Time until) {
    if (until <= now) return absl::OkStatus();
    if (until >= context.deadline()) {
      return Error(MORTISE_DEADLINE_EXCEEDED,
                   "requests_per_second or bytes_per_second would hold the "
                   "call back past its deadline");
    }
    environment_->Count("throttle.waits", 1);
    absl::Status status = environment_->SleepUntil(context, until);
    environment_->Count("throttle.ns", (environment_->Now() - now).count());
    return status;
  }

  TokenBucket requests_;
  TokenBucket bytes_;
  std::shared_ptr<Environment> environment_;
};

}  // namespace

std::shared_ptr<FileSystem> AddThrottle(
    std::shared_ptr<FileSystem> inner, Rates rates,
    std::shared_ptr<Environment> environment) {
  return Intercept(std::move(inner),
                   std::make_shared<Throttle>(rates, std::move(environment)));
}

}  // namespace mortise::host
