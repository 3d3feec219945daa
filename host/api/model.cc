#include "mortise/host/model.h"

#include "call.h"
#include "internal/tensor_arrays.h"

namespace mortise {
namespace {

// The C form of a body, which it points to.
class BodyInC {
 public:
  BodyInC(Body body, size_t input_count, size_t output_count)
      : body_(body),
        input_count_(input_count),
        lowered_{sizeof lowered_, output_count, this, Run} {}
  BodyInC(const BodyInC&) = delete;
  const mortise_body* get() const { return &lowered_; }

 private:
  static mortise_code Run(mortise_call* call, void* self, mortise_place* place,
                          mortise_tensor* const* c_inputs,
                          mortise_tensor** c_outputs) {
    return Serve(call, [&](const Context& context) -> absl::Status {
      const auto& own = *static_cast<BodyInC*>(self);
      const mortise_runtime* runtime = mortise_host_runtime();
      std::vector<Tensor> inputs;
      for (size_t i = 0; i < own.input_count_; ++i) {
        inputs.push_back(Tensor::Share(runtime, c_inputs[i]));
      }
      OpChain ops(context, Place::Share(runtime, place));
      std::vector<Tensor> outputs = own.body_(ops, inputs);
      MORTISE_RETURN_IF_ERROR(ops.status());
      if (outputs.size() != own.lowered_.output_count) {
        return Error(MORTISE_INVALID_ARGUMENT, "the body gave ", outputs.size(),
                     " outputs, not ", own.lowered_.output_count);
      }
      for (Tensor& output : outputs) *c_outputs++ = output.Detach();
      return absl::OkStatus();
    });
  }

  Body body_;
  size_t input_count_;
  mortise_body lowered_;
};

}  // namespace

absl::StatusOr<Function> Function::Trace(const Context& context,
                                         const Host& host,
                                         std::string_view name,
                                         const std::vector<TensorType>& inputs,
                                         size_t output_count, Body body) {
  std::vector<mortise_tensor_type> types;
  types.reserve(inputs.size());
  for (const TensorType& type : inputs) types.push_back(ToC(type));
  const BodyInC lowered(body, inputs.size(), output_count);
  mortise_function* function = nullptr;
  MORTISE_RETURN_IF_ERROR(
      mortise::Call(context, mortise_function_trace, host.get(), ToC(name),
                    types.data(), types.size(), lowered.get(), &function));
  return Function(function, output_count);
}

absl::StatusOr<Tensor> Function::Capture(const Place& trace,
                                         const Tensor& tensor) {
  mortise_tensor* constant = nullptr;
  MORTISE_RETURN_IF_ERROR(mortise::Call({}, mortise_function_capture,
                                        trace.get(), tensor.get(), &constant));
  return Tensor(mortise_host_runtime(), constant);
}

absl::StatusOr<std::vector<Tensor>> Function::Call(
    const Context& context, const Place& place, std::span<const Tensor> inputs,
    std::span<const uint8_t> donated) const {
  if (!donated.empty() && donated.size() != inputs.size()) {
    return Error(MORTISE_INVALID_ARGUMENT, "there are ", donated.size(),
                 " flags of donation for ", inputs.size(), " inputs");
  }
  std::vector<mortise_tensor*> outputs(output_count_);
  MORTISE_RETURN_IF_ERROR(mortise::Call(
      context, mortise_function_call, function_.get(), place.get(),
      HandlesOf(inputs).data(), donated.empty() ? nullptr : donated.data(),
      inputs.size(), outputs.data(), outputs.size()));
  return Adopt(mortise_host_runtime(), outputs);
}

absl::StatusOr<Variable> Variable::Create(const Tensor& value) {
  mortise_variable* variable = nullptr;
  MORTISE_RETURN_IF_ERROR(
      Call({}, mortise_variable_create, value.get(), &variable));
  return Variable(variable);
}

absl::StatusOr<Tensor> Variable::Read(const Place& place) const {
  mortise_tensor* value = nullptr;
  MORTISE_RETURN_IF_ERROR(
      Call({}, mortise_variable_read, variable_.get(), place.get(), &value));
  return Tensor(mortise_host_runtime(), value);
}

absl::Status Variable::Assign(const Context& context,
                              const Tensor& value) const {
  return Call(context, mortise_variable_assign, variable_.get(), value.get());
}

absl::StatusOr<Tape> Tape::Create() {
  mortise_tape* tape = nullptr;
  MORTISE_RETURN_IF_ERROR(Call({}, mortise_tape_create, &tape));
  return Tape(tape);
}

absl::StatusOr<Tensor> Tape::Watch(const Tensor& tensor) const {
  mortise_tensor* watched = nullptr;
  MORTISE_RETURN_IF_ERROR(
      Call({}, mortise_tape_watch, tape_.get(), tensor.get(), &watched));
  return Tensor(mortise_host_runtime(), watched);
}

absl::StatusOr<std::vector<Tensor>> Tape::Gradient(
    const Context& context, const Tensor& target,
    const std::vector<Tensor>& sources, const Tensor& weights) const {
  std::vector<mortise_tensor*> handles(sources.size());
  MORTISE_RETURN_IF_ERROR(Call(
      context, mortise_tape_gradient, tape_.get(), target.get(), weights.get(),
      HandlesOf(sources).data(), sources.size(), handles.data()));
  return Adopt(mortise_host_runtime(), handles);
}

absl::StatusOr<double> CheckGradient(const Context& context, const Place& place,
                                     const std::vector<Tensor>& inputs,
                                     size_t output_count, Body body,
                                     double tolerance) {
  const BodyInC lowered(body, inputs.size(), output_count);
  double error = 0;
  MORTISE_RETURN_IF_ERROR(Call(context, mortise_check_gradient, place.get(),
                               lowered.get(), HandlesOf(inputs).data(),
                               inputs.size(), tolerance, &error));
  return error;
}

}  // namespace mortise
