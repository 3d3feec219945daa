// Ops that repeat, drop or reorder slices, as another input says.

#include "gathering.h"

namespace mortise::ops {
namespace {

// The gradient of an op that picks slices along `axis` of its input, when the
// input is taken to have `shape`. `picked` says, for each slice of the output,
// which slice of the input it came from.
Tensor Unpick(Backward& b, const Tensor& picked, const Shape& shape) {
  const std::vector<Attribute> attributes = {{"axis", b.Get<int64_t>("axis")},
                                             {"shape", ListOf(shape)}};
  return b.Dy().With("GatherGrad", {picked}, attributes).Reshape(b.shape(0));
}

// The host must learn the output's size, so it reads the counts in any case.
Term RepeatByGathering(const Expanding& f) {
  const Term x = f.In(0);
  const int64_t axis = f.Get<int64_t>("axis");
  const Integers counts = f.Read(f.In(1));
  const int64_t slices_each = counts.size() == 1 ? x.size(axis) : 1;
  int64_t total = 0;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] < 0 ||
        (slices_each > 0 && counts[i] > (INT64_MAX - total) / slices_each)) {
      f.Refuse(
          Cat("count ", i, " is ", counts[i], ", which ",
              counts[i] < 0 ? "is negative" : "makes the total too large"));
    }
    total += counts[i] * slices_each;
  }
  Shape shape = x.shape();
  shape[axis] = total;
  // This fails for an output that is too large, before the indices are listed.
  Term blank = x.Filled(shape, 0);
  if (blank.count() == 0) return blank;
  Integers sources;
  sources.reserve(total);
  for (int64_t i = 0; i < x.size(axis); ++i) {
    sources.insert(sources.end(), counts[counts.size() == 1 ? 0 : i], i);
  }
  return x.Gather(axis, f.Constant({total}, sources));
}

// The shape of x, with the masked axes joined into one.
Shape JoinMaskedAxes(const Formula& f) {
  const int64_t axis = f.Get<int64_t>("axis");
  return Joined({Part(f.shape(0), 0, axis),
                 {f.In(1).count()},
                 Part(f.shape(0), axis + f.In(1).rank())});
}

OpDefinition Repeat() {
  return {
      .name = "Repeat",
      .operands = "x, counts",
      .input_count = 2,
      .dtypes = AllDTypes(),
      .attributes = {Optional({"axis", 0})},
      .meaning =
          "Repeats each slice along `axis`. `counts` is a scalar or a "
          "vector, with one count for all or one for each. The kernel "
          "sizes the output, and refuses a negative count and a total "
          "that overflows.",
      .shape_rule =
          [](Inference& in) {
            in.RequireIndices(1);
            Shape shape = in.shape(0);
            int64_t& size = shape[in.Axis(in.Get<int64_t>("axis"), in.rank(0))];
            in.Require(in.rank(1) <= 1, "counts must be a scalar or a vector");
            if (in.rank(1) == 1 && in.shape(1)[0] != 1) {
              in.Merge(size, in.shape(1)[0],
                       "the numbers of slices and counts");
            }
            size = kUnknown;
            in.Output(in.T(), shape);
          },
      .expand = By(RepeatByGathering),
      .gradient =
          [](Backward& b) {
            const Tensor numbers = b.Iota(b.shape(0)[b.Get<int64_t>("axis")]);
            return Unpick(b, b.ops("Repeat", {numbers, b.x[1]}), b.shape(0));
          },
      .samples = []() -> Samples {
        return {With({Any({4, 2}), Listed({4}, {2, 0, 1, 3}, kInt32)}),
                With({Any({2, 3, 2}), Listed({}, {2}, kInt64)}, {{"axis", 1}}),
                With({Any({2, 3}), Listed({1}, {3}, kInt32)}, {{"axis", -1}}),
                With({Any({3}), Listed({}, {0}, kInt32)}),
                With({Any({0, 2}), Below(3, {0})}),
                With({Any({2, 0}), Listed({2}, {1, 2}, kInt32)}),
                With({Any({kLong}), Below(3, {kLong})}),
                Refused({Any({2}), Listed({2}, {3, -1}, kInt32)}),
                Refused({Any({4}), Listed({}, {0x1p62}, kInt64)})};
      },
      // Keys for the heads that share them.
      .model_samples = []() -> Samples {
        return {With({Any({1, 8, 64, 128}), Listed({}, {4}, kInt64)},
                     {{"axis", 1}})};
      },
      .sized =
          [](const Sizes& n) {
            return With({Any({n[0], n[1], n[2]}), Below(4, {n[1]})},
                        {{"axis", 1}});
          },
      .size_count = 3};
}

