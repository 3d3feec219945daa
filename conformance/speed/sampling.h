// Timing something again and again, for a bounded time.

#ifndef MORTISE_CONFORMANCE_SPEED_SAMPLING_H_
#define MORTISE_CONFORMANCE_SPEED_SAMPLING_H_

#include <chrono>
#include <vector>

#include "case.h"
#include "runner/measurement.h"

namespace mortise::conformance {

// Starts when it is made.
class Stopwatch {
 public:
  // Never 0, so that it can be divided by.
  double seconds() const;

 private:
  std::chrono::steady_clock::time_point start_ =
      std::chrono::steady_clock::now();
};

// The seconds that one phase of a measurement should take. A measurement has a
// few phases, and stays far below --timeout.
double PatienceOf(const CheckOptions& options);

// Calls sample(0), sample(1) and so on, at least once and at most `most` times.
// It stops after `seconds`, but goes on for up to `seconds_for_five` to get
// five samples. Gives what the calls gave.
std::vector<double> Repeat(size_t most, double seconds, double seconds_for_five,
                           absl::FunctionRef<double(size_t)> sample);

// Gives the count and the percentiles of times, of which there must be some.
Measurement Summarize(Measurement::Type type, std::vector<double> seconds);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SPEED_SAMPLING_H_
