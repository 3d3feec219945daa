// Arithmetic, comparisons, logic and casts, element by element.

#include <cmath>

#include "translations/integers.h"
#include "translations/table.h"

namespace mortise::onnx {
namespace {

ElementType FirstType(const Use& u) { return u.node().inputs[0].type; }
Expr Ordered(const Use& u, size_t i) {
  return InSignedOrder(u[i], FirstType(u));
}

bool TakesUInt64(const Node& node) {
  return node.inputs[0].type == ElementType::kUInt64;
}

// For an op that has the same name and meaning in Mortise.
Expr SameBinary(const Use& u) { return u[0].With(u.node().op.c_str(), {u[1]}); }

Expr Comparison(const Use& u, const char* op) {
  return Ordered(u, 0).With(op, {Ordered(u, 1)});
}

Expr Extreme(const Use& u, const char* op) {
  Expr y = Ordered(u, 0);
  for (size_t i = 1; u.has(i); ++i) y = y.With(op, {Ordered(u, i)});
  return InSignedOrder(y, FirstType(u));
}

Expr SumOfInputs(const Use& u) {
  Expr y = u[0];
  for (size_t i = 1; u.has(i); ++i) y = y + u[i];
  return y;
}

Expr Div(const Use& u) {
  return (AsNumber(u[0], FirstType(u)) / AsNumber(u[1], FirstType(u)))
      .Cast(u.output_dtype());
}

Expr Mod(const Use& u) {
  const Expr b = AsNumber(u[1], FirstType(u));
  const int64_t truncated = u.Flag("fmod");
  const Expr y =
      AsNumber(u[0], FirstType(u)).With("Mod", {b}, {{"truncated", truncated}});
  if (truncated || !IsFloat(y.dtype())) return y.Cast(u.output_dtype());
  // A zero too has the sign of the divisor.
  return Where(y.Equals(0), Where(b < 0, -0.0, b.Scalar(0)), y);
}

Expr Pow(const Use& u) {
  const Expr x = u[0];
  const Expr power = AsNumber(u[1], u.node().inputs[1].type);
  if (power.rank() <= x.rank() && power.Is(2)) return x * x;
  if (power.rank() <= x.rank() && power.Is(3) && x.dtype() == Wide(x.dtype())) {
    return x * x * x;
  }
  // Such a power is exact in the dtype of x, whatever its own.
  const bool is_plain =
      power.known() && power.count() == 1 && IsFloat(x.dtype()) &&
      x.Scalar(power.known()->Get(0)).Is(power.known()->Get(0));
  DType dtype = kFloat64;
  if (is_plain || (IsFloat(x.dtype()) && x.dtype() == power.dtype())) {
    dtype = x.dtype();
  } else if (Wide(x.dtype()) == kFloat32 && Wide(power.dtype()) == kFloat32) {
    dtype = kFloat32;
  }
  return x.Cast(dtype).With("Pow", {power.Cast(dtype)}).Cast(x.dtype());
}

Expr Clip(const Use& u) {
  Expr y = Ordered(u, 0);
  if (u.opset() < 11) {
    constexpr double kMost = std::numeric_limits<float>::max();
    return y.Clamp(u.Real("min", -kMost), u.Real("max", kMost));
  }
  if (u.has(1)) {
    const Expr low = Ordered(u, 1).Reshape({});
    y = low.Is(0) ? y.Apply("Relu") : y.With("Maximum", {low});
  }
  if (u.has(2)) y = y.With("Minimum", {Ordered(u, 2).Reshape({})});
  return InSignedOrder(y, FirstType(u));
}

Expr Cast(const Use& u) {
  const ElementType to = u.node().outputs[0].type;
  if (to == FirstType(u)) return u[0];
  const Expr x = AsNumber(u[0], FirstType(u));
  // A float stops at the ends of a signed range, where an int64 wraps around.
  return (IsCarriedUnsigned(to) ? x.Cast(kInt64) : x).Cast(u.output_dtype());
}

bool CastsOtherTypes(const Node& node) {
  using enum ElementType;
  const ElementType from = node.inputs[0].type, to = node.outputs[0].type;
  const auto is_number = [](ElementType type) {
    return NativeDType(type) || type == kUInt16 || type == kUInt32;
  };
  return from != to && !(is_number(to) &&
                         (is_number(from) || from == kInt4 || from == kUInt4));
}

Expr MeanOfInputs(const Use& u) {
  return SumOfInputs(u) / static_cast<double>(u.call().input_count());
}

Expr MaxOfInputs(const Use& u) { return Extreme(u, "Maximum"); }

Expr MinOfInputs(const Use& u) { return Extreme(u, "Minimum"); }

Expr Less(const Use& u) { return Comparison(u, "Less"); }

Expr Greater(const Use& u) { return Comparison(u, "Greater"); }

Expr LessOrEqual(const Use& u) { return Comparison(u, "LessEqual"); }

Expr GreaterOrEqual(const Use& u) { return Comparison(u, "GreaterEqual"); }

Expr Xor(const Use& u) { return Comparison(u, "NotEqual"); }

Expr Choose(const Use& u) { return Where(u[0], u[1], u[2]); }

bool HasUInt64Exponent(const Node& node) {
  return node.inputs[1].type == ElementType::kUInt64;
}

}  // namespace

void AddArithmetic(Table& table) {
  table.Add("Add", 7, 14, SameBinary).Carried();
  table.Add("Sub", 7, 14, SameBinary).Carried();
  table.Add("Mul", 7, 14, SameBinary).Carried();
  table.Add("Div", 7, 14, Div).Carried().Unless("it is of uint64", TakesUInt64);
  table.Add("Mod", 10, 28, Mod)
      .Takes("fmod=0|1")
      .Carried()
      .Unless("it is of uint64", TakesUInt64);
  table.Add("Pow", 7, 15, Pow)
      .Carried()
      .Unless("its exponent is of uint64", HasUInt64Exponent);
  table.Add("Sum", 6, 13, SumOfInputs).Widened();
  table.Add("Mean", 6, 13, MeanOfInputs).Widened();
  table.Add("Max", 6, 13, MaxOfInputs).Carried();
  table.Add("Min", 6, 13, MinOfInputs).Carried();
  table.Add("Clip", 6, 13, Clip).Takes("min max").Carried();

  table.Add("Equal", 7, 19, SameBinary).Carried();
  table.Add("Less", 7, 13, Less).Carried();
  table.Add("Greater", 7, 13, Greater).Carried();
  table.Add("LessOrEqual", 12, 16, LessOrEqual).Carried();
  table.Add("GreaterOrEqual", 12, 16, GreaterOrEqual).Carried();
  table.Add("And", 7, 7, SameBinary);
  table.Add("Or", 7, 7, SameBinary);
  table.Add("Xor", 7, 7, Xor);
  table.Add("Where", 9, 16, Choose).Carried();

  // `saturate` and `round_mode` concern only casts to the 8-bit floats.
  table.Add("Cast", 6, 28, Cast)
      .Takes("to saturate round_mode")
      .Carried()
      .Unless("it casts to or from uint64 or an 8-bit float, or to 4 bits",
              CastsOtherTypes);
  table.Add("CastLike", 15, 25, Cast)
      .Takes("saturate round_mode")
      .Carried()
      .Unless("it casts to or from uint64 or an 8-bit float, or to 4 bits",
              CastsOtherTypes);
}

}  // namespace mortise::onnx
