// Changing what one kernel of a synchronous device does.

#ifndef MORTISE_TESTS_CONFORMANCE_BROKEN_TAMPERING_H_
#define MORTISE_TESTS_CONFORMANCE_BROKEN_TAMPERING_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "mortise/sdk/device.h"
#include "ops/array.h"
#include "variants.h"

namespace mortise::broken {

// Gives an element's new value.
using Change = absl::FunctionRef<double(int64_t index, double value)>;

// One call of `launch`.
struct Run {
  Array Input(size_t index) const;
  Array Output() const;
  void Store(mortise_operand to, const Array& array) const;

  // Each launches the real kernel.
  mortise_code Launch();
  mortise_code ChangeInput(size_t index, Change change);  // In a copy.
  mortise_code ChangeInputs(const std::vector<size_t>& indices, Change change);
  mortise_code ChangeOutput(Change change);

  const Signature& signature;
  mortise_call* call;
  mortise_device* device;
  mortise_kernel* kernel;
  mortise_launch launch;
  std::vector<mortise_operand> inputs;
};

// Rounded to so many significant bits.
double Shortened(double value, int bits);

// Makes a Sum of everything one term after another, in so many bits.
mortise_code Accumulate(Run& run, int bits);

// Makes the first 8 by 8 elements of a MatMul one term after another, and
// rounds the sum to `bits` after every `block` terms.
mortise_code MultiplyInOrder(Run& run, int bits, int64_t block);

// Has `instead` serve an op's launches whose first input or output has `dtype`.
void Tamper(const char* op, mortise_code (*instead)(Run& run),
            DType dtype = kFloat32);

// Has the device refuse a signature unless its first input or output has
// `dtype`, which spares a test the time that the others take.
void ClaimOnly(DType dtype);

}  // namespace mortise::broken

#endif  // MORTISE_TESTS_CONFORMANCE_BROKEN_TAMPERING_H_
