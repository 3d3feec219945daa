#include "tracing/program.h"

#include <algorithm>

#include "tracing/control_flow.h"
#include "tracing/failure.h"

namespace mortise::onnx {
namespace {

// Numbers the values of a graph, and puts its constants on the device.
class Lister {
 public:
  Lister(const Target& target, LoadConstant load)
      : target_(target), load_(load) {
    NewSlot({});
  }

  Listing List(Graph graph) && {
    RecogniseOps(graph);
    listing_.input_count = graph.inputs.size();
    for (const Operand& input : graph.inputs) {
      // A body's own input hides a later one of that name from outside it.
      by_name_.try_emplace(input.name, NewSlot({}));
    }
    for (Node& node : graph.nodes) {
      Step step{.node = std::move(node)};
      const absl::Status status = Attempt([&] { Complete(step); });
      if (!status.ok()) Must(WithPrefix(status, Describe(step.node)));
      listing_.steps.push_back(std::move(step));
    }
    for (const Operand& output : graph.outputs) {
      listing_.outputs.push_back(SlotOf(output));
      listing_.last_reader[listing_.outputs.back()] = Listing::kKept;
    }
    return std::move(listing_);
  }

 private:
  Slot NewSlot(Value constant) {
    listing_.constants.push_back(std::move(constant));
    listing_.last_reader.push_back(0);
    return listing_.constants.size() - 1;
  }

  Slot SlotOf(const Operand& operand) {
    if (!operand.present()) return 0;
    const auto found = by_name_.find(operand.name);
    if (found != by_name_.end()) return found->second;
    if (!operand.is_constant) {
      Must(Error(MORTISE_INTERNAL, "nothing gives ", Quote(operand.name)));
    }
    return by_name_[operand.name] = NewSlot(load_(operand, true));
  }

  Slot Rearranged(const Node& node, const Rearrangement& rearrangement) {
    WeightEvaluator evaluator(target_);
    Call call(evaluator, node, {});
    const Value value = rearrangement.apply(
        call, load_(node.inputs[rearrangement.input], false));
    return NewSlot(value.known() ? value : Value(value.tensor(), true));
  }

  void Complete(Step& step) {
    const Node& node = step.node;
    step.inputs.resize(node.inputs.size());
    step.runs_bodies = IsControlFlow(node);
    if (step.runs_bodies) {
      step.translate = PrepareControlFlow(target_, node, load_);
    } else {
      const Translation* translation = FindTranslation(node.domain, node.op);
      if (!translation) Must(Error(MORTISE_INTERNAL, "it has no translation"));
      step.translate = std::cref(translation->translate);
      for (const Rearrangement& each : translation->rearrangements) {
        if (!node.has_input(each.input)) continue;
        if (node.inputs[each.input].is_constant) {
          step.inputs[each.input] = Rearranged(node, each);
        } else {
          step.rearrangements.push_back(&each);
        }
      }
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!step.inputs[i]) step.inputs[i] = SlotOf(node.inputs[i]);
    }
    for (const Operand& input : node.implicit_inputs) {
      if (!input.is_constant) step.inputs.push_back(SlotOf(input));
    }
    for (const Slot slot : step.inputs) {
      listing_.last_reader[slot] = listing_.steps.size();
    }
    for (const Operand& output : node.outputs) {
      step.outputs.push_back(output.present() ? NewSlot({}) : 0);
      by_name_[output.name] = step.outputs.back();
    }
  }

  const Target& target_;
  const LoadConstant load_;
  Listing listing_;
  std::unordered_map<std::string, Slot> by_name_;
};

}  // namespace

Program::Program(const Target& target, Graph graph, LoadConstant load)
    : target_(target), listing_(Lister(target, load).List(std::move(graph))) {}

Stage& Program::StageAt(size_t start) const {
  const MutexLock lock(mutex_);
  return stages_.try_emplace(start, target_, listing_, start).first->second;
}

Values Program::Run(Values inputs) const {
  if (inputs.size() != listing_.input_count) {
    Must(Error(MORTISE_INVALID_ARGUMENT, "the graph takes ",
               listing_.input_count, " inputs, not ", inputs.size()));
  }
  Values slots = listing_.constants;
  std::ranges::move(inputs, slots.begin() + 1);
  for (size_t start = 0; start < listing_.steps.size();) {
    const size_t end = StageAt(start).Run(slots);
    // Later stages may use the memory of what nothing reads any more.
    for (; start < end && end < listing_.steps.size(); ++start) {
      for (const Slot slot : listing_.steps[start].inputs) {
        if (listing_.last_reader[slot] < end) slots[slot] = {};
      }
    }
    start = end;
  }
  Values outputs;
  for (const Slot slot : listing_.outputs) outputs.push_back(slots[slot]);
  return outputs;
}

}  // namespace mortise::onnx
