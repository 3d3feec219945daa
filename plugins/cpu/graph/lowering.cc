#include "graph/lowering.h"

#include "conversion.h"
#include "graph/calls.h"
#include "graph/layouts.h"
#include "graph/maps.h"

namespace mortise::cpu::graph {

void Lowering::Lower(const Graph& graph, Schedule& schedule) {
  Lowering lowering(graph, schedule);
  for (const Node& node : graph.nodes) {
    lowering.AddNode(node);
    for (const uint64_t output : node.outputs) {
      lowering.BindOutput(lowering.values_[output]);
    }
  }
}

Lowering::Lowering(const Graph& graph, Schedule& schedule)
    : graph_(graph), schedule_(schedule), values_(graph.values.size()) {
  const auto add = [&](uint64_t value, const Region& region) {
    const TensorType& type = graph.values[value].type;
    values_[value].view =
        schedule.Add(type, RowMajor(type.shape.size()), region);
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const bool donated = graph.values[graph.inputs[i]].kind == Graph::kDonated;
    add(graph.inputs[i],
        {.kind = donated ? Region::kDonated : Region::kInput, .index = i});
  }
  for (size_t i = 0; i < graph.values.size(); ++i) {
    if (graph.values[i].kind != Graph::kConstant) continue;
    add(i, {.kind = Region::kConstant, .constant = graph.values[i].constant});
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    values_[graph.outputs[i]].output = i;
    ++values_[graph.outputs[i]].uses;
  }
  for (const Node& node : graph.nodes) {
    for (const uint64_t input : node.inputs) ++values_[input].uses;
  }
  // What is only transposed, perhaps after it is scaled, is best made in the
  // order of the transpose.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->inputs.empty() || Input(*node, 0).uses != 1) continue;
    if (node->op.name == "Mul" &&
        graph.values[node->inputs[0]].type == OutputOf(*node)) {
      Input(*node, 0).wanted = Result(*node).wanted;
    }
    if (node->op.name != "Transpose") continue;
    const Integers& perm = *node->op.Find<Integers>("perm");
    Input(*node, 0).wanted =
        Permuted({perm.begin(), perm.end()}, WantedOf(*node));
  }
}

Order Lowering::WantedOf(const Node& node) {
  const Order& wanted = Result(node).wanted;
  return wanted.empty() ? RowMajor(OutputOf(node).shape.size()) : wanted;
}

std::vector<View> Lowering::InputsOf(const Node& node) const {
  std::vector<View> views;
  views.reserve(node.inputs.size());
  for (const uint64_t input : node.inputs) views.push_back(values_[input].view);
  return views;
}

std::optional<double> Lowering::ScalarOf(const View& view) const {
  const Region& region = schedule_.regions()[view.region];
  if (region.kind != Region::kConstant || Unbroadcast(view).count() != 1) {
    return std::nullopt;
  }
  double value;
  Conversion(schedule_.loops(), view.dtype, kFloat64)(
      Address(region.constant) + view.offset * SizeOf(view.dtype), &value, 1);
  return value;
}

View Lowering::Literal(double value, DType dtype) {
  const Op fill{
      "Fill",
      {{"shape", Integers{}}, {"dtype", ToString(dtype)}, {"value", value}}};
  return Call(schedule_, fill, {}, {{dtype}})[0];
}

void Lowering::AddNode(const Node& node) {
  const std::string& name = node.op.name;
  const TensorType& type = OutputOf(node);
  const auto is_empty = [&](uint64_t value) {
    return ElementCount(graph_.values[value].type.shape) == 0;
  };
  const bool empty = is_empty(node.outputs[0]);
  const bool plain = !empty && std::ranges::none_of(node.inputs, is_empty);
  View& result = Result(node).view;
  if (empty && IsView(node.op)) {
    result = schedule_.Add(type, RowMajor(type.shape.size()));
    return;
  }
  if (!empty && name == "Concat") {
    result = Concatenate(schedule_, InputsOf(node),
                         *node.op.Find<int64_t>("axis"), type);
    return;
  }
  if (plain) {
    if (AddView(node) || AddBitcast(node) || AddStoredGather(node) ||
        AddMatMul(node) || AddConv2D(node) || AddElementwise(node)) {
      return;
    }
    if (name == "Attention") {
      result = Attend(schedule_, node.op, InputsOf(node), type, WantedOf(node));
      return;
    }
    if (name == "Fill") {
      result = BroadcastTo(Literal(*node.op.Find<double>("value"), type.dtype),
                           type.shape);
      return;
    }
    if (node.inputs.size() == 1) {
      if (auto folded =
              FoldInChain(schedule_, node.op, Input(node, 0).view, type)) {
        result = *std::move(folded);
        return;
      }
    }
  }
  std::vector<TensorType> types;
  for (const uint64_t each : node.outputs) {
    types.push_back(graph_.values[each].type);
  }
  const std::vector<View> results =
      plain ? CallAsLaidOut(schedule_, node.op, InputsOf(node), types)
            : Call(schedule_, node.op, InputsOf(node), types);
  for (size_t i = 0; i < results.size(); ++i) {
    values_[node.outputs[i]].view = results[i];
  }
}

void Lowering::BindOutput(Value& value) {
  if (!value.output) return;
  const Order order = RowMajor(value.view.rank());
  View output = value.view;
  if (schedule_.regions()[output.region].kind != Region::kScratch ||
      !schedule_.Fills(output, order)) {
    // Other readers keep the old view, whose order may suit them better.
    output = Copy(schedule_, output, order);
  }
  Region& region = schedule_.regions()[output.region];
  region.kind = Region::kOutput;
  region.index = *value.output;
}

}  // namespace mortise::cpu::graph
