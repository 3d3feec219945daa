// Rows of BlockQuantizedMatMul's weights.

// Highway includes this once for each target.
#if defined(MORTISE_PLUGINS_CPU_VECTORS_PACKED_INL_H_) == \
    defined(HWY_TARGET_TOGGLE)
#ifdef MORTISE_PLUGINS_CPU_VECTORS_PACKED_INL_H_
#undef MORTISE_PLUGINS_CPU_VECTORS_PACKED_INL_H_
#else
#define MORTISE_PLUGINS_CPU_VECTORS_PACKED_INL_H_
#endif

#include <algorithm>

#include "vectors/lanes-inl.h"
#include "vectors/loops.h"

HWY_BEFORE_NAMESPACE();
namespace mortise::cpu::HWY_NAMESPACE {

// Weights of kBits bits, in bytes of type Byte.
template <int kBits, typename Byte>
class Packed {
 public:
  static void Unpack(const PackedRow& given, float* weights) {
    const PackedRow row = given;  // A store might change `given`.
    for (int64_t block = 0, at = 0; at < row.count; ++block) {
      const int64_t end = std::min(at + row.block, row.count);
      const V zero = hn::Set(D(), row.zero_points[block]);
      const V scale = hn::Set(D(), row.scales[block]);
      for (; kStep > 1 && at + kStep <= end; at += kStep) {
        hn::StoreU(Weights(row.bytes, at, zero, scale), D(), weights + at);
      }
      for (; at < end; ++at) weights[at] = Weight(row, block, at);
    }
  }

  static float Dot(const PackedRow& row, const float* x) {
    V sum = hn::Zero(D());
    int64_t block = 0;
    int64_t at = 0;
    // The usual blocks are whole runs. Each run has a sum of its own, so that
    // the processor can overlap them.
    if (kStep > 1 && row.block % kRun == 0) {
      for (; at + row.block <= row.count; ++block) {
        const V zero = hn::Set(D(), row.zero_points[block]);
        const V scale = hn::Set(D(), row.scales[block]);
        const int64_t end = at + row.block;
        do {
          const uint8_t* bytes = row.bytes + (at >> (kBits == 4 ? 1 : 0));
          V part = hn::Zero(D());
#pragma GCC unroll 8
          for (int64_t i = 0; i < kRun; i += kStep) {
            part = hn::MulAdd(Weights(bytes, i, zero, scale),
                              hn::LoadU(D(), x + at + i), part);
          }
          sum = hn::Add(sum, part);
          at += kRun;
        } while (at < end);
      }
    }
    float rest = 0;
    for (; at < row.count; ++block) {
      const int64_t end = std::min(at + row.block, row.count);
      const V zero = hn::Set(D(), row.zero_points[block]);
      const V scale = hn::Set(D(), row.scales[block]);
      for (; kStep > 1 && at + kStep <= end; at += kStep) {
        sum = hn::MulAdd(Weights(row.bytes, at, zero, scale),
                         hn::LoadU(D(), x + at), sum);
      }
      for (; at < end; ++at) rest += Weight(row, block, at) * x[at];
    }
    return Total(sum) + rest;
  }

 private:
  // The nibbles of one vector come from one 32-bit word.
  using D = hn::CappedTag<float, 8>;
  using V = hn::Vec<D>;
  static constexpr int64_t kStep = hn::MaxLanes(D());
  static constexpr int64_t kRun = 32;  // Weights.

  static HWY_INLINE float Weight(const PackedRow& row, int64_t block,
                                 int64_t at) {
    const int whole = kBits == 4 ? row.bytes[at / 2] >> (at % 2 * 4) & 15
                                 : static_cast<Byte>(row.bytes[at]);
    return (static_cast<float>(whole) - row.zero_points[block]) *
           row.scales[block];
  }

  // With 4 bits, `at` is even.
  static HWY_INLINE V Weights(const uint8_t* bytes, int64_t at, V zero,
                              V scale) {
    const hn::RebindToSigned<D> words;
    hn::Vec<decltype(words)> whole;
    if constexpr (kBits == 4) {
      const hn::RebindToUnsigned<D> bits;
      alignas(32) static constexpr uint32_t kShifts[] = {0,  4,  8,  12,
                                                         16, 20, 24, 28};
      uint32_t word = 0;
      std::memcpy(&word, bytes + (at >> 1), kStep / 2);
      const auto shifted =
          hn::Shr(hn::Set(bits, word), hn::Load(bits, kShifts));
      whole = hn::BitCast(words, hn::And(shifted, hn::Set(bits, 15)));
    } else {
      whole = hn::PromoteTo(
          words, hn::LoadU(hn::Rebind<Byte, D>(),
                           reinterpret_cast<const Byte*>(bytes) + at));
    }
    return hn::Mul(hn::Sub(hn::ConvertTo(D(), whole), zero), scale);
  }
};

}  // namespace mortise::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MORTISE_PLUGINS_CPU_VECTORS_PACKED_INL_H_
