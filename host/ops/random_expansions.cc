// plugins/reference/philox.h spells out the steps that these follow.

#include "random_expansions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace mortise::ops {
namespace {

constexpr int64_t kWordRange = int64_t{1} << 32;

// The start of a seed's stream, as a vector of int32 or int64.
Term RandomBits(const Term& seed, DType dtype, int64_t count) {
  const Term source = dtype == kInt64 ? seed.Cast(kInt64) : seed;
  const int64_t per_row = 2 * source.dtype().bits / dtype.bits;
  const int64_t rows = (count + per_row - 1) / per_row;
  return source.Apply("StatelessSplit", {{"num", rows}})
      .Apply("Bitcast", {{"dtype", ToString(dtype)}})
      .Flat()
      .Slice(0, 0, count);
}

// A vector of numbers from 0 up to 1, with as many random bits as the fraction
// of `dtype` has. It is float32 unless that is float64.
Term RandomFractions(const Formula& f, const Term& seed, DType dtype,
                     int64_t count) {
  if (dtype == kFloat64) {
    // The first word of each pair gives 20 bits, and the second 32.
    const Term pairs = RandomBits(seed, kInt32, 2 * count).Reshape({count, 2});
    const Term parts = pairs.Cast(kInt64).With(
        "Mod", {f.Constant({2}, Integers{1 << 20, kWordRange})});
    const Term weights = f.Constant({kFloat64, {2}}, {0x1p-20, 0x1p-52});
    return (parts.Cast(kFloat64) * weights).Reduce("Sum", {1}, false);
  }
  const double range = dtype == kFloat32   ? 0x1p23
                       : dtype == kFloat16 ? 0x1p10
                                           : 0x1p7;
  const Term words = RandomBits(seed, kInt32, count);
  return words.With("Mod", {words.Scalar(range)}).Cast(kFloat32) * (1 / range);
}

// The remainder of int64 `bits` by `range`, with both taken as unsigned.
Term UnsignedRemainder(const Formula& f, const Term& bits, uint64_t range) {
  const auto constant = [&](uint64_t value) {
    return f.Constant({}, Integers{static_cast<int64_t>(value)});
  };
  const Term divisor = constant(range);
  const Term is_high = bits.Below(0);
  if (range > INT64_MAX) {
    return is_high.Select(bits.Below(divisor).Select(bits, bits - divisor),
                          bits);
  }
  // Bits that read as negative stand for 2^64 more. Subtracting what 2^64 lacks
  // of a multiple of the range makes up for that, and cannot overflow.
  const Term lack = is_high.Select(constant(range - (0 - range) % range), 0);
  return (bits.With("Mod", {divisor}) - lack).With("Mod", {divisor});
}

// For each target in a row, counts the row's ascending totals that are no
// greater. It is a binary search, so that it needs no memory for every pair.
Term CountUpTo(const Formula& f, const Term& totals, const Term& targets) {
  const int64_t size = totals.size(1);
  Term count = f.Fill({kInt64, targets.shape()}, 0);
  const Term last = f.Constant({}, Integers{size - 1});
  for (auto step = std::bit_floor(static_cast<uint64_t>(size - 1)); step > 0;
       step /= 2) {
    const auto stride = static_cast<double>(step);
    // No target reaches the last total, so that may stand for those beyond it.
    const Term probe = (count + (stride - 1)).With("Minimum", {last});
    const Term total =
        totals.With("Gather", {probe}, {{"axis", 1}, {"batch_dims", 1}});
    count = targets.Below(total).Select(count, count + stride);
  }
  return count;
}

}  // namespace

bool HoldsEverywhere(const Formula& f, const Term& flags) {
  return f.Read(flags.Flat().Cast(kInt32).Reduce("Min", {0}))[0] != 0;
}

int64_t FirstFalse(const Formula& f, const Term& flags) {
  const Integers values = f.Read(flags);
  return std::find(values.begin(), values.end(), 0) - values.begin();
}

Term ExpandUniform(const Expanding& f) {
  const auto& [dtype, shape] = f.output();
  return RandomFractions(f, f.In(0), dtype, ElementCount(shape))
      .Cast(dtype)
      .Reshape(shape);
}

Term ExpandUniformInt(const Expanding& f) {
  const auto& [dtype, shape] = f.output();
  const int64_t least = f.Get<int64_t>("minval");
  const uint64_t range = static_cast<uint64_t>(f.Get<int64_t>("maxval")) -
                         static_cast<uint64_t>(least);
  const Term bits = RandomBits(f.In(0), dtype, ElementCount(shape));
  const Term offset =
      dtype == kInt64 ? UnsignedRemainder(f, bits, range)
                      : bits.Cast(kInt64)
                            .With("Mod", {f.Constant({}, Integers{kWordRange})})
                            .With("Mod", {f.Constant({}, Integers(1, range))});
  return (offset + f.Constant({}, Integers{least})).Cast(dtype).Reshape(shape);
}

// Box and Muller's method makes each pair of fractions two variates.
Term ExpandNormal(const Expanding& f) {
  const auto& [dtype, shape] = f.output();
  const int64_t count = ElementCount(shape), pairs = (count + 1) / 2;
  const Term fractions =
      RandomFractions(f, f.In(0), dtype == kFloat64 ? kFloat64 : kFloat32,
                      2 * pairs)
          .Reshape({pairs, 2});
  const Term first =
      fractions.Slice(1, 0, 1).With("Maximum", {fractions.Scalar(1e-7)});
  const Term radius = (first.Apply("Log") * -2).Apply("Sqrt");
  const Term angle = fractions.Slice(1, 1, 1) * (2 * std::numbers::pi);
  const Term directions =
      angle.Apply("Sin").With("Concat", {angle.Apply("Cos")}, {{"axis", 1}});
  return (radius * directions)
      .Flat()
      .Slice(0, 0, count)
      .Cast(dtype)
      .Reshape(shape);
}

Term ExpandFoldIn(const Expanding& f) {
  const Term data = f.In(1).Reshape({1});
  return RandomBits(f.In(0), data.dtype(), 1).With("Concat", {data});
}

Term ExpandMultinomial(const Expanding& f) {
  const auto& [dtype, shape] = f.output();
  if (ElementCount(shape) == 0) return f.Fill(f.output(), 0);
  const Term given = f.In(0).Cast(kFloat64);
  const Term logits =
      given.Apply("Abs").Below(HUGE_VAL).Select(given, -HUGE_VAL);
  const Term greatest = logits.Reduce("Max", {1});
  const Term has_finite = logits.Scalar(-HUGE_VAL).Below(greatest);
  if (!HoldsEverywhere(f, has_finite)) {
    f.Refuse(Cat("row ", FirstFalse(f, has_finite), " has no finite logit"));
  }
  const Term totals =
      (logits - greatest).Apply("Exp").Apply("CumSum", {{"axis", 1}});
  const Term fractions =
      RandomFractions(f, f.In(1), kFloat64, ElementCount(shape)).Reshape(shape);
  const Term whole = totals.Slice(1, totals.size(1) - 1, 1);
  return CountUpTo(f, totals, fractions * whole).Cast(dtype);
}

}  // namespace mortise::ops
