#include "tracing/evaluator.h"

#include <algorithm>

#include "tracing/failure.h"
#include "tracing/folding.h"

namespace mortise::onnx {

Values Evaluator::Execute(const Op& op, const Values& inputs,
                          size_t output_count) {
  if (!std::ranges::all_of(inputs, &Value::operator bool)) {
    Must(Error(MORTISE_INVALID_ARGUMENT, "an input is missing"));
  }
  if (std::optional<Values> folded = Fold(op, inputs)) {
    return *std::move(folded);
  }
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (const Value& input : inputs) tensors.push_back(TensorOf(input));
  Values outputs;
  for (Tensor& output : Must(place_.Execute({}, op, tensors, output_count))) {
    if (IsKnown(outputs.emplace_back(std::move(output)).shape())) continue;
    if (is_trace()) throw Cut{};
    Must(Error(MORTISE_INTERNAL, "the replicas disagree on a shape"));
  }
  return outputs;
}

Array Evaluator::Content(const Value& value) {
  if (value.known()) return *value.known();
  if (value.count() == 0) return Array::Of(value.type());
  if (value.is_weight()) return Target::Read(value.tensor());
  return ContentOfTensor(value);
}

Tensor WeightEvaluator::TensorOf(const Value& value) {
  if (!value.known()) return value.tensor();
  return Must(value.known()->CreateOn({}, place()));
}

}  // namespace mortise::onnx
