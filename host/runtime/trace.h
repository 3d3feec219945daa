// Tracing: a place that records ops and computes nothing.

#ifndef MORTISE_HOST_RUNTIME_TRACE_H_
#define MORTISE_HOST_RUNTIME_TRACE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "runtime/function.h"

namespace mortise::host {

// A special device that computes nothing. A function's body is run on it once,
// and it records each op as a step of a Program. Thread-safe.
class TracePlace final : public mortise_place {
 public:
  using TracedBody = absl::FunctionRef<absl::StatusOr<std::vector<Tensor>>(
      const Place& trace, const std::vector<Tensor>& inputs)>;

  // Runs `body` on a new trace, with inputs of these types, and gives the
  // result.
  static absl::StatusOr<Program> Trace(const std::shared_ptr<Core>& core,
                                       const std::string& function,
                                       const std::vector<TensorType>& inputs,
                                       TracedBody body);

  // Makes a constant of a tensor that is on hardware.
  absl::StatusOr<Tensor> Capture(const Tensor& tensor);
  absl::StatusOr<Tensor> ReadVariable(const Variable& variable);
  absl::Status AssignVariable(const Variable& variable, Tensor value);

  absl::StatusOr<Tensor> Create(const Context& context, TensorType type,
                                std::string_view bytes) override;
  absl::Status Read(const Context& context, const Tensor& tensor,
                    std::span<char> bytes) override;
  absl::StatusOr<Tensor> ToHardware(const Context& context,
                                    const Tensor& tensor) override;
  void Free(mortise_tensor&) override {}
  absl::Status Execute(const Context& context, const Task& task) override;
  absl::Status Synchronize(const Context&) override { return absl::OkStatus(); }

 private:
  // What a variable holds at this point of the function.
  struct Current {
    Tensor value;
    bool assigned = false;
  };

  TracePlace(std::shared_ptr<Core> owner, const std::string& function);

  absl::Status CheckOpen() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Makes a tensor that stands for a new slot of the program.
  Tensor NewValue(const TensorType& type) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Ends the trace, and lets go of the tensors that would keep it alive.
  Program Close();

  Mutex mutex_;
  bool open_ ABSL_GUARDED_BY(mutex_) = true;
  Program program_ ABSL_GUARDED_BY(mutex_);
  std::map<Variable, Current> variables_ ABSL_GUARDED_BY(mutex_);
  // The variables that were assigned, in the order of their first assignments.
  std::vector<Variable> assigned_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_TRACE_H_
