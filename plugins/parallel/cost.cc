#include "cost.h"

#include <algorithm>
#include <array>
#include <limits>

namespace mortise::parallel {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// What the work is proportional to.
enum Measure {
  kLargest,    // The inputs, broadcast together.
  kTotal,      // The inputs, one after another.
  kProduct,    // Every element of one input with every one of the other.
  kMatrices,   // The multiplications of a matrix product.
  kAttributes  // The inputs, times the numbers in the attributes.
};

struct Rate {
  std::string_view op;
  Measure measure;
  double weight;
};

// In order of name. Convolutions, attention and other ops that are seldom small
// are left out, so that they always get threads.
constexpr Rate kRates[] = {
    {"Abs", kTotal, 1},
    {"Add", kLargest, 1},
    {"And", kLargest, 1},
    {"ArgMax", kTotal, 2},
    {"BatchNorm", kTotal, 2},
    {"BiasAdd", kTotal, 1},
    {"Bitcast", kTotal, 0},
    {"BooleanMask", kTotal, 2},
    {"BroadcastTo", kAttributes, 1},
    {"Cast", kTotal, 1},
    {"Ceil", kTotal, 1},
    {"Concat", kTotal, 1},
    {"Cos", kTotal, 8},
    {"CumSum", kTotal, 4},
    {"Dequantize", kTotal, 2},
    {"Div", kLargest, 2},
    {"Equal", kLargest, 1},
    {"Erf", kTotal, 8},
    {"Exp", kTotal, 4},
    {"Expm1", kTotal, 8},
    {"Fill", kAttributes, 1},
    {"FillLike", kTotal, 1},
    {"Floor", kTotal, 1},
    {"Gather", kProduct, 1},
    {"GatherElements", kTotal, 4},
    {"GatherNd", kProduct, 1},
    {"Gelu", kTotal, 8},
    {"Greater", kLargest, 1},
    {"GreaterEqual", kLargest, 1},
    {"IntegerMatMul", kMatrices, 0.125},
    {"InvertPermutation", kTotal, 4},
    {"Iota", kAttributes, 1},
    {"LayerNorm", kTotal, 4},
    {"Less", kLargest, 1},
    {"LessEqual", kLargest, 1},
    {"Log", kTotal, 4},
    {"Log1p", kTotal, 8},
    {"LogSoftmax", kTotal, 8},
    {"MatMul", kMatrices, 0.125},
    {"MatrixTranspose", kTotal, 2},
    {"Max", kTotal, 1},
    {"Maximum", kLargest, 1},
    {"Mean", kTotal, 1},
    {"Min", kTotal, 1},
    {"Minimum", kLargest, 1},
    {"Mod", kLargest, 16},
    {"Moments", kTotal, 4},
    {"Mul", kLargest, 1},
    {"Neg", kTotal, 1},
    {"Not", kTotal, 1},
    {"NotEqual", kLargest, 1},
    {"Or", kLargest, 1},
    {"Pad", kAttributes, 1},
    {"Pow", kLargest, 16},
    {"Prod", kTotal, 1},
    {"Quantize", kTotal, 4},
    {"Relu", kTotal, 1},
    {"ReluGrad", kLargest, 1},
    {"Reshape", kTotal, 0},
    {"Reverse", kTotal, 1},
    {"RmsNorm", kTotal, 4},
    {"Round", kTotal, 1},
    {"Rsqrt", kTotal, 2},
    {"ScatterElements", kTotal, 4},
    {"ScatterNd", kTotal, 2},
    {"Select", kLargest, 1},
    {"Sigmoid", kTotal, 4},
    {"Silu", kTotal, 4},
    {"Sin", kTotal, 8},
    {"Slice", kTotal, 1},
    {"Softmax", kTotal, 8},
    {"SparseSoftmaxCrossEntropyWithLogits", kTotal, 8},
    {"Sqrt", kTotal, 2},
    {"StatelessFoldIn", kTotal, 8},
    {"StatelessRandomNormal", kAttributes, 32},
    {"StatelessRandomUniform", kAttributes, 8},
    {"StatelessRandomUniformInt", kAttributes, 8},
    {"StatelessSplit", kAttributes, 8},
    {"StatelessTruncatedNormal", kAttributes, 32},
    {"StopGradient", kTotal, 0},
    {"StridedSlice", kTotal, 1},
    {"Sub", kLargest, 1},
    {"Sum", kTotal, 1},
    {"Tanh", kTotal, 4},
    {"TopK", kTotal, 32},
    {"Transpose", kTotal, 2},
    {"UpdateSlice", kTotal, 1},
};
static_assert(std::is_sorted(std::begin(kRates), std::end(kRates),
                             [](Rate a, Rate b) { return a.op < b.op; }));

// A dimension of 0 counts as 1: the sum of an empty axis may be large. One that
// differs within a nested device may be any size.
double Extent(int64_t dimension) {
  if (dimension == MORTISE_UNKNOWN_DIMENSION) return kUnbounded;
  return static_cast<double>(std::max<int64_t>(dimension, 1));
}

double Largest(const Runtime& runtime, Inputs inputs) {
  std::array<double, MORTISE_MAX_RANK> extents;  // From the last axis.
  uint32_t rank = 0;
  for (mortise_tensor* input : inputs) {
    const mortise_tensor_type type = runtime.Describe(input).type;
    for (; rank < type.rank; ++rank) extents[rank] = 1;
    for (uint32_t i = 0; i < type.rank; ++i) {
      extents[i] = std::max(extents[i], Extent(type.shape[type.rank - 1 - i]));
    }
  }
  double count = 1;
  for (uint32_t i = 0; i < rank; ++i) count *= extents[i];
  return count;
}

// Each element of one matrix meets a row or a column of the other.
double Matrices(const Runtime& runtime, Inputs inputs) {
  double side = 1;
  for (mortise_tensor* input : inputs) {
    const auto shape = ShapeOf(runtime.Describe(input).type);
    for (const int64_t size : shape.last(std::min<size_t>(shape.size(), 2))) {
      side = std::max(side, Extent(size));
    }
  }
  return side * Largest(runtime, inputs);
}

double Attributes(const mortise_op& op) {
  double product = 1;
  for (size_t i = 0; i < op.attribute_count; ++i) {
    const mortise_attribute attribute = AttributeOf(op, i);
    const std::string_view name = View(attribute.name);
    if (name == "num" || name == "count") product *= Extent(attribute.integer);
    if (attribute.kind != MORTISE_ATTRIBUTE_INTEGERS) continue;
    for (size_t j = 0; j < attribute.integer_count; ++j) {
      product *= Extent(attribute.integers[j]);
    }
  }
  return product;
}

}  // namespace

double CostOf(const mortise_tensor_type& type) {
  double count = 1;
  for (const int64_t dimension : ShapeOf(type)) count *= Extent(dimension);
  return count;
}

double CostOf(const Runtime& runtime, const mortise_op& op, Inputs inputs) {
  const std::string_view name = View(op.name);
  const Rate* rate = std::lower_bound(
      std::begin(kRates), std::end(kRates), name,
      [](const Rate& some, std::string_view key) { return some.op < key; });
  if (rate == std::end(kRates) || rate->op != name) return kUnbounded;
  if (rate->weight == 0) return 0;
  if (rate->measure == kLargest) return rate->weight * Largest(runtime, inputs);
  if (rate->measure == kMatrices) {
    return rate->weight * Matrices(runtime, inputs);
  }
  double count = rate->measure == kTotal        ? 0
                 : rate->measure == kAttributes ? Attributes(op)
                                                : 1;
  for (mortise_tensor* input : inputs) {
    const double own = CostOf(runtime.Describe(input).type);
    count = rate->measure == kTotal ? count + own : count * own;
  }
  return rate->weight * count;
}

}  // namespace mortise::parallel
