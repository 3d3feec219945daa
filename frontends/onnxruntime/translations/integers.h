// Arithmetic on the integer types that Mortise has no dtype for. node.h says
// how each is carried.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_INTEGERS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_INTEGERS_H_

#include "translations/expr.h"

namespace mortise::onnx {

// Whether it is uint16, uint32 or uint64, whose bits are in a signed dtype.
bool IsCarriedUnsigned(ElementType type);

// For such a type, flips the highest bit, so that the signed values are in the
// order of the unsigned ones. A second call undoes that. A value of any other
// type stays as it is.
Expr InSignedOrder(const Expr& x, ElementType type);

// Gives a uint16 or a uint32 as the same number in int64. A value of any other
// type stays as it is.
Expr AsNumber(const Expr& x, ElementType type);

// Flips each bit of an integer.
Expr Complement(const Expr& x);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_INTEGERS_H_
