// Ops that move elements to positions that another input gives.

#include "groups.h"

namespace mortise::ops {
namespace {

using Attributes = std::vector<Attribute>;

// The leading dimensions that x and the indices share.
Shape Batch(Inference& in, const Shape& x, int64_t most) {
  in.RequireIndices(1);
  const int64_t count = in.Get<int64_t>("batch_dims");
  in.Require(count >= 0 && count <= most && count <= std::ssize(x),
             "batch_dims is out of range");
  return in.Merge(Part(x, 0, count), Part(in.shape(1), 0, count),
                  "the batch dimensions");
}

Shape Gathered(Inference& in, const Shape& x) {
  const Shape batch = Batch(in, x, in.rank(1));
  const int64_t count = std::ssize(batch);
  const int64_t axis = in.Axis(in.GetOr("axis", count), std::ssize(x));
  in.Require(axis >= count, "the axis is a batch dimension");
  return Joined({batch, Part(x, count, axis), Part(in.shape(1), count),
                 Part(x, axis + 1)});
}

Shape GatheredNd(Inference& in, const Shape& x) {
  const Shape batch = Batch(in, x, in.rank(1) - 1);
  const int64_t count = std::ssize(batch);
  const int64_t depth = in.shape(1).back();
  in.Require(depth >= 0 && depth <= std::ssize(x) - count,
             "the last dimension of the indices must be from 0 to ",
             std::ssize(x) - count);
  return Joined({batch, Part(in.shape(1), count, in.rank(1) - 1),
                 Part(x, count + depth)});
}

Samples Gatherings() {
  return {With({Any({5, 3}), Below(5, {7})}),
          With({Any({5}), Below(5, {}, kInt64)}),
          With({Any({2, 4, 3}), Below(4, {2, 3}, kInt64)}, {{"axis", -2}}),
          With({Any({2, 4, 3}), Below(4, {2, 5})}, {{"batch_dims", 1}}),
          With({Any({2, 3, 4}), Below(4, {2, 2})},
               {{"axis", 2}, {"batch_dims", 1}}),
          With({Any({3, 4}), Below(4, {3})}, {{"batch_dims", 1}}),
          With({Any({0, 3}), Below(1, {0})}),
          With({Any({4, 0}), Below(4, {2})}),
          With({Any({kLong}), Below(kLong, {kLong})}),
          Refused({Any({3, 2}), Listed({2}, {0, 3}, kInt32)}),
          Refused({Any({3, 2}), Listed({2}, {-1, 0}, kInt64)}),
          Refused({Any({3}), Listed({1}, {4'294'967'296}, kInt64)}),
          Refused({Any({3, 0}), Listed({1}, {3}, kInt32)})};
}

Samples GatheringsNd() {
  return {With({Any({3, 4}), Below(3, {5, 2})}),
          With({Any({3, 4, 2}), Below(3, {2, 2, 1}, kInt64)}),
          With({Any({3, 4}), Below(3, {2})}),
          With({Any({2, 3}), Below(1, {2, 0})}),
          With({Any({2, 3, 4, 2}), Below(3, {2, 3, 2})}, {{"batch_dims", 1}}),
          With({Any({2, 2, 3}), Below(3, {2, 2, 1})}, {{"batch_dims", 2}}),
          With({Any({3, 2}), Below(3, {0, 1})}),
          With({Any({kLong}), Below(kLong, {kLong, 1})}),
          Refused({Any({3, 4}), Listed({1, 2}, {0, 4}, kInt32)}),
          Refused({Any({3, 4}), Listed({1, 2}, {1, -1}, kInt64)})};
}

OpDefinition Gathering(const char* name, std::vector<AttributeDefinition> own,
                       const char* meaning,
                       Shape (*rule)(Inference&, const Shape&),
                       Samples (*samples)()) {
  own.push_back(Optional({"batch_dims", 0}));
  return {
      .name = name,
      .operands = "x, indices",
      .input_count = 2,
      .dtypes = AllDTypes(),
      .attributes = std::move(own),
      .meaning = meaning,
      .shape_rule =
          [rule](Inference& in) { in.Output(in.T(), rule(in, in.shape(0))); },
      .gradient =
          [](Backward& b) {
            return b.ops(b.op.name + "Grad", {b.dy, b.x[1]},
                         b.Attributes("", {{"shape", ListOf(b.shape(0))}}));
          },
      .samples = samples};
}

Samples Scatterings(const char* forward) {
  const OpDefinition& definition = *FindOp(forward);
  Samples samples = definition.samples();
  for (Sample& sample : samples) {
    Shape& shape = sample.inputs[0].shape;
    const Op op = *CompleteAttributes(definition, {forward, sample.attributes});
    sample.attributes.push_back({"shape", ListOf(shape)});
    shape = Infer(definition, op,
                  {{kFloat32, shape}, {kInt32, sample.inputs[1].shape}})
                ->outputs[0]
                .shape;
  }
  return samples;
}

OpDefinition Scattering(const OpDefinition& forward, const char* meaning,
                        Shape (*rule)(Inference&, const Shape&),
                        Samples (*samples)()) {
  std::vector<AttributeDefinition> attributes = forward.attributes;
  attributes.push_back(Required({"shape", Integers{}}));
  return {.name = forward.name + "Grad",
          .operands = "dy, indices",
          .input_count = 2,
          .dtypes = Floats(),
          .attributes = std::move(attributes),
          .meaning = meaning,
          .accuracy = Accuracy::kSummed,
          .shape_rule =
              [rule](Inference& in) {
                const Shape x = in.ShapeAttribute("shape");
                in.Merge(in.shape(0), rule(in, x),
                         "the shapes of dy and of what is gathered");
                in.Output(in.T(), x);
              },
          .gradient =
              [name = forward.name](Backward& b) {
                return b.ops(name, {b.dy, b.x[1]}, b.Attributes("shape"));
              },
          .samples = samples};
}

// The gradient of an op that picks slices along `axis` of its input, when the
// input is taken to have `shape`. `picked` says, for each slice of the output,
// which slice of the input it came from.
Tensor Unpick(Backward& b, const Tensor& picked, const Shape& shape) {
  const Attributes attributes = {{"axis", b.Get<int64_t>("axis")},
                                 {"shape", ListOf(shape)}};
  return b.Reshape(b.ops("GatherGrad", {b.dy, picked}, attributes), b.shape(0));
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
      }};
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
      .gradient =
          [](Backward& b) {
            const Shape x = b.shape(0);
            const int64_t axis = b.Get<int64_t>("axis");
            const int64_t count = ElementCount(b.shape(1));
            const Tensor numbers = b.Reshape(b.Iota(count), b.shape(1));
            return Unpick(b, b.ops("BooleanMask", {numbers, b.x[1]}),
                          Joined({Part(x, 0, axis),
                                  {count},
                                  Part(x, axis + std::ssize(b.shape(1)))}));
          },
      .samples = []() -> Samples {
        return {With({Any({6, 2}), Listed({6}, {1, 0, 0, 1, 1, 0}, kBool)}),
                With({Any({3, 4}), Any({3, 4}, kBool)}),
                With({Any({2, 3, 3, 2}), Any({3, 3}, kBool)}, {{"axis", 1}}),
                With({Any({2, 3}), Listed({2}, {0, 0}, kBool)}),
                With({Any({0, 3}), Any({0}, kBool)}),
                With({Any({2, 0}), Listed({2}, {1, 1}, kBool)}),
                With({Any({kLong}), Any({kLong}, kBool)})};
      }};
}

OpDefinition InvertPermutation() {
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
          .samples =
              [] {
                const auto permutation = [](int64_t size) {
                  return With({SampleInput{{size}, SampleInput::kPermutation}});
                };
                return Samples{permutation(7),
                               permutation(0),
                               permutation(kLong),
                               Refused({Listed({3}, {0, 2, 2})}),
                               Refused({Listed({3}, {0, 1, 3})}),
                               Refused({Listed({2}, {-1, 0})})};
              }};
}

}  // namespace

OpGroup Indexing() {
  const OpDefinition gather = Gathering(
      "Gather", {FromInputs({"axis", 0})},
      "The slices of x at `indices` along `axis`, by default the first after "
      "the batch. The shape is x[:axis] + indices[batch_dims:] + x[axis + 1:].",
      Gathered, Gatherings);
  const OpDefinition gather_nd = Gathering(
      "GatherNd", {},
      "Each vector of d indices, along the last axis of `indices`, picks a "
      "slice of x by its first d axes after the batch. The shape is "
      "indices[:-1] + x[batch_dims + d:].",
      GatheredNd, GatheringsNd);
  return {
      "Indexing",
      "Indices and counts are int32 or int64. The kernel refuses an index "
      "that is negative or too large, even if the output is empty. The "
      "first `batch_dims` dimensions of x and the indices are the same, and "
      "each batch is indexed by itself.",
      {gather,
       Scattering(gather,
                  "The gradient of Gather, for an x of `shape`: zeros, with "
                  "each slice of dy added where it came from.",
                  Gathered, [] { return Scatterings("Gather"); }),
       gather_nd,
       Scattering(gather_nd, "The same for GatherNd.", GatheredNd,
                  [] { return Scatterings("GatherNd"); }),
       Repeat(), BooleanMask(), InvertPermutation()}};
}

}  // namespace mortise::ops
