#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_FUSED_NODE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_FUSED_NODE_H_

#include <map>
#include <optional>

#include "plugin/api.h"
#include "plugin/weights.h"
#include "tracing/program.h"

namespace mortise::onnx {

// A group of claimed nodes, which ONNX Runtime runs as one node. Thread-safe.
class FusedNode : public OrtNodeComputeInfo {
 public:
  // `group` has the nodes, and `fused` the inputs and outputs. A constant that
  // is among those inputs is one that the runtime keeps for the whole session.
  // It is borrowed at the first run, when its lasting address is first known.
  // `weights` copies any other.
  FusedNode(std::shared_ptr<const Target> target, const OrtGraph* group,
            const OrtNode* fused, Weights& weights);

 private:
  void BorrowWeights(OrtKernelContext* context) const;
  void Run(OrtKernelContext* context) const;

  const std::shared_ptr<const Target> target_;
  // Only the constructor changes these four. An input is known by its number.
  std::vector<size_t> varying_inputs_;
  std::map<size_t, Value> borrowed_weights_;
  std::vector<Operand> outputs_;
  std::optional<Program> program_;
  mutable Mutex mutex_;
  mutable bool has_borrowed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_FUSED_NODE_H_
