#include "suites/device/tolerance.h"

#include <algorithm>
#include <cmath>

#include "suites/device/products.h"

namespace mortise::conformance {
namespace {

// A bound is so many epsilons of the arithmetic, times a scale.

// Of the value. OpenCL allows tanh 5 ulp, and a sigmoid made of its parts 6.
constexpr double kRoundedEpsilons = 8;
// Of the value. OpenCL allows erf and pow 16 ulp.
constexpr double kSeriesEpsilons = 32;
// A normal variate is a radius times a sine. Rounding the angle moves it by a
// share of the radius, however small the sine, so the greatest is the scale.
constexpr double kGreatestRadius = 6;
// Of the sum of the terms' sizes, which cancellation does not shrink. The
// samples' signs are random, so the error does not outgrow that sum.
constexpr double kSummedEpsilons = 8;
// Of the greatest pixel. A weight is a difference of numbers of up to 6.
constexpr double kInterpolationEpsilons = 64;
// Of the greatest element, or 1. A gradient passes through several kernels,
// whose own cases hold them to the bounds above.
constexpr double kGradientEpsilons = 512;
// How many times a gradient may have the error of one product of factors.
constexpr double kGradientProducts = 8;
// Of the scale that VendorBound finds. Its expansion is rounded at each step,
// which counts in a 16-bit dtype.
constexpr double kVendorEpsilons = 256;
constexpr double kVendorRoundings = 4;

// Gives an element's bound in epsilons, from its index and its expected size.
using Epsilons = std::function<double(int64_t index, double size)>;

// The gap above 1.
double EpsilonOf(DType dtype) {
  if (dtype.bits == 16) return dtype == kFloat16 ? 0x1p-10 : 0x1p-7;
  return dtype == kFloat64 ? 0x1p-52 : 0x1p-23;
}

// The arithmetic may flush its subnormal results to zero. Those of float16 are
// normal in float32, so they may only be rounded the other way.
double FloorOf(DType dtype) {
  if (dtype == kFloat16) return 0x1p-24;
  return dtype == kFloat64 ? 0x1p-1022 : 0x1p-126;
}

Tolerance Within(Epsilons epsilons, DType dtype, const Leeway& leeway) {
  return {
      [epsilons = std::move(epsilons),
       unit = leeway.times * ArithmeticEpsilon(dtype),
       rounding = dtype.bits == 16 ? EpsilonOf(dtype) : 0,
       floor = leeway.times * FloorOf(dtype)](int64_t index, double expected) {
        const double size = std::fabs(expected);
        return unit * epsilons(index, size) + rounding * size + floor;
      }};
}

Epsilons OfValue(double epsilons, double least_scale = 0) {
  return [=](int64_t, double size) {
    return epsilons * std::max(size, least_scale);
  };
}

Epsilons OfScales(double epsilons, Array scales) {
  return [epsilons, scales = std::move(scales)](int64_t index, double) {
    return epsilons * scales.Get(index);
  };
}

// The error of a product whose two factors are each cut off after the declared
// bits, in epsilons of the product.
double FactorEpsilons(DType dtype, const Leeway& leeway) {
  if (dtype != kFloat32 || leeway.factor_bits >= kFloat32Bits) return 0;
  return std::ldexp(1, 2 - leeway.factor_bits) / EpsilonOf(kFloat32);
}

// Whether every element is a whole number that any precision keeps as it is.
bool IsWhole(const Array& array) {
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    const double value = array.Get(i);
    if (value != std::floor(value) || std::fabs(value) > 256) return false;
  }
  return true;
}

// The error of a sum of terms of one sign, or of a product, in epsilons of it.
// The roundings of varied terms add up as a random walk does. Those of terms
// that repeat, as whole numbers do, may all go the same way.
double ChainEpsilons(const Array& terms, int64_t length) {
  const auto n = static_cast<double>(length);
  return 16 + (IsWhole(terms) ? n / 2 : std::min(n / 2, 2 * std::sqrt(n)));
}

void TakeSizes(Array& array) {
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    array.Set(i, std::fabs(array.Get(i)));
  }
}

// Makes the weights of a BlockQuantizedMatMul their distances from their zero
// points, in 8 bits each, and the zero points 0.
void TakeSizesOfWeights(Example& example) {
  Op& op = example.signature.op;
  const Array& packed = example.inputs[1];
  Array& zero_points = example.inputs[3];
  const int64_t per_byte = 8 / *op.Find<int64_t>("bits");
  Shape shape = packed.type.shape;
  shape.back() *= per_byte;
  Array sizes = Array::Of({kUInt8, shape});
  for (int64_t i = 0, count = sizes.count(); i < count; ++i) {
    auto weight = static_cast<int>(packed.Get(i / per_byte));
    if (per_byte == 2) weight = weight >> (i % 2 * 4) & 15;
    sizes.Set(i, std::fabs(weight - zero_points.Get(i / shape.back())));
  }
  example.inputs[1] = std::move(sizes);
  zero_points = Array::Of({kUInt8, zero_points.type.shape});
  op.attributes = {{"bits", 8}};
}

