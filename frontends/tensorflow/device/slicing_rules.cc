// Ops that take tensors apart, pick from them, and put them together.

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

Tensor Cut(Call& c, const Tensor& x, Integers begin, Integers size) {
  return c("Slice", {x},
           {{"begin", std::move(begin)}, {"size", std::move(size)}});
}

Tensor CutAlong(Call& c, size_t input, int64_t axis, int64_t begin,
                int64_t size) {
  Integers begins(c.rank(input)), sizes = IntegersOf(c.shape(input));
  begins[axis] = begin;
  sizes[axis] = size;
  return Cut(c, c[input], std::move(begins), std::move(sizes));
}

bool Slice(Call& c) {
  const std::optional<Integers> begin = c.IntegersAt(1), size = c.IntegersAt(2);
  return begin && size && c.Give(Cut(c, c[0], *begin, *size));
}

bool GivePieces(Call& c, size_t input, int64_t axis, const Integers& sizes) {
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    c.Give(CutAlong(c, input, axis, begin, size));
    begin += size;
  }
  return true;
}

bool Split(Call& c) {
  const std::optional<int64_t> axis = c.AxisAt(0, c.rank(1));
  const int64_t count = c.attribute("num_split").integer;
  return axis && count > 0 && c.shape(1)[*axis] % count == 0 &&
         GivePieces(c, 1, *axis, Integers(count, c.shape(1)[*axis] / count));
}

bool SplitV(Call& c) {
  std::optional<Integers> sizes = c.IntegersAt(1);
  const std::optional<int64_t> axis = c.AxisAt(2, c.rank(0));
  if (!sizes || !axis ||
      std::ssize(*sizes) != c.attribute("num_split").integer) {
    return false;
  }
  int64_t rest = c.shape(0)[*axis];
  int64_t* open = nullptr;
  for (int64_t& size : *sizes) {
    if (size == -1 && !open) {
      open = &size;
    } else if (size >= 0 && size <= rest) {
      rest -= size;
    } else {
      return false;
    }
  }
  if (open) *open = std::exchange(rest, 0);
  return rest == 0 && GivePieces(c, 0, *axis, *sizes);
}

bool Unstack(Call& c) {
  const auto axis = AxisBelow(c.attribute("axis").integer, c.rank(0));
  if (!axis || c.shape(0)[*axis] != c.attribute("num").integer) return false;
  Shape shape = c.shape(0);
  shape.erase(shape.begin() + *axis);
  for (int64_t i = 0; i < c.shape(0)[*axis]; ++i) {
    c.Give(c.Reshape(CutAlong(c, 0, *axis, i, 1), shape));
  }
  return true;
}

bool Stack(Call& c) {
  const auto axis = AxisBelow(c.attribute("axis").integer, c.rank(0) + 1);
  if (!axis || c.rank(0) == MORTISE_MAX_RANK) return false;
  Shape shape = c.shape(0);
  shape.insert(shape.begin() + *axis, 1);
  std::vector<Tensor> parts;
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (c.shape(i) != c.shape(0)) return false;
    parts.push_back(c.Reshape(c[i], shape));
  }
  return c.Give(c("Concat", parts, {{"axis", *axis}}));
}

bool Concat(Call& c) {
  const size_t count = c.input_count() - 1;
  const std::optional<int64_t> axis = c.AxisAt(count, c.rank(0));
  if (!axis) return false;
  std::vector<Tensor> parts;
  parts.reserve(count);
  for (size_t i = 0; i < count; ++i) parts.push_back(c[i]);
  return c.Give(c("Concat", parts, {{"axis", *axis}}));
}

bool PadWith(Call& c, Attribute filling) {
  const std::optional<Integers> paddings = c.IntegersAt(1, 2);
  return paddings && c.shape(1) == Shape{c.rank(0), 2} &&
         c.Give(
             c("Pad", {c[0]}, {{"paddings", *paddings}, std::move(filling)}));
}

bool PadV2(Call& c) {
  const std::optional<double> value = c.ScalarAt(2);
  return value && PadWith(c, {"value", *value});
}

bool MirrorPadGrad(Call& c) {
  const std::optional<Integers> paddings = c.IntegersAt(1, 2);
  if (!paddings || c.shape(1) != Shape{c.rank(0), 2}) return false;
  Shape shape = c.shape(0);
  for (size_t i = 0; i < paddings->size(); ++i) {
    const int64_t margin = (*paddings)[i];
    if (margin < 0 || margin > shape[i / 2]) return false;
    shape[i / 2] -= margin;
  }
  const Op pad{"Pad",
               {{"paddings", *paddings}, {"mode", c.attribute("mode").text}}};
  c.Widen();
  const Tensor dy = c[0], x = c.BroadcastTo(c.Scalar(0), shape);
  return c.Give(c.Gradient(pad, {x}, {dy}, dy));
}

bool Gather(Call& c) {
  const std::optional<int64_t> axis = c.AxisAt(2, c.rank(0));
  const int64_t batch_dims = c.attribute("batch_dims").integer;
  // TensorFlow checks no index into an empty tensor.
  return axis && batch_dims >= 0 && *axis >= batch_dims &&
         ElementCount(c.shape(0)) > 0 &&
         c.rank(0) + c.rank(1) - 1 <= MORTISE_MAX_RANK &&
         c.Give(c("Gather", {c[0], c[1]},
                  {{"axis", *axis}, {"batch_dims", batch_dims}}));
}

bool GatherNd(Call& c) {
  return RefusesBadIndices(c) &&
         c.rank(0) + c.rank(1) - 1 <= MORTISE_MAX_RANK &&
         c.Give(c("GatherNd", {c[0], c[1]}));
}

}  // namespace

Rules SlicingRules() {
  using enum Rule::Types;
  return {
      {"Slice", "Tii", kAny, Slice},
      {"Split", "iT", kAny, Split},
      {"SplitV", "Tii", kAny, SplitV},
      {"Unpack", "T", kAny, Unstack},
      {"Pack", "T*", kAny, Stack},
      {"ConcatV2", "T*i", kAny, Concat},
      {"Pad", "Ti", kAny,
       [](Call& c) {
         return PadWith(c, {"value", 0.0});
       }},
      {"PadV2", "TiT", kNumbers, PadV2},
      {"MirrorPad", "Ti", kAny,
       [](Call& c) {
         return PadWith(c, {"mode", c.attribute("mode").text});
       }},
      {"MirrorPadGrad", "Ti", kFloats, MirrorPadGrad},
      {"GatherV2", "Tii", kAny, Gather},
      {"GatherNd", "Ti", kAny, GatherNd},
      {"InvertPermutation", "T", kIntegers, Directly("InvertPermutation")},
  };
}

}  // namespace mortise::tensorflow
