// The element-wise ops. To give the plugin a new one, add its entry to kMapOps:
// the dtypes that it takes, its name, and a function of vectors. Broadcasting,
// threads and the narrow dtypes follow from that.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_ELEMENTWISE_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_ELEMENTWISE_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_ELEMENTWISE_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_ELEMENTWISE_INL_H_
#endif

#include <cmath>
#include <numbers>

#include "vectors/functions-inl.h"
#include "vectors/maps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

template <typename V>
HWY_INLINE auto IsZero(V x) {
  return hn::Eq(x, Splat<V>(0));
}

// C's remainder. The processor traps on the least integer over -1.
template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return b == -1 ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
}

// Python's remainder, which has the sign of b.
template <typename T>
T Modulus(T a, T b) {
  const T rest = Remainder(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// An op may have several entries. The first that takes its dtype and its
// attribute serves.
constexpr MapOp kMapOps[] = {
    Entry<kNumbers | kWrapping>(
        "Add", [](auto a, auto b) HWY_ATTR { return hn::Add(a, b); }),
    Entry<kNumbers | kWrapping>(
        "Sub", [](auto a, auto b) HWY_ATTR { return hn::Sub(a, b); }),
    Entry<kNumbers | kWrapping>(
        "Mul", [](auto a, auto b) HWY_ATTR { return hn::Mul(a, b); }),
    Entry<kFloats>("Div",
                   [](auto a, auto b) HWY_ATTR { return hn::Div(a, b); }),
    Entry<kIntegers | kOneByOne>(
        "Div",
        []<typename T>(T a, T b) {
          return b == -1 ? static_cast<T>(0 - static_cast<uint64_t>(a)) : a / b;
        },
        {.cost = 8, .divides = true}),

    Entry<kSingles | kInDoubles>(
        "Mod",
        []<typename V>(V a, V b) HWY_ATTR {
          const V rest = Math<V>::FmodOfFloats(a, b);
          return hn::IfThenElse(hn::Lt(hn::Mul(rest, b), Splat<V>(0)),
                                hn::Add(rest, b), rest);
        },
        {.cost = 8, .attribute = "truncated", .value = 0}),
    Entry<kSingles | kInDoubles>(
        "Mod",
        []<typename V>(V a, V b)
            HWY_ATTR { return Math<V>::FmodOfFloats(a, b); },
        {.cost = 8, .attribute = "truncated", .value = 1}),
    Entry<kDoubles | kIntegers | kOneByOne>(
        "Mod", [](auto a, auto b) { return Modulus(a, b); },
        {.cost = 16, .attribute = "truncated", .value = 0, .divides = true}),
    Entry<kDoubles | kIntegers | kOneByOne>(
        "Mod", [](auto a, auto b) { return Remainder(a, b); },
        {.cost = 16, .attribute = "truncated", .value = 1, .divides = true}),
    Entry<kSingles | kInDoubles>("Pow",
                                 []<typename V>(V a, V b) HWY_ATTR {
                                   return Math<V>::PowOfFloats(a, b);
                                 },
                                 {.cost = 8}),
    Entry<kDoubles | kOneByOne>(
        "Pow",
        [](double a, double b) { return b == 2 ? a * a : std::pow(a, b); },
        {.cost = 32}),

    Entry<kNumbers>("Minimum",
                    [](auto a, auto b) HWY_ATTR { return Lesser(a, b); }),
    Entry<kNumbers>("Maximum",
                    [](auto a, auto b) HWY_ATTR { return Greater(a, b); }),
    Entry<kNumbers | kBools | kWrapping>(
        "Equal", [](auto a, auto b) HWY_ATTR { return hn::Eq(a, b); }),
    Entry<kNumbers | kBools | kWrapping>(
        "NotEqual",
        [](auto a, auto b) HWY_ATTR { return hn::Not(hn::Eq(a, b)); }),
    Entry<kNumbers>("Less",
                    [](auto a, auto b) HWY_ATTR { return hn::Lt(a, b); }),
    Entry<kNumbers>("LessEqual",
                    [](auto a, auto b) HWY_ATTR {
                      return hn::Or(hn::Lt(a, b), hn::Eq(a, b));
                    }),
    Entry<kNumbers>("Greater",
                    [](auto a, auto b) HWY_ATTR { return hn::Gt(a, b); }),
    Entry<kNumbers>("GreaterEqual",
                    [](auto a, auto b) HWY_ATTR {
                      return hn::Or(hn::Gt(a, b), hn::Eq(a, b));
                    }),
    Entry<kBools>(
        "And", [](auto a, auto b)
                   HWY_ATTR { return hn::Not(hn::Or(IsZero(a), IsZero(b))); }),
    Entry<kBools>("Or", [](auto a, auto b)
                            HWY_ATTR { return hn::Not(IsZero(hn::Or(a, b))); }),
    Entry<kBools>("Not", [](auto x) HWY_ATTR { return IsZero(x); }),

    Entry<kNumbers>("Neg", [](auto x) HWY_ATTR { return Negated(x); }),
    Entry<kFloats>("Abs", [](auto x) HWY_ATTR { return hn::Abs(x); }),
    Entry<kIntegers>("Abs",
                     [](auto x) HWY_ATTR { return hn::Max(x, Negated(x)); }),
    Entry<kFloats>("Floor",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Floor(x); }),
    Entry<kFloats>(
        "Ceil", []<typename V>(V x)
                    HWY_ATTR { return hn::Neg(Math<V>::Floor(hn::Neg(x))); }),
    Entry<kFloats>("Round",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Round(x); }),
    Entry<kFloats>("Sqrt", [](auto x) HWY_ATTR { return hn::Sqrt(x); }),
    Entry<kFloats>("Rsqrt",
                   []<typename V>(V x)
                       HWY_ATTR { return hn::Div(Splat<V>(1), hn::Sqrt(x)); },
                   {.cost = 2}),
    Entry<kFloats>("Exp",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Exp(x); },
                   {.cost = 2}),
    Entry<kFloats>("Expm1",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Expm1(x); },
                   {.cost = 2}),
    Entry<kFloats>("Log",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Log(x); },
                   {.cost = 2}),
    Entry<kFloats>("Log1p",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Log1p(x); },
                   {.cost = 3}),
    Entry<kFloats>("Tanh",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Tanh(x); },
                   {.cost = 2}),
    Entry<kFloats>("Erf",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Erf(x); },
                   {.cost = 3}),
    Entry<kFloats | kInDoubles>(
        "Sin", []<typename V>(V x) HWY_ATTR { return Math<V>::Sin(x); },
        {.cost = 4}),
    Entry<kFloats | kInDoubles>(
        "Cos", []<typename V>(V x) HWY_ATTR { return Math<V>::Cos(x); },
        {.cost = 4}),

    Entry<kNumbers>("Relu", []<typename V>(V x)
                                HWY_ATTR { return Greater(Splat<V>(0), x); }),
    Entry<kFloats>("ReluGrad",
                   []<typename V>(V dy, V x) HWY_ATTR {
                     return hn::IfThenElseZero(hn::Gt(x, Splat<V>(0)), dy);
                   }),
    Entry<kFloats>("Sigmoid",
                   []<typename V>(V x) HWY_ATTR { return Math<V>::Sigmoid(x); },
                   {.cost = 2}),
    Entry<kFloats>("Silu",
                   []<typename V>(V x)
                       HWY_ATTR { return hn::Mul(x, Math<V>::Sigmoid(x)); },
                   {.cost = 2}),
    Entry<kFloats>("Gelu",
                   []<typename V>(V x) HWY_ATTR {
                     return hn::Mul(x, Math<V>::NormalProbability(x));
                   },
                   {.cost = 3, .attribute = "approximate", .value = 0}),
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    Entry<kFloats>("Gelu",
                   []<typename V>(V x) HWY_ATTR {
                     constexpr double kLinear =
                         2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
                     const V factor =
                         hn::MulAdd(hn::Mul(x, x), Splat<V>(kLinear * 0.044715),
                                    Splat<V>(kLinear));
                     return hn::Mul(x, Math<V>::Sigmoid(hn::Mul(x, factor)));
                   },
                   {.cost = 3, .attribute = "approximate", .value = 1}),

    // These two mix dtypes, so they have rows in kernels.cc as well. The
    // conversion of Quantize's result stops it at the dtype's ends.
    Entry<kFloats>("Quantize",
                   []<typename V>(V x, V scale, V zero) HWY_ATTR {
                     const V steps = Math<V>::Round(hn::Div(x, scale));
                     return hn::Add(hn::IfThenZeroElse(hn::IsNaN(steps), steps),
                                    zero);
                   },
                   {.cost = 2}),
    Entry<kFloats>("Dequantize",
                   [](auto q, auto scale, auto zero)
                       HWY_ATTR { return hn::Mul(hn::Sub(q, zero), scale); }),
};

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_ELEMENTWISE_INL_H_
