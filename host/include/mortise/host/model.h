// Functions, variables and gradients in C++. The comments of mortise/model.h
// give the meaning of each. All are thread-safe.

#ifndef MORTISE_HOST_MODEL_H_
#define MORTISE_HOST_MODEL_H_

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/host/host.h"
#include "mortise/model.h"

namespace mortise {

// Computes outputs from inputs. If `ops` has failed, so has the body.
using Body = absl::FunctionRef<std::vector<Tensor>(
    OpChain& ops, const std::vector<Tensor>& inputs)>;

// While it lasts, its name is an op. It may also have an empty name.
class Function {
 public:
  static absl::StatusOr<Function> Trace(const Context& context,
                                        const Host& host, std::string_view name,
                                        const std::vector<TensorType>& inputs,
                                        size_t output_count, Body body);

  // For a body: makes a constant of a tensor that is on hardware.
  static absl::StatusOr<Tensor> Capture(const Place& trace,
                                        const Tensor& tensor);

  // `donated` is empty, or has a value such as MORTISE_DONATE for each input.
  absl::StatusOr<std::vector<Tensor>> Call(
      const Context& context, const Place& place,
      std::span<const Tensor> inputs,
      std::span<const uint8_t> donated = {}) const;

  mortise_function* get() const { return function_.get(); }

 private:
  Function(mortise_function* function, size_t output_count)
      : function_(function, {mortise_function_release}),
        output_count_(output_count) {}

  Handle<mortise_function> function_;
  size_t output_count_;
};

// Copies are the same variable.
class Variable {
 public:
  static absl::StatusOr<Variable> Create(const Tensor& value);

  absl::StatusOr<Tensor> Read(const Place& place) const;
  absl::Status Assign(const Context& context, const Tensor& value) const;

 private:
  explicit Variable(mortise_variable* variable)
      : variable_(variable, mortise_variable_release) {}

  std::shared_ptr<mortise_variable> variable_;
};

class Tape {
 public:
  static absl::StatusOr<Tape> Create();

  absl::StatusOr<Tensor> Watch(const Tensor& tensor) const;
  absl::StatusOr<std::vector<Tensor>> Gradient(
      const Context& context, const Tensor& target,
      const std::vector<Tensor>& sources, const Tensor& weights = {}) const;

 private:
  explicit Tape(mortise_tape* tape) : tape_(tape, {mortise_tape_release}) {}

  Handle<mortise_tape> tape_;
};

// Gives the largest error, if that is within the tolerance.
absl::StatusOr<double> CheckGradient(const Context& context, const Place& place,
                                     const std::vector<Tensor>& inputs,
                                     size_t output_count, Body body,
                                     double tolerance = 1e-6);

}  // namespace mortise

#endif  // MORTISE_HOST_MODEL_H_
