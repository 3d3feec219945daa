#include "suites/device/products.h"

#include <algorithm>

namespace mortise::conformance {
namespace {

double CountOf(const TensorType& type) {
  return static_cast<double>(ElementCount(type.shape));
}

// The size of the axis that lies `back` places from the end.
double SizeFromEnd(const TensorType& type, size_t back) {
  return static_cast<double>(type.shape[type.shape.size() - back]);
}

// Each element of the convolution's result meets one output channel's filter.
double Convolving(const TensorType& result, const TensorType& filter) {
  return CountOf(result) * CountOf(filter) /
         std::max(SizeFromEnd(filter, 1), 1.0);
}

}  // namespace

std::optional<double> MultiplyAdds(const Signature& signature) {
  const auto& [op, x, y] = signature;
  std::string_view name = op.name;
  if (name.starts_with("GroupedConv")) name.remove_prefix(sizeof "Grouped" - 1);
  if (name == "Conv2D") return Convolving(y[0], x[1]);
  if (name == "Conv2DBackpropInput") return Convolving(x[1], x[0]);
  if (name == "Conv2DBackpropFilter") return Convolving(x[1], y[0]);
  if (name == "MatMul") {
    return CountOf(y[0]) *
           SizeFromEnd(x[0], *op.Find<int64_t>("transpose_a") ? 2 : 1);
  }
  if (name == "IntegerMatMul" || name == "BlockQuantizedMatMul") {
    return CountOf(y[0]) * SizeFromEnd(x[0], 1);
  }
  if (name == "Attention") {
    return (CountOf(x[0]) + CountOf(y[0])) * SizeFromEnd(x[1], 2);
  }
  return std::nullopt;
}

}  // namespace mortise::conformance
