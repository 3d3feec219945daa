// Reductions, running totals, and the search for the greatest or least.

#include "translations/integers.h"
#include "translations/table.h"

namespace mortise::onnx {
namespace {

Integers ReducedAxes(const Use& u) {
  const Integers axes = u.ListOrInput("axes", 1);
  return axes.empty() && !u.Flag("noop_with_empty_axes")
             ? Ascending(0, u.call()[0].rank())
             : axes;
}

Expr Reduced(const Use& u, const char* op, const Expr& x) {
  return x.Reduce(op, ReducedAxes(u), u.Flag("keepdims", true));
}

// Also for bools, which Max and Min do not take.
Expr ReducedInOrder(const Use& u, const char* op) {
  const Expr x = u[0];
  return Reduced(u, op, x.dtype() == kBool ? x.Cast(kUInt8) : x)
      .Cast(x.dtype());
}

// Gives the input as floats. The entry is Widened, so the result is cast back.
Expr RealInput(const Use& u) {
  return IsFloat(u[0].dtype()) ? u[0] : u[0].Cast(kFloat64);
}

Expr ReduceLogSumExp(const Use& u) {
  const Expr x = RealInput(u);
  const Expr most = x.Reduce("Max", ReducedAxes(u), true);
  const Expr shift = Where(most.Apply("Abs") < kInfinity, most, 0);
  const Expr y = Reduced(u, "Sum", (x - shift).Apply("Exp")).Apply("Log");
  return y + shift.Reshape(y.shape());
}

Expr IndexOfGreatest(const Use& u, const Expr& x) {
  const int64_t axis = x.Axis(u.Integer("axis"));
  const Expr y = u.Flag("select_last_index")
                     ? static_cast<double>(x.size(axis) - 1) -
                           x.Apply("Reverse", {{"axes", Integers{axis}}})
                               .Apply("ArgMax", {{"axis", axis}})
                     : x.Apply("ArgMax", {{"axis", axis}});
  return u.Flag("keepdims", true) ? y.Unsqueeze(axis) : y;
}

Exprs TopK(const Use& u) {
  const ElementType type = u.node().inputs[0].type;
  const int64_t axis = u.Integer("axis", -1);
  const int64_t k = u.has(1) ? u.call().IntegerOf(u[1]) : u.Integer("k");
  const Exprs y =
      InSignedOrder(u[0], type)
          .MoveAxis(axis, -1)
          .WithAll(2, "TopK", {},
                   {{"k", k}, {"smallest", int64_t{!u.Flag("largest", true)}}});
  return {InSignedOrder(y[0].MoveAxis(-1, axis), type),
          y[1].MoveAxis(-1, axis)};
}

Expr CumSum(const Use& u) {
  return u[0].Apply("CumSum", {{"axis", u.call().IntegerOf(u[1])},
                               {"exclusive", int64_t{u.Flag("exclusive")}},
                               {"reverse", int64_t{u.Flag("reverse")}}});
}

// Each step doubles the number of elements that a product covers.
Expr CumProd(const Use& u) {
  Expr y = u[0];
  const int64_t axis = u.call().IntegerOf(u[1]);
  const int64_t sense = u.Flag("reverse") ? -1 : 1;
  const auto shifted = [&](int64_t by) {
    return y.Margins(axis, by * sense, -by * sense, 1);
  };
  if (u.Flag("exclusive")) y = shifted(1);
  for (int64_t by = 1; by < y.size(axis); by *= 2) y = y * shifted(by);
  return y;
}

Expr ReduceSum(const Use& u) { return Reduced(u, "Sum", u[0]); }

Expr ReduceProd(const Use& u) { return Reduced(u, "Prod", u[0]); }

Expr ReduceMean(const Use& u) { return Reduced(u, "Mean", u[0]); }

Expr ReduceMax(const Use& u) { return ReducedInOrder(u, "Max"); }

Expr ReduceMin(const Use& u) { return ReducedInOrder(u, "Min"); }

Expr ReduceL1(const Use& u) { return Reduced(u, "Sum", u[0].Apply("Abs")); }

Expr ReduceSumSquare(const Use& u) { return Reduced(u, "Sum", u[0] * u[0]); }

Expr ReduceL2(const Use& u) {
  const Expr x = RealInput(u);
  return Reduced(u, "Sum", x * x).Apply("Sqrt");
}

Expr ReduceLogSum(const Use& u) {
  return Reduced(u, "Sum", RealInput(u)).Apply("Log");
}

Expr ArgMax(const Use& u) { return IndexOfGreatest(u, u[0]); }

Expr ArgMin(const Use& u) {
  return IndexOfGreatest(u, IsFloat(u[0].dtype()) ? -u[0] : Complement(u[0]));
}

}  // namespace

void AddReductions(Table& table) {
  constexpr const char* kAxes = "axes keepdims noop_with_empty_axes";
  table.Add("ReduceSum", 1, 13, ReduceSum).Takes(kAxes).Carried();
  table.Add("ReduceProd", 1, 18, ReduceProd).Takes(kAxes).Carried();
  table.Add("ReduceMean", 1, 18, ReduceMean).Takes(kAxes);
  table.Add("ReduceMax", 1, 20, ReduceMax).Takes(kAxes);
  table.Add("ReduceMin", 1, 20, ReduceMin).Takes(kAxes);
  table.Add("ReduceL1", 1, 18, ReduceL1).Takes(kAxes);
  table.Add("ReduceSumSquare", 1, 18, ReduceSumSquare).Takes(kAxes).Widened();
  table.Add("ReduceL2", 1, 18, ReduceL2).Takes(kAxes).Widened();
  table.Add("ReduceLogSum", 1, 28, ReduceLogSum).Takes(kAxes).Widened();
  table.Add("ReduceLogSumExp", 1, 28, ReduceLogSumExp).Takes(kAxes).Widened();

  table.Add("ArgMax", 1, 13, ArgMax).Takes("axis keepdims select_last_index");
  table.Add("ArgMin", 1, 13, ArgMin).Takes("axis keepdims select_last_index");
  // Without `sorted` the order is left open, so a sorted one serves.
  table.Add("TopK", 1, 24, TopK).Takes("axis k largest sorted").Carried();
  table.Add("CumSum", 11, 14, CumSum).Takes("exclusive reverse").Carried();
  table.Add("CumProd", 26, 26, CumProd)
      .Takes("exclusive reverse")
      .Carried()
      .Widened();
}

}  // namespace mortise::onnx
