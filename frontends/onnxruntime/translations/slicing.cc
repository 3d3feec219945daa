// Slice, Split and Pad.

#include <algorithm>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

Expr Slice(const Use& u) {
  const Expr x = u[0];
  const Integers starts = u.ListOrInput("starts", 1);
  const Integers ends = u.ListOrInput("ends", 2);
  Integers axes = u.ListOrInput("axes", 3), steps = u.ListOrInput("steps", 4);
  if (axes.empty()) axes = Ascending(0, std::ssize(starts));
  if (steps.empty()) steps.assign(starts.size(), 1);
  u.Require(ends.size() == starts.size() && axes.size() == starts.size() &&
                steps.size() == starts.size(),
            "starts, ends, axes and steps must have one length");

  const Integers whole = ListOf(x.shape()), ones(x.rank(), 1);
  Integers begin(x.rank()), size = whole, strides = ones;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = x.Axis(axes[i]), length = whole[axis];
    u.Require(steps[i] != 0, "a step must not be 0");
    if (length == 0) continue;
    const int64_t step = std::clamp(steps[i], -length, length);
    const int64_t backward = step < 0;
    const auto bound = [&](int64_t at, int64_t least) {
      return std::clamp(at < 0 ? at + length : at, least, length - backward);
    };
    const int64_t first = bound(starts[i], 0), end = bound(ends[i], -backward);
    const int64_t distance = backward ? first - end : end - first;
    size[axis] = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
    begin[axis] = size[axis] > 0 ? first : 0;
    strides[axis] = size[axis] > 1 ? step : 1;
  }
  if (strides != ones) {
    return x.Apply("StridedSlice",
                   {{"begin", begin}, {"size", size}, {"strides", strides}});
  }
  return size == whole ? x
                       : x.Apply("Slice", {{"begin", begin}, {"size", size}});
}

Exprs Split(const Use& u) {
  const Expr x = u[0];
  const int64_t axis = u.Integer("axis"), length = x.size(axis);
  const int64_t count = std::ssize(u.node().outputs);
  Integers sizes = u.ListOrInput("split", 1);
  if (sizes.empty()) {
    u.Require(u.Integer("num_outputs", count) == count,
              "num_outputs is not the number of outputs");
    u.Require(u.opset() >= 18 || length % count == 0, ToString(x.type()),
              " cannot be split into ", count, " equal parts");
    sizes.assign(count, (length + count - 1) / count);
    sizes.back() = length - sizes[0] * (count - 1);
  }
  Exprs parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    parts.push_back(x.Slice(axis, begin, size));
    begin += size;
  }
  u.Require(std::ssize(parts) == count && begin == length,
            "the sizes do not divide ", ToString(x.type()),
            " among the outputs");
  return parts;
}

// Gives the element that a mode of Pad puts at `at`, which may be outside.
int64_t PaddedFrom(const std::string& mode, int64_t at, int64_t length) {
  if (mode == "edge" || length == 1)
    return std::clamp<int64_t>(at, 0, length - 1);
  const int64_t period = mode == "wrap" ? length : 2 * length - 2;
  const int64_t phase = (at % period + period) % period;
  return phase < length ? phase : period - phase;
}

// Pads one axis in a way that Mortise's Pad lacks. `value` is for "constant".
Expr PadAxis(const Use& u, const Expr& x, int64_t axis, int64_t before,
             int64_t after, const Expr& value) {
  const std::string mode = u.Text("mode", "constant");
  if (mode == "constant") {
    const auto margin = [&](int64_t width) {
      Shape shape = x.shape();
      shape[axis] = width;
      return value.BroadcastTo(shape);
    };
    return Concat({margin(before), x, margin(after)}, axis);
  }
  u.Require(x.size(axis) > 0,
            "an empty axis can only be padded with a constant");
  Integers sources;
  for (int64_t at = -before; at < x.size(axis) + after; ++at) {
    sources.push_back(PaddedFrom(mode, at, x.size(axis)));
  }
  return x.Gather(axis, x.Indices(sources));
}

Expr Pad(const Use& u) {
  Expr x = u[0];
  const Integers pads = u.ListOrInput("pads", 1);
  const Integers axes =
      u.has(3) ? u.call().IntegersOf(u[3]) : Ascending(0, x.rank());
  u.Require(pads.size() == 2 * axes.size(), "each axis needs two pads");
  const std::string mode = u.Text("mode", "constant");
  const Expr value = u.has(2) && u[2].count() > 0 ? u[2].Reshape({})
                                                  : x.Scalar(u.Real("value"));
  // An attribute is a double, which does not hold every int64.
  const bool is_number =
      value.known() &&
      (IsFloat(x.dtype()) || std::abs(value.known()->Get(0)) < 0x1p53);

  Integers paddings(2 * x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = x.Axis(axes[i]);
    int64_t before = pads[i], after = pads[i + axes.size()];
    u.Require(std::min(before, after) >= -INT32_MAX &&
                  std::max(before, after) <= INT32_MAX &&
                  before + after >= -x.size(axis),
              "the pads do not suit ", ToString(x.type()));
    // What one end cuts off beyond x is taken from the other's padding.
    const int64_t excess = std::min(before, after) + x.size(axis);
    if (excess < 0) {
      (before < after ? after : before) += excess;
      (before < 0 ? before : after) = -x.size(axis);
    }
    x = x.Margins(axis, std::min<int64_t>(before, 0),
                  std::min<int64_t>(after, 0));
    before = std::max<int64_t>(before, 0);
    after = std::max<int64_t>(after, 0);
    if (mode == "constant"
            ? is_number
            : mode == "reflect" && std::max(before, after) < x.size(axis)) {
      paddings[2 * axis] = before;
      paddings[2 * axis + 1] = after;
    } else if (before + after > 0) {
      x = PadAxis(u, x, axis, before, after, value);
    }
  }
  if (paddings == Integers(paddings.size())) return x;
  if (mode == "reflect") {
    return x.Apply("Pad", {{"paddings", paddings}, {"mode", "REFLECT"}});
  }
  return x.Apply("Pad",
                 {{"paddings", paddings}, {"value", value.known()->Get(0)}});
}

}  // namespace

void AddSlicing(Table& table) {
  table.Add("Slice", 1, 13, Slice).Takes("starts ends axes").Carried();
  table.Add("Split", 2, 18, Split).Takes("axis split num_outputs").Carried();
  table.Add("Pad", 2, 25, Pad)
      .Takes("pads value mode=constant|reflect|edge|wrap")
      .Carried();
}

}  // namespace mortise::onnx
