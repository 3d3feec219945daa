// The transposition of a block of 32-bit elements.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_TRANSPOSES_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_TRANSPOSES_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_TRANSPOSES_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_TRANSPOSES_INL_H_
#endif

#include <algorithm>

#include "vectors/lanes-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR

inline constexpr TransposeLoop kTranspose32 = nullptr;

#else

// Moves a square of four by four.
HWY_INLINE void TransposeSquare(const uint32_t* from, int64_t from_stride,
                                uint32_t* to, int64_t to_stride) {
  const hn::FixedTag<uint32_t, 4> d;
  const auto a = hn::LoadU(d, from);
  const auto b = hn::LoadU(d, from + from_stride);
  const auto c = hn::LoadU(d, from + 2 * from_stride);
  const auto e = hn::LoadU(d, from + 3 * from_stride);
  const auto front_even = hn::InterleaveLower(d, a, c);
  const auto front_odd = hn::InterleaveLower(d, b, e);
  const auto back_even = hn::InterleaveUpper(d, a, c);
  const auto back_odd = hn::InterleaveUpper(d, b, e);
  hn::StoreU(hn::InterleaveLower(d, front_even, front_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, front_even, front_odd), d, to + to_stride);
  hn::StoreU(hn::InterleaveLower(d, back_even, back_odd), d,
             to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(d, back_even, back_odd), d,
             to + 3 * to_stride);
}

// At a ragged edge, the last square overlaps the one before it. Sixteen columns
// at a time fill a whole line of the cache in each row.
inline void Transpose32(const uint32_t* from, int64_t from_stride, uint32_t* to,
                        int64_t to_stride, int64_t rows, int64_t columns) {
  for (int64_t left = 0; left < columns; left += 16) {
    for (int64_t top = 0; top < rows; top += 4) {
      const int64_t i = std::min(top, rows - 4);
      for (int64_t at = left; at < std::min(left + 16, columns); at += 4) {
        const int64_t j = std::min(at, columns - 4);
        TransposeSquare(from + j * from_stride + i, from_stride,
                        to + i * to_stride + j, to_stride);
      }
    }
  }
}

inline constexpr TransposeLoop kTranspose32 = Transpose32;

#endif

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_TRANSPOSES_INL_H_
