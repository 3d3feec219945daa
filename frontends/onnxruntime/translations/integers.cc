#include "translations/integers.h"

#include <cmath>

namespace mortise::onnx {

bool IsCarriedUnsigned(ElementType type) {
  return type == ElementType::kUInt16 || type == ElementType::kUInt32 ||
         type == ElementType::kUInt64;
}

Expr InSignedOrder(const Expr& x, ElementType type) {
  return IsCarriedUnsigned(type) ? x + -std::ldexp(1, x.dtype().bits - 1) : x;
}

Expr AsNumber(const Expr& x, ElementType type) {
  if (!IsCarriedUnsigned(type) || type == ElementType::kUInt64) return x;
  return InSignedOrder(x, type).Cast(kInt64) +
         std::ldexp(1, x.dtype().bits - 1);
}

Expr Complement(const Expr& x) { return (x.dtype() == kUInt8 ? 255 : -1) - x; }

}  // namespace mortise::onnx
