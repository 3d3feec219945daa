#include "kernels.h"

#include <algorithm>
#include <array>
#include <type_traits>

namespace mortise::cpu {
namespace {

// The type in which to do T's arithmetic: integers must wrap, not overflow.
template <typename T>
using Ring =
    typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                std::type_identity<T>>::type;

// The steps with which to go through `shape` as if it were broadcast to
// `whole`.
Shape BroadcastStrides(const Shape& shape, const Shape& whole) {
  Shape strides(whole.size(), 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t dimension = shape[shape.size() - back];
    if (dimension != 1) strides[whole.size() - back] = stride;
    stride *= dimension;
  }
  return strides;
}

// Goes through a shape one innermost row at a time, keeping the position in two
// tensors that are broadcast to it.
class Rows {
 public:
  Rows(Shape whole, const Shape& a, const Shape& b) : shape_(std::move(whole)) {
    if (shape_.empty()) shape_.push_back(1);
    strides_ = {BroadcastStrides(a, shape_), BroadcastStrides(b, shape_)};
  }

  int64_t length() const { return shape_.back(); }
  int64_t step(int tensor) const { return strides_[tensor].back(); }

  // Calls visit(start in the whole, start in a, start in b).
  template <typename Visit>
  void ForEach(Visit visit) const {
    const int64_t count = ElementCount(shape_);
    Shape index(shape_.size(), 0);
    int64_t a = 0;
    int64_t b = 0;
    for (int64_t start = 0; start < count; start += length()) {
      visit(start, a, b);
      for (size_t axis = shape_.size() - 1; axis-- > 0;) {
        const int64_t move =
            ++index[axis] < shape_[axis] ? 1 : 1 - shape_[axis];
        a += move * strides_[0][axis];
        b += move * strides_[1][axis];
        if (index[axis] < shape_[axis]) break;
        index[axis] = 0;
      }
    }
  }

