// Ops that combine, or put in order, the elements along some axes.

#include <algorithm>
#include <cmath>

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

// How many elements go into each of the output's.
int64_t TermCount(const Formula& f) {
  int64_t count = 1;
  for (const int64_t axis : f.Get<Integers>("axes")) count *= f.shape(0)[axis];
  return count;
}

// Reduces a tensor of the input's shape over the op's axes, which stay.
Term Over(const Formula& f, const char* op, const Term& term) {
  return term.Reduce(op, f.Get<Integers>("axes"));
}

// Puts the reduced axes back into a tensor of the output's shape, each with
// size 1, so that it can be broadcast to the input's shape.
Term Kept(const Formula& f, const Term& term) {
  return term.Reshape(Reduced(f.shape(0), f.Get<Integers>("axes"), true));
}

Tensor MeanGradient(Backward& b) {
  const auto count = static_cast<double>(TermCount(b));
  return (Kept(b, b.Dy()) / count).BroadcastTo(b.shape(0));
}

Tensor ExtremeGradient(Backward& b) {
  const Term winners = b.In(0).Equals(Kept(b, b.Out())).Cast(b.Dy().dtype());
  return winners * (Kept(b, b.Dy()) / Over(b, "Sum", winners));
}

// The product of the other factors, without dividing by zero.
Tensor ProdGradient(Backward& b) {
  const Term is_zero = b.In(0).Equals(0);
  const Term factors = is_zero.Select(1, b.In(0));
  const Term zeros = is_zero.Cast(factors.dtype());
  const Term no_other_zero = Over(b, "Sum", zeros).Equals(zeros);
  return Kept(b, b.Dy()) *
         no_other_zero.Select(Over(b, "Prod", factors) / factors, 0);
}

Term MeanBySum(const Expanding& f) {
  const Term x = f.In(0);
  const auto count = static_cast<double>(TermCount(f));
  if (IsFloat(x.dtype())) return x.Apply("Sum", f.op.attributes) / count;
  const Term sum = x.Cast(kInt64).Apply("Sum", f.op.attributes);
  return (sum / std::max(count, 1.0)).Cast(x.dtype());
}

// Subtracting an integer from the one with all bits set reverses the order, and
// unlike Neg it cannot overflow.
Term MinByMax(const Expanding& f) {
  const auto mirrored = [](const Term& x) {
    return IsFloat(x.dtype()) ? -x : (x.dtype() == kUInt8 ? 255 : -1) - x;
  };
  return mirrored(mirrored(f.In(0)).Apply("Max", f.op.attributes));
}

// Multiplies one half of the factors by the other, until one factor is left.
Term ProdByHalves(const Expanding& f) {
  if (f.In(0).count() == 0) return f.Fill(f.output(), 1);
  Integers perm = f.Get<Integers>("axes");
  for (const int64_t axis : Ascending(0, f.In(0).rank())) {
    if (std::count(perm.begin(), perm.end(), axis) == 0) perm.push_back(axis);
  }
  int64_t count = TermCount(f);
  Term factors =
      f.In(0).Transpose(perm).Reshape({count, f.In(0).count() / count});
  while (count > 1) {
    factors = factors.Margins(0, 0, count % 2, 1);
    count = (count + 1) / 2;
    factors = factors.Slice(0, 0, count) * factors.Slice(0, count, count);
  }
  return factors.Reshape(f.output().shape);
}

Sample ReductionOf(Shape shape, Integers axes, int64_t keep_dims = 0) {
  return Of({std::move(shape)},
            {{"axes", std::move(axes)}, {"keep_dims", keep_dims}});
}

Samples ReductionSamples() {
  return {Of({{2, 3}}),
          Of({Shape{}}),
          ReductionOf({2, 3}, {0}),
          ReductionOf({2, 3}, {-1}, 1),
          ReductionOf({2, 3}, {}),
          ReductionOf({2, 3, 4}, {2, 0}),
          ReductionOf({2, 3, 4}, {1}),
          ReductionOf({2, 3, 2, 3}, {1, 3}, 1),
          ReductionOf({3, 37}, {1}),
          ReductionOf({3, 37}, {0}),
          ReductionOf({0, 3}, {0}),
          ReductionOf({0, 3}, {1}),
          ReductionOf({kLong}, {0}),
          ReductionOf({kLong, 2}, {0}),
          ReductionOf({2, kLong}, {0})};
}

void ReductionRule(Inference& in) {
  Integers& axes = in.GetOr("axes", Ascending(0, in.rank(0)));
  in.Axes(axes, in.rank(0));
  in.Output(in.T(), Reduced(in.shape(0), axes, in.Get<int64_t>("keep_dims")));
}

