#include "runtime/trace.h"

#include "runtime/execute.h"

namespace mortise::host {
namespace {

size_t SlotOf(const Tensor& tensor) { return Unmarked(tensor).get()->slot; }

absl::Status NoValue() {
  return Error(
      MORTISE_INVALID_ARGUMENT,
      "a traced tensor has no value; make it an output of the function");
}

}  // namespace

TracePlace::TracePlace(std::shared_ptr<Core> owner, const std::string& function)
    : mortise_place(std::move(owner), Cat("the trace of ", function)),
      program_{core} {
  is_trace = true;
  replica_count = 0;
}

absl::StatusOr<Program> TracePlace::Trace(const std::shared_ptr<Core>& core,
                                          const std::string& function,
                                          const std::vector<TensorType>& inputs,
                                          TracedBody body) {
  auto* trace = new TracePlace(core, function);
  const Place place(Runtime(), trace);
  std::vector<Tensor> arguments;
  for (const TensorType& type : inputs) {
    MORTISE_RETURN_IF_ERROR(CheckType(type));
    const MutexLock lock(trace->mutex_);
    arguments.push_back(trace->NewValue(type));
  }
  const auto outputs = body(place, arguments);
  Program program = trace->Close();
  MORTISE_RETURN_IF_ERROR(outputs.status());
  program.inputs = inputs;
  for (const Tensor& output : *outputs) {
    MORTISE_RETURN_IF_ERROR(CheckMixing(*trace, output.get()));
    program.outputs.push_back(SlotOf(output));
  }
  return program;
}

Program TracePlace::Close() {
  const MutexLock lock(mutex_);
  open_ = false;
  for (const Variable& variable : std::exchange(assigned_, {})) {
    program_.assignments.push_back(
        {variable, SlotOf(variables_[variable].value)});
  }
  variables_.clear();
  return std::move(program_);
}

absl::Status TracePlace::CheckOpen() const {
  if (open_) return absl::OkStatus();
  return Error(MORTISE_FAILED_PRECONDITION, "the trace has ended");
}

Tensor TracePlace::NewValue(const TensorType& type) {
  program_.is_settled = program_.is_settled && IsKnown(type.shape);
  Tensor tensor = NewTensor(this, type);
  tensor.get()->slot = program_.slot_count++;
  return tensor;
}

absl::StatusOr<Tensor> TracePlace::ReadVariable(const Variable& variable) {
  const MutexLock lock(mutex_);
  MORTISE_RETURN_IF_ERROR(CheckOpen());
  Tensor& value = variables_[variable].value;
  if (!value.get()) {
    value = NewValue(variable->type());
    program_.reads.push_back({variable, SlotOf(value)});
  }
  return value;
}

absl::Status TracePlace::AssignVariable(const Variable& variable,
                                        Tensor value) {
  const MutexLock lock(mutex_);
  MORTISE_RETURN_IF_ERROR(CheckOpen());
  Current& current = variables_[variable];
  std::swap(current.value, value);  // Release the old one after the lock.
  if (!std::exchange(current.assigned, true)) assigned_.push_back(variable);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TracePlace::Create(const Context&, TensorType type,
                                          std::string_view bytes) {
  MORTISE_RETURN_IF_ERROR(CheckSize(type, bytes.size()));
  const MutexLock lock(mutex_);
  MORTISE_RETURN_IF_ERROR(CheckOpen());
  program_.steps.push_back(
      {.constant = std::make_unique<Array>(Array{type, std::string(bytes)}),
       .first_output = program_.slot_count});
  return NewValue(type);
}

absl::StatusOr<Tensor> TracePlace::Capture(const Tensor& tensor) {
  const mortise_place& own = *PlaceOf(tensor.get());
  if (!own.is_hardware()) {
    return Error(MORTISE_INVALID_ARGUMENT, "the tensor is on ", own.name,
                 ", which is not hardware");
  }
  if (own.stamp.inherited()) return InheritedError();
  const MutexLock lock(mutex_);
  MORTISE_RETURN_IF_ERROR(CheckOpen());
  program_.steps.push_back(
      {.captured = Unmarked(tensor), .first_output = program_.slot_count});
  return NewValue(tensor.get()->type);
}

absl::Status TracePlace::Read(const Context&, const Tensor&, std::span<char>) {
  return NoValue();
}

absl::StatusOr<Tensor> TracePlace::ToHardware(const Context&, const Tensor&) {
  return NoValue();
}

// The op is recorded as it was given, and not in canonical form, since that
// form may depend on dimensions that are not known yet.
absl::Status TracePlace::Execute(const Context&, const Task& task) {
  const auto& [definition, op, inputs, outputs, key] = task;
  MORTISE_ASSIGN_OR_RETURN(
      const Signature signature,
      Infer(definition, op, TypesOf(ReferencesTo(inputs))));
  const MutexLock lock(mutex_);
  MORTISE_RETURN_IF_ERROR(CheckOpen());
  Program::Step& step = program_.steps.emplace_back(
      Program::Step{.definition = &definition,
                    .op = op,
                    .first_output = program_.slot_count,
                    .output_count = outputs.size()});
  for (const mortise_tensor* input : inputs) step.inputs.push_back(input->slot);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = NewValue(signature.outputs[i]);
  }
  return absl::OkStatus();
}

}  // namespace mortise::host
