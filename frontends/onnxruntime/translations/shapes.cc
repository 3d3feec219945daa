// Ops that read a shape, or give the same elements another shape or order.

#include <algorithm>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

Expr ShapeOf(const Use& u) {
  const Expr x = u[0];
  const auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const int64_t start = bound(u.Integer("start"));
  const int64_t end = std::max(start, bound(u.Integer("end", x.rank())));
  return x.Indices(ListOf(Part(x.shape(), start, end)));
}

Shape DemandedShape(const Use& u, size_t input) {
  const Integers sizes = u.call().IntegersOf(u[input]);
  return {sizes.begin(), sizes.end()};
}

Expr Reshape(const Use& u) {
  const Expr x = u[0];
  Shape shape = DemandedShape(u, 1);
  const bool zero_copies = !u.Flag("allowzero");
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    if (shape[i] == 0 && zero_copies) shape[i] = x.size(i);
  }
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) {
    *open = 1;
    u.Require(ByteSize({x.dtype(), shape}).ok(), "the shape is not valid");
    if (x.count() > 0 || ElementCount(shape) > 0) {
      *open = x.count() / std::max<int64_t>(ElementCount(shape), 1);
    } else {
      // As in ONNX Runtime, the sizes that are not 0 then decide.
      const auto product = [](Shape sizes) {
        std::ranges::replace(sizes, 0, 1);
        return ElementCount(sizes);
      };
      *open = product(x.shape()) / product(shape);
    }
  }
  return x.Reshape(shape);
}

Expr Flatten(const Use& u) {
  const Expr x = u[0];
  int64_t axis = u.Integer("axis", 1);
  if (axis != x.rank()) axis = x.Axis(axis);
  return x.Reshape({x.Span(0, axis), x.Span(axis)});
}

Expr Squeeze(const Use& u) {
  const Expr x = u[0];
  Integers axes = u.ListOrInput("axes", 1);
  for (int64_t& axis : axes) {
    axis = x.Axis(axis);
    u.Require(x.size(axis) == 1, "axis ", axis, " of ", ToString(x.type()),
              " does not have a size of 1");
  }
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool goes =
        axes.empty() ? x.size(axis) == 1 : std::ranges::count(axes, axis) > 0;
    if (!goes) shape.push_back(x.size(axis));
  }
  return x.Reshape(shape);
}

Expr Unsqueeze(const Use& u) {
  const Expr x = u[0];
  const Integers axes = u.ListOrInput("axes", 1);
  const int64_t rank = x.rank() + std::ssize(axes);
  Shape shape(rank, -1);
  for (const int64_t axis : axes) {
    u.Require(axis >= -rank && axis < rank, "the output has no axis ", axis);
    u.Require(std::exchange(shape[(axis + rank) % rank], 1) < 0, "axis ", axis,
              " is given twice");
  }
  for (const int64_t size : x.shape()) *std::ranges::find(shape, -1) = size;
  return x.Reshape(shape);
}

Expr Transpose(const Use& u) {
  Integers reversed = Ascending(0, u[0].rank());
  std::ranges::reverse(reversed);
  return u[0].Transpose(u.List("perm", reversed));
}

// Unlike BroadcastTo, it also broadcasts the shape to x.
Expr Expand(const Use& u) {
  const Expr x = u[0];
  Shape shape = DemandedShape(u, 1);
  while (std::ssize(shape) < x.rank()) shape.insert(shape.begin(), 1);
  for (int64_t axis = -x.rank(); axis < 0; ++axis) {
    if (shape.end()[axis] == 1) shape.end()[axis] = x.size(axis);
  }
  if (ByteSize({x.dtype(), shape}).ok() && ElementCount(shape) == x.count() &&
      std::ranges::equal(Part(shape, std::ssize(shape) - x.rank()),
                         x.shape())) {
    return x.Reshape(shape);
  }
  return x.BroadcastTo(shape);
}

Expr Tile(const Use& u) {
  Expr x = u[0];
  const Shape repeats = DemandedShape(u, 1);
  u.Require(std::ssize(repeats) == x.rank(), "each axis needs one repeat");
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = x.shape();
    shape.insert(shape.begin() + axis, repeats[axis]);
    const Expr copies = x.Unsqueeze(axis).BroadcastTo(shape);
    x = copies.Regroup(axis, axis + 2, {copies.Span(axis, axis + 2)});
  }
  return x;
}

// As ONNX Runtime does, it passes over an empty input whatever its shape, and
// exporters rely on that for a cache that starts as [0].
Expr ConcatInputs(const Use& u) {
  Exprs parts = u.inputs();
  const auto is_empty = [](const Expr& part) { return part.count() == 0; };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  return Concat(parts, u.Integer("axis"));
}

Expr DepthToSpace(const Use& u) {
  const Expr x = u[0].OfRank(4);
  const int64_t block = u.Count("blocksize"), depth = x.size(1) / block / block;
  const Expr y =
      u.Text("mode") == "CRD"
          ? x.Regroup(1, 2, {depth, block, block}).Transpose({0, 1, 4, 2, 5, 3})
          : x.Regroup(1, 2, {block, block, depth})
                .Transpose({0, 3, 4, 1, 5, 2});
  return y.Regroup(2, 6, {y.Span(2, 4), y.Span(4)});
}

Expr SpaceToDepth(const Use& u) {
  const Expr x = u[0].OfRank(4);
  const int64_t block = u.Count("blocksize");
  const Expr y =
      x.Regroup(2, 4, {x.size(2) / block, block, x.size(3) / block, block})
          .Transpose(u.Text("mode") == "CRD" ? Integers{0, 1, 3, 5, 2, 4}
                                             : Integers{0, 3, 5, 1, 2, 4});
  return y.Regroup(1, 4, {y.Span(1, 4)});
}

Expr Identity(const Use& u) { return u[0]; }

Expr SizeOf(const Use& u) { return u[0].Indices({u[0].count()}).Reshape({}); }

}  // namespace

void AddShapes(Table& table) {
  table.Add("Identity", 1, 25, Identity).Carried();
  table.Add("Shape", 1, 25, ShapeOf).Takes("start end").Carried();
  table.Add("Size", 1, 25, SizeOf).Carried();
  table.Add("Reshape", 5, 25, Reshape).Takes("allowzero").Carried();
  table.Add("Flatten", 1, 25, Flatten).Takes("axis").Carried();
  table.Add("Squeeze", 1, 25, Squeeze).Takes("axes").Carried();
  table.Add("Unsqueeze", 1, 25, Unsqueeze).Takes("axes").Carried();
  table.Add("Transpose", 1, 25, Transpose).Takes("perm").Carried();
  table.Add("Expand", 8, 13, Expand).Carried();
  table.Add("Tile", 6, 13, Tile).Carried();
  table.Add("Concat", 4, 13, ConcatInputs).Takes("axis").Carried();
  table.Add("DepthToSpace", 1, 28, DepthToSpace)
      .Takes("blocksize mode=DCR|CRD")
      .Carried();
  table.Add("SpaceToDepth", 1, 28, SpaceToDepth)
      .Takes("blocksize mode=DCR|CRD")
      .Carried();
}

}  // namespace mortise::onnx
