// Gamma and Poisson variates. Each round proposes a value for every element,
// and an element keeps the first that is accepted.

#include <cfloat>
#include <cmath>
#include <numbers>

#include "absl/functional/function_ref.h"
#include "random_expansions.h"

namespace mortise::ops {
namespace {

// Gives tensors of variates, each from a seed of its own. They have one row for
// each repetition of the op's parameters, and one column for each parameter.
class VariateSource {
 public:
  VariateSource(const Expanding& f, DType dtype)
      : f_(f),
        dtype_(dtype),
        shape_{ElementCount(f.output().shape) / f.In(0).count(),
               f.In(0).count()} {}

  Term Normal() { return Next("StatelessRandomNormal"); }
  // It is above 0 and at most 1, so that it has a logarithm.
  Term Uniform() { return 1 - Next("StatelessRandomUniform"); }

 private:
  Term Next(const char* op) {
    return f_.In(1)
        .With("StatelessFoldIn", {f_.Constant({}, Integers{drawn_++})})
        .Apply(op, {{"shape", shape_}, {"dtype", ToString(dtype_)}});
  }

  const Expanding& f_;
  const DType dtype_;
  const Integers shape_;
  int64_t drawn_ = 0;
};

struct Proposal {
  Term value;
  Term is_accepted;
};

Term FirstAccepted(const Formula& f, absl::FunctionRef<Proposal()> propose) {
  // A round accepts more than two thirds, so only a wrong kernel gets this far.
  constexpr int kMostRounds = 100;
  Proposal kept = propose();
  for (int round = 1; !HoldsEverywhere(f, kept.is_accepted); ++round) {
    if (round == kMostRounds) {
      f.ops.Take(Error(MORTISE_INTERNAL, "no variate was accepted in ", round,
                       " rounds, so a kernel of this device is wrong"));
    }
    const Proposal next = propose();
    kept = {kept.is_accepted.Select(kept.value, next.value),
            kept.is_accepted.With("Or", {next.is_accepted})};
  }
  return kept.value;
}

void RequireParameters(const Formula& f, const Term& are_valid,
                       std::string_view name, std::string_view domain) {
  if (HoldsEverywhere(f, are_valid)) return;
  f.Refuse(Cat("element ", FirstFalse(f, are_valid), " of ", name, " must be ",
               domain));
}

// The logarithm of k!, in float64. Stirling's series is taken at k + 7, where
// it has converged, and the six factors too many are divided out.
Term LogFactorial(const Term& k) {
  Term excess = k + 1;
  for (int i = 2; i <= 6; ++i) excess = excess * (k + i);
  const Term z = k + 7;
  const Term inverse_square = 1 / (z * z);
  const Term series =
      (1.0 / 12 - (1.0 / 360 - inverse_square / 1260) * inverse_square) / z;
  return (z - 0.5) * z.Apply("Log") - z + std::log(2 * std::numbers::pi) / 2 +
         series - excess.Apply("Log");
}

constexpr double kLeastHighRate = 10;

// Counts the steps of the distribution function that are below a fraction.
Term PoissonByInversion(const Formula& f, const Term& rate,
                        VariateSource& source) {
  // At the highest rate, the chance of a greater count is below 10^-20.
  constexpr int kMostEvents = 52;
  const Term fraction = source.Uniform();
  Term chance = (-rate).Apply("Exp");
  Term total = chance;
  Term count = fraction.Filled(fraction.shape(), 0);
  for (int k = 1; k <= kMostEvents; ++k) {
    const Term is_reached = fraction.With("LessEqual", {total});
    if (HoldsEverywhere(f, is_reached)) break;
    count = is_reached.Select(count, k);
    chance = chance * rate / k;
    total = total + chance;
  }
  return count;
}

// Hoermann's transformed rejection, for a rate of at least kLeastHighRate.
Term PoissonByRejection(const Formula& f, const Term& rate,
                        VariateSource& source) {
  const Term b = rate.Apply("Sqrt") * 2.53 + 0.931;
  const Term a = b * 0.02483 - 0.059;
  const Term height = 1.1328 / (b - 3.4) + 1.1239;
  const Term log_rate = rate.Apply("Log");
  return FirstAccepted(f, [&] {
    const Term u = source.Uniform() - 0.5;
    const Term margin = 0.5 - u.Apply("Abs");
    const Term k = ((a * 2 / margin + b) * u + rate + 0.43).Apply("Floor");
    const Term hat = height / (a / (margin * margin) + b);
    // With no margin k is infinite, its chance is NaN, and it is rejected.
    const Term log_chance = k * log_rate - rate - LogFactorial(k);
    const Term is_under =
        (source.Uniform() * hat).Apply("Log").Below(log_chance);
    return Proposal{k, is_under.With("And", {k.Scalar(-1).Below(k)})};
  });
}

}  // namespace

// Marsaglia and Tsang's method, which needs an alpha of at least 1. A smaller
// one is raised by 1, and the variate is then scaled down.
Term ExpandGamma(const Expanding& f) {
  const Term alpha = f.In(0).Flat();
  RequireParameters(
      f, alpha.Scalar(0).Below(alpha).With("And", {alpha.Below(HUGE_VAL)}),
      "alpha", "finite and above 0");
  const auto& [dtype, shape] = f.output();
  if (ElementCount(shape) == 0) return f.Fill(f.output(), 0);
  VariateSource source(f, dtype);
  const Term is_small = alpha.Below(1);
  const Term d = is_small.Select(alpha + 1, alpha) - 1.0 / 3;
  const Term spread = 1 / (d.Apply("Sqrt") * 3);
  const Term variate = FirstAccepted(f, [&] {
    const Term t = source.Normal() * spread;
    const Term root = t + 1;
    // The method's bound, with the terms that cancel taken out, so that float32
    // does for a vast alpha. If t is -1 or less, it is -infinity or NaN.
    const Term bound = (t.Apply("Log1p") - t + t * t * (0.5 - t / 3)) * d * 3;
    return Proposal{d * root * root * root,
                    source.Uniform().Apply("Log").Below(bound)};
  });
  const Term scale = source.Uniform().With("Pow", {1 / alpha});
  // With a small alpha, many variates would round to 0.
  const Term least = alpha.Scalar(dtype == kFloat32 ? FLT_MIN : DBL_MIN);
  return is_small.Select(variate * scale, variate)
      .With("Maximum", {least})
      .Reshape(shape);
}

// It works in float64, since float32 does not hold a count near the top rate.
Term ExpandPoisson(const Expanding& f) {
  const Term rate = f.In(0).Flat().Cast(kFloat64);
  RequireParameters(
      f,
      rate.With("GreaterEqual", {rate.Scalar(0)})
          .With("And", {rate.With("LessEqual", {rate.Scalar(1e9)})}),
      "rate", "from 0 to 10^9");
  const auto& [dtype, shape] = f.output();
  if (ElementCount(shape) == 0) return f.Fill(f.output(), 0);
  VariateSource source(f, kFloat64);
  const Term is_low = rate.Below(kLeastHighRate);
  const Term low = PoissonByInversion(f, is_low.Select(rate, 0), source);
  if (HoldsEverywhere(f, is_low)) return low.Cast(dtype).Reshape(shape);
  const Term high =
      PoissonByRejection(f, is_low.Select(kLeastHighRate, rate), source);
  return is_low.Select(low, high).Cast(dtype).Reshape(shape);
}

}  // namespace mortise::ops
