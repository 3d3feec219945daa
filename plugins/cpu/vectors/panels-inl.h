// Packing a block of a product's second factor into the panels that a strip
// reads from end to end.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_PANELS_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_PANELS_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_PANELS_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_PANELS_INL_H_
#endif

#include <algorithm>

#include "vectors/casts-inl.h"
#include "vectors/loops.h"
#include "vectors/strips-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

// Four floats from each of lines 0, 4, 8 and so on, until the vector is full.
template <typename D>
HWY_INLINE hn::Vec<D> LoadQuads(D d, const float* from, int64_t stride) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    const float* upper = from + stride * int64_t{hn::MaxLanes(half)};
    return hn::Combine(d, LoadQuads(half, upper, stride),
                       LoadQuads(half, from, stride));
  }
}

// Makes four rows of a vector each out of as many dense columns.
HWY_INLINE void TransposeQuads(const float* from, int64_t stride, float* to) {
  const Tag<float> d;
  const auto a = LoadQuads(d, from, stride);
  const auto b = LoadQuads(d, from + stride, stride);
  const auto c = LoadQuads(d, from + 2 * stride, stride);
  const auto e = LoadQuads(d, from + 3 * stride, stride);
  const auto front_even = hn::InterleaveLower(d, a, c);
  const auto front_odd = hn::InterleaveLower(d, b, e);
  const auto back_even = hn::InterleaveUpper(d, a, c);
  const auto back_odd = hn::InterleaveUpper(d, b, e);
  hn::StoreU(hn::InterleaveLower(d, front_even, front_odd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, front_even, front_odd), d,
             to + kPanelWidth);
  hn::StoreU(hn::InterleaveLower(d, back_even, back_odd), d,
             to + 2 * kPanelWidth);
  hn::StoreU(hn::InterleaveUpper(d, back_even, back_odd), d,
             to + 3 * kPanelWidth);
}

#endif

// Packs a whole panel from dense columns that are `stride` apart.
inline HWY_NOINLINE void TransposePanel(const float* from, int64_t stride,
                                        int64_t depth, float* panel) {
  int64_t k = 0;
#if HWY_TARGET != HWY_SCALAR
  // Half of the columns at a time, since more than eight lines at a distance of
  // a power of two would push each other out of the first cache.
  for (int64_t j = 0; j < kPanelWidth; j += kLanes<float>) {
    for (k = 0; k + 4 <= depth; k += 4) {
      TransposeQuads(from + j * stride + k, stride,
                     panel + k * kPanelWidth + j);
    }
  }
#endif
  for (; k < depth; ++k) {
    for (int64_t j = 0; j < kPanelWidth; ++j) {
      panel[k * kPanelWidth + j] = from[j * stride + k];
    }
  }
}

// The last vector of a line overlaps the one before it.
inline void CopyBand(const float* from, int64_t stride, int64_t lines,
                     int64_t count, float* to) {
  const Tag<float> d;
  const int64_t last = count - kLanes<float>;
  for (int64_t line = 0; line < lines; ++line) {
    const float* source = from + line * stride;
    float* target = to + line * kBandRows;
    if (last < 0) {
      std::copy_n(source, count, target);
      continue;
    }
#pragma GCC unroll 6
    for (int64_t i = 0; i < kBandRows; i += kLanes<float>) {
      const int64_t at = std::min(i, last);
      hn::StoreU(hn::LoadU(d, source + at), d, target + at);
    }
  }
}

// T is the type of the block's elements.
template <typename T>
class Packer {
 public:
  static void Pack(const Unpacked& given, float* panels) {
    const Unpacked b = given;  // A store might change `given`.
    for (int64_t j = 0; j < b.columns; j += kPanelWidth) {
      float* panel = panels + j * b.depth;
      const T* from = b.grid.Row<T>(0) + j * b.grid.column;
      const int64_t width = std::min(kPanelWidth, b.columns - j);
      if (b.grid.column == 1) {
        FromRows(from, b.grid.row, b.depth, width, panel);
      } else if (b.grid.row == 1) {
        FromColumns(from, b.grid.column, b.depth, width, panel);
      } else {
        FromAnywhere(from, b.grid, b.depth, width, panel);
      }
      if constexpr (std::is_integral_v<T>) {
        if (b.scales) Dequantize(b, j, panel);
      }
    }
  }

 private:
  using D = Tag<float>;
  static constexpr int64_t kStep = kLanes<float>;

  static HWY_INLINE void FromRows(const T* from, int64_t stride, int64_t depth,
                                  int64_t width, float* panel) {
    if (width < kPanelWidth) {
      return FromAnywhere(from, {nullptr, stride, 1}, depth, width, panel);
    }
    for (int64_t k = 0; k < depth; ++k) {
      const T* row = from + k * stride;
      float* to = panel + k * kPanelWidth;
      hn::StoreU(LoadFloats(row, kStep), D(), to);
      hn::StoreU(LoadFloats(row + kStep, kStep), D(), to + kStep);
    }
  }

  static HWY_INLINE void FromColumns(const T* from, int64_t stride,
                                     int64_t depth, int64_t width,
                                     float* panel) {
    if constexpr (std::is_same_v<T, float>) {
      if (width == kPanelWidth)
        return TransposePanel(from, stride, depth, panel);
    }
    constexpr int64_t kDepth = 64;
    float wide[kPanelWidth * kDepth];
    std::fill(wide + width * kDepth, std::end(wide), 0);
    for (int64_t top = 0; top < depth; top += kDepth) {
      const int64_t count = std::min(kDepth, depth - top);
      for (int64_t j = 0; j < width; ++j) {
        for (int64_t k = 0; k < count; k += kStep) {
          hn::StoreU(LoadFloats(from + j * stride + top + k, count - k), D(),
                     wide + j * kDepth + k);
        }
      }
      TransposePanel(wide, kDepth, count, panel + top * kPanelWidth);
    }
  }

  static HWY_NOINLINE void FromAnywhere(const T* from, Grid strides,
                                        int64_t depth, int64_t width,
                                        float* panel) {
    std::fill_n(panel, depth * kPanelWidth, 0);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < width; ++j) {
        panel[k * kPanelWidth + j] =
            static_cast<float>(from[k * strides.row + j * strides.column]);
      }
    }
  }

  // For the panel that starts at column `first`.
  static HWY_INLINE void Dequantize(const Unpacked& b, int64_t first,
                                    float* panel) {
    for (int64_t j = first; j < std::min(first + kPanelWidth, b.columns);
         j += kStep) {
      const auto scale = LoadSome(D(), b.scales + j, b.columns - j);
      const auto zero = b.zero_points
                            ? LoadSome(D(), b.zero_points + j, b.columns - j)
                            : hn::Zero(D());
      for (int64_t k = 0; k < b.depth; ++k) {
        float* at = panel + k * kPanelWidth + (j - first);
        hn::StoreU(hn::Mul(hn::Sub(hn::LoadU(D(), at), zero), scale), D(), at);
      }
    }
  }
};

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_PANELS_INL_H_
