#include <algorithm>
#include <cmath>

#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

// One pixel that an output reads along one axis.
struct Tap {
  int64_t pixel;
  double weight;
};

// For each output along an axis of `size` pixels, the taps that it adds up.
std::vector<std::vector<Tap>> TapsOf(const Run& run, int64_t size,
                                     int64_t outputs, double step) {
  const std::string& method = run.Get<std::string>("method");
  const std::string& coordinates = run.Get<std::string>("coordinates");
  const auto tap = [&](double pixel, double weight) {
    const auto last = static_cast<double>(size - 1);
    return Tap{static_cast<int64_t>(std::clamp(pixel, 0.0, last)), weight};
  };
  const double half = coordinates == "half_pixel" ? 0.5 : 0;
  std::vector<std::vector<Tap>> taps;
  for (int64_t output = 0; output < outputs; ++output) {
    const double centre = (static_cast<double>(output) + half) * step;
    const double left = std::floor(centre - half);
    const double t = centre - half - left, u = 1 - t;
    if (method == "nearest") {
      const double rounding = coordinates == "align_corners" ? 0.5 : 0;
      taps.push_back({tap(std::floor(centre + rounding), 1)});
    } else if (method == "linear") {
      taps.push_back({tap(left, u), tap(left + 1, t)});
    } else {
      // Keys' cubic with a = -0.75, at each of the four distances.
      taps.push_back({tap(left - 1, -0.75 * t * u * u),
                      tap(left, (1.25 * t - 2.25) * t * t + 1),
                      tap(left + 1, (1.25 * u - 2.25) * u * u + 1),
                      tap(left + 2, -0.75 * u * t * t)});
    }
  }
  return taps;
}

absl::Status Resize(const Run& run) {
  const View &x = run.x[0], &y = run.y[0];
  if (y.count() == 0) return absl::OkStatus();
  const int height = run.Get<std::string>("data_format") == "NHWC" ? 1 : 2;
  const int width = height + 1;
  const auto rows = TapsOf(run, x.size(height), y.size(height),
                           run.Get<double>("height_step"));
  const auto columns =
      TapsOf(run, x.size(width), y.size(width), run.Get<double>("width_step"));
  const bool nearest = run.Get<std::string>("method") == "nearest";
  for (Cursor at(y.shape()); at.valid(); at.Next()) {
    Index from = at.index();
    if (nearest) {
      from.at[height] = rows[at[height]][0].pixel;
      from.at[width] = columns[at[width]][0].pixel;
      y.Copy(at.flat(), x, x.Flat(from));
      continue;
    }
    TotalOfProducts total;
    for (const Tap& row : rows[at[height]]) {
      from.at[height] = row.pixel;
      for (const Tap& column : columns[at[width]]) {
        from.at[width] = column.pixel;
        total.Add(row.weight * column.weight * x.Real(x.Flat(from)));
      }
    }
    y.Set(at.flat(), total.value());
  }
  return absl::OkStatus();
}

}  // namespace

Kernels ResizingKernels() { return {{"Resize", Resize}}; }

}  // namespace mortise::reference
