// Ops that compute each element of the output from the same element of several
// inputs, and Cast.

#include <cmath>

#include "groups.h"

namespace mortise::ops {
namespace {

Samples Pairs() {
  return {Of({{2, 3}, {2, 3}}),    Of({Shape{}, Shape{}}),
          Of({{0, 3}, {0, 3}}),    Of({{37}, {37}}),
          Of({{5}, Shape{}}),      Of({Shape{}, {5}}),
          Of({{3, 19}, {19}}),     Of({{3, 1}, {3, 19}}),
          Of({{2, 1, 3}, {4, 1}}), Of({{2, 1, 2, 1, 2}, {3, 1, 2, 1}}),
          Of({{1, 3}, {0, 1}}),    Of({{kLong}, {kLong}}),
          Of({{257, 1}, {1, 257}})};
}

// A residual connection, a bias for each channel, and a mask for each head.
Samples PairsOfModels() {
  return {Of({{1, 197, 768}, {1, 197, 768}}), Of({{1, 64, 56, 56}, {64, 1, 1}}),
          Of({{2, 12, 64, 64}, {2, 1, 1, 64}})};
}

Sample SizedPair(const Sizes& n) {
  const Shape whole = {n[0], n[1], n[2]};
  const Shape others[] = {whole, {n[2]}, {n[1], 1}, {n[0], 1, n[2]}, {}};
  const Shape& other = others[n.Choose(5)];
  return n.Choose(2) ? Of({other, whole}) : Of({whole, other});
}

// `gradient` gives a tensor of the output's shape. An op without `expansion` is
// a primitive.
OpDefinition Binary(const char* name, const char* meaning,
                    Term (*gradient)(const Backward&),
                    Term (*expansion)(const Term& a, const Term& b) = nullptr) {
  OpDefinition op = {
      .name = name,
      .operands = "a, b",
      .input_count = 2,
      .dtypes = Numbers(),
      .meaning = meaning,
      .shape_rule =
          [](Inference& in) {
            in.Output(in.T({0, 1}), in.Broadcast(in.shape(0), in.shape(1)));
          },
      .samples = Pairs,
      .model_samples = PairsOfModels,
      .sized = SizedPair,
      .size_count = 3};
  if (gradient) {
    op.gradient = [=](Backward& b) { return b.Unbroadcast(gradient(b)); };
  }
  if (expansion) {
    op.expand =
        By([=](const Expanding& f) { return expansion(f.In(0), f.In(1)); });
  }
  return op;
}

// Gives the op divisors that are not zero, and the edges of integer division.
OpDefinition Dividing(OpDefinition op) {
  ChangeSamples(op, [](Sample& sample) {
    sample.inputs[1].domain = SampleInput::kNonZero;
  });
  // An infinity stands for the least integer.
  Sample least = With({Listed({2}, {-HUGE_VAL, -7}), Listed({2}, {-1, 2})});
  Sample by_zero = Refused({Any({3}), Listed({3}, {1, 0, 2})});
  least.integers_only = least.signed_only = by_zero.integers_only = true;
  AddSamples(op, {least, by_zero});
  return op;
}

OpDefinition Div() {
  OpDefinition op = Dividing(Binary(
      "Div",
      "a / b. For integers it rounds toward zero, and the kernel refuses a "
      "divisor of zero unless the output is empty.",
      [](const Backward& b) {
        const Term share = b.Dy() / b.In(1);
        return b.input == 0 ? share : -(share * b.Out());
      }));
  op.accuracy = Accuracy::kRounded;
  return op;
}

OpDefinition Mod() {
  OpDefinition op = Dividing(Binary(
      "Mod",
      "The remainder of a / b. With `truncated` it is C's `fmod` or `%`. "
      "Without, b is added to such a remainder if it is not zero and differs "
      "from b in sign, as by Python's `%`. A divisor of zero is treated as by "
      "Div.",
      [](const Backward& b) {
        if (b.input == 0) return b.Dy();
        return b.Dy() * ((b.Out() - b.In(0)) / b.In(1)).Apply("Round");
      }));
  op.attributes = {Boolean("truncated")};
  op.samples = [floored = op.samples] {
    Samples samples = floored();
    for (Sample sample : floored()) {
      sample.attributes = {{"truncated", 1}};
      samples.push_back(std::move(sample));
    }
    // A remainder is exact, however large the quotient.
    samples.push_back(Rough(With(
        {Listed({4}, {1e4, 3e30, 7, 6}), Listed({4}, {1.1, 7, 1e30, 3})})));
    return samples;
  };
  return op;
}

OpDefinition Pow() {
  OpDefinition op =
      Binary("Pow", "a to the power b, as C's `pow`.", [](const Backward& b) {
        const Term base = b.In(0), exponent = b.In(1);
        if (b.input == 1) {
          const Term positive = b.Scalar(0).Below(base).Select(base, 1);
          return b.Dy() * b.Out() * positive.Apply("Log");
        }
        // The power 0 has a slope of 0, even at a base of 0.
        const Term lower = exponent.Equals(0).Select(0, exponent - 1);
        return b.Dy() * exponent * base.With("Pow", {lower});
      });
  op.dtypes = Floats();
  op.accuracy = Accuracy::kSeries;
  ChangeSamples(op, [](Sample& sample) {
    sample.inputs[0].domain = SampleInput::kPositive;
  });
  AddSamples(
      op,
      {Rough(With(
          {Listed({9, 1}, {-2, -0.5, -0.0, 0, 1, -1, 1.01, 1e4, -HUGE_VAL}),
           Listed({10}, {-3, -2, -0.5, 0, 0.5, 1, 2, 3, 500, HUGE_VAL})}))});
  return op;
}

Term ToWinner(const Backward& b, const char* first_wins) {
  const Term first = b.Run(first_wins, b.x);
  return b.input == 0 ? first.Select(b.Dy(), 0) : first.Select(0, b.Dy());
}

Term Lesser(const Term& a, const Term& b) {
  if (IsFloat(a.dtype())) return -(-a).With("Maximum", {-b});
  return b.Below(a).Select(b, a);
}

OpDefinition Comparison(const char* name, const char* meaning,
                        std::vector<DType> dtypes,
                        Term (*expansion)(const Term&, const Term&) = nullptr) {
  OpDefinition op = Binary(name, meaning, nullptr, expansion);
  op.dtypes = std::move(dtypes);
  op.shape_rule = [](Inference& in) {
    in.T({0, 1});
    in.Output(kBool, in.Broadcast(in.shape(0), in.shape(1)));
  };
  return op;
}

Samples Selections() {
  return {With({Any({2, 3}, kBool), Any({2, 3}), Any({2, 3})}),
          With({Any({}, kBool), Any({}), Any({})}),
          With({Any({2, 1}, kBool), Any({3}), Any({})}),
          With({Any({4}, kBool), Any({}), Any({2, 1, 4})}),
          With({Any({0, 1}, kBool), Any({3}), Any({3})}),
          With({Any({kLong}, kBool), Any({kLong}), Any({kLong})})};
}

OpDefinition Select() {
  return {
      .name = "Select",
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
            return b.Unbroadcast(b.input == 1 ? b.In(0).Select(b.Dy(), 0)
                                              : b.In(0).Select(0, b.Dy()));
          },
      .samples = Selections,
      .model_samples = []() -> Samples {
        return {
            With({Any({128, 128}, kBool), Any({1, 12, 128, 128}), Any({})})};
      },
      .sized =
          [](const Sizes& n) {
            Sample sample = SizedPair(n);
            sample.inputs.insert(sample.inputs.begin(),
                                 Any({n.Choose(3) ? n[1] : 1, n[2]}, kBool));
            return sample;
          },
      .size_count = 3};
}

Samples Casts() {
  Samples samples;
  for (const DType dtype : AllDTypes()) {
    Samples some = AnyShapes();
    // Halves, and the ends of each dtype's range and precision.
    some.push_back(With({Listed(
        {22}, {0.5,  -0.5, 2.5,    -1.75,  255.5,   256,       257, -129,
               2049, 2051, 65'519, 65'520, 6e-8,    2e-8,      128, -128.5,
               3e9,  -3e9, 1e19,   32'768, -32'769, 16'777'217})}));
    for (Sample& sample : some) {
      sample.attributes = {{"dtype", ToString(dtype)}};
      samples.push_back(std::move(sample));
    }
  }
  return samples;
}

OpDefinition Cast() {
  return {
      .name = "Cast",
      .operands = "x",
      .dtypes = AllDTypes(),
      .attributes = {RequiredDType(AllDTypes())},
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
      .gradient = [](Backward& b) { return b.Dy().Cast(b.In(0).dtype()); },
      .samples = Casts,
      .model_samples = []() -> Samples {
        return {Of({{768, 768}}, {{"dtype", "bfloat16"}}),
                Of({{1, 224, 224, 3}}, {{"dtype", "float32"}})};
      },
      .sized =
          [](const Sizes& n) {
            const DType to = AllDTypes()[n.Choose(std::ssize(AllDTypes()))];
            return Of({{n[0], n[1]}}, {{"dtype", ToString(to)}});
          },
      .size_count = 2};
}

}  // namespace

