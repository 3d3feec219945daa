#include "graph/view.h"

#include <cassert>
#include <numeric>

namespace mortise::cpu::graph {

Order RowMajor(size_t rank) {
  Order order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Order Inverse(const Order& order) {
  Order inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Shape Permuted(const Shape& values, const Order& order) {
  Shape permuted;
  for (const int64_t axis : order) permuted.push_back(values[axis]);
  return permuted;
}

View View::Dense(RegionId region, const TensorType& type, const Order& order) {
  View view{region, type.dtype, type.shape, Shape(type.shape.size(), 0)};
  if (view.count() == 0) return view;
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (view.shape[*axis] > 1) view.strides[*axis] = stride;
    stride *= view.shape[*axis];
  }
  return view;
}

View Transposed(View view, const Order& perm) {
  view.shape = Permuted(view.shape, perm);
  view.strides = Permuted(view.strides, perm);
  return view;
}

View MatrixTransposed(View view) {
  std::swap(view.shape.end()[-2], view.shape.back());
  std::swap(view.strides.end()[-2], view.strides.back());
  return view;
}

View BroadcastTo(View view, const Shape& shape) {
  assert(shape.size() >= view.rank());
  view.strides.insert(view.strides.begin(), shape.size() - view.rank(), 0);
  view.shape = shape;
  return view;
}

View Unbroadcast(View view) {
  for (size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  return view;
}

View Sliced(View view, size_t axis, int64_t begin, int64_t size, int64_t step) {
  view.offset += begin * view.strides[axis];
  view.shape[axis] = size;
  view.strides[axis] = size > 1 ? view.strides[axis] * step : 0;
  return view;
}

std::optional<View> Reshaped(View view, const Shape& shape) {
  assert(view.count() > 0 && view.count() == ElementCount(shape));
  Route route = RouteOf(view, RowMajor(view.rank()));
  view.shape = shape;
  view.strides.assign(shape.size(), 0);
  // Each new axis, from the last on, must be a factor of one leg.
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    Leg& leg = route.back();
    if (leg.size % shape[axis] != 0) return std::nullopt;
    view.strides[axis] = leg.stride;
    leg = {leg.size / shape[axis], leg.stride * shape[axis]};
    if (leg.size == 1) route.pop_back();
  }
  return view;
}

Order OrderOf(const View& view) {
  Order order = RowMajor(view.rank());
  for (size_t i = 0; i < order.size(); ++i) {
    if (view.strides[i] == 0) continue;
    for (size_t j = i + 1; j < order.size(); ++j) {
      if (view.strides[order[j]] > view.strides[order[i]]) {
        std::swap(order[i], order[j]);
      }
    }
  }
  return order;
}

Route Extended(Route route, Leg leg) {
  if (leg.size == 1) return route;
  if (!route.empty() && route.back().stride == leg.size * leg.stride) {
    route.back() = {route.back().size * leg.size, leg.stride};
  } else {
    route.push_back(leg);
  }
  return route;
}

Route RouteOf(const View& view, const Order& order) {
  Route route;
  for (const int64_t axis : order) {
    route = Extended(std::move(route), {view.shape[axis], view.strides[axis]});
  }
  return route;
}

bool IsDense(const View& view, const Order& order) {
  return view.count() == 0 ||
         RouteOf(view, order) == Extended({}, {view.count(), 1});
}

}  // namespace mortise::cpu::graph
