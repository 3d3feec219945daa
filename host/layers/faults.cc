#include "layers/faults.h"

#include <random>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/mutex.h"
#include "mortise/sdk/fork.h"
#include "operations/file_call.h"

namespace mortise::host {
namespace {

using OperationNames = std::set<std::string, std::less<>>;

// Fails each chosen operation with the probability `rate`.
class FaultInjector final : public Interceptor {
 public:
  FaultInjector(double rate, uint64_t seed, OperationNames chosen)
      : rate_(rate), seed_(seed), chosen_(std::move(chosen)), random_(seed) {}

  absl::Status Around(const Invocation& invocation,
                      absl::FunctionRef<absl::Status()> next) override {
    if (!chosen_.empty() && !chosen_.contains(invocation.operation.name))
      return next();
    if (Draw() >= rate_) return next();
    return Error(MORTISE_UNAVAILABLE, "a fault injected into ",
                 invocation.operation.name, " (fault_seed=", seed_, ")");
  }

 private:
  // Gives a number in [0, 1). A std distribution would give different numbers
  // for one seed under different standard libraries.
  double Draw() {
    const MutexLock lock(mutex_);
    return static_cast<double>(random_() >> 11) * 0x1p-53;
  }

  double rate_;
  uint64_t seed_;
  OperationNames chosen_;
  ForkSafeMutex mutex_;
  std::mt19937_64 random_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::shared_ptr<Interceptor>> NewFaultInjector(
    double rate, uint64_t seed, std::string_view operations) {
  if (rate < 0 || rate > 1) {
    return Error(MORTISE_INVALID_ARGUMENT, "fault_rate is ", rate,
                 "; it must be from 0 to 1");
  }
  OperationNames chosen;
  for (const absl::string_view part :
       absl::StrSplit(std::string(operations), ',', absl::SkipWhitespace())) {
    const std::string name(absl::StripAsciiWhitespace(part));
    if (!IsOperationName(name)) {
      return Error(MORTISE_INVALID_ARGUMENT, "fault_operations names ",
                   Quote(name), ", which is not a slot such as read_at");
    }
    chosen.insert(name);
  }
  return std::make_shared<FaultInjector>(rate, seed, std::move(chosen));
}

}  // namespace mortise::host
