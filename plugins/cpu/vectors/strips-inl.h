// The inner loop of the float32 product. It keeps a few rows of two vectors of
// sums in registers, and applies the epilogue to them there.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_STRIPS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_STRIPS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_STRIPS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_STRIPS_INL_H_
#endif

#include <algorithm>

#include "vectors/lanes-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

inline constexpr int64_t kPanelWidth = 2 * kLanes<float>;

// sum += a * b, in the register that the sum is in. Given the choice, GCC moves
// the sums from register to register, which costs a tenth of the speed.
HWY_INLINE void AddProduct(Vector<float> a, Vector<float> b,
                           Vector<float>& sum) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2 && defined(__OPTIMIZE__)
  asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// GCC makes a prefetch for reading of __builtin_prefetch(address, 1) on these
// targets, after which a line that another core has must be asked for again.
HWY_INLINE void FetchToWrite(const float* address) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  asm volatile("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

HWY_INLINE Vector<float> Rectified(Vector<float> x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(Tag<float>())), x);
}

// See Loops::finish_sums.
inline HWY_NOINLINE void FinishSums(const StripEnd& given, int64_t first,
                                    const float* sums, int64_t stride) {
  const Tag<float> d;
  const StripEnd s = given;  // A store might change `given`.
  for (int64_t row = 0; row < s.rows; ++row) {
    const float* from = sums + row * stride;
    const int64_t at = row * s.c_row;
    int64_t j = first;
    for (; j + kLanes<float> <= s.columns; j += kLanes<float>) {
      auto v = hn::LoadU(d, from + (j - first));
      if (s.scale) v = hn::Mul(v, hn::LoadU(d, s.scale + j));
      if (s.bias) v = hn::Add(v, hn::LoadU(d, s.bias + j));
      if (s.addend) v = hn::Add(v, hn::LoadU(d, s.addend + at + j));
      hn::StoreU(s.relu ? Rectified(v) : v, d, s.c + at + j);
    }
    for (; j < s.columns; ++j) {
      float sum = from[j - first];
      if (s.scale) sum *= s.scale[j];
      if (s.bias) sum += s.bias[j];
      if (s.addend) sum += s.addend[at + j];
      s.c[at + j] = s.relu && sum < 0 ? 0 : sum;
    }
  }
}

// If kPacks is set, it reads b where that lies, and leaves it in the panels.
template <int64_t kRows, bool kPacks>
class StripSummer {
 public:
  static void Sum(const Strip& s) {
    Lookahead ahead = *s.ahead;
    float* panel = s.panels;
    for (int64_t j = 0; j < s.columns; j += kPanelWidth) {
      Sums sums;
#pragma GCC unroll 6
      for (int64_t row = 0; row < kRows; ++row) {
        sums.left[row] = sums.right[row] = hn::Zero(D());
      }
      FetchEnd(s, j);
      int64_t fetches = std::min(ahead.pace, ahead.lines);
      ahead.lines -= fetches;
      Position position{0, panel, kPacks ? s.unpacked + j : nullptr};
      for (int64_t run = 0; run < s.runs; ++run) {
        const float* a[kRows];
#pragma GCC unroll 6
        for (int64_t row = 0; row < kRows; ++row) {
          a[row] = s.a[run * kStripRows + row];
        }
        const Steps steps{s.a_column, s.b_row};
        // Each panel prefetches one row of the next strip.
        const uintptr_t next =
            reinterpret_cast<uintptr_t>(
                s.a[run * kStripRows + std::min(j / kPanelWidth, kRows - 1)]) +
            s.a_ahead * sizeof(float);
        position.a = 0;
        for (int64_t rounds = s.depth / 4; rounds > 0; --rounds) {
          if (--fetches >= 0) ahead.FetchLine();
          __builtin_prefetch(
              reinterpret_cast<const void*>(next + position.a * sizeof(float)),
              0, 2);
#pragma GCC unroll 4
          for (int term = 0; term < 4; ++term) {
            AddTerm(a, steps, position, sums);
          }
        }
        for (int64_t rest = s.depth % 4; rest > 0; --rest) {
          AddTerm(a, steps, position, sums);
        }
      }
      panel = position.panel;
      if (s.resumes) Resume(s.sums + j * kStripRows, sums);
      if (!s.finishes) {
        Store(sums, s.sums + j * kStripRows);
      } else if (HWY_LIKELY(j + kPanelWidth <= s.columns)) {
        FinishColumn(s, j, sums.left);
        FinishColumn(s, j + kStep, sums.right);
      } else {
        FinishRagged(s, j, sums);
      }
    }
    *s.ahead = ahead;
  }

 private:
  using D = Tag<float>;
  using V = Vector<float>;
  static constexpr int64_t kStep = kLanes<float>;

