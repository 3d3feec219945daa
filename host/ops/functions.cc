// Functions of one element, such as Exp and the activations. To add one, add a
// row to Functions below, and one to each device that is to have its kernel.

#include <cmath>
#include <numbers>

#include "groups.h"

namespace mortise::ops {
namespace {

using Slope = Term (*)(const Backward&);
using InOtherOps = Term (*)(const Term& x);

// An op without `expansion` is a primitive, and one without `gradient` is flat
// between its steps.
OpDefinition Unary(const char* name, const char* meaning,
                   std::vector<DType> dtypes, Slope gradient,
                   InOtherOps expansion = nullptr) {
  OpDefinition op = {
      .name = name,
      .operands = "x",
      .dtypes = std::move(dtypes),
      .meaning = meaning,
      .shape_rule = Unchanged,
      .gradient =
          [=](Backward& b) { return gradient ? gradient(b) : Tensor(); },
      .samples = AnyShapes,
      .model_samples = []() -> Samples {
        return {Of({{1, 64, 3072}}), Of({{1, 64, 56, 56}})};
      },
      .sized =
          [](const Sizes& n) {
            return Of({{n[0], n[1]}});
          },
      .size_count = 2};
  if (expansion) {
    op.expand = By([=](const Expanding& f) { return expansion(f.In(0)); });
  }
  return op;
}

// Its samples also reach inputs at which the function is tiny, flat or huge.
OpDefinition Real(const char* name, const char* meaning, Accuracy accuracy,
                  Slope gradient, InOtherOps expansion = nullptr) {
  OpDefinition op = Unary(name, meaning, Floats(), gradient, expansion);
  op.accuracy = accuracy;
  AddSamples(op, {With({Listed({10}, {-1000, -80, -20, -9, -1e-3, -1e-20, 1e-6,
                                      0.01, 0.3, 3})})});
  return op;
}

OpDefinition OfPositives(const char* name, const char* meaning,
                         Accuracy accuracy, Slope gradient,
                         InOtherOps expansion = nullptr) {
  OpDefinition op = Unary(name, meaning, Floats(), gradient, expansion);
  op.accuracy = accuracy;
  ChangeSamples(op, [](Sample& sample) {
    sample.inputs[0].domain = SampleInput::kPositive;
  });
  AddSamples(op, {Rough(With({Listed({8}, {-2, -0.5, -1e-7, 1e-30, 1e-7, 1.001,
                                           6e4, 1e30})}))});
  return op;
}

// Rotary embeddings take the sines of angles as large as a context is long.
OpDefinition Periodic(const char* name, const char* meaning, Slope gradient) {
  OpDefinition op = Unary(name, meaning, Floats(), gradient);
  op.accuracy = Accuracy::kSeries;
  AddSamples(op, {Rough(With({Listed({10}, {1e-20, -1e-4, std::numbers::pi,
                                            std::numbers::pi / 2, -355, 1023,
                                            32'767, 131'071, 1e9, -1e30})}))});
  return op;
}

OpDefinition Rounding(const char* name, const char* meaning,
                      InOtherOps expansion = nullptr) {
  OpDefinition op = Unary(name, meaning, Floats(), nullptr, expansion);
  AddSamples(op, {Rough(With({Listed(
                     {12}, {-2.5, -1.5, -0.5, -0.25, 0.49999997, 0.5, 1.5, 2.5,
                            1023.5, 8'388'607.5, 8'388'609, -1e30})}))});
  return op;
}

// Multiplying by -1 gives a zero its other sign, and subtracting from 0 serves
// an integer that has no -1.
Term Negated(const Term& x) { return IsFloat(x.dtype()) ? x * -1 : 0 - x; }

// Adding 0 makes either zero positive.
Term Magnitude(const Term& x) {
  return x.dtype() == kUInt8 ? x : x.With("Maximum", {-x}) + 0;
}

Term Nearest(const Term& x) {
  const Term below = x.Apply("Floor");
  const Term rest = x - below;
  const Term half = below * 0.5;
  const Term is_odd = half.Apply("Floor").Below(half);
  const Term up = rest.Equals(0.5).Select(is_odd, x.Scalar(0.5).Below(rest));
  const Term whole = up.Select(below + 1, below);
  return whole.Equals(0).Select(x * 0, whole);
}

// This form cannot overflow, and keeps the tiny results.
Term Logistic(const Term& x) {
  const Term small = (-x.Apply("Abs")).Apply("Exp");
  return x.Below(0).Select(small, 1) / (small + 1);
}

// In these two, a factor undoes the rounding of u, which is near 1.
Term LogOfOnePlus(const Term& x) {
  const Term u = x + 1;
  const Term log = u.Apply("Log");
  return u.Equals(1).Select(x, u.Equals(x).Select(log, log * (x / (u - 1))));
}

Term ExpMinusOne(const Term& x) {
  const Term u = x.Apply("Exp");
  const Term near = u.Equals(1).Select(x, (u - 1) * (x / u.Apply("Log")));
  return x.Apply("Abs").Below(1).Select(near, u - 1);
}

// Gelu is x times a smooth step. The approximate step, (1 + Tanh(u)) / 2, is
// computed as Sigmoid(2u), which reaches 0 where a Tanh may stay short of -1.
const double kTwiceCubicScale = 2 * std::sqrt(2 / std::numbers::pi);
constexpr double kCubicWeight = 0.044715;

Term TwiceCubic(const Term& x) {
  return x * (x * x * (kCubicWeight * kTwiceCubicScale) + kTwiceCubicScale);
}

Term GeluStep(const Formula& f) {
  const Term x = f.In(0);
  if (f.Get<int64_t>("approximate")) return TwiceCubic(x).Apply("Sigmoid");
  return (x * (1 / std::numbers::sqrt2)).Apply("Erf") * 0.5 + 0.5;
}

Term GeluGradient(const Backward& b) {
  const Term x = b.In(0);
  const Term step = GeluStep(b);
  const Term slope = b.Get<int64_t>("approximate")
                         ? step * (-TwiceCubic(x)).Apply("Sigmoid") *
                               (x * x * (3 * kCubicWeight) + 1) *
                               kTwiceCubicScale
                         : (x * x * -0.5).Apply("Exp") * (kTwiceCubicScale / 4);
  return b.Dy() * (step + x * slope);
}

OpDefinition Gelu() {
  OpDefinition op =
      Real("Gelu",
           "x * (1 + Erf(x / √2)) / 2. With `approximate`, Tanh(√(2/π) * (x + "
           "0.044715 x³)) takes the place of the Erf.",
           Accuracy::kCancelling, GeluGradient);
  op.attributes = {Boolean("approximate")};
  op.expand = By([](const Expanding& f) { return f.In(0) * GeluStep(f); });
  Samples approximate = op.samples();
  for (Sample& each : approximate) each.attributes = {{"approximate", 1}};
  AddSamples(op, approximate);
  op.sized = [](const Sizes& n) {
    return Of({{n[0], n[1]}}, {{"approximate", n.Choose(2)}});
  };
  return op;
}

OpDefinition ReluGrad() {
  OpDefinition op = Unary(
      "ReluGrad", "dy where x > 0, and 0 elsewhere. The two have one shape.",
      Floats(), nullptr);
  op.operands = "dy, x";
  op.input_count = 2;
  op.shape_rule = [](Inference& in) {
    in.Output(in.T({0, 1}), in.Merge(in.shape(0), in.shape(1), "the shapes"));
  };
  op.expand = By([](const Expanding& f) {
    return f.In(1).Scalar(0).Below(f.In(1)).Select(f.In(0), 0);
  });
  op.gradient = [](Backward& b) {
    return b.input == 0 ? b.ops("ReluGrad", {b.dy, b.x[1]}) : Tensor();
  };
  ChangeSamples(op,
                [](Sample& each) { each.inputs.push_back(each.inputs[0]); });
  return op;
}

OpDefinition Not() {
  OpDefinition op =
      Unary("Not", "Whether x does not hold.", {kBool}, nullptr,
            [](const Term& x) { return x.Select(0, x.Scalar(1)); });
  op.gradient = nullptr;
  return op;
}

}  // namespace

OpGroup Functions() {
  constexpr Accuracy kRounded = Accuracy::kRounded;
  constexpr Accuracy kSeries = Accuracy::kSeries;
  return {
      "Functions of one element",
      "At NaN, the infinities and the zeros, a function of C's gives what C's "
      "does, and any other what its formula does.",
      {Unary(
           "Neg", "-x.", Numbers(), [](const Backward& b) { return -b.Dy(); },
           Negated),
       Unary(
           "Abs", "The absolute value. The least integer stays as it is.",
           Numbers(),
           [](const Backward& b) {
             const Term x = b.In(0);
             return x.Equals(0).Select(0, x.Below(0).Select(-b.Dy(), b.Dy()));
           },
           Magnitude),
       Not(),
       Rounding("Floor", "The greatest whole number that is not above x."),
       Rounding("Ceil", "The least whole number that is not below x.",
                [](const Term& x) { return -(-x).Apply("Floor"); }),
       Rounding("Round", "The nearest whole number; in a tie, the even one.",
                Nearest),
       Real("Exp", "e to the power x.", kRounded,
            [](const Backward& b) { return b.Dy() * b.Out(); }),
       Real(
           "Expm1", "Exp(x) - 1, with full precision near 0.", kSeries,
           [](const Backward& b) { return b.Dy() * b.In(0).Apply("Exp"); },
           ExpMinusOne),
       OfPositives("Log", "The natural logarithm.", kRounded,
                   [](const Backward& b) { return b.Dy() / b.In(0); }),
       OfPositives(
           "Log1p", "Log(1 + x), with full precision near 0.", kSeries,
           [](const Backward& b) { return b.Dy() / (b.In(0) + 1); },
           LogOfOnePlus),
       OfPositives(
           "Sqrt", "The square root.", kRounded,
           [](const Backward& b) { return b.Dy() / (b.Out() + b.Out()); }),
       OfPositives(
           "Rsqrt", "1 / Sqrt(x).", kRounded,
           [](const Backward& b) { return b.Dy() * b.Out() / (b.In(0) * -2); },
           [](const Term& x) { return 1 / x.Apply("Sqrt"); }),
       Periodic(
           "Sin", "The sine.",
           [](const Backward& b) { return b.Dy() * b.In(0).Apply("Cos"); }),
       Periodic(
           "Cos", "The cosine.",
           [](const Backward& b) { return b.Dy() * -b.In(0).Apply("Sin"); }),
       Real("Tanh", "The hyperbolic tangent.", kRounded,
            [](const Backward& b) { return b.Dy() * (1 - b.Out() * b.Out()); }),
       Real("Erf", "The error function.", kSeries,
            [](const Backward& b) {
              const Term bell = (-(b.In(0) * b.In(0))).Apply("Exp");
              return b.Dy() * bell * (2 * std::numbers::inv_sqrtpi);
            }),
       Real(
           "Sigmoid", "1 / (1 + Exp(-x)).", kRounded,
           [](const Backward& b) { return b.Dy() * (b.Out() * (1 - b.Out())); },
           Logistic),
       Real(
           "Silu", "x * Sigmoid(x).", kSeries,
           [](const Backward& b) {
             const Term step = b.In(0).Apply("Sigmoid");
             return b.Dy() * step * (b.In(0) * (1 - step) + 1);
           },
           [](const Term& x) { return x * x.Apply("Sigmoid"); }),
       Gelu(),
       Unary(
           "Relu", "Maximum(x, 0).", Numbers(),
           [](const Backward& b) { return b.Dy().With("ReluGrad", {b.Out()}); },
           [](const Term& x) { return x.With("Maximum", {x.Scalar(0)}); }),
       ReluGrad()}};
}

}  // namespace mortise::ops
