#include <cmath>

#include "arithmetic.h"
#include "kernels.h"

namespace mortise::reference {
namespace {

std::vector<double> RowOf(const View& x, int64_t row) {
  std::vector<double> values(x.size(x.rank() - 1));
  int64_t i = row * std::ssize(values);
  for (double& value : values) value = x.Real(i++);
  return values;
}

double ReciprocalRoot(const Run& run, double variance) {
  return 1 / std::sqrt(variance + run.Get<double>("epsilon"));
}

absl::Status LayerNorm(const Run& run) {
  const View &scale = run.x[1], &bias = run.x[2];
  for (int64_t row = 0; row < run.y[1].count(); ++row) {
    const std::vector<double> x = RowOf(run.x[0], row);
    const Moments moments(x);
    const double rstd = ReciprocalRoot(run, moments.variance);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      run.y[0].Set(row * std::ssize(x) + i,
                   (x[i] - moments.mean) * rstd * scale.Real(i) + bias.Real(i));
    }
    run.y[1].Set(row, moments.mean);
    run.y[2].Set(row, rstd);
  }
  return absl::OkStatus();
}

absl::Status RmsNorm(const Run& run) {
  const View &scale = run.x[1], &y = run.y[0];
  const int64_t size = scale.count();
  for (int64_t row = 0; row * size < y.count(); ++row) {
    const std::vector<double> x = RowOf(run.x[0], row);
    const double factor = ReciprocalRoot(
        run, Dot(x.data(), x.data(), size) / static_cast<double>(size));
    for (int64_t i = 0; i < size; ++i) {
      y.Set(row * size + i, x[i] * factor * scale.Real(i));
    }
  }
  return absl::OkStatus();
}

absl::Status BatchNorm(const Run& run) {
  const View& x = run.x[0];
  const std::vector<double> scale = run.x[1].All(), bias = run.x[2].All(),
                            mean = run.x[3].All();
  std::vector<double> rstd = run.x[4].All();
  for (double& each : rstd) each = ReciprocalRoot(run, each);
  const int axis =
      run.Get<std::string>("data_format") == "NCHW" ? 1 : x.rank() - 1;
  for (Cursor at(x.shape()); at.valid(); at.Next()) {
    const int64_t c = at[axis];
    run.y[0].Set(at.flat(),
                 (x.Real(at.flat()) - mean[c]) * rstd[c] * scale[c] + bias[c]);
  }
  return absl::OkStatus();
}

}  // namespace

Kernels NormalisationKernels() {
  return {
      {"LayerNorm", LayerNorm}, {"RmsNorm", RmsNorm}, {"BatchNorm", BatchNorm}};
}

}  // namespace mortise::reference
