#include "speed/sampling.h"

#include <algorithm>
#include <cassert>

namespace mortise::conformance {

double Stopwatch::seconds() const {
  const std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start_;
  return std::max(elapsed.count(), 1e-9);
}

double PatienceOf(const CheckOptions& options) {
  return std::min(options.quick ? 0.2 : 1.0, options.timeout_seconds / 60);
}

std::vector<double> Repeat(size_t most, double seconds, double seconds_for_five,
                           absl::FunctionRef<double(size_t)> sample) {
  const Stopwatch all;
  std::vector<double> samples;
  do {
    samples.push_back(sample(samples.size()));
  } while (samples.size() < most &&
           all.seconds() < (samples.size() < 5 ? seconds_for_five : seconds));
  return samples;
}

Measurement Summarize(Measurement::Type type, std::vector<double> seconds) {
  assert(!seconds.empty());
  std::ranges::sort(seconds);
  const size_t count = seconds.size();
  // The percentile is the least sample that 95% of all do not exceed.
  return {.type = type,
          .count = static_cast<int64_t>(count),
          .median = (seconds[(count - 1) / 2] + seconds[count / 2]) / 2,
          .p95 = seconds[(count * 95 + 99) / 100 - 1]};
}

}  // namespace mortise::conformance
