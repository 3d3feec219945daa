// The ops of composite devices. Their gradients name no shape and no number of
// replicas, so that they hold for ragged tensors, and in a trace.

#include "groups.h"

namespace mortise::ops {
namespace {

std::vector<Tensor> Identity(OpChain&, const Signature&,
                             const std::vector<Tensor>& inputs) {
  return inputs;
}

OpDefinition Collective(const char* name, const char* meaning,
                        Tensor (*gradient)(Backward&)) {
  return {.name = name,
          .operands = "x",
          .dtypes = AllDTypes(),
          .meaning = meaning,
          .runner = Runner::kCollective,
          .shape_rule = Unchanged,
          .expand = Identity,
          .gradient = gradient};
}

Tensor Total(Backward& b, const Tensor& tensor) {
  return b.ops("AllReduce", {tensor});
}

Tensor AsNumber(Backward& b, const Tensor& condition) {
  return b.ops("Cast", {condition}, {{"dtype", ToString(b.dy.type().dtype)}});
}

// The product of the other replicas' values, without dividing by zero.
Tensor Others(Backward& b) {
  const Tensor is_zero = b.ops("Equal", {b.x[0], b.Scalar(0)});
  const Tensor factor = b.ops("Select", {is_zero, b.Scalar(1), b.x[0]});
  const Tensor product =
      b.ops("AllReduce", {factor}, {{"reduction", "product"}});
  const Tensor zeros = AsNumber(b, is_zero);
  return b.ops("Select", {b.ops("Equal", {Total(b, zeros), zeros}),
                          b.ops("Div", {product, factor}), b.Scalar(0)});
}

Tensor AllReduceGradient(Backward& b) {
  const std::string& reduction = b.Get<std::string>("reduction");
  if (reduction == "sum" || reduction == "mean") {
    return b.ops("AllReduce", {b.dy}, b.op.attributes);
  }
  const Tensor total = Total(b, b.dy);
  if (reduction == "product") return b.ops("Mul", {total, Others(b)});
  const Tensor winners = AsNumber(b, b.ops("Equal", {b.x[0], b.y[0]}));
  return b.ops("Mul", {total, b.ops("Div", {winners, Total(b, winners)})});
}

OpDefinition AllReduce() {
  OpDefinition op = Collective(
      "AllReduce",
      "Combines the values on all replicas. The mean of integers rounds toward "
      "zero. Ties in `min` and `max` share the gradient.",
      AllReduceGradient);
  op.dtypes = Numbers();
  op.attributes = {
      Choice("reduction", {"sum", "product", "min", "max", "mean"})};
  return op;
}

OpDefinition Broadcast() {
  OpDefinition op = Collective(
      "Broadcast", "The value on replica `root`, on all.", [](Backward& b) {
        const Tensor root =
            b.ops.Scalar(static_cast<double>(b.Get<int64_t>("root")), kInt32);
        return b.ops("Select", {b.ops("Equal", {b.ops("DeviceId", {}), root}),
                                Total(b, b.dy), b.Scalar(0)});
      });
  op.attributes = {Optional({"root", 0})};
  op.expand = [](OpChain& ops, const Signature& signature,
                 const std::vector<Tensor>& inputs) {
    if (const int64_t root = *signature.op.Find<int64_t>("root"); root != 0) {
      ops.Take(Error(MORTISE_INVALID_ARGUMENT, "root is ", root,
                     ", and there is one replica"));
    }
    return inputs;
  };
  return op;
}

// Labels each row with its replica, to find a replica's own rows again.
Tensor AllGatherGradient(Backward& b) {
  const Tensor own = b.ops("DeviceId", {});
  const Tensor rows = b.ops("Sum", {b.ops("FillLike", b.x)},
                            {{"axes", Ascending(1, std::ssize(b.shape(0)))}});
  const Tensor zeros = b.ops("Cast", {rows}, {{"dtype", "int32"}});
  const Tensor owners = b.ops("AllGather", {b.ops("Add", {zeros, own})});
  return b.ops("BooleanMask", {Total(b, b.dy), b.ops("Equal", {owners, own})});
}

OpDefinition AllGather() {
  OpDefinition op = Collective(
      "AllGather", "The values of all replicas, joined along axis 0, on all.",
      AllGatherGradient);
  op.shape_rule = [](Inference& in) {
    in.Require(in.rank(0) > 0, "x must not be a scalar");
    in.Output(in.T(), Joined({{kUnknown}, Part(in.shape(0), 1)}));
  };
  return op;
}

OpDefinition DeviceId() {
  return {.name = "DeviceId",
          .input_count = 0,
          .dtypes = {kInt32},
          .attributes = {Optional({"first", 0})},
          .meaning = "Each replica's number, counting from `first`.",
          .runner = Runner::kCollective,
          .shape_rule =
              [](Inference& in) {
                const int64_t first = in.Get<int64_t>("first");
                in.Require(first >= 0 && first <= INT32_MAX,
                           "first must be from 0 to ", INT32_MAX);
                in.Output(kInt32, {});
              },
          .expand =
              [](OpChain& ops, const Signature& signature,
                 const std::vector<Tensor>&) {
                const auto first =
                    static_cast<int32_t>(*signature.op.Find<int64_t>("first"));
                return std::vector{ops.Constant(
                    {kInt32, {}}, {reinterpret_cast<const char*>(&first), 4})};
              }};
}

// The gradients of the next three ops need not move or sum anything. The tape
// itself takes each gradient to its input's place, and sums it over the
// replicas if the input had only one.
OpDefinition Replicate() {
  return Collective("Replicate",
                    "A copy on each replica. Its gradient is their sum.",
                    [](Backward& b) { return b.dy; });
}

OpDefinition Pack() {
  return {.name = "Pack",
          .operands = "part, ...",
          .input_count = kPerComponent,
          .dtypes = AllDTypes(),
          .meaning = "The tensor that has the i-th input on component i.",
          .runner = Runner::kCollective,
          .gradient = [](Backward& b) {
            return b.ops.Execute({"Unpack"}, {b.dy}, b.x.size())[b.input];
          }};
}

OpDefinition Unpack() {
  return {
      .name = "Unpack",
      .operands = "x",
      .output_count = kPerComponent,
      .dtypes = AllDTypes(),
      .meaning = "The part of x on each component.",
      .runner = Runner::kCollective,
      .gradient = [](Backward& b) {
        std::vector<Tensor> parts;
        for (const Tensor& part : b.y) {
          parts.push_back(parts.size() == b.output
                              ? b.dy
                              : b.ops.Take(part.place().Run(
                                    b.ops.context(), {"FillLike"}, {part})));
        }
        return b.ops("Pack", parts);
      }};
}

}  // namespace

OpGroup Collectives() {
  return {
      "Replicas",
      "[composite.h](../c_api/include/mortise/composite.h) has their rules. "
      "Hardware is one replica, and its kernels never see them. Pack and "
      "Unpack need a composite device, so a function cannot hold them.",
      {Replicate(), Pack(), Unpack(), DeviceId(), AllReduce(), Broadcast(),
       AllGather()}};
}

}  // namespace mortise::ops
