// Rewrites that need to see more than one node. Fusions that only gain speed
// belong to the host's graph.

#include <optional>
#include <unordered_map>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

using Producers = std::unordered_map<std::string, Node*>;

// Gives the node that computes an input of `node`, if its op is `op`. It gives
// null otherwise, and for a null `node`.
Node* Feeding(const Producers& producers, const Node* node, size_t input,
              std::string_view op) {
  if (!node || !node->has_input(input)) return nullptr;
  const auto found = producers.find(node->inputs[input].name);
  const bool matches = found != producers.end() && found->second->op == op &&
                       found->second->domain.empty();
  return matches ? found->second : nullptr;
}

// Gives the axis of a reduction that has just one, and keeps it.
std::optional<int64_t> KeptAxis(const Node& node) {
  if (!node.Get<int64_t>("keepdims", 1)) return std::nullopt;
  if (!node.has_input(1)) {
    const Integers axes = node.Get<Integers>("axes", {});
    return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
  }
  const std::shared_ptr<const Array>& axes = node.inputs[1].content;
  if (!axes || axes->count() != 1 ||
      std::abs(axes->Get(0)) > MORTISE_MAX_RANK) {
    return std::nullopt;
  }
  return static_cast<int64_t>(axes->Get(0));
}

// Matches z - Log(ReduceSum(Exp(z))) with z = x - ReduceMax(x). That sum is 1
// plus the other terms, whose digits it loses when one class is nearly certain.
std::optional<Node> AsLogSoftmax(const Producers& producers, const Node& node) {
  if (node.op != "Sub" || !node.domain.empty()) return std::nullopt;
  const Node* z = Feeding(producers, &node, 0, "Sub");
  const Node* max = Feeding(producers, z, 1, "ReduceMax");
  const Node* log = Feeding(producers, &node, 1, "Log");
  const Node* sum = Feeding(producers, log, 0, "ReduceSum");
  const Node* exp = Feeding(producers, sum, 0, "Exp");
  if (!max || !exp || Feeding(producers, exp, 0, "Sub") != z ||
      max->inputs[0].name != z->inputs[0].name || !KeptAxis(*sum) ||
      KeptAxis(*sum) != KeptAxis(*max)) {
    return std::nullopt;
  }
  return Node{.name = node.name,
              .op = "LogSoftmax",
              .opset = 13,
              .inputs = {z->inputs[0]},
              .outputs = node.outputs,
              .attributes = {{"axis", *KeptAxis(*sum)}}};
}

// Has a convolution's quantised filter rearranged once, while it is still a
// constant, and not in each run after it has been dequantised.
void MarkQuantisedFilter(const Producers& producers, const Node& node) {
  if (node.op != "Conv" && node.op != "ConvTranspose") return;
  Node* filter = Feeding(producers, &node, 1, "DequantizeLinear");
  if (filter && filter->inputs[0].is_constant && StatedRank(*filter, 0) >= 3 &&
      !filter->Get<int64_t>("block_size", 0)) {
    filter->domain = kFilterDomain;
  }
}

}  // namespace

void RecogniseOps(Graph& graph) {
  Producers producers;
  for (Node& node : graph.nodes) {
    if (std::optional<Node> whole = AsLogSoftmax(producers, node)) {
      node = *std::move(whole);
    }
    MarkQuantisedFilter(producers, node);
    if (node.has_output(0)) producers[node.outputs[0].name] = &node;
  }
}

}  // namespace mortise::onnx
