// If, Loop and Scan. Each body is a program of its own, which is traced once
// and not at each pass, and whose values stay on the device between passes.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CONTROL_FLOW_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CONTROL_FLOW_H_

#include "tracing/program.h"

namespace mortise::onnx {

bool IsControlFlow(const Node& node);

// Gives what runs the node. Its call must not be in a trace, and must have the
// node's implicit inputs, but for the constants, after the others.
std::function<Values(Call&)> PrepareControlFlow(const Target& target,
                                                const Node& node,
                                                LoadConstant load);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CONTROL_FLOW_H_
