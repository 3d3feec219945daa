// Takes each op from the runtime's table to its place, checking it on the way.

#ifndef MORTISE_HOST_RUNTIME_EXECUTE_H_
#define MORTISE_HOST_RUNTIME_EXECUTE_H_

#include <vector>

#include "mortise/model.h"
#include "runtime/place.h"

namespace mortise::host {

// Runs an op or a function, as a user has asked for it.
absl::Status Execute(const Context& context, mortise_place& place,
                     const mortise_op& op, Inputs inputs,
                     std::span<Tensor> outputs);

absl::Status ExecuteAndRecord(const Context& context, mortise_place& place,
                              const Task& task);

// Runs an op, and records it on the tapes that watch its inputs.
inline absl::Status Dispatch(const Context& context, mortise_place& place,
                             const Task& task) {
  for (const mortise_tensor* input : task.inputs) {
    if (!input->marks.empty()) return ExecuteAndRecord(context, place, task);
  }
  return place.Execute(context, task);
}

absl::StatusOr<size_t> CountOutputs(const mortise_place& place,
                                    std::string_view name);

// Refuses a tensor from elsewhere in a trace, and a traced one elsewhere.
absl::Status CheckMixing(const mortise_place& place,
                         const mortise_tensor* tensor);

absl::Status CheckCount(size_t given, size_t wanted, std::string_view noun);

// Calls a user's code.
absl::StatusOr<std::vector<Tensor>> RunBody(const Context& context,
                                            const mortise_body& body,
                                            const Place& place,
                                            const std::vector<Tensor>& inputs);

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_EXECUTE_H_
