// All that --speed can measure. The names lack their "speed/".

#ifndef MORTISE_CONFORMANCE_SPEED_TIMINGS_H_
#define MORTISE_CONFORMANCE_SPEED_TIMINGS_H_

#include <string>
#include <vector>

#include "speed/timed_store.h"

namespace mortise::conformance {

// One measurement of a store.
struct StoreTiming {
  const char* name;
  Rule rule;       // The one that a failure during it breaks.
  uint64_t needs;  // Capabilities.
  const char* sentence;
  Measurement (*measure)(TimedStore& store);
};

std::vector<StoreTiming> ThroughputTimings();
std::vector<StoreTiming> LatencyTimings();

// One for each op, which times it in each dtype that the device claims.
std::vector<Case> KernelTimings(const Subject& device);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SPEED_TIMINGS_H_
