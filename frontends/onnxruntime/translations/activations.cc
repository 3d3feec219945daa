// Activations, and Softmax with its kin.

#include "translations/table.h"

namespace mortise::onnx {
namespace {

Expr GeluOf(const Expr& x, bool approximate) {
  return x.Apply("Gelu", {{"approximate", int64_t{approximate}}});
}

Expr SwishOf(const Expr& x, double alpha) {
  if (alpha == 1) return x.Apply("Silu");
  const Expr wide = x.Widened();
  return (wide * (wide * alpha).Apply("Sigmoid")).Cast(x.dtype());
}

Expr EluOf(const Expr& x, double alpha) {
  return Where(x < 0, x.Apply("Expm1") * alpha, x);
}

Expr Celu(const Use& u) {
  const Expr x = u[0];
  const double alpha = u.Real("alpha", 1);
  return Where(x < 0, (x / alpha).Apply("Expm1") * alpha, x);
}

Expr SoftplusOf(const Expr& x) {
  return x.Apply("Relu") + (-x.Apply("Abs")).Apply("Exp").Apply("Log1p");
}

Expr Shrink(const Use& u) {
  const Expr x = IsFloat(u[0].dtype()) ? u[0] : u[0].Cast(kFloat64);
  const double limit = u.Real("lambd", 0.5), bias = u.Real("bias");
  return Where(x < -limit, x + bias, Where(x > limit, x - bias, 0));
}

// Runs `on_rows`, which works along the last axis, along the node's axis.
// Before opset 13, that axis and all after it count as one.
Expr AlongAxis(const Use& u, Expr (*on_rows)(const Expr&)) {
  const Expr x = u[0];
  const int64_t axis = x.Axis(u.Integer("axis", u.opset() < 13 ? 1 : -1));
  if (x.count() == 0) return x;
  if (u.opset() < 13 || x.Span(axis + 1) == 1) {
    return on_rows(x.Regroup(axis, x.rank(), {x.Span(axis)}))
        .Reshape(x.shape());
  }
  return on_rows(x.MoveAxis(axis, -1)).MoveAxis(-1, axis);
}

// Mortise's LogSoftmax adds the other terms to the greatest, 1, and so rounds
// the result for a nearly certain class to 0. ONNX's tests forbid that.
Expr LogSoftmaxOfRows(const Expr& rows) {
  const Expr x = rows.Widened(), z = x - x.Reduce("Max", {-1}, true);
  const Expr greatest = z.Equals(0);
  const Expr ties = greatest.Cast(z.dtype()).Reduce("Sum", {-1}, true) - 1;
  const Expr rest =
      Where(greatest, 0, z.Apply("Exp")).Reduce("Sum", {-1}, true);
  return (z - (rest + ties).Apply("Log1p")).Cast(rows.dtype());
}

Expr HardmaxOfRows(const Expr& x) {
  const Expr best = x.Apply("ArgMax", {{"axis", x.rank() - 1}});
  return best.Unsqueeze(-1).Equals(x.Iota(x.size(-1))).Cast(x.dtype());
}

// Dropout does nothing unless it is training.
Exprs Dropout(const Use& u) {
  if (!u.wants(1)) return {u[0]};
  return {u[0], u[0].Scalar(1).Cast(u.output_dtype(1)).Filled(u[0].shape(), 1)};
}

bool MayTrain(const Node& node) {
  if (!node.has_input(2)) return false;
  const auto& mode = node.inputs[2].content;
  return !mode || mode->count() != 1 || mode->Get(0) != 0;
}

Expr Gelu(const Use& u) {
  return GeluOf(u[0], u.Text("approximate") == "tanh");
}

Expr MicrosoftGelu(const Use& u) { return GeluOf(u[0], false); }

Expr BiasGelu(const Use& u) { return GeluOf(u[0].Biased(u[1]), false); }

Expr FastGelu(const Use& u) { return GeluOf(u[0].Biased(u.Optional(1)), true); }

Expr QuickGelu(const Use& u) { return SwishOf(u[0], u.Real("alpha", 1.702)); }

Expr Swish(const Use& u) { return SwishOf(u[0], u.Real("alpha", 1)); }

Expr SwiGlu(const Use& u) { return SwishOf(u[0], u.Real("alpha", 1)) * u[1]; }

Expr LeakyRelu(const Use& u) {
  return Where(u[0] < 0, u[0] * u.Real("alpha", 0.01), u[0]);
}

Expr PRelu(const Use& u) { return Where(u[0] < 0, u[0] * u[1], u[0]); }

Expr ThresholdedRelu(const Use& u) {
  return Where(u[0] > u.Real("alpha", 1), u[0], 0);
}

Expr Elu(const Use& u) { return EluOf(u[0], u.Real("alpha", 1)); }

Expr Selu(const Use& u) {
  return EluOf(u[0], u.Real("alpha", 1.67326319217681884765625)) *
         u.Real("gamma", 1.05070102214813232421875);
}

Expr HardSigmoid(const Use& u) {
  return (u[0] * u.Real("alpha", 0.2) + u.Real("beta", 0.5)).Clamp(0, 1);
}

Expr HardSwish(const Use& u) {
  return u[0] * (u[0] * (1.0 / 6) + 0.5).Clamp(0, 1);
}

Expr Softplus(const Use& u) { return SoftplusOf(u[0]); }

Expr Mish(const Use& u) { return u[0] * SoftplusOf(u[0]).Apply("Tanh"); }

Expr Softsign(const Use& u) { return u[0] / (u[0].Apply("Abs") + 1); }

Expr Softmax(const Use& u) {
  return AlongAxis(u, [](const Expr& x) { return x.Apply("Softmax"); });
}

Expr LogSoftmax(const Use& u) { return AlongAxis(u, LogSoftmaxOfRows); }

Expr Hardmax(const Use& u) { return AlongAxis(u, HardmaxOfRows); }

}  // namespace

void AddActivations(Table& table) {
  table.Add("Gelu", 20, 20, Gelu).Takes("approximate=none|tanh");
  table.AddMicrosoft("Gelu", MicrosoftGelu).Operands(1, 1);
  table.AddMicrosoft("BiasGelu", BiasGelu).Operands(2, 1);
  table.AddMicrosoft("FastGelu", FastGelu).Operands(2, 1);
  table.AddMicrosoft("QuickGelu", QuickGelu).Takes("alpha").Operands(1, 1);
  table.Add("Swish", 24, 24, Swish).Takes("alpha");
  table.Add("SwiGLU", 28, 28, SwiGlu).Takes("alpha").Widened();

  table.Add("LeakyRelu", 6, 16, LeakyRelu).Takes("alpha").Widened();
  table.Add("PRelu", 7, 16, PRelu);
  table.Add("ThresholdedRelu", 10, 22, ThresholdedRelu)
      .Takes("alpha")
      .Widened();
  table.Add("Elu", 6, 22, Elu).Takes("alpha").Widened();
  table.Add("Selu", 6, 22, Selu).Takes("alpha gamma").Widened();
  table.Add("Celu", 12, 28, Celu).Takes("alpha").Widened();
  table.Add("HardSigmoid", 6, 22, HardSigmoid).Takes("alpha beta").Widened();
  table.Add("HardSwish", 14, 22, HardSwish).Widened();
  table.Add("Softplus", 1, 22, Softplus).Widened();
  table.Add("Mish", 18, 22, Mish).Widened();
  table.Add("Softsign", 1, 22, Softsign).Widened();
  table.Add("Shrink", 9, 9, Shrink).Takes("bias lambd").Widened();

  table.Add("Softmax", 1, 13, Softmax).Takes("axis");
  table.Add("LogSoftmax", 1, 13, LogSoftmax).Takes("axis");
  table.Add("Hardmax", 1, 13, Hardmax).Takes("axis");

  table.Add("Dropout", 7, 22, Dropout)
      .Takes("ratio seed")
      .Unless("it may be training", MayTrain);
}

}  // namespace mortise::onnx
