#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_CONVOLUTIONS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_CONVOLUTIONS_H_

#include "translations/use.h"

namespace mortise::onnx {

// Turns ONNX's filter, [a, b, taps...], into Mortise's, [taps..., b, a].
Expr TapsFirst(const Use& u, const Expr& filter);
// Gives the permutation that does so, for a rank of at least 2.
Integers TapsFirstOrder(int64_t rank);

// Convolves as the node's attributes say. The filter has its taps first.
Expr Convolved(const Use& u, const Expr& x, const Expr& filter);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_CONVOLUTIONS_H_
