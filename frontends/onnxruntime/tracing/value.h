#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_VALUE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_VALUE_H_

#include <memory>

#include "ops/array.h"

namespace mortise::onnx {

// What flows between ops while a model is translated. It is either known, with
// its elements on the host, or a tensor. Every dimension of its shape is known.
// It is cheap to copy, and never changes but by Bind.
class Value {
 public:
  // No value, as for an optional output that is not wanted. It has no type.
  Value() = default;
  explicit Value(Array known);
  // `is_weight` says that it is on the device, and the same in every run.
  explicit Value(Tensor tensor, bool is_weight = false);

  // A weight whose tensor is not there yet. Until Bind has given it one, of the
  // same type, the value may only be copied and asked for its type.
  static Value AwaitedWeight(TensorType type);
  void Bind(Tensor tensor) const { state_->tensor = std::move(tensor); }

  explicit operator bool() const { return state_ != nullptr; }

  const TensorType& type() const { return state_->array.type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int64_t rank() const { return std::ssize(shape()); }
  int64_t count() const { return ElementCount(shape()); }

  // The elements if they are known, or else null. This suits a short cut that
  // a translation can do without; Call::Content always gives them.
  const Array* known() const {
    return state_->is_weight || state_->tensor.get() ? nullptr : &state_->array;
  }
  // Null if it is known.
  const Tensor& tensor() const { return state_->tensor; }
  bool is_weight() const { return state_->is_weight; }

  // The same for copies of one value, while any of them lasts.
  const void* identity() const { return state_.get(); }

 private:
  struct State {
    Array array;  // It has no bytes if there is a tensor.
    Tensor tensor;
    bool is_weight;
  };

  std::shared_ptr<State> state_;
};

using Values = std::vector<Value>;

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_VALUE_H_
