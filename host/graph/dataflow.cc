#include "graph/dataflow.h"

#include <algorithm>
#include <cassert>

#include "runtime/hardware.h"

namespace mortise::host {

std::vector<TensorType> Dataflow::TypesOf(const Ids& ids) const {
  std::vector<TensorType> types;
  types.reserve(ids.size());
  for (const size_t id : ids) types.push_back(type(id));
  return types;
}

Signature Dataflow::SignatureOf(const Node& node) const {
  return {node.op, TypesOf(node.inputs), TypesOf(node.outputs)};
}

bool Dataflow::MustRun(const Node& node) const {
  switch (node.definition->checks) {
    case Checks::kNothing:
      return node.is_opaque;
    case Checks::kIntegers:
      return node.is_opaque || !IsFloat(type(node.inputs[0]).dtype);
    default:
      return true;
  }
}

std::vector<size_t> Dataflow::CountUses() const {
  std::vector<size_t> uses(values.size());
  for (const Node& node : nodes) {
    for (const size_t input : node.inputs) ++uses[input];
  }
  for (const size_t output : outputs) ++uses[output];
  return uses;
}

void Dataflow::DropDead() {
  std::vector<bool> is_needed(values.size());
  std::vector<bool> is_live(nodes.size());
  for (const size_t output : outputs) is_needed[output] = true;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = nodes[i];
    // Folding leaves the node of a constant behind, and is done with it.
    if (values[node.outputs[0]].producer != i) continue;
    is_live[i] = MustRun(node) ||
                 std::any_of(node.outputs.begin(), node.outputs.end(),
                             [&](size_t output) { return is_needed[output]; });
    if (!is_live[i]) continue;
    for (const size_t input : node.inputs) is_needed[input] = true;
  }
  for (size_t id = 0; id < values.size(); ++id) {
    values[id].producer = kNoId;
    if (!is_needed[id]) values[id].constant.reset();
  }
  size_t count = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!is_live[i]) continue;
    for (const size_t output : nodes[i].outputs) {
      values[output].producer = count;
    }
    if (count != i) nodes[count] = std::move(nodes[i]);
    ++count;
  }
  nodes.resize(count);
}

Excerpt Excerpter::Of(std::span<const size_t> nodes,
                      const std::vector<bool>& is_wanted) {
  Excerpt excerpt;
  Graph& graph = excerpt.graph;
  const auto add = [&](size_t id, Graph::Kind kind) {
    const Dataflow::Value& value = flow_.values[id];
    local_[id] = graph.values.size();
    excerpt.ids.push_back(id);
    graph.values.push_back(
        {value.type, kind,
         value.constant ? OperandOf(value.constant->tensor.get()) : Operand()});
    return local_[id];
  };
  graph.nodes.reserve(nodes.size());
  // Most nodes have one output, and no more than one weight.
  graph.values.reserve(std::min(2 * nodes.size() + 2, flow_.values.size()));
  for (const size_t index : nodes) {
    const Dataflow::Node& node = flow_.nodes[index];
    assert(!node.is_opaque);
    Graph::Node& shown = graph.nodes.emplace_back(Graph::Node{node.op});
    shown.inputs.reserve(node.inputs.size());
    for (const size_t id : node.inputs) {
      if (local_[id] == kNoId && flow_.values[id].constant) {
        add(id, Graph::kConstant);
      } else if (local_[id] == kNoId) {
        graph.inputs.push_back(add(id, Graph::kInput));
      }
      shown.inputs.push_back(local_[id]);
    }
    for (const size_t id : node.outputs) {
      shown.outputs.push_back(add(id, Graph::kComputed));
      if (is_wanted[id]) graph.outputs.push_back(local_[id]);
    }
  }
  for (const size_t id : excerpt.ids) local_[id] = kNoId;
  return excerpt;
}

}  // namespace mortise::host
