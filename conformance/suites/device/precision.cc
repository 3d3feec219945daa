// What a device declares of its precision, and whether it keeps to that.

#include <cmath>

#include "absl/strings/str_format.h"
#include "ops/definitions.h"
#include "suites/device/guarded.h"
#include "suites/device/suite.h"
#include "suites/device/workload.h"

namespace mortise::conformance {
namespace {

void DeclarationStands(Bench& bench) {
  const int before = bench.FactorBits();
  FindJobs(bench, 1);
  ExpectNumber(bench.FactorBits(), before,
               "float32_factor_bits, when it was asked for again after work");
}

// The second factor is diagonal, so each element of the result is one product,
// and its error is that of two factors and nothing else.
Example SingleProducts(int64_t size, std::mt19937_64& random) {
  const OpDefinition& definition = *FindOp("MatMul");
  const SampleInput matrix{{size, size}};
  Example example = Must(
      Draw(definition, {{matrix, matrix}}, kFloat32, Flavor::kPlain, random),
      "drawing two matrices");
  for (int64_t i = 0; i < size * size; ++i) {
    if (i / size != i % size) example.inputs[1].Set(i, 0);
  }
  return example;
}

// Gives the greatest error of a product, as a share of it.
double GreatestError(const Example& example, const Array& result) {
  const int64_t size = result.type.shape[0];
  double greatest = 0;
  for (int64_t i = 0; i < size * size; ++i) {
    const double product =
        example.inputs[0].Get(i) * example.inputs[1].Get(i % size * (size + 1));
    greatest = std::max(greatest, std::fabs(result.Get(i) / product - 1));
  }
  return greatest;
}

void FactorsKeepTheirBits(Bench& bench) {
  const int bits = bench.FactorBits();
  // Either factor may be cut off and not rounded. The rest is as for any sum.
  const double allowed =
      (bits < kFloat32Bits ? std::ldexp(1, 2 - bits) : 0) + 8 * 0x1p-23;
  bool claimed = false;
  // Hardware may lower its precision only for matrices that fill its tiles.
  for (const int64_t size : {3, 64, 256}) {
    const Example example = SingleProducts(size, bench.trial().random());
    const auto kernel = bench.Prepare(example.signature);
    if (!kernel) continue;
    claimed = true;
    const std::string step = Describe(example.signature);
    bench.trial().BlameCrashOn(Rule::kKernelValues, step);
    const Launched launched = LaunchGuarded(bench, *kernel, example, {}, step);
    Must(launched.status, step, Rule::kKernelValues);
    const double error = GreatestError(example, launched.outputs[0]);
    if (error <= allowed) continue;
    const int kept = static_cast<int>(std::floor(2 - std::log2(error)));
    // A product that no precision explains is simply wrong.
    const bool explained = kept >= 8;
    Fail(Cat(step, ", in which each result is one product"),
         absl::StrFormat("relative errors of at most %.2g, as factors keep %d "
                         "bits by the device's declaration",
                         allowed, bits),
         Cat(absl::StrFormat("one of %.2g", error),
             explained ? Cat(", as if they kept about ", kept) : ""),
         explained ? Rule::kPrecision : Rule::kKernelValues);
  }
  if (!claimed) Skip(kFallsBack);
}

}  // namespace

void AddPrecisionCases(std::vector<Case>& cases) {
  AddCase(cases, "precision/declaration", Rule::kPrecision,
          "The declared precision is a possible one, and does not change.",
          DeclarationStands);
  AddCase(cases, "precision/factors", Rule::kPrecision,
          "A float32 product keeps as many bits of its factors as is declared.",
          FactorsKeepTheirBits);
}

}  // namespace mortise::conformance
