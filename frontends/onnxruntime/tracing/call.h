#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CALL_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CALL_H_

#include <span>
#include <string>
#include <vector>

#include "tracing/node.h"
#include "tracing/value.h"

namespace mortise::onnx {

class Evaluator;

// One use of a node, with inputs of known shapes, as its translation sees it.
//
// An op on known values is computed at once on the host, and gives a known
// value if that is small. Any other op is recorded for the device. So one
// translation serves both the arithmetic on shapes and the model's real work.
//
// A method that cannot go on throws, and the provider catches that. So what a
// translation is given is always valid, and it checks no status. It must catch
// nothing and have no other effects, since it may be started again.
class Call {
 public:
  // `inputs` has no value for an optional input that is left out.
  Call(Evaluator& evaluator, const Node& node, std::span<const Value> inputs)
      : evaluator_(evaluator), node_(node), inputs_(inputs) {}

  const Node& node() const { return node_; }

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t i) const { return i < inputs_.size() && inputs_[i]; }
  // Fails if the input is left out.
  const Value& operator[](size_t i) const;
  Values inputs() const { return {inputs_.begin(), inputs_.end()}; }

  // Runs an op of docs/ops.md. An op whose kernel sizes its output, such as
  // BooleanMask, is allowed: the node then runs by itself, between two graphs.
  Value operator()(std::string op, const Values& inputs,
                   std::vector<Attribute> attributes = {});
  Values Execute(const Op& op, const Values& inputs, size_t output_count);

  // Demands the elements of a value. Use it for what decides a shape or becomes
  // an attribute, and not for data: unless the value is known, the model is
  // traced anew for each content that it takes, and if the value is computed on
  // the device the graph is cut in two here.
  Array Content(const Value& value);
  // The same, for a value of any integer dtype and rank. An int64 is exact.
  Integers IntegersOf(const Value& value);
  // The same, for a value that must have one element.
  int64_t IntegerOf(const Value& value);
  double NumberOf(const Value& value);

  // These make known values, of any size. So does Value's own constructor.
  static Value Scalar(double number, DType dtype);
  static Value Constant(Shape shape, const Integers& elements);  // Of int64.

  // These run no op if it would change nothing.
  Value Reshape(const Value& x, const Shape& shape);
  Value Transpose(const Value& x, const Integers& perm);
  Value BroadcastTo(const Value& x, const Shape& shape);
  Value Cast(const Value& x, DType dtype);

  // Ends the run with INVALID_ARGUMENT. The provider adds the node's name.
  template <typename... Pieces>
  [[noreturn]] void Fail(const Pieces&... pieces) const {
    Stop(Error(MORTISE_INVALID_ARGUMENT, pieces...));
  }
  [[noreturn]] static void Stop(absl::Status status);

 private:
  Evaluator& evaluator_;
  const Node& node_;
  const std::span<const Value> inputs_;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CALL_H_
