// The product of a few rows and a large matrix, as when a model generates a
// token. Its time is that of reading the matrix, so nothing is packed.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_THIN_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_THIN_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_THIN_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_THIN_INL_H_
#endif

#include <algorithm>

#include "vectors/casts-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

// T is the type of b's elements.
template <typename T>
class Thin {
 public:
  static void Multiply(const Product& p) {
    if (p.b.row == 1) {
      const int64_t apart = (p.n + kLines - 1) / kLines;
      for (int64_t j = 0; j < apart; ++j) DotColumns(p, j, apart);
      return;
    }
    const int64_t apart = p.k / kLines;
    for (int64_t k = 0; k < apart; ++k) AddRows<kLines>(p, k, apart);
    for (int64_t k = apart * kLines; k < p.k; ++k) AddRows<1>(p, k, 0);
  }

 private:
  using V = Vector<float>;
  // So many dense lines of b are read side by side. They stay in the first
  // cache for the other rows of a. Each comes from its own part of b, so that
  // the processor sees long streams, which it prefetches best.
  static constexpr int64_t kLines = 8;
  static constexpr int64_t kStep = kLanes<float>;

  static HWY_INLINE float* RowOfC(const Product& p, int64_t i) {
    return static_cast<float*>(p.c) + i * p.c_row;
  }

  static HWY_INLINE float ZeroPoint(const Product& p, int64_t j) {
    return std::is_integral_v<T> && p.zero_points ? p.zero_points[j] : 0;
  }

  static HWY_INLINE V LoadWeights(const T* b, V zero_points) {
    const V weights = LoadFloats(b, kStep);
    return std::is_integral_v<T> ? hn::Sub(weights, zero_points) : weights;
  }

  // Adds to columns j, j + apart and so on of c, for a b whose columns are
  // dense.
  static HWY_INLINE void DotColumns(const Product& p, int64_t j,
                                    int64_t apart) {
    const int64_t depth = p.k;
    const T* b[kLines];
    float zeros[kLines];
    for (int64_t line = 0; line < kLines; ++line) {
      // Columns beyond the last repeat it, and are dropped.
      const int64_t column = std::min(j + line * apart, p.n - 1);
      b[line] = p.b.Row<T>(0) + column * p.b.column;
      zeros[line] = ZeroPoint(p, column);
    }
    for (int64_t i = 0; i < p.m; ++i) {
      const float* a = p.a.Row<float>(i);
      V sums[kLines];
#pragma GCC unroll 8
      for (V& sum : sums) sum = Splat<V>(0);
      int64_t k = 0;
      for (; k + kStep <= depth; k += kStep) {
        const V factor = LoadFloats(a + k, kStep);
#pragma GCC unroll 8
        for (int64_t line = 0; line < kLines; ++line) {
          sums[line] = hn::MulAdd(
              factor,
              LoadWeights(b[line] + k, hn::Set(Tag<float>(), zeros[line])),
              sums[line]);
        }
      }
      float totals[kLines];
#pragma GCC unroll 8
      for (int64_t line = 0; line < kLines; ++line) {
        totals[line] = Total(sums[line]);
      }
      for (int64_t line = 0; line < kLines && j + line * apart < p.n; ++line) {
        float total = totals[line];
        for (int64_t at = k; at < depth; ++at) {
          total += a[at] * (static_cast<float>(b[line][at]) - zeros[line]);
        }
        RowOfC(p, i)[j + line * apart] += total;
      }
    }
  }

  // Adds terms k, k + apart and so on to c, for a b whose rows are dense.
  template <int64_t kCount>
  static HWY_INLINE void AddRows(const Product& p, int64_t k, int64_t apart) {
    const Tag<float> d;
    const int64_t width = p.n;
    const int64_t stride = p.b.row * apart;
    const T* b = p.b.Row<T>(k);
    for (int64_t i = 0; i < p.m; ++i) {
      const float* a = p.a.Row<float>(i) + k;
      float* c = RowOfC(p, i);
      V factors[kCount];
#pragma GCC unroll 8
      for (int64_t line = 0; line < kCount; ++line) {
        factors[line] = hn::Set(d, a[line * apart]);
      }
      int64_t j = 0;
      for (; j + kStep <= width; j += kStep) {
        V sum = hn::Zero(d);
        const V zeros = std::is_integral_v<T> && p.zero_points
                            ? hn::LoadU(d, p.zero_points + j)
                            : sum;
#pragma GCC unroll 8
        for (int64_t line = 0; line < kCount; ++line) {
          sum = hn::MulAdd(factors[line],
                           LoadWeights(b + line * stride + j, zeros), sum);
        }
        hn::StoreU(hn::Add(sum, hn::LoadU(d, c + j)), d, c + j);
      }
      for (; j < width; ++j) {
        float sum = 0;
        for (int64_t line = 0; line < kCount; ++line) {
          sum += a[line * apart] *
                 (static_cast<float>(b[line * stride + j]) - ZeroPoint(p, j));
        }
        c[j] += sum;
      }
    }
  }
};

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_THIN_INL_H_
