#include "staging.h"

#include <utility>

#include "kernels.h"

namespace mortise::cpu {
namespace {

// Operands are numbered with the inputs first.
class Staged {
 public:
  explicit Staged(const Plan& plan) : inner_(plan.signature) {}

  Signature& inner() { return inner_; }
  size_t operands() const {
    return inner_.inputs.size() + inner_.outputs.size();
  }
  TensorType& type(size_t operand) {
    return IsInput(operand) ? inner_.inputs[operand]
                            : inner_.outputs[operand - inner_.inputs.size()];
  }

  // Gives the kernel an operand of another type. The planner's op `to` makes
  // such an input, and its op `back` turns such an output into the real one.
  void Stage(const Plan& plan, size_t operand, const TensorType& staged,
             Planner planner, const Op& to, const Op& back) {
    const TensorType real = std::exchange(type(operand), staged);
    const Signature copy = IsInput(operand) ? Signature{to, {real}, {staged}}
                                            : Signature{back, {staged}, {real}};
    copies_.push_back({operand,
                       ElementCount(staged.shape) * SizeOf(staged.dtype),
                       planner({copy, plan.loops, plan.threads})});
  }

  Computation Finish(const Plan& plan, Planner planner) && {
    compute_ = planner({inner_, plan.loops, plan.threads});
    return std::move(*this);
  }

  absl::Status operator()(const Run& run) const {
    const auto launch = [&](const Computation& computation,
                            std::span<const Operand> inputs,
                            std::span<const Operand> outputs) {
      return computation(
          {run.context, inputs, outputs, run.host, run.scratch, run.workers});
    };
    const size_t inputs = run.inputs.size();
    std::vector<Operand> operands(run.inputs.begin(), run.inputs.end());
    operands.insert(operands.end(), run.outputs.begin(), run.outputs.end());
    const std::span<const Operand> all = operands;
    std::vector<std::unique_ptr<Block>> blocks;
    for (const Copy& copy : copies_) {
      MORTISE_ASSIGN_OR_RETURN(auto block, run.scratch.Allocate(copy.bytes));
      operands[copy.operand] = {blocks.emplace_back(std::move(block)).get()};
      if (!IsInput(copy.operand)) continue;
      MORTISE_RETURN_IF_ERROR(launch(copy.compute,
                                     run.inputs.subspan(copy.operand, 1),
                                     all.subspan(copy.operand, 1)));
    }
    MORTISE_RETURN_IF_ERROR(
        launch(compute_, all.first(inputs), all.subspan(inputs)));
    for (const Copy& copy : copies_) {
      if (IsInput(copy.operand)) continue;
      MORTISE_RETURN_IF_ERROR(
          launch(copy.compute, all.subspan(copy.operand, 1),
                 run.outputs.subspan(copy.operand - inputs, 1)));
    }
    return absl::OkStatus();
  }

 private:
  struct Copy {
    size_t operand;
    int64_t bytes;  // Of the staged operand.
    Computation compute;
  };

  bool IsInput(size_t operand) const { return operand < inner_.inputs.size(); }

  Signature inner_;
  std::vector<Copy> copies_;
  Computation compute_;
};

}  // namespace

Computation PlanWidened(const Plan& plan, Planner wide) {
  const DType dtype = plan.dtype(0);
  if (!IsNarrow(dtype)) return wide(plan);
  Staged staged(plan);
  const Op cast{"Cast"};
  for (size_t i = 0; i < staged.operands(); ++i) {
    if (staged.type(i).dtype != dtype) continue;
    staged.Stage(plan, i, {ArithmeticOf(dtype), staged.type(i).shape}, PlanCast,
                 cast, cast);
  }
  return std::move(staged).Finish(plan, wide);
}

Computation PlanChannelsLast(const Plan& plan, Planner last,
                             std::optional<size_t> filter) {
  Staged staged(plan);
  for (Attribute& attribute : staged.inner().op.attributes) {
    if (attribute.name == "data_format") attribute.value = "NHWC";
  }
  const Op to{"Transpose", {{"perm", Integers{0, 2, 3, 1}}}};
  const Op back{"Transpose", {{"perm", Integers{0, 3, 1, 2}}}};
  for (size_t i = 0; i < staged.operands(); ++i) {
    if (i == filter) continue;
    TensorType type = staged.type(i);
    std::rotate(&type.shape[1], &type.shape[2], type.shape.end());
    staged.Stage(plan, i, type, PlanTranspose, to, back);
  }
  return std::move(staged).Finish(plan, last);
}

}  // namespace mortise::cpu
