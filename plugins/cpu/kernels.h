// The kernels. Each does its planning once, and leaves a computation to run.

#ifndef MORTISE_PLUGINS_CPU_KERNELS_H_
#define MORTISE_PLUGINS_CPU_KERNELS_H_

#include "run.h"

namespace mortise::cpu {

// UNIMPLEMENTED for an op, dtype or attribute that no kernel takes.
absl::StatusOr<Computation> PlanKernel(const Plan& plan);

// The status that PlanKernel would give, without the cost of planning.
absl::Status CheckKernel(const Plan& plan);

// Whether the plugin knows the dtype at all.
bool HasKernels(DType dtype);

// The entry of vectors/elementwise-inl.h that serves an op on inputs of that
// dtype, or null.
const MapOp* FindMapOp(const Loops& loops, const Op& op, DType dtype);

// Unless kernels.cc says otherwise, these get no op whose first output is
// empty. Those that it wraps in WithWidening get no narrow dtype.

// elementwise.cc
Computation PlanMap(const Plan& plan, const MapOp& op);
Computation PlanSelect(const Plan& plan);
Computation PlanBiasAdd(const Plan& plan);
Computation PlanQuantization(const Plan& plan);
// The dtype in which that computes, by those of the op's first two inputs.
DType QuantizationDType(DType x, DType scale);
Computation PlanCast(const Plan& plan);
Computation PlanIota(const Plan& plan);

// reductions.cc, cumsum.cc, ranking.cc
Computation PlanReduction(const Plan& plan);
Computation PlanCumSum(const Plan& plan);
Computation PlanArgMax(const Plan& plan);
Computation PlanTopK(const Plan& plan);

// matmul.cc
Computation PlanMatMul(const Plan& plan);
Computation PlanIntegerMatMul(const Plan& plan);
Computation PlanBlockQuantizedMatMul(const Plan& plan);

// softmax.cc, norms.cc, attention.cc
Computation PlanSoftmax(const Plan& plan);
Computation PlanRowNorm(const Plan& plan);
Computation PlanBatchNorm(const Plan& plan);
Computation PlanAttention(const Plan& plan);

// convolution.cc, pooling.cc, resize.cc
Computation PlanConvolution(const Plan& plan);
Computation PlanPool(const Plan& plan);
Computation PlanPoolGradient(const Plan& plan);
Computation PlanResize(const Plan& plan);

// rearranging.cc
Computation PlanFill(const Plan& plan);
Computation PlanTranspose(const Plan& plan);
Computation PlanConcat(const Plan& plan);
Computation PlanSlice(const Plan& plan);
Computation PlanUpdateSlice(const Plan& plan);
Computation PlanBroadcastTo(const Plan& plan);
Computation PlanPad(const Plan& plan);
Computation PlanReverse(const Plan& plan);

// A box of elements, with its strides in an input and in the output.
struct StridedCopy {
  Shape shape, from, to;
  int64_t start;  // Of the box in the output.
};

// Makes the i-th copy from input i. The plan gives only the output's dtype.
Computation PlanStridedCopies(const Plan& plan,
                              std::span<const StridedCopy> copies);

// indexing.cc
Computation PlanGather(const Plan& plan);
Computation PlanRepeat(const Plan& plan);
Computation PlanBooleanMask(const Plan& plan);
Computation PlanInvertPermutation(const Plan& plan);

// scattering.cc
Computation PlanGatherGradient(const Plan& plan);
Computation PlanScatterNd(const Plan& plan);
Computation PlanGatherElements(const Plan& plan);
Computation PlanScatterElements(const Plan& plan);

// random.cc
Computation PlanUniform(const Plan& plan);
Computation PlanUniformInt(const Plan& plan);
Computation PlanNormal(const Plan& plan);
Computation PlanSplit(const Plan& plan);
Computation PlanFoldIn(const Plan& plan);

// variates.cc
Computation PlanMultinomial(const Plan& plan);
Computation PlanGamma(const Plan& plan);
Computation PlanPoisson(const Plan& plan);

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_KERNELS_H_