OpDefinition Reduction(const char* name, const char* meaning, Accuracy accuracy,
                       Tensor (*gradient)(Backward&), Expansion expand = {}) {
  return {
      .name = name,
      .operands = "x",
      .dtypes = Numbers(),
      .attributes = {FromInputs({"axes", Integers{}}), Boolean("keep_dims")},
      .meaning = meaning,
      .accuracy = accuracy,
      .shape_rule = ReductionRule,
      .expand = std::move(expand),
      .gradient = gradient,
      .samples = ReductionSamples,
      // A norm of each token, a bias's gradient, and a batch's statistics.
      .model_samples = []() -> Samples {
        return {ReductionOf({1, 197, 768}, {2}, 1),
                ReductionOf({64, 3072}, {0}),
                ReductionOf({2, 2048, 7, 7}, {0, 2, 3})};
      },
      .sized =
          [](const Sizes& n) {
            const Integers axes[] = {{2}, {0}, {1}, {0, 2}, {0, 1, 2}};
            return ReductionOf({n[0], n[1], n[2]}, axes[n.Choose(5)],
                               n.Choose(2));
          },
      .size_count = 3};
}

OpDefinition Prod() {
  OpDefinition op =
      Reduction("Prod", "The product, or 1 of nothing.", Accuracy::kSummed,
                ProdGradient, By(ProdByHalves));
  ChangeSamples(op, [](Sample& sample) {
    sample.inputs[0].domain = SampleInput::kFactor;
  });
  return op;
}

Term Deviations(const Formula& f) { return f.In(0) - Over(f, "Mean", f.In(0)); }

OpDefinition Moments() {
  OpDefinition op = Reduction(
      "Moments",
      "The Mean, and the variance: the Mean of the squared differences from "
      "it.",
      Accuracy::kSummed,
      [](Backward& b) -> Tensor {
        if (b.output == 0) return MeanGradient(b);
        const double share = 2.0 / static_cast<double>(TermCount(b));
        return Deviations(b) * (Kept(b, b.Dy()) * share);
      },
      ByAll([](const Expanding& f) {
        const Term mean = f.In(0).Apply("Mean", f.op.attributes);
        const Term deviations = f.In(0) - Kept(f, mean);
        return std::vector{
            mean, (deviations * deviations).Apply("Mean", f.op.attributes)};
      }));
  op.output_count = 2;
  op.dtypes = Floats();
  op.shape_rule = [](Inference& in) {
    ReductionRule(in);
    ReductionRule(in);
  };
  // The mean of the squares, less the square of the mean, would lose these.
  AddSamples(op, {Rough(With({Listed({4}, {1000, 1000.5, 1001, 999.5})}))});
  return op;
}

Sample SizedAlongAxis(const Sizes& n) {
  return Of({{n[0], n[1], n[2]}}, {{"axis", 2 - n.Choose(3)}});
}

