// The tools with which an op's gradient is written.

#ifndef MORTISE_HOST_OPS_BACKWARD_H_
#define MORTISE_HOST_OPS_BACKWARD_H_

#include <cassert>
#include <string>
#include <vector>

#include "ops/inference.h"

namespace mortise {

// What a gradient function is given: one use of an op, with inputs `x` and
// outputs `y`, and the gradient `dy` of y[output]. The function returns what
// that adds to the gradient of x[input]. No dimension is unknown, unless the op
// is a collective.
struct Backward {
  OpChain& ops;
  const Op& op;  // Its attributes are in canonical form.
  const std::vector<Tensor>& x;
  const std::vector<Tensor>& y;
  size_t output;
  const Tensor& dy;
  size_t input;

  Shape shape(size_t of_input) const { return x[of_input].type().shape; }
  Shape output_shape() const { return y[output].type().shape; }
  // Gives an attribute. The op must have it, with this type.
  template <typename T>
  const T& Get(std::string_view name) const {
    const T* value = op.Find<T>(name);
    assert(value);
    return *value;
  }
  // Gives the op's attributes, leaving out the one named `without` and adding
  // those of `with`.
  std::vector<Attribute> Attributes(std::string_view without,
                                    std::vector<Attribute> with = {}) const;

  // Gives a scalar that has the dtype of x[input].
  Tensor Scalar(double value) const;
  Tensor Reshape(const Tensor& tensor, const Shape& shape) const;
  Tensor Sum(const Tensor& tensor, Integers axes, int64_t keep_dims) const;
  // Gives the int64 vector 0, 1, 2 and so on.
  Tensor Iota(int64_t count) const;
  // Undoes broadcasting. `tensor` has the shape `whole`, to which x[input] was
  // broadcast. The result is summed down to the shape of x[input].
  Tensor Unbroadcast(const Tensor& tensor, const Shape& whole) const;
};

// Runs the op's gradient function. If a dimension is not known yet, it runs the
// op that DeferredGradient defines instead. `op` must be complete. A null
// result stands for zeros.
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
