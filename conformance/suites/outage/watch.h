// Ends the calls of an outage case, and notices one that does not stop.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_WATCH_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_WATCH_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "relay/relay.h"

namespace mortise::conformance {

using Millis = std::chrono::milliseconds;

// How long a call may go on after its context has ended. The rule says 100 ms,
// and the rest is for a machine that is busy.
inline constexpr Millis kLongestOverrun(1500);

// What is to end one call's wait.
struct Limit {
  std::optional<Millis> timeout{};  // Its deadline, from its start.
  // These two count from the moment at which the fault strikes, or from the
  // call's start if that is later.
  std::optional<Millis> heal_after{};
  std::optional<Millis> cancel_after{};
  const Context* parent = nullptr;  // The call also ends when this does.
};

// Thread-safe. It measures time in ticks of a bounded length, so that a moment
// in which the whole process did not run is not held against the plugin.
class Watch {
 public:
  // `on_overrun` is called on the watch's own thread, with the name of a call
  // that has overrun and the code that it should have returned.
  using OnOverrun = std::function<void(const std::string&, mortise_code)>;
  Watch(Relay& relay, OnOverrun on_overrun);
  ~Watch();

  // Makes the call, and gives the state of its context when it returned.
  mortise_code Run(std::string_view name, const Limit& limit,
                   absl::FunctionRef<void(const Context&)> call);

 private:
  using Duration = Context::Clock::duration;
  struct WatchedCall {
    std::string name;
    Limit limit;
    const Context& context;
    std::atomic<bool>& cancelled;
    std::optional<Duration> since_strike{};
    Duration overrun{};
  };

  void KeepTime();
  void Tick(WatchedCall& call, Duration step);

  Relay& relay_;
  const OnOverrun on_overrun_;
  Mutex mutex_;
  std::condition_variable wake_;
  std::list<WatchedCall> calls_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_WATCH_H_