Epsilons SumBound(Oracle& oracle, const Example& example, size_t output,
                  const Leeway& leeway) {
  const auto& [signature, inputs] = example;
  double epsilons = kSummedEpsilons;
  if (const std::optional<double> terms = MultiplyAdds(signature)) {
    const TensorType& result = signature.outputs[0];
    // One operand as both factors gives squares, which have one sign.
    if (inputs[0].bytes == inputs[1].bytes) {
      epsilons = ChainEpsilons(
          inputs[0], static_cast<int64_t>(*terms) / ElementCount(result.shape));
    }
    // Small whole factors lose no bits, so on them one lost term still shows.
    // A quantised weight has more bits than its scale.
    if (inputs.size() > 2 || !IsWhole(inputs[0]) || !IsWhole(inputs[1])) {
      epsilons += FactorEpsilons(result.dtype, leeway);
    }
  }
  return OfScales(epsilons, SizesOfTerms(oracle, example, output));
}

// The error of a variance, in epsilons. Beside that of its sum, each deviation
// is off by the error of the mean.
double VarianceEpsilons(double variance, double mean_size, double chain,
                        DType dtype) {
  const double shift = kSummedEpsilons * mean_size;
  return chain * variance + 2 * shift * std::sqrt(variance) +
         shift * shift * ArithmeticEpsilon(dtype);
}

Epsilons MomentsBound(Oracle& oracle, const Example& example, size_t output) {
  const Array& x = example.inputs[0];
  Array mean_sizes = SizesOfTerms(oracle, example, 0);
  if (output == 0) return OfScales(kSummedEpsilons, std::move(mean_sizes));
  const double chain = ChainEpsilons(x, x.count() / mean_sizes.count());
  return [=, dtype = x.type.dtype](int64_t index, double variance) {
    return VarianceEpsilons(variance, mean_sizes.Get(index), chain, dtype);
  };
}

// What the bounds of LayerNorm need to know of one row.
struct Row {
  double mean = 0;
  double mean_size = 0;
  double rstd = 0;
  double rstd_epsilons = 0;  // Of rstd itself.
};

std::vector<Row> RowsOf(const Array& x, double epsilon) {
  const int64_t width = x.type.shape.back();
  const auto n = static_cast<double>(width);
  const double chain = ChainEpsilons(x, width);
  std::vector<Row> rows;
  for (int64_t start = 0, count = x.count(); start < count; start += width) {
    Row& row = rows.emplace_back();
    for (int64_t i = start; i < start + width; ++i) {
      row.mean += x.Get(i) / n;
      row.mean_size += std::fabs(x.Get(i)) / n;
    }
    double variance = 0;
    for (int64_t i = start; i < start + width; ++i) {
      const double deviation = x.Get(i) - row.mean;
      variance += deviation * deviation / n;
    }
    row.rstd = 1 / std::sqrt(variance + epsilon);
    row.rstd_epsilons =
        kRoundedEpsilons +
        VarianceEpsilons(variance, row.mean_size, chain, x.type.dtype) /
            (2 * (variance + epsilon));
  }
  return rows;
}

Epsilons LayerNormBound(const Example& example, size_t output) {
  const Array& x = example.inputs[0];
  const int64_t width = x.type.shape.back();
  if (width == 0) return OfValue(kRoundedEpsilons);
  return [&example, &x, output, width,
          rows = RowsOf(x, *example.signature.op.Find<double>("epsilon"))](
             int64_t index, double size) {
    if (output == 1) return kSummedEpsilons * rows[index].mean_size;
    if (output == 2) return rows[index].rstd_epsilons * size;
    const Row& row = rows[index / width];
    const double value = x.Get(index);
    const double gain = row.rstd * example.inputs[1].Get(index % width);
    return std::fabs(gain) *
               (kSummedEpsilons * (std::fabs(value) + row.mean_size) +
                row.rstd_epsilons * std::fabs(value - row.mean)) +
           kSummedEpsilons * std::fabs(example.inputs[2].Get(index % width));
  };
}

