// The part of Lowering for the ops that only pick or rearrange elements.

#include "graph/calls.h"
#include "graph/lowering.h"

namespace mortise::cpu::graph {
namespace {

// Applies an op to a view, or gives nothing if strides cannot express that.
// `index` is the value of a Gather's indices, if those are one constant.
std::optional<View> Rearranged(const Op& op, View x, const Shape& shape,
                               std::optional<double> index) {
  if (op.name == "Reshape") return Reshaped(x, shape);
  if (op.name == "BroadcastTo") return BroadcastTo(x, shape);
  if (op.name == "Transpose") {
    const Integers& perm = *op.Find<Integers>("perm");
    return Transposed(x, {perm.begin(), perm.end()});
  }
  if (op.name == "Slice" || op.name == "StridedSlice") {
    const Integers* steps = op.Find<Integers>("strides");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t step = steps && shape[axis] > 1 ? (*steps)[axis] : 1;
      if (step < 0) return std::nullopt;
      x = Sliced(x, axis, (*op.Find<Integers>("begin"))[axis], shape[axis],
                 step);
    }
    return x;
  }
  if (op.name == "Gather" && index) {
    // The kernel is left to refuse an index that is out of range.
    const int64_t axis = *op.Find<int64_t>("axis");
    if (*index < 0 || *index >= static_cast<double>(x.shape[axis])) {
      return std::nullopt;
    }
    return Reshaped(Sliced(x, axis, static_cast<int64_t>(*index), 1), shape);
  }
  return std::nullopt;
}

}  // namespace

bool Lowering::AddView(const Node& node) {
  if (node.inputs.empty()) return false;
  const Value& x = Input(node, 0);
  const Shape& shape = OutputOf(node).shape;
  std::optional<double> index;
  if (node.op.name == "Gather" && Input(node, 1).view.count() == 1) {
    index = ScalarOf(Input(node, 1).view);
  }
  std::optional<View> view = Rearranged(node.op, x.view, shape, index);
  if (!view && node.op.name == "Reshape") {
    view = Reshaped(MakeDense(schedule_, x.view), shape);
  }
  if (!view) return false;
  Value& result = Result(node);
  result.view = *std::move(view);
  result.unshared = x.unshared && x.uses == 1;

  if (x.stored) result.stored = std::make_unique<Stored>(*x.stored);
  const auto follow = [&](View& part) {
    const std::optional<View> moved = Rearranged(node.op, part, shape, index);
    if (moved) part = *moved;
    return moved.has_value();
  };
  if (result.stored &&
      !(follow(result.stored->elements) &&
        std::ranges::all_of(result.stored->quantization, follow))) {
    result.stored.reset();
  }
  return true;
}

bool Lowering::AddBitcast(const Node& node) {
  if (node.op.name != "Bitcast") return false;
  const TensorType& type = OutputOf(node);
  View x = Input(node, 0).view;
  Result(node).unshared = false;
  if (x.dtype.bits == type.dtype.bits) {
    x.dtype = type.dtype;
    Result(node).view = x;
    return true;
  }
  // A region has elements of one size, and is aligned only for those. So the
  // narrower of the two forms is copied to a region for the new one.
  const Order order = RowMajor(x.rank());
  if (x.dtype.bits > type.dtype.bits) {
    const View dense = MakeDense(schedule_, x);
    x = View::Dense(dense.region, type, order);
    x.offset = dense.offset * SizeOf(dense.dtype) / SizeOf(type.dtype);
  }
  const RegionId copy = Copy(schedule_, x, order).region;
  schedule_.regions()[copy].count = ElementCount(type.shape);
  schedule_.regions()[copy].size = SizeOf(type.dtype);
  Result(node).view = View::Dense(copy, type, order);
  return true;
}

// Of a table that is stored in a narrow dtype, only the rows that are picked
// need to be widened.
bool Lowering::AddStoredGather(const Node& node) {
  if (node.op.name != "Gather" || !Input(node, 0).stored) return false;
  Stored rows = *Input(node, 0).stored;
  const TensorType& type = OutputOf(node);
  if (ElementCount(type.shape) >= rows.elements.count() ||
      *node.op.Find<int64_t>("batch_dims") != 0) {
    return false;
  }
  const size_t axis = *node.op.Find<int64_t>("axis");
  const View& indices = Input(node, 1).view;
  const auto shape_after = [&](Shape shape, const Shape& picks) {
    shape.insert(shape.erase(shape.begin() + axis), picks.begin(), picks.end());
    return shape;
  };
  const auto gather = [&](const View& part) {
    return Call(schedule_, node.op, {part, indices},
                {{part.dtype, shape_after(part.shape, indices.shape)}})[0];
  };
  rows.elements = gather(rows.elements);
  for (View& each : rows.quantization) {
    each = Unbroadcast(each);
    each = each.shape[axis] > 1
               ? gather(each)
               : *Reshaped(each,
                           shape_after(each.shape, Shape(indices.rank(), 1)));
  }
  Result(node).view = Widen(rows, type.dtype);
  return true;
}

}  // namespace mortise::cpu::graph