OpDefinition BooleanMask() {
  return {
      .name = "BooleanMask",
      .operands = "x, mask",
      .input_count = 2,
      .dtypes = AllDTypes(),
      .attributes = {Optional({"axis", 0})},
      .meaning =
          "The bool `mask` has the shape of one or more axes of x, from "
          "`axis` on. Those become one axis, of the slices where it "
          "holds, in row-major order. The kernel sizes the output.",
      .shape_rule =
          [](Inference& in) {
            in.Require(in.dtype(1) == kBool && in.rank(1) > 0,
                       "the mask must be bool, and no scalar");
            const Shape& x = in.shape(0);
            const int64_t axis = in.Axis(in.Get<int64_t>("axis"), in.rank(0));
            const int64_t end = axis + in.rank(1);
            in.Merge(Part(x, axis, end), in.shape(1),
                     "the masked dimensions and the mask's");
            in.Output(in.T(),
                      Joined({Part(x, 0, axis), {kUnknown}, Part(x, end)}));
          },
      .expand = By([](const Expanding& f) {
        return f.In(0)
            .Reshape(JoinMaskedAxes(f))
            .With("Repeat", {f.In(1).Flat().Cast(kInt32)}, f.op.attributes);
      }),
      .gradient =
          [](Backward& b) {
            const Term numbers = b.Iota(b.In(1).count()).Reshape(b.shape(1));
            return Unpick(b, numbers.With("BooleanMask", {b.x[1]}),
                          JoinMaskedAxes(b));
          },
      .samples = []() -> Samples {
        return {With({Any({6, 2}), Listed({6}, {1, 0, 0, 1, 1, 0}, kBool)}),
                With({Any({3, 4}), Any({3, 4}, kBool)}),
                With({Any({2, 3, 3, 2}), Any({3, 3}, kBool)}, {{"axis", 1}}),
                With({Any({2, 3}), Listed({2}, {0, 0}, kBool)}),
                With({Any({0, 3}), Any({0}, kBool)}),
                With({Any({2, 0}), Listed({2}, {1, 1}, kBool)}),
                With({Any({kLong}), Any({kLong}, kBool)})};
      },
      // The hidden states of the tokens that are no padding.
      .model_samples = []() -> Samples {
        return {With({Any({2, 128, 768}), Any({2, 128}, kBool)})};
      },
      .sized =
          [](const Sizes& n) {
            return With({Any({n[0], n[1], n[2]}), Any({n[1]}, kBool)},
                        {{"axis", 1}});
          },
      .size_count = 3};
}

// An index that repeats leaves a -1 somewhere, which is then refused.
Term InvertByScattering(const Expanding& f) {
  const Term x = f.In(0);
  const int64_t count = x.count();
  return f.Fill({kInt64, {count}}, -1)
      .With("ScatterNd", {x.Reshape({count, 1}), f.Iota(count)})
      .Checked(count)
      .Cast(x.dtype());
}

OpDefinition InvertPermutation() {
  const auto permutation = [](int64_t size) {
    return With({SampleInput{{size}, SampleInput::kPermutation}});
  };
  return {.name = "InvertPermutation",
          .operands = "x",
          .dtypes = {kInt32, kInt64},
          .meaning =
              "The vector y with y[x[i]] = i. The kernel refuses an x "
              "that is no permutation of 0 to n - 1.",
          .shape_rule =
              [](Inference& in) {
                in.RequireRank(0, 1);
                Unchanged(in);
              },
          .expand = By(InvertByScattering),
          .samples = [=]() -> Samples {
            return {permutation(7),
                    permutation(0),
                    permutation(kLong),
                    Refused({Listed({3}, {0, 2, 2})}),
                    Refused({Listed({3}, {0, 1, 3})}),
                    Refused({Listed({2}, {-1, 0})})};
          },
          .model_samples = [=]() -> Samples { return {permutation(50'257)}; },
          .sized = [=](const Sizes& n) { return permutation(n[0]); },
          .size_count = 1};
}

}  // namespace

OpGroup Indexing() {
  return {
      "Indexing",
      "Indices and counts are int32 or int64. The kernel refuses an index "
      "that is negative or too large, even if the output is empty. The "
      "first `batch_dims` dimensions of x and the indices are the same, and "
      "each batch is indexed by itself.",
      Together({{Gather(), GatherNd(), GatherElements()},
                Scattering(),
                {Repeat(), BooleanMask(), InvertPermutation()}})};
}

}  // namespace mortise::ops
