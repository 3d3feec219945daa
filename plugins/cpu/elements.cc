#include "elements.h"

#include <bit>
#include <cmath>

namespace mortise::cpu {
namespace {

// Drops the last `count` bits, rounding to nearest, ties to even.
uint32_t RoundOff(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + ((bits >> count) & 1)) >> count;
}

// The difference between the exponent biases of float32 and float16.
constexpr uint32_t kRebias = (127 - 15) << 23;

}  // namespace

Float16::Float16(float value) {
  const float size = std::abs(value);
  uint32_t rest;
  if (std::isnan(value)) {
    rest = 0x7e00;
  } else if (size >= 0x1p16F) {
    rest = 0x7c00;
  } else if (size >= 0x1p-14F) {
    rest = RoundOff(std::bit_cast<uint32_t>(size) - kRebias, 13);
  } else {
    // The last bit of one half is worth the least float16, so the sum rounds.
    rest = std::bit_cast<uint32_t>(size + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  }
  bits = static_cast<uint16_t>((std::signbit(value) ? 0x8000 : 0) | rest);
}

Float16::operator float() const {
  const uint32_t rest = bits & 0x7fff;
  const float size = rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                     : rest < 0x7c00
                         ? std::bit_cast<float>((rest << 13) + kRebias)
                         : std::bit_cast<float>((rest << 13) | 0x7f800000);
  return bits & 0x8000 ? -size : size;
}

BFloat16::BFloat16(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  bits = static_cast<uint16_t>(std::isnan(value) ? (wide >> 16) | 0x40
                                                 : RoundOff(wide, 16));
}

BFloat16::operator float() const {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

}  // namespace mortise::cpu
