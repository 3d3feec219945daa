// The loops that make one value of many.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_FOLDS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_FOLDS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_FOLDS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_FOLDS_INL_H_
#endif

#include <algorithm>
#include <cmath>

#include "vectors/lanes-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

template <typename Wide>
struct Summing {
  static constexpr Wide kStart = 0;
  static HWY_INLINE Vector<Wide> Vectors(Vector<Wide> a, Vector<Wide> b) {
    const Tag<Wrapping<Wide>> d;
    return hn::BitCast(Tag<Wide>(),
                       hn::Add(hn::BitCast(d, a), hn::BitCast(d, b)));
  }
  static HWY_INLINE Wide Scalars(Wrapping<Wide> a, Wrapping<Wide> b) {
    return static_cast<Wide>(a + b);
  }
};

template <typename Wide>
struct Multiplying {
  static constexpr Wide kStart = 1;
  static HWY_INLINE Vector<Wide> Vectors(Vector<Wide> a, Vector<Wide> b) {
    const Tag<Wrapping<Wide>> d;
    return hn::BitCast(Tag<Wide>(),
                       hn::Mul(hn::BitCast(d, a), hn::BitCast(d, b)));
  }
  static HWY_INLINE Wide Scalars(Wrapping<Wide> a, Wrapping<Wide> b) {
    return static_cast<Wide>(a * b);
  }
};

template <typename Wide>
struct Minimising {
  static constexpr Wide kStart = kGreatest<Wide>;
  static HWY_INLINE Vector<Wide> Vectors(Vector<Wide> a, Vector<Wide> b) {
    return Lesser(a, b);
  }
  static HWY_INLINE Wide Scalars(Wide a, Wide b) {
    return b < a || std::isnan(b) ? b : a;
  }
};

template <typename Wide>
struct Maximising {
  static constexpr Wide kStart = kLeast<Wide>;
  static HWY_INLINE Vector<Wide> Vectors(Vector<Wide> a, Vector<Wide> b) {
    return Greater(a, b);
  }
  static HWY_INLINE Wide Scalars(Wide a, Wide b) {
    return a < b || std::isnan(b) ? b : a;
  }
};

template <typename T>
HWY_INLINE Vector<WideOf<T>> LoadWide(const T* from, int64_t count) {
  const Tag<WideOf<T>> d;
  const auto lanes = LoadSome(hn::Rebind<T, decltype(d)>(), from, count);
  if constexpr (sizeof(T) == sizeof(WideOf<T>)) {
    return lanes;
  } else {
    return hn::PromoteTo(d, lanes);
  }
}

template <typename Fold, typename T>
void FoldRows(const void* x, int64_t count, int64_t length, void* results) {
  using Wide = WideOf<T>;
  constexpr int64_t kStep = kLanes<Wide>;
  const Tag<Wide> d;
  for (int64_t row = 0; row < count; ++row) {
    const T* terms = static_cast<const T*>(x) + row * length;
    Wide result = Fold::kStart;
    int64_t i = 0;
    if (length >= 2 * kStep) {
      auto even = hn::Set(d, Fold::kStart);
      auto odd = even;
      for (; i + 2 * kStep <= length; i += 2 * kStep) {
        even = Fold::Vectors(even, LoadWide(terms + i, kStep));
        odd = Fold::Vectors(odd, LoadWide(terms + i + kStep, kStep));
      }
      Wide lanes[kStep];
      hn::StoreU(Fold::Vectors(even, odd), d, lanes);
      for (const Wide lane : lanes) result = Fold::Scalars(result, lane);
    }
    for (; i < length; ++i) result = Fold::Scalars(result, terms[i]);
    static_cast<Wide*>(results)[row] = result;
  }
}

template <typename Fold, typename T>
void FoldColumns(const void* x, int64_t count, int64_t length, int64_t stride,
                 void* results) {
  using Wide = WideOf<T>;
  // As many rows at once as the processor can prefetch side by side.
  constexpr int64_t kBand = 8;
  const Tag<Wide> d;
  for (int64_t top = 0; top < length; top += kBand) {
    const int64_t bottom = std::min(top + kBand, length);
    for (int64_t i = 0; i < count; i += kLanes<Wide>) {
      Wide* result = static_cast<Wide*>(results) + i;
      auto folded =
          top == 0 ? hn::Set(d, Fold::kStart) : LoadSome(d, result, count - i);
      for (int64_t row = top; row < bottom; ++row) {
        folded = Fold::Vectors(
            folded,
            LoadWide(static_cast<const T*>(x) + row * stride + i, count - i));
      }
      StoreSome(folded, d, result, count - i);
    }
  }
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_FOLDS_INL_H_
