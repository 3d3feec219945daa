// Arithmetic, logic and mathematical functions.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

bool CanBroadcast(const Shape& a, const Shape& b) {
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const int64_t x = a[a.size() - i], y = b[b.size() - i];
    if (x != y && x != 1 && y != 1) return false;
  }
  return true;
}

// For the `==` of Python, shapes that do not fit are an answer and no error.
std::function<bool(Call&)> Equality(const char* op) {
  return [op](Call& c) {
    return CanBroadcast(c.shape(0), c.shape(1)) && c.Give(c(op, {c[0], c[1]}));
  };
}

Tensor Square(Call& c, const Tensor& x) { return c("Mul", {x, x}); }

Tensor AddN(Call& c) {
  Tensor sum = c[0];
  for (size_t i = 1; i < c.input_count(); ++i) sum = c("Add", {sum, c[i]});
  return sum;
}

Tensor Sign(Call& c) {
  const Tensor zero = c.Scalar(0);
  const Tensor rest =
      c("Select", {c("Less", {c[0], zero}), c.Scalar(-1), c[0]});
  return c("Select", {c("Greater", {c[0], zero}), c.Scalar(1), rest});
}

Tensor UnlessSecondIsZero(Call& c, const char* op) {
  const Tensor zero = c.Scalar(0);
  return c("Select", {c("Equal", {c[1], zero}), zero, c(op, {c[0], c[1]})});
}

Tensor TruncateMod(Call& c) {
  return c("Mod", {c[0], c[1]}, {{"truncated", 1}});
}

bool FloorDiv(Call& c) {
  c.Widen();
  const Tensor quotient = c("Div", {c[0], c[1]});
  if (IsShortFloat(c.dtype(0)) || c.dtype(0).code == MORTISE_DTYPE_FLOAT) {
    return c.Give(c("Floor", {quotient}));
  }
  // The two remainders differ just where Div has rounded up.
  const Tensor is_above =
      c("NotEqual", {c("Mod", {c[0], c[1]}), TruncateMod(c)});
  return c.Give(c("Sub", {quotient, c.Cast(is_above, c.dtype(0))}));
}

std::function<bool(Call&)> SizeAgainstInfinity(const char* comparison) {
  return [comparison](Call& c) {
    return c.Give(c(comparison, {c("Abs", {c[0]}), c.Scalar(HUGE_VAL)}));
  };
}

// Keras computes GELU with this. 1 - Erf(x) loses its digits as x grows, so
// from kTail on it is the continued fraction of the incomplete gamma function,
// with enough terms for float32.
bool Erfc(Call& c) {
  constexpr double kTail = 1.5, kVanished = 11;
  constexpr int kTerms = 7;
  if (c.dtype(0) == kFloat64) return false;
  c.Widen();
  const Tensor given = c[0];
  const Tensor x = c("Minimum", {given, c.Scalar(kVanished)});
  const Tensor square = Square(c, x);
  Tensor fraction = c("Add", {square, c.Scalar(2 * kTerms + 0.5)});
  for (int k = kTerms; k > 0; --k) {
    fraction = c("Sub", {c("Add", {square, c.Scalar(2 * k - 1.5)}),
                         c("Div", {c.Scalar(k * (k - 0.5)), fraction})});
  }
  const Tensor scale = c("Mul", {x, c.Scalar(std::numbers::inv_sqrtpi)});
  const Tensor tail =
      c("Mul", {c("Exp", {c("Neg", {square})}), c("Div", {scale, fraction})});
  return c.Give(c("Select", {c("Less", {x, c.Scalar(kTail)}),
                             c("Sub", {c.Scalar(1), c("Erf", {x})}), tail}));
}

// These take the op's output and then the gradient.
Tensor RsqrtGrad(Call& c) {
  const Tensor y = c[0];
  return c("Mul",
           {c("Mul", {c.Scalar(-0.5), c("Mul", {c[1], y})}), Square(c, y)});
}
Tensor ReciprocalGrad(Call& c) {
  return c("Neg", {c("Mul", {c[1], Square(c, c[0])})});
}

// The same, for an op whose own gradient reads its output and not its input.
std::function<bool(Call&)> GradientFromOutput(const char* op) {
  return [op](Call& c) {
    return c.shape(0) == c.shape(1) &&
           c.Give(c.Gradient({op}, {c[0]}, {c[0]}, c[1]));
  };
}

// The condition is a scalar, has the others' shape, or picks their rows.
bool SelectV1(Call& c) {
  if (c.shape(1) != c.shape(2)) return false;
  Shape condition = c.shape(0);
  if (c.rank(0) == 1 && c.rank(1) > 1 && condition[0] == c.shape(1)[0]) {
    condition.resize(c.rank(1), 1);
  } else if (c.rank(0) != 0 && condition != c.shape(1)) {
    return false;
  }
  return c.Give(c("Select", {c.Reshape(c[0], condition), c[1], c[2]}));
}

