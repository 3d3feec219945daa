// Mathematical functions over the whole range of a float. Those that come with
// Highway are not defined at NaN, at infinities or near the ends.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_FUNCTIONS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_FUNCTIONS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_FUNCTIONS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_FUNCTIONS_INL_H_
#endif

#include <array>
#include <cmath>
#include <numbers>

#include "vectors/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

// V is a vector of float or double.
template <typename V>
class Math {
 public:
  using T = hn::TFromV<V>;
  using Mask = hn::Mask<Tag<T>>;

  // Ties go to even.
  static HWY_INLINE V Round(V x) {
    const V size = hn::Abs(x);
    const V whole = hn::Sub(hn::Add(size, Of(kWhole)), Of(kWhole));
    return hn::IfThenElse(hn::Lt(size, Of(kWhole)), hn::CopySign(whole, x), x);
  }

  static HWY_INLINE V Floor(V x) {
    const V nearest = Round(x);
    return hn::IfThenElse(hn::Gt(nearest, x), hn::Sub(nearest, Of(1)), nearest);
  }

  static HWY_INLINE V Exp(V x) {
    // Beyond this the result is zero or infinite.
    const V bound = Of(kSingle ? 110 : 750);
    V n;
    const V fraction = Reduce(Lesser(Greater(x, hn::Neg(bound)), bound), n);
    // In two steps, since 2^n itself may be out of range.
    const V half = Nearest(hn::Mul(n, Of(0.5)));
    return hn::Mul(hn::Mul(hn::Add(fraction, Of(1)), TwoToThe(half)),
                   TwoToThe(hn::Sub(n, half)));
  }

  // For an x that is not positive. A result that would be subnormal is 0.
  static HWY_INLINE V ExpOfNegative(V x) {
    V n;
    const V fraction = Reduce(x, n);
    const V power = TwoToThe(n);
    return hn::IfThenZeroElse(hn::Lt(x, Of(kSingle ? -87.33 : -708.39)),
                              hn::MulAdd(fraction, power, power));
  }

  // With e = exp(2|x|) - 1, which is exact near zero, it is e / (e + 2).
  static HWY_INLINE V Tanh(V x) {
    const V size = Lesser(hn::Abs(x), Of(20));
    const V e = ModerateExpm1(hn::Add(size, size));
    return hn::CopySign(hn::Div(e, hn::Add(e, Of(2))), x);
  }

  static HWY_INLINE V Expm1(V x) {
    V n;
    const V fraction =
        Reduce(Lesser(Greater(x, Of(-40)), Of(kSingle ? 89 : 710)), n);
    // By way of half of the result, since 2^n itself may be out of range.
    const V power = TwoToThe(hn::Sub(n, Of(1)));
    const V half = hn::MulAdd(fraction, power, hn::Sub(power, Of(0.5)));
    return hn::IfThenElse(hn::Lt(hn::Abs(x), Of(Limits::epsilon())), x,
                          hn::Add(half, half));
  }

  // erf(x) = 1 - exp(-x P(x)) for a polynomial P, up to where it rounds to 1.
  static HWY_INLINE V Erf(V x) {
    const V size = Lesser(hn::Abs(x), Of(kSingle ? 4 : 6));
    const V fit = kSingle ? Horner<kErfFit32.size()>(kErfFit32, size)
                          : Horner<kErfFit64.size()>(kErfFit64, size);
    return hn::CopySign(ModerateExpm1(hn::Neg(hn::Mul(size, fit))), x);
  }

  // (1 + erf(x / sqrt(2))) / 2, to within 2 epsilon. That sum loses the digits
  // of small results anyway, so for floats a quotient of two polynomials
  // serves, which is quicker than Erf.
  static HWY_INLINE V NormalProbability(V x) {
    if constexpr (!kSingle) {
      const V erf = Erf(hn::Mul(x, Of(std::numbers::sqrt2 / 2)));
      return hn::MulAdd(erf, Of(0.5), Of(0.5));
    }
    const V size = hn::Abs(x), square = hn::Mul(x, x);
    const V above = Horner<kNormalAbove.size()>(kNormalAbove, square);
    const V below = Horner<kNormalBelow.size()>(kNormalBelow, square);
    const V part = hn::Min(hn::Div(hn::Mul(size, above), below), Of(0.5));
    const V half = hn::IfThenElse(hn::Lt(size, Of(5.5)), part, Of(0.5));
    return hn::Add(Of(0.5), hn::CopySign(half, x));
  }

