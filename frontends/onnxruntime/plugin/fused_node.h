#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_FUSED_NODE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_FUSED_NODE_H_

#include "plugin/api.h"
#include "tracing/program.h"

namespace mortise::onnx {

// A group of claimed nodes, which ONNX Runtime runs as one node. Thread-safe.
class FusedNode : public OrtNodeComputeInfo {
 public:
  // `group` has the nodes, and `fused` the inputs and outputs.
  FusedNode(std::shared_ptr<const Target> target, const OrtGraph* group,
            const OrtNode* fused, LoadConstant load);

 private:
  FusedNode(std::shared_ptr<const Target> target, Graph graph,
            LoadConstant load);

  void Run(OrtKernelContext* context) const;

  const std::shared_ptr<const Target> target_;
  const std::vector<Operand> outputs_;
  const Program program_;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_FUSED_NODE_H_