// The result is a sum of values under weights. A weight is off by twice the
// error of a score, whose terms add up to at most |scale| |q| |k|.
Epsilons AttentionBound(Oracle& oracle, const Example& example,
                        const Leeway& leeway) {
  const Array& q = example.inputs[0];
  const Array& k = example.inputs[1];
  const double product = kSummedEpsilons + FactorEpsilons(q.type.dtype, leeway);
  // A mask that is larger than this leaves its key no weight.
  const double mask = std::min(GreatestFinite(example.inputs[3]), 100.0);
  const double score =
      product * std::fabs(*example.signature.op.Find<double>("scale")) *
          GreatestLength(q) * GreatestLength(k) +
      mask;
  return OfScales(2 * score + ChainEpsilons(k, k.type.shape[2]) + product,
                  SizesOfTerms(oracle, example, 0));
}

// A quotient within rounding of a half may go to either integer. Division by a
// power of two is exact by any method, so those ties must go to the even one.
Tolerance QuantizeTolerance(Oracle& oracle, const Example& example) {
  const Array& x = example.inputs[0];
  const Shape& shape = x.type.shape;
  const Op broadcast{"BroadcastTo",
                     {{"shape", Integers(shape.begin(), shape.end())}}};
  const Array scales =
      oracle.Run({{broadcast, {}, {x.type}}, {example.inputs[1]}})[0];
  return {[&x, scales](int64_t index, double) {
    const double scale = scales.Get(index);
    const double quotient = std::fabs(x.Get(index) / scale);
    const double from_tie = std::fabs(quotient - std::floor(quotient) - 0.5);
    int exponent = 0;
    const bool exact = std::fabs(std::frexp(scale, &exponent)) == 0.5;
    const double error =
        kRoundedEpsilons * ArithmeticEpsilon(x.type.dtype) * quotient;
    return !exact && from_tie <= error ? 1.0 : 0.0;
  }};
}

// Nothing says how a vendor's op rounds. The scale of an element is the
// greatest of its size, the root mean square of its output, and how much it
// moves with the inputs, which is large where terms cancel.
Epsilons VendorBound(Oracle& oracle, const Example& example, size_t output,
                     const Array& expected, const Leeway& leeway) {
  constexpr double kNudge = 0x1p-6;  // A bfloat16 can tell the difference.
  constexpr int kNudges = 3;
  const int64_t count = expected.count();
  double mean_square = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double square = expected.Get(i) * expected.Get(i);
    if (std::isfinite(square))
      mean_square += square / static_cast<double>(count);
  }
  std::vector<double> scales(count, std::sqrt(mean_square));
  std::mt19937_64 random(count);
  for (int round = 0; round < kNudges; ++round) {
    Example nudged = example;
    for (Array& input : nudged.inputs) {
      if (!IsFloat(input.type.dtype)) continue;
      for (int64_t i = 0, size = input.count(); i < size; ++i) {
        const double share = static_cast<double>(random() % 1024) / 1024;
        input.Set(i, input.Get(i) * (1 - kNudge * share));
      }
    }
    const auto moved = oracle.Try(nudged);
    if (!moved.ok() || (*moved)[output].type != expected.type) continue;
    for (int64_t i = 0; i < count; ++i) {
      const double move = std::fabs((*moved)[output].Get(i) - expected.Get(i));
      if (std::isfinite(move)) scales[i] = std::max(scales[i], move / kNudge);
    }
  }
  const DType dtype = expected.type.dtype;
  const double step = dtype.bits == 16 ? EpsilonOf(dtype) / EpsilonOf(kFloat32)
                                       : FactorEpsilons(dtype, leeway);
  return [scales, epsilons = kVendorEpsilons + kVendorRoundings * step](
             int64_t index, double size) {
    return epsilons * std::max(size, scales[index]);
  };
}

// For the ops of which Accuracy says too little. Null for any other.
Epsilons OwnBound(Oracle& oracle, const Example& example, size_t output,
                  const Leeway& leeway) {
  const std::string& name = example.signature.op.name;
  if (name == "StatelessRandomNormal" || name == "StatelessTruncatedNormal") {
    return OfValue(kRoundedEpsilons, kGreatestRadius);
  }
  if (example.inputs.empty()) return nullptr;
  const Array& x = example.inputs[0];
  const auto along_row = [&] { return ChainEpsilons(x, x.type.shape.back()); };
  if (name == "Softmax" || name == "RmsNorm") return OfValue(along_row());
  // These subtract from, or take the logarithm of, a sum of at least 1.
  if (name == "LogSoftmax" || name == "SparseSoftmaxCrossEntropyWithLogits") {
    return [chain = along_row()](int64_t, double size) {
      return chain + kRoundedEpsilons * size;
    };
  }
  if (name == "Prod") {
    const int64_t count = ElementCount(example.signature.outputs[0].shape);
    return OfValue(ChainEpsilons(x, x.count() / count));
  }
  if (name == "Resize") {
    return OfValue(kInterpolationEpsilons, GreatestFinite(x));
  }
  if (name == "Moments") return MomentsBound(oracle, example, output);
  if (name == "LayerNorm") return LayerNormBound(example, output);
  if (name == "BatchNorm") {
    return OfScales(2 * kRoundedEpsilons, SizesOfTerms(oracle, example, 0));
  }
  if (name == "Attention") return AttentionBound(oracle, example, leeway);
  return nullptr;
}

