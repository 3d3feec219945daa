// The recipes of ops that fill, convert or move elements.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "recipe.h"

namespace mortise::opencl {
namespace {

// Copies a box of `sizes` to the output.
void AddMove(Recipe& recipe, const Shape& sizes, Slot from,
             const Shape& from_strides, int64_t to_element = 0) {
  const TensorType& output = recipe.output();
  Plan plan{};
  plan.items = ElementCount(sizes);
  plan.outer = MakeWalk(sizes, {from_strides, Strides(output.shape)});
  Slot to = recipe.output_slot();
  to.offset = to_element * ElementSize(output.dtype);
  recipe.AddPass("move", MoverOf(output.dtype), plan, {from, to});
}

// Copies input 0 to the output, from `begin` on and in `steps` along each axis.
void AddSteps(Recipe& recipe, const Integers& begin, const Integers& steps) {
  const Shape& shape = recipe.output().shape;
  if (ElementCount(shape) == 0) return;
  const TensorType& x = recipe.input(0);
  Shape strides = Strides(x.shape);
  const uint64_t first = std::inner_product(strides.begin(), strides.end(),
                                            begin.begin(), int64_t{0});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // The step to a second element that does not exist may be of any size.
    if (shape[axis] > 1) strides[axis] *= steps[axis];
  }
  AddMove(recipe, shape, {0, first * ElementSize(x.dtype)}, strides);
}

int64_t Saturated(double value, int64_t least, int64_t most) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(least)) return least;
  return value >= static_cast<double>(most) ? most
                                            : static_cast<int64_t>(value);
}

}  // namespace

void Select(Recipe& recipe, int) {
  Plan plan = recipe.OverOutput();
  plan.outer = MakeWalk(recipe.output().shape,
                        {recipe.Spread(0), recipe.Spread(1), recipe.Spread(2)});
  recipe.AddPass("choose", MoverOf(recipe.output().dtype), plan,
                 {{0}, {1}, {2}, recipe.output_slot()});
}

void Cast(Recipe& recipe, int) {
  const TensorType& x = recipe.input(0);
  if (x == recipe.output()) {
    return AddMove(recipe, x.shape, {0}, Strides(x.shape));
  }
  Plan plan = recipe.OverOutput();
  plan.from = CodeFor(x.dtype);
  plan.to = CodeFor(recipe.output().dtype);
  recipe.AddPass("cast", x.dtype, plan, {{0}, recipe.output_slot()});
}

// The kernel casts from float32 or int64, so that it needs no doubles.
void Fill(Recipe& recipe, int) {
  const double value = recipe.Get<double>("value");
  const DType dtype = recipe.output().dtype;
  Plan plan = recipe.OverOutput();
  plan.to = CodeFor(MoverOf(dtype));
  DType source = kInt64;
  if (dtype == kFloat64) {
    plan.bits = std::bit_cast<int64_t>(value);
  } else if (dtype.code == MORTISE_DTYPE_INT) {
    const int64_t most = INT64_MAX >> (64 - dtype.bits);
    plan.bits = Saturated(value, -most - 1, most);
  } else if (dtype == kUInt8) {
    plan.bits = Saturated(value, 0, UINT8_MAX);
  } else if (dtype == kBool) {
    plan.bits = value != 0;
  } else {
    source = kFloat32;
    plan.bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  }
  recipe.AddPass("fill", source, plan, {recipe.output_slot()});
}

void BroadcastTo(Recipe& recipe, int) {
  AddMove(recipe, recipe.output().shape, {0}, recipe.Spread(0));
}

void Transpose(Recipe& recipe, int) {
  const Shape own = Strides(recipe.input(0).shape);
  Shape strides;
  for (const int64_t axis : recipe.Get<Integers>("perm")) {
    strides.push_back(own[axis]);
  }
  AddMove(recipe, recipe.output().shape, {0}, strides);
}

// Slice or StridedSlice.
void Slice(Recipe& recipe, int) {
  const Integers& begin = recipe.Get<Integers>("begin");
  const auto* steps = recipe.signature.op.Find<Integers>("strides");
  AddSteps(recipe, begin, steps ? *steps : Integers(begin.size(), 1));
}

void Reverse(Recipe& recipe, int) {
  const Shape& shape = recipe.output().shape;
  Integers begin(shape.size(), 0);
  Integers steps(shape.size(), 1);
  for (const int64_t axis : recipe.Get<Integers>("axes")) {
    begin[axis] = shape[axis] - 1;
    steps[axis] = -1;
  }
  AddSteps(recipe, begin, steps);
}

void Concat(Recipe& recipe, int) {
  const int64_t axis = recipe.Get<int64_t>("axis");
  const int64_t step = Strides(recipe.output().shape)[axis];
  int64_t done = 0;
  for (size_t i = 0; i < recipe.signature.inputs.size(); ++i) {
    const Shape& shape = recipe.input(i).shape;
    AddMove(recipe, shape, {i}, Strides(shape), done * step);
    done += shape[axis];
  }
}

// Sees x as [batch, outer, limit, inner], and the indices as [batch, picks].
void Gather(Recipe& recipe, int) {
  const auto count = [&](size_t input, int64_t begin, int64_t end) {
    const Shape& shape = recipe.input(input).shape;
    return ElementCount({shape.begin() + begin,
                         shape.begin() + std::min(end, std::ssize(shape))});
  };
  const int64_t axis = recipe.Get<int64_t>("axis");
  const int64_t batch_dims = recipe.Get<int64_t>("batch_dims");
  const int64_t limit = recipe.input(0).shape[axis];
  const int64_t outer = count(0, batch_dims, axis);
  const int64_t inner = count(0, axis + 1, kMostAxes);
  const int64_t picks = count(1, batch_dims, kMostAxes);
  Plan plan = recipe.OverOutput();
  plan.from = CodeFor(recipe.input(1).dtype);
  plan.limit = limit;
  plan.step = inner;
  plan.outer = MakeWalk(
      {count(0, 0, batch_dims), outer, picks, inner},
      {{outer * limit * inner, limit * inner, 0, 1}, {picks, 0, 1, 0}});
  recipe.AddPass("gather", MoverOf(recipe.output().dtype), plan,
                 {{0}, {1}, recipe.output_slot()});
  recipe.RefuseOutside(1, {limit}, "index");
}

void AddPicks(Recipe& recipe, int64_t axis, Slot indices, DType index_dtype) {
  const Shape& shape = recipe.output().shape;
  Shape strides = Strides(recipe.input(0).shape);
  Plan plan = recipe.OverOutput();
  plan.from = CodeFor(index_dtype);
  plan.limit = recipe.input(0).shape[axis];
  plan.step = std::exchange(strides[axis], 0);
  plan.outer = MakeWalk(shape, {strides, Strides(shape)});
  recipe.AddPass("gather", MoverOf(recipe.output().dtype), plan,
                 {{0}, indices, recipe.output_slot()});
}

void GatherElements(Recipe& recipe, int) {
  const int64_t axis = recipe.Get<int64_t>("axis");
  AddPicks(recipe, axis, {1}, recipe.input(1).dtype);
  recipe.RefuseOutside(1, {recipe.input(0).shape[axis]}, "index");
}

}  // namespace mortise::opencl
