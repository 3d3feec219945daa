// Functions of one element, other than the activations.

#include <numbers>

#include "translations/integers.h"
#include "translations/table.h"

namespace mortise::onnx {
namespace {

// For an op that has the same name and meaning in Mortise.
Expr SameUnary(const Use& u) { return u[0].Apply(u.node().op.c_str()); }

bool IsOfIntegers(const Node& node) { return !IsFloat(node.inputs[0].dtype()); }

// Gives `size`, which is not negative, with the sign of x. A zero stays itself.
Expr SignedAs(const Expr& x, const Expr& size) {
  return Where(x.Equals(0), x, Where(x < 0, -size, size));
}

// Gives the angle whose tangent is `rise` / `run`. Neither is negative.
Expr Angle(const Expr& rise, const Expr& run) {
  const Expr steep = run < rise;
  const Expr slope = Where(steep, run / rise, rise / run);
  // The first guess is within 0.005, and each step cubes the error.
  Expr y = slope / (slope * slope * 0.28 + 1);
  for (int step = 0; step < 2; ++step) {
    const Expr sin = y.Apply("Sin"), cos = y.Apply("Cos");
    y = y - (sin - slope * cos) / (cos + slope * sin);
  }
  return Where(steep, std::numbers::pi / 2 - y, y);
}

// Gives the cosine that goes with a sine.
Expr OtherSide(const Expr& x) { return ((1 - x) * (x + 1)).Apply("Sqrt"); }

Expr Acos(const Use& u) {
  const Expr x = u[0], y = Angle(OtherSide(x), x.Apply("Abs"));
  return Where(x < 0, std::numbers::pi - y, y);
}

// Gives Exp(x) / 2, which is finite a little further than Exp(x).
Expr HalfExp(const Expr& x) {
  const Expr root = (x / 2).Apply("Exp");
  return root / 2 * root;
}

Expr Sinh(const Use& u) {
  const Expr x = u[0], size = x.Apply("Abs");
  const Expr small = (x.Apply("Expm1") - (-x).Apply("Expm1")) / 2;
  return Where(size > 20, SignedAs(x, HalfExp(size)), small);
}

// Beyond this, x * x + 1 is x * x even in float64.
constexpr double kHuge = 1e9;

Expr Asinh(const Use& u) {
  const Expr x = u[0].Apply("Abs"), square = x * x;
  const Expr y = (x + square / ((square + 1).Apply("Sqrt") + 1)).Apply("Log1p");
  return SignedAs(u[0],
                  Where(x > kHuge, x.Apply("Log") + std::numbers::ln2, y));
}

Expr Acosh(const Use& u) {
  const Expr x = u[0], less = x - 1;
  const Expr y =
      (less + less.Apply("Sqrt") * (x + 1).Apply("Sqrt")).Apply("Log1p");
  return Where(x > kHuge, x.Apply("Log") + std::numbers::ln2, y);
}

Expr Sign(const Use& u) {
  const Expr x = u[0];
  if (IsCarriedUnsigned(u.node().inputs[0].type)) {
    return x.Cast(kBool).Cast(x.dtype());
  }
  return Where(x > 0, 1, Where(x < 0, -1, x));
}

Expr IsInf(const Use& u) {
  const Expr x = u[0];
  const bool positive = u.Flag("detect_positive", true);
  const bool negative = u.Flag("detect_negative", true);
  if (positive && negative) return x.Apply("Abs").Equals(kInfinity);
  if (!positive && !negative) return x < -kInfinity;
  return x.Equals(positive ? kInfinity : -kInfinity);
}

Expr Abs(const Use& u) {
  return IsCarriedUnsigned(u.node().inputs[0].type) ? u[0] : SameUnary(u);
}

Expr Reciprocal(const Use& u) { return 1 / u[0]; }

Expr IsNan(const Use& u) { return u[0].With("NotEqual", {u[0]}); }

Expr Tan(const Use& u) { return u[0].Apply("Sin") / u[0].Apply("Cos"); }

Expr Asin(const Use& u) {
  return SignedAs(u[0], Angle(u[0].Apply("Abs"), OtherSide(u[0])));
}

Expr Atan(const Use& u) {
  return SignedAs(u[0], Angle(u[0].Apply("Abs"), u[0].Scalar(1)));
}

Expr Cosh(const Use& u) { return HalfExp(u[0]) + HalfExp(-u[0]); }

Expr Atanh(const Use& u) {
  return (u[0].Apply("Log1p") - (-u[0]).Apply("Log1p")) / 2;
}

}  // namespace

void AddFunctions(Table& table) {
  table.Add("Abs", 6, 13, Abs).Carried();
  table.Add("Neg", 6, 13, SameUnary);
  table.Add("Not", 1, 1, SameUnary);
  table.Add("Floor", 6, 13, SameUnary);
  table.Add("Ceil", 6, 13, SameUnary);
  table.Add("Round", 11, 22, SameUnary);
  table.Add("Exp", 6, 13, SameUnary);
  table.Add("Log", 6, 13, SameUnary);
  table.Add("Sqrt", 6, 13, SameUnary);
  table.Add("Sin", 7, 22, SameUnary);
  table.Add("Cos", 7, 22, SameUnary);
  table.Add("Tanh", 6, 13, SameUnary);
  table.Add("Erf", 9, 13, SameUnary).Unless("it is of integers", IsOfIntegers);
  table.Add("Sigmoid", 6, 13, SameUnary);
  table.Add("Relu", 6, 14, SameUnary);

  table.Add("Reciprocal", 6, 13, Reciprocal);
  table.Add("Sign", 9, 13, Sign).Carried();
  table.Add("IsNaN", 9, 20, IsNan);
  table.Add("IsInf", 10, 20, IsInf).Takes("detect_negative detect_positive");

  table.Add("Tan", 7, 22, Tan).Widened();
  table.Add("Asin", 7, 22, Asin).Widened();
  table.Add("Acos", 7, 22, Acos).Widened();
  table.Add("Atan", 7, 22, Atan).Widened();
  table.Add("Sinh", 9, 22, Sinh).Widened();
  table.Add("Cosh", 9, 22, Cosh).Widened();
  table.Add("Asinh", 9, 22, Asinh).Widened();
  table.Add("Acosh", 9, 22, Acosh).Widened();
  table.Add("Atanh", 9, 22, Atanh).Widened();
}

}  // namespace mortise::onnx