bool Cast(Call& c) {
  const std::optional<DType> dtype = c.DTypeAttribute("DstT");
  return dtype && !c.attribute("Truncate").integer &&
         c.Give(c.Cast(c[0], *dtype));
}

}  // namespace

Rules ElementwiseRules() {
  using enum Rule::Types;
  return {
      {"Add", "TT", kNumbers, Directly("Add")},
      {"AddV2", "TT", kNumbers, Directly("Add")},
      {"AddN", "T*", kNumbers, OnOneShape(AddN)},
      {"Sub", "TT", kNumbers, Directly("Sub")},
      {"Mul", "TT", kNumbers, Directly("Mul")},
      {"Div", "TT", kNumbers, Directly("Div")},
      {"RealDiv", "TT", kFloats, Directly("Div")},
      {"TruncateDiv", "TT", kIntegers, Directly("Div")},
      {"FloorDiv", "TT", kNumbers, FloorDiv},
      {"FloorMod", "TT", kNumbers, Directly("Mod")},
      {"Mod", "TT", kNumbers, By(TruncateMod)},
      {"TruncateMod", "TT", kNumbers, By(TruncateMod)},
      {"Pow", "TT", kFloats, Directly("Pow")},
      {"DivNoNan", "TT", kFloats,
       By([](Call& c) { return UnlessSecondIsZero(c, "Div"); })},
      {"MulNoNan", "TT", kFloats,
       By([](Call& c) { return UnlessSecondIsZero(c, "Mul"); })},
      {"SquaredDifference", "TT", kNumbers, By([](Call& c) {
         return Square(c, c("Sub", {c[0], c[1]}));
       })},
      {"Minimum", "TT", kNumbers, Directly("Minimum")},
      {"Maximum", "TT", kNumbers, Directly("Maximum")},

      {"Equal", "TT", kAny, Equality("Equal")},
      {"NotEqual", "TT", kAny, Equality("NotEqual")},
      {"Less", "TT", kNumbers, Directly("Less")},
      {"LessEqual", "TT", kNumbers, Directly("LessEqual")},
      {"Greater", "TT", kNumbers, Directly("Greater")},
      {"GreaterEqual", "TT", kNumbers, Directly("GreaterEqual")},
      {"LogicalAnd", "bb", kAny, Directly("And")},
      {"LogicalOr", "bb", kAny, Directly("Or")},
      {"LogicalNot", "b", kAny, Directly("Not")},
      {"IsFinite", "T", kFloats, SizeAgainstInfinity("Less")},
      {"IsInf", "T", kFloats, SizeAgainstInfinity("Equal")},
      {"IsNan", "T", kFloats,
       [](Call& c) {
         return c.Give(c("NotEqual", {c[0], c[0]}));
       }},
      {"Select", "bTT", kAny, SelectV1},
      {"SelectV2", "bTT", kAny, Directly("Select")},
      {"Cast", "T", kAny, Cast},

      {"Neg", "T", kNumbers, Directly("Neg")},
      {"Abs", "T", kNumbers, Directly("Abs")},
      {"Sign", "T", kNumbers, By(Sign)},
      {"Square", "T", kNumbers, By([](Call& c) { return Square(c, c[0]); })},
      {"Reciprocal", "T", kFloats, By([](Call& c) {
         return c("Div", {c.Scalar(1), c[0]});
       })},
      {"ReciprocalGrad", "TT", kFloats, OnOneShape(ReciprocalGrad)},
      {"Exp", "T", kFloats, Directly("Exp")},
      {"Log", "T", kFloats, Directly("Log")},
      {"Log1p", "T", kFloats, Directly("Log1p")},
      {"Expm1", "T", kFloats, Directly("Expm1")},
      {"Sqrt", "T", kFloats, Directly("Sqrt")},
      {"SqrtGrad", "TT", kFloats, GradientFromOutput("Sqrt")},
      {"Rsqrt", "T", kFloats, Directly("Rsqrt")},
      {"RsqrtGrad", "TT", kFloats, OnOneShape(RsqrtGrad)},
      {"Tanh", "T", kFloats, Directly("Tanh")},
      {"TanhGrad", "TT", kFloats, GradientFromOutput("Tanh")},
      {"Sigmoid", "T", kFloats, Directly("Sigmoid")},
      {"SigmoidGrad", "TT", kFloats, GradientFromOutput("Sigmoid")},
      {"Sin", "T", kFloats, Directly("Sin")},
      {"Cos", "T", kFloats, Directly("Cos")},
      {"Erf", "T", kFloats, Directly("Erf")},
      {"Erfc", "T", kFloats, Erfc},
      {"Floor", "T", kFloats, Directly("Floor")},
      {"Ceil", "T", kFloats, Directly("Ceil")},
      {"Round", "T", kFloats, Directly("Round")},
      {"Rint", "T", kFloats, Directly("Round")},
  };
}

}  // namespace mortise::tensorflow
