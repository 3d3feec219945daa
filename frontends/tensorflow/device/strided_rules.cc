// Python's subscripts, x[start:stop:stride], for reading and for assigning.

#include <algorithm>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

// What a subscript takes: the attributes of our StridedSlice, and the shape
// after axes have been added and dropped.
struct Box {
  Integers begin, size, strides;
  Shape result;

  void Add(int64_t first, int64_t count, bool is_kept = true,
           int64_t stride = 1) {
    begin.push_back(count > 0 ? first : 0);
    size.push_back(count);
    strides.push_back(count > 1 ? stride : 1);
    if (is_kept) result.push_back(count);
  }

  // Python's [start:stop:stride], on the next axis.
  void AddRange(int64_t length, std::optional<int64_t> start,
                std::optional<int64_t> stop, int64_t stride) {
    // Going backwards, the indices run from length - 1 down to -1.
    const int64_t low = stride < 0 ? -1 : 0, high = length + low;
    const auto edge = [&](std::optional<int64_t> index, int64_t otherwise) {
      if (!index) return otherwise;
      return std::clamp(*index < 0 ? *index + length : *index, low, high);
    };
    const int64_t first = edge(start, stride < 0 ? high : low);
    const int64_t end = edge(stop, stride < 0 ? low : high);
    const int64_t span = stride < 0 ? first - end : end - first;
    Add(first, span > 0 ? 1 + std::abs((span - 1) / stride) : 0, true, stride);
  }
};

// From inputs 1 to 3 and the masks, for a tensor of `shape`.
std::optional<Box> BoxOf(Call& c, const Shape& shape) {
  constexpr int64_t kMaskBits = 31;
  const auto starts = c.IntegersAt(1), stops = c.IntegersAt(2),
             strides = c.IntegersAt(3);
  if (!starts || !stops || !strides || c.shape(1) != c.shape(2) ||
      c.shape(1) != c.shape(3) || std::ssize(*starts) > kMaskBits) {
    return std::nullopt;
  }
  const auto has = [&](const char* mask, size_t i) {
    return (c.attribute(mask).integer >> i & 1) != 0;
  };
  int64_t unnamed = std::ssize(shape), ellipses = 0;
  for (size_t i = 0; i < starts->size(); ++i) {
    if (has("ellipsis_mask", i)) {
      ++ellipses;
    } else if (!has("new_axis_mask", i)) {
      --unnamed;
    }
  }
  if (unnamed < 0 || ellipses > 1) return std::nullopt;

  Box box;
  const auto next_length = [&] { return shape[box.begin.size()]; };
  const auto take_unnamed = [&] {
    for (; unnamed > 0; --unnamed) box.Add(0, next_length());
  };
  for (size_t i = 0; i < starts->size(); ++i) {
    const int64_t start = (*starts)[i], stride = (*strides)[i];
    if (has("ellipsis_mask", i)) {
      take_unnamed();
    } else if (has("new_axis_mask", i)) {
      box.result.push_back(1);
    } else if (has("shrink_axis_mask", i)) {
      const std::optional<int64_t> index = AxisBelow(start, next_length());
      if (!index || stride != 1) return std::nullopt;
      box.Add(*index, 1, false);
    } else if (stride != 0) {
      const auto unless = [&](const char* mask, int64_t index) {
        return has(mask, i) ? std::nullopt : std::optional(index);
      };
      box.AddRange(next_length(), unless("begin_mask", start),
                   unless("end_mask", (*stops)[i]), stride);
    } else {
      return std::nullopt;
    }
  }
  take_unnamed();
  if (box.result.size() > MORTISE_MAX_RANK) return std::nullopt;
  return box;
}

bool StridedSlice(Call& c) {
  const std::optional<Box> box = BoxOf(c, c.shape(0));
  return box && c.Give(c.Reshape(c("StridedSlice", {c[0]},
                                   {{"begin", box->begin},
                                    {"size", box->size},
                                    {"strides", box->strides}}),
                                 box->result));
}

// A copy of x with input 4 in the box. UpdateSlice only goes forwards.
Tensor Updated(Call& c, const Tensor& x, Box box) {
  Tensor update = c.Reshape(c.BroadcastTo(c[4], box.result),
                            {box.size.begin(), box.size.end()});
  Integers reversed;
  for (int64_t axis = 0; axis < std::ssize(box.size); ++axis) {
    if (box.strides[axis] > 0) continue;
    box.begin[axis] += (box.size[axis] - 1) * box.strides[axis];
    box.strides[axis] = -box.strides[axis];
    reversed.push_back(axis);
  }
  if (!reversed.empty()) update = c("Reverse", {update}, {{"axes", reversed}});
  return c("UpdateSlice",
           {x, update, c.Constant({std::ssize(box.begin)}, box.begin)},
           {{"strides", box.strides}});
}

bool StridedSliceGrad(Call& c) {
  const std::optional<Integers> sizes = c.IntegersAt(0);
  if (!sizes) return false;
  const Shape shape(sizes->begin(), sizes->end());
  if (!ByteSize({c.dtype(4), shape}).ok()) return false;
  const std::optional<Box> box = BoxOf(c, shape);
  return box && box->result == c.shape(4) &&
         c.Give(Updated(c, c.Filled(shape, c.dtype(4), 0), *box));
}

// Null also if the update does not fit.
SharedValue WithUpdate(Call& c, Value& old) {
  const std::optional<Box> box = BoxOf(c, old.type().shape);
  if (!box || !BroadcastsTo(c.shape(4), box->result)) return nullptr;
  return c.Keep(Updated(c, c.Load(old), *box));
}

bool UpdateTensor(Call& c) {
  SharedValue value = WithUpdate(c, *c.input(0).value);
  return value && c.Give(Content{.value = std::move(value)});
}

bool UpdateVariable(Call& c) {
  return c.input(0).variable->Update(
      [&](Value& old) { return WithUpdate(c, old); });
}

}  // namespace

Rules StridedRules() {
  using enum Rule::Types;
  return {
      {"StridedSlice", "Tiii", kAny, StridedSlice},
      {"StridedSliceGrad", "iiiiT", kAny, StridedSliceGrad},
      {"TensorStridedSliceUpdate", "TiiiT", kAny, UpdateTensor},
      {"ResourceStridedSliceAssign", "viiiT", kAny, UpdateVariable},
  };
}

}  // namespace mortise::tensorflow
