// Tensors as the C arrays that the runtime and composite tables take.

#ifndef MORTISE_SDK_INTERNAL_TENSOR_ARRAYS_H_
#define MORTISE_SDK_INTERNAL_TENSOR_ARRAYS_H_

#include <span>
#include <vector>

#include "internal/conversions.h"
#include "mortise/sdk/tensor.h"

namespace mortise {

// The handles are borrowed: they are valid for as long as `tensors` are.
inline std::vector<mortise_tensor*> HandlesOf(std::span<const Tensor> tensors) {
  std::vector<mortise_tensor*> handles;
  handles.reserve(tensors.size());
  for (const Tensor& tensor : tensors) handles.push_back(tensor.get());
  return handles;
}

// Wraps each handle in a Tensor, which takes over the caller's reference.
inline std::vector<Tensor> Adopt(const mortise_runtime* runtime,
                                 std::span<mortise_tensor* const> handles) {
  std::vector<Tensor> tensors;
  tensors.reserve(handles.size());
  for (mortise_tensor* handle : handles) tensors.emplace_back(runtime, handle);
  return tensors;
}

// Calls execute(call, target, op, inputs, count, outputs, count).
template <typename Slot, typename Target>
absl::StatusOr<std::vector<Tensor>> InvokeExecute(
    const Context& context, const mortise_runtime* runtime, Slot execute,
    Target* target, const Op& op, std::span<const Tensor> inputs,
    size_t output_count) {
  const OpInC c_op(op);
  absl::InlinedVector<mortise_tensor*, 4> c_inputs;
  for (const Tensor& input : inputs) c_inputs.push_back(input.get());
  absl::InlinedVector<mortise_tensor*, 4> c_outputs(output_count);
  MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
    return execute(call, target, c_op.get(), c_inputs.data(), c_inputs.size(),
                   c_outputs.data(), c_outputs.size());
  }));
  return Adopt(runtime, {c_outputs.data(), c_outputs.size()});
}

}  // namespace mortise

#endif  // MORTISE_SDK_INTERNAL_TENSOR_ARRAYS_H_
