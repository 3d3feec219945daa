// What the layers that keep time take from outside, so that tests never sleep.

#ifndef MORTISE_HOST_LAYERS_ENVIRONMENT_H_
#define MORTISE_HOST_LAYERS_ENVIRONMENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "mortise/sdk/config.h"
#include "mortise/sdk/context.h"

namespace mortise::host {

// The clock, the randomness and the counters of a layer. Thread-safe.
class Environment {
 public:
  using Time = Context::Clock::time_point;

  virtual ~Environment() = default;

  // The scheme of the store.
  virtual std::string_view name() const { return ""; }
  virtual Time Now() = 0;
  // A cheaper Now, which may be behind by one tick of the kernel's clock.
  virtual Time RoughNow() { return Now(); }
  // Fails as soon as the context ends.
  virtual absl::Status SleepUntil(const Context& context, Time time) = 0;
  virtual uint64_t Random() = 0;
  // Adds to a counter. This takes one of the host's locks, so the caller must
  // hold none.
  virtual void Count(std::string_view counter, int64_t amount) = 0;
};

// Gives the real clock and entropy. The host's counters are named NAME.COUNTER.
std::shared_ptr<Environment> NewEnvironment(std::string name,
                                            Services services);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_ENVIRONMENT_H_
