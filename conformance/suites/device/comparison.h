// Comparing a device's results with the reference's, and saying where they
// differ.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_COMPARISON_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_COMPARISON_H_

#include <string_view>
#include <vector>

#include "suites/device/tolerance.h"

namespace mortise::conformance {

// Fails at the first output whose type, or element whose value, is not the
// reference's.
void ExpectOutputs(Oracle& oracle, const Example& example,
                   const std::vector<Array>& actual, const Leeway& leeway,
                   std::string_view step);

// The same for one array.
void ExpectWithin(const Array& actual, const Array& expected,
                  const Tolerance& tolerance, std::string_view step);

// The same for a gradient of the op.
void ExpectGradient(const Signature& signature, const Array& actual,
                    const Array& expected, const Leeway& leeway,
                    std::string_view step);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_COMPARISON_H_
