// What ONNX's attention ops share with Microsoft's.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_ATTENTION_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_ATTENTION_H_

#include <optional>

#include "translations/expr.h"

namespace mortise::onnx {

// Turns [batch, tokens, heads * width] into [batch, heads, tokens, width].
Expr SplitHeads(const Expr& x, int64_t heads);
Expr JoinHeads(const Expr& x);

// Rotates pairs of the first elements of each head of x, which is [batch,
// heads, tokens, width]. `cos` and `sin` are [batch or 1, tokens, pairs].
Expr Rotated(const Expr& x, const Expr& cos, const Expr& sin, bool interleaved);

// One attention, whose fields are set before Result is called. The inputs have
// their heads split.
struct Attending {
  // Adds a mask: a bool that holds for each key that is seen, or a bias.
  void Mask(const Expr& more);
  // Hides the keys that are more than `left` before a query's position, or more
  // than `right` after it. A negative bound hides none.
  void Limit(int64_t left, int64_t right);

  // Runs Mortise's Attention, unless there is a `softcap`.
  Expr Result();
  // Computes it step by step, and gives the scores as they are at first, after
  // the cap, after the mask and after the softmax; and then the result.
  Exprs Steps();

  Expr q, k, v;
  // The position among the keys of the first query: an int64 for the whole
  // batch, or one for each of its elements.
  Expr position;
  bool causal = false;
  std::optional<double> scale{};
  double softcap = 0;
  Expr mask{};
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_ATTENTION_H_
