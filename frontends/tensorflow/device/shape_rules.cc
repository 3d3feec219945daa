// Ops that ask for a shape, change one, or fill one.

#include <algorithm>
#include <cmath>
#include <limits>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

bool PassOn(Call& c) {
  for (size_t i = 0; i < c.input_count(); ++i) c.Give(c.input(i));
  return true;
}

// False if the op's `out_type` cannot hold them.
bool GiveSizes(Call& c, Shape shape, const Integers& sizes) {
  const std::optional<DType> dtype = c.DTypeAttribute("out_type");
  const bool fit = std::all_of(sizes.begin(), sizes.end(), [](int64_t size) {
    return size <= std::numeric_limits<int32_t>::max();
  });
  return dtype && (*dtype == kInt64 || (*dtype == kInt32 && fit)) &&
         c.GiveSizes(*dtype, std::move(shape), sizes);
}

bool GiveShape(Call& c, const SharedValue& value) {
  if (!value) return false;
  const Shape& shape = value->type().shape;
  return GiveSizes(c, {std::ssize(shape)}, IntegersOf(shape));
}

bool Shapes(Call& c) {
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (!GiveShape(c, c.input(i).value)) return false;
  }
  return true;
}

// An input that gives the dimensions of a tensor that Mortise could hold.
std::optional<Shape> ShapeAt(Call& c, size_t i) {
  const std::optional<Integers> sizes = c.IntegersAt(i);
  if (!sizes || sizes->size() > MORTISE_MAX_RANK) return std::nullopt;
  return Shape(sizes->begin(), sizes->end());
}

bool Reshape(Call& c) {
  const std::optional<Shape> shape = ShapeAt(c, 1);
  // TensorFlow has a way of its own to work out a -1 beside a 0.
  return shape && ElementCount(c.shape(0)) > 0 &&
         c.Give(c.Reshape(c[0], *shape));
}

bool ExpandDims(Call& c) {
  const std::optional<int64_t> axis = c.AxisAt(1, c.rank(0) + 1);
  if (!axis || c.rank(0) == MORTISE_MAX_RANK) return false;
  Shape shape = c.shape(0);
  shape.insert(shape.begin() + *axis, 1);
  return c.Give(c.Reshape(c[0], shape));
}

bool Squeeze(Call& c) {
  const Integers& axes = c.attribute("squeeze_dims").integers;
  std::vector<bool> named(c.rank(0), axes.empty());
  for (const int64_t given : axes) {
    const std::optional<int64_t> axis = AxisBelow(given, c.rank(0));
    if (!axis || c.shape(0)[*axis] != 1) return false;
    named[*axis] = true;
  }
  Shape shape;
  for (int64_t axis = 0; axis < c.rank(0); ++axis) {
    const int64_t size = c.shape(0)[axis];
    if (size != 1 || !named[axis]) shape.push_back(size);
  }
  return c.Give(c.Reshape(c[0], shape));
}

bool Transpose(Call& c) {
  const std::optional<Integers> perm = c.IntegersAt(1);
  return perm && std::ssize(*perm) == c.rank(0) &&
         c.Give(c("Transpose", {c[0]}, {{"perm", *perm}}));
}

bool Reverse(Call& c) {
  const std::optional<Integers> axes = c.IntegersAt(1);
  return axes && c.Give(c("Reverse", {c[0]}, {{"axes", *axes}}));
}

bool Fill(Call& c) {
  const std::optional<Shape> shape = ShapeAt(c, 0);
  if (!shape || c.rank(1) != 0) return false;
  if (c.input(1).value->is_in_tensorflow()) {
    if (const std::optional<double> value = c.ScalarAt(1)) {
      return c.Give(c.Filled(*shape, c.dtype(1), *value));
    }
  }
  return c.Give(c.BroadcastTo(c[1], *shape));
}

std::function<bool(Call&)> FillLike(double value) {
  return [value](Call& c) {
    return c.Give(c.Filled(c.shape(0), c.dtype(0), value));
  };
}

bool BroadcastTo(Call& c) {
  const std::optional<Shape> shape = ShapeAt(c, 1);
  return shape && BroadcastsTo(c.shape(0), *shape) &&
         c.Give(c.BroadcastTo(c[0], *shape));
}

// Puts an axis before each that is repeated, and broadcasts along those.
bool Tile(Call& c) {
  const std::optional<Integers> counts = c.IntegersAt(1);
  if (!counts || std::ssize(*counts) != c.rank(0)) return false;
  Shape spread, repeated, result;
  for (int64_t axis = 0; axis < c.rank(0); ++axis) {
    const int64_t size = c.shape(0)[axis], count = (*counts)[axis];
    if (count != 1) {
      spread.push_back(1);
      repeated.push_back(count);
    }
    if (size != 1) {
      spread.push_back(size);
      repeated.push_back(size);
    }
    if (__builtin_mul_overflow(size, count, &result.emplace_back())) {
      return false;
    }
  }
  return ByteSize({c.dtype(0), repeated}).ok() &&
         c.Give(c.Reshape(c.BroadcastTo(c.Reshape(c[0], spread), repeated),
                          result));
}

