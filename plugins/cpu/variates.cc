// The random ops whose distribution an input gives.

#include <cmath>
#include <limits>

#include "conversion.h"
#include "elements.h"
#include "kernels.h"
#include "philox.h"

namespace mortise::cpu {
namespace {

// Floats that are float32 or float64.
struct Reals {
  double operator[](int64_t i) const {
    return dtype == kFloat32 ? static_cast<const float*>(data)[i]
                             : static_cast<const double*>(data)[i];
  }
  const void* data;
  DType dtype;
};

// Above 0 and up to 1, so that it has a logarithm.
double Positive(Philox& stream) { return 1 - stream.Uniform<double>(); }

// The method of Marsaglia and Tsang.
double Gamma(Philox& stream, double alpha) {
  if (alpha < 1) {
    const double scale = std::pow(Positive(stream), 1 / alpha);
    return scale * Gamma(stream, alpha + 1);
  }
  const double d = alpha - 1.0 / 3;
  const double c = 1 / (3 * std::sqrt(d));
  for (;;) {
    const double radius = std::sqrt(-2 * std::log(Positive(stream)));
    const double x =
        radius * std::cos(2 * std::numbers::pi * stream.Uniform<double>());
    const double t = c * x;
    if (t <= -1) continue;
    // (1 + t)^3 - 1, which must keep its digits when alpha is vast.
    const double growth = t * (3 + t * (3 + t));
    if (std::log(Positive(stream)) <=
        x * x / 2 + d * (3 * std::log1p(t) - growth)) {
      return d * (1 + t) * (1 + t) * (1 + t);
    }
  }
}

// Knuth's product of uniforms for a low rate, and otherwise Hörmann's
// transformed rejection.
double Poisson(Philox& stream, double rate) {
  if (rate < 10) {
    const double least = std::exp(-rate);
    double count = 0;
    for (double product = Positive(stream); product > least; ++count) {
      product *= Positive(stream);
    }
    return count;
  }
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  for (;;) {
    const double u = stream.Uniform<double>() - 0.5;
    const double v = Positive(stream);
    const double edge = 0.5 - std::abs(u);
    if (edge < 0.013 && v > edge) continue;
    const double k = std::floor((2 * a / edge + b) * u + rate + 0.43);
    if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0) continue;
    const double hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
    int sign;  // lgamma would write it to a global.
    if (std::log(v * hat) <=
        k * std::log(rate) - rate - lgamma_r(k + 1, &sign)) {
      return k;
    }
  }
}

struct Distribution {
  const char* parameter;
  const char* domain;
  bool (*allows)(double parameter);
  double (*draw)(Philox& stream, double parameter);
  double least;  // Of a variate.
};

Computation Variates(const Plan& plan, const Distribution& distribution) {
  const DType dtype = plan.output().dtype;
  return [distribution, size = SizeOf(dtype),
          store = Conversion(plan.loops, kFloat64, dtype),
          parameter_dtype = plan.dtype(0), seed_dtype = plan.dtype(1),
          period = ElementCount(plan.shape(0)),
          count = ElementCount(plan.output().shape)](const Run& run) {
    const Reals parameters{run.in(0), parameter_dtype};
    MORTISE_RETURN_IF_ERROR(
        run.InOrder(period, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            if (distribution.allows(parameters[i])) continue;
            return Error(MORTISE_INVALID_ARGUMENT, "element ", i, " of ",
                         distribution.parameter, " is ", parameters[i],
                         "; it must be ", distribution.domain);
          }
          return absl::OkStatus();
        }));
    const Philox philox(Indices(run.in(1), seed_dtype));
    return run.For(count, 512, [&](int64_t begin, int64_t end) {
      // Far more than a variate has any chance of using.
      constexpr uint64_t kBlocksEach = 256;
      for (int64_t i = begin; i < end; ++i) {
        Philox stream = philox.From(i * kBlocksEach);
        const double variate =
            std::max(distribution.draw(stream, parameters[i % period]),
                     distribution.least);
        store(&variate, run.out() + i * size, 1);
      }
    });
  };
}

class Multinomial {
 public:
  explicit Multinomial(const Plan& plan)
      : logit_dtype_(plan.dtype(0)),
        seed_dtype_(plan.dtype(1)),
        dtype_(plan.output().dtype),
        rows_(plan.shape(0)[0]),
        classes_(plan.shape(0)[1]),
        samples_(plan.Get<int64_t>("num_samples")) {}

  absl::Status operator()(const Run& run) const {
    MORTISE_ASSIGN_OR_RETURN(
        const auto block,
        run.scratch.Allocate(rows_ * classes_ * sizeof(double)));
    double* sums = block->data<double>();
    MORTISE_RETURN_IF_ERROR(
        run.For(rows_, 32 * classes_, [&](int64_t begin, int64_t end) {
          for (int64_t row = begin; row < end; ++row)
            Accumulate(run, row, sums);
        }));
    for (int64_t row = 0; row < rows_; ++row) {
      if (sums[(row + 1) * classes_ - 1] > 0) continue;
      return Error(MORTISE_INVALID_ARGUMENT, "row ", row,
                   " has no finite logit");
    }
    const Philox philox(Indices(run.in(1), seed_dtype_));
    return run.For(rows_ * samples_, 64, [&](int64_t begin, int64_t end) {
      // A sample takes half a block.
      Philox stream = philox.From(begin / 2);
      if (begin % 2 == 1) stream.Uniform<double>();
      for (int64_t i = begin; i < end; ++i) {
        const double* row = sums + i / samples_ * classes_;
        const double mark = stream.Uniform<double>() * row[classes_ - 1];
        const int64_t drawn = std::upper_bound(row, row + classes_, mark) - row;
        if (dtype_ == kInt64) {
          run.out<int64_t>()[i] = drawn;
        } else {
          run.out<int32_t>()[i] = static_cast<int32_t>(drawn);
        }
      }
    });
  }

 private:
  // The running sums of a row's weights.
  void Accumulate(const Run& run, int64_t row, double* sums) const {
    const Reals logits{run.in(0), logit_dtype_};
    const int64_t begin = row * classes_;
    double greatest = -HUGE_VAL;
    for (int64_t i = begin; i < begin + classes_; ++i) {
      if (std::isfinite(logits[i])) greatest = std::max(greatest, logits[i]);
    }
    double sum = 0;
    for (int64_t i = begin; i < begin + classes_; ++i) {
      if ((i - begin) % kLarge == kLarge - 1 && run.Ended()) return;
      if (std::isfinite(logits[i])) sum += std::exp(logits[i] - greatest);
      sums[i] = sum;
    }
  }

  DType logit_dtype_, seed_dtype_, dtype_;
  int64_t rows_, classes_, samples_;
};

}  // namespace

Computation PlanMultinomial(const Plan& plan) { return Multinomial(plan); }

Computation PlanGamma(const Plan& plan) {
  // A variate is above 0, however small alpha is.
  const double least = plan.dtype(0) == kFloat32
                           ? std::numeric_limits<float>::denorm_min()
                           : std::numeric_limits<double>::denorm_min();
  return Variates(
      plan, {"alpha", "finite and above 0",
             [](double alpha) { return alpha > 0 && std::isfinite(alpha); },
             Gamma, least});
}

Computation PlanPoisson(const Plan& plan) {
  return Variates(
      plan, {"rate", "from 0 to 10^9",
             [](double rate) { return rate >= 0 && rate <= 1e9; }, Poisson, 0});
}

}  // namespace mortise::cpu
