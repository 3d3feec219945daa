// Gelu and Silu. Exporters order and bracket their factors in many ways, so the
// nodes are multiplied out as a polynomial, and its coefficients are compared.

#include <array>
#include <cmath>
#include <numbers>

#include "graph/patterns.h"

namespace mortise::host {
namespace {

// How many nodes of arithmetic may lie between the root and the function, and
// between the function and x.
constexpr int kAfterFunction = 4;
constexpr int kBeforeFunction = 6;

// The coefficient of x^i t^j is [i][j], where t is the function's result.
using Polynomial = std::array<std::array<double, 2>, 4>;

std::optional<Polynomial> Times(const Polynomial& a, const Polynomial& b) {
  Polynomial product{};
  for (size_t i = 0; i < 8; ++i) {
    for (size_t j = 0; j < 8; ++j) {
      const double term = a[i / 2][i % 2] * b[j / 2][j % 2];
      if (term == 0) continue;
      if (i / 2 + j / 2 > 3 || i % 2 + j % 2 > 1) return std::nullopt;
      product[i / 2 + j / 2][i % 2 + j % 2] += term;
    }
  }
  return product;
}

bool IsArithmetic(const Reader::Node* node) {
  if (!node) return false;
  const std::string& op = node->op.name;
  return op == "Add" || op == "Mul" || op == "Div" || op == "Pow";
}

// Multiplies out the nodes that make `value` of x and t.
std::optional<Polynomial> PolynomialOf(const Reader& graph, size_t value,
                                       size_t x, size_t t, int depth) {
  if (value == x) return Polynomial{{{0, 0}, {1, 0}}};
  if (value == t) return Polynomial{{{0, 1}}};
  if (const auto number = graph.Number(value)) return Polynomial{{{*number}}};
  const Reader::Node* node = graph.Producer(value);
  if (depth == 0 || !IsArithmetic(node)) return std::nullopt;
  auto a = PolynomialOf(graph, node->inputs[0], x, t, depth - 1);
  if (!a) return a;
  const std::string& op = node->op.name;
  const std::optional<double> number = graph.Number(node->inputs[1]);
  if (op == "Div") {
    return number ? Times(*a, {{{1 / *number}}}) : std::nullopt;
  }
  if (op == "Pow") {
    const auto square = Times(*a, *a);
    if (number == 3 && square) return Times(*square, *a);
    return number == 2 ? square : std::nullopt;
  }
  const auto b = PolynomialOf(graph, node->inputs[1], x, t, depth - 1);
  if (!b || op == "Mul") return b ? Times(*a, *b) : b;
  for (size_t i = 0; i < 8; ++i) (*a)[i / 2][i % 2] += (*b)[i / 2][i % 2];
  return a;
}

// Whether the coefficients differ by no more than rounding a few constants to
// `dtype` explains.
bool IsNear(const std::optional<Polynomial>& found, const Polynomial& wanted,
            DType dtype) {
  const int bits = dtype == kFloat64   ? 52
                   : dtype == kFloat32 ? 22
                   : dtype == kFloat16 ? 10
                                       : 7;
  for (size_t i = 0; found && i < 8; ++i) {
    const double coefficient = wanted[i / 2][i % 2];
    if (!(std::abs((*found)[i / 2][i % 2] - coefficient) <=
          std::ldexp(coefficient, -bits))) {
      return false;
    }
  }
  return found.has_value();
}

// Calls `visit` on `value`, and on what arithmetic makes it of, until that
// gives true.
bool AnyTerm(const Reader& graph, size_t value, int depth,
             absl::FunctionRef<bool(size_t)> visit) {
  if (visit(value)) return true;
  const Reader::Node* node = graph.Producer(value);
  return depth > 0 && IsArithmetic(node) &&
         (AnyTerm(graph, node->inputs[0], depth - 1, visit) ||
          AnyTerm(graph, node->inputs[1], depth - 1, visit));
}

// An op that is `result`, where t is `function` of `argument`.
struct Activation {
  std::string_view function;
  Polynomial argument;
  Polynomial result;
  std::string_view op;
  std::optional<int64_t> approximate{};
};

constexpr double kRootTwoOverPi =
    std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr Activation kActivations[] = {
    {"Erf", {{{}, {1 / std::numbers::sqrt2}}}, {{{}, {0.5, 0.5}}}, "Gelu", 0},
    {"Tanh",
     {{{}, {kRootTwoOverPi}, {}, {0.044715 * kRootTwoOverPi}}},
     {{{}, {0.5, 0.5}}},
     "Gelu",
     1},
    {"Sigmoid", {{{}, {1}}}, {{{}, {0, 1}}}, "Silu"}};

}  // namespace

std::optional<Match> MatchActivation(const Reader& graph,
                                     const Reader::Node& root) {
  if (root.op.name != "Mul" && root.op.name != "Div") return std::nullopt;
  const size_t result = root.outputs[0];
  const TensorType& type = graph.flow.type(result);
  std::optional<Match> match;
  AnyTerm(graph, result, kAfterFunction, [&](size_t t) {
    for (const Activation& each : kActivations) {
      const Reader::Node* function = graph.MadeBy(each.function, t);
      if (!function) continue;
      const size_t argument = function->inputs[0];
      return AnyTerm(graph, argument, kBeforeFunction, [&](size_t x) {
        if (graph.flow.type(x) != type ||
            !IsNear(PolynomialOf(graph, argument, x, kNoId, kBeforeFunction),
                    each.argument, type.dtype) ||
            !IsNear(PolynomialOf(graph, result, x, t, kAfterFunction),
                    each.result, type.dtype)) {
          return false;
        }
        match = {{std::string(each.op)}, {x}};
        if (each.approximate) {
          match->op.attributes.push_back({"approximate", *each.approximate});
        }
        return true;
      });
    }
    return false;
  });
  return match;
}

}  // namespace mortise::host
