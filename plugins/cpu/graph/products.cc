#include "graph/products.h"

#include "convolution.h"
#include "graph/calls.h"
#include "graph/epilogues.h"
#include "graph/maps.h"

namespace mortise::cpu::graph {
namespace {

// The strides of a view's matrices. That of a lone row or column is as if the
// matrix were dense.
Grid GridOf(const View& view) {
  const size_t rank = view.rank();
  Grid grid{nullptr, view.strides[rank - 2], view.strides[rank - 1]};
  if (view.shape[rank - 1] == 1) grid.column = 1;
  if (view.shape[rank - 2] == 1) {
    grid.row = view.shape[rank - 1] * std::max<int64_t>(grid.column, 1);
  }
  return grid;
}

// The first row of a view's first matrix, as dense float32.
View FirstRow(Schedule& schedule, const View& view) {
  const View row{view.region,
                 view.dtype,
                 {view.shape.back()},
                 {view.strides.back()},
                 view.offset};
  return MakeDense(schedule, Cast(schedule, row, kFloat32));
}

// Where the parts of a second factor lie.
class WeightSpots {
 public:
  // The elements of `stored` are `elements`, or else have been copied to them.
  WeightSpots(Schedule& schedule, const Stored& stored, const View& elements)
      : dtype_(elements.dtype), spots_{Spot(elements)} {
    for (const View& each : stored.quantization) {
      spots_.emplace_back(FirstRow(schedule, each));
    }
  }

  // Their regions, and that of the first factor.
  std::vector<RegionId> RegionsWith(const View& first) const {
    std::vector<RegionId> regions{first.region};
    for (const Spot spot : spots_) regions.push_back(spot.region);
    return regions;
  }

  Weights In(const Frame& frame, int64_t row, int64_t column) const {
    Weights weights{{frame.At<char>(spots_[0]), row, column}, dtype_};
    if (spots_.size() > 1) {
      weights.scales = frame.At<float>(spots_[1]);
      weights.zero_points = frame.At<float>(spots_[2]);
    }
    return weights;
  }

 private:
  DType dtype_;
  std::vector<Spot> spots_;  // The elements, the scales and the zero points.
};

// a, b and c have one batch shape, and the rows of c are dense.
void AddMatMulStep(Schedule& schedule, View a, const Stored& stored, View c) {
  const View result = c;
  const View& b = stored.elements;
  const size_t rank = c.rank();
  std::vector<Axis> batch;
  bool one_b = true;
  for (size_t axis = 0; axis + 2 < rank; ++axis) {
    batch.push_back(
        {c.shape[axis], {a.strides[axis], b.strides[axis], c.strides[axis]}});
    one_b &= b.strides[axis] == 0;
  }
  // With one b for the whole batch, the matrices of a are better as one.
  if (one_b) {
    const int64_t rows = c.count() / c.shape.back();
    const auto all_a = Reshaped(a, {rows, a.shape.back()});
    const auto all_c = Reshaped(c, {rows, c.shape.back()});
    if (all_a && all_c) {
      a = *all_a;
      c = *all_c;
      batch.clear();
    }
  }
  const WeightSpots weights(schedule, stored, b);
  const int64_t n = c.shape.back();
  const int64_t c_row = GridOf(c).row;
  auto compute = [&loops = schedule.loops(), m = c.shape.end()[-2], n,
                  k = a.shape.back(), a_grid = GridOf(a), b_grid = GridOf(b),
                  c_row, walk = Walk(batch), a = Spot(a), weights,
                  c = Spot(c)](const Frame& frame, const Epilogue& epilogue) {
    return Multiply(frame.run, loops,
                    {m,
                     n,
                     k,
                     {frame.At<float>(a), a_grid.row, a_grid.column},
                     weights.In(frame, b_grid.row, b_grid.column),
                     frame.At<float>(c),
                     c_row,
                     walk.count() > 1 ? &walk : nullptr,
                     epilogue});
  };
  AppendProduct(schedule, {"MatMul", std::move(compute), weights.RegionsWith(a),
                           result, n, c_row});
}

// Gives a factor the batch of a product of that shape.
View WithBatch(const View& factor, Shape shape) {
  std::copy(factor.shape.end() - 2, factor.shape.end(), shape.end() - 2);
  return BroadcastTo(factor, shape);
}

}  // namespace

bool SuitsProduct(const Stored& b) {
  const DType dtype = b.elements.dtype;
  if (b.quantization.empty()) return ArithmeticOf(dtype) == kFloat32;
  return (dtype == kInt8 || dtype == kUInt8) &&
         std::ranges::all_of(b.quantization, [](const View& each) {
           return Unbroadcast(each).count() == Unbroadcast(each).shape.back();
         });
}

View AddProduct(Schedule& schedule, View a, Stored b, const Shape& shape,
                const Order& order) {
  a = WithBatch(a, shape);
  b.elements = WithBatch(b.elements, shape);
  const auto last = static_cast<int64_t>(shape.size()) - 1;
  // The transpose of a product is that of the transposes, in the other order.
  // That would not suit a few rows, or weights that must be widened.
  constexpr int64_t kFewRows = 16;
  const bool swaps = order.back() == last - 1 && b.elements.dtype == kFloat32 &&
                     shape[last - 1] > kFewRows;
  const View c = schedule.Add({kFloat32, shape}, swaps || order.back() == last
                                                     ? order
                                                     : RowMajor(shape.size()));
  if (swaps) {
    AddMatMulStep(schedule, MatrixTransposed(b.elements), {MatrixTransposed(a)},
                  MatrixTransposed(c));
  } else {
    AddMatMulStep(schedule, a, b, c);
  }
  return c;
}

View AddConvolution(Schedule& schedule, const Op& op, const View& x,
                    const Stored& filter, const Shape& shape) {
  const View images = MakeDense(schedule, x);
  const WeightSpots weights(schedule, filter,
                            MakeDense(schedule, filter.elements));
  const View y = schedule.Add({kFloat32, shape}, RowMajor(4));
  const Signature signature{
      op, {x.type(), {kFloat32, filter.elements.shape}}, {y.type()}};
  auto compute = [&loops = schedule.loops(), x = Spot(images), weights,
                  y = Spot(y),
                  geometry = DescribeConvolution(schedule.PlanOf(signature))](
                     const Frame& frame, const Epilogue& epilogue) {
    return Convolve(frame.run, loops, geometry, frame.At<float>(x),
                    weights.In(frame, geometry.y.channels, 1),
                    frame.At<float>(y), epilogue);
  };
  AppendProduct(schedule,
                {"Conv2D", std::move(compute), weights.RegionsWith(images), y,
                 shape.back(), shape.back()});
  return y;
}

}  // namespace mortise::cpu::graph
