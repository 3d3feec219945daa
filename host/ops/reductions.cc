// Ops that combine the elements along some axes into one.

#include "groups.h"

namespace mortise::ops {
namespace {

Shape Reduced(const Shape& shape, const Integers& axes, bool keep_dims) {
  Shape result;
  auto next = axes.begin();
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool reduced = next != axes.end() && *next == axis;
    if (reduced) ++next;
    if (!reduced || keep_dims) result.push_back(reduced ? 1 : shape[axis]);
  }
  return result;
}

// Puts the reduced axes back into a tensor of the output's shape, each with
// size 1, so that it can be broadcast to the input's shape.
Tensor Kept(Backward& b, const Tensor& tensor) {
  return b.Reshape(tensor, Reduced(b.shape(0), b.Get<Integers>("axes"), true));
}

Tensor Spread(Backward& b, double share) {
  const Tensor shares = b.ops("FillLike", {b.x[0]}, {{"value", share}});
  return b.ops("Mul", {shares, Kept(b, b.dy)});
}

Tensor MeanGradient(Backward& b) {
  double count = 1;
  for (const int64_t axis : b.Get<Integers>("axes")) count *= b.shape(0)[axis];
  return Spread(b, 1 / count);
}

Tensor MaxGradient(Backward& b) {
  const Tensor winners =
      b.ops("Cast", {b.ops("Equal", {b.x[0], Kept(b, b.y[0])})},
            {{"dtype", ToString(b.dy.type().dtype)}});
  const Tensor count = b.Sum(winners, b.Get<Integers>("axes"), 1);
  return b.ops("Mul", {winners, b.ops("Div", {Kept(b, b.dy), count})});
}

Samples ReductionSamples() {
  const auto over = [](Shape shape, Integers axes, int64_t keep_dims = 0) {
    return Of({std::move(shape)},
              {{"axes", std::move(axes)}, {"keep_dims", keep_dims}});
  };
  return {Of({{2, 3}}),         Of({Shape{}}),
          over({2, 3}, {0}),    over({2, 3}, {-1}, 1),
          over({2, 3}, {}),     over({2, 3, 4}, {2, 0}),
          over({2, 3, 4}, {1}), over({2, 3, 2, 3}, {1, 3}, 1),
          over({3, 37}, {1}),   over({3, 37}, {0}),
          over({0, 3}, {0}),    over({0, 3}, {1}),
          over({kLong}, {0}),   over({kLong, 2}, {0}),
          over({2, kLong}, {0})};
}

OpDefinition Reduction(const char* name, const char* meaning, Accuracy accuracy,
                       Tensor (*gradient)(Backward&)) {
  return {
      .name = name,
      .operands = "x",
      .dtypes = Numbers(),
      .attributes = {FromInputs({"axes", Integers{}}), Boolean("keep_dims")},
      .meaning = meaning,
      .accuracy = accuracy,
      .shape_rule =
          [](Inference& in) {
            Integers& axes = in.GetOr("axes", Ascending(0, in.rank(0)));
            in.Axes(axes, in.rank(0));
            in.Output(in.T(),
                      Reduced(in.shape(0), axes, in.Get<int64_t>("keep_dims")));
          },
      .gradient = gradient,
      .samples = ReductionSamples};
}

OpDefinition ArgMax() {
  return {.name = "ArgMax",
          .operands = "x",
          .dtypes = Numbers(),
          .attributes = {Optional({"axis", 0})},
          .meaning =
              "The int64 index of the first greatest element along `axis`, "
              "which is dropped and must not be empty. NaN counts as greatest.",
          .shape_rule =
              [](Inference& in) {
                in.T();
                const int64_t axis =
                    in.Axis(in.Get<int64_t>("axis"), in.rank(0));
                in.Require(in.shape(0)[axis] != 0, "the axis is empty");
                in.Output(kInt64, Reduced(in.shape(0), {axis}, false));
              },
          .samples = []() -> Samples {
            return {Of({{5}}),
                    Of({{3, 4}}),
                    Of({{3, 37}}, {{"axis", -1}}),
                    Of({{2, 3, 4}}, {{"axis", 1}}),
                    Of({{0, 3}}, {{"axis", 1}}),
                    Of({{kLong}})};
          }};
}

}  // namespace

OpGroup Reductions() {
  return {
      "Reductions",
      "`axes` is every axis by default. With `keep_dims`, each stays with a "
      "size of 1.",
      {Reduction("Sum", "The sum, or 0 of nothing.", Accuracy::kSummed,
                 [](Backward& b) { return Spread(b, 1); }),
       Reduction("Mean",
                 "The sum divided by the count. Integers are summed in int64, "
                 "and the quotient rounds toward zero. Of nothing it is NaN, "
                 "or the integer 0.",
                 Accuracy::kSummed, MeanGradient),
       Reduction("Max",
                 "The greatest, or NaN if any is. Of nothing it is minus "
                 "infinity, or the least integer. Ties share the gradient.",
                 Accuracy::kExact, MaxGradient),
       ArgMax()}};
}

}  // namespace mortise::ops
