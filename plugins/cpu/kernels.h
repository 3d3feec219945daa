#ifndef MORTISE_PLUGINS_CPU_KERNELS_H_
#define MORTISE_PLUGINS_CPU_KERNELS_H_

#include <functional>
#include <span>

#include "mortise/sdk/device.h"

namespace mortise::cpu {

// An op for one signature, on the addresses of its inputs and of its output.
using Computation = std::function<absl::Status(
    const Context& context, std::span<const void* const> inputs, void* output)>;

// UNIMPLEMENTED for an op, dtype or attribute that is not known.
absl::StatusOr<Computation> Plan(const Signature& signature);

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_KERNELS_H_
