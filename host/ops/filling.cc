// Ops that make a tensor of a given shape.

#include "groups.h"

namespace mortise::ops {
namespace {

OpDefinition Fill() {
  const auto fill = [](Integers shape, double value) {
    return Of({}, {{"shape", std::move(shape)}, {"value", value}});
  };
  return {.name = "Fill",
          .input_count = 0,
          .dtypes = AllDTypes(),
          .attributes = {Required({"shape", Integers{}}),
                         DTypeChoice(AllDTypes()), Optional({"value", 0.0})},
          .meaning =
              "`value` everywhere, converted to T, the attribute "
              "`dtype`, as Cast would from float64.",
          .shape_rule =
              [](Inference& in) {
                in.Output(in.DTypeAttribute(), in.ShapeAttribute("shape"));
              },
          .samples = [=]() -> Samples {
            return {fill({2, 3}, 7.1), fill({}, 0), fill({3}, -1e30),
                    fill({0, 3}, 1), fill({kLong}, 3)};
          },
          .model_samples = [=]() -> Samples {
            return {fill({768, 768}, 1)};
          },
          .sized =
              [=](const Sizes& n) {
                return fill({n[0], n[1]}, 5);
              },
          .size_count = 2};
}

OpDefinition FillLike() {
  return {.name = "FillLike",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {Optional({"value", 0.0})},
          .meaning = "Fill, with the dtype and shape of x.",
          .runner = Runner::kHost,
          .shape_rule = Unchanged,
          .expand = By([](const Expanding& f) {
            return f.Fill(f.output(), f.Get<double>("value"));
          }),
          .gradient = [](Backward&) { return Tensor(); },
          .samples = AnyShapes};
}

// A long count is the sum of two short ones, so the host uploads little.
Term Counting(const Expanding& f) {
  constexpr int64_t kRow = 4096;
  const int64_t count = f.Get<int64_t>("count");
  if (count <= kRow) {
    return f.Constant({count}, Ascending(0, count)).Cast(f.output().dtype);
  }
  const int64_t rows = (count - 1) / kRow + 1;
  const Term grid = f.Iota(rows).Reshape({rows, 1}) * kRow + f.Iota(kRow);
  return grid.Flat().Slice(0, 0, count).Cast(f.output().dtype);
}

OpDefinition Iota() {
  const auto counting = [](int64_t count) {
    return Of({}, {{"count", count}});
  };
  std::vector<DType> dtypes = Numbers();
  std::erase(dtypes, kInt64);
  dtypes.insert(dtypes.begin(), kInt64);
  return {.name = "Iota",
          .input_count = 0,
          .dtypes = Numbers(),
          .attributes = {Required({"count", 0}), DTypeChoice(dtypes)},
          .meaning =
              "The vector 0, 1 and so on up to `count` - 1, converted to T, "
              "the attribute `dtype`, as Cast would from int64.",
          .shape_rule =
              [](Inference& in) {
                in.Require(in.Get<int64_t>("count") >= 0, "count is negative");
                in.Output(in.DTypeAttribute(), {in.Get<int64_t>("count")});
              },
          .expand = By(Counting),
          .samples = [=]() -> Samples {
            return {counting(5), counting(0), counting(300), counting(kLong)};
          },
          .model_samples = [=]() -> Samples { return {counting(131'072)}; },
          .sized = [=](const Sizes& n) { return counting(n[0]); },
          .size_count = 1};
}

// Select broadcasts its inputs, and moves the bits of any dtype.
Term BySelecting(const Expanding& f) {
  Shape added = f.output().shape;
  const Shape own = f.shape(0);
  for (size_t back = 1; back <= own.size(); ++back) {
    if (own[own.size() - back] != 1) added[added.size() - back] = 1;
  }
  return f.Fill({kBool, added}, 1).Select(f.In(0), f.In(0));
}

OpDefinition BroadcastTo() {
  const auto broadcast = [](Shape from, Integers to) {
    return Of({std::move(from)}, {{"shape", std::move(to)}});
  };
  return {.name = "BroadcastTo",
          .operands = "x",
          .dtypes = AllDTypes(),
          .attributes = {Required({"shape", Integers{}})},
          .meaning = "x, broadcast to `shape` as NumPy does.",
          .shape_rule =
              [](Inference& in) {
                const Shape shape = in.ShapeAttribute("shape");
                in.RequireBroadcast(0, shape);
                in.Output(in.T(), shape);
              },
          .expand = By(BySelecting),
          .gradient = [](Backward& b) { return b.Unbroadcast(b.Dy()); },
          .samples = [=]() -> Samples {
            return {broadcast({3}, {2, 3}),
                    broadcast({}, {}),
                    broadcast({}, {19}),
                    broadcast({2, 1, 3, 1}, {2, 2, 2, 3, 2}),
                    broadcast({2, 3}, {2, 3}),
                    broadcast({1, 3}, {0, 3}),
                    broadcast({2, 1}, {2, kLong})};
          },
          // Keys for the heads that share them, and a mask for each query.
          .model_samples = [=]() -> Samples {
            return {broadcast({1, 8, 1, 64, 128}, {1, 8, 4, 64, 128}),
                    broadcast({2, 1, 1, 256}, {2, 1, 256, 256})};
          },
          .sized =
              [=](const Sizes& n) {
                Shape from = {n[0], n[1], n[2]};
                from[n.Choose(3)] = 1;
                return broadcast(from, n.numbers);
              },
          .size_count = 3};
}

}  // namespace

Definitions Filling() { return {Fill(), FillLike(), Iota(), BroadcastTo()}; }

}  // namespace mortise::ops
