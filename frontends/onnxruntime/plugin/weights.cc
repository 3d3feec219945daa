#include "plugin/weights.h"

#include "plugin/tensors.h"

namespace mortise::onnx {

Value Weights::Load(const Operand& constant, bool is_shared) {
  if (constant.content) return Value(*constant.content);
  const TensorView view(
      Ask<const OrtValue*>(Api().ValueInfo_GetInitializerValue,
                           static_cast<const OrtValueInfo*>(constant.source)));
  const auto found = by_address_.find(view.bytes.data());
  if (found != by_address_.end() && found->second.type() == view.type) {
    return found->second;
  }
  const Place& hardware = target_.hardware();
  Value weight(Must(view.is_packed()
                        ? view.Copy().CreateOn({}, hardware)
                        : hardware.CreateFromBytes({}, view.type, view.bytes)),
               true);
  if (is_shared && !view.is_packed()) by_address_[view.bytes.data()] = weight;
  return weight;
}

}  // namespace mortise::onnx