// Whether its attributes make the op one that only moves elements.
bool OnlyMoves(const Op& op) {
  const auto* reduction = op.Find<std::string>("reduction");
  const auto* method = op.Find<std::string>("method");
  return (reduction && *reduction == "set") || (method && *method == "nearest");
}

// Whether the op chooses among equal values, so that either zero may come out.
bool ComparesZeros(std::string_view name) {
  static constexpr std::string_view kOps[] = {
      "Minimum", "Maximum",           "Relu", "Min", "Max",
      "MaxPool", "MaxPoolWithArgmax", "TopK"};
  return std::ranges::count(kOps, name) > 0;
}

}  // namespace

// 16-bit floats are computed in float32, and rounded once more.
double ArithmeticEpsilon(DType dtype) {
  return EpsilonOf(dtype.bits == 16 ? kFloat32 : dtype);
}

double GreatestFinite(const Array& array) {
  double greatest = 0;
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    const double size = std::fabs(array.Get(i));
    if (std::isfinite(size)) greatest = std::max(greatest, size);
  }
  return greatest;
}

double GreatestLength(const Array& array) {
  const int64_t width = array.type.shape.back();
  double greatest = 0;
  double squares = 0;
  for (int64_t i = 0, count = array.count(); i < count; ++i) {
    squares += array.Get(i) * array.Get(i);
    if ((i + 1) % width == 0) {
      greatest = std::max(greatest, std::exchange(squares, 0));
    }
  }
  return std::sqrt(greatest);
}

// The op is linear in each factor, so on their sizes it adds its terms' sizes.
Array SizesOfTerms(Oracle& oracle, Example example, size_t output) {
  const std::string name = example.signature.op.name;
  for (size_t i = 0; i < example.inputs.size(); ++i) {
    // These inputs choose or weigh the terms, and are no factors of them.
    if ((name == "MaxPoolGrad" && i == 0) || (name == "BatchNorm" && i == 4) ||
        (name == "Attention" && i != 2)) {
      continue;
    }
    if (IsFloat(example.inputs[i].type.dtype)) TakeSizes(example.inputs[i]);
  }
  if (name == "BatchNorm") {  // It subtracts the mean.
    Array& mean = example.inputs[3];
    for (int64_t i = 0; i < mean.count(); ++i) mean.Set(i, -mean.Get(i));
  }
  if (name == "BlockQuantizedMatMul") TakeSizesOfWeights(example);
  return oracle.Run(example)[output];
}

Tolerance ToleranceOf(Oracle& oracle, const Example& example, size_t output,
                      const Array& expected, const Leeway& leeway) {
  const Op& op = example.signature.op;
  if (op.name == "Quantize") return QuantizeTolerance(oracle, example);
  const DType dtype = expected.type.dtype;
  if (!IsFloat(dtype)) return {};
  const auto within = [&](Epsilons epsilons) {
    return Within(std::move(epsilons), dtype, leeway);
  };
  const OpDefinition* definition = FindOp(op.name);
  if (!definition) {
    return within(VendorBound(oracle, example, output, expected, leeway));
  }
  if (OnlyMoves(op)) return {.signed_zeros = true};
  if (Epsilons own = OwnBound(oracle, example, output, leeway)) {
    return within(std::move(own));
  }
  switch (definition->accuracy) {
    case Accuracy::kRounded:
      return within(OfValue(kRoundedEpsilons));
    case Accuracy::kSeries:
      return within(OfValue(kSeriesEpsilons));
    case Accuracy::kCancelling:
      return within([&x = example.inputs[0]](int64_t index, double size) {
        return kSeriesEpsilons * std::max(size, std::fabs(x.Get(index)));
      });
    case Accuracy::kSummed:
      return within(SumBound(oracle, example, output, leeway));
    case Accuracy::kExact:
    case Accuracy::kDistribution:
      break;
  }
  return {.signed_zeros = !ComparesZeros(op.name)};
}

Tolerance ToleranceOfRounding(DType dtype, const Leeway& leeway) {
  return Within(OfValue(1), dtype, leeway);
}

Tolerance ToleranceOfGradient(const Signature& signature, const Array& expected,
                              const Leeway& leeway) {
  const DType dtype = expected.type.dtype;
  const double factors =
      MultiplyAdds(signature) ? FactorEpsilons(dtype, leeway) : 0;
  return Within(OfValue(kGradientEpsilons + kGradientProducts * factors,
                        std::max(GreatestFinite(expected), 1.0)),
                dtype, leeway);
}

}  // namespace mortise::conformance
