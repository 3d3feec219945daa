// Most ops propagate errors by a rule that holds for their whole kind, and the
// reference does the arithmetic in float64.

#include "suites/graph/propagation.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "suites/device/bench.h"
#include "suites/device/tolerance.h"
#include "suites/graph/rows.h"

namespace mortise::conformance {
namespace {

enum class Propagation {
  kUnknown,
  // Element by element, and monotonic in each input between the poles.
  kPointwise,
  kGentle,  // Of one element, with a slope of at most kGreatestSlope.
  kAdding,  // Element by element: the errors add up.
  // It moves, adds or picks the greatest of elements, so it can be run on the
  // errors themselves.
  kCollecting,
  kProduct,  // It is linear in each of its first two inputs.
  kRows,     // See rows.h.
  kMoments,
  kAttention
};

constexpr double kGreatestSlope = 1.13;  // That of Gelu.

Propagation PropagationOf(std::string_view op) {
  static const auto* const kKinds = [] {
    auto* kinds = new std::map<std::string_view, Propagation>;
    const auto add = [&](Propagation kind,
                         std::initializer_list<std::string_view> names) {
      for (const std::string_view name : names) kinds->emplace(name, kind);
    };
    add(Propagation::kPointwise,
        {"Mul",      "Div",       "Mod",        "Pow",          "Minimum",
         "Maximum",  "Equal",     "NotEqual",   "Less",         "LessEqual",
         "Greater",  "And",       "Or",         "GreaterEqual", "Select",
         "Cast",     "Not",       "Floor",      "Ceil",         "Round",
         "Exp",      "Expm1",     "Log",        "Log1p",        "Sqrt",
         "Rsqrt",    "Tanh",      "Erf",        "Sigmoid",      "Relu",
         "ReluGrad", "BatchNorm", "Dequantize", "Quantize"});
    add(Propagation::kGentle, {"Neg", "Abs", "Sin", "Cos", "Silu", "Gelu"});
    add(Propagation::kAdding, {"Add", "Sub", "BiasAdd"});
    add(Propagation::kCollecting,
        {"Sum",         "Mean",         "Max",       "Min",
         "CumSum",      "MaxPool",      "AvgPool",   "AvgPoolGrad",
         "BroadcastTo", "Reshape",      "Transpose", "Concat",
         "Pad",         "Reverse",      "Slice",     "StridedSlice",
         "UpdateSlice", "Gather",       "GatherNd",  "GatherElements",
         "GatherGrad",  "GatherNdGrad", "ScatterNd", "ScatterElements"});
    add(Propagation::kProduct,
        {"MatMul", "Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter",
         "GroupedConv2D", "GroupedConv2DBackpropInput",
         "GroupedConv2DBackpropFilter", "BlockQuantizedMatMul"});
    add(Propagation::kRows, {"Softmax", "LogSoftmax", "LayerNorm", "RmsNorm"});
    add(Propagation::kMoments, {"Moments"});
    add(Propagation::kAttention, {"Attention"});
    return kinds;
  }();
  const auto found = kKinds->find(op);
  return found == kKinds->end() ? Propagation::kUnknown : found->second;
}

bool HoldsIndices(std::string_view op, size_t input) {
  if (op.starts_with("Gather") || op.starts_with("Scatter")) return input == 1;
  return op == "UpdateSlice" && input == 2;
}

Array InFloat64(const Shape& shape, const std::vector<double>& elements) {
  return {{kFloat64, shape}, BytesOf(elements)};
}

// Gives the example with each float input in float64.
Example InFloat64(Example example) {
  for (Array& input : example.inputs) {
    if (!IsFloat(input.type.dtype)) continue;
    input = InFloat64(input.type.shape, ElementsOf(input));
  }
  return example;
}

// Adds the errors of one input of an element-wise op to those of the output,
// each times `weight`.
void AddBroadcast(const Signature& signature, size_t input,
                  const Errors& errors, double weight, Errors& total) {
  const Shape& to = signature.outputs[0].shape;
  Shape from = signature.inputs[input].shape;
  const auto* format = signature.op.Find<std::string>("data_format");
  if (format && *format == "NCHW" && input > 0) from.resize(to.size() - 1, 1);
  from.insert(from.begin(), to.size() - from.size(), 1);
  for (int64_t i = 0; i < std::ssize(total); ++i) {
    int64_t source = i;
    if (errors.size() != total.size()) {
      source = 0;
      int64_t rest = i;
      int64_t stride = 1;
      for (size_t axis = to.size(); axis-- > 0;) {
        source += rest % to[axis] % from[axis] * stride;
        rest /= to[axis];
        stride *= from[axis];
      }
    }
    total[i] += weight * errors[source];
  }
}

// Leaves open each inexact element near which the op is not monotonic.
void OpenAtPoles(const Example& example, size_t input, Errors& errors) {
  const std::string& op = example.signature.op.name;
  const Array& x = example.inputs[input];
  const bool everywhere = !IsFloat(x.type.dtype) || !CarriesErrors(op, input);
  const bool at_zero =
      (op == "Pow" && input == 0) ||
      ((op == "Div" || op == "Quantize") && input == 1) ||
      (op == "Cast" && example.signature.outputs[0].dtype == kBool);
  for (int64_t i = 0; i < std::ssize(errors) && (everywhere || at_zero); ++i) {
    if (errors[i] > 0 && (everywhere || std::fabs(x.Get(i)) <= errors[i])) {
      errors[i] = kOpen;
    }
  }
}

// The extremes are at the corners of the box that the inputs may be in.
Errors ThroughPointwise(Oracle& oracle, const Example& example,
                        std::vector<Errors>& errors, const Array& output) {
  Errors result(output.count());
  std::vector<size_t> moving;
  for (size_t i = 0; i < errors.size(); ++i) {
    OpenAtPoles(example, i, errors[i]);
    if (HasOpen(errors[i])) {
      AddBroadcast(example.signature, i, errors[i], 0, result);
    }
    if (IsFloat(example.inputs[i].type.dtype) && !IsExact(errors[i])) {
      moving.push_back(i);
    }
  }
  if (moving.empty()) return result;
  const std::vector<double> centre = ElementsOf(output);
  Example corner = InFloat64(example);
  for (size_t signs = 0; signs < size_t{1} << moving.size(); ++signs) {
    for (size_t k = 0; k < moving.size(); ++k) {
      const Array& input = example.inputs[moving[k]];
      std::vector<double> x = ElementsOf(input);
      const double sign = (signs >> k & 1) != 0 ? 1 : -1;
      for (size_t i = 0; i < x.size(); ++i) x[i] += sign * errors[moving[k]][i];
      corner.inputs[moving[k]] = InFloat64(input.type.shape, x);
    }
    const std::vector<double> y = ElementsOf(oracle.Run(corner)[0]);
    for (size_t i = 0; i < y.size(); ++i) {
      if (y[i] == centre[i] || (std::isnan(y[i]) && std::isnan(centre[i]))) {
        continue;
      }
      result[i] = Worse(result[i], std::fabs(y[i] - centre[i]));
    }
  }
  return result;
}

Errors ThroughCollecting(Oracle& oracle, Example example,
                         const std::vector<Errors>& errors) {
  Op& op = example.signature.op;
  if (op.name == "Min") op.name = "Max";
  std::erase_if(op.attributes,
                [](const Attribute& one) { return one.name == "value"; });
  for (size_t i = 0; i < errors.size(); ++i) {
    if (HoldsIndices(op.name, i)) continue;
    example.inputs[i] = InFloat64(example.inputs[i].type.shape, errors[i]);
  }
  return ElementsOf(oracle.Run(example)[0]);
}

// Gives |x| + error. A NaN counts as 0, since the result is then NaN anyway.
Array UpperSizes(const Array& x, const Errors& errors) {
  std::vector<double> sizes = ElementsOf(x);
  for (size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = (std::isnan(sizes[i]) ? 0 : std::fabs(sizes[i])) + errors[i];
  }
  return InFloat64(x.type.shape, sizes);
}

Errors ThroughProduct(Oracle& oracle, const Example& example,
                      const std::vector<Errors>& errors, const Array& output) {
  Errors result(output.count());
  for (const size_t off : {0, 1}) {
    if (IsExact(errors[off])) continue;
    Example terms = InFloat64(example);
    terms.inputs[off] = InFloat64(terms.inputs[off].type.shape, errors[off]);
    if (Array& other = terms.inputs[1 - off]; IsFloat(other.type.dtype)) {
      other = UpperSizes(other, errors[1 - off]);
    }
    const Array sizes = SizesOfTerms(oracle, std::move(terms), 0);
    for (int64_t i = 0; i < std::ssize(result); ++i) result[i] += sizes.Get(i);
  }
  return result;
}

// A standard deviation moves by at most the root mean square of the errors.
std::vector<Errors> ThroughMoments(Oracle& oracle, const Example& example,
                                   const Errors& errors,
                                   const Array& variances) {
  const Array x = InFloat64(example.inputs[0].type.shape, errors);
  const std::vector<Array> moments = oracle.Run({example.signature, {x}});
  std::vector<Errors> result = {ElementsOf(moments[0]), ElementsOf(moments[1])};
  for (int64_t i = 0; i < std::ssize(result[0]); ++i) {
    const double rms = std::sqrt(result[1][i] + result[0][i] * result[0][i]);
    result[1][i] = rms * (2 * std::sqrt(variances.Get(i)) + rms);
  }
  return result;
}

// If no score is off by more than s, no weight is by more than a factor of
// exp(2 s).
Errors ThroughAttention(Oracle& oracle, const Example& example,
                        const std::vector<Errors>& errors) {
  const std::vector<Array>& x = example.inputs;
  const auto length = [&](size_t input) {
    return GreatestLength(UpperSizes(x[input], errors[input]));
  };
  const auto error_length = [&](size_t input) {
    return HasOpen(errors[input])
               ? kOpen
               : GreatestLength(InFloat64(x[input].type.shape, errors[input]));
  };
  // The op's own bound is linear in the rounding of the scores. That holds only
  // while it is small, so it counts here too.
  const double rounding = 8 * ArithmeticEpsilon(x[0].type.dtype);
  const double score =
      std::fabs(*example.signature.op.Find<double>("scale")) *
          (error_length(0) * length(1) + length(0) * error_length(1) +
           rounding * length(0) * length(1)) +
      std::accumulate(errors[3].begin(), errors[3].end(), 0.0, Worse) +
      rounding * GreatestFinite(x[3]);
  const double growth = score < 0.25 ? std::expm1(2 * score) : kOpen;
  std::vector<double> v = ElementsOf(x[2]);
  for (size_t i = 0; i < v.size(); ++i) {
    v[i] = growth * std::fabs(v[i]) + (1 + growth) * errors[2][i];
  }
  Example weighed = InFloat64(example);
  weighed.inputs[2] = InFloat64(x[2].type.shape, v);
  return ElementsOf(oracle.Run(weighed)[0]);
}

// Whether an input has errors of which the op's rule can say nothing.
bool LosesTrack(const Example& example, const std::vector<Errors>& errors) {
  const std::string& op = example.signature.op.name;
  for (size_t i = 0; i < errors.size(); ++i) {
    if (!CarriesErrors(op, i) && !IsExact(errors[i])) return true;
  }
  return false;
}

}  // namespace

bool CarriesErrors(std::string_view op, size_t input) {
  if (op == "Mod" || op == "Equal" || op == "NotEqual") return false;
  if (op == "BlockQuantizedMatMul") return input == 0;
  if (op == "Attention") return input < 4;
  return PropagationOf(op) != Propagation::kUnknown && !HoldsIndices(op, input);
}

std::vector<Errors> Propagate(Oracle& oracle, const Example& example,
                              std::vector<Errors> errors,
                              const std::vector<Array>& outputs) {
  const auto all = [&](double error) {
    std::vector<Errors> result;
    result.reserve(outputs.size());
    for (const Array& y : outputs) result.emplace_back(y.count(), error);
    return result;
  };
  const Propagation kind = PropagationOf(example.signature.op.name);
  if (kind == Propagation::kPointwise) {
    return {ThroughPointwise(oracle, example, errors, outputs[0])};
  }
  if (LosesTrack(example, errors)) return all(kOpen);
  // Integers wrap around, so one that is off at all may end up anywhere.
  for (size_t i = 0; i < errors.size(); ++i) {
    OpenAtPoles(example, i, errors[i]);
  }
  if (kind == Propagation::kRows) return ThroughRows(example, errors, outputs);
  if (kind == Propagation::kAttention) {
    return {ThroughAttention(oracle, example, errors)};
  }
  if (std::ranges::all_of(errors, IsExact)) return all(0);
  if (kind == Propagation::kCollecting) {
    return {ThroughCollecting(oracle, example, errors)};
  }
  if (kind == Propagation::kProduct) {
    if (!IsFloat(outputs[0].type.dtype)) return all(kOpen);
    return {ThroughProduct(oracle, example, errors, outputs[0])};
  }
  if (kind == Propagation::kMoments) {
    return ThroughMoments(oracle, example, errors[0], outputs[1]);
  }
  const double slope = kind == Propagation::kGentle ? kGreatestSlope : 1;
  std::vector<Errors> result = all(0);
  for (size_t i = 0; i < errors.size(); ++i) {
    AddBroadcast(example.signature, i, errors[i], slope, result[0]);
  }
  return result;
}

}  // namespace mortise::conformance
