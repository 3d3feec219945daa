#include "graph/patterns.h"

#include <cmath>

namespace mortise::host {

const Reader::Node* Reader::Producer(size_t value) const {
  const size_t index = flow.values[value].producer;
  if (index == kNoId) return nullptr;
  const Node& node = flow.nodes[index];
  return node.outputs[0] == value && !node.is_opaque ? &node : nullptr;
}

const Reader::Node* Reader::MadeBy(std::string_view op, size_t value) const {
  const Node* node = Producer(value);
  return node && node->op.name == op ? node : nullptr;
}

std::optional<double> Reader::Number(size_t value) const {
  const SharedConstant& constant = flow.values[value].constant;
  return constant ? constant->number : std::nullopt;
}

size_t Reader::Unscaled(size_t value, double& factor) const {
  const Node* node = Producer(value);
  const bool divides = node && node->op.name == "Div";
  if (!divides && !(node && node->op.name == "Mul")) return kNoId;
  for (size_t side = divides ? 1 : 0; side < 2; ++side) {
    const std::optional<double> number = Number(node->inputs[side]);
    const size_t other = node->inputs[1 - side];
    if (number && std::isnormal(*number) &&
        flow.type(other) == flow.type(value)) {
      factor *= divides ? 1 / *number : *number;
      return other;
    }
  }
  return kNoId;
}

}  // namespace mortise::host
