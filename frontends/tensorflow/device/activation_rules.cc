// Activation functions. A gradient op takes the gradient first.

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

// The constants that make SELU keep a mean of 0 and a variance of 1.
constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluDepth = 1.7580993408473768;

Tensor WhereNegative(Call& c, const Tensor& x, const Tensor& below,
                     const Tensor& otherwise) {
  return c("Select", {c("Less", {x, c.Scalar(0)}), below, otherwise});
}

Tensor Times(Call& c, const Tensor& x, double factor) {
  return factor == 1 ? x : c("Mul", {x, c.Scalar(factor)});
}

Tensor Relu6Grad(Call& c) {
  const Tensor x = c[1];
  return c("Select", {c("Less", {x, c.Scalar(6)}), c("ReluGrad", {c[0], x}),
                      c.Scalar(0)});
}

// The first input, times alpha where the last is not positive.
Tensor Leak(Call& c) {
  const std::vector<Tensor> x = c.LoadAll();
  return c("Select", {c("Greater", {x.back(), c.Scalar(0)}), x[0],
                      Times(c, x[0], c.attribute("alpha").real)});
}

// It has a slope of `scale` above zero, and tends to -`depth` below.
Tensor Elu(Call& c, double scale, double depth) {
  const Tensor x = c[0];
  return WhereNegative(c, x, Times(c, c("Expm1", {x}), depth),
                       Times(c, x, scale));
}

// The second input is the unit's output.
Tensor EluGrad(Call& c, double scale, double depth) {
  const Tensor y = c[1];
  return c("Mul", {c[0], WhereNegative(c, y, c("Add", {y, c.Scalar(depth)}),
                                       c.Scalar(scale))});
}

Tensor Softplus(Call& c) {
  const Tensor x = c[0];
  const Tensor rest = c("Log1p", {c("Exp", {c("Neg", {c("Abs", {x})})})});
  return c("Add", {c("Relu", {x}), rest});
}

Tensor SoftplusGrad(Call& c) { return c("Mul", {c[0], c("Sigmoid", {c[1]})}); }

Tensor SizePlusOne(Call& c, const Tensor& x) {
  return c("Add", {c("Abs", {x}), c.Scalar(1)});
}

Tensor Softsign(Call& c) {
  const Tensor x = c[0];
  return c("Div", {x, SizePlusOne(c, x)});
}

Tensor SoftsignGrad(Call& c) {
  const Tensor divisor = SizePlusOne(c, c[1]);
  return c("Div", {c[0], c("Mul", {divisor, divisor})});
}

}  // namespace

Rules ActivationRules() {
  using enum Rule::Types;
  return {
      {"Relu", "T", kNumbers, Directly("Relu")},
      {"ReluGrad", "TT", kFloats, Directly("ReluGrad")},
      {"Relu6", "T", kNumbers, By([](Call& c) {
         return c("Minimum", {c("Relu", {c[0]}), c.Scalar(6)});
       })},
      {"Relu6Grad", "TT", kFloats, OnOneShape(Relu6Grad)},
      {"LeakyRelu", "T", kFloats, By(Leak)},
      {"LeakyReluGrad", "TT", kFloats, OnOneShape(Leak)},
      {"Elu", "T", kFloats, By([](Call& c) { return Elu(c, 1, 1); })},
      {"EluGrad", "TT", kFloats,
       OnOneShape([](Call& c) { return EluGrad(c, 1, 1); })},
      {"Selu", "T", kFloats,
       By([](Call& c) { return Elu(c, kSeluScale, kSeluDepth); })},
      {"SeluGrad", "TT", kFloats,
       OnOneShape([](Call& c) { return EluGrad(c, kSeluScale, kSeluDepth); })},
      {"Softplus", "T", kFloats, By(Softplus)},
      {"SoftplusGrad", "TT", kFloats, OnOneShape(SoftplusGrad)},
      {"Softsign", "T", kFloats, By(Softsign)},
      {"SoftsignGrad", "TT", kFloats, OnOneShape(SoftsignGrad)},
  };
}

}  // namespace mortise::tensorflow
