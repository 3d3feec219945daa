// Attention on operands that need not be dense, so that splitting the heads of
// a projection, or joining them again, takes no copy.

#ifndef MORTISE_PLUGINS_CPU_ATTENTION_H_
#define MORTISE_PLUGINS_CPU_ATTENTION_H_

#include "run.h"

namespace mortise::cpu {

// Where the rows of a tensor of [batch, heads, rows, width] lie, in elements
// from the operand's address. Each row is dense.
struct HeadLayout {
  static HeadLayout Dense(const Shape& shape) {
    return {0, shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3]};
  }

  int64_t start;
  int64_t batch, head, row;  // The strides.
};

struct AttentionLayouts {
  HeadLayout q, k, v, y;
};

// `plan` is that of an Attention op of any float dtype, whose output is not
// empty and which has at least one key. The computation takes the op's
// operands.
Computation PlanStridedAttention(const Plan& plan,
                                 const AttentionLayouts& layouts);

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_ATTENTION_H_
