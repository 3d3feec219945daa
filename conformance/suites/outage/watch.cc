#include "suites/outage/watch.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "base/thread.h"
#include "expect.h"

namespace mortise::conformance {
namespace {

constexpr Millis kTick(10);

}  // namespace

Watch::Watch(Relay& relay, OnOverrun on_overrun)
    : relay_(relay),
      on_overrun_(std::move(on_overrun)),
      thread_(TryThread([this] { KeepTime(); })) {
  if (!thread_.joinable()) Skip(MessageOf(NoThreadError()));
}

Watch::~Watch() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

mortise_code Watch::Run(std::string_view name, const Limit& limit,
                        absl::FunctionRef<void(const Context&)> call) {
  std::atomic<bool> cancelled = false;
  const Context open_ended(&cancelled, limit.parent);
  const Context context =
      limit.timeout ? open_ended.WithTimeout(*limit.timeout) : open_ended;
  std::list<WatchedCall>::iterator entry;
  {
    const MutexLock lock(mutex_);
    entry = calls_.insert(calls_.end(),
                          WatchedCall{Cat(name), limit, context, cancelled});
  }
  const absl::Cleanup forget = [&] {
    const MutexLock lock(mutex_);
    calls_.erase(entry);
  };
  call(context);
  return context.CheckCode();
}

void Watch::KeepTime() {
  const MutexLock lock(mutex_);
  auto last = Context::Clock::now();
  while (!stopping_) {
    mutex_.WaitFor(wake_, kTick);
    const auto now = Context::Clock::now();
    const Duration step = std::min<Duration>(now - last, 2 * kTick);
    last = now;
    for (WatchedCall& call : calls_) Tick(call, step);
  }
}

void Watch::Tick(WatchedCall& call, Duration step) {
  if (const mortise_code ended = call.context.CheckCode()) {
    call.overrun += step;
    if (call.overrun > kLongestOverrun) on_overrun_(call.name, ended);
    return;
  }
  Limit& limit = call.limit;
  if (!limit.heal_after && !limit.cancel_after) return;
  if (!call.since_strike) {
    if (relay_.Look().struck) call.since_strike.emplace();
    return;
  }
  *call.since_strike += step;
  if (limit.heal_after && *call.since_strike >= *limit.heal_after) {
    relay_.Heal();
    limit.heal_after.reset();
  }
  if (limit.cancel_after && *call.since_strike >= *limit.cancel_after) {
    call.cancelled = true;
  }
}

}  // namespace mortise::conformance
