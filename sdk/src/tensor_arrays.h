// Tensors as the C arrays that the runtime and composite tables take.

#ifndef MORTISE_SDK_SRC_TENSOR_ARRAYS_H_
#define MORTISE_SDK_SRC_TENSOR_ARRAYS_H_

#include <span>
#include <vector>

#include "mortise/sdk/tensor.h"

namespace mortise {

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
  std::vector<Tensor> outputs;
  outputs.reserve(output_count);
  for (mortise_tensor* output : c_outputs)
    outputs.emplace_back(runtime, output);
  return outputs;
}

}  // namespace mortise

#endif  // MORTISE_SDK_SRC_TENSOR_ARRAYS_H_
