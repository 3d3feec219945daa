// What runs the ops of a Call: a trace, or the device itself.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_EVALUATOR_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_EVALUATOR_H_

#include "ops/definitions.h"
#include "tracing/target.h"

namespace mortise::onnx {

// Thrown in a trace by a node that needs what only a run can tell: the content
// of a computed value, or a shape that depends on data. The stage that is being
// traced must end before that node.
struct Cut {};

// For one thread. Its methods throw a Failure or a Cut.
class Evaluator {
 public:
  explicit Evaluator(Place place) : place_(std::move(place)) {}
  virtual ~Evaluator() = default;

  Values Execute(const Op& op, const Values& inputs, size_t output_count);
  Array Content(const Value& value);

  // Gives the value as a tensor on the place where the ops run.
  virtual Tensor TensorOf(const Value& value) = 0;
  virtual bool is_trace() const { return false; }

 protected:
  const Place& place() const { return place_; }

 private:
  // For a value that is neither known nor a weight.
  virtual Array ContentOfTensor(const Value& value) {
    return Target::Read(value.tensor());
  }

  const Place place_;
};

// Runs each op at once on the session's device.
class EagerEvaluator : public Evaluator {
 public:
  explicit EagerEvaluator(const Target& target)
      : Evaluator(target.place()), target_(target) {}

  Tensor TensorOf(const Value& value) override { return target_.Admit(value); }

 private:
  const Target& target_;
};

// Runs each op at once where the weights are kept, to rearrange them.
class WeightEvaluator : public Evaluator {
 public:
  explicit WeightEvaluator(const Target& target)
      : Evaluator(target.hardware()) {}

  Tensor TensorOf(const Value& value) override;
};

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_EVALUATOR_H_
