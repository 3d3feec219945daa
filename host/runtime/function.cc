#include "runtime/function.h"

#include <algorithm>

#include "graph/schedule.h"
#include "runtime/execute.h"
#include "runtime/hardware.h"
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

// Gives the tensor that a call works on. One from other hardware is copied
// once, and not for each use.
absl::StatusOr<Tensor> Bind(const Context& context, mortise_place& place,
                            Tensor tensor, const TensorType& traced) {
  if (!place.is_hardware() || PlaceOf(tensor.get()) == &place) return tensor;
  MORTISE_ASSIGN_OR_RETURN(
      tensor, tensor.CopyTo(context, Place::Share(Runtime(), &place)));
  // A composite device may have misstated the type.
  if (MayBeEqual(tensor.get()->type, traced)) return tensor;
  return Error(MORTISE_INVALID_ARGUMENT, "a tensor that was said to be ",
               ToString(traced), " is ", ToString(tensor.get()->type),
               " on this device");
}

// Gives the inputs, and then the values of the variables that are read.
absl::StatusOr<std::vector<Tensor>> BindAll(const Context& context,
                                            const Program& program,
                                            mortise_place& place,
                                            Inputs inputs) {
  std::vector<Tensor> bound;
  bound.reserve(inputs.size() + program.reads.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    MORTISE_RETURN_IF_ERROR(CheckInput(i, inputs[i]->type, program.inputs[i]));
    MORTISE_ASSIGN_OR_RETURN(
        bound.emplace_back(),
        Bind(context, place, Tensor::Share(Runtime(), inputs[i]),
             program.inputs[i]));
  }
  for (const Program::Binding& read : program.reads) {
    MORTISE_ASSIGN_OR_RETURN(Tensor value, ReadVariable(read.variable, &place));
    MORTISE_ASSIGN_OR_RETURN(
        bound.emplace_back(),
        Bind(context, place, std::move(value), read.variable->type()));
  }
  return bound;
}

// `slots` has the step's inputs, and gains its outputs.
absl::Status ReplayStep(const Context& context, const Program::Step& step,
                        mortise_place& place, std::vector<Tensor>& slots) {
  MORTISE_RETURN_IF_ERROR(context.Check());
  if (step.definition) {
    absl::InlinedVector<mortise_tensor*, 4> inputs;
    for (const size_t slot : step.inputs) inputs.push_back(slots[slot].get());
    return Dispatch(context, place,
                    {*step.definition,
                     step.op,
                     {inputs.data(), inputs.size()},
                     {&slots[step.first_output], step.output_count}});
  }
  OpChain ops(context, Place::Share(Runtime(), &place));
  slots[step.first_output] =
      step.constant ? ops.Constant(step.constant->type, step.constant->bytes)
      : place.is_trace
          ? ops.Take(static_cast<TracePlace&>(place).Capture(step.captured))
          : ops("Replicate", {step.captured});
  return ops.status();
}

// Runs the steps one by one, and holds each tensor no longer than eager code
// would. Gives the outputs, and then the values that are assigned.
absl::StatusOr<std::vector<Tensor>> Replay(const Context& context,
                                           const Program& program,
                                           mortise_place& place,
                                           std::vector<Tensor> bound) {
  std::vector<Tensor> slots(program.slot_count);
  for (size_t i = 0; i < bound.size(); ++i) {
    const size_t count = program.inputs.size();
    slots[i < count ? i : program.reads[i - count].slot] = std::move(bound[i]);
  }
  std::vector<size_t> results = program.outputs;
  for (const Program::Binding& assignment : program.assignments) {
    results.push_back(assignment.slot);
  }
  std::vector<size_t> uses_left(slots.size());
  for (const size_t slot : results) ++uses_left[slot];
  for (const Program::Step& step : program.steps) {
    for (const size_t slot : step.inputs) ++uses_left[slot];
  }
  for (const Program::Step& step : program.steps) {
    const absl::Status status = ReplayStep(context, step, place, slots);
    if (!status.ok()) return WithPrefix(status, step.name());
    for (const size_t slot : step.inputs) {
      if (--uses_left[slot] == 0) slots[slot] = {};
    }
    for (size_t i = 0; i < step.output_count; ++i) {
      const size_t slot = step.first_output + i;
      if (uses_left[slot] == 0) slots[slot] = {};
    }
  }
  std::vector<Tensor> tensors;
  tensors.reserve(results.size());
  for (const size_t slot : results) tensors.push_back(slots[slot]);
  return tensors;
}

// Does the same as one graph.
absl::StatusOr<std::vector<Tensor>> RunAsGraph(const Context& context,
                                               const Program& program,
                                               Hardware& place, Inputs inputs,
                                               const uint8_t* flags,
                                               std::vector<Tensor> bound) {
  std::vector<bool> donated(bound.size());
  Donations donations;
  for (size_t i = 0; flags && i < inputs.size(); ++i) {
    donated[i] = flags[i] != MORTISE_KEEP;
    if (!donated[i] || bound[i].get() != inputs[i]) continue;
    // The caller's reference then counts once on the memory's owner, whether it
    // is to that owner or to a view.
    if (inputs[i]->base.get()) {
      bound[i] = NewView(inputs[i], inputs[i]->type);
      if (inputs[i]->references.load(std::memory_order_acquire) != 1) continue;
    }
    donations.emplace(OwnerOf(inputs[i]), flags[i]);
  }
  const auto schedule =
      program.schedules->For(context, place, program, bound, donated);
  auto results = schedule.ok() ? RunSchedule(context, **schedule,
                                             std::move(bound), donations)
                               : schedule.status();
  if (IsDeviceLost(results.status())) {
    // An isolated device may come back, but without its kernels and memory.
    place.constants.Forget();
    place.budget.EvictAll();
  }
  return results;
}

}  // namespace

absl::Status Call(const Context& context, const Program& program,
                  mortise_place& place, Inputs inputs,
                  std::span<Tensor> outputs, const uint8_t* donated) {
  MORTISE_RETURN_IF_ERROR(
      CheckCount(outputs.size(), program.outputs.size(), "outputs"));
  MORTISE_RETURN_IF_ERROR(
      CheckCount(inputs.size(), program.inputs.size(), "inputs"));
  MORTISE_ASSIGN_OR_RETURN(std::vector<Tensor> bound,
                           BindAll(context, program, place, inputs));
  const bool is_watched = std::any_of(
      bound.begin(), bound.end(),
      [](const Tensor& each) { return !each.get()->marks.empty(); });
  MORTISE_ASSIGN_OR_RETURN(
      std::vector<Tensor> results,
      place.is_hardware() && !is_watched
          ? RunAsGraph(context, program, static_cast<Hardware&>(place), inputs,
                       donated, std::move(bound))
          : Replay(context, program, place, std::move(bound)));

  // Assign all the variables, or none.
  const std::span values = std::span(results).subspan(outputs.size());
  for (size_t i = 0; i < values.size(); ++i) {
    MORTISE_ASSIGN_OR_RETURN(
        values[i], program.assignments[i].variable->Admit(context, values[i]));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    MORTISE_RETURN_IF_ERROR(
        AssignVariable(program.assignments[i].variable, std::move(values[i])));
  }
  std::move(results.data(), values.data(), outputs.begin());
  return absl::OkStatus();
}

}  // namespace mortise::host
