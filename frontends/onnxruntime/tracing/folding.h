#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_FOLDING_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_FOLDING_H_

#include <optional>

#include "tracing/value.h"

namespace mortise::onnx {

// Computes an op on the host, if its inputs are all known and its outputs are
// small. Otherwise it gives nothing, as it does if the op refuses the inputs.
//
// The kernels are those of the `reference` plugin, so that arithmetic on shapes
// never waits for the session's device. If that plugin is not installed such
// arithmetic runs on the device, which is slower and as right. Thread-safe.
std::optional<Values> Fold(const Op& op, const Values& inputs);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_FOLDING_H_
