// The op definitions and their samples, as the device cases use them.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_EXAMPLES_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_EXAMPLES_H_

#include <optional>
#include <random>
#include <vector>

#include "ops/samples.h"

namespace mortise::conformance {

// The ops that a device may have a kernel for.
std::vector<const OpDefinition*> KernelOps();

// One sample of an op, in one dtype.
struct Specimen {
  // For a vendor's op, whose values have been chosen already.
  static Specimen Of(Example example);

  Example Draw(Flavor flavor, std::mt19937_64& random) const;
  // Whether an operand is of about kLong elements, and so slow to check.
  bool is_long() const;

  const OpDefinition* definition;
  Sample sample;
  DType dtype;
  Signature signature;
  // It is costly, so its kernel gets one sort of data and not every one.
  bool real_size = false;
  std::optional<Example> fixed{};  // What Draw gives, if `definition` is null.
};

// Gives the op's small samples.
std::vector<Specimen> SpecimensOf(const OpDefinition& definition, DType dtype);

// Gives samples past the edges of tiles, of random shapes, and of real models.
// The `first` dtype that a device claims gets more and larger ones.
std::vector<Specimen> RealSizeSpecimensOf(const OpDefinition& definition,
                                          DType dtype, bool first,
                                          std::mt19937_64& random);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_EXAMPLES_H_