Term FirstGreatest(const Expanding& f) {
  const Term x = f.In(0);
  const int64_t axis = f.Get<int64_t>("axis");
  const int64_t size = x.size(axis);
  const Term positions = f.Iota(size).Reshape(Along(axis, size, x.rank()));
  // If there is a NaN, the greatest equals no element.
  const Term of_numbers = x.Equals(x.Reduce("Max", {axis}))
                              .Select(positions, static_cast<double>(size));
  return x.Equals(x).Select(of_numbers, positions).Reduce("Min", {axis}, false);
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
          .expand = By(FirstGreatest),
          .samples = []() -> Samples {
            return {Of({{5}}),
                    Of({{3, 4}}),
                    Of({{3, 37}}, {{"axis", -1}}),
                    Of({{2, 3, 4}}, {{"axis", 1}}),
                    Of({{0, 3}}, {{"axis", 1}}),
                    Of({{kLong}})};
          },
          .model_samples = []() -> Samples {
            return {Of({{4, 50'257}}, {{"axis", 1}}),
                    Of({{128, 1000}}, {{"axis", 1}})};
          },
          .sized = SizedAlongAxis,
          .size_count = 3};
}

// Each step adds the sums to themselves, moved twice as far as in the last.
Term CumSumByDoubling(const Expanding& f) {
  Term sums = f.In(0);
  if (sums.count() == 0) return sums;
  const int64_t axis = f.Get<int64_t>("axis");
  const int64_t size = sums.size(axis);
  const auto moved = [&](int64_t by) {
    return f.Get<int64_t>("reverse")
               ? sums.Slice(axis, by, size - by).Margins(axis, 0, by, 0)
               : sums.Slice(axis, 0, size - by).Margins(axis, by, 0, 0);
  };
  if (f.Get<int64_t>("exclusive")) sums = moved(1);
  for (int64_t by = 1; by < size; by *= 2) sums = sums + moved(by);
  return sums;
}

OpDefinition CumSum() {
  return {
      .name = "CumSum",
      .operands = "x",
      .dtypes = Numbers(),
      .attributes = {Optional({"axis", 0}), Boolean("exclusive"),
                     Boolean("reverse")},
      .meaning =
          "The sum of each element and those before it along `axis`, or with "
          "`reverse` those after it. With `exclusive`, the element itself is "
          "left out.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            in.Axis(in.Get<int64_t>("axis"), in.rank(0));
            Unchanged(in);
          },
      .expand = By(CumSumByDoubling),
      .gradient =
          [](Backward& b) {
            const int64_t other_way = 1 - b.Get<int64_t>("reverse");
            return b.Dy().Apply(
                "CumSum", b.Attributes("reverse", {{"reverse", other_way}}));
          },
      .samples = []() -> Samples {
        return {
            Of({{5}}),
            Of({{3, 4}}, {{"exclusive", 1}}),
            Of({{3, 37}}, {{"axis", -1}, {"reverse", 1}}),
            Of({{2, 3, 4}}, {{"axis", 1}, {"exclusive", 1}, {"reverse", 1}}),
            Of({{1, 2}}, {{"exclusive", 1}}),
            Of({{0, 3}}),
            Of({{0, 3}}, {{"axis", 1}}),
            Of({{kLong}})};
      },
      .model_samples = []() -> Samples {
        return {Of({{2, 50'257}}, {{"axis", 1}}),
                Of({{8, 512}}, {{"axis", 1}})};
      },
      .sized =
          [](const Sizes& n) {
            Sample sample = SizedAlongAxis(n);
            sample.attributes.push_back({"exclusive", n.Choose(4) / 2});
            sample.attributes.push_back({"reverse", n.Choose(2)});
            return sample;
          },
      .size_count = 3};
}

void TopKRule(Inference& in) {
  in.Require(in.rank(0) >= 1, "x must not be a scalar");
  Shape shape = in.shape(0);
  const int64_t k = in.Get<int64_t>("k");
  in.Require(k >= 0 && (shape.back() == kUnknown || k <= shape.back()),
             "k must be from 0 to the size of the last axis");
  shape.back() = k;
  in.Output(in.T(), shape);
  in.Output(kInt64, shape);
}

OpDefinition TopK() {
  const auto top = [](Shape shape, int64_t k, int64_t smallest = 0) {
    return Of({std::move(shape)}, {{"k", k}, {"smallest", smallest}});
  };
  return {
      .name = "TopK",
      .operands = "x",
      .output_count = 2,
      .dtypes = Numbers(),
      .attributes = {Required({"k", 0}), Boolean("smallest")},
      .meaning =
          "The `k` greatest elements along the last axis, the greatest first, "
          "and their int64 indices; or with `smallest` the least, the least "
          "first. Equal ones keep their order, and NaN counts as greatest.",
      .shape_rule = TopKRule,
      .gradient =
          [](Backward& b) {
            return b.In(0)
                .Filled(b.shape(0), 0)
                .With("ScatterElements", {b.y[1], b.dy}, {{"axis", -1}});
          },
      .samples = [=]() -> Samples {
        return {top({5}, 2),         top({3, 7}, 7),    top({2, 3, 19}, 4, 1),
                top({2, 37}, 37, 1), top({3, 4}, 1, 1), top({3, 4}, 0),
                top({0, 3}, 2),      top({2, 0}, 0),    top({kLong}, 3)};
      },
      // Sampling from the likeliest tokens, sorting all, and choosing experts.
      .model_samples = [=]() -> Samples {
        return {top({2, 50'257}, 50), top({1, 32'000}, 32'000, 1),
                top({512, 64}, 8)};
      },
      .sized =
          [=](const Sizes& n) {
            const int64_t ks[] = {n[1], std::min<int64_t>(n[1], 5),
                                  n[1] / 2 + 1};
            return top({n[0], n[1]}, ks[n.Choose(3)], n.Choose(2));
          },
      .size_count = 2};
}

}  // namespace

OpGroup Reductions() {
  return {
      "Reductions",
      "`axes` is every axis by default. With `keep_dims`, each stays with a "
      "size of 1.",
      {Reduction("Sum", "The sum, or 0 of nothing.", Accuracy::kSummed,
                 [](Backward& b) -> Tensor {
                   return Kept(b, b.Dy()).BroadcastTo(b.shape(0));
                 }),
       Reduction("Mean",
                 "The sum divided by the count. Integers are summed in int64, "
                 "and the quotient rounds toward zero. Of nothing it is NaN, "
                 "or the integer 0.",
                 Accuracy::kSummed, MeanGradient, By(MeanBySum)),
       Reduction("Max",
                 "The greatest, or NaN if any is. Of nothing it is minus "
                 "infinity, or the least integer. Ties share the gradient.",
                 Accuracy::kExact, ExtremeGradient),
       Reduction("Min",
                 "The least, in the same way. Of nothing it is infinity, or "
                 "the greatest integer.",
                 Accuracy::kExact, ExtremeGradient, By(MinByMax)),
       Prod(), Moments(), ArgMax(), CumSum(), TopK()}};
}

}  // namespace mortise::ops
