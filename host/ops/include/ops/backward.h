// The tools with which an op's gradient is written.

#ifndef MORTISE_HOST_OPS_BACKWARD_H_
#define MORTISE_HOST_OPS_BACKWARD_H_

#include <string>
#include <vector>

#include "ops/formula.h"

namespace mortise {

// What a gradient function is given: one use of an op, with inputs `x` and
// outputs `y`, and the gradient `dy` of y[output]. The function returns what
// that adds to the gradient of x[input]. No dimension is unknown, unless the op
// is a collective.
struct Backward : Formula {
  const std::vector<Tensor>& y;
  size_t output;
  const Tensor& dy;
  size_t input;

  Term Out() const { return {ops, y[output]}; }
  Term Dy() const { return {ops, dy}; }
  Shape output_shape() const { return y[output].type().shape; }

  // Gives a scalar that has the dtype of x[input].
  Term Scalar(double value) const { return In(input).Scalar(value); }
  // Undoes broadcasting. x[input] was broadcast to the shape of `term`, which
  // is summed down to the shape of x[input].
  Term Unbroadcast(const Term& term) const;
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
