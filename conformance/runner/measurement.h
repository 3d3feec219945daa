// One figure of --speed, and how it gets from its process to the runner.

#ifndef MORTISE_CONFORMANCE_RUNNER_MEASUREMENT_H_
#define MORTISE_CONFORMANCE_RUNNER_MEASUREMENT_H_

#include <cstdint>
#include <string>

#include "runner/journal.h"

namespace mortise::conformance {

struct Measurement {
  enum Type { kThroughput, kLatency, kKernel };
  Type type = kLatency;
  std::string name{};  // "read/random", or the name of an op.
  std::string what{};  // What one sample did, or the signature of a kernel.
  // The samples' number, and their seconds.
  int64_t count = 0;
  double median = 0;
  double p95 = 0;
  int64_t bytes = 0;  // Of a throughput: what one sample moved.
  // Of a kernel: its dtype, and the median on `cpu`, or 0 if there is none.
  std::string dtype{};
  double cpu_median = 0;
  std::string remark{};  // What the reader should know of this figure.

  double bytes_per_second() const {
    return static_cast<double>(bytes) / median;
  }
  // Above 1 if the device is the faster.
  double ratio_to_cpu() const { return cpu_median / median; }
};

void NoteMeasured(const Journal& journal, const Measurement& measurement);
// The note must be one that NoteMeasured added.
Measurement MeasurementIn(const Note& note);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_MEASUREMENT_H_
