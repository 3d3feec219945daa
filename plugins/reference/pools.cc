#include <algorithm>

#include "absl/functional/function_ref.h"
#include "arithmetic.h"
#include "geometry.h"

namespace mortise::reference {
namespace {

// The elements of x in one window, row by row. There is at least one.
using Window = std::vector<int64_t>;

// Gives each element k of a pool's output, with its window.
void ForEachWindow(const Run& run, const View& x, const View& y,
                   absl::FunctionRef<void(int64_t k, const Window&)> visit) {
  const Geometry geometry(run);
  const Integers& extents = run.Get<Integers>("window");
  Window window;
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    const int64_t top = geometry.Top(at);
    const int64_t left = geometry.Left(at);
    const int64_t bottom = std::min(top + extents[0], x.size(geometry.height));
    const int64_t right = std::min(left + extents[1], x.size(geometry.width));
    Index pixel = at.index();
    int64_t& row = pixel.at[geometry.height];
    int64_t& column = pixel.at[geometry.width];
    window.clear();
    for (row = std::max<int64_t>(top, 0); row < bottom; ++row) {
      for (column = std::max<int64_t>(left, 0); column < right; ++column) {
        window.push_back(x.Flat(pixel));
      }
    }
    visit(at.flat(), window);
  }
}

int64_t FirstGreatest(const View& x, const Window& window) {
  int64_t best = window[0];
  for (const int64_t i : window) {
    if (Beats(x.Real(i), x.Real(best))) best = i;
  }
  return best;
}

absl::Status MaxPool(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  ForEachWindow(run, x, y, [&](int64_t k, const Window& window) {
    y.Copy(k, x, FirstGreatest(x, window));
  });
  return absl::OkStatus();
}

absl::Status MaxPoolWithArgmax(const Run& run) {
  const View &x = run.x[0], &y = run.y[0], &argmax = run.y[1];
  const int64_t period =
      Product(x.shape(), run.Get<int64_t>("include_batch_in_index") ? 0 : 1);
  ForEachWindow(run, x, y, [&](int64_t k, const Window& window) {
    const int64_t best = FirstGreatest(x, window);
    y.Copy(k, x, best);
    argmax.Set(k, best % period);
  });
  return absl::OkStatus();
}

absl::Status MaxPoolGrad(const Run& run) {
  const View &x = run.x[0], &dy = run.x[1];
  std::vector<Total<double>> totals(x.count());
  ForEachWindow(run, x, dy, [&](int64_t k, const Window& window) {
    totals[FirstGreatest(x, window)].Add(dy.Real(k));
  });
  Store(totals, run.y[0]);
  return absl::OkStatus();
}

absl::Status AvgPool(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  ForEachWindow(run, x, y, [&](int64_t k, const Window& window) {
    Total<double> total;
    for (const int64_t i : window) total.Add(x.Real(i));
    y.Set(k, total.value() / static_cast<double>(window.size()));
  });
  return absl::OkStatus();
}

absl::Status AvgPoolGrad(const Run& run) {
  const View &dy = run.x[0], &dx = run.y[0];
  std::vector<Total<double>> totals(dx.count());
  ForEachWindow(run, dx, dy, [&](int64_t k, const Window& window) {
    const double share = dy.Real(k) / static_cast<double>(window.size());
    for (const int64_t i : window) totals[i].Add(share);
  });
  Store(totals, dx);
  return absl::OkStatus();
}

}  // namespace

Kernels PoolKernels() {
  return {{"MaxPool", MaxPool},
          {"MaxPoolWithArgmax", MaxPoolWithArgmax},
          {"MaxPoolGrad", MaxPoolGrad},
          {"AvgPool", AvgPool},
          {"AvgPoolGrad", AvgPoolGrad}};
}

}  // namespace mortise::reference
