// How far a device's values may be from the reference's. Every tolerance of an
// op is in tolerance.cc, and docs/device-conformance.md repeats them.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_TOLERANCE_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_TOLERANCE_H_

#include <functional>
#include <vector>

#include "runner/op_table.h"
#include "suites/device/oracle.h"

namespace mortise::conformance {

// What makes the bounds wider than the definitions alone do.
struct Leeway {
  // The bits that the device keeps of a float32 factor. See mortise_precision.
  int factor_bits = kFloat32Bits;
  // Multiplies each bound, for an op that is computed in many steps.
  double times = 1;
};

// The bounds on the elements of one array.
struct Tolerance {
  // Gives how far an element may be from `expected`, which is finite. Without
  // it, the element must be equal.
  std::function<double(int64_t index, double expected)> bound{};
  bool signed_zeros = false;  // Whether 0 and -0 differ.
};

// `expected` is what the reference gave for that output.
Tolerance ToleranceOf(Oracle& oracle, const Example& example, size_t output,
                      const Array& expected, const Leeway& leeway);

// For a float that may or may not have been rounded to its dtype.
Tolerance ToleranceOfRounding(DType dtype, const Leeway& leeway);

// For a gradient of the op, which the reference found to be `expected`.
Tolerance ToleranceOfGradient(const Signature& signature, const Array& expected,
                              const Leeway& leeway);

// Gives the gap above 1 in the arithmetic of a float dtype.
double ArithmeticEpsilon(DType dtype);

// Gives the greatest size of an element that is finite.
double GreatestFinite(const Array& array);

// Gives the greatest Euclidean length of a vector along the last axis.
double GreatestLength(const Array& array);

// For an op that adds up terms: gives the sums of their sizes.
Array SizesOfTerms(Oracle& oracle, Example example, size_t output);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_TOLERANCE_H_
