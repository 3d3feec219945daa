// Vectors at the ragged end of a row, and the few steps that all loops share.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_LANES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_LANES_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_LANES_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_LANES_INL_H_
#endif

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Tag = hn::ScalableTag<T>;
template <typename T>
using Vector = hn::Vec<Tag<T>>;
template <typename T>
inline constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());

// Highway's scalar target computes in the lane's own type, where only unsigned
// integers may wrap around.
template <typename T>
using Wrapping =
    std::conditional_t<std::is_integral_v<T>, hwy::MakeUnsigned<T>, T>;

template <typename T>
inline constexpr T kLeast = std::is_integral_v<T>
                                ? std::numeric_limits<T>::min()
                                : -std::numeric_limits<T>::infinity();

template <typename T>
inline constexpr T kGreatest = std::is_integral_v<T>
                                   ? std::numeric_limits<T>::max()
                                   : std::numeric_limits<T>::infinity();

// Whether the vectors are the processor's own. Highway's portable ones convert
// among floats without regard to rounding, infinities or NaN.
inline constexpr bool kNative =
    HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

// `count` is what is left of the row. Lanes beyond it are zero.
template <typename D>
HWY_INLINE hn::Vec<D> LoadSome(D d, const hn::TFromD<D>* from, int64_t count) {
  if constexpr (hn::MaxLanes(D()) > 1) {
    if (HWY_UNLIKELY(count < static_cast<int64_t>(hn::MaxLanes(D())))) {
#if HWY_MEM_OPS_MIGHT_FAULT
      hn::TFromD<D> lanes[hn::MaxLanes(D())] = {};
      std::memcpy(lanes, from, count * sizeof *from);
      return hn::LoadU(d, lanes);
#else
      return hn::MaskedLoad(hn::FirstN(d, count), d, from);
#endif
    }
  }
  return hn::LoadU(d, from);
}

template <typename D>
HWY_INLINE void StoreSome(hn::Vec<D> v, D d, hn::TFromD<D>* to, int64_t count) {
  if constexpr (hn::MaxLanes(D()) > 1) {
    if (HWY_UNLIKELY(count < static_cast<int64_t>(hn::MaxLanes(D())))) {
#if HWY_MEM_OPS_MIGHT_FAULT
      hn::TFromD<D> lanes[hn::MaxLanes(D())];
      hn::StoreU(v, d, lanes);
      std::memcpy(to, lanes, count * sizeof *to);
#else
      hn::BlendedStore(v, hn::FirstN(d, count), d, to);
#endif
      return;
    }
  }
  hn::StoreU(v, d, to);
}

template <typename V>
HWY_INLINE V Splat(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <typename V>
HWY_INLINE hn::TFromV<V> Total(V v) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>(), v));
}

// -x. The least integer stays as it is.
template <typename V>
HWY_INLINE V Negated(V x) {
  using D = hn::DFromV<V>;
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::Neg(x);
  } else {
    const hn::RebindToUnsigned<D> bits;
    return hn::BitCast(D(), hn::Sub(hn::Zero(bits), hn::BitCast(bits, x)));
  }
}

// The lanes of `v` below `count`, and then those of `rest`.
template <typename D>
HWY_INLINE hn::Vec<D> Truncated(D d, hn::Vec<D> v, int64_t count,
                                hn::Vec<D> rest) {
  return count >= static_cast<int64_t>(hn::MaxLanes(D()))
             ? v
             : hn::IfThenElse(hn::FirstN(d, count), v, rest);
}

// These two keep a NaN, unlike the processor's own, and in a tie give `a`.
template <typename V>
HWY_INLINE V Greater(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(b)), b, a);
  } else {
    return hn::Max(a, b);
  }
}

template <typename V>
HWY_INLINE V Lesser(V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromV<V>>()) {
    return hn::IfThenElse(hn::Or(hn::Lt(b, a), hn::IsNaN(b)), b, a);
  } else {
    return hn::Min(a, b);
  }
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_LANES_INL_H_
