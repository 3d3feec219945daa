// Copies ONNX Runtime's nodes into plain data. The `source` of a constant is an
// OrtValueInfo, which lasts only as long as the runtime's graph.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_READING_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_READING_H_

#include "plugin/api.h"
#include "tracing/node.h"

namespace mortise::onnx {

std::vector<const OrtNode*> NodesOf(const OrtGraph* graph);

Node ReadNode(const OrtNode* node);
std::vector<Node> ReadNodes(const OrtGraph* graph);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_READING_H_
