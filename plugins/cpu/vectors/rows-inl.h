// The steps of a softmax, of a normalisation and of an interpolation.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_ROWS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_ROWS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_ROWS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_ROWS_INL_H_
#endif

#include "vectors/folds-inl.h"
#include "vectors/functions-inl.h"
#include "vectors/maps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

template <typename T>
double Greatest(const void* terms, int64_t count) {
  constexpr int64_t kStep = kLanes<T>;
  const Tag<T> d;
  const T* x = static_cast<const T*>(terms);
  const auto least = hn::Set(d, kLeast<T>);
  auto even = least;
  auto odd = least;
  int64_t i = 0;
  for (; i + 2 * kStep <= count; i += 2 * kStep) {
    even = hn::Max(even, hn::LoadU(d, x + i));
    odd = hn::Max(odd, hn::LoadU(d, x + i + kStep));
  }
  for (; i < count; i += kStep) {
    even = hn::Max(
        even, Truncated(d, LoadSome(d, x + i, count - i), count - i, least));
  }
  return hn::GetLane(hn::MaxOfLanes(d, hn::Max(even, odd)));
}

template <typename T>
double ExpAndSum(const void* x, double shift, void* y, int64_t count) {
  const Tag<T> d;
  const auto shifts = hn::Set(d, static_cast<T>(shift));
  auto sum = hn::Zero(d);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const auto e = Math<Vector<T>>::Exp(
        hn::Sub(LoadSome(d, static_cast<const T*>(x) + i, count - i), shifts));
    StoreSome(e, d, static_cast<T*>(y) + i, count - i);
    sum = hn::Add(sum, Truncated(d, e, count - i, hn::Zero(d)));
  }
  return Total(sum);
}

// Sets the scores to mask(scaled products, index), and gives the greatest. The
// last vector is filled up with minus infinity.
template <typename T, typename Masking>
HWY_INLINE T MaskScores(const Scores& s, const Masking& mask) {
  const Tag<T> d;
  T* x = static_cast<T*>(s.products);
  const int64_t count = s.count;
  const auto scale = hn::Set(d, static_cast<T>(s.scale));
  const auto least = hn::Set(d, kLeast<T>);
  auto greatest = least;
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    const auto v = mask(hn::Mul(hn::LoadU(d, x + i), scale), i, kLanes<T>);
    hn::StoreU(v, d, x + i);
    greatest = hn::Max(greatest, v);
  }
  if (i < count) {
    const auto own = hn::FirstN(d, count - i);
    const auto products = hn::IfThenElseZero(own, hn::LoadU(d, x + i));
    const auto v = hn::IfThenElse(
        own, mask(hn::Mul(products, scale), i, count - i), least);
    hn::StoreU(v, d, x + i);
    greatest = hn::Max(greatest, v);
  }
  return hn::GetLane(hn::MaxOfLanes(d, greatest));
}

template <typename T>
struct AddingOne {
  HWY_INLINE Vector<T> operator()(Vector<T> v, int64_t, int64_t) const {
    return hn::Add(v, hn::Set(Tag<T>(), term));
  }
  T term;
};

template <typename T>
struct AddingEach {
  HWY_INLINE Vector<T> operator()(Vector<T> v, int64_t i, int64_t count) const {
    return hn::Add(v, LoadSome(Tag<T>(), terms + i, count));
  }
  const T* terms;
};

template <typename T>
struct Hiding {
  HWY_INLINE Vector<T> operator()(Vector<T> v, int64_t i, int64_t count) const {
    const Tag<T> d;
    const auto flags = hn::PromoteTo(
        hn::Rebind<int32_t, Tag<T>>(),
        LoadSome(hn::Rebind<uint8_t, Tag<T>>(), attends + i, count));
    Vector<T> seen;
    if constexpr (sizeof(T) == 4) {
      seen = hn::ConvertTo(d, flags);
    } else {
      seen = hn::PromoteTo(d, flags);
    }
    return hn::IfThenElse(hn::Eq(seen, hn::Zero(d)), hn::Set(d, kLeast<T>), v);
  }
  const uint8_t* attends;
};

template <typename T>
void Weigh(const Scores& s) {
  const Tag<T> d;
  T* x = static_cast<T*>(s.products);
  const int64_t count = s.count;
  const T greatest =
      s.attends ? MaskScores<T>(s, Hiding<T>{s.attends})
      : s.terms
          ? MaskScores<T>(s, AddingEach<T>{static_cast<const T*>(s.terms)})
          : MaskScores<T>(s, AddingOne<T>{static_cast<T>(s.term)});
  // If every key is hidden, each weight comes out as 0. A NaN, which the
  // greatest may have passed over, still shows in the sum.
  const auto shift = hn::Set(d, greatest == kLeast<T> ? 0 : greatest);
  auto sums = hn::Zero(d);
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    const auto e =
        Math<Vector<T>>::ExpOfNegative(hn::Sub(hn::LoadU(d, x + i), shift));
    hn::StoreU(e, d, x + i);
    sums = hn::Add(sums, e);
  }
  const T sum = Total(sums);
  const auto share = hn::Set(d, sum == 0 ? 0 : 1 / sum);
  int64_t i = 0;
  for (; i < count; i += kLanes<T>) {
    hn::StoreU(hn::Mul(hn::LoadU(d, x + i), share), d, x + i);
  }
  if (i < s.padded) std::fill(x + i, x + s.padded, 0);
}

template <typename T>
double SumSquares(const void* terms, double centre, int64_t count) {
  constexpr int64_t kStep = kLanes<double>;
  const Tag<double> d;
  const T* x = static_cast<const T*>(terms);
  const auto centres = hn::Set(d, centre);
  auto even = hn::Zero(d);
  auto odd = even;
  int64_t i = 0;
  for (; i + 2 * kStep <= count; i += 2 * kStep) {
    const auto first = hn::Sub(LoadWide(x + i, kStep), centres);
    const auto second = hn::Sub(LoadWide(x + i + kStep, kStep), centres);
    even = hn::MulAdd(first, first, even);
    odd = hn::MulAdd(second, second, odd);
  }
  double sum = Total(hn::Add(even, odd));
  for (; i < count; ++i) sum += (x[i] - centre) * (x[i] - centre);
  return sum;
}

struct Normalising {
  template <typename V>
  HWY_INLINE V operator()(V x, V mean, V rstd, V scale, V bias) const {
    return hn::MulAdd(hn::Mul(hn::Sub(x, mean), rstd), scale, bias);
  }
};

template <typename T>
void Blend(const void* const* rows, const void* weights, int64_t taps, void* y,
           int64_t count) {
  const Tag<T> d;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    auto sum = hn::Zero(d);
    for (int64_t tap = 0; tap < taps; ++tap) {
      sum = hn::MulAdd(
          LoadSome(d, static_cast<const T*>(rows[tap]) + i, count - i),
          hn::Set(d, static_cast<const T*>(weights)[tap]), sum);
    }
    StoreResult<T>(sum, y, i, count - i);
  }
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_ROWS_INL_H_
