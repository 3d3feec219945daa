#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_INDEXING_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_INDEXING_H_

#include "translations/expr.h"

namespace mortise::onnx {

// Adds `length` to each negative index, since Mortise's ops refuse those.
Expr FromStart(const Expr& indices, int64_t length);

// Gives `cache` with `rows` written along `axis`, which is not 0. `starts` is
// an int64 vector that says where they go, for each element along axis 0. With
// `wraps`, rows that pass the end go on from the start.
Expr WriteRows(const Expr& cache, const Expr& rows, int64_t axis,
               const Expr& starts, bool wraps = false);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_INDEXING_H_
