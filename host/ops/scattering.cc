// Ops that put or add elements or slices at given indices.

#include <algorithm>

#include "gathering.h"

namespace mortise::ops {
namespace {

using PickedShape = Shape (*)(Inference&, const Shape&);

OpDefinition GradientOfPicking(const OpDefinition& forward, const char* meaning,
                               PickedShape rule,
                               Term (*expansion)(const Expanding&)) {
  OpDefinition op = {
      .name = forward.name + "Grad",
      .operands = "dy, indices",
      .input_count = 2,
      .dtypes = Floats(),
      .attributes = forward.attributes,
      .meaning = meaning,
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [rule](Inference& in) {
            const Shape x = in.ShapeAttribute("shape");
            in.Merge(in.shape(0), rule(in, x),
                     "the shapes of dy and of what is gathered");
            in.Output(in.T(), x);
          },
      .expand = By(expansion),
      .gradient =
          [name = forward.name](Backward& b) {
            return b.ops(name, {b.dy, b.x[1]}, b.Attributes("shape"));
          }};
  op.attributes.push_back(Required({"shape", Integers{}}));
  DeriveSamples(op, forward, [forward](Sample& sample) {
    const Shape picked = OutputShapeOf(forward, sample);
    sample.attributes.push_back(
        {"shape", ListOf(std::exchange(sample.inputs[0].shape, picked))});
  });
  return op;
}

// It sees x as [batch, outer, size, inner], and the indices as [batch, picks].
Term GatherGradByScattering(const Expanding& f) {
  const Shape& x = f.output().shape;
  const int64_t axis = f.Get<int64_t>("axis");
  const Term indices = f.In(1).Checked(x[axis]);
  if (f.In(0).count() == 0) return f.Fill(f.output(), 0);
  const int64_t batch = ElementCount(Part(x, 0, f.Get<int64_t>("batch_dims")));
  const int64_t lines = ElementCount(Part(x, 0, axis));
  const int64_t inner = ElementCount(Part(x, axis + 1));
  const Term starts = f.Iota(lines) * f.Index(x[axis]);
  const Term rows = starts.Reshape({batch, lines / batch, 1}) +
                    indices.Reshape({batch, 1, indices.count() / batch});
  return f.In(0)
      .Filled({lines * x[axis], inner}, 0)
      .With("ScatterNd",
            {rows.Reshape({rows.count(), 1}),
             f.In(0).Reshape({rows.count(), inner})},
            {{"reduction", "add"}})
      .Reshape(x);
}

Term GatherNdGradAlongOneAxis(const Expanding& f) {
  const auto [shape, indices] = JoinIndexedAxes(f, f.output().shape);
  return f.In(0)
      .With("GatherGrad", {indices},
            f.Attributes("shape", {{"shape", ListOf(shape)}}))
      .Reshape(f.output().shape);
}

// `forward` is the op that reads what this one writes.
OpDefinition Scatter(const char* name, std::vector<AttributeDefinition> own,
                     const char* meaning, PickedShape rule,
                     const char* forward) {
  own.push_back(Choice("reduction", {"set", "add"}));
  return {.name = name,
          .operands = "x, indices, updates",
          .input_count = 3,
          .dtypes = AllDTypes(),
          .attributes = std::move(own),
          .meaning = meaning,
          .accuracy = Accuracy::kSummed,
          .shape_rule =
              [rule](Inference& in) {
                in.Require(in.T({0, 2}) != kBool ||
                               in.Get<std::string>("reduction") == "set",
                           "bools cannot be added");
                in.Merge(in.shape(2), rule(in, in.shape(0)),
                         "the shapes of the updates and of what is indexed");
                Unchanged(in);
              },
          .gradient =
              [forward](Backward& b) {
                if (b.input == 2) {
                  return b.Dy().With(forward, {b.x[1]},
                                     b.Attributes("reduction"));
                }
                if (b.Get<std::string>("reduction") == "add") return b.Dy();
                return b.Dy().With(b.op.name.c_str(),
                                   {b.x[1], b.Dy().Filled(b.shape(2), 0)},
                                   b.op.attributes);
              },
          .size_count = 3};
}

Sample Adding(Sample sample) {
  sample.attributes.push_back({"reduction", "add"});
  sample.numbers_only = true;
  return sample;
}

// Indices that do not repeat, since a device may keep any update of several.
SampleInput Distinct(Shape shape) {
  return {std::move(shape), SampleInput::kPermutation, kInt64};
}

Samples ScattersOfSlices() {
  return {
      With({Any({5, 3}), Listed({2, 1}, {4, 1}, kInt32), Any({2, 3})}),
      With({Any({3, 4}), Listed({3, 2}, {2, 0, 0, 3, 2, 1}, kInt64), Any({3})}),
      With({Any({7, 2}), Distinct({2, 3, 1}), Any({2, 3, 2})}),
      With({Any({2, 3}), Below(1, {0}), Any({2, 3})}),
      With({Any({3, 2}), Below(3, {0, 1}), Any({0, 2})}),
      With({Any({3, 0}), Distinct({2, 1}), Any({2, 0})}),
      With({Any({kLong + 1}), Distinct({kLong, 1}), Any({kLong})}),
      Adding(With({Any({3, 19}), Below(3, {7, 1}), Any({7, 19})})),
      Adding(With({Any({3, 4}), Below(3, {2, 5, 2}, kInt64), Any({2, 5})})),
      Adding(With({Any({2}), Below(1, {3, 0}), Any({3, 2})})),
      Adding(With({Any({5}), Below(5, {kLong, 1}), Any({kLong})})),
      Refused({Any({3, 4}), Listed({1, 2}, {0, 4}, kInt32), Any({1})}),
      Refused({Any({3, 0}), Listed({1, 1}, {3}, kInt32), Any({1, 0})}),
      Adding(Refused({Any({3}), Listed({2, 1}, {1, -1}, kInt64), Any({2})}))};
}

OpDefinition ScatterNd() {
  OpDefinition op = Scatter(
      "ScatterNd", {},
      "x, with each slice of `updates` put where GatherNd would read it, or "
      "with `add` added there. Of several that are put in one place, any one "
      "may be kept. Bools cannot be added.",
      GatheredNd, "GatherNd");
  op.samples = ScattersOfSlices;
  // Rows of a cache, and the gradient of an embedding.
  op.model_samples = []() -> Samples {
    return {With({Any({256, 768}), Distinct({37, 1}), Any({37, 768})}),
            Adding(With({Any({50'257, 8}), Below(50'257, {1024, 1}, kInt64),
                         Any({1024, 8})}))};
  };
  op.sized = [](const Sizes& n) {
    const auto rows = static_cast<double>(n[0]);
    return n.Choose(2) ? With({Any({n[0] + n[2], n[1]}), Distinct({n[2], 1}),
                               Any({n[2], n[1]})})
                       : Adding(With({Any({n[0], n[1]}), Below(rows, {n[2], 1}),
                                      Any({n[2], n[1]})}));
  };
  return op;
}

OpDefinition ScatterElements() {
  OpDefinition op =
      Scatter("ScatterElements", {Optional({"axis", 0})},
              "The same, with each element of `updates` where GatherElements "
              "would read it.",
              GatheredElements, "GatherElements");
  op.expand = By([](const Expanding& f) {
    const Term numbers = ElementNumbers(f, f.shape(0));
    return f.In(0)
        .Flat()
        .With("ScatterNd",
              {numbers.Reshape({numbers.count(), 1}), f.In(2).Flat()},
              f.Attributes("axis"))
        .Reshape(f.shape(0));
  });
  DeriveSamples(op, GatherElements(), [](Sample& sample) {
    sample.inputs.push_back(Any(sample.inputs[1].shape));
    sample = Adding(sample);
  });
  // With one index along the axis, none can repeat.
  const auto one_hot = [](int64_t rows, int64_t classes) {
    return With(
        {Any({rows, classes}), Below(static_cast<double>(classes), {rows, 1}),
         Any({rows, 1})},
        {{"axis", 1}});
  };
  AddSamples(op, {one_hot(3, 4), one_hot(kLong, 2),
                  With({Any({7, 3}), Distinct({3, 2}), Any({3, 2})}),
                  Refused({Any({2}), Listed({1}, {2}, kInt64), Any({1})})});
  op.sized = [=, adding = op.sized](const Sizes& n) {
    return n.Choose(3) == 2 ? one_hot(n[1] * n[2], n[0]) : adding(n);
  };
  return op;
}

}  // namespace

Definitions Scattering() {
  return {GradientOfPicking(
              Gather(),
              "The gradient of Gather, for an x of `shape`: zeros, with each "
              "slice of dy added where it came from.",
              Gathered, GatherGradByScattering),
          GradientOfPicking(GatherNd(), "The same for GatherNd.", GatheredNd,
                            GatherNdGradAlongOneAxis),
          ScatterNd(), ScatterElements()};
}

}  // namespace mortise::ops
