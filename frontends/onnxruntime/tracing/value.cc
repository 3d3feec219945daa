#include "tracing/value.h"

namespace mortise::onnx {

Value::Value(Array known)
    : state_(std::make_shared<State>(State{std::move(known), {}, false})) {}

Value::Value(Tensor tensor, bool is_weight) {
  Array typed{tensor.type(), {}};
  state_ = std::make_shared<State>(
      State{std::move(typed), std::move(tensor), is_weight});
}

}  // namespace mortise::onnx
