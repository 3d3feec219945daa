// Ops that read or replace a box within a tensor.

#include <algorithm>

#include "groups.h"

namespace mortise::ops {
namespace {

void SliceRule(Inference& in) {
  const Integers& begin = in.Get<Integers>("begin");
  Integers& size = in.Get<Integers>("size");
  in.Require(std::ssize(begin) == in.rank(0) && size.size() == begin.size(),
             "begin and size must have one integer for each axis");
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t whole = in.shape(0)[axis];
    in.Require(begin[axis] >= 0 && size[axis] >= -1 &&
                   (whole == kUnknown ||
                    std::max<int64_t>(size[axis], 0) <= whole - begin[axis]),
               "the slice does not lie within axis ", axis);
    if (size[axis] == -1 && whole != kUnknown) size[axis] = whole - begin[axis];
  }
  in.Output(in.T(), {size.begin(), size.end()});
}

// Puts dy in its place among zeros.
Tensor SliceGradient(Backward& b) {
  const Integers& begin = b.Get<Integers>("begin");
  Integers paddings;
  for (size_t axis = 0; axis < begin.size(); ++axis) {
    paddings.push_back(begin[axis]);
    paddings.push_back(b.shape(0)[axis] - begin[axis] - b.output_shape()[axis]);
  }
  return b.ops("Pad", {b.dy}, {{"paddings", paddings}});
}

Sample SliceOf(Shape shape, Integers begin, Integers size) {
  return Of({std::move(shape)},
            {{"begin", std::move(begin)}, {"size", std::move(size)}});
}

OpDefinition Slice() {
  return {.name = "Slice",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {Required({"begin", Integers{}}),
                         Required({"size", Integers{}})},
          .meaning =
              "`size` elements from `begin`, along each axis. A size of "
              "-1 is all that remains; a device gets the number.",
          .shape_rule = SliceRule,
          .gradient = SliceGradient,
          .samples = []() -> Samples {
            return {SliceOf({4, 5}, {1, 2}, {2, -1}),
                    SliceOf({3, 4, 2}, {1, 1, 0}, {2, 2, 2}),
                    SliceOf({}, {}, {}),
                    SliceOf({3, 2}, {3, 0}, {0, 2}),
                    SliceOf({0, 2}, {0, 1}, {-1, 1}),
                    SliceOf({kLong + 2}, {1}, {kLong})};
          },
          // The keys out of a joint projection, and the last token's logits.
          .model_samples = []() -> Samples {
            return {SliceOf({1, 64, 2304}, {0, 0, 768}, {1, 64, 768}),
                    SliceOf({1, 4, 50'257}, {0, 3, 0}, {1, 1, -1})};
          },
          .sized =
              [](const Sizes& n) {
                return SliceOf({n[0] + 1, n[1] + 2, n[2] + n.Choose(2)},
                               {1, 1, n.Choose(2)}, n.numbers);
              },
          .size_count = 3};
}

void StridedSliceRule(Inference& in) {
  const Shape size = in.ShapeAttribute("size");
  const Integers& begin = in.Get<Integers>("begin");
  const Integers& strides = in.Get<Integers>("strides");
  in.Require(std::ssize(size) == in.rank(0) && begin.size() == size.size() &&
                 strides.size() == size.size(),
             "begin, size and strides must have one integer for each axis");
  for (size_t axis = 0; axis < size.size(); ++axis) {
    in.Require(strides[axis] != 0, "a stride is 0");
    if (size[axis] == 0) continue;
    const int64_t whole = in.shape(0)[axis];
    int64_t last = 0;
    in.Require(!__builtin_mul_overflow(size[axis] - 1, strides[axis], &last) &&
                   !__builtin_add_overflow(last, begin[axis], &last) &&
                   std::min(begin[axis], last) >= 0 &&
                   (whole == kUnknown || std::max(begin[axis], last) < whole),
               "the slice does not lie within axis ", axis);
  }
  // A stride that is never taken might be large enough to overflow in a kernel.
  for (size_t axis = 0; axis < size.size(); ++axis) {
    if (size[axis] <= 1) in.Get<Integers>("strides")[axis] = 1;
  }
  in.Output(in.T(), size);
}

// Slices the box that holds all the elements, and gathers along each axis whose
// stride is not 1.
Term SliceAndGather(const Expanding& f) {
  const Shape& size = f.output().shape;
  if (ElementCount(size) == 0) return f.Fill(f.output(), 0);
  const Integers& strides = f.Get<Integers>("strides");
  Integers corner = f.Get<Integers>("begin"), box;
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t reach = (size[axis] - 1) * strides[axis];
    corner[axis] += std::min<int64_t>(reach, 0);
    box.push_back(std::abs(reach) + 1);
  }
  Term x = f.In(0).Apply("Slice", {{"begin", corner}, {"size", box}});
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (strides[axis] == 1) continue;
    const int64_t first = strides[axis] < 0 ? box[axis] - 1 : 0;
    x = x.Gather(axis,
                 f.Iota(size[axis]) * f.Index(strides[axis]) + f.Index(first));
  }
  return x;
}

Tensor StridedSliceGradient(Backward& b) {
  Term dy = b.Dy();
  if (dy.count() == 0) return {};
  Integers begin = b.Get<Integers>("begin");
  Integers strides = b.Get<Integers>("strides");
  Integers backwards;
  for (int64_t axis = 0; axis < dy.rank(); ++axis) {
    if (strides[axis] > 0) continue;
    backwards.push_back(axis);
    begin[axis] += (dy.size(axis) - 1) * strides[axis];
    strides[axis] *= -1;
  }
  if (!backwards.empty()) dy = dy.Apply("Reverse", {{"axes", backwards}});
  return dy.Filled(b.shape(0), 0)
      .With("UpdateSlice", {dy, b.Constant({dy.rank()}, begin)},
            {{"strides", strides}});
}

Sample StridedOf(Shape shape, Integers begin, Integers size, Integers strides) {
  Sample sample = SliceOf(std::move(shape), std::move(begin), std::move(size));
  sample.attributes.push_back({"strides", std::move(strides)});
  return sample;
}

OpDefinition StridedSlice() {
  return {
      .name = "StridedSlice",
      .operands = "x",
      .dtypes = AllDTypes(),
      .attributes = {Required({"begin", Integers{}}),
                     Required({"size", Integers{}}),
                     Required({"strides", Integers{}})},
      .meaning =
          "`size` elements along each axis, of which the i-th is at "
          "`begin` + i * stride. A stride may be negative, but not 0. "
          "Unlike TensorFlow's, it has no masks, and all must lie within x.",
      .shape_rule = StridedSliceRule,
      .expand = By(SliceAndGather),
      .gradient = StridedSliceGradient,
      .samples = []() -> Samples {
        return {StridedOf({7}, {1}, {3}, {2}),
                StridedOf({4, 5}, {3, 0}, {4, 2}, {-1, 3}),
                StridedOf({3, 6, 4}, {1, 5, 1}, {1, 2, 3}, {9, -4, 1}),
                StridedOf({}, {}, {}, {}),
                StridedOf({3, 2}, {7, 0}, {0, 2}, {2, 1}),
                StridedOf({2 * kLong}, {1}, {kLong}, {2})};
      },
      // The odd half of a rotary embedding, and a quarter of Swin's patches.
      .model_samples = []() -> Samples {
        return {StridedOf({16, 64, 128}, {0, 0, 1}, {16, 64, 64}, {1, 1, 2}),
                StridedOf({56, 56, 96}, {1, 0, 0}, {28, 28, 96}, {2, 2, 1})};
      },
      .sized =
          [](const Sizes& n) {
            const int64_t step = 1 + n.Choose(3);
            const bool backwards = n.Choose(2);
            return StridedOf({n[0] * 2, n[1] * step},
                             {1, backwards ? n[1] * step - 1 : 0}, n.numbers,
                             {2, backwards ? -step : step});
          },
      .size_count = 2};
}

// How far along an axis the update reaches, from its first element to its last.
int64_t Reach(int64_t size, int64_t stride) {
  return size == 0 ? 0 : (size - 1) * stride + 1;
}

void UpdateSliceRule(Inference& in) {
  const int64_t rank = in.rank(0);
  in.RequireRank(1, rank);
  in.RequireIndices(2);
  in.Merge(in.shape(2), Shape{rank}, "the shape of start and x's rank");
  Integers& strides = in.GetOr("strides", Integers(rank, 1));
  in.Require(std::ssize(strides) == rank,
             "strides must have one integer for each axis");
  for (int64_t axis = 0; axis < rank; ++axis) {
    in.Require(strides[axis] > 0, "a stride is not positive");
    const int64_t size = in.shape(1)[axis], whole = in.shape(0)[axis];
    if (size == kUnknown || whole == kUnknown) continue;
    // A stride that is never taken might overflow in a kernel.
    if (size <= 1) strides[axis] = 1;
    in.Require(size == 0 || in.Times(size - 1, strides[axis]) < whole,
               "the update does not fit within axis ", axis);
  }
  in.Output(in.T({0, 1}), in.shape(0));
}

// The update is a list of runs, each as long as the last axes that it covers
// whole. This gives how long a run is, and the number in x of each.
struct UpdateRuns {
  explicit UpdateRuns(const Formula& f) : numbers(f.Index(0)) {
    const Shape x = f.shape(0), update = f.shape(1);
    int64_t split = std::ssize(x);
    while (split > 0 && x[split - 1] == update[split - 1]) --split;
    length = ElementCount(Part(x, split));
    for (int64_t axis = 0; axis < std::ssize(x); ++axis) {
      const int64_t stride = f.Get<Integers>("strides")[axis];
      const Term start =
          f.In(2)
              .Slice(0, axis, 1)
              .Checked(x[axis] - Reach(update[axis], stride) + 1);
      // On a whole axis, the start can only be 0.
      if (axis >= split || f.In(1).count() == 0) {
        numbers = numbers + start;
        continue;
      }
      const Term steps = f.Iota(update[axis]) * f.Index(stride);
      numbers = numbers.Reshape({numbers.count(), 1}) * f.Index(x[axis]) +
                (start + steps);
    }
    numbers = numbers.Reshape({numbers.count(), 1});
  }

  Term Of(const Term& term) const {
    return term.Reshape({term.count() / length, length});
  }

  Term numbers;  // Its shape is [runs, 1].
  int64_t length;
};

Term UpdateByScattering(const Expanding& f) {
  const UpdateRuns runs(f);
  if (f.In(1).count() == 0) return f.In(0);
  return runs.Of(f.In(0))
      .With("ScatterNd", {runs.numbers, runs.Of(f.In(1))})
      .Reshape(f.shape(0));
}

Tensor UpdateSliceGradient(Backward& b) {
  if (b.In(1).count() == 0) return b.input == 0 ? b.dy : Tensor();
  if (b.input == 0) {
    return b.Dy().With("UpdateSlice", {b.Dy().Filled(b.shape(1), 0), b.x[2]},
                       b.op.attributes);
  }
  const UpdateRuns runs(b);
  return runs.Of(b.Dy()).Gather(0, runs.numbers).Reshape(b.shape(1));
}

Sample UpdateOf(Shape x, Shape update, const Integers& start,
                Integers strides = {}) {
  Sample sample =
      With({Any(std::move(x)), Any(std::move(update)),
            Listed({std::ssize(start)}, {start.begin(), start.end()},
                   start.size() % 2 ? kInt32 : kInt64)});
  if (!strides.empty()) sample.attributes = {{"strides", std::move(strides)}};
  return sample;
}

Samples Updates() {
  Samples samples = {UpdateOf({5}, {2}, {3}),
                     UpdateOf({4, 5}, {2, 3}, {1, 2}),
                     UpdateOf({2, 4, 3}, {2, 1, 3}, {0, 2, 0}),
                     UpdateOf({5, 7}, {2, 3}, {1, 0}, {3, 2}),
                     UpdateOf({2, 3}, {2, 3}, {0, 0}),
                     UpdateOf({}, {}, {}),
                     UpdateOf({3, 2}, {0, 2}, {3, 0}),
                     UpdateOf({0, 2}, {0, 1}, {0, 1}),
                     UpdateOf({kLong + 2}, {kLong}, {1})};
  for (Sample bad :
       {UpdateOf({5}, {2}, {4}), UpdateOf({5}, {2}, {-1}),
        UpdateOf({4, 5}, {2, 3}, {0, 3}), UpdateOf({4, 5}, {2, 5}, {0, 1}),
        UpdateOf({4, 5}, {2, 2}, {0, 2}, {1, 3}),
        UpdateOf({4, 5}, {1, 1}, {INT64_MAX, 0}),
        UpdateOf({3, 2}, {0, 2}, {4, 0})}) {
    bad.refused = true;
    samples.push_back(std::move(bad));
  }
  return samples;
}

OpDefinition UpdateSlice() {
  return {
      .name = "UpdateSlice",
      .operands = "x, update, start",
      .input_count = 3,
      .dtypes = AllDTypes(),
      .attributes = {FromInputs({"strides", Integers{}})},
      .meaning =
          "x, with the i-th element of `update` along each axis put at `start` "
          "+ i * stride. `start` is an int32 or int64 vector, so one kernel "
          "serves every position of a cache. The strides are positive, and 1 "
          "by "
          "default. The kernel refuses a start that puts the update outside x.",
      .shape_rule = UpdateSliceRule,
      .expand = By(UpdateByScattering),
      .gradient = UpdateSliceGradient,
      .samples = Updates,
      // A cache takes a prompt, and then one token.
      .model_samples = []() -> Samples {
        return {UpdateOf({1, 12, 256, 64}, {1, 12, 37, 64}, {0, 0, 0, 0}),
                UpdateOf({1, 2, 1024, 128}, {1, 2, 1, 128}, {0, 0, 1023, 0})};
      },
      .sized =
          [](const Sizes& n) {
            const int64_t step = 1 + n.Choose(3) / 2;
            return UpdateOf({n[0], n[1] + 2, n[2] * step + n.Choose(2)},
                            {n[0], n[1], n[2]}, {0, 1, n.Choose(2)},
                            {1, 1, step});
          },
      .size_count = 3};
}

}  // namespace

Definitions Slicing() { return {Slice(), StridedSlice(), UpdateSlice()}; }

}  // namespace mortise::ops
