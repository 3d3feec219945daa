// One window of a pool, with the channels in the lanes.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_POOLS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_POOLS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_POOLS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_POOLS_INL_H_
#endif

#include "vectors/lanes-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

// The greatest or the sum over the patch, of the `count` channels at `x`.
template <bool kMax, typename T>
HWY_INLINE Vector<T> FoldPatch(const Patch& patch, const T* x, int64_t count) {
  const Tag<T> d;
  auto folded = hn::Set(d, kMax ? kLeast<T> : 0);
  for (int64_t h = 0; h < patch.height; ++h) {
    for (int64_t w = 0; w < patch.width; ++w) {
      const auto v = LoadSome(d, x + h * patch.row + w * patch.channels, count);
      folded = kMax ? Greater(folded, v) : hn::Add(folded, v);
    }
  }
  return folded;
}

template <typename T>
HWY_INLINE Vector<T> OverArea(Vector<T> v, const Patch& patch) {
  return hn::Div(v,
                 hn::Set(Tag<T>(), static_cast<T>(patch.height * patch.width)));
}

// Pools four vectors of channels, whose folds the processor can overlap.
template <bool kMax, typename T>
HWY_INLINE void PoolFour(const Patch& patch, const T* x, T* y) {
  const Tag<T> d;
  Vector<T> folded[4];
#pragma GCC unroll 4
  for (auto& each : folded) each = hn::Set(d, kMax ? kLeast<T> : 0);
  for (int64_t h = 0; h < patch.height; ++h) {
    for (int64_t w = 0; w < patch.width; ++w) {
      const T* pixel = x + h * patch.row + w * patch.channels;
#pragma GCC unroll 4
      for (int64_t i = 0; i < 4; ++i) {
        const auto v = hn::LoadU(d, pixel + i * kLanes<T>);
        folded[i] = kMax ? Greater(folded[i], v) : hn::Add(folded[i], v);
      }
    }
  }
#pragma GCC unroll 4
  for (int64_t i = 0; i < 4; ++i) {
    hn::StoreU(kMax ? folded[i] : OverArea<T>(folded[i], patch), d,
               y + i * kLanes<T>);
  }
}

template <bool kMax, typename T>
void Pool(const Patch& patch, const void* x, void* y) {
  constexpr int64_t kAtOnce = 4 * kLanes<T>;
  int64_t c = 0;
  for (; c + kAtOnce <= patch.channels; c += kAtOnce) {
    PoolFour<kMax>(patch, static_cast<const T*>(x) + c, static_cast<T*>(y) + c);
  }
  for (; c < patch.channels; c += kLanes<T>) {
    const int64_t count = patch.channels - c;
    const auto v = FoldPatch<kMax>(patch, static_cast<const T*>(x) + c, count);
    StoreSome(kMax ? v : OverArea<T>(v, patch), Tag<T>(),
              static_cast<T*>(y) + c, count);
  }
}

template <bool kMax, typename T>
void Unpool(const Patch& given, const void* x, const void* dy, void* dx) {
  const Tag<T> d;
  const Patch patch = given;  // A store might change `given`, for all we know.
  for (int64_t c = 0; c < patch.channels; c += kLanes<T>) {
    const int64_t count = patch.channels - c;
    auto owed = LoadSome(d, static_cast<const T*>(dy) + c, count);
    auto greatest = hn::Zero(d);
    if constexpr (kMax) {
      greatest = FoldPatch<true>(patch, static_cast<const T*>(x) + c, count);
    } else {
      owed = OverArea<T>(owed, patch);
    }
    for (int64_t h = 0; h < patch.height; ++h) {
      for (int64_t w = 0; w < patch.width; ++w) {
        const int64_t at = h * patch.row + w * patch.channels + c;
        auto share = owed;
        if constexpr (kMax) {
          // The first winner takes all.
          const auto v = LoadSome(d, static_cast<const T*>(x) + at, count);
          const auto wins = hn::Or(hn::Eq(v, greatest), hn::IsNaN(v));
          share = hn::IfThenElseZero(wins, owed);
          owed = hn::IfThenZeroElse(wins, owed);
        }
        T* to = static_cast<T*>(dx) + at;
        StoreSome(hn::Add(LoadSome(d, to, count), share), d, to, count);
      }
    }
  }
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_POOLS_INL_H_
