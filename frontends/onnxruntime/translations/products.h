#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_PRODUCTS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_PRODUCTS_H_

#include "absl/functional/function_ref.h"
#include "translations/expr.h"

namespace mortise::onnx {

// Multiplies as NumPy's matmul does, which takes a vector for a row of `a` or a
// column of `b` and drops that axis again. `multiply` is given only matrices.
Expr ProductAsNumPy(const Expr& a, const Expr& b,
                    absl::FunctionRef<Expr(const Expr&, const Expr&)> multiply);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_PRODUCTS_H_
