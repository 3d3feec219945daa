// Ops that make a tensor from a few numbers, or a pattern from positions.

#include <cmath>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

Expr ConstantOfShape(const Use& u) {
  const Integers sizes = u.call().IntegersOf(u[0]);
  const Shape shape(sizes.begin(), sizes.end());
  const auto* given = u.node().Find<TensorAttribute>("value");
  const Expr value =
      Expr(u.call(), given ? Value(given->array) : Call::Scalar(0, kFloat32))
          .Reshape({});
  // Fill takes a double, which does not hold every int64.
  const double number = value.known()->Get(0);
  return IsFloat(value.dtype()) || std::abs(number) < 0x1p53
             ? value.Filled(shape, number)
             : value.BroadcastTo(shape);
}

Expr Range(const Use& u) {
  Call& call = u.call();
  const Expr start = u[0].Reshape({}), delta = u[2].Reshape({});
  const double step = call.NumberOf(u[2]);
  u.Require(step != 0, "delta must not be 0");
  double distance = call.NumberOf(u[1]) - call.NumberOf(u[0]);
  if (int64_t exact = 0;
      !IsFloat(start.dtype()) &&
      !__builtin_sub_overflow(call.IntegerOf(u[1]), call.IntegerOf(u[0]),
                              &exact)) {
    distance = static_cast<double>(exact);
  }
  const double count = std::ceil(distance / step);
  u.Require(count < 0x1p53, "the range is too long, or is not a number");
  const DType dtype = Wide(start.dtype());
  Expr y = start.Iota(count > 0 ? static_cast<int64_t>(count) : 0).Cast(dtype);
  if (step != 1) y = y * delta.Cast(dtype);
  if (!start.Is(0)) y = y + start.Cast(dtype);
  return y.Cast(start.dtype());
}

// Gives each element's column less its row, for the last two axes of x.
Expr Diagonals(const Expr& x) {
  return x.Iota(x.size(-1)) - x.Iota(x.size(-2)).Unsqueeze(1);
}

Expr EyeLike(const Use& u) {
  return Diagonals(u[0].OfRank(2))
      .Equals(u[0].Indices({u.Integer("k")}))
      .Cast(u.output_dtype());
}

Expr Trilu(const Use& u) {
  const Expr diagonals = Diagonals(u[0]);
  const Expr k = u.has(1) ? u[1].Reshape({}) : diagonals.Scalar(0);
  return Where(u.Flag("upper", true) ? k <= diagonals : diagonals <= k, u[0],
               0);
}

Expr OneHot(const Use& u) {
  const double depth = std::trunc(u.call().NumberOf(u[1]));
  u.Require(depth > 0 && depth < 0x1p53, "depth is out of range");
  const int64_t axis = u.Integer("axis", -1);
  const Expr given = u[0].Cast(kInt64).Unsqueeze(axis);
  const Expr index = Where(given < 0, given + depth, given);
  const Expr values = u[2].Reshape({2});
  return Where(index.Equals(index.Iota(std::llround(depth)).Along(axis, index)),
               values.At(0, 1), values.At(0, 0));
}

}  // namespace

void AddGenerators(Table& table) {
  table.Add("ConstantOfShape", 9, 25, ConstantOfShape).Takes("value").Carried();
  table.Add("Range", 11, 27, Range).Takes("stash_type=1");
  table.Add("EyeLike", 9, 22, EyeLike).Takes("dtype k").Carried();
  table.Add("Trilu", 14, 14, Trilu).Takes("upper").Carried();
  table.Add("OneHot", 9, 28, OneHot).Takes("axis");
}

}  // namespace mortise::onnx
