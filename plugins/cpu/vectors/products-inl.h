// The plain matrix product, for any number type and any strides.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_PRODUCTS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_PRODUCTS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_PRODUCTS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_PRODUCTS_INL_H_
#endif

#include <algorithm>

#include "vectors/lanes-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

// A panel of b is copied to where it is dense and stays in the first cache.
// Each tile of c is then summed in registers.
template <typename T>
class Multiplier {
 public:
  static void Multiply(const Product& p) {
    HWY_ALIGN T panel[kDepth * kWidth];
    for (int64_t k = 0; k < p.k; k += kDepth) {
      const int64_t depth = std::min(kDepth, p.k - k);
      for (int64_t j = 0; j < p.n; j += kWidth) {
        const int64_t width = std::min(kWidth, p.n - j);
        if (width < kWidth) std::fill_n(panel, depth * kWidth, 0);
        for (int64_t step = 0; step < depth; ++step) {
          const T* b = p.b.Row<T>(k + step) + j * p.b.column;
          for (int64_t at = 0; at < width; ++at) {
            panel[step * kWidth + at] = b[at * p.b.column];
          }
        }
        for (int64_t i = 0; i < p.m; i += kHeight) {
          AddTile(p, panel, i, j, k, width, depth);
        }
      }
    }
  }

 private:
  static constexpr int64_t kHeight = 4;
  static constexpr int64_t kWidth = 2 * kLanes<T>;
  static constexpr int64_t kDepth = 192;

  static HWY_INLINE Vector<T> MulAdd(Vector<T> a, Vector<T> b, Vector<T> sum) {
    if constexpr (std::is_integral_v<T>) {
      return hn::Add(hn::Mul(a, b), sum);
    } else {
      return hn::MulAdd(a, b, sum);
    }
  }

  static HWY_INLINE void AddTile(const Product& p, const T* panel, int64_t i,
                                 int64_t j, int64_t k, int64_t width,
                                 int64_t depth) {
    const Tag<T> d;
    const T* a[kHeight];
    Vector<T> left[kHeight];
    Vector<T> right[kHeight];
#pragma GCC unroll 4
    for (int64_t row = 0; row < kHeight; ++row) {
      // Rows beyond the last repeat it, and are dropped.
      a[row] = p.a.Row<T>(std::min(i + row, p.m - 1)) + k * p.a.column;
      left[row] = right[row] = hn::Zero(d);
    }
    for (int64_t step = 0; step < depth; ++step) {
      const auto b_left = hn::Load(d, panel + step * kWidth);
      const auto b_right = hn::Load(d, panel + step * kWidth + kLanes<T>);
#pragma GCC unroll 4
      for (int64_t row = 0; row < kHeight; ++row) {
        const auto factor = hn::Set(d, a[row][step * p.a.column]);
        left[row] = MulAdd(factor, b_left, left[row]);
        right[row] = MulAdd(factor, b_right, right[row]);
      }
    }
    HWY_ALIGN T tile[kHeight * kWidth];
#pragma GCC unroll 4
    for (int64_t row = 0; row < kHeight; ++row) {
      hn::Store(left[row], d, tile + row * kWidth);
      hn::Store(right[row], d, tile + row * kWidth + kLanes<T>);
    }
    for (int64_t row = 0; row < std::min(kHeight, p.m - i); ++row) {
      T* c = static_cast<T*>(p.c) + (i + row) * p.c_row + j * p.c_column;
      for (int64_t at = 0; at < width; ++at) {
        c[at * p.c_column] += tile[row * kWidth + at];
      }
    }
  }
};

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_PRODUCTS_INL_H_
