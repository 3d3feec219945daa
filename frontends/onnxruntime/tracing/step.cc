#include "tracing/step.h"

#include "tracing/failure.h"

namespace mortise::onnx {

void Step::Run(Evaluator& evaluator, Values& slots) const {
  if (runs_bodies && evaluator.is_trace()) throw Cut{};
  const absl::Status status = Attempt([&] {
    Values arguments;
    arguments.reserve(inputs.size());
    for (const Slot slot : inputs) arguments.push_back(slots[slot]);
    Call call(evaluator, node, arguments);
    for (const Rearrangement* rearrangement : rearrangements) {
      Value& argument = arguments[rearrangement->input];
      argument = rearrangement->apply(call, argument);
    }
    Values results = translate(call);
    results.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i]) continue;
      if (!results[i] || results[i].dtype() != node.outputs[i].dtype()) {
        Must(Error(MORTISE_INTERNAL, "the translation gave no ",
                   ToString(node.outputs[i].type), " for output ", i));
      }
      slots[outputs[i]] = std::move(results[i]);
    }
  });
  if (!status.ok()) Must(WithPrefix(status, Describe(node)));
}

}  // namespace mortise::onnx
