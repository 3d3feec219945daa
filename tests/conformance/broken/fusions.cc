// Compilers that rewrite a graph wrongly, and others that do so rightly.

#include <algorithm>

#include "compiling.h"
#include "ops/definitions.h"

namespace mortise::broken {
namespace {

// An epilogue takes the result of the product for its left operand.
void SwapOperandsAfterProduct(Graph& graph) {
  for (Graph::Node& node : graph.nodes) {
    if (node.op.name != "Sub" && node.op.name != "Div") continue;
    const Graph::Node* maker = MakerOf(graph, node.inputs[1]);
    while (maker && maker->op.name.ends_with("Add")) {
      maker = MakerOf(graph, maker->inputs[0]);
    }
    if (maker && maker->op.name == "MatMul") {
      std::swap(node.inputs[0], node.inputs[1]);
    }
  }
}

// An addition takes in the Relu after it, though another node may use the sum.
void FuseOverOtherUsers(Graph& graph) {
  std::vector<Graph::Node> nodes;
  for (Graph::Node node : graph.nodes) {
    const uint64_t sum = node.outputs[0];
    const bool fused = node.op.name.ends_with("Add") &&
                       std::ranges::any_of(graph.nodes, [&](const auto& user) {
                         return user.op.name == "Relu" && user.inputs[0] == sum;
                       });
    if (fused) node.outputs[0] = AddValue(graph, graph.values[sum].type);
    nodes.push_back(node);
    if (fused) nodes.push_back({{"Relu"}, node.outputs, {sum}});
  }
  graph.nodes = std::move(nodes);
}

// The two forms differ by less than 0.0005.
void FuseOnlyApproximateGelu(Graph& graph) {
  for (Graph::Node& node : graph.nodes) {
    if (node.op.name == "Gelu" && MakerOf(graph, node.inputs[0])) {
      node.op.attributes = {{"approximate", 1}};
    }
  }
}

void CancelCasts(Graph& graph) {
  for (Graph::Node& node : graph.nodes) {
    if (node.op.name != "Cast") continue;
    const Graph::Node* first = MakerOf(graph, node.inputs[0], "Cast");
    if (first && IsFloat(graph.values[node.inputs[0]].type.dtype)) {
      node.inputs = first->inputs;
    }
  }
}

// A convolution takes in any Pad before it as zeros.
void PadWithZeros(Graph& graph) {
  for (const Graph::Node& node : graph.nodes) {
    if (!node.op.name.ends_with("Conv2D")) continue;
    if (Graph::Node* pad = MakerOf(graph, node.inputs[0], "Pad")) {
      pad->op.attributes.back().value = 0.0;
    }
  }
}

// Relu becomes "x if x > 0, else 0", as with a processor's maximum.
void LoseNanInRelu(Graph& graph) {
  for (Graph::Node& node : graph.nodes) {
    if (node.op.name == "Relu" &&
        IsFloat(graph.values[node.inputs[0]].type.dtype)) {
      node = {{"ReluGrad"}, {node.inputs[0], node.inputs[0]}, node.outputs};
    }
  }
}

// A node that nothing uses is dropped, though it might refuse its data.
void DropUnusedFirstNode(Graph& graph) {
  const uint64_t value = graph.nodes[0].outputs[0];
  int64_t uses = std::ranges::count(graph.outputs, value);
  for (const Graph::Node& node : graph.nodes) {
    uses += std::ranges::count(node.inputs, value);
  }
  if (uses == 0) graph.nodes.erase(graph.nodes.begin());
}

// Makes a node that casts a value to a new one of the dtype.
uint64_t AddCast(Graph& graph, uint64_t value, DType dtype) {
  const uint64_t cast =
      AddValue(graph, {dtype, graph.values[value].type.shape});
  graph.nodes.push_back(
      {{"Cast", {{"dtype", ToString(dtype)}}}, {value}, {cast}});
  return cast;
}

// Every float is computed and kept in float64. Only a Cast and an output round.
void KeepFloat64(Graph& graph) {
  std::vector<uint64_t> wide(graph.values.size());
  const auto is_float = [&](uint64_t value) {
    return IsFloat(graph.values[value].type.dtype);
  };
  const std::vector<Graph::Node> nodes = std::exchange(graph.nodes, {});
  for (uint64_t value = 0; value < wide.size(); ++value) {
    const bool given = graph.values[value].kind != Graph::kComputed;
    wide[value] =
        given && is_float(value) ? AddCast(graph, value, kFloat64) : value;
  }
  for (Graph::Node node : nodes) {
    // These fix their dtype, or draw other values in a wider one.
    const bool narrow = node.op.Find<std::string>("dtype") ||
                        node.op.name.starts_with("Stateless") ||
                        node.op.name == "Quantize";
    if (!narrow || node.op.name == "Cast") {
      for (uint64_t& value : node.inputs) value = wide[value];
    }
    const std::vector<uint64_t> outputs = node.outputs;
    for (uint64_t& value : node.outputs) {
      if (narrow || !is_float(value)) continue;
      const Shape shape = graph.values[value].type.shape;
      const uint64_t exact = wide[value] = AddValue(graph, {kFloat64, shape});
      value = exact;
    }
    graph.nodes.push_back(node);
    for (const uint64_t value : outputs) {
      if (!is_float(value)) continue;
      if (narrow) {
        wide[value] = AddCast(graph, value, kFloat64);
        continue;
      }
      const DType dtype = graph.values[value].type.dtype;
      graph.nodes.push_back(
          {{"Cast", {{"dtype", ToString(dtype)}}}, {wide[value]}, {value}});
    }
  }
}

}  // namespace

std::vector<Variant> FusionVariants() {
  return {
      {"fusion_swaps_operands", "reference", "graph/random/products",
       Rule::kGraphValues, CompileWith<Rewriting<SwapOperandsAfterProduct>>},
      {"fusion_ignores_other_users", "reference", "graph/random/convolutions",
       Rule::kGraphValues, CompileWith<Rewriting<FuseOverOtherUsers>>},
      {"fusion_approximates_gelu", "reference", "graph/random/products",
       Rule::kGraphValues, CompileWith<Rewriting<FuseOnlyApproximateGelu>>},
      {"fusion_cancels_casts", "reference", "graph/random/chains",
       Rule::kGraphValues, CompileWith<Rewriting<CancelCasts>>},
      {"fusion_pads_with_zeros", "reference", "graph/random/convolutions",
       Rule::kGraphValues, CompileWith<Rewriting<PadWithZeros>>},
      {"drops_unused_check", "reference", "graph/bad-data", Rule::kGraphValues,
       CompileWith<Rewriting<DropUnusedFirstNode>>},
      {"fusion_loses_nan", "reference", "graph/nans", Rule::kGraphValues,
       CompileWith<Rewriting<LoseNanInRelu>>}};
}

Variant HonestFloat64Compiler() {
  return {"compiles_in_float64",
          "reference",
          "",
          Rule::kGraphValues,
          CompileWith<Rewriting<KeepFloat64>>,
          "pass"};
}

}  // namespace mortise::broken
