// Ops that resize images, and those with which TensorFlow dilates a filter.

#include <algorithm>
#include <cmath>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

// Whether TensorFlow, which works in float32, finds the same nearest pixels
// along an axis as Resize does in float64.
bool PicksTheSamePixels(std::string_view coordinates, int64_t in, int64_t out) {
  const int64_t ends = coordinates == "align_corners" && out > 1 ? 1 : 0;
  const auto source = [&]<typename Real>(Real pixel) {
    const Real step =
        static_cast<Real>(in - ends) / static_cast<Real>(out - ends);
    if (coordinates == "half_pixel") pixel += Real{0.5};
    const Real found = ends ? std::round(pixel * step) : pixel * step;
    return std::min(static_cast<int64_t>(found), in - 1);
  };
  for (int64_t i = 0; i < out; ++i) {
    if (source(static_cast<float>(i)) != source(static_cast<double>(i))) {
      return false;
    }
  }
  return true;
}

// Our op for resizing images of the shape `from` to a height and a width.
std::optional<Op> ResizeOf(Call& c, std::string_view method, const Shape& from,
                           const Integers& size) {
  constexpr int64_t kLongestSide = 1 << 24;  // TensorFlow refuses more.
  const bool aligns = c.attribute("align_corners").integer;
  const bool centres = c.attribute("half_pixel_centers").integer;
  if (from.size() != 4 || size.size() != 2 || ElementCount(from) <= 0 ||
      (aligns && centres)) {
    return std::nullopt;
  }
  const char* coordinates = aligns    ? "align_corners"
                            : centres ? "half_pixel"
                                      : "asymmetric";
  for (const size_t axis : {0, 1}) {
    const int64_t in = from[axis + 1], out = size[axis];
    if (std::min(in, out) <= 0 || std::max(in, out) >= kLongestSide ||
        (method == "nearest" && !PicksTheSamePixels(coordinates, in, out))) {
      return std::nullopt;
    }
  }
  return Op{"Resize",
            {{"size", size},
             {"method", std::string(method)},
             {"coordinates", coordinates}}};
}

// Gives images of `dtype`.
bool ResizeAs(Call& c, std::string_view method, DType dtype) {
  const std::optional<Op> op =
      ResizeOf(c, method, c.shape(0), c.IntegersAt(1).value_or(Integers()));
  if (!op) return false;
  // Resize takes floats, and float32 holds every narrow integer.
  const bool is_integer =
      dtype.code == MORTISE_DTYPE_INT || dtype.code == MORTISE_DTYPE_UINT;
  if (is_integer && dtype.bits > 16) return false;
  const Tensor x = c.Cast(c[0], is_integer ? kFloat32 : dtype);
  return c.Give(c.Cast(c(op->name, {x}, op->attributes), dtype));
}

// Input 0 is the gradient. The result has the type of the original images.
bool ResizeGradient(Call& c, std::string_view method,
                    const TensorType& original) {
  const Shape &dy = c.shape(0), &x = original.shape;
  if (dy.size() != 4 || !ByteSize(original).ok()) return false;
  const std::optional<Op> op = ResizeOf(c, method, x, {dy[1], dy[2]});
  return op && x[0] == dy[0] && x[3] == dy[3] &&
         c.Give(
             c.Cast(c.Gradient(*op, {c.Filled(x, c.dtype(0), 0)}, {c[0]}, c[0]),
                    original.dtype));
}

bool NearestGradient(Call& c) {
  const std::optional<Integers> size = c.IntegersAt(1);
  if (!size || size->size() != 2 || c.rank(0) != 4) return false;
  Shape shape = c.shape(0);
  std::copy(size->begin(), size->end(), shape.begin() + 1);
  return ResizeGradient(c, "nearest", {c.dtype(0), shape});
}

// The arguments of SpaceToBatchND, and of its inverse.
struct Blocks {
  Integers sizes;    // Of a block, along each of the axes after the batch.
  Integers margins;  // Before and after every axis of the tensor.
  int64_t volume;

  int64_t rank() const { return std::ssize(sizes); }

