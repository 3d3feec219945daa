#include "suites/graph/bounds.h"

#include <algorithm>
#include <cmath>

#include "suites/device/comparison.h"
#include "suites/device/open_results.h"
#include "suites/device/products.h"
#include "suites/graph/propagation.h"

namespace mortise::conformance {
namespace {

// A node's own tolerance is multiplied by this, since a compiler may regroup it
// with its neighbours, as when it folds a scale into the weights.
constexpr double kFusedTimes = 4;
// Of the size of each operand of an addition. A compiler may start a long sum
// from a bias or a residual, and so round at that size many times.
constexpr double kAddendEpsilons = 32;
// A node's tolerance is worked out for the reference's inputs. The device's may
// be larger by their errors, and this share of those covers the difference.
constexpr double kSecondOrder = 1.0 / 32;

bool Adds(std::string_view op) {
  return op == "Add" || op == "Sub" || op == "BiasAdd";
}

// Gives at least the number of terms in one element of the node's output.
double TermsOf(const Signature& signature) {
  const auto results = static_cast<double>(
      std::max<int64_t>(ElementCount(signature.outputs[0].shape), 1));
  if (const auto products = MultiplyAdds(signature)) return *products / results;
  double terms = 0;
  for (const TensorType& input : signature.inputs) {
    const auto count = static_cast<double>(ElementCount(input.shape));
    terms = std::max(terms, count / results);
    for (const int64_t size : input.shape) {
      terms = std::max(terms, static_cast<double>(size));
    }
  }
  return terms;
}

// A kernel's bound on a sum relies on random signs. Inside a graph, as after
// Relu, all terms may round the same way, by half an epsilon each. Beside
// factors of 16 bits or less, that does not count.
Leeway LeewayOf(const Signature& signature, int factor_bits) {
  const bool coarse = factor_bits <= 16 && MultiplyAdds(signature) &&
                      signature.outputs[0].dtype == kFloat32;
  const bool sums = FindOp(signature.op.name)->accuracy == Accuracy::kSummed;
  return {factor_bits,
          kFusedTimes + (sums && !coarse ? TermsOf(signature) / 16 : 0)};
}

bool HasOpenResults(Oracle& oracle, const Example& example) {
  Example closed = example;
  AvoidOpenResults(oracle, closed);
  return !std::ranges::equal(example.inputs, closed.inputs, {}, &Array::bytes,
                             &Array::bytes);
}

// A float that may be so large that the next op overflows is left open. A
// device that keeps it more exactly would not overflow with the reference.
void OpenIfHuge(const Array& value, Errors& errors) {
  const DType dtype = value.type.dtype;
  if (!IsFloat(dtype)) return;
  const double huge = dtype == kFloat16 ? 3e4 : 1e15;
  for (int64_t i = 0; i < std::ssize(errors); ++i) {
    const double size = std::fabs(value.Get(i));
    if ((std::isfinite(size) ? size : 0) + errors[i] > huge) errors[i] = kOpen;
  }
}

// Gives the errors of the node's inputs, as the node is to be charged for them.
std::vector<Errors> ErrorsOfInputs(const Graph::Node& node, const Round& round,
                                   const std::vector<Errors>& bounds) {
  std::vector<Errors> inputs;
  for (const ValueId id : node.inputs) {
    Errors& errors = inputs.emplace_back(bounds[id]);
    const Array& x = round[id];
    if (!Adds(node.op.name) || !IsFloat(x.type.dtype)) continue;
    const double share = kAddendEpsilons * ArithmeticEpsilon(x.type.dtype);
    for (int64_t i = 0; i < std::ssize(errors); ++i) {
      const double size = std::fabs(x.Get(i));
      if (std::isfinite(size)) errors[i] += share * size;
    }
  }
  return inputs;
}

std::vector<Errors> BoundNode(Oracle& oracle, const Example& example,
                              const std::vector<Errors>& inputs,
                              const std::vector<Array>& outputs,
                              int factor_bits) {
  const std::string& op = example.signature.op.name;
  std::vector<Errors> bounds = Propagate(oracle, example, inputs, outputs);
  const bool all_open = HasOpenResults(oracle, example);
  // The reference's NaN proves nothing if it may come from an open element.
  const bool nan_is_open = std::ranges::any_of(inputs, HasOpen);
  const Leeway leeway = LeewayOf(example.signature, factor_bits);
  for (size_t k = 0; k < outputs.size(); ++k) {
    const Array& y = outputs[k];
    if (y.count() == 0) continue;
    Tolerance own = ToleranceOf(oracle, example, k, y, leeway);
    if (!own.bound && IsFloat(y.type.dtype) && MayRound(*FindOp(op))) {
      own = ToleranceOfRounding(y.type.dtype, leeway);
    }
    // An addition cannot overflow, as its operands are not huge. Its infinity
    // is that of a mask.
    const bool infinity_is_open = own.bound && !Adds(op);
    for (int64_t i = 0, count = y.count(); i < count; ++i) {
      const double value = y.Get(i);
      double& bound = bounds[k][i];
      bound = std::fabs(bound) * (own.bound ? 1 + kSecondOrder : 1);
      if (own.bound && std::isfinite(value)) bound += own.bound(i, value);
      if (all_open || std::isinf(bound) || (std::isnan(value) && nan_is_open) ||
          (std::isinf(value) && infinity_is_open)) {
        bound = kOpen;
      }
    }
  }
  return bounds;
}

}  // namespace

bool MayRound(const OpDefinition& definition) {
  // A kernel rounds these once, exactly as the reference does. In a graph their
  // results may be kept with more bits.
  static constexpr std::string_view kRoundedOnce[] = {"Mul", "Mod", "Fill",
                                                      "Iota", "Pad"};
  return definition.accuracy != Accuracy::kExact || Adds(definition.name) ||
         std::ranges::count(kRoundedOnce, definition.name) > 0;
}

std::vector<Errors> BoundValues(Oracle& oracle, const Graph& graph,
                                const Round& round, int factor_bits) {
  std::vector<Errors> bounds(graph.values.size());
  for (ValueId id = 0; id < bounds.size(); ++id) {
    if (graph.values[id].kind == Graph::kComputed) continue;
    bounds[id].resize(round[id].count());
    OpenIfHuge(round[id], bounds[id]);
  }
  for (const Graph::Node& node : graph.nodes) {
    std::vector<Array> outputs;
    outputs.reserve(node.outputs.size());
    for (const ValueId id : node.outputs) outputs.push_back(round[id]);
    std::vector<Errors> errors =
        BoundNode(oracle, ExampleOf(graph, node, round),
                  ErrorsOfInputs(node, round, bounds), outputs, factor_bits);
    for (size_t i = 0; i < errors.size(); ++i) {
      OpenIfHuge(outputs[i], errors[i]);
      bounds[node.outputs[i]] = std::move(errors[i]);
    }
  }
  return bounds;
}

void ExpectResults(const Graph& graph, const Round& round,
                   const std::vector<Errors>& bounds, std::vector<Array> actual,
                   std::string_view step) {
  for (size_t k = 0; k < actual.size(); ++k) {
    const ValueId id = graph.outputs[k];
    const Array& expected = round[id];
    const Errors& errors = bounds[id];
    const size_t size = expected.type.dtype.bits / 8;
    for (size_t i = 0; i < errors.size(); ++i) {
      if (!std::isnan(errors[i]) || actual[k].type != expected.type) continue;
      actual[k].bytes.replace(i * size, size, expected.bytes, i * size, size);
    }
    Tolerance tolerance;
    if (!IsExact(errors)) {
      tolerance.bound = [&](int64_t index, double) { return errors[index]; };
    }
    ExpectWithin(actual[k], expected, tolerance, Cat("%", id, " ", step));
  }
}

}  // namespace mortise::conformance
