// FusedBatchNorm and its gradient. Only the images have the dtype T. The
// vectors are float32, and so is all the arithmetic.

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

// The ops of ours that one use comes to.
struct Normalisation {
  Op moments;
  Op batch_norm;
  Shape vector;  // The shape of the scale and its like.
  double count;  // Of the elements in one channel.
  bool is_training;
};

std::optional<Normalisation> NormalisationOf(Call& c) {
  const std::string& format = c.attribute("data_format").text;
  if (std::ssize(format) != c.rank(0) || ElementCount(c.shape(0)) == 0 ||
      c.dtype(0) == kFloat64) {
    return std::nullopt;
  }
  const bool channels_last = format == "NHWC" || format == "NDHWC";
  if (!channels_last && format != "NCHW" && format != "NCDHW") return {};
  const int64_t channel_axis = channels_last ? c.rank(0) - 1 : 1;
  const int64_t channels = c.shape(0)[channel_axis];
  const int64_t count = ElementCount(c.shape(0)) / channels;
  Integers others;
  for (int64_t axis = 0; axis < c.rank(0); ++axis) {
    if (axis != channel_axis) others.push_back(axis);
  }
  return Normalisation{{"Moments", {{"axes", others}}},
                       {"BatchNorm",
                        {{"epsilon", c.attribute("epsilon").real},
                         {"data_format", channels_last ? "NHWC" : "NCHW"}}},
                       {channels},
                       static_cast<double>(count),
                       c.attribute("is_training").integer != 0};
}

// The outputs are y; the running mean and variance; the mean and variance that
// the gradient needs; and in V3 one more, which only a GPU uses.
template <bool kIsV3>
bool FusedBatchNorm(Call& c) {
  const std::optional<Normalisation> use = NormalisationOf(c);
  const double rate = c.attribute("exponential_avg_factor").real;
  if (!use) return false;
  const bool reads_statistics = !use->is_training || rate != 1;
  for (size_t i = 1; i < (reads_statistics ? 5 : 3); ++i) {
    if (c.shape(i) != use->vector) return false;
  }
  const Tensor x = c.Cast(c[0], kFloat32);
  const std::vector<Tensor> statistics =
      use->is_training ? c.ops().Execute(use->moments, {x}, 2)
                       : std::vector{c[3], c[4]};
  c.Give(c.Cast(
      c(use->batch_norm.name, {x, c[1], c[2], statistics[0], statistics[1]},
        use->batch_norm.attributes),
      c.dtype(0)));
  const auto times = [&](const Tensor& vector, double factor) {
    return c("Mul", {vector, c.ops().Scalar(factor, kFloat32)});
  };
  const auto running = [&](size_t i, double correction) {
    if (!use->is_training) return statistics[i];
    const Tensor news = times(statistics[i], rate * correction);
    return rate == 1 ? news : c("Add", {times(c[3 + i], 1 - rate), news});
  };
  // The running variance is an estimate for the population.
  const double unbiased = use->count > 1 ? use->count / (use->count - 1) : 1;
  c.GiveAll({running(0, 1), running(1, unbiased)});
  c.GiveAll(statistics);
  return !kIsV3 || c.Give(c.Filled({}, kFloat32, 0));
}

// The inputs are dy, x, the scale, the mean and the variance. The last two
// outputs hold nothing.
bool FusedBatchNormGrad(Call& c) {
  const std::optional<Normalisation> use = NormalisationOf(c);
  if (!use || c.shape(0) != c.shape(1)) return false;
  for (const size_t i : {2, 3, 4}) {
    if (c.shape(i) != use->vector) return false;
  }
  const Tensor dy = c.Cast(c[0], kFloat32), x = c.Cast(c[1], kFloat32);
  // The gradient reads neither the bias nor the output, so others stand in.
  const auto gradient = [&](int64_t input) {
    return c.Gradient(use->batch_norm, {x, c[2], c[2], c[3], c[4]}, {dy}, dy,
                      input);
  };
  Tensor dx = gradient(0);
  for (int64_t moment = 0; use->is_training && moment < 2; ++moment) {
    dx = c("Add", {dx, c.Gradient(use->moments, {x}, {c[3], c[4]},
                                  gradient(3 + moment), 0, moment)});
  }
  const Tensor nothing = c.Filled({0}, kFloat32, 0);
  return c.GiveAll(
      {c.Cast(dx, c.dtype(0)), gradient(1), gradient(2), nothing, nothing});
}

}  // namespace

Rules BatchNormRules() {
  using enum Rule::Types;
  return {
      {"FusedBatchNorm", "Tffff", kFloats, FusedBatchNorm<false>},
      {"FusedBatchNormV2", "Tffff", kFloats, FusedBatchNorm<false>},
      {"FusedBatchNormV3", "Tffff", kFloats, FusedBatchNorm<true>},
      {"FusedBatchNormGrad", "TTfff", kFloats, FusedBatchNormGrad},
      {"FusedBatchNormGradV2", "TTfff", kFloats, FusedBatchNormGrad},
      {"FusedBatchNormGradV3", "TTffff", kFloats, FusedBatchNormGrad},
  };
}

}  // namespace mortise::tensorflow
