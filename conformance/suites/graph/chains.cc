// Motifs of element-wise ops, normalisations and reductions.

#include <cmath>

#include "suites/graph/motifs.h"

namespace mortise::conformance {
namespace {

ValueId WithScalar(Sketch& s, const char* op, ValueId x, double value) {
  return s.Run(op, {x, s.Scalar(s.dtype(x), value)});
}

ValueId MadePositive(Sketch& s, ValueId x) {
  return WithScalar(s, "Add", s.Run("Abs", {x}), 0.5);
}

// Gives a shape that is broadcast to `shape`, or rarely beyond it.
Shape BroadcastShape(Sketch& s, Shape shape) {
  if (s.OneIn(3)) return shape;
  if (s.OneIn(8) && shape.size() < 4) {
    shape.insert(shape.begin(), 2);
    return shape;
  }
  shape.erase(shape.begin(), shape.begin() + s.Below(std::ssize(shape) + 1));
  for (int64_t& size : shape) {
    if (s.OneIn(3)) size = 1;
  }
  return shape;
}

// Gives a second operand for x: itself, an earlier value or a new one.
ValueId Companion(Sketch& s, ValueId x) {
  if (s.OneIn(10)) return x;
  if (const auto earlier = s.Earlier(s.type(x), x); earlier && s.OneIn(2)) {
    return *earlier;
  }
  const TensorType type{s.dtype(x), BroadcastShape(s, s.shape(x))};
  return s.OneIn(2) ? s.Input(type) : s.Parameter(type);
}

ValueId AddSelect(Sketch& s, ValueId x) {
  ValueId condition = 0;
  if (s.OneIn(3)) {
    condition = s.Parameter({kBool, BroadcastShape(s, s.shape(x))});
  } else {
    const std::string op =
        s.OpOf({"Less", "LessEqual", "Greater", "GreaterEqual"}, s.dtype(x));
    condition = s.Run(op, {x, Companion(s, x)});
  }
  if (s.OneIn(4)) condition = s.Run("Not", {condition});
  if (s.OneIn(4)) {
    const ValueId other = s.Input({kBool, s.shape(condition)});
    condition = s.Run(s.OpOf({"And", "Or"}, kBool), {condition, other});
  }
  if (s.OneIn(4)) return s.Run("Mul", {x, s.Cast(condition, s.dtype(x))});
  const ValueId other = Companion(s, x);
  return s.OneIn(2) ? s.Run("Select", {condition, x, other})
                    : s.Run("Select", {condition, other, x});
}

// The two Casts round or wrap around, so a compiler must not cancel them.
ValueId AddCasts(Sketch& s, ValueId x) {
  const DType via = s.OneOf({kFloat16, kBFloat16, kFloat16, kBFloat16, kFloat32,
                             kFloat64, kInt32, kInt8, kUInt8});
  ValueId y = s.Cast(x, via);
  if (s.OneIn(3)) y = AddBinary(s, y);
  return s.Cast(y, s.dtype(x));
}

ValueId SpeltOutGelu(Sketch& s, ValueId x) {
  const double root = s.OneIn(3) ? 1.5 : std::sqrt(2);
  const ValueId erf = s.Run("Erf", {WithScalar(s, "Div", x, root)});
  const ValueId gate = WithScalar(s, "Add", erf, 1);
  return WithScalar(s, "Mul", s.Run("Mul", {x, gate}), 0.5);
}

ValueId Reduce(Sketch& s, std::string op, ValueId x, Integers axes,
               int64_t keep_dims = 1) {
  return s.Run(std::move(op), {x},
               {{"axes", std::move(axes)}, {"keep_dims", keep_dims}});
}

ValueId SpeltOutSoftmax(Sketch& s, ValueId x, const Integers& axes) {
  const ValueId powers =
      s.Run("Exp", {s.Run("Sub", {x, Reduce(s, "Max", x, axes)})});
  return s.Run("Div", {powers, Reduce(s, "Sum", powers, axes)});
}

ValueId SpeltOutNorm(Sketch& s, ValueId x, const Integers& axes) {
  if (s.OneIn(2)) x = s.Run("Sub", {x, Reduce(s, "Mean", x, axes)});
  const ValueId squares =
      s.OneIn(2) ? s.Run("Mul", {x, x}) : WithScalar(s, "Pow", x, 2);
  const ValueId variance =
      WithScalar(s, "Add", Reduce(s, "Mean", squares, axes), 0.01);
  x = s.OneIn(2) ? s.Run("Mul", {x, s.Run("Rsqrt", {variance})})
                 : s.Run("Div", {x, s.Run("Sqrt", {variance})});
  return s.Run("Mul", {x, s.Parameter({s.dtype(x), {s.shape(x).back()}})});
}

ValueId AddReduction(Sketch& s, ValueId x) {
  Integers axes;
  for (int64_t axis = 0; axis < std::ssize(s.shape(x)); ++axis) {
    if (s.OneIn(2)) axes.push_back(axis);
  }
  const int64_t keep_dims = s.Below(2);
  const std::string op = s.OpOf({"Sum", "Mean", "Max", "Min"}, s.dtype(x));
  const ValueId y = Reduce(s, op, x, axes, keep_dims);
  if (!keep_dims || s.OneIn(3)) return y;
  return s.Run(s.OpOf({"Sub", "Mul", "Add"}, s.dtype(x)), {x, y});
}

}  // namespace

Shape AnyShape(Sketch& s, int64_t most_rank) {
  const int64_t rank = s.OneIn(12) ? 0 : s.Between(1, most_rank);
  Shape shape;
  for (int64_t left = rank; left > 0; --left) {
    shape.push_back(s.Extent(left == 1 ? 256 / rank : left == 2 ? 16 : 3));
  }
  if (rank > 1 && s.OneIn(6)) shape.back() = shape[rank - 2];
  if (rank > 1 && s.OneIn(6)) std::swap(shape.front(), shape.back());
  return shape;
}

ValueId AddUnary(Sketch& s, ValueId x) {
  const std::string op = s.OpOf(
      {"Relu", "Neg", "Abs", "Tanh", "Sigmoid", "Gelu", "Silu", "Erf", "Exp",
       "Expm1", "Sin", "Cos", "Floor", "Round", "Sqrt", "Rsqrt", "Log"},
      s.dtype(x));
  if (op == "Gelu") return s.Run(op, {x}, {{"approximate", s.Below(2)}});
  const bool has_domain = op == "Sqrt" || op == "Rsqrt" || op == "Log";
  return s.Run(op, {has_domain ? MadePositive(s, x) : x});
}

ValueId AddActivation(Sketch& s, ValueId x) {
  switch (s.Below(12)) {
    case 0:
      return WithScalar(s, "Minimum", WithScalar(s, "Maximum", x, 0), 1.5);
    case 1:
      return s.Run("Select", {WithScalar(s, "Less", x, 0),
                              WithScalar(s, "Mul", x, 0.125), x});
    case 2:
      return s.Run("Mul",
                   {s.OneIn(3) ? Companion(s, x) : x, s.Run("Sigmoid", {x})});
    case 3:
      return SpeltOutGelu(s, x);
    case 4:
      return AddUnary(s, x);
    default:
      break;
  }
  const std::string op = s.OpOf(
      {"Relu", "Relu", "Relu", "Gelu", "Gelu", "Silu", "Sigmoid", "Tanh"},
      s.dtype(x));
  if (op == "Gelu") return s.Run(op, {x}, {{"approximate", s.Below(2)}});
  return s.Run(op, {x});
}

ValueId AddBinary(Sketch& s, ValueId x) {
  const DType dtype = s.dtype(x);
  const std::string op = s.OpOf(
      {"Add", "Add", "Sub", "Sub", "Mul", "Mul", "Div", "Maximum", "Minimum"},
      dtype);
  if (op != "Div") {
    const ValueId other = Companion(s, x);
    return s.OneIn(2) ? s.Run(op, {x, other}) : s.Run(op, {other, x});
  }
  if (IsFloat(dtype) && s.OneIn(3)) {
    return s.Run(op, {Companion(s, x), MadePositive(s, x)});
  }
  const TensorType type{dtype, BroadcastShape(s, s.shape(x))};
  return s.Run(op, {x, s.Parameter(type, {SampleInput::kNonZero})});
}

ValueId AddElementwise(Sketch& s, ValueId x) {
  const int64_t choice = s.Below(10);
  if (choice == 0) return AddSelect(s, x);
  if (choice == 1) return AddCasts(s, x);
  if (choice == 2 && IsFloat(s.dtype(x))) return AddActivation(s, x);
  return choice < 5 ? AddUnary(s, x) : AddBinary(s, x);
}

ValueId AddNorm(Sketch& s, ValueId x) {
  const Shape shape = s.shape(x);
  if (shape.empty()) return x;
  if (s.OneIn(3)) {
    const Integers axes = {s.OneIn(4) ? s.Below(std::ssize(shape)) : -1};
    return s.OneIn(2) ? SpeltOutSoftmax(s, x, axes) : SpeltOutNorm(s, x, axes);
  }
  Op op{s.OpOf({"LayerNorm", "LayerNorm", "RmsNorm", "Softmax", "LogSoftmax"},
               s.dtype(x))};
  std::vector<ValueId> inputs = {x};
  while (std::ssize(inputs) < FindOp(op.name)->input_count) {
    inputs.push_back(s.Parameter({s.dtype(x), {shape.back()}}));
  }
  if (inputs.size() > 1 && s.OneIn(2)) op.attributes = {{"epsilon", 0.1}};
  const std::vector<ValueId> outputs = s.RunAll(op, inputs);
  if (s.OneIn(4)) s.Expose(s.OneOf(outputs));
  return outputs[0];
}

void DrawChain(Sketch& s) {
  const DType dtype =
      s.OneIn(6) ? s.OneOf({kInt32, kInt64, kInt8, kUInt8}) : s.FloatFor("Add");
  ValueId x = s.Input({dtype, AnyShape(s, 4)});
  for (int64_t left = s.Between(2, 7); left > 0; --left) {
    x = AddElementwise(s, x);
  }
  if (s.OneIn(4)) s.Cast(x, s.OneOf(AllDTypes()));
}

void DrawNorms(Sketch& s) {
  ValueId x = s.Input({s.FloatFor("Sum"), AnyShape(s, 3)});
  for (int64_t left = s.Between(1, 2); left > 0; --left) {
    if (s.OneIn(2)) x = AddBinary(s, x);
    x = s.OneIn(3) ? AddReduction(s, x) : AddNorm(s, x);
    if (s.OneIn(2)) x = AddElementwise(s, x);
  }
}

}  // namespace mortise::conformance
