// Ops that compute each element of the output from the same element of each
// input.

#include <cmath>

#include "groups.h"

namespace mortise::ops {
namespace {

using Gradient = Tensor (*)(Backward&);

Samples Pairs() {
  return {Of({{2, 3}, {2, 3}}),    Of({Shape{}, Shape{}}),
          Of({{0, 3}, {0, 3}}),    Of({{37}, {37}}),
          Of({{5}, Shape{}}),      Of({Shape{}, {5}}),
          Of({{3, 19}, {19}}),     Of({{3, 1}, {3, 19}}),
          Of({{2, 1, 3}, {4, 1}}), Of({{2, 1, 2, 1, 2}, {3, 1, 2, 1}}),
          Of({{1, 3}, {0, 1}}),    Of({{kLong}, {kLong}}),
          Of({{257, 1}, {1, 257}})};
}

Samples Quotients() {
  Samples samples = Pairs();
  for (Sample& sample : samples) {
    sample.inputs[1].domain = SampleInput::kNonZero;
  }
  // An infinity stands for the least integer.
  samples.push_back(With({Listed({2}, {-HUGE_VAL, -7}), Listed({2}, {-1, 2})}));
  samples.back().integers_only = true;
  samples.push_back(Refused({Any({3}), Listed({3}, {1, 0, 2})}));
  samples.back().integers_only = true;
  return samples;
}

Samples Positives() {
  Samples samples = AnyShapes();
  for (Sample& sample : samples)
    sample.inputs[0].domain = SampleInput::kPositive;
  return samples;
}

// Samples that also reach inputs at which the function is tiny, flat or huge.
Samples WideRange() {
  Samples samples = AnyShapes();
  samples.push_back(With({Listed(
      {10}, {-1000, -80, -20, -9, -1e-3, -1e-20, 1e-6, 0.01, 0.3, 3})}));
  return samples;
}

Samples Casts() {
  Samples samples;
  for (const DType dtype : AllDTypes()) {
    Samples some = AnyShapes();
    // Halves, and the ends of each dtype's range and precision.
    some.push_back(With({Listed(
        {18}, {0.5, -0.5, 2.5, -1.75, 255.5, 256, 257, -129, 2049, 2051, 65'519,
               65'520, 6e-8, 2e-8, 16'777'217, 3e9, -3e9, 1e19})}));
    for (Sample& sample : some) {
      sample.attributes = {{"dtype", ToString(dtype)}};
      samples.push_back(std::move(sample));
    }
  }
  return samples;
}

Samples Selections() {
  return {With({Any({2, 3}, kBool), Any({2, 3}), Any({2, 3})}),
          With({Any({}, kBool), Any({}), Any({})}),
          With({Any({2, 1}, kBool), Any({3}), Any({})}),
          With({Any({4}, kBool), Any({}), Any({2, 1, 4})}),
          With({Any({0, 1}, kBool), Any({3}), Any({3})}),
          With({Any({kLong}, kBool), Any({kLong}), Any({kLong})})};
}

// `gradient` gives a tensor of the output's shape.
OpDefinition Binary(const char* name, const char* meaning, Gradient gradient) {
  return {.name = name,
          .operands = "a, b",
          .input_count = 2,
          .dtypes = Numbers(),
          .meaning = meaning,
          .shape_rule =
              [](Inference& in) {
                in.Output(in.T({0, 1}), in.Broadcast(in.shape(0), in.shape(1)));
              },
          .gradient =
              [gradient](Backward& b) {
                return b.Unbroadcast(gradient(b), b.output_shape());
              },
          .samples = Pairs};
}

OpDefinition Div() {
  OpDefinition op = Binary(
      "Div",
      "a / b. For integers it rounds toward zero, and the kernel refuses a "
      "divisor of zero unless the output is empty.",
      [](Backward& b) {
        const Tensor share = b.ops("Div", {b.dy, b.x[1]});
        return b.input == 0 ? share
                            : b.ops("Neg", {b.ops("Mul", {share, b.y[0]})});
      });
  op.accuracy = Accuracy::kRounded;
  op.samples = Quotients;
  return op;
}

Tensor ToWinner(Backward& b, const char* first_wins) {
  const Tensor first = b.ops(first_wins, b.x);
  return b.input == 0 ? b.ops("Select", {first, b.dy, b.Scalar(0)})
                      : b.ops("Select", {first, b.Scalar(0), b.dy});
}

OpDefinition Comparison(const char* name, const char* meaning,
                        bool takes_bool = false) {
  OpDefinition op = Binary(name, meaning, nullptr);
  if (takes_bool) op.dtypes.push_back(kBool);
  op.shape_rule = [](Inference& in) {
    in.T({0, 1});
    in.Output(kBool, in.Broadcast(in.shape(0), in.shape(1)));
  };
  op.gradient = nullptr;
  return op;
}

OpDefinition Signed(const char* name, const char* meaning, Gradient gradient) {
  return {.name = name,
          .operands = "x",
          .dtypes = Numbers(),
          .meaning = meaning,
          .shape_rule = Unchanged,
          .gradient = gradient,
          .samples = AnyShapes};
}

OpDefinition Real(const char* name, const char* meaning, Samples (*samples)(),
                  Gradient gradient) {
  OpDefinition op = Signed(name, meaning, gradient);
  op.dtypes = Floats();
  op.accuracy = Accuracy::kRounded;
  op.samples = samples;
  return op;
}

OpDefinition Select() {
  return {.name = "Select",
          .operands = "condition, a, b",
          .input_count = 3,
          .dtypes = AllDTypes(),
          .meaning =
              "a where the bool `condition` holds, and b elsewhere. T is "
              "the dtype of a and b.",
          .shape_rule =
              [](Inference& in) {
                in.Require(in.dtype(0) == kBool, "the condition must be bool");
                in.Output(in.T({1, 2}),
                          in.Broadcast(in.Broadcast(in.shape(0), in.shape(1)),
                                       in.shape(2)));
              },
          .gradient =
              [](Backward& b) {
                std::vector<Tensor> inputs = {b.x[0], b.Scalar(0), b.dy};
                if (b.input == 1) std::swap(inputs[1], inputs[2]);
                return b.Unbroadcast(b.ops("Select", inputs), b.output_shape());
              },
          .samples = Selections};
}

OpDefinition Cast() {
  return {
      .name = "Cast",
      .operands = "x",
      .dtypes = AllDTypes(),
      .attributes = {{.standard = {"dtype", std::string()},
                      .absent = AttributeDefinition::kRequired,
                      .choices = DTypeChoice(AllDTypes()).choices}},
      .meaning =
          "x in another dtype. To a float it rounds to nearest, ties to even; "
          "to a 16-bit float by way of float32. A float becomes an integer by "
          "rounding toward zero and stopping at the ends of the range, and NaN "
          "becomes 0. An integer becomes another by wrapping around. To bool "
          "it is x != 0.",
      .shape_rule =
          [](Inference& in) {
            in.T();
            in.Output(in.DTypeAttribute(), in.shape(0));
          },
      .gradient =
          [](Backward& b) {
            return b.ops("Cast", {b.dy},
                         {{"dtype", ToString(b.x[0].type().dtype)}});
          },
      .samples = Casts};
}

OpDefinition ReluGrad() {
  return {
      .name = "ReluGrad",
      .operands = "dy, x",
      .input_count = 2,
      .dtypes = Floats(),
      .meaning = "dy where x > 0, and 0 elsewhere. The two have one shape.",
      .shape_rule =
          [](Inference& in) {
            in.Output(in.T({0, 1}),
                      in.Merge(in.shape(0), in.shape(1), "the shapes"));
          },
      .gradient =
          [](Backward& b) {
            return b.input == 0 ? b.ops("ReluGrad", {b.dy, b.x[1]}) : Tensor();
          },
      .samples =
          [] {
            Samples samples = AnyShapes();
            for (Sample& each : samples) each.inputs.push_back(each.inputs[0]);
            return samples;
          }};
}

}  // namespace

OpGroup Elementwise() {
  return {
      "Element by element",
      "Shapes are broadcast as NumPy does. Integers wrap around. Where two "
      "zeros are compared for size, either sign may come out.",
      {Binary("Add", "a + b.", [](Backward& b) { return b.dy; }),
       Binary("Sub", "a - b.",
              [](Backward& b) {
                return b.input == 0 ? b.dy : b.ops("Neg", {b.dy});
              }),
       Binary("Mul", "a * b.",
              [](Backward& b) {
                return b.ops("Mul", {b.dy, b.x[1 - b.input]});
              }),
       Div(),
       Binary("Minimum",
              "The lesser, or NaN if either is. In a tie, a gets the gradient.",
              [](Backward& b) { return ToWinner(b, "LessEqual"); }),
       Binary(
           "Maximum",
           "The greater, or NaN if either is. In a tie, a gets the gradient.",
           [](Backward& b) { return ToWinner(b, "GreaterEqual"); }),
       Comparison("Equal", "a == b, as bool.", true),
       Comparison("NotEqual", "a != b, as bool.", true),
       Comparison("Less", "a < b, as bool."),
       Comparison("LessEqual", "a <= b, as bool."),
       Comparison("Greater", "a > b, as bool."),
       Comparison("GreaterEqual", "a >= b, as bool."),
       Select(),
       Cast(),
       Signed("Neg", "-x.", [](Backward& b) { return b.ops("Neg", {b.dy}); }),
       Real("Exp", "e to the power x.", WideRange,
            [](Backward& b) {
              return b.ops("Mul", {b.dy, b.y[0]});
            }),
       Real("Log", "The natural logarithm.", Positives,
            [](Backward& b) {
              return b.ops("Div", {b.dy, b.x[0]});
            }),
       Real("Sqrt", "The square root.", Positives,
            [](Backward& b) {
              return b.ops("Div", {b.dy, b.ops("Add", {b.y[0], b.y[0]})});
            }),
       Real("Tanh", "The hyperbolic tangent.", WideRange,
            [](Backward& b) {
              const Tensor square = b.ops("Mul", {b.y[0], b.y[0]});
              return b.ops("Mul", {b.dy, b.ops("Sub", {b.Scalar(1), square})});
            }),
       Real("Sigmoid", "1 / (1 + Exp(-x)).", WideRange,
            [](Backward& b) {
              const Tensor rest = b.ops("Sub", {b.Scalar(1), b.y[0]});
              return b.ops("Mul", {b.dy, b.ops("Mul", {b.y[0], rest})});
            }),
       Signed("Relu", "Maximum(x, 0).",
              [](Backward& b) {
                return b.ops("ReluGrad", {b.dy, b.y[0]});
              }),
       ReluGrad()}};
}

}  // namespace mortise::ops
