// Arithmetic on a 16-bit float is that of float32, rounded once. On an 8-bit or
// 16-bit integer it is that of int32, wrapped around. So the host can run such
// an op on any device that has it in 32 bits, with a Cast on either side.

#ifndef MORTISE_HOST_OPS_WIDENING_H_
#define MORTISE_HOST_OPS_WIDENING_H_

#include <optional>
#include <vector>

#include "ops/definitions.h"

namespace mortise {

// Gives the signature of the same op in 32 bits. There is none if no input is
// narrow, or if the op only moves or makes elements.
std::optional<Signature> Widened(const OpDefinition& definition,
                                 const Signature& narrow);

// Whether the op's expansion and gradient must be computed in 32 bits, because
// their steps would each round a 16-bit float.
bool HasStepsThatRound(const OpDefinition& definition);

// For an op whose narrow form a device lacks: whether to run it in 32 bits.
// That is so if the device `has` it there, or if its expansion would lose
// precision.
absl::StatusOr<bool> ShouldWiden(
    const OpDefinition& definition, const Signature& narrow,
    absl::FunctionRef<absl::StatusOr<bool>(const Signature& wide)> has);

// Casts the inputs to the dtypes of `wide`, runs the op, and casts its outputs
// to the dtypes of `narrow`.
Expansion ThroughWider(Signature wide);

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_WIDENING_H_
