// Between ONNX Runtime's tensors, which are in the host's memory, and values.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_TENSORS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_TENSORS_H_

#include "plugin/api.h"
#include "tracing/node.h"
#include "tracing/value.h"

namespace mortise::onnx {

Shape DimensionsOf(const OrtTensorTypeAndShapeInfo* info);

// One of the runtime's tensors, for as long as that lasts.
struct TensorView {
  // It fails if the element type has no CarryingDType.
  explicit TensorView(const OrtValue* tensor);

  // Whether it has two elements in a byte, unlike a tensor of `type`.
  bool is_packed() const;
  Array Copy() const;

  ElementType element_type;
  TensorType type;
  std::string_view bytes;
};

// Fills output `index` of a fused node, whose element type is `type`.
void GiveOutput(OrtKernelContext* context, size_t index, ElementType type,
                const Value& value);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_PLUGIN_TENSORS_H_
