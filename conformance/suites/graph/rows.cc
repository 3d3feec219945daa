#include "suites/graph/rows.h"

#include <algorithm>
#include <span>

#include "suites/device/tolerance.h"

namespace mortise::conformance {
namespace {

// One row of the first input, with its errors.
struct InexactRow {
  std::span<const double> x;
  std::span<const double> errors;
};

// A result is greatest if its own input is high and all others are low.
void ThroughSoftmax(InexactRow row, bool logarithm, double epsilon,
                    std::span<double> result) {
  const double greatest = *std::max_element(row.x.begin(), row.x.end());
  // The argument of Exp is rounded too, which counts where it is large.
  const auto error = [&](size_t i) {
    const double argument = greatest - row.x[i];
    return row.errors[i] + (std::isinf(argument) ? 0 : 2 * epsilon * argument);
  };
  const auto log_of_sum = [&](double side) {
    double sum = 0;
    for (size_t i = 0; i < row.x.size(); ++i) {
      sum += std::exp(row.x[i] - greatest + side * error(i));
    }
    return std::log(sum);
  };
  const double centre = log_of_sum(0);
  const double shift = Worse(log_of_sum(1) - centre, centre - log_of_sum(-1));
  for (size_t i = 0; i < row.x.size(); ++i) {
    const double log_y = row.x[i] - greatest - centre;
    const double off = error(i) + shift;
    result[i] = logarithm ? off : std::exp(log_y + off) - std::exp(log_y);
  }
}

// The statistics by which a row is normalised, and how far they may be off.
struct Spread {
  double mean = 0;
  double mean_error = 0;
  double deviation = 0;  // The square root of the variance plus epsilon.
  double deviation_error = 0;
};

// A deviation moves by at most the root mean square of the errors.
Spread SpreadOf(InexactRow row, bool centred, double epsilon) {
  const auto n = static_cast<double>(row.x.size());
  Spread spread;
  for (size_t i = 0; i < row.x.size() && centred; ++i) {
    spread.mean += row.x[i] / n;
    spread.mean_error += row.errors[i] / n;
  }
  double variance = 0;
  double mean_square = 0;
  for (size_t i = 0; i < row.x.size(); ++i) {
    variance += (row.x[i] - spread.mean) * (row.x[i] - spread.mean) / n;
    mean_square += row.errors[i] * row.errors[i] / n;
  }
  spread.deviation = std::sqrt(variance + epsilon);
  const double rms = std::sqrt(mean_square);
  spread.deviation_error = rms < spread.deviation / 2 ? rms : kOpen;
  return spread;
}

}  // namespace

std::vector<Errors> ThroughRows(const Example& example,
                                const std::vector<Errors>& errors,
                                const std::vector<Array>& outputs) {
  const Op& op = example.signature.op;
  const std::vector<double> x = ElementsOf(example.inputs[0]);
  const auto width = static_cast<size_t>(example.inputs[0].type.shape.back());
  std::vector<Errors> result;
  result.reserve(outputs.size());
  for (const Array& y : outputs) result.emplace_back(y.count());
  for (size_t start = 0; start < x.size(); start += width) {
    const InexactRow row{{&x[start], width}, {&errors[0][start], width}};
    const std::span<double> y(&result[0][start], width);
    if (op.name.ends_with("Softmax")) {
      ThroughSoftmax(row, op.name == "LogSoftmax",
                     ArithmeticEpsilon(outputs[0].type.dtype), y);
      continue;
    }
    const bool centred = op.name == "LayerNorm";
    const Spread spread = SpreadOf(row, centred, *op.Find<double>("epsilon"));
    const double least = spread.deviation - spread.deviation_error;
    for (size_t i = 0; i < width; ++i) {
      const double normal =
          std::fabs(row.x[i] - spread.mean) / spread.deviation;
      const double off = (row.errors[i] + spread.mean_error +
                          normal * spread.deviation_error) /
                         least;
      const double scale = example.inputs[1].Get(static_cast<int64_t>(i));
      y[i] = off * std::fabs(scale) + (normal + off) * errors[1][i] +
             (centred ? errors[2][i] : 0);
    }
    if (!centred) continue;
    result[1][start / width] = spread.mean_error;
    result[2][start / width] = 1 / least - 1 / spread.deviation;
  }
  return result;
}

}  // namespace mortise::conformance
