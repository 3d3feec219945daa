#include "tracing/value.h"

namespace mortise::onnx {

Value::Value(Array known)
    : state_(std::make_shared<State>(State{std::move(known), {}, false})) {}

Value::Value(Tensor tensor, bool is_weight) {
  Array typed{tensor.type(), {}};
  state_ = std::make_shared<State>(
      State{std::move(typed), std::move(tensor), is_weight});
}

Value Value::AwaitedWeight(TensorType type) {
  Value value(Array{std::move(type), {}});
  value.state_->is_weight = true;
  return value;
}

}  // namespace mortise::onnx
