// Ops that draw random numbers from a seed.

#include <cmath>

#include "groups.h"
#include "random_expansions.h"

namespace mortise::ops {
namespace {

void RequireSeed(Inference& in, size_t input) {
  in.RequireIndices(input);
  in.Merge(in.shape(input), Shape{2}, "the shapes of the seed and of a seed");
}

SampleInput Seed(double first = 1, double second = 2, DType dtype = kInt64) {
  return Listed({2}, {first, second}, dtype);
}

Attribute Sized(Integers shape) { return {"shape", std::move(shape)}; }

Samples Draws() {
  return {With({Seed()}, {Sized({2, 5})}),
          With({Seed(-7, 99, kInt32)}, {Sized({37})}),
          With({Seed(0x1p40, -3)}, {Sized({})}),
          With({Seed()}, {Sized({0, 3})}),
          With({Below(1e9, {2})}, {Sized({kLong})})};
}

OpDefinition Drawn(const char* name, std::vector<DType> dtypes,
                   const char* meaning, Accuracy accuracy,
                   Expansion expand = {}) {
  return {.name = name,
          .operands = "seed",
          .dtypes = dtypes,
          .attributes = {Required({"shape", Integers{}}), DTypeChoice(dtypes)},
          .meaning = meaning,
          .accuracy = accuracy,
          .shape_rule =
              [](Inference& in) {
                RequireSeed(in, 0);
                in.Output(in.DTypeAttribute(), in.ShapeAttribute("shape"));
              },
          .expand = std::move(expand),
          .samples = Draws,
          .model_samples = []() -> Samples {
            // A dropout mask, and a layer's first weights.
            return {With({Seed()}, {Sized({2, 128, 768})}),
                    With({Seed(-7, 99, kInt32)}, {Sized({384, 1536})})};
          },
          .sized =
              [](const Sizes& n) {
                return With({Below(1e9, {2}, n.Choose(2) ? kInt32 : kInt64)},
                            {Sized({n[0], n[1]})});
              },
          .size_count = 2};
}

OpDefinition UniformInt() {
  OpDefinition op = Drawn(
      "StatelessRandomUniformInt", {kInt32, kInt64},
      "Integers from `minval` up to, but without, `maxval`: `minval` plus the "
      "random bits of T modulo the difference.",
      Accuracy::kExact, By(ExpandUniformInt));
  op.attributes.push_back(Optional({"minval", 0}));
  op.attributes.push_back(Required({"maxval", 0}));
  op.shape_rule = [drawn = op.shape_rule](Inference& in) {
    const int64_t least = in.Get<int64_t>("minval");
    const int64_t bound = in.Get<int64_t>("maxval");
    in.Require(least < bound, "minval must be less than maxval");
    in.Require(in.DTypeAttribute() == kInt64 ||
                   (least >= INT32_MIN && bound <= INT32_MAX),
               "minval and maxval must fit the dtype");
    drawn(in);
  };
  // The draws with an int32 seed get the widest range that int32 has.
  ChangeSamples(op, [](Sample& sample) {
    const bool widest = sample.inputs[0].dtype == kInt32;
    sample.attributes.push_back({"minval", widest ? INT32_MIN : -3});
    sample.attributes.push_back({"maxval", widest ? INT32_MAX : 100});
  });
  // A range may need every bit of an unsigned int64.
  const auto from = [](int64_t least) {
    return With({Seed()}, {Sized({37}),
                           {"dtype", "int64"},
                           {"minval", least},
                           {"maxval", int64_t{3} << 61}});
  };
  AddSamples(op, {from(5), from(INT64_MIN + 9)});
  return op;
}

Sample Choosing(SampleInput logits, int64_t count,
                const char* dtype = "int64") {
  return With({std::move(logits), Seed()},
              {{"num_samples", count}, {"dtype", dtype}});
}

OpDefinition Multinomial() {
  return {
      .name = "StatelessMultinomial",
      .operands = "logits, seed",
      .input_count = 2,
      .dtypes = WideFloats(),
      .attributes = {Required({"num_samples", 0}),
                     DTypeChoice({kInt64, kInt32})},
      .meaning =
          "For `logits` of T and [batch, classes], draws [batch, "
          "num_samples] classes of `dtype`. A logit that is not finite "
          "is never drawn. The kernel refuses a row with no finite logit, "
          "unless nothing is drawn. The values are TensorFlow's on one thread.",
      .shape_rule =
          [](Inference& in) {
            in.T();
            in.RequireRank(0, 2);
            RequireSeed(in, 1);
            const int64_t count = in.Get<int64_t>("num_samples");
            in.Require(count >= 0, "num_samples is negative");
            in.Require(in.shape(0)[1] != 0 && in.shape(0)[1] <= INT32_MAX,
                       "there must be from 1 to ", INT32_MAX, " classes");
            in.Output(in.DTypeAttribute(), {in.shape(0)[0], count});
          },
      .expand = By(ExpandMultinomial),
      .samples =
          [] {
            Samples samples = {Choosing(Listed({2, 4}, {0.5, -1, 2, 0, 800, 799,
                                                        -HUGE_VAL, NAN}),
                                        9),
                               Choosing(Below(4, {3, 19}, {}), 5, "int32"),
                               Choosing(Below(4, {0, 3}, {}), 2),
                               Choosing(Below(4, {2, 3}, {}), 0),
                               Choosing(Below(4, {1, 3}, {}), kLong),
                               Choosing(Listed({2, 1}, {0, -HUGE_VAL}), 2)};
            samples.back().refused = true;
            return samples;
          },
      .model_samples = []() -> Samples {
        return {Choosing(Below(8, {4, 50'257}, {}), 1)};
      },
      .sized =
          [](const Sizes& n) {
            return Choosing(Below(4, {n[0], n[1]}, {}), n[2],
                            n.Choose(2) ? "int32" : "int64");
          },
      .size_count = 3};
}

OpDefinition Split() {
  return {.name = "StatelessSplit",
          .operands = "seed",
          .dtypes = {kInt32, kInt64},
          .attributes = {Optional({"num", 2})},
          .meaning = "[num, 2] new seeds: random bits, of the seed's dtype T.",
          .shape_rule =
              [](Inference& in) {
                RequireSeed(in, 0);
                in.Require(in.Get<int64_t>("num") >= 0, "num is negative");
                in.Output(in.T(), {in.Get<int64_t>("num"), 2});
              },
          .samples = []() -> Samples {
            return {With({Seed(1, 2, {})}), Of({{2}}, {{"num", 5}}),
                    Of({{2}}, {{"num", 0}})};
          },
          // The bits from which the host makes a dropout mask.
          .model_samples = []() -> Samples {
            return {Of({{2}}, {{"num", 128 * 768}})};
          },
          .sized =
              [](const Sizes& n) {
                return Of({{2}}, {{"num", n[0]}});
              },
          .size_count = 1};
}

OpDefinition FoldIn() {
  return {
      .name = "StatelessFoldIn",
      .operands = "seed, data",
      .input_count = 2,
      .dtypes = {kInt32, kInt64},
      .meaning =
          "A new seed, of the dtype T of the scalar `data`: the "
          "first random bits of that dtype, and then `data`.",
      .shape_rule =
          [](Inference& in) {
            RequireSeed(in, 0);
            in.RequireRank(1, 0);
            in.Output(in.T({1}), {2});
          },
      .expand = By(ExpandFoldIn),
      .samples = []() -> Samples {
        return {With({Seed(), Any({})}), With({Seed(-7, 99, kInt32), Any({})})};
      },
      // The op has no size, so these fold in the number of a step.
      .model_samples = []() -> Samples {
        return {With({Seed(), Listed({}, {100'000})})};
      },
      .sized =
          [](const Sizes& n) {
            return With({Seed(), Listed({}, {static_cast<double>(n[0])})});
          },
      .size_count = 1};
}

// The shape rule of a distribution that has a tensor of parameters. The shape
// of that tensor must be the last dimensions of the output's.
Shape Parameterised(Inference& in) {
  in.T();
  RequireSeed(in, 1);
  Shape shape = in.ShapeAttribute("shape");
  in.Require(std::ssize(shape) >= in.rank(0),
             "shape must end in the parameters'");
  in.Merge(Part(shape, std::ssize(shape) - in.rank(0)), in.shape(0),
           "the end of shape and the parameters' shape");
  return shape;
}

Samples Parameters() {
  return {With({Listed({5}, {0.05, 0.9, 3, 12, 1000}), Seed()},
               {Sized({20'000, 5})}),
          With({Listed({}, {2}), Seed(-7, 99, kInt32)}, {Sized({})}),
          With({Listed({0}, {}), Seed()}, {Sized({3, 0})}),
          Refused({Listed({2}, {1, -1}), Seed()}, {Sized({2})}),
          Refused({Listed({1}, {NAN}), Seed()}, {Sized({1})}),
          Refused({Listed({1}, {HUGE_VAL}), Seed()}, {Sized({1})})};
}

OpDefinition Gamma() {
  return {
      .name = "StatelessRandomGamma",
      .operands = "alpha, seed",
      .input_count = 2,
      .dtypes = WideFloats(),
      .attributes = {Required({"shape", Integers{}})},
      .meaning =
          "Gamma variates of scale 1. `shape` ends in the shape of "
          "`alpha`. The kernel refuses an alpha that is not finite "
          "and above 0.",
      .accuracy = Accuracy::kDistribution,
      .shape_rule = [](Inference& in) { in.Output(in.T(), Parameterised(in)); },
      .expand = By(ExpandGamma),
      .samples = Parameters,
      // A parameter for each element, as a model's output gives.
      .model_samples = []() -> Samples {
        return {With({Positive({64, 1000}), Seed()}, {Sized({64, 1000})})};
      },
      .sized =
          [](const Sizes& n) {
            return With({Positive({n[1]}), Seed()}, {Sized({n[0], n[1]})});
          },
      .size_count = 2};
}

OpDefinition Poisson() {
  OpDefinition op = Gamma();
  op.name = "StatelessRandomPoisson";
  op.operands = "rate, seed";
  op.attributes.push_back(DTypeChoice({kInt32, kInt64, kFloat32, kFloat64}));
  op.meaning =
      "Poisson variates of `dtype`. `shape` ends in the shape of `rate`. The "
      "kernel refuses a rate that is not from 0 to 10^9.";
  op.shape_rule = [](Inference& in) {
    in.Output(in.DTypeAttribute(), Parameterised(in));
  };
  op.expand = By(ExpandPoisson);
  op.samples = [] {
    Samples samples = Parameters();
    samples.push_back(With({Listed({3}, {0, 9.5, 1e6}), Seed(3, 4)},
                           {Sized({20'000, 3}), {"dtype", "int32"}}));
    samples.push_back(With({Listed({}, {40}), Seed(5, 6)},
                           {Sized({20'000}), {"dtype", "int64"}}));
    return samples;
  };
  return op;
}

}  // namespace

OpGroup Random() {
  return {
      "Random numbers",
      "A seed is two integers, int32 or int64, and the same seed gives the "
      "same "
      "values. They are those of TensorFlow's CPU kernels, from Philox4x32-10; "
      "[the reference](../plugins/reference) spells the steps out. Only gamma "
      "and Poisson variates may differ from TensorFlow's, and between kinds of "
      "device. Where there is no other input, T is the attribute `dtype`.",
      {Drawn("StatelessRandomUniform", Floats(),
             "Uniform from 0 up to, but without, 1.", Accuracy::kExact,
             By(ExpandUniform)),
       UniformInt(),
       Drawn("StatelessRandomNormal", Floats(), "Standard normal variates.",
             Accuracy::kRounded, By(ExpandNormal)),
       Drawn("StatelessTruncatedNormal", Floats(),
             "Standard normal variates, drawn again until less than 2 in size. "
             "A 16-bit one may then round to 2.",
             Accuracy::kRounded),
       Multinomial(), Split(), FoldIn(), Gamma(), Poisson()}};
}

}  // namespace mortise::ops
