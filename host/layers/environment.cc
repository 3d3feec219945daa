#include "layers/environment.h"

#include <algorithm>
#include <ctime>
#include <random>
#include <thread>

#include "base/descriptor.h"

namespace mortise::host {
namespace {

// The Environment that is used outside tests.
class Machine final : public Environment {
 public:
  Machine(std::string name, Services services)
      : name_(std::move(name)), services_(services) {}

  std::string_view name() const override { return name_; }

  Time Now() override { return Context::Clock::now(); }

  Time RoughNow() override {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return Time(std::chrono::seconds(now.tv_sec) +
                std::chrono::nanoseconds(now.tv_nsec));
  }

  absl::Status SleepUntil(const Context& context, Time time) override {
    constexpr std::chrono::milliseconds kSlice(kCheckIntervalMs);
    while (true) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      const Time now = Now();
      if (now >= time) return absl::OkStatus();
      std::this_thread::sleep_until(
          std::min({time, now + kSlice, context.deadline()}));
    }
  }

  // This keeps no state, so that forked children draw different numbers.
  uint64_t Random() override { return std::random_device()(); }

  void Count(std::string_view counter, int64_t amount) override {
    services_.Count(Cat(name_, ".", counter), amount);
  }

 private:
  std::string name_;
  Services services_;
};

}  // namespace

std::shared_ptr<Environment> NewEnvironment(std::string name,
                                            Services services) {
  return std::make_shared<Machine>(std::move(name), services);
}

}  // namespace mortise::host
