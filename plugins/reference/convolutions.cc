// Conv2D is a GroupedConv2D with one group.

#include "arithmetic.h"
#include "geometry.h"

namespace mortise::reference {
namespace {

// A convolution is a sum of terms: y[k] += x[i] * filter[j]. This gives each
// (i, j, k), leaving out the terms in which x[i] would be padding.
template <typename Visitor>
absl::Status ForEachTerm(const Run& run, const View& x, const View& filter,
                         const View& y, const Visitor& visit) {
  if (filter.count() == 0) return absl::OkStatus();
  const Geometry geometry(run);
  const Integers& dilations = run.Get<Integers>("dilations");
  const int64_t inputs = filter.size(2);  // For each group.
  const int64_t groups = x.size(geometry.channels) / inputs;
  const int64_t outputs = filter.size(3) / groups;
  const int64_t x_step = Product(x.shape(), geometry.channels + 1);
  const int64_t y_step = Product(y.shape(), geometry.channels + 1);
  // All the terms of one tap between two pixels, given their first channels.
  const auto visit_tap = [&](int64_t x_first, int64_t tap, int64_t y_first) {
    for (int64_t channel = 0; channel < groups * inputs; ++channel) {
      const int64_t row = (tap * inputs + channel % inputs) * filter.size(3);
      const int64_t first = channel / inputs * outputs;
      for (int64_t output = first; output < first + outputs; ++output) {
        visit(x_first + channel * x_step, row + output,
              y_first + output * y_step);
      }
    }
  };
  Shape pixels = y.shape();
  pixels[geometry.channels] = 1;
  for (Cursor at(pixels); at.valid(); at.Next()) {
    MORTISE_RETURN_IF_ERROR(run.context.Check());
    Index pixel = at.index();
    int64_t& row = pixel.at[geometry.height];
    int64_t& column = pixel.at[geometry.width];
    for (int64_t r = 0; r < filter.size(0); ++r) {
      row = geometry.Top(at) + r * dilations[0];
      if (row < 0 || row >= x.size(geometry.height)) continue;
      for (int64_t c = 0; c < filter.size(1); ++c) {
        column = geometry.Left(at) + c * dilations[1];
        if (column < 0 || column >= x.size(geometry.width)) continue;
        visit_tap(x.Flat(pixel), r * filter.size(1) + c, y.Flat(at.index()));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Conv2D(const Run& run) {
  const std::vector<double> x = run.x[0].All(), filter = run.x[1].All();
  std::vector<TotalOfProducts> y(run.y[0].count());
  MORTISE_RETURN_IF_ERROR(ForEachTerm(
      run, run.x[0], run.x[1], run.y[0],
      [&](int64_t i, int64_t j, int64_t k) { y[k].Add(x[i] * filter[j]); }));
  Store(y, run.y[0]);
  return absl::OkStatus();
}

absl::Status BackpropInput(const Run& run) {
  const std::vector<double> filter = run.x[0].All(), dy = run.x[1].All();
  std::vector<TotalOfProducts> dx(run.y[0].count());
  MORTISE_RETURN_IF_ERROR(ForEachTerm(
      run, run.y[0], run.x[0], run.x[1],
      [&](int64_t i, int64_t j, int64_t k) { dx[i].Add(filter[j] * dy[k]); }));
  Store(dx, run.y[0]);
  return absl::OkStatus();
}

absl::Status BackpropFilter(const Run& run) {
  const std::vector<double> x = run.x[0].All(), dy = run.x[1].All();
  std::vector<TotalOfProducts> dfilter(run.y[0].count());
  MORTISE_RETURN_IF_ERROR(ForEachTerm(
      run, run.x[0], run.y[0], run.x[1],
      [&](int64_t i, int64_t j, int64_t k) { dfilter[j].Add(x[i] * dy[k]); }));
  Store(dfilter, run.y[0]);
  return absl::OkStatus();
}

}  // namespace

Kernels ConvolutionKernels() {
  return {{"Conv2D", Conv2D},
          {"Conv2DBackpropInput", BackpropInput},
          {"Conv2DBackpropFilter", BackpropFilter},
          {"GroupedConv2D", Conv2D},
          {"GroupedConv2DBackpropInput", BackpropInput},
          {"GroupedConv2DBackpropFilter", BackpropFilter}};
}

}  // namespace mortise::reference
