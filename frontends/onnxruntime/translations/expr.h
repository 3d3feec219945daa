// The type with which a translation is written, so that it reads as a formula:
//
//   return Where(x < 0, x.Apply("Expm1") * alpha, x);

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_EXPR_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_EXPR_H_

#include <initializer_list>
#include <limits>
#include <vector>

#include "ops/inference.h"
#include "tracing/call.h"

namespace mortise::onnx {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Gives float32 for a 16-bit float, and any other dtype as it is.
DType Wide(DType dtype);

class Expr;
using Exprs = std::vector<Expr>;

// A value, and the call on which further ops are run on it. A method runs no op
// where that would change nothing. An axis may count from the end. A bad axis
// or shape fails the run, so a translation need not check those that it hands
// to a method. An Expr with no value has no methods but its test as a bool.
class Expr : public Value {
 public:
  using Attributes = std::initializer_list<Attribute>;

  Expr() = default;
  Expr(Call& call, Value value) : Value(std::move(value)), call_(&call) {}

  Call& call() const { return *call_; }
  // Gives the same axis, counted from the start.
  int64_t Axis(int64_t axis) const;
  int64_t size(int64_t axis) const { return shape()[Axis(axis)]; }
  // Gives the product of the sizes from axis `begin` up to axis `end`.
  int64_t Span(int64_t begin, int64_t end = INT64_MAX) const;
  // Fails unless the rank is `wanted`.
  const Expr& OfRank(int64_t wanted) const;
  // Whether it is known to have one element, which is `number`.
  bool Is(double number) const;

  // These run an op whose first input is this value.
  Expr Apply(const char* op, Attributes attributes = {}) const;
  Expr With(const char* op, std::initializer_list<Value> others,
            Attributes attributes = {}) const;
  Exprs WithAll(size_t output_count, const char* op,
                std::initializer_list<Value> others,
                Attributes attributes = {}) const;

  // These make values of this one's dtype.
  Expr Scalar(double number) const;
  Expr Filled(const Shape& shape, double number) const;
  Expr Table(const Shape& shape, const std::vector<double>& numbers) const;
  // These make int64 vectors.
  Expr Indices(const Integers& elements) const;
  Expr Iota(int64_t count) const;

  Expr Cast(DType dtype) const;
  Expr Widened() const { return Cast(Wide(dtype())); }
  Expr Bitcast(DType dtype) const;

  Expr Reshape(const Shape& shape) const;
  Expr Flat() const { return Reshape({count()}); }
  // Puts the dimensions `parts` in the place of the axes from `begin` to `end`.
  Expr Regroup(int64_t begin, int64_t end, const Shape& parts) const;
  // Adds an axis of size 1, which has the number `axis` in the result.
  Expr Unsqueeze(int64_t axis) const;
  // Gives the elements a shape that is broadcast along one axis of `whole`.
  Expr Along(int64_t axis, const Expr& whole) const;
  Expr Transpose(const Integers& perm) const;
  Expr MoveAxis(int64_t from, int64_t to) const;
  Expr BroadcastTo(const Shape& shape) const;

  Expr Slice(int64_t axis, int64_t begin, int64_t size) const;
  // Gives one slice along `axis`, without that axis.
  Expr At(int64_t axis, int64_t index) const;
  Expr Gather(int64_t axis, const Value& indices) const;
  // Adds a margin of `number` before and after an axis. A negative one crops.
  Expr Margins(int64_t axis, int64_t before, int64_t after,
               double number = 0) const;

  // Runs Sum, Max or the like. With no axes it gives this value.
  Expr Reduce(const char* op, const Integers& axes, bool keep_dims) const;
  Expr MatMul(const Value& b, bool transpose_a = false,
              bool transpose_b = false) const;
  // Adds a vector along the last axis, unless `bias` has no value.
  Expr Biased(const Expr& bias) const;

  Expr Equals(const Value& other) const { return With("Equal", {other}); }
  Expr Equals(double number) const { return Equals(Scalar(number)); }
  Expr AtLeast(double least) const { return With("Maximum", {Scalar(least)}); }
  Expr AtMost(double most) const { return With("Minimum", {Scalar(most)}); }
  Expr Clamp(double low, double high) const {
    return AtLeast(low).AtMost(high);
  }

 private:
  Call* call_ = nullptr;
};

// `parts` must not be empty.
Expr Concat(const Exprs& parts, int64_t axis);
// Joins values of one shape along a new axis.
Expr Stack(Exprs parts, int64_t axis);

Expr Where(const Expr& condition, const Expr& a, const Expr& b);
Expr Where(const Expr& condition, double a, const Expr& b);
Expr Where(const Expr& condition, const Expr& a, double b);

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);  // Of bools.
Expr operator-(const Expr& x);

// A number takes the dtype of the other operand. Adding 0 runs no op, and
// neither does multiplying or dividing by 1.
Expr operator+(const Expr& a, double b);
Expr operator-(const Expr& a, double b);
Expr operator*(const Expr& a, double b);
Expr operator/(const Expr& a, double b);
Expr operator<(const Expr& a, double b);
Expr operator>(const Expr& a, double b);
Expr operator-(double a, const Expr& b);
Expr operator/(double a, const Expr& b);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_EXPR_H_
