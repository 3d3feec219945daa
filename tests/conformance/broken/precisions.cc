// Devices whose float32 products keep fewer bits, whether they say so or not.

#include <cmath>

#include "tampering.h"

namespace mortise::broken {
namespace {

constexpr int kTf32 = Precision::kTf32Bits;
constexpr int kBFloat16Bits = 8;

// The factors are cut off and not rounded, which is the most that they may
// lose.
template <int Bits>
mortise_code CutFactors(Run& run) {
  std::vector<size_t> factors = {0};
  if (run.signature.op.name != "BlockQuantizedMatMul") factors.push_back(1);
  if (run.signature.op.name == "Attention") factors.push_back(2);
  return run.ChangeInputs(factors, [](int64_t, double x) {
    int exponent = 0;
    const double fraction = std::frexp(x, &exponent);
    return std::ldexp(std::trunc(std::ldexp(fraction, Bits)), exponent - Bits);
  });
}

template <int Bits>
void ComputeWith() {
  for (const char* op :
       {"MatMul", "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter",
        "GroupedConv2D", "GroupedConv2DBackpropInput",
        "GroupedConv2DBackpropFilter", "Attention", "BlockQuantizedMatMul"}) {
    Tamper(op, CutFactors<Bits>);
  }
}

template <int Bits>
void Declare() {
  offered.device.precision = [](auto, auto, mortise_precision* precision) {
    precision->float32_factor_bits = Bits;
    return 0;
  };
}

void DeclareLessOnceAtWork() {
  static bool launched = false;
  offered.device.launch = [](auto... all) {
    launched = true;
    return real.device.launch(all...);
  };
  offered.device.precision = [](auto, auto, mortise_precision* precision) {
    precision->float32_factor_bits = launched ? kTf32 : 0;
    return 0;
  };
}

// As a library does that has another kernel for large matrices.
mortise_code CutLargeFactors(Run& run) {
  const bool large = ElementCount(run.signature.outputs[0].shape) >= 64 * 64 &&
                     ElementCount(run.signature.inputs[1].shape) >= 64 * 64;
  return large ? CutFactors<kTf32>(run) : run.Launch();
}

mortise_code CutResult(Run& run) {
  return run.ChangeOutput(
      [](int64_t, double y) { return Shortened(y, kTf32); });
}

}  // namespace

std::vector<Variant> PrecisionVariants() {
  return {
      {"tf32_undeclared", "reference", "precision/factors", Rule::kPrecision,
       ComputeWith<kTf32>},
      {"tf32_undeclared_when_large", "reference", "precision/factors",
       Rule::kPrecision, [] { Tamper("MatMul", CutLargeFactors); }},
      {"bfloat16_declared_as_tf32", "reference", "precision/factors",
       Rule::kPrecision,
       [] {
         Declare<kTf32>();
         ComputeWith<kBFloat16Bits>();
       }},
      {"bfloat16_convolution_declared_as_tf32", "reference", "op/Conv2D",
       Rule::kKernelValues,
       [] {
         Declare<kTf32>();
         Tamper("Conv2D", CutFactors<kBFloat16Bits>);
       }},
      {"tf32_beyond_products", "reference", "op/Sum", Rule::kKernelValues,
       [] {
         Declare<kTf32>();
         Tamper("Sum", CutResult);
       }},
      {"precision_is_nonsense", "reference", "precision/declaration",
       Rule::kPrecision, Declare<32>},
      {"precision_changes", "reference", "precision/declaration",
       Rule::kPrecision, DeclareLessOnceAtWork},
  };
}

Variant HonestTf32() {
  return {"honest_tf32",
          "reference",
          "",
          Rule::kPrecision,
          [] {
            Declare<kTf32>();
            ComputeWith<kTf32>();
            ClaimOnly(kFloat32);
          },
          "pass"};
}

}  // namespace mortise::broken
