#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_QUANTISATION_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_QUANTISATION_H_

#include "translations/use.h"

namespace mortise::onnx {

// Gives the zero point that is an input, as a scalar if it has one element. If
// it is left out, that is a 0 of `dtype`.
Expr ZeroPoint(const Use& u, size_t input, DType dtype);

// Quantises x to uint8 over its own range, and gives the result, the scale and
// the zero point.
Exprs QuantisedDynamically(const Expr& x);

// Gives numbers of `bits` bits, which are packed into the bytes along the last
// axis from the low end, as a byte each.
Expr Unpacked(const Expr& bytes, int64_t bits);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_QUANTISATION_H_