 private:
  Shape shape_;
  std::array<Shape, 2> strides_;
};

template <typename T, typename Function>
Computation Elementwise(const Signature& signature, Function function) {
  const Rows rows(signature.outputs[0].shape, signature.inputs[0].shape,
                  signature.inputs[1].shape);
  return
      [=](const Context&, std::span<const void* const> inputs, void* output) {
        const auto* a = static_cast<const T*>(inputs[0]);
        const auto* b = static_cast<const T*>(inputs[1]);
        const int64_t length = rows.length();
        const int64_t step_a = rows.step(0);
        const int64_t step_b = rows.step(1);
        rows.ForEach([&](int64_t start, int64_t in_a, int64_t in_b) {
          T* row = static_cast<T*>(output) + start;
          for (int64_t i = 0; i < length; ++i) {
            row[i] = function(a[in_a + i * step_a], b[in_b + i * step_b]);
          }
        });
        return absl::OkStatus();
      };
}

template <typename T>
Computation Div(const Signature& signature) {
  if constexpr (std::is_floating_point_v<T>) {
    return Elementwise<T>(signature, std::divides<T>());
  } else {
    // The lowest integer divided by -1 would trap.
    const Computation divide = Elementwise<T>(signature, [](T a, T b) {
      return b == -1 ? static_cast<T>(-static_cast<Ring<T>>(a)) : a / b;
    });
    const int64_t used = ElementCount(signature.outputs[0].shape) == 0
                             ? 0
                             : ElementCount(signature.inputs[1].shape);
    return [=](const Context& context, std::span<const void* const> inputs,
               void* output) {
      const auto* divisors = static_cast<const T*>(inputs[1]);
      const T* zero = std::find(divisors, divisors + used, 0);
      if (zero == divisors + used) return divide(context, inputs, output);
      return Error(MORTISE_INVALID_ARGUMENT, "element ", zero - divisors,
                   " of the divisor is zero");
    };
  }
}

template <typename T>
Computation MatMul(const Signature& signature, bool flip_a, bool flip_b) {
  const int64_t m = signature.outputs[0].shape[0];
  const int64_t n = signature.outputs[0].shape[1];
  const int64_t k = signature.inputs[0].shape[flip_a ? 0 : 1];
  return [=](const Context& context, std::span<const void* const> inputs,
             void* output) -> absl::Status {
    const auto* a = static_cast<const T*>(inputs[0]);
    const auto* b = static_cast<const T*>(inputs[1]);
    for (int64_t i = 0; n > 0 && i < m; ++i) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      T* row = static_cast<T*>(output) + i * n;
      std::fill_n(row, n, T{});
      for (int64_t p = 0; p < k; ++p) {
        const T factor = flip_a ? a[p * m + i] : a[i * k + p];
        for (int64_t j = 0; j < n; ++j) {
          row[j] += factor * (flip_b ? b[j * k + p] : b[p * n + j]);
        }
      }
    }
    return absl::OkStatus();
  };
}

template <typename T>
Computation Sum(const Signature& signature, const std::vector<int64_t>& axes) {
  // A float32 total would stop growing at 2^24 ones.
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  const Shape& shape = signature.inputs[0].shape;
  Shape kept = shape;
  for (const int64_t axis : axes) kept[axis] = 1;
  const Rows rows(shape, kept, {});
  const int64_t count = ElementCount(kept);
  return
      [=](const Context&, std::span<const void* const> inputs, void* output) {
        const auto* input = static_cast<const T*>(inputs[0]);
        std::vector<Total> totals(count);
        const int64_t length = rows.length();
        const int64_t step = rows.step(0);
        rows.ForEach([&](int64_t start, int64_t total, int64_t) {
          for (int64_t i = 0; i < length; ++i) {
            totals[total + i * step] += input[start + i];
          }
        });
        std::copy(totals.begin(), totals.end(), static_cast<T*>(output));
        return absl::OkStatus();
      };
}

// Empty if there is no such kernel.
template <typename T>
Computation PlanFor(const Signature& signature) {
  const Op& op = signature.op;
  const auto is = [&](std::string_view name, size_t inputs, size_t attributes) {
    return op.name == name && signature.inputs.size() == inputs &&
           op.attributes.size() == attributes;
  };
  using R = Ring<T>;
  if (is("Add", 2, 0)) return Elementwise<R>(signature, std::plus<R>());
  if (is("Mul", 2, 0)) return Elementwise<R>(signature, std::multiplies<R>());
  if (is("Div", 2, 0)) return Div<T>(signature);
  // Only NaN differs from itself.
  if (is("Minimum", 2, 0)) {
    return Elementwise<T>(signature,
                          [](T a, T b) { return b < a || b != b ? b : a; });
  }
  if (is("Maximum", 2, 0)) {
    return Elementwise<T>(signature,
                          [](T a, T b) { return b > a || b != b ? b : a; });
  }
  const auto* flip_a = op.Find<int64_t>("transpose_a");
  const auto* flip_b = op.Find<int64_t>("transpose_b");
  if (is("MatMul", 2, 2) && flip_a && flip_b) {
    return MatMul<R>(signature, *flip_a != 0, *flip_b != 0);
  }
  const auto* axes = op.Find<std::vector<int64_t>>("axes");
  if (is("Sum", 1, 2) && axes && op.Find<int64_t>("keep_dims")) {
    return Sum<R>(signature, *axes);
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<Computation> Plan(const Signature& signature) {
  const DType dtype =
      signature.outputs.size() == 1 ? signature.outputs[0].dtype : DType{};
  Computation planned;
  if (dtype == kFloat32) planned = PlanFor<float>(signature);
  if (dtype == kFloat64) planned = PlanFor<double>(signature);
  if (dtype == kInt32) planned = PlanFor<int32_t>(signature);
  if (dtype == kInt64) planned = PlanFor<int64_t>(signature);
  if (planned) return planned;
  return Error(MORTISE_UNIMPLEMENTED, "there is no kernel for ",
               Quote(signature.op.name), " on ", ToString(dtype),
               " with these attributes");
}

}  // namespace mortise::cpu
