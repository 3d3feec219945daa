// Softmax, LayerNorm and RmsNorm, which work along the last axis.

#include "graph/patterns.h"

namespace mortise::host {
namespace {

// If `value` is the reduction `op` of each row of another, with the axis kept,
// gives that other. Otherwise it gives kNoId.
size_t ReducedRows(const Reader& graph, std::string_view op, size_t value) {
  const Reader::Node* node = graph.MadeBy(op, value);
  if (!node || !*node->op.Find<int64_t>("keep_dims")) return kNoId;
  const Integers last = {std::ssize(graph.flow.type(value).shape) - 1};
  return *node->op.Find<Integers>("axes") == last ? node->inputs[0] : kNoId;
}

// If `value` is x less the reduction `op` of its rows, gives x.
size_t Shifted(const Reader& graph, std::string_view op, size_t value) {
  const Reader::Node* node = graph.MadeBy("Sub", value);
  return node && ReducedRows(graph, op, node->inputs[1]) == node->inputs[0]
             ? node->inputs[0]
             : kNoId;
}

// If `value` is the mean square of the rows of x plus a number, gives that.
std::optional<double> EpsilonOf(const Reader& graph, size_t value, size_t x) {
  const Reader::Node* sum = graph.MadeBy("Add", value);
  for (size_t side = 0; sum && side < 2; ++side) {
    const size_t squares = ReducedRows(graph, "Mean", sum->inputs[side]);
    const Reader::Node* square =
        squares == kNoId ? nullptr : graph.Producer(squares);
    if (square && !square->inputs.empty() && square->inputs[0] == x &&
        ((square->op.name == "Mul" && square->inputs[1] == x) ||
         (square->op.name == "Pow" && graph.Number(square->inputs[1]) == 2))) {
      return graph.Number(sum->inputs[1 - side]);
    }
  }
  return std::nullopt;
}

// Rows that are divided by the root of their mean square plus `epsilon`.
struct Normalised {
  size_t rows;
  double epsilon;
};

std::optional<Normalised> NormalisedBy(const Reader& graph, size_t value) {
  const Reader::Node* node = graph.Producer(value);
  const bool divides = node && node->op.name == "Div";
  if (!divides && !(node && node->op.name == "Mul")) return std::nullopt;
  for (size_t side = divides ? 1 : 0; side < 2; ++side) {
    const size_t factor = node->inputs[side], rows = node->inputs[1 - side];
    const Reader::Node* root = graph.MadeBy(divides ? "Sqrt" : "Rsqrt", factor);
    if (const Reader::Node* inverse = graph.MadeBy("Div", factor);
        !divides && inverse && graph.Number(inverse->inputs[0]) == 1) {
      root = graph.MadeBy("Sqrt", inverse->inputs[1]);
    }
    if (!root || graph.flow.type(rows) != graph.flow.type(value)) continue;
    if (const auto epsilon = EpsilonOf(graph, root->inputs[0], rows)) {
      return Normalised{rows, *epsilon};
    }
  }
  return std::nullopt;
}

// If `value` is `op` of another and of a vector along its rows, moves `value`
// to that other one and gives the vector.
size_t PeelVector(const Reader& graph, std::string_view op, size_t& value) {
  const Reader::Node* node = graph.MadeBy(op, value);
  const TensorType& type = graph.flow.type(value);
  for (size_t side = 0; node && side < 2; ++side) {
    const size_t vector = node->inputs[1 - side];
    const Shape& shape = graph.flow.type(vector).shape;
    if (graph.flow.type(node->inputs[side]) == type && !shape.empty() &&
        shape.back() == type.shape.back() &&
        shape.back() == ElementCount(shape) &&
        // With one row, either side has the shape of a vector.
        (graph.MadeBy("Mul", node->inputs[side]) ||
         graph.MadeBy("Div", node->inputs[side]))) {
      value = node->inputs[side];
      return vector;
    }
  }
  return kNoId;
}

}  // namespace

std::optional<Match> MatchSoftmax(const Reader& graph,
                                  const Reader::Node& root) {
  if (root.op.name != "Div") return std::nullopt;
  const Reader::Node* exp = graph.MadeBy("Exp", root.inputs[0]);
  if (!exp || ReducedRows(graph, "Sum", root.inputs[1]) != root.inputs[0]) {
    return std::nullopt;
  }
  const size_t x = Shifted(graph, "Max", exp->inputs[0]);
  if (x == kNoId) return std::nullopt;
  return Match{{"Softmax"}, {x}};
}

std::optional<Match> MatchNorm(const Reader& graph, const Reader::Node& root) {
  size_t value = root.outputs[0];
  const size_t bias = PeelVector(graph, "Add", value);
  std::optional<Normalised> core = NormalisedBy(graph, value);
  const size_t scale = core ? kNoId : PeelVector(graph, "Mul", value);
  if (scale != kNoId) core = NormalisedBy(graph, value);
  if (!core) return std::nullopt;
  const size_t centred = Shifted(graph, "Mean", core->rows);
  const bool is_layer_norm = centred != kNoId;
  if (!is_layer_norm && bias != kNoId) return std::nullopt;

  Match match{
      {is_layer_norm ? "LayerNorm" : "RmsNorm", {{"epsilon", core->epsilon}}},
      {is_layer_norm ? centred : core->rows}};
  if (scale != kNoId) match.inputs.push_back(scale);
  if (bias != kNoId) match.inputs.push_back(bias);
  match.operands = [=](const Formula& f) {
    const Term x = f.In(0);
    const auto vector_or = [&](size_t vector, size_t input, double otherwise) {
      return vector == kNoId ? x.Filled({x.size(-1)}, otherwise)
                             : f.In(input).Flat();
    };
    std::vector<Term> operands = {x, vector_or(scale, 1, 1)};
    // Adding -0 changes no number, not even the sign of a zero.
    if (is_layer_norm)
      operands.push_back(vector_or(bias, f.x.size() - 1, -0.0));
    return operands;
  };
  return match;
}

}  // namespace mortise::host