OpGroup Elementwise() {
  return {
      "Element by element",
      "Shapes are broadcast as NumPy does. Integers wrap around. Where two "
      "zeros are compared for size, either sign may come out.",
      {Binary("Add", "a + b.", [](const Backward& b) { return b.Dy(); }),
       Binary(
           "Sub", "a - b.",
           [](const Backward& b) { return b.input == 0 ? b.Dy() : -b.Dy(); }),
       Binary("Mul", "a * b.",
              [](const Backward& b) { return b.Dy() * b.In(1 - b.input); }),
       Div(), Mod(), Pow(),
       Binary(
           "Minimum",
           "The lesser, or NaN if either is. In a tie, a gets the gradient.",
           [](const Backward& b) { return ToWinner(b, "LessEqual"); }, Lesser),
       Binary(
           "Maximum",
           "The greater, or NaN if either is. In a tie, a gets the gradient.",
           [](const Backward& b) { return ToWinner(b, "GreaterEqual"); }),
       Comparison("Equal", "a == b, as bool.", AllDTypes()),
       Comparison("NotEqual", "a != b, as bool.", AllDTypes(),
                  [](const Term& a, const Term& b) {
                    return a.Equals(b).Apply("Not");
                  }),
       Comparison("Less", "a < b, as bool.", Numbers()),
       Comparison("LessEqual", "a <= b, as bool.", Numbers(),
                  [](const Term& a, const Term& b) {
                    return a.Below(b).With("Or", {a.Equals(b)});
                  }),
       Comparison("Greater", "a > b, as bool.", Numbers(),
                  [](const Term& a, const Term& b) { return b.Below(a); }),
       Comparison("GreaterEqual", "a >= b, as bool.", Numbers(),
                  [](const Term& a, const Term& b) {
                    return b.With("LessEqual", {a});
                  }),
       Comparison("And", "Whether both hold.", {kBool},
                  [](const Term& a, const Term& b) { return a.Select(b, 0); }),
       Comparison("Or", "Whether either holds.", {kBool},
                  [](const Term& a, const Term& b) { return a.Select(1, b); }),
       Select(), Cast()}};
}

}  // namespace mortise::ops
