#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_WEIGHTS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_WEIGHTS_H_

#include <unordered_map>

#include "tracing/node.h"
#include "tracing/target.h"

namespace mortise::onnx {

// Copies ONNX Runtime's initializers to the device, each once however many
// groups and bodies use it. It must not outlive the runtime's graphs.
class Weights {
 public:
  explicit Weights(const Target& target) : target_(target) {}

  // A LoadConstant.
  Value Load(const Operand& constant, bool is_shared);

 private:
  const Target& target_;
  std::unordered_map<const void*, Value> by_address_;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_WEIGHTS_H_
