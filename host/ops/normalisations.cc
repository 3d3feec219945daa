// Ops that bring a layer's values to a standard mean and scale.

#include <cmath>

#include "groups.h"

namespace mortise::ops {
namespace {

void RequireEpsilon(Inference& in) {
  const double epsilon = in.Get<double>("epsilon");
  in.Require(epsilon >= 0 && std::isfinite(epsilon),
             "epsilon must be finite, and not negative");
}

// Requires each input after the first to be a vector with the size of one axis
// of the first, whose shape it gives.
Shape WithVectors(Inference& in, int64_t axis) {
  RequireEpsilon(in);
  Shape shape = in.shape(0);
  for (size_t i = 1; i < in.signature().inputs.size(); ++i) {
    in.T({0, i});
    in.RequireRank(i, 1);
    shape[axis] =
        in.Merge(shape[axis], in.shape(i)[0], "the sizes of x and of a vector");
  }
  return shape;
}

Shape WithRowVectors(Inference& in) {
  in.Require(in.rank(0) >= 1, "x must not be a scalar");
  return WithVectors(in, in.rank(0) - 1);
}

Term RowMeans(const Term& x) { return x.Reduce("Mean", {-1}); }

// 1 over the root of each row's mean square.
Term RowScales(const Formula& f, const Term& x) {
  return (RowMeans(x * x) + f.Get<double>("epsilon")).Apply("Rsqrt");
}

// Each sample has x, and `vectors` inputs with the size of its last axis.
void AddRowSamples(OpDefinition& op, int vectors) {
  op.samples = []() -> Samples {
    return {Of({{4}}), Of({{2, 3, 19}}), Of({{3, 5}}, {{"epsilon", 0.5}}),
            Of({{3, 1}}, {{"epsilon", 0.5}}), Of({{0, 3}}), Of({{3, 0}}),
            // The squares of these overflow a float16, and swamp the variance.
            Rough(With({Listed({1, 4}, {1000, 1004, 1008, 996})})),
            Of({{kLong}}), Of({{kLong / 8, 8}})};
  };
  op.model_samples = []() -> Samples {
    return {Of({{1, 197, 768}}, {{"epsilon", 1e-12}}), Of({{2, 8, 4096}})};
  };
  op.sized = [](const Sizes& n) { return Of({{n[0], n[1] + 1}}); };
  op.size_count = 2;
  ChangeSamples(op, [vectors](Sample& sample) {
    sample.inputs.resize(1 + vectors, Any({sample.inputs[0].shape.back()}));
  });
}

Tensor LayerNormGradient(Backward& b) {
  if (b.input > 0 && b.output > 0) return {};
  if (b.input == 2) return b.Unbroadcast(b.Dy());
  const auto size = static_cast<double>(b.shape(0).back());
  if (b.output == 1) return (b.Dy() / size).BroadcastTo(b.shape(0));
  const Term centred = b.In(0) - RowMeans(b.In(0));
  const Term rstd = RowScales(b, centred);
  const Term normal = centred * rstd;
  if (b.output == 2) return normal * (b.Dy() * rstd * rstd / -size);
  if (b.input == 1) return b.Unbroadcast(b.Dy() * normal);
  const Term scaled = b.Dy() * b.In(1);
  return (scaled - RowMeans(scaled) - normal * RowMeans(scaled * normal)) *
         rstd;
}

OpDefinition LayerNorm() {
  OpDefinition op = {
      .name = "LayerNorm",
      .operands = "x, scale, bias",
      .input_count = 3,
      .output_count = 3,
      .dtypes = Floats(),
      .attributes = {Optional({"epsilon", 1e-5})},
      .meaning =
          "Along the last axis, with the Moments of each row and rstd = "
          "Rsqrt(variance + `epsilon`): (x - mean) * rstd * scale + bias. It "
          "also gives mean and rstd, whose last axis has a size of 1.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            Shape shape = WithRowVectors(in);
            in.Output(in.T(), shape);
            shape.back() = 1;
            in.Output(in.T(), shape);
            in.Output(in.T(), shape);
          },
      .expand = ByAll([](const Expanding& f) {
        const Term mean = RowMeans(f.In(0));
        const Term centred = f.In(0) - mean;
        const Term rstd = RowScales(f, centred);
        return std::vector{centred * rstd * f.In(1) + f.In(2), mean, rstd};
      }),
      .gradient = LayerNormGradient};
  AddRowSamples(op, 2);
  return op;
}

OpDefinition RmsNorm() {
  OpDefinition op = {
      .name = "RmsNorm",
      .operands = "x, scale",
      .input_count = 2,
      .dtypes = Floats(),
      .attributes = {Optional({"epsilon", 1e-6})},
      .meaning =
          "Along the last axis: x * Rsqrt(Mean(x * x) + `epsilon`) * scale.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) { in.Output(in.T(), WithRowVectors(in)); },
      .expand = By([](const Expanding& f) {
        return f.In(0) * RowScales(f, f.In(0)) * f.In(1);
      }),
      .gradient =
          [](Backward& b) {
            const Term scales = RowScales(b, b.In(0));
            const Term normal = b.In(0) * scales;
            if (b.input == 1) return b.Unbroadcast(b.Dy() * normal);
            const Term scaled = b.Dy() * b.In(1);
            return (scaled - normal * RowMeans(scaled * normal)) * scales;
          }};
  AddRowSamples(op, 1);
  return op;
}

// The inputs of BatchNorm, with the vectors shaped to broadcast against x.
struct Channels {
  enum Input { kX, kScale, kBias, kMean, kVariance };

