// The element-wise ops, each as an expression of OpenCL C.

#ifndef MORTISE_PLUGINS_OPENCL_ELEMENTWISE_H_
#define MORTISE_PLUGINS_OPENCL_ELEMENTWISE_H_

#include <span>
#include <string>
#include <string_view>

#include "mortise/sdk/op.h"

namespace mortise::opencl {

struct Formula {
  std::string_view op;
  int dtypes;  // A set, as in recipe.h.
  // Its value is that of an output element. `a` is an element of the first
  // input, and `b` of the second, if there is one. Both have the type T.
  std::string_view expression;
  // If the op has an integer attribute: its name, and the value that this
  // formula serves.
  std::string_view attribute{};
  int64_t value = 0;
  bool divides = false;  // The kernel must refuse an integer zero as `b`.
};

// Plan.op is an index into these.
std::span<const Formula> Formulas();

// The source of the macro FORMULAS, for the program that computes on `dtype`.
// It has a `case` for each formula.
std::string FormulasSource(DType dtype);

}  // namespace mortise::opencl

#endif  // MORTISE_PLUGINS_OPENCL_ELEMENTWISE_H_
