// The C++ type of each dtype.

#ifndef MORTISE_PLUGINS_CPU_ELEMENTS_H_
#define MORTISE_PLUGINS_CPU_ELEMENTS_H_

#include <cstdint>

#include "mortise/sdk/op.h"

namespace mortise::cpu {

// These two round to nearest, ties to even.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;
  uint16_t bits;
};

struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;
  uint16_t bits;
};

// Each of these calls `visit` with a value of the dtype's type.
template <typename Visitor>
auto WithFloat(DType dtype, const Visitor& visit) {
  return dtype == kFloat32 ? visit(float{}) : visit(double{});
}

template <typename Visitor>
auto WithInteger(DType dtype, const Visitor& visit) {
  return dtype == kInt32 ? visit(int32_t{}) : visit(int64_t{});
}

template <typename Visitor>
auto WithNumber(DType dtype, const Visitor& visit) {
  return dtype.code == MORTISE_DTYPE_FLOAT ? WithFloat(dtype, visit)
                                           : WithInteger(dtype, visit);
}

template <typename Visitor>
auto WithAnyFloat(DType dtype, const Visitor& visit) {
  if (dtype == kFloat16) return visit(Float16{});
  return dtype == kBFloat16 ? visit(BFloat16{}) : WithFloat(dtype, visit);
}

// For code that only moves elements: an unsigned integer of the dtype's size.
template <typename Visitor>
auto WithBits(DType dtype, const Visitor& visit) {
  if (dtype.bits == 8) return visit(uint8_t{});
  if (dtype.bits == 16) return visit(uint16_t{});
  return dtype.bits == 32 ? visit(uint32_t{}) : visit(uint64_t{});
}

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_ELEMENTS_H_
