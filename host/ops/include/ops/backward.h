// What a gradient is written with.

#ifndef MORTISE_HOST_OPS_BACKWARD_H_
#define MORTISE_HOST_OPS_BACKWARD_H_

#include <string>
#include <vector>

#include "ops/inference.h"

namespace mortise {

// One use of an op, seen from its gradient. No dimension is unknown, unless the
// op is a collective.
struct Backward {
  OpChain& ops;
  const Op& op;  // With its attributes in their one form.
  const std::vector<Tensor>& x;
  const std::vector<Tensor>& y;
  size_t output;
  const Tensor& dy;
  size_t input;

  Shape shape(size_t of_input) const { return x[of_input].type().shape; }
  Shape output_shape() const { return y[output].type().shape; }
  template <typename T>
  const T& Get(std::string_view name) const {
    return *op.Find<T>(name);
  }
  // The op's attributes, less one and with others.
  std::vector<Attribute> Attributes(std::string_view without,
                                    std::vector<Attribute> with = {}) const;

  // In the dtype of the input.
  Tensor Scalar(double value) const;
  Tensor Reshape(const Tensor& tensor, const Shape& shape) const;
  Tensor Sum(const Tensor& tensor, Integers axes, int64_t keep_dims) const;
  // 0, 1, 2 ... as int64.
  Tensor Iota(int64_t count) const;
  // Sums a tensor of shape `whole` over where the input was broadcast to that.
  Tensor Unbroadcast(const Tensor& tensor, const Shape& whole) const;
};

// Runs the op's gradient, or if a dimension is not known yet, the op that
// DeferredGradient defines. `op` is complete. Null stands for zeros.
absl::StatusOr<Tensor> RunGradient(const Context& context, const Place& place,
                                   const OpDefinition& definition, const Op& op,
                                   const std::vector<Tensor>& x,
                                   const std::vector<Tensor>& y, size_t output,
                                   const Tensor& dy, size_t input);

// A gradient puts shapes into attributes, so it cannot run on a ragged tensor
// or on a traced one of unknown size. The op "Gradient/NAME" stands for it, and
// the host expands that once it has reached hardware, where all is known.
inline constexpr std::string_view kDeferredPrefix = "Gradient/";
OpDefinition DeferredGradient(const OpDefinition& forward);

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_BACKWARD_H_
