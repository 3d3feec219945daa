#include <algorithm>
#include <cmath>
#include <numeric>

#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

// The output with each reduced axis kept at size 1. Broadcasting the index of
// an element of x onto it then gives the output that the element goes into.
View Collapsed(const Run& run) {
  Shape shape = run.x[0].shape();
  for (const int64_t axis : run.Get<Integers>("axes")) shape[axis] = 1;
  return {{run.y[0].dtype(), shape}, nullptr};
}

template <typename Number>
std::vector<Total<Number>> Totals(const Run& run) {
  const View &x = run.x[0], collapsed = Collapsed(run);
  std::vector<Total<Number>> totals(collapsed.count());
  for (Cursor at(x.shape()); at.valid(); at.Next()) {
    totals[collapsed.Flat(at.index())].Add(x.Get<Number>(at.flat()));
  }
  return totals;
}

template <typename Number>
absl::Status Sum(const Run& run) {
  Store(Totals<Number>(run), run.y[0]);
  return absl::OkStatus();
}

template <typename Number>
absl::Status Mean(const Run& run) {
  const View& y = run.y[0];
  const std::vector<Total<Number>> totals = Totals<Number>(run);
  for (int64_t i = 0; i < y.count(); ++i) {
    const int64_t terms = run.x[0].count() / y.count();
    if (terms == 0) {
      y.Set(i, double{NAN});  // As an integer, that is 0.
    } else {
      y.Set(i, totals[i].value() / static_cast<Number>(terms));
    }
  }
  return absl::OkStatus();
}

// Max, or with a `kSign` of -1 Min. A NaN wins either way.
template <typename Number, int kSign>
absl::Status Extreme(const Run& run) {
  const View &x = run.x[0], &y = run.y[0], collapsed = Collapsed(run);
  // As an integer, an infinity is the end of the range.
  for (int64_t i = 0; i < y.count(); ++i) y.Set(i, -kSign * HUGE_VAL);
  for (Cursor at(x.shape()); at.valid(); at.Next()) {
    const int64_t i = collapsed.Flat(at.index());
    const Number own = x.Get<Number>(at.flat()), best = y.Get<Number>(i);
    if (std::isnan(own) || (kSign > 0 ? own > best : own < best)) {
      y.Copy(i, x, at.flat());
    }
  }
  return absl::OkStatus();
}

// For each element of the output, the elements of x that go into it.
template <typename Number>
std::vector<std::vector<Number>> TermsOfEach(const Run& run) {
  const View &x = run.x[0], collapsed = Collapsed(run);
  std::vector<std::vector<Number>> terms(collapsed.count());
  for (Cursor at(x.shape()); at.valid(); at.Next()) {
    terms[collapsed.Flat(at.index())].push_back(x.Get<Number>(at.flat()));
  }
  return terms;
}

template <typename Number>
absl::Status Prod(const Run& run) {
  int64_t i = 0;
  for (const std::vector<Number>& factors : TermsOfEach<Number>(run)) {
    std::conditional_t<std::is_integral_v<Number>, uint64_t, long double>
        product = 1;
    for (const Number factor : factors) product *= factor;
    run.y[0].Set(i++, static_cast<Number>(product));
  }
  return absl::OkStatus();
}

absl::Status MeanAndVariance(const Run& run) {
  int64_t i = 0;
  for (const std::vector<double>& terms : TermsOfEach<double>(run)) {
    const Moments moments(terms);
    run.y[0].Set(i, moments.mean);
    run.y[1].Set(i++, moments.variance);
  }
  return absl::OkStatus();
}

// x is seen as [outer, size, inner], and the output as [outer, inner].
template <typename Number>
absl::Status ArgMax(const Run& run) {
  const View& x = run.x[0];
  const int64_t axis = run.Get<int64_t>("axis");
  const int64_t size = x.size(axis);
  const int64_t inner = Product(x.shape(), axis + 1);
  for (Cursor at({Product(x.shape(), 0, axis), inner}); at.valid(); at.Next()) {
    const auto element = [&](int64_t k) {
      return x.Get<Number>((at[0] * size + k) * inner + at[1]);
    };
    int64_t best = 0;
    for (int64_t k = 1; k < size; ++k) {
      if (Beats(element(k), element(best))) best = k;
    }
    run.y[0].Set(at.flat(), best);
  }
  return absl::OkStatus();
}

// x is seen as for ArgMax.
template <typename Number>
absl::Status CumSum(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  const int64_t axis = run.Get<int64_t>("axis");
  const bool exclusive = run.Get<int64_t>("exclusive");
  const bool reverse = run.Get<int64_t>("reverse");
  const int64_t size = x.size(axis);
  const int64_t inner = Product(x.shape(), axis + 1);
  if (size == 0) return absl::OkStatus();
  for (Cursor at({Product(x.shape(), 0, axis), inner}); at.valid(); at.Next()) {
    Total<Number> total;
    for (int64_t step = 0; step < size; ++step) {
      const int64_t k = reverse ? size - 1 - step : step;
      const int64_t i = (at[0] * size + k) * inner + at[1];
      const Number before = total.value();
      total.Add(x.Get<Number>(i));
      y.Set(i, exclusive ? before : total.value());
    }
  }
  return absl::OkStatus();
}

template <typename Number>
absl::Status TopK(const Run& run) {
  const View &x = run.x[0], &values = run.y[0], &indices = run.y[1];
  const int64_t k = run.Get<int64_t>("k");
  const bool smallest = run.Get<int64_t>("smallest");
  const int64_t size = x.size(x.rank() - 1);
  const std::vector<Number> elements = x.All<Number>();
  for (int64_t row = 0; row * k < values.count(); ++row) {
    const Number* own = &elements[row * size];
    std::vector<int64_t> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return smallest ? Beats(own[b], own[a]) : Beats(own[a], own[b]);
    });
    for (int64_t i = 0; i < k; ++i) {
      values.Copy(row * k + i, x, row * size + order[i]);
      indices.Set(row * k + i, order[i]);
    }
  }
  return absl::OkStatus();
}

}  // namespace

Kernels ReductionKernels() {
  return {{"Sum", Either<Sum<double>, Sum<int64_t>>},
          {"Mean", Either<Mean<double>, Mean<int64_t>>},
          {"Max", Either<Extreme<double, 1>, Extreme<int64_t, 1>>},
          {"Min", Either<Extreme<double, -1>, Extreme<int64_t, -1>>},
          {"Prod", Either<Prod<double>, Prod<int64_t>>},
          {"Moments", MeanAndVariance},
          {"CumSum", Either<CumSum<double>, CumSum<int64_t>>},
          {"TopK", Either<TopK<double>, TopK<int64_t>>},
          {"ArgMax", Either<ArgMax<double>, ArgMax<int64_t>>}};
}

}  // namespace mortise::reference
