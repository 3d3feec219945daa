// The uses of an op on which its kernel might be timed.

#ifndef MORTISE_CONFORMANCE_SPEED_CANDIDATES_H_
#define MORTISE_CONFORMANCE_SPEED_CANDIDATES_H_

#include <functional>
#include <random>
#include <vector>

#include "ops/samples.h"
#include "suites/device/vendor_op.h"

namespace mortise::conformance {

struct Candidate {
  Signature signature;
  std::function<Example(std::mt19937_64&)> draw;
  // Whether it is one of the op's small samples, which even a simulator runs.
  bool small = false;
  // The suite made it up for a vendor's op, so its kernel may refuse the data.
  bool guessed = false;
};

// Both give the best first, and are the same in every run. The best are the
// shapes of real models, and then the largest.
std::vector<Candidate> CandidatesFor(const OpDefinition& definition,
                                     DType dtype);
// `samples` are those that FindSamples gave.
std::vector<Candidate> CandidatesFor(const Host& host, const VendorOp& op,
                                     const std::vector<VendorSample>& samples,
                                     DType dtype);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SPEED_CANDIDATES_H_
