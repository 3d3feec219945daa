// Runs a Schedule.

#include "graph/schedule.h"
#include "mortise/model.h"
#include "runtime/hardware.h"

namespace mortise::host {
namespace {

// One call of a schedule.
class Execution {
 public:
  Execution(const Context& context, const Schedule& schedule,
            std::vector<Tensor> inputs, const Donations& donations)
      : context_(context),
        place_(static_cast<Hardware&>(*schedule.place.get())),
        slots_(std::move(inputs)),
        donations_(donations) {
    slots_.resize(schedule.slot_count);
    for (const auto& [slot, constant] : schedule.constants) {
      slots_[slot] = constant->tensor;
    }
  }

  absl::Status Run(const Schedule::Step& step) {
    MORTISE_RETURN_IF_ERROR(context_.Check());
    const std::span outputs(&slots_[step.first_output], step.output_count);
    if (step.group) {
      for (const int64_t input : step.group->overwritten()) {
        if (input == Compiled::kNoInput) continue;
        MORTISE_RETURN_IF_ERROR(MakeExclusive(slots_[step.inputs[input]]));
      }
    }
    inputs_.resize(step.inputs.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      inputs_[i] = slots_[step.inputs[i]].get();
    }
    if (step.group) {
      MORTISE_RETURN_IF_ERROR(step.group->Launch(context_, inputs_, outputs));
    } else if (step.view) {
      outputs[0] = NewView(inputs_[0], *step.view);
    } else {
      if (step.spare != kNoId) {
        Tensor spare = std::move(slots_[step.spare]);
        if (IsSpare(*spare.get())) outputs[0] = std::move(spare);
      }
      MORTISE_RETURN_IF_ERROR(
          place_.Execute(context_, {*step.definition, step.op, inputs_, outputs,
                                    step.key ? &*step.key : nullptr}));
    }
    for (const size_t slot : step.finished) slots_[slot] = {};
    return absl::OkStatus();
  }

  const Tensor& operator[](size_t slot) const { return slots_[slot]; }

 private:
  bool MayOverwrite(mortise_tensor& tensor) {
    mortise_tensor* owner = OwnerOf(&tensor);
    const auto donation = donations_.find(owner);
    const bool is_donated = donation != donations_.end();
    if (!IsExclusive(tensor, is_donated ? 1 : 0)) return false;
    const mortise_tensor* lender = owner->lender.get();
    if (!lender) return true;
    if (!is_donated || donation->second != MORTISE_DONATE_LOAN ||
        !lender->lent_bytes || lender->references != 1) {
      return false;
    }
    const auto location = place_.Find(context_, owner);
    return location.ok() && location->device_type == Location::kHostMemory &&
           location->data == lender->lent_bytes;
  }

  // Replaces a tensor by a copy, unless it may be overwritten as it is.
  absl::Status MakeExclusive(Tensor& tensor) {
    if (MayOverwrite(*tensor.get())) return absl::OkStatus();
    Tensor copy = NewTensor(&place_, tensor.get()->type);
    MORTISE_RETURN_IF_ERROR(place_.Use(context_, [&](Device& device,
                                                     const Context& own) {
      MORTISE_RETURN_IF_ERROR(Allocate(own, device, *copy.get()));
      return device.Copy(own, OperandOf(tensor.get()), OperandOf(copy.get()),
                         *ByteSize(copy.get()->type));
    }));
    place_.core->Count(Cat(place_.name, ".graph.copied"), 1);
    tensor = std::move(copy);
    return absl::OkStatus();
  }

  const Context& context_;
  Hardware& place_;
  std::vector<Tensor> slots_;
  const Donations& donations_;
  std::vector<mortise_tensor*> inputs_;  // Of the current step.
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> RunSchedule(const Context& context,
                                                const Schedule& schedule,
                                                std::vector<Tensor> inputs,
                                                const Donations& donations) {
  Execution execution(context, schedule, std::move(inputs), donations);
  for (const Schedule::Step& step : schedule.steps) {
    absl::Status status = execution.Run(step);
    if (status.ok()) continue;
    if (!step.group) status = WithPrefix(status, step.op.name);
    return step.origin && step.origin != step.definition
               ? WithPrefix(status, step.origin->name)
               : status;
  }
  std::vector<Tensor> outputs;
  outputs.reserve(schedule.outputs.size());
  for (const size_t slot : schedule.outputs) outputs.push_back(execution[slot]);
  return outputs;
}

}  // namespace mortise::host
