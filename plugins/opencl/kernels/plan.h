// What the host tells a kernel. This file is both C++ and OpenCL C. Shapes and
// the op are data, not macros, so one compilation serves them all.

#ifndef MORTISE_PLUGINS_OPENCL_KERNELS_PLAN_H_
#define MORTISE_PLUGINS_OPENCL_KERNELS_PLAN_H_

#ifndef __cplusplus
typedef long Integer;
#else
#include <cstdint>
namespace mortise::opencl {
using Integer = int64_t;
#endif

enum { kMostAxes = 16, kWalkedOperands = 3 };

// Plan.op, except for an element-wise op, where it is the number of a formula.
enum {
  kSet,
  kCount,  // Fills with each element's own position.
  kRankValues,
  kRankSlices,
  kSum,
  kMean,
  kMax,
  kMin,
  kSumOfExp,  // Of each term less a peak.
  kFindGreatest,
  kFindZero,
  kFindOutside  // Of 0 to its bound less 1.
};

// Plan.from and Plan.to.
enum {
  kAsFloat16,
  kAsBFloat16,
  kAsFloat32,
  kAsFloat64,
  kAsInt32,
  kAsInt64,
  kAsInt8,
  kAsInt16,
  kAsUInt8,
  kAsBool
};

// Leads from a row-major position to an element of each of some operands.
typedef struct {
  Integer rank;  // At least 1.
  Integer size[kMostAxes];
  Integer stride[kWalkedOperands][kMostAxes];
} Walk;

// A kernel does nothing with a plan of all zeros.
typedef struct {
  Integer items;
  Integer op;
  Integer from;   // The dtype that is cast, or that of the indices.
  Integer to;     // The dtype that is cast to.
  Integer bits;   // The value to fill with.
  Integer limit;  // Of the indices.
  Integer step;   // In the first operand, from one index to the next.
  Walk outer;     // Over the results.
  Walk inner;     // Over the terms of one result.

  // Indices come in vectors of `depth`, whose elements each have a bound.
  Integer depth;
  Integer bounds[kMostAxes];

  // A sort goes in rounds, each of which merges pairs of sorted runs in each
  // row of `terms`. A run stands for `run` terms, and holds the best `limit` at
  // most.
  Integer run;
  Integer descends;

  // A reduction goes in rounds. In each, an item reduces every `parts`-th of
  // the `terms` of one result: the input's, or the parts of the round before.
  Integer results;
  Integer terms;
  Integer parts;
  Integer parts_adjoin;  // Else the same parts of different results do.
  Integer is_first;
  Integer all_terms;  // In the first round.
} Plan;

#ifdef __cplusplus
}  // namespace mortise::opencl
#endif

#endif  // MORTISE_PLUGINS_OPENCL_KERNELS_PLAN_H_
