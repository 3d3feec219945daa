#include "ops/backward.h"

#include <algorithm>
#include <cassert>

#include "ops/widening.h"

namespace mortise {
namespace {

// The two attributes that a deferred gradient adds after the forward op's own.
// They say which output and which input it is about.
constexpr char kOutput[] = "gradient.output";
constexpr char kInput[] = "gradient.input";

Op ForwardOp(const OpDefinition& forward, const Op& deferred) {
  assert(deferred.attributes.size() >= 2 &&
         deferred.attributes.back().name == kInput);
  return {forward.name,
          {deferred.attributes.begin(), deferred.attributes.end() - 2}};
}

// The inputs are the forward op's inputs, its outputs, and a gradient.
void DeferredRule(const OpDefinition& forward, Inference& in) {
  const std::vector<TensorType>& all = in.signature().inputs;
  const int64_t count = std::ssize(all) - forward.output_count - 1;
  const int64_t output = in.Get<int64_t>(kOutput);
  const int64_t input = in.Get<int64_t>(kInput);
  in.Require(input >= 0 && input < count && output >= 0 &&
                 output < forward.output_count &&
                 (forward.input_count < 0 || forward.input_count == count) &&
                 IsFloat(all[input].dtype) && IsFloat(all.back().dtype),
             "there is no such gradient");
  const auto signature = Infer(forward, ForwardOp(forward, in.signature().op),
                               {all.begin(), all.begin() + count});
  if (!signature.ok()) throw Inference::Refusal{signature.status()};
  in.Require(std::equal(signature->outputs.begin(), signature->outputs.end(),
                        all.begin() + count, MayBeEqual) &&
                 MayBeEqual(all[count + output], all.back()),
             "the outputs or their gradient do not fit the op");
  in.Output(all[input].dtype, all[input].shape);
}

// Rounds the gradient of a 16-bit float once, at the end.
Tensor GradientInFloat32(const OpDefinition& definition, const Backward& b) {
  const auto widened = [&](std::vector<Tensor> tensors) {
    for (Tensor& each : tensors) {
      if (IsShortFloat(each.type().dtype)) {
        each = Term(b.ops, each).Cast(kFloat32);
      }
    }
    return tensors;
  };
  const std::vector<Tensor> x = widened(b.x), y = widened(b.y);
  const Tensor dy = widened({b.dy})[0];
  Backward wide{{b.ops, b.op, x}, y, b.output, dy, b.input};
  const Tensor gradient = definition.gradient(wide);
  if (!gradient.get()) return gradient;
  return Term(b.ops, gradient).Cast(b.In(b.input).dtype());
}

}  // namespace

Term Backward::Unbroadcast(const Term& term) const {
  const Shape own = shape(input);
  const Shape whole = term.shape();
  if (own == whole) return term;
  const int64_t extra = std::ssize(whole) - std::ssize(own);
  Integers axes = Ascending(0, extra);
  for (int64_t axis = extra; axis < std::ssize(whole); ++axis) {
    if (own[axis - extra] != whole[axis]) axes.push_back(axis);
  }
  return term.Reduce("Sum", std::move(axes), false).Reshape(own);
}

absl::StatusOr<Tensor> RunGradient(const Context& context, const Place& place,
                                   const OpDefinition& definition, const Op& op,
                                   const std::vector<Tensor>& x,
                                   const std::vector<Tensor>& y, size_t output,
                                   const Tensor& dy, size_t input) {
  assert(input < x.size() && output < y.size());
  if (!definition.gradient) {
    return Error(MORTISE_UNIMPLEMENTED, "the op has no gradient");
  }
  OpChain ops(context, place);
  const auto run = [&](const Op& settled) {
    Backward backward{{ops, settled, x}, y, output, dy, input};
    try {
      return ops.Finish(IsShortFloat(x[input].type().dtype) &&
                                HasStepsThatRound(definition)
                            ? GradientInFloat32(definition, backward)
                            : definition.gradient(backward));
    } catch (const Term::Failure&) {
      return ops.Finish({});
    }
  };
  if (definition.runner == Runner::kCollective) return run(op);

  std::vector<Tensor> all = x;
  all.insert(all.end(), y.begin(), y.end());
  all.push_back(dy);
  if (std::all_of(all.begin(), all.end(), [](const Tensor& tensor) {
        return IsKnown(tensor.type().shape);
      })) {
    MORTISE_ASSIGN_OR_RETURN(const Signature signature,
                             Infer(definition, op, TypesOf(x)));
    return run(signature.op);
  }
  std::vector<Attribute> attributes = op.attributes;
  attributes.push_back({kOutput, static_cast<int64_t>(output)});
  attributes.push_back({kInput, static_cast<int64_t>(input)});
  return ops.Finish(
      ops(Cat(kDeferredPrefix, op.name), all, std::move(attributes)));
}

OpDefinition DeferredGradient(const OpDefinition& forward) {
  OpDefinition deferred{.name = Cat(kDeferredPrefix, forward.name),
                        .input_count = kOneOrMore,
                        .attributes = forward.attributes,
                        .runner = Runner::kHost};
  for (const char* name : {kOutput, kInput}) {
    deferred.attributes.push_back(
        {{name, int64_t{0}}, AttributeDefinition::kRequired});
  }
  deferred.shape_rule = [&forward](Inference& in) {
    DeferredRule(forward, in);
  };
  deferred.expand = [&forward](OpChain& ops, const Signature& signature,
                               const std::vector<Tensor>& all) {
    const auto outputs = all.end() - 1 - forward.output_count;
    const int64_t input = *signature.op.Find<int64_t>(kInput);
    const Tensor gradient = ops.Take(RunGradient(
        ops.context(), ops.place(), forward, ForwardOp(forward, signature.op),
        {all.begin(), outputs}, {outputs, all.end() - 1},
        *signature.op.Find<int64_t>(kOutput), all.back(), input));
    return std::vector{gradient.get() ? gradient
                                      : ops("FillLike", {all[input]})};
  };
  return deferred;
}

}  // namespace mortise
