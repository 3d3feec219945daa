#include "tracing/claims.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "tracing/control_flow.h"
#include "tracing/translation.h"

namespace mortise::onnx {
namespace {

std::string WhyOperandsAreDeclined(const std::vector<Operand>& operands,
                                   bool takes_carried_types) {
  for (const Operand& operand : operands) {
    if (!operand.present()) continue;
    if (!(takes_carried_types ? CarryingDType : NativeDType)(operand.type)) {
      return Cat(Quote(operand.name), " is ", ToString(operand.type));
    }
    if (operand.shape && operand.shape->size() > MORTISE_MAX_RANK) {
      return Cat(Quote(operand.name), " has more than ", MORTISE_MAX_RANK,
                 " dimensions");
    }
  }
  return "";
}

bool IsFused(const Node& node) { return node.domain == kProviderName; }

std::string WhyBodyIsDeclined(const Graph& body) {
  for (const Node& node : body.nodes) {
    if (IsFused(node) || WhyDeclined(node).empty()) continue;
    return Cat("it holds the ", Describe(node));
  }
  const std::string reason = WhyOperandsAreDeclined(body.inputs, true);
  return reason.empty() ? WhyOperandsAreDeclined(body.outputs, true) : reason;
}

double BytesOfConstant(const Operand& operand) {
  if (!operand.is_constant || !operand.shape) return 0;
  double bytes = operand.dtype().bits / 8.0;
  for (const int64_t size : *operand.shape) bytes *= static_cast<double>(size);
  return std::abs(bytes);
}

}  // namespace

std::string WhyDeclined(const Node& node) {
  const Translation* translation = FindTranslation(node.domain, node.op);
  if (!translation && !IsControlFlow(node)) {
    return "Mortise has no translation of this op";
  }
  for (const auto* operands :
       {&node.inputs, &node.outputs, &node.implicit_inputs}) {
    std::string reason = WhyOperandsAreDeclined(
        *operands, !translation || translation->takes_carried_types);
    if (!reason.empty()) return reason;
  }
  bool has_fused_body = false;
  for (const auto& [name, value] : node.attributes) {
    if (std::holds_alternative<std::monostate>(value)) {
      return Cat("its attribute ", Quote(name), " cannot be read");
    }
    if (const auto* body = std::get_if<std::shared_ptr<const Graph>>(&value)) {
      std::string reason = WhyBodyIsDeclined(**body);
      if (!reason.empty()) return reason;
      has_fused_body |= std::ranges::any_of((*body)->nodes, IsFused);
    }
  }
  if (has_fused_body) return "Mortise has taken only the nodes of its body";
  return translation && translation->decline ? translation->decline(node) : "";
}

// A node's level is the most times that a path to it passes from a claimed node
// to another kind. The claimed nodes of each level are a group.
std::vector<std::vector<size_t>> Partition(const std::vector<Node>& nodes,
                                           const std::vector<bool>& claimed) {
  std::vector<std::vector<size_t>> groups;
  std::vector<size_t> levels(nodes.size());
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const auto* inputs : {&nodes[i].inputs, &nodes[i].implicit_inputs}) {
      for (const Operand& input : *inputs) {
        const auto found = producers.find(input.name);
        if (found == producers.end()) continue;
        const bool leaves = claimed[found->second] && !claimed[i];
        levels[i] = std::max(levels[i], levels[found->second] + leaves);
      }
    }
    for (const Operand& output : nodes[i].outputs) {
      if (output.present()) producers[output.name] = i;
    }
    if (!claimed[i]) continue;
    if (levels[i] >= groups.size()) groups.resize(levels[i] + 1);
    groups[levels[i]].push_back(i);
  }
  std::erase(groups, std::vector<size_t>{});
  return groups;
}

double ShareRearranged(const std::vector<Node>& nodes,
                       const std::vector<size_t>& group) {
  double all = 0;
  double rearranged = 0;
  for (const size_t i : group) {
    const Node& node = nodes[i];
    for (const Operand& input : node.inputs) all += BytesOfConstant(input);
    const Translation* translation = FindTranslation(node.domain, node.op);
    if (!translation) continue;
    for (const Rearrangement& each : translation->rearrangements) {
      if (!node.has_input(each.input)) continue;
      rearranged += BytesOfConstant(node.inputs[each.input]);
    }
  }
  return all > 0 ? rearranged / all : 0;
}

}  // namespace mortise::onnx
