// Gamma and Poisson variates. Each round proposes a value for every element
// that has none yet, and the host reads back which were accepted.
//
// Variates are held as a matrix, with a column for each of the op's parameters.

#include <cfloat>
#include <cmath>
#include <numbers>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "random_expansions.h"

namespace mortise::ops {
namespace {

// Gives tensors of variates, each from a seed of its own.
class VariateSource {
 public:
  VariateSource(const Formula& f, DType dtype) : f_(f), dtype_(dtype) {}

  Term Normal(const Shape& shape) {
    return Next("StatelessRandomNormal", shape);
  }
  // It is above 0 and at most 1, so that it has a logarithm.
  Term Uniform(const Shape& shape) {
    return 1 - Next("StatelessRandomUniform", shape);
  }

 private:
  Term Next(const char* op, const Shape& shape) {
    return f_.In(1)
        .With("StatelessFoldIn", {f_.Constant({}, Integers{drawn_++})})
        .Apply(op, {{"shape", ListOf(shape)}, {"dtype", ToString(dtype_)}});
  }

  const Formula& f_;
  const DType dtype_;
  int64_t drawn_ = 0;
};

struct Proposal {
  Term value;
  Term is_accepted;
};

Term Picked(const Formula& f, const Term& x, int64_t axis,
            const Integers& indices) {
  return x.Gather(axis, f.Constant({std::ssize(indices)}, indices));
}

// Gives `rows` variates for each parameter. `propose` is given a vector of
// parameters, and proposes one value for each.
Term FirstAccepted(const Formula& f, int64_t rows, const Term& parameters,
                   absl::FunctionRef<Proposal(const Term&)> propose) {
  // A round accepts more than two thirds, so only a wrong kernel gets this far.
  constexpr int kMostRounds = 100;
  const Shape shape = {rows, parameters.count()};
  const Term each = parameters.BroadcastTo(shape).Flat();
  Proposal last = propose(each);
  Term values = last.value;
  Integers open(each.count());
  std::iota(open.begin(), open.end(), 0);
  for (int round = 0; round < kMostRounds; ++round) {
    const Integers accepted = f.Read(last.is_accepted);
    Integers rejected;
    for (size_t i = 0; i < open.size(); ++i) {
      if (!accepted[i]) rejected.push_back(open[i]);
    }
    if (rejected.empty()) return values.Reshape(shape);
    open = std::move(rejected);
    const Term places = f.Constant({std::ssize(open), 1}, open);
    last = propose(each.Gather(0, places.Flat()));
    values = values.With("ScatterNd", {places, last.value});
  }
  f.ops.Take(Error(MORTISE_INTERNAL, "a variate was rejected ", kMostRounds,
                   " times, so a kernel of this device is wrong"));
  throw Term::Failure{};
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
Term PoissonByInversion(const Formula& f, int64_t rows, const Term& rate,
                        VariateSource& source) {
  // At the highest rate, the chance of a greater count is below 10^-20.
  constexpr int kMostEvents = 52;
  const Term fraction = source.Uniform({rows, rate.count()});
  const Term greatest = fraction.Reduce("Max", {0}, false);
  Term chance = (-rate).Apply("Exp");
  Term total = chance;
  Term count = fraction.Filled(fraction.shape(), 0);
  for (int k = 1; k <= kMostEvents; ++k) {
    if (HoldsEverywhere(f, greatest.Below(total))) break;
    count = total.Below(fraction).Select(k, count);
    chance = chance * rate / k;
    total = total + chance;
  }
  return count;
}

// Hoermann's transformed rejection, for a rate of at least kLeastHighRate.
Proposal ProposePoisson(const Term& rate, VariateSource& source) {
  const Term b = rate.Apply("Sqrt") * 2.53 + 0.931;
  const Term a = b * 0.02483 - 0.059;
  const Term u = source.Uniform(rate.shape()) - 0.5;
  const Term margin = 0.5 - u.Apply("Abs");
  const Term k = ((a * 2 / margin + b) * u + rate + 0.43).Apply("Floor");
  const Term hat = (1.1328 / (b - 3.4) + 1.1239) / (a / (margin * margin) + b);
  // With no margin k is infinite, its chance is NaN, and it is rejected.
  const Term log_chance = k * rate.Apply("Log") - rate - LogFactorial(k);
  const Term is_under =
      (source.Uniform(rate.shape()) * hat).Apply("Log").Below(log_chance);
  return {k, k.Below(0).Select(0, is_under)};
}

// Marsaglia and Tsang's method, for an alpha of at least 1.
Proposal ProposeGamma(const Term& alpha, VariateSource& source) {
  const Term d = alpha - 1.0 / 3;
  const Term t = source.Normal(d.shape()) / (d.Apply("Sqrt") * 3);
  const Term root = t + 1;
  // The method's bound, with the terms that cancel taken out, so that float32
  // does for a vast alpha. If t is -1 or less, it is -infinity or NaN.
  const Term bound = (t.Apply("Log1p") - t + t * t * (0.5 - t / 3)) * d * 3;
  return {d * root * root * root,
          source.Uniform(d.shape()).Apply("Log").Below(bound)};
}

}  // namespace

// An alpha below 1 is raised by 1, and its variates are then scaled down.
Term ExpandGamma(const Expanding& f) {
  const Term alpha = f.In(0).Flat();
  RequireParameters(
      f, alpha.Scalar(0).Below(alpha).With("And", {alpha.Below(HUGE_VAL)}),
      "alpha", "finite and above 0");
  const auto& [dtype, shape] = f.output();
  if (ElementCount(shape) == 0) return f.Fill(f.output(), 0);
  VariateSource source(f, dtype);
  const Term is_small = alpha.Below(1);
  const Term variate = FirstAccepted(
      f, ElementCount(shape) / alpha.count(), is_small.Select(alpha + 1, alpha),
      [&](const Term& some) { return ProposeGamma(some, source); });
  const Term scale = source.Uniform(variate.shape()).With("Pow", {1 / alpha});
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
  const int64_t rows = ElementCount(shape) / rate.count();
  // The columns with a low rate are drawn first, and then the others.
  const Integers is_low = f.Read(rate.Below(kLeastHighRate));
  Integers places(is_low.size());
  std::vector<Tensor> parts;
  int64_t drawn = 0;
  for (const int64_t low : {1, 0}) {
    Integers columns;
    for (int64_t i = 0; i < rate.count(); ++i) {
      if (is_low[i] != low) continue;
      columns.push_back(i);
      places[i] = drawn++;
    }
    if (columns.empty()) continue;
    const Term own = Picked(f, rate, 0, columns);
    parts.push_back(low ? PoissonByInversion(f, rows, own, source)
                        : FirstAccepted(f, rows, own, [&](const Term& some) {
                            return ProposePoisson(some, source);
                          }));
  }
  return Picked(f, f.Run("Concat", parts, {{"axis", 1}}), 1, places)
      .Cast(dtype)
      .Reshape(shape);
}

}  // namespace mortise::ops