  static HWY_INLINE V Sigmoid(V x) {
    const V e = Exp(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, Of(0)), e, Of(1)),
                   hn::Add(e, Of(1)));
  }

  static HWY_INLINE V Log(V x) {
    const auto subnormal = hn::Lt(x, Of(Limits::min()));
    const V normal = hn::IfThenElse(subnormal, hn::Mul(x, Of(kWhole)), x);
    // x = 2^n m, with m from sqrt(1/2) to sqrt(2).
    const auto root = BitsOf(Of(std::numbers::sqrt2 / 2));
    const auto moved = hn::Add(BitsOf(normal), hn::Sub(BitsOf(Of(1)), root));
    const auto mantissa = hn::Set(Tag<Bits>(), (Bits{1} << kMantissa) - 1);
    const V m = FromBits(hn::Add(hn::And(moved, mantissa), root));
    const V n = hn::Sub(
        FromBits(hn::Or(hn::ShiftRight<kMantissa>(moved), BitsOf(Of(kWhole)))),
        hn::IfThenElse(subnormal, Of(kWhole + kBias + kMantissa),
                       Of(kWhole + kBias)));
    // log(1 + f) = 2 atanh(s) = f - s (f - tail).
    const V f = hn::Sub(m, Of(1));
    const V s = hn::Div(f, hn::Add(f, Of(2)));
    const V square = hn::Mul(s, s);
    const V tail = hn::Mul(square, Polynomial(kAtanhSeries, square));
    const V log = hn::NegMulAdd(s, hn::Sub(f, tail), f);
    V y = hn::MulAdd(n, Of(kLn2High), hn::MulAdd(n, Of(kLn2Low), log));
    y = hn::IfThenElse(hn::Lt(x, Of(Limits::infinity())), y, x);
    y = hn::IfThenElse(hn::Eq(x, Of(0)), Of(-Limits::infinity()), y);
    return hn::IfThenElse(hn::Lt(x, Of(0)), Of(Limits::quiet_NaN()), y);
  }

  // The quotient makes up for what 1 + x has rounded away.
  static HWY_INLINE V Log1p(V x) {
    const V sum = hn::Add(x, Of(1));
    return hn::IfThenElse(
        hn::Or(hn::Eq(sum, Of(1)), hn::Eq(x, Of(Limits::infinity()))), x,
        hn::Mul(Log(sum), hn::Div(x, hn::Sub(sum, Of(1)))));
  }

  // The rest are for vectors of double.

  static HWY_INLINE V Sin(V x) {
    const V turns = Nearest(hn::Mul(x, Of(std::numbers::inv_pi)));
    const V y = NegatedIfOdd(turns, SinOfRest(x, turns));
    return ElseFrom([](T a, T) { return std::sin(a); },
                    hn::Lt(hn::Abs(x), Of(kMostAngle)),
                    hn::IfThenElse(hn::Eq(x, Of(0)), x, y), x, x);
  }

  // cos(x) = sin(x + pi / 2).
  static HWY_INLINE V Cos(V x) {
    const V turns = Nearest(hn::MulAdd(x, Of(std::numbers::inv_pi), Of(0.5)));
    return ElseFrom(
        [](T a, T) { return std::cos(a); }, hn::Lt(hn::Abs(x), Of(kMostAngle)),
        NegatedIfOdd(turns, SinOfRest(x, hn::Sub(turns, Of(0.5)))), x, x);
  }

  // Right to a float's precision, for inputs that were floats.
  static HWY_INLINE V PowOfFloats(V a, V b) {
    // The powers in a variance and in the tanh form of Gelu.
    const V square = hn::Mul(a, a);
    if (hn::AllTrue(Tag<T>(), hn::Eq(b, Of(2)))) return square;
    if (hn::AllTrue(Tag<T>(), hn::Eq(b, Of(3)))) return hn::Mul(square, a);

    const Mask whole = hn::Eq(Round(b), b);
    const V half = hn::Mul(b, Of(0.5));
    const Mask odd = hn::AndNot(hn::Eq(Round(half), half), whole);
    const V size = hn::Abs(a);
    V y = Exp(hn::Mul(b, Log(size)));
    // Here the exponent may be 0 times infinity.
    y = hn::IfThenElse(
        hn::Or(hn::Eq(b, Of(0)), hn::And(hn::Eq(size, Of(1)), whole)), Of(1),
        y);
    y = hn::IfThenElse(odd, hn::CopySign(y, a), y);
    const Mask negative =
        hn::And(hn::Lt(a, Of(0)), hn::Lt(size, Of(Limits::infinity())));
    y = hn::IfThenElse(hn::AndNot(whole, negative), Of(Limits::quiet_NaN()), y);
    return hn::IfThenElse(hn::Eq(a, Of(1)), a, y);
  }

  // C's fmod, for inputs that were floats. With a quotient of at most 28 bits,
  // each step is exact.
  static HWY_INLINE V FmodOfFloats(V a, V b) {
    const V quotient = Floor(hn::Abs(hn::Div(a, b)));
    const V rest = hn::NegMulAdd(quotient, hn::Abs(b), hn::Abs(a));
    return ElseFrom([](T x, T y) { return std::fmod(x, y); },
                    hn::And(hn::Lt(quotient, Of(0x1p28)),
                            hn::Lt(hn::Abs(b), Of(Limits::infinity()))),
                    hn::CopySign(rest, a), a, b);
  }

 private:
  using Bits = hwy::MakeUnsigned<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kMantissa = Limits::digits - 1;
  static constexpr int kBias = Limits::max_exponent - 1;
  // From here to twice as much, a float's last bit is worth 1.
  static constexpr double kWhole = Bits{1} << kMantissa;
  // The first is short enough that its product with an exponent is exact.
  static constexpr double kLn2High = 0x1.62e4p-1;
  static constexpr double kLn2Low = 1.4286068203094172321e-6;

  // 1/2!, 1/3!, ...
  static constexpr std::array<double, 12> kExpSeries = {
      1. / 2,       1. / 6,        1. / 24,        1. / 120,
      1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
      1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
  static constexpr std::array<double, 10> kAtanhSeries = {
      2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
      2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};

  // -1/3!, 1/5!, ...
  static constexpr std::array<double, 10> kSinSeries = {
      -1. / 6,
      1. / 120,
      -1. / 5040,
      1. / 362880,
      -1. / 39916800,
      1. / 6227020800,
      -1. / 1307674368000,
      1. / 355687428096000,
      -1. / 121645100408832000.,
      1. / 51090942171709440000.};
  // Pi, in parts. Each but the last has 30 bits, so that its product with the
  // half-turns of an angle below kMostAngle is exact.
  static constexpr std::array<double, 4> kPi = {
      0x1.921fb54p+1, 0x1.10b46118p-29, 0x1.313198ap-60, 0x1.701b839a25205p-91};
  static constexpr double kMostAngle = 0x1p22;
  // Weighted minimax fits of -log(erfc(x)) / x, on [0, 4] and on [0, 6]. They
  // make relative errors in erf of at most 6e-8 and 5e-16.
  static constexpr std::array<double, 9> kErfFit32 = {
      1.12837922,     0.636615477,    0.102822504,
      -0.0193371726,  0.000193211974, 0.00131596537,
      -0.00044848109, 6.93133645e-05, -4.29004344e-06};
  static constexpr std::array<double, 24> kErfFit64 = {
      1.1283791670955121,      0.636619772367744,       0.10277260329282642,
      -0.019128446808425823,   -0.00020919695673942315, 0.001696222175186776,
      -0.0005901985999802028,  2.611599772052472e-05,   6.392732531911433e-05,
      -2.8712096545044016e-05, 2.0095023114879096e-06,  4.347465874495133e-06,
      -3.0388373843331907e-06, 1.226168460998625e-06,   -3.5341642514489287e-07,
      7.617503089873303e-08,   -1.2204834301155643e-08, 1.378544968694691e-09,
      -9.156660189485984e-11,  -2.081267664965897e-14,  7.106825754235484e-13,
      -7.489961964570268e-14,  3.684350507714669e-15,   -7.537386089320979e-17};
  // erf(x / sqrt(2)) / 2 = x A(x^2) / B(x^2). They are a minimax fit, for x up
  // to 5.5.
  static constexpr std::array<double, 6> kNormalAbove = {
      0.398942235,    0.0338527888,   0.00467726969,
      0.000168827159, 6.35213131e-06, 2.27493156e-08};
  static constexpr std::array<double, 6> kNormalBelow = {
      1.0,           0.251522276,    0.0286459539,
      0.00188445322, 7.36479956e-05, 1.19750347e-06};

  static HWY_INLINE V Of(double value) { return Splat<V>(value); }
  static HWY_INLINE Vector<Bits> BitsOf(V x) {
    return hn::BitCast(Tag<Bits>(), x);
  }
  static HWY_INLINE V FromBits(Vector<Bits> bits) {
    return hn::BitCast(Tag<T>(), bits);
  }

  static HWY_INLINE V Nearest(V x) {
    return hn::Sub(hn::Add(x, Of(1.5 * kWhole)), Of(1.5 * kWhole));
  }
  static HWY_INLINE V TwoToThe(V n) {
    return FromBits(
        hn::ShiftLeft<kMantissa>(BitsOf(hn::Add(n, Of(kWhole + kBias)))));
  }

  template <int kTerms, size_t kCount>
  static HWY_INLINE V Horner(const std::array<double, kCount>& series, V x) {
    V sum = Of(series[kTerms - 1]);
#pragma GCC unroll 24
    for (int i = kTerms - 2; i >= 0; --i) {
      sum = hn::MulAdd(sum, x, Of(series[i]));
    }
    return sum;
  }

  // A float needs half of the terms.
  template <size_t kCount>
  static HWY_INLINE V Polynomial(const std::array<double, kCount>& series,
                                 V x) {
    return Horner<(kSingle ? kCount / 2 : kCount)>(series, x);
  }

  // Gives f and sets n, such that exp(x) = 2^n (1 + f).
  static HWY_INLINE V Reduce(V x, V& n) {
    n = Nearest(hn::Mul(x, Of(std::numbers::log2e)));
    const V r =
        hn::NegMulAdd(n, Of(kLn2Low), hn::NegMulAdd(n, Of(kLn2High), x));
    return hn::MulAdd(hn::Mul(r, r), Polynomial(kExpSeries, r), r);
  }

  // For an x whose exponential is a normal number.
  static HWY_INLINE V ModerateExpm1(V x) {
    V n;
    const V fraction = Reduce(x, n);
    const V power = TwoToThe(n);
    return hn::MulAdd(fraction, power, hn::Sub(power, Of(1)));
  }

  // sin(x - turns pi), which is at most a quarter of a circle.
  static HWY_INLINE V SinOfRest(V x, V turns) {
#pragma GCC unroll 4
    for (const double part : kPi) x = hn::NegMulAdd(turns, Of(part), x);
    const V square = hn::Mul(x, x);
    return hn::MulAdd(hn::Mul(x, square), Polynomial(kSinSeries, square), x);
  }

  static HWY_INLINE V NegatedIfOdd(V whole, V x) {
    const auto last_bit = BitsOf(hn::Add(whole, Of(1.5 * kWhole)));
    return hn::Xor(x, FromBits(hn::ShiftLeft<8 * sizeof(T) - 1>(last_bit)));
  }

  // y in the lanes that are `ordinary`, and function(a, b) in the others.
  static HWY_INLINE V ElseFrom(T (*function)(T, T), Mask ordinary, V y, V a,
                               V b) {
    const Tag<T> d;
    if (HWY_LIKELY(hn::AllTrue(d, ordinary))) return y;
    T left[kLanes<T>];
    T right[kLanes<T>];
    hn::StoreU(a, d, left);
    hn::StoreU(b, d, right);
    for (int64_t i = 0; i < kLanes<T>; ++i) {
      left[i] = function(left[i], right[i]);
    }
    return hn::IfThenElse(ordinary, y, hn::LoadU(d, left));
  }
};

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_FUNCTIONS_INL_H_
