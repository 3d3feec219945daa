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

template <typename T>
void Normalise(const Grid* inputs, void* output, int64_t rows,
               int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const Source<Tag<T>> x(inputs[0], row);
    const Source<Tag<T>> mean(inputs[1], row);
    const Source<Tag<T>> rstd(inputs[2], row);
    const Source<Tag<T>> scale(inputs[3], row);
    const Source<Tag<T>> bias(inputs[4], row);
    for (int64_t i = 0; i < columns; i += kLanes<T>) {
      const auto unit =
          hn::Mul(hn::Sub(x.Load(i, columns), mean.Load(i, columns)),
                  rstd.Load(i, columns));
      StoreResult<T>(
          hn::MulAdd(unit, scale.Load(i, columns), bias.Load(i, columns)),
          output, row * columns + i, columns - i);
    }
  }
}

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