  // From [batch, count 1, size 1, count 2, size 2 ..., rest] to
  // [size 1, size 2 ..., batch, count 1, count 2 ..., rest].
  Integers Order() const {
    Integers order;
    for (int64_t i = 0; i < rank(); ++i) order.push_back(2 + 2 * i);
    order.push_back(0);
    for (int64_t i = 0; i < rank(); ++i) order.push_back(1 + 2 * i);
    order.push_back(1 + 2 * rank());
    return order;
  }
};

std::optional<Blocks> BlocksOf(Call& c) {
  const auto sizes = c.IntegersAt(1), margins = c.IntegersAt(2, 2);
  if (!sizes || !margins) return std::nullopt;
  const int64_t rank = std::ssize(*sizes);
  const auto within = [](const Integers& all, int64_t least) {
    return std::all_of(all.begin(), all.end(), [&](int64_t number) {
      return number >= least && number <= INT32_MAX;
    });
  };
  Shape all = c.shape(0);
  all.insert(all.end(), sizes->begin(), sizes->end());
  if (rank == 0 || rank >= c.rank(0) || 2 * rank + 2 > MORTISE_MAX_RANK ||
      c.shape(2) != Shape{rank, 2} || !within(*sizes, 1) ||
      !within(*margins, 0) || !ByteSize({kUInt8, all}).ok() ||
      ElementCount(all) == 0) {
    return std::nullopt;
  }
  Blocks blocks{*sizes, Integers(2 * c.rank(0)),
                ElementCount({sizes->begin(), sizes->end()})};
  std::copy(margins->begin(), margins->end(), blocks.margins.begin() + 2);
  return blocks;
}

bool SpaceToBatch(Call& c) {
  const std::optional<Blocks> blocks = BlocksOf(c);
  if (!blocks) return false;
  Shape result = c.shape(0), split = {result[0]};
  result[0] *= blocks->volume;
  for (int64_t axis = 1; axis <= blocks->rank(); ++axis) {
    const int64_t size = blocks->sizes[axis - 1];
    result[axis] += blocks->margins[2 * axis] + blocks->margins[2 * axis + 1];
    if (result[axis] % size != 0) return false;
    split.push_back(result[axis] /= size);
    split.push_back(size);
  }
  split.push_back(-1);
  const Tensor padded = c("Pad", {c[0]}, {{"paddings", blocks->margins}});
  return c.Give(c.Reshape(
      c.Transpose(c.Reshape(padded, split), blocks->Order()), result));
}

bool BatchToSpace(Call& c) {
  const std::optional<Blocks> blocks = BlocksOf(c);
  if (!blocks || c.shape(0)[0] % blocks->volume != 0) return false;
  Shape whole = c.shape(0), split(blocks->sizes.begin(), blocks->sizes.end());
  split.push_back(whole[0] /= blocks->volume);
  for (int64_t axis = 1; axis <= blocks->rank(); ++axis) {
    split.push_back(whole[axis]);
    whole[axis] *= blocks->sizes[axis - 1];
  }
  split.push_back(-1);
  Integers begin, size;
  for (int64_t axis = 0; axis < c.rank(0); ++axis) {
    begin.push_back(blocks->margins[2 * axis]);
    size.push_back(whole[axis] - begin.back() - blocks->margins[2 * axis + 1]);
    if (size.back() < 0) return false;
  }
  const Integers order = blocks->Order();
  Integers inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  const Tensor y =
      c.Reshape(c.Transpose(c.Reshape(c[0], split), inverse), whole);
  return c.Give(c("Slice", {y}, {{"begin", begin}, {"size", size}}));
}

}  // namespace

Rules ImageRules() {
  using enum Rule::Types;
  return {
      {"ResizeBilinear", "Ti", kNumbers,
       [](Call& c) { return ResizeAs(c, "linear", kFloat32); }},
      {"ResizeBilinearGrad", "fT", kFloats,
       [](Call& c) {
         return ResizeGradient(c, "linear", c.input(1).value->type());
       }},
      {"ResizeNearestNeighbor", "Ti", kNumbers,
       [](Call& c) { return ResizeAs(c, "nearest", c.dtype(0)); }},
      {"ResizeNearestNeighborGrad", "Ti", kFloats, NearestGradient},
      {"SpaceToBatchND", "Tii", kAny, SpaceToBatch},
      {"BatchToSpaceND", "Tii", kAny, BatchToSpace},
  };
}

}  // namespace mortise::tensorflow
