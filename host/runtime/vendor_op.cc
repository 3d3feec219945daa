#include "runtime/vendor_op.h"

#include "internal/conversions.h"
#include "internal/tensor_arrays.h"
#include "ops/backward.h"
#include "runtime/place.h"

namespace mortise::host {
namespace {

// The C form of one use of an op.
class Use {
 public:
  Use(const OpChain& ops, const Op& op, const std::vector<Tensor>& inputs,
      const std::vector<Tensor>& outputs)
      : op_(op),
        inputs_(HandlesOf(inputs)),
        outputs_(HandlesOf(outputs)),
        use_{sizeof use_, Runtime(),      ops.place().get(),
             op_.get(),   inputs_.data(), outputs_.data()} {}
  const mortise_op_use* get() const { return &use_; }

 private:
  OpInC op_;
  std::vector<mortise_tensor*> inputs_;
  std::vector<mortise_tensor*> outputs_;
  mortise_op_use use_;
};

void ShapeRule(const mortise_op_definition& op, Inference& in) {
  const OpInC c_op(in.signature().op);
  std::vector<mortise_tensor_type> inputs;
  for (const TensorType& type : in.signature().inputs) {
    inputs.push_back(ToC(type));
  }
  std::vector<mortise_output_type> outputs(op.output_count);
  const absl::Status status = Invoke({}, [&](mortise_call* call) {
    return op.infer(call, c_op.get(), inputs.data(), outputs.data());
  });
  if (!status.ok()) throw Inference::Refusal{status};
  for (const mortise_output_type& output : outputs) {
    const auto type = ReadType({output.dtype, output.rank, output.shape});
    if (!type.ok()) throw Inference::Refusal{type.status()};
    in.Output(type->dtype, type->shape);
  }
}

std::vector<Tensor> Expand(const mortise_op_definition& op, OpChain& ops,
                           const Signature& signature,
                           const std::vector<Tensor>& inputs) {
  const Use use(ops, signature.op, inputs, {});
  std::vector<mortise_tensor*> outputs(op.output_count);
  const absl::Status status = Invoke(ops.context(), [&](mortise_call* call) {
    return op.expand(call, use.get(), outputs.data());
  });
  if (status.ok()) return Adopt(Runtime(), outputs);
  return {ops.Take(status)};
}

Tensor Gradient(const mortise_op_definition& op, Backward& b) {
  const Use use(b.ops, b.op, b.x, b.y);
  mortise_tensor* gradient = nullptr;
  const absl::Status status = Invoke(b.ops.context(), [&](mortise_call* call) {
    return op.gradient(call, use.get(), b.output, b.dy.get(), b.input,
                       &gradient);
  });
  return status.ok() ? Tensor(Runtime(), gradient) : b.ops.Take(status);
}

}  // namespace

absl::StatusOr<OpDefinition> ImportOp(std::string_view name,
                                      const mortise_op_definition& op) {
  const mortise_op as_op{sizeof as_op, op.name, op.attributes,
                         op.attribute_count};
  MORTISE_ASSIGN_OR_RETURN(const Op defaults, FromC(&as_op));
  OpDefinition definition{.name = std::string(name),
                          .input_count = static_cast<int>(op.input_count),
                          .output_count = static_cast<int>(op.output_count)};
  for (const Attribute& standard : defaults.attributes) {
    definition.attributes.push_back({standard});
  }
  definition.checks = Checks::kUnknown;
  definition.shape_rule = std::bind_front(ShapeRule, op);
  if (op.expand) definition.expand = std::bind_front(Expand, op);
  if (op.gradient) definition.gradient = std::bind_front(Gradient, op);
  return definition;
}

}  // namespace mortise::host
