#include "mortise/sdk/tensor.h"

#include "internal/tensor_arrays.h"

namespace mortise {
namespace {

// Calls a function of the runtime whose last argument receives a tensor.
template <typename Slot, typename... Arguments>
absl::StatusOr<Tensor> Produce(const Context& context,
                               const mortise_runtime* runtime,
                               Slot mortise_runtime::*slot,
                               Arguments... arguments) {
  mortise_tensor* tensor = nullptr;
  MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
    return (runtime->*slot)(call, arguments..., &tensor);
  }));
  return Tensor(runtime, tensor);
}

}  // namespace

Tensor Tensor::Share(const mortise_runtime* runtime, mortise_tensor* handle) {
  if (handle) runtime->retain_tensor(handle);
  return {runtime, handle};
}

mortise_tensor_info Tensor::Describe() const {
  auto info = NewStruct<mortise_tensor_info>();
  if (get()) runtime()->describe_tensor(get(), &info);
  return info;
}

TensorType Tensor::type() const { return FromC(Describe().type); }

Place Tensor::place() const {
  return Place::Share(runtime(), Describe().place);
}

void* Tensor::PayloadOn(const Place& place) const {
  const mortise_tensor_info info = Describe();
  return info.place == place.get() ? info.payload : nullptr;
}

absl::StatusOr<size_t> Tensor::CountOf(DType dtype) const {
  const TensorType own = type();
  if (own.dtype != dtype) {
    return Error(MORTISE_INVALID_ARGUMENT, "cannot read ", ToString(own),
                 " as ", ToString(dtype));
  }
  // A ragged tensor has no count. The read then gives its device's own refusal.
  return ByteSize(own).ok() ? ElementCount(own.shape) : 0;
}

absl::Status Tensor::ReadBytes(const Context& context,
                               std::span<char> data) const {
  return Invoke(context, [&](mortise_call* call) {
    return runtime()->read_tensor(call, get(), data.data(), data.size());
  });
}

absl::StatusOr<Tensor> Tensor::CopyTo(const Context& context,
                                      const Place& place) const {
  return Produce(context, runtime(), &mortise_runtime::copy_tensor, get(),
                 place.get());
}

Place Place::Share(const mortise_runtime* runtime, mortise_place* handle) {
  if (handle) runtime->retain_place(handle);
  return {runtime, handle};
}

mortise_place_info Place::Describe() const {
  auto info = NewStruct<mortise_place_info>();
  runtime()->describe_place(get(), &info);
  return info;
}

std::string_view Place::name() const { return View(Describe().name); }

std::string_view Place::description() const {
  return View(Describe().description);
}

std::vector<Place> Place::components() const {
  const mortise_place_info info = Describe();
  std::vector<Place> components;
  for (uint64_t i = 0; i < info.component_count; ++i) {
    components.push_back(Share(runtime(), info.components[i]));
  }
  return components;
}

uint64_t Place::replica_count() const { return Describe().replica_count; }

absl::StatusOr<Tensor> Place::CreateFromBytes(const Context& context,
                                              const TensorType& type,
                                              std::string_view bytes) const {
  const mortise_tensor_type converted = ToC(type);
  return Produce(context, runtime(), &mortise_runtime::create_tensor, get(),
                 &converted, bytes.data(), bytes.size());
}

absl::StatusOr<Tensor> Place::Run(const Context& context, const Op& op,
                                  const std::vector<Tensor>& inputs) const {
  MORTISE_ASSIGN_OR_RETURN(auto outputs, Execute(context, op, inputs, 1));
  return std::move(outputs[0]);
}

absl::StatusOr<std::vector<Tensor>> Place::Execute(
    const Context& context, const Op& op, std::span<const Tensor> inputs,
    size_t output_count) const {
  return InvokeExecute(context, runtime(), runtime()->execute, get(), op,
                       inputs, output_count);
}

absl::Status Place::Synchronize(const Context& context) const {
  return Invoke(context, [&](mortise_call* call) {
    return runtime()->synchronize(call, get());
  });
}

absl::StatusOr<Tensor> Place::WrapPointer(const Context& context,
                                          const TensorType& type, void* payload,
                                          void (*release)(void*)) const {
  const mortise_tensor_type converted = ToC(type);
  return Produce(context, runtime(), &mortise_runtime::wrap, get(), &converted,
                 payload, release);
}

Tensor OpChain::operator()(std::string name, const std::vector<Tensor>& inputs,
                           std::vector<Attribute> attributes) {
  return std::move(
      Execute({std::move(name), std::move(attributes)}, inputs, 1)[0]);
}

std::vector<Tensor> OpChain::Execute(const Op& op,
                                     const std::vector<Tensor>& inputs,
                                     size_t output_count) {
  if (status_.ok()) {
    auto outputs = place_.Execute(context_, op, inputs, output_count);
    if (outputs.ok()) return *std::move(outputs);
    status_ = outputs.status();
  }
  return std::vector<Tensor>(output_count);
}

Tensor OpChain::Scalar(double value, DType dtype) {
  return (*this)(
      "Fill", {},
      {{"shape", Integers{}}, {"dtype", ToString(dtype)}, {"value", value}});
}

Tensor OpChain::Constant(const TensorType& type, std::string_view bytes) {
  if (!status_.ok()) return {};
  Place hardware = place_;
  while (!hardware.components().empty()) hardware = hardware.components()[0];
  Tensor value = Take(hardware.CreateFromBytes(context_, type, bytes));
  return hardware == place_ ? value : (*this)("Replicate", {value});
}

Tensor OpChain::Take(absl::StatusOr<Tensor> result) {
  status_.Update(result.status());
  return status_.ok() ? *std::move(result) : Tensor();
}

absl::StatusOr<Tensor> OpChain::Finish(Tensor result) const {
  if (!status_.ok()) return status_;
  return result;
}

}  // namespace mortise
