// Motifs that move elements: views, rearrangements, and updates of state.

#include <numeric>

#include "suites/graph/motifs.h"

namespace mortise::conformance {
namespace {

Shape OtherShapeOf(Sketch& s, Shape shape) {
  if (s.OneIn(3)) return {ElementCount(shape)};
  if (shape.size() > 1 && s.OneIn(2)) {
    const int64_t axis = s.Below(std::ssize(shape) - 1);
    shape[axis] *= shape[axis + 1];
    shape.erase(shape.begin() + axis + 1);
  } else if (shape.size() < 2 || (shape.size() < 4 && s.OneIn(2))) {
    shape.insert(shape.begin() + s.Below(std::ssize(shape) + 1), 1);
  } else {
    std::swap(shape.front(), shape.back());
  }
  return shape;
}

// Swaps the halves of x along an axis, as a rotary embedding does.
ValueId SwapHalves(Sketch& s, ValueId x, int64_t axis) {
  const int64_t half = s.shape(x)[axis] / 2;
  const ValueId second = AddUnary(s, s.Slice(x, axis, half, -1));
  return s.Run("Concat", {second, s.Slice(x, axis, 0, half)}, {{"axis", axis}});
}

// Writes into a part of `state`, at a place that an input gives.
ValueId WriteInto(Sketch& s, ValueId state) {
  const Shape shape = s.shape(state);
  const DType dtype = s.dtype(state);
  const std::string op =
      s.OpOf({"UpdateSlice", "UpdateSlice", "ScatterNd"}, dtype);
  const int64_t axis = op == "ScatterNd" ? 0 : s.Below(std::ssize(shape));
  Shape part = shape;
  part[axis] = s.Between(1, shape[axis]);
  // An update that is a part of the state itself may overlap its target.
  ValueId update =
      s.OneIn(4) ? s.Slice(state, axis, 0, part[axis]) : s.Input({dtype, part});
  if (s.OneIn(2)) update = AddUnary(s, update);
  if (op == "ScatterNd") {
    const Source rows = IndicesBelow(shape[0]);
    return s.Run(op, {state, s.Input({kInt64, {part[0], 1}}, rows), update},
                 {{"reduction", part[0] == 1 ? "set" : "add"}});
  }
  std::vector<double> start(shape.size());
  start[axis] = static_cast<double>(s.Below(shape[axis] - part[axis] + 1));
  const TensorType type{s.OneOf({kInt32, kInt64}), {std::ssize(shape)}};
  return s.Run(op, {state, update, s.Input(type, Exactly(start))});
}

// Gives a new value for `state`, of its size in bytes.
ValueId NextState(Sketch& s, ValueId state) {
  const TensorType type = s.type(state);
  switch (s.Below(8)) {
    case 0:
      return s.Run("Reverse", {state}, {{"axes", Integers{0}}});
    case 1:
      return s.Run("Transpose", {state});
    case 2:
      return AddProduct(s, state, type.shape.back());
    case 3:
      return s.Run("Sub", {state, AddUnary(s, s.Input(type))});
    case 4:
      return AddElementwise(s, state);
    default:
      return WriteInto(s, state);
  }
}

}  // namespace

ValueId AddRearranging(Sketch& s, ValueId x) {
  const Shape shape = s.shape(x);
  const int64_t rank = std::ssize(shape);
  if (rank == 0 || s.OneIn(3)) return s.Reshape(x, OtherShapeOf(s, shape));
  const std::string op =
      s.OpOf({"Transpose", "Transpose", "Transpose", "Slice", "Slice", "Concat",
              "Gather", "Reverse", "BroadcastTo"},
             s.dtype(x));
  const int64_t axis = s.Below(rank);
  if (op == "Transpose") {
    Integers perm(rank);
    std::iota(perm.begin(), perm.end(), 0);
    s.Shuffle(perm);
    return s.Transpose(x, perm);
  }
  if (op == "Slice") {
    const int64_t begin = s.Below(shape[axis] / 2 + 1);
    const int64_t rest = shape[axis] - begin;
    return s.Slice(x, axis, begin, s.Between((rest + 1) / 2, rest));
  }
  if (op == "Concat") {
    if (s.OneIn(2)) return SwapHalves(s, x, axis);
    return s.Run(op, {x, s.Earlier(s.type(x), x).value_or(x)},
                 {{"axis", axis}});
  }
  if (op == "Gather" && shape[axis] > 0) {
    const TensorType type{kInt64, {s.Extent(8)}};
    return s.Run(op, {x, s.Parameter(type, IndicesBelow(shape[axis]))},
                 {{"axis", axis}});
  }
  if (op == "BroadcastTo" && rank < 4) {
    Integers larger(shape.begin(), shape.end());
    larger.insert(larger.begin(), 2);
    return s.Run(op, {x}, {{"shape", larger}});
  }
  return s.Run("Reverse", {x}, {{"axes", Integers{axis}}});
}

void DrawViews(Sketch& s) {
  const DType dtype = s.OneIn(4) ? kInt32 : s.FloatFor("Transpose");
  TensorType type{dtype, AnyShape(s, 4)};
  ValueId x = 0;
  if (!type.shape.empty() && s.OneIn(5)) {
    // The bytes of an input need not be aligned for the wider integers.
    type = {kUInt8, type.shape};
    type.shape.back() *= 4;
    x = s.Run("Bitcast", {s.Input(type)}, {{"dtype", "int32"}});
  } else {
    x = s.OneIn(4) ? s.Parameter(type) : s.Input(type);
  }
  for (int64_t left = s.Between(2, 6); left > 0; --left) {
    if (s.dtype(x) == kInt32 && s.IsCertain(x) && !s.shape(x).empty() &&
        s.OneIn(4)) {
      x = s.Run("Bitcast", {x}, {{"dtype", s.OneOf({"int16", "uint8"})}});
    }
    x = s.OneIn(3) ? AddElementwise(s, x) : AddRearranging(s, x);
  }
  AddBinary(s, x);
}

// Each state is donated, and its old value may be read after the new one has
// been computed.
void DrawUpdates(Sketch& s) {
  const TensorType type{s.FloatFor("Add"), {s.Extent(16), s.Extent(32)}};
  std::vector<ValueId> states;
  for (int64_t left = s.Between(1, 3); left > 0; --left) {
    states.push_back(s.Leaf(Graph::kDonated, type));
  }
  for (const ValueId state : states) {
    ValueId next = NextState(s, state);
    if (s.OneIn(4)) next = NextState(s, next);
    s.Expose(next);
    if (s.OneIn(3)) AddElementwise(s, next);
    if (s.OneIn(2)) continue;
    const ValueId old = s.OneIn(3) ? AddRearranging(s, state) : s.OneOf(states);
    if (s.type(old) == s.type(next)) {
      s.Run("Sub", {next, old});
    } else {
      AddUnary(s, old);
    }
  }
}

}  // namespace mortise::conformance
