// Where a tensor's elements lie. The compiler gives each value of a graph a
// view, so a Transpose, a Slice or a Reshape only changes strides, and an image
// whose shape is NCHW may lie in memory as NHWC.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_VIEW_H_
#define MORTISE_PLUGINS_CPU_GRAPH_VIEW_H_

#include <optional>

#include "run.h"

namespace mortise::cpu::graph {

// The index of a Region in its Schedule.
using RegionId = size_t;

// A permutation of a tensor's axes, with the outermost in memory first.
using Order = Shape;

Order RowMajor(size_t rank);
Order Inverse(const Order& order);

// Element i of the result is element order[i] of `values`.
Shape Permuted(const Shape& values, const Order& order);

// The offset and the strides count elements. No stride is negative, and that of
// an axis of size 1 is 0.
struct View {
  // A tensor that fills a region, with its axes in `order`.
  static View Dense(RegionId region, const TensorType& type,
                    const Order& order);

  int64_t count() const { return ElementCount(shape); }
  size_t rank() const { return shape.size(); }
  TensorType type() const { return {dtype, shape}; }

  RegionId region = 0;
  DType dtype{};
  Shape shape{};
  Shape strides{};
  int64_t offset = 0;
};

View Transposed(View view, const Order& perm);
// Swaps the last two axes.
View MatrixTransposed(View view);
View BroadcastTo(View view, const Shape& shape);

// Gives a size of 1 to each axis along which the view is broadcast.
View Unbroadcast(View view);

// Takes `size` elements along an axis, from `begin` on and `step` apart.
View Sliced(View view, size_t axis, int64_t begin, int64_t size,
            int64_t step = 1);

// Nothing if no strides can express the new shape. The view is not empty.
std::optional<View> Reshaped(View view, const Shape& shape);

// The axes by falling stride. Those with a stride of 0 keep their places.
Order OrderOf(const View& view);

// The nested loops that visit a view's elements in some order, the outermost
// first. No leg has a size of 1, and no two could be joined, so two routes are
// equal exactly if they visit the same elements in the same order.
struct Leg {
  int64_t size;
  int64_t stride;
  bool operator==(const Leg&) const = default;
};
using Route = absl::InlinedVector<Leg, 2>;

// Adds an innermost loop.
Route Extended(Route route, Leg leg);
Route RouteOf(const View& view, const Order& order);

// Whether the elements follow each other without a gap, in that order.
bool IsDense(const View& view, const Order& order);

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_VIEW_H_
