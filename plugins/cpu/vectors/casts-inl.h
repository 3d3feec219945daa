// Conversions among dtypes, as Cast defines them.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_CASTS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_CASTS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_CASTS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_CASTS_INL_H_
#endif

#include <bit>

#include "elements.h"
#include "vectors/folds-inl.h"
#include "vectors/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

// Elements of type T, as many as a vector has floats. The 16-bit floats are
// loaded and stored as their bits.
template <typename T>
using Stored = std::conditional_t<std::is_class_v<T>, uint16_t, T>;
template <typename T>
using Beside = hn::Rebind<T, Tag<float>>;

// For what Highway's portable vectors get wrong.
template <typename To, typename From>
HWY_INLINE hn::Vec<Beside<Stored<To>>> LaneByLane(
    hn::Vec<Beside<Stored<From>>> x) {
  Stored<From> from[kLanes<float>];
  Stored<To> to[kLanes<float>];
  hn::StoreU(x, Beside<Stored<From>>(), from);
  for (int64_t i = 0; i < kLanes<float>; ++i) {
    to[i] = std::bit_cast<Stored<To>>(
        static_cast<To>(std::bit_cast<From>(from[i])));
  }
  return hn::LoadU(Beside<Stored<To>>(), to);
}

// Gives floats, or int32 if T is an integer. `count` is as for LoadSome.
template <typename T>
HWY_INLINE auto LoadWidened(const T* from, int64_t count) {
  const auto x = LoadSome(Beside<Stored<T>>(),
                          reinterpret_cast<const Stored<T>*>(from), count);
  if constexpr (sizeof(T) == sizeof(float)) {
    return x;
  } else if constexpr (std::is_integral_v<T>) {
    return hn::PromoteTo(Tag<int32_t>(), x);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return hn::BitCast(Tag<float>(),
                       hn::ShiftLeft<16>(hn::PromoteTo(Tag<uint32_t>(), x)));
  } else if constexpr (kNative) {
    return hn::PromoteTo(Tag<float>(),
                         hn::BitCast(Beside<hwy::float16_t>(), x));
  } else {
    return LaneByLane<float, T>(x);
  }
}

template <typename T>
HWY_INLINE Vector<float> LoadFloats(const T* from, int64_t count) {
  if constexpr (std::is_integral_v<T>) {
    return hn::ConvertTo(Tag<float>(), LoadWidened(from, count));
  } else {
    return LoadWidened(from, count);
  }
}

// Stores the low bits of each lane.
template <typename T>
HWY_INLINE void StoreLow(Vector<uint32_t> x, T* to, int64_t count) {
  using Bits = hwy::UnsignedFromSize<sizeof(T)>;
  StoreSome(hn::TruncateTo(Beside<Bits>(), x), Beside<Bits>(),
            reinterpret_cast<Bits*>(to), count);
}

template <typename T>
void Widen(const void* from, void* to, int64_t count) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int32_t, float>;
  for (int64_t i = 0; i < count; i += kLanes<Wide>) {
    StoreSome(LoadWidened(static_cast<const T*>(from) + i, count - i),
              Tag<Wide>(), static_cast<Wide*>(to) + i, count - i);
  }
}

// Rounds to nearest, ties to even. Highway's own conversion truncates.
HWY_INLINE Vector<uint32_t> BFloat16Bits(Vector<uint32_t> bits) {
  const Tag<uint32_t> d;
  const auto upper = hn::ShiftRight<16>(bits);
  const auto half = hn::Add(hn::And(upper, hn::Set(d, 1)), hn::Set(d, 0x7fff));
  return hn::IfThenElse(
      hn::RebindMask(d, hn::IsNaN(hn::BitCast(Tag<float>(), bits))),
      hn::Or(upper, hn::Set(d, 0x40)), hn::ShiftRight<16>(hn::Add(bits, half)));
}

template <typename T>
void Narrow(const void* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    T* y = static_cast<T*>(to) + i;
    if constexpr (std::is_integral_v<T>) {
      StoreLow(LoadSome(Tag<uint32_t>(), static_cast<const uint32_t*>(from) + i,
                        count - i),
               y, count - i);
    } else {
      const auto x = LoadFloats(static_cast<const float*>(from) + i, count - i);
      const Beside<Stored<T>> d;
      auto* bits = reinterpret_cast<Stored<T>*>(y);
      if constexpr (std::is_same_v<T, BFloat16>) {
        StoreLow(BFloat16Bits(hn::BitCast(Tag<uint32_t>(), x)), y, count - i);
      } else if constexpr (kNative) {
        StoreSome(hn::BitCast(d, hn::DemoteTo(Beside<hwy::float16_t>(), x)), d,
                  bits, count - i);
      } else {
        StoreSome(LaneByLane<T, float>(x), d, bits, count - i);
      }
    }
  }
}

// From float32 to a narrow integer.
template <typename T>
void Saturate(const void* from, void* to, int64_t count) {
  using V = Vector<float>;
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    const V x = LoadFloats(static_cast<const float*>(from) + i, count - i);
    const V within = hn::Min(
        hn::Max(hn::IfThenZeroElse(hn::IsNaN(x), x), Splat<V>(kLeast<T>)),
        Splat<V>(kGreatest<T>));
    StoreLow(
        hn::BitCast(Tag<uint32_t>(), hn::ConvertTo(Tag<int32_t>(), within)),
        static_cast<T*>(to) + i, count - i);
  }
}

template <typename T>
void ToFloat32(const void* from, void* to, int64_t count) {
  constexpr int64_t kStep = kLanes<float>;
  const T* x = static_cast<const T*>(from);
  float* y = static_cast<float*>(to);
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) {
    hn::StoreU(LoadFloats(x + i, kStep), Tag<float>(), y + i);
  }
  if (i < count) {
    StoreSome(LoadFloats(x + i, count - i), Tag<float>(), y + i, count - i);
  }
}

inline void Float32ToInt32(const void* from, void* to, int64_t count) {
  using V = Vector<float>;
  const Tag<int32_t> d;
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    const V x = LoadFloats(static_cast<const float*>(from) + i, count - i);
    const V above =
        hn::Max(hn::IfThenZeroElse(hn::IsNaN(x), x), Splat<V>(-0x1p31));
    const auto fits = hn::Lt(above, Splat<V>(0x1p31));
    StoreSome(hn::IfThenElse(hn::RebindMask(d, fits),
                             hn::ConvertTo(d, hn::IfThenElseZero(fits, above)),
                             hn::Set(d, kGreatest<int32_t>)),
              d, static_cast<int32_t*>(to) + i, count - i);
  }
}

inline void Float32ToFloat64(const void* from, void* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    StoreSome(LoadWide(static_cast<const float*>(from) + i, count - i),
              Tag<double>(), static_cast<double*>(to) + i, count - i);
  }
}

inline void Float64ToFloat32(const void* from, void* to, int64_t count) {
  const auto* x = static_cast<const double*>(from);
  auto* y = static_cast<float*>(to);
  const hn::Rebind<float, Tag<double>> d;
  int64_t i = 0;
  for (; kNative && i + kLanes<double> <= count; i += kLanes<double>) {
    hn::StoreU(hn::DemoteTo(d, hn::LoadU(Tag<double>(), x + i)), d, y + i);
  }
  for (; i < count; ++i) y[i] = static_cast<float>(x[i]);
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_CASTS_INL_H_
