#include "runtime/function.h"

#include "runtime/execute.h"
#include "runtime/trace.h"

namespace mortise::host {
namespace {

absl::Status CheckInput(size_t index, const TensorType& given,
                        const TensorType& wanted) {
  if (given.dtype == wanted.dtype &&
      std::equal(given.shape.begin(), given.shape.end(), wanted.shape.begin(),
                 wanted.shape.end(), [](int64_t size, int64_t traced) {
                   return size == traced || traced == MORTISE_UNKNOWN_DIMENSION;
                 })) {
    return absl::OkStatus();
  }
  return Error(MORTISE_INVALID_ARGUMENT, "input ", index, " is ",
               ToString(given), ", but the function was traced for ",
               ToString(wanted));
}

// One call of a function.
class Replay {
 public:
  Replay(const Context& context, const Program& program, mortise_place& place)
      : context_(context),
        program_(program),
        place_(Place::Share(Runtime(), &place)),
        slots_(program.slot_count) {}

  absl::Status Start(Inputs inputs) {
    MORTISE_RETURN_IF_ERROR(
        CheckCount(inputs.size(), program_.inputs.size(), "inputs"));
    for (size_t i = 0; i < inputs.size(); ++i) {
      MORTISE_RETURN_IF_ERROR(
          CheckInput(i, inputs[i]->type, program_.inputs[i]));
      MORTISE_RETURN_IF_ERROR(
          Bind(i, Tensor::Share(Runtime(), inputs[i]), program_.inputs[i]));
    }
    for (const Program::Binding& read : program_.reads) {
      MORTISE_ASSIGN_OR_RETURN(Tensor value,
                               ReadVariable(read.variable, place_.get()));
      MORTISE_RETURN_IF_ERROR(
          Bind(read.slot, std::move(value), read.variable->type()));
    }
    return absl::OkStatus();
  }

  absl::Status Run(const Program::Step& step) {
    MORTISE_RETURN_IF_ERROR(context_.Check());
    if (step.definition) {
      const std::span outputs(&slots_[step.first_output], step.output_count);
      if (step.spare) {
        Tensor spare = std::move(slots_[*step.spare]);
        if (spare.get()->place == place_ && IsSpare(*spare.get())) {
          outputs[0] = std::move(spare);
        }
      }
      inputs_.resize(step.inputs.size());
      for (size_t i = 0; i < inputs_.size(); ++i) {
        inputs_[i] = slots_[step.inputs[i]].get();
      }
      MORTISE_RETURN_IF_ERROR(
          Dispatch(context_, *place_.get(),
                   {*step.definition, step.op, inputs_, outputs,
                    step.key ? &*step.key : nullptr}));
    } else if (step.captured.get()) {
      OpChain ops(context_, place_);
      MORTISE_ASSIGN_OR_RETURN(
          slots_[step.first_output],
          place_.get()->is_trace
              ? static_cast<TracePlace*>(place_.get())->Capture(step.captured)
              : ops.Finish(ops("Replicate", {step.captured})));
    } else {
      OpChain ops(context_, place_);
      MORTISE_ASSIGN_OR_RETURN(
          slots_[step.first_output],
          ops.Finish(ops.Constant(step.constant->type, step.constant->bytes)));
    }
    for (const size_t slot : step.finished) slots_[slot] = {};
    return absl::OkStatus();
  }

  // Assigns all the variables, or none.
  absl::Status Finish(std::span<Tensor> outputs) {
    std::vector<Tensor> values;
    for (const Program::Binding& assignment : program_.assignments) {
      MORTISE_ASSIGN_OR_RETURN(
          values.emplace_back(),
          assignment.variable->Admit(context_, slots_[assignment.slot]));
    }
    for (size_t i = 0; i < values.size(); ++i) {
      MORTISE_RETURN_IF_ERROR(AssignVariable(program_.assignments[i].variable,
                                             std::move(values[i])));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = slots_[program_.outputs[i]];
    }
    return absl::OkStatus();
  }

 private:
  // A tensor from other hardware is copied once, and not for each use.
  absl::Status Bind(size_t slot, Tensor tensor, const TensorType& traced) {
    if (place_.get()->is_hardware() && PlaceOf(tensor.get()) != place_.get()) {
      MORTISE_ASSIGN_OR_RETURN(tensor, tensor.CopyTo(context_, place_));
    }
    // The steps' keys rest on the type, which a composite device may misstate.
    if (!MayBeEqual(tensor.get()->type, traced)) {
      return Error(MORTISE_INVALID_ARGUMENT, "a tensor that was said to be ",
                   ToString(traced), " is ", ToString(tensor.get()->type),
                   " on this device");
    }
    slots_[slot] = std::move(tensor);
    return absl::OkStatus();
  }

  const Context& context_;
  const Program& program_;
  const Place place_;
  std::vector<Tensor> slots_;
  std::vector<mortise_tensor*> inputs_;  // Of the current step.
};

}  // namespace

absl::Status Call(const Context& context, const Program& program,
                  mortise_place& place, Inputs inputs,
                  std::span<Tensor> outputs) {
  MORTISE_RETURN_IF_ERROR(
      CheckCount(outputs.size(), program.outputs.size(), "outputs"));
  Replay replay(context, program, place);
  MORTISE_RETURN_IF_ERROR(replay.Start(inputs));
  for (const Program::Step& step : program.steps) {
    const absl::Status status = replay.Run(step);
    if (!status.ok()) {
      return WithPrefix(status, step.definition ? step.op.name : "a constant");
    }
  }
  return replay.Finish(outputs);
}

}  // namespace mortise::host
