// Ops that pick elements or slices at given indices.

#include "gathering.h"

namespace mortise::ops {
namespace {

// ScatterNd indexes as GatherNd does, but has no batch.
int64_t BatchDims(const Op& op) {
  const int64_t* count = op.Find<int64_t>("batch_dims");
  return count ? *count : 0;
}

// The leading dimensions that x and the indices share.
Shape Batch(Inference& in, const Shape& x, int64_t most) {
  in.RequireIndices(1);
  const int64_t count = BatchDims(in.signature().op);
  in.Require(count >= 0 && count <= most && count <= std::ssize(x),
             "batch_dims is out of range");
  return in.Merge(Part(x, 0, count), Part(in.shape(1), 0, count),
                  "the batch dimensions");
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

SampleInput IndicesInto(int64_t size, Shape shape) {
  return Below(static_cast<double>(size), std::move(shape),
               size % 2 ? kInt64 : kInt32);
}

OpDefinition Picking(const char* name, std::vector<AttributeDefinition> own,
                     const char* meaning,
                     Shape (*rule)(Inference&, const Shape&),
                     Samples (*samples)()) {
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
      .samples = samples,
      .size_count = 3};
}

Samples GatheringsOfElements() {
  return {
      With({Any({4, 3}), Below(4, {5, 3})}),
      With({Any({3, 4}), Below(4, {3, 6}, kInt64)}, {{"axis", -1}}),
      With({Any({3, 4, 3}), Below(4, {2, 2, 2})}, {{"axis", 1}}),
      With({Any({3, 2}), Below(3, {0, 2})}),
      With({Any({0, 2}), Below(1, {0, 2})}),
      With({Any({kLong}), Below(kLong, {kLong})}),
      Refused({Any({2, 3}), Listed({1, 1}, {3}, kInt32)}, {{"axis", 1}}),
      Refused({Any({2, 3}), Listed({2, 1}, {0, -1}, kInt64)}, {{"axis", 1}})};
}

}  // namespace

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

Shape GatheredElements(Inference& in, const Shape& x) {
  in.RequireIndices(1);
  in.RequireRank(1, std::ssize(x));
  const int64_t axis = in.Axis(in.Get<int64_t>("axis"), std::ssize(x));
  for (int64_t other = 0; other < std::ssize(x); ++other) {
    in.Require(
        other == axis || x[other] == kUnknown || in.shape(1)[other] <= x[other],
        "the indices are longer than x along axis ", other);
  }
  return in.shape(1);
}

std::pair<Shape, Term> JoinIndexedAxes(const Formula& f, const Shape& x) {
  const Term vectors = f.In(1);
  const int64_t last = vectors.rank() - 1;
  const int64_t first = BatchDims(f.op), depth = vectors.size(last);
  const Shape shape = Part(vectors.shape(), 0, last);
  Term joined = f.Fill({kInt64, shape}, 0);
  for (int64_t i = 0; i < depth; ++i) {
    joined = joined * f.Index(x[first + i]) +
             vectors.Slice(last, i, 1).Checked(x[first + i]).Reshape(shape);
  }
  return {Joined({Part(x, 0, first),
                  {ElementCount(Part(x, first, first + depth))},
                  Part(x, first + depth)}),
          joined};
}

Term ElementNumbers(const Formula& f, const Shape& x) {
  const Term indices = f.In(1);
  if (indices.count() == 0) return indices;
  const int64_t axis = f.Get<int64_t>("axis");
  const auto scaled = [&](const Term& term, int64_t along) {
    return term * f.Index(ElementCount(Part(x, along + 1)));
  };
  Term numbers = scaled(indices.Checked(x[axis]), axis);
  for (int64_t other = 0; other < indices.rank(); ++other) {
    const int64_t size = indices.size(other);
    if (other == axis || size == 1) continue;
    numbers =
        numbers +
        scaled(f.Iota(size), other).Reshape(Along(other, size, indices.rank()));
  }
  return numbers;
}

OpDefinition Gather() {
  OpDefinition op = Picking(
      "Gather", {FromInputs({"axis", 0}), Optional({"batch_dims", 0})},
      "The slices of x at `indices` along `axis`, by default the first after "
      "the batch. The shape is x[:axis] + indices[batch_dims:] + x[axis + 1:].",
      Gathered, Gatherings);
  // Embeddings of positions and of words, and the reordering of beams.
  op.model_samples = []() -> Samples {
    return {With({Any({512, 384}), IndicesInto(512, {2, 128})}),
            With({Any({50'257, 8}), IndicesInto(50'257, {4, 256})}),
            With({Any({4, 12, 64, 64}), IndicesInto(4, {4})})};
  };
  op.sized = [](const Sizes& n) {
    return n.Choose(2) ? With({Any({n[1], n[0]}), IndicesInto(n[0], {n[2]})},
                              {{"axis", 1}})
                       : With({Any({n[0], n[1]}), IndicesInto(n[0], {n[2]})});
  };
  return op;
}

OpDefinition GatherNd() {
  OpDefinition op = Picking(
      "GatherNd", {Optional({"batch_dims", 0})},
      "Each vector of d indices, along the last axis of `indices`, picks a "
      "slice of x by its first d axes after the batch. The shape is "
      "indices[:-1] + x[batch_dims + d:].",
      GatheredNd, GatheringsNd);
  op.expand = By([](const Expanding& f) {
    const auto [shape, indices] = JoinIndexedAxes(f, f.shape(0));
    return f.In(0).Reshape(shape).With("Gather", {indices}, f.op.attributes);
  });
  // The hidden states at BERT's masked words.
  op.model_samples = []() -> Samples {
    return {With({Any({2, 128, 768}), IndicesInto(128, {2, 20, 1})},
                 {{"batch_dims", 1}})};
  };
  op.sized = [](const Sizes& n) {
    return With({Any({2, n[0], n[1]}), IndicesInto(n[0], {2, n[2], 1})},
                {{"batch_dims", 1}});
  };
  return op;
}

OpDefinition GatherElements() {
  OpDefinition op = Picking(
      "GatherElements", {Optional({"axis", 0})},
      "For each element of `indices`, the element of x at the same place, but "
      "at that index along `axis`. The two have one rank, and along the other "
      "axes `indices` is no longer than x.",
      GatheredElements, GatheringsOfElements);
  op.expand = By([](const Expanding& f) {
    return f.In(0).Flat().Gather(0, ElementNumbers(f, f.shape(0)));
  });
  op.gradient = [](Backward& b) {
    return b.Dy()
        .Filled(b.shape(0), 0)
        .With("ScatterElements", {b.x[1], b.dy},
              b.Attributes("", {{"reduction", "add"}}));
  };
  // The scores of the tokens that have been generated so far.
  op.model_samples = []() -> Samples {
    return {
        With({Any({4, 50'257}), IndicesInto(50'257, {4, 128})}, {{"axis", 1}})};
  };
  op.sized = [](const Sizes& n) {
    return n.Choose(2)
               ? With({Any({n[1], n[0]}), IndicesInto(n[0], {n[1], n[2]})},
                      {{"axis", 1}})
               : With({Any({n[0], n[1]}), IndicesInto(n[0], {n[2], n[1]})});
  };
  return op;
}

}  // namespace mortise::ops