  struct Sums {
    V left[kRows], right[kRows];
  };
  struct Steps {
    int64_t a, unpacked;
  };
  struct Position {
    int64_t a;  // The index in each row.
    float* panel;
    const float* unpacked;
  };

  static HWY_INLINE void AddTerm(const float* const* a, const Steps& steps,
                                 Position& at, Sums& sums) {
    const float* b = kPacks ? at.unpacked : at.panel;
    const V left = hn::LoadU(D(), b);
    const V right = hn::LoadU(D(), b + kStep);
    if constexpr (kPacks) {
      hn::StoreU(left, D(), at.panel);
      hn::StoreU(right, D(), at.panel + kStep);
      at.unpacked += steps.unpacked;
    }
#pragma GCC unroll 6
    for (int64_t row = 0; row < kRows; ++row) {
      const V factor = hn::Set(D(), a[row][at.a]);
      AddProduct(factor, left, sums.left[row]);
      AddProduct(factor, right, sums.right[row]);
    }
    at.panel += kPanelWidth;
    at.a += steps.a;
    // Left to itself, the compiler keeps a pointer for each row and unrolled
    // term, and runs out of registers.
    asm("" : "+r"(at.a));
  }

  // Prefetches what the end of a panel's sum will touch.
  static HWY_INLINE void FetchEnd(const Strip& s, int64_t j) {
    const float* c = s.finishes ? s.c + j : s.sums + j * kStripRows;
    const int64_t stride = s.finishes ? s.c_row : kPanelWidth;
    const float* addend = s.finishes && s.addend ? s.addend + j : c;
#pragma GCC unroll 6
    for (int64_t row = 0; row < kRows; ++row) {
      FetchToWrite(c + row * stride);
      __builtin_prefetch(addend + row * stride);
    }
  }

  static HWY_INLINE void Resume(const float* tile, Sums& sums) {
#pragma GCC unroll 6
    for (int64_t row = 0; row < kRows; ++row) {
      const float* from = tile + row * kPanelWidth;
      sums.left[row] = hn::Add(sums.left[row], hn::LoadU(D(), from));
      sums.right[row] = hn::Add(sums.right[row], hn::LoadU(D(), from + kStep));
    }
  }

  static HWY_INLINE void Store(const Sums& sums, float* tile) {
#pragma GCC unroll 6
    for (int64_t row = 0; row < kRows; ++row) {
      hn::StoreU(sums.left[row], D(), tile + row * kPanelWidth);
      hn::StoreU(sums.right[row], D(), tile + row * kPanelWidth + kStep);
    }
  }

  // Applies the epilogue to one vector of each row, at column j.
  static HWY_INLINE void FinishColumn(const Strip& s, int64_t j, V* sums) {
    if (s.scale) {
      const V scale = hn::LoadU(D(), s.scale + j);
#pragma GCC unroll 6
      for (int64_t i = 0; i < kRows; ++i) sums[i] = hn::Mul(sums[i], scale);
    }
    if (s.bias) {
      const V bias = hn::LoadU(D(), s.bias + j);
#pragma GCC unroll 6
      for (int64_t i = 0; i < kRows; ++i) sums[i] = hn::Add(sums[i], bias);
    }
    const int64_t stride = s.c_row;
    if (const float* addend = s.addend) {
#pragma GCC unroll 6
      for (int64_t i = 0; i < kRows; ++i) {
        sums[i] = hn::Add(sums[i], hn::LoadU(D(), addend + i * stride + j));
      }
    }
    if (s.relu) {
#pragma GCC unroll 6
      for (int64_t i = 0; i < kRows; ++i) sums[i] = Rectified(sums[i]);
    }
    float* c = s.c + j;
#pragma GCC unroll 6
    for (int64_t i = 0; i < kRows; ++i)
      hn::StoreU(sums[i], D(), c + i * stride);
  }

  static HWY_INLINE void FinishRagged(const Strip& s, int64_t j,
                                      const Sums& sums) {
    float tile[kRows * kPanelWidth];
    Store(sums, tile);
    FinishSums(s, j, tile, kPanelWidth);
  }
};

inline void SumStrip(const Strip& strip) {
  static_assert(kStripRows == 6);
  static constexpr void (*kByRows[])(const Strip&) = {
      StripSummer<1, false>::Sum, StripSummer<2, false>::Sum,
      StripSummer<3, false>::Sum, StripSummer<4, false>::Sum,
      StripSummer<5, false>::Sum, StripSummer<6, false>::Sum};
  if (strip.unpacked) return StripSummer<6, true>::Sum(strip);
  kByRows[strip.rows - 1](strip);
}

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_STRIPS_INL_H_
