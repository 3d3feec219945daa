// The reference's kernels. The definitions in host/ops say what each must do.
// A kernel may rely on its op's shape rule having passed.

#ifndef MORTISE_PLUGINS_REFERENCE_KERNELS_H_
#define MORTISE_PLUGINS_REFERENCE_KERNELS_H_

#include <string_view>
#include <vector>

#include "mortise/sdk/device.h"
#include "view.h"

namespace mortise::reference {

// One run of a kernel.
struct Run {
  template <typename T>
  const T& Get(std::string_view attribute) const {
    return *signature.op.Find<T>(attribute);
  }

  // Gives the one output of an op that leaves its shape to the kernel.
  absl::StatusOr<View> AllocateOutput(const Shape& shape) const;

  const Context& context;
  const Signature& signature;
  LaunchAllocator& allocator;
  std::vector<View> x{};  // The inputs.
  std::vector<View> y{};  // The outputs of known shape.
};

using Computation = absl::Status (*)(const Run& run);

struct NamedKernel {
  std::string_view op;
  Computation compute;
};
using Kernels = std::vector<NamedKernel>;

// Chooses by the dtype of the first input.
template <Computation ForFloats, Computation ForIntegers>
absl::Status Either(const Run& run) {
  return run.x[0].is_float() ? ForFloats(run) : ForIntegers(run);
}

Kernels ElementwiseKernels();
Kernels ReductionKernels();
Kernels ProductKernels();
Kernels LayerKernels();
Kernels AttentionKernels();
Kernels NormalisationKernels();
Kernels ConvolutionKernels();
Kernels PoolKernels();
Kernels ResizingKernels();
Kernels RearrangingKernels();
Kernels IndexingKernels();
Kernels RandomKernels();

}  // namespace mortise::reference

#endif  // MORTISE_PLUGINS_REFERENCE_KERNELS_H_