  Term Vector(Input input) const {
    const int64_t rank = f.In(kX).rank();
    return f.In(input).Reshape(
        Along(ChannelAxis(f.op, rank), f.In(input).size(0), rank));
  }
  Term Centred() const { return f.In(kX) - Vector(kMean); }
  Term Rstd() const {
    return (Vector(kVariance) + f.Get<double>("epsilon")).Apply("Rsqrt");
  }
  Term Totals(const Term& term) const {
    Integers others = Ascending(0, term.rank());
    std::erase(others, ChannelAxis(f.op, term.rank()));
    return term.Reduce("Sum", others);
  }

  const Formula& f;
};

Tensor BatchNormGradient(Backward& b) {
  const Channels c{b};
  if (b.input == Channels::kBias) return c.Totals(b.Dy()).Flat();
  const Term rstd = c.Rstd();
  const Term slope = rstd * c.Vector(Channels::kScale);
  if (b.input == Channels::kX) return b.Dy() * slope;
  if (b.input == Channels::kMean) return (c.Totals(b.Dy()) * -slope).Flat();
  const Term moment = c.Totals(b.Dy() * c.Centred());
  if (b.input == Channels::kScale) return (moment * rstd).Flat();
  return (moment * slope * rstd * rstd * -0.5).Flat();
}

Sample BatchOf(const Shape& shape, bool channels_first, double epsilon = 1e-5) {
  const Shape vector = {channels_first ? shape[1] : shape.back()};
  return With(
      {Any(shape), Any(vector), Any(vector), Any(vector), Positive(vector)},
      {{"epsilon", epsilon},
       {"data_format", channels_first ? "NCHW" : "NHWC"}});
}

OpDefinition BatchNorm() {
  return {
      .name = "BatchNorm",
      .operands = "x, scale, bias, mean, variance",
      .input_count = 5,
      .dtypes = Floats(),
      .attributes = {Optional({"epsilon", 1e-5}), DataFormat()},
      .meaning =
          "(x - mean) * Rsqrt(variance + `epsilon`) * scale + bias, with the "
          "vectors along the axis that BiasAdd uses. To train, give it the "
          "Moments of x.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            in.Require(in.rank(0) >= 2, "x must have a rank of at least 2");
            const int64_t axis = ChannelAxis(in.signature().op, in.rank(0));
            in.Output(in.T(), WithVectors(in, axis));
          },
      .expand = By([](const Expanding& f) {
        const Channels c{f};
        return c.Centred() * (c.Rstd() * c.Vector(Channels::kScale)) +
               c.Vector(Channels::kBias);
      }),
      .gradient = BatchNormGradient,
      .samples = []() -> Samples {
        return {BatchOf({2, 3}, false),           BatchOf({2, 2, 3, 19}, false),
                BatchOf({2, 3, 2, 4}, true, 0.5), BatchOf({2, 3, 19}, true),
                BatchOf({0, 3}, false),           BatchOf({2, 0, 2}, true),
                BatchOf({kLong, 2}, false)};
      },
      .model_samples = []() -> Samples {
        return {BatchOf({1, 64, 56, 56}, true),
                BatchOf({2, 7, 7, 2048}, false)};
      },
      .sized =
          [](const Sizes& n) {
            return BatchOf({n[0], n[1], n[2]}, n.Choose(2));
          },
      .size_count = 3};
}

}  // namespace

OpGroup Normalisations() {
  return {"Normalisation",
          "Each input after x is a vector, with one element for each along the "
          "axis in question.",
          {LayerNorm(), RmsNorm(), BatchNorm()}};
}

}  // namespace mortise::ops