bool OneHot(Call& c) {
  const std::optional<int64_t> depth = c.IntegerAt(1);
  const int64_t given = c.attribute("axis").integer;
  if (!depth || *depth < 0 || given < -1 || given > c.rank(0) ||
      c.rank(0) == MORTISE_MAX_RANK || c.rank(2) != 0 || c.rank(3) != 0) {
    return false;
  }
  const int64_t axis = given == -1 ? c.rank(0) : given;
  Shape of_indices = c.shape(0), of_classes(c.rank(0) + 1, 1);
  of_indices.insert(of_indices.begin() + axis, 1);
  of_classes[axis] = *depth;
  const Tensor classes =
      c.Reshape(c("Iota", {}, {{"count", *depth}}), of_classes);
  const Tensor hits =
      c("Equal", {c.Reshape(c.Cast(c[0], kInt64), of_indices), classes});
  return c.Give(c("Select", {hits, c[2], c[3]}));
}

// The length of a range of floats. TensorFlow's versions round this in several
// ways, so there is none unless they agree.
template <typename Real>
std::optional<int64_t> RealCount(double start, double limit, double delta) {
  const auto a = static_cast<Real>(start), b = static_cast<Real>(limit),
             step = static_cast<Real>(delta);
  const double count = std::ceil((b - a) / step);
  if (count != std::ceil(b / step - a / step) || !(count < 0x1p53)) return {};
  return static_cast<int64_t>(count);
}

bool Range(Call& c) {
  // A short range of integers mostly ends up as axes, and so counts as sizes.
  constexpr int64_t kMostAxes = MORTISE_MAX_RANK;
  const auto start = c.ScalarAt(0), limit = c.ScalarAt(1),
             delta = c.ScalarAt(2);
  if (!start || !limit || !delta ||
      !(*delta > 0 ? *start <= *limit : *delta < 0 && *start >= *limit)) {
    return false;
  }
  const DType dtype = c.dtype(0);
  std::optional<int64_t> count;
  if (dtype == kFloat32) {
    count = RealCount<float>(*start, *limit, *delta);
  } else if (dtype == kFloat64) {
    count = RealCount<double>(*start, *limit, *delta);
  } else {
    const auto first = static_cast<int64_t>(*start),
               step = static_cast<int64_t>(*delta);
    const int64_t span = std::abs(static_cast<int64_t>(*limit) - first);
    count = (span + std::abs(step) - 1) / std::abs(step);
    if (*count <= kMostAxes) {
      Integers values;
      for (int64_t i = 0; i < *count; ++i) values.push_back(first + i * step);
      return c.GiveSizes(dtype, {*count}, values);
    }
  }
  if (!count) return false;
  Tensor y = c("Iota", {}, {{"count", *count}, {"dtype", ToString(dtype)}});
  if (*delta != 1) y = c("Mul", {y, c.Scalar(*delta)});
  return c.Give(*start == 0 ? y : c("Add", {y, c.Scalar(*start)}));
}

}  // namespace

Rules ShapeRules() {
  using enum Rule::Types;
  return {
      // What tf.constant runs.
      {"_EagerConst", "T", kAny, PassOn, kEvenOnSizes},
      {"Identity", "?", kAny, PassOn, kEvenOnSizes},
      {"IdentityN", "?*", kAny, PassOn, kEvenOnSizes},
      {"Snapshot", "T", kAny, PassOn, kEvenOnSizes},
      {"StopGradient", "T", kAny, PassOn, kEvenOnSizes},
      {"PreventGradient", "T", kAny, PassOn, kEvenOnSizes},

      {"Shape", "T", kAny, Shapes, kEvenOnSizes},
      {"ShapeN", "T*", kAny, Shapes, kEvenOnSizes},
      {"VariableShape", "v", kAny,
       [](Call& c) { return GiveShape(c, c.input(0).variable->Read()); },
       kEvenOnSizes},
      {"Size", "T", kAny,
       [](Call& c) { return GiveSizes(c, {}, {ElementCount(c.shape(0))}); },
       kEvenOnSizes},
      {"Rank", "T", kAny,
       [](Call& c) { return c.GiveSizes(kInt32, {}, {c.rank(0)}); },
       kEvenOnSizes},

      {"Reshape", "Ti", kAny, Reshape},
      {"ExpandDims", "Ti", kAny, ExpandDims},
      {"Squeeze", "T", kAny, Squeeze},
      {"Transpose", "Ti", kAny, Transpose},
      {"ReverseV2", "Ti", kAny, Reverse},

      {"Fill", "iT", kAny, Fill},
      {"ZerosLike", "T", kAny, FillLike(0)},
      {"OnesLike", "T", kAny, FillLike(1)},
      {"BroadcastTo", "Ti", kAny, BroadcastTo},
      {"Tile", "Ti", kAny, Tile},
      {"OneHot", "iiTT", kAny, OneHot},
      {"Range", "TTT", kNumbers, Range, kEvenOnSizes},
  };
}

}  // namespace mortise::tensorflow
