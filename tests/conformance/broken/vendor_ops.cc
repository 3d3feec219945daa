// Devices with kernels for ops of their own. Each such op is one of the host's
// under another name, so its expansion is that op, and so is its kernel.

#include <algorithm>

#include "internal/conversions.h"
#include "mortise/ops.h"
#include "ops/definitions.h"
#include "tampering.h"

namespace mortise::broken {
namespace {

constexpr std::string_view kSpace = "test.fused";

absl::StatusOr<Op> HostOp(const mortise_op* given) {
  MORTISE_ASSIGN_OR_RETURN(Op op, FromC(given));
  if (op.name.starts_with(kSpace)) op.name.erase(0, kSpace.size() + 1);
  return op;
}

mortise_code InferAsHost(mortise_call* call, const mortise_op* given,
                         const mortise_tensor_type* inputs,
                         mortise_output_type* outputs) {
  return Serve(call, [&](const Context&) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const Op op, HostOp(given));
    const OpDefinition& definition = *FindOp(op.name);
    std::vector<TensorType> types(definition.input_count);
    for (size_t i = 0; i < types.size(); ++i) types[i] = FromC(inputs[i]);
    MORTISE_ASSIGN_OR_RETURN(const Signature signature,
                             Infer(definition, op, types));
    for (const auto& [dtype, shape] : signature.outputs) {
      *outputs = {dtype, static_cast<uint32_t>(shape.size()), {}};
      std::ranges::copy(shape, outputs++->shape);
    }
    return absl::OkStatus();
  });
}

mortise_code ExpandToHost(mortise_call* call, const mortise_op_use* use,
                          mortise_tensor** outputs) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const Op op, HostOp(use->op));
    const OpDefinition& definition = *FindOp(op.name);
    std::vector<Tensor> inputs(definition.input_count);
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = Tensor::Share(use->runtime, use->inputs[i]);
    }
    MORTISE_ASSIGN_OR_RETURN(
        std::vector<Tensor> results,
        Place::Share(use->runtime, use->place)
            .Execute(context, op, inputs, definition.output_count));
    for (Tensor& result : results) *outputs++ = result.Detach();
    return absl::OkStatus();
  });
}

// The one op that the plugin defines. A variant may change it after Fuse.
mortise_op_definition fused;

// Defines "test.fused.NAME", with no samples, and gives the device its kernel.
// What has been tampered with before stays so.
void Fuse(const char* name) {
  const OpDefinition& definition = *FindOp(name);
  static const auto& standard = *new OpInC(*definition.by_default);
  fused = {sizeof fused,
           ToC(name),
           static_cast<uint64_t>(definition.input_count),
           static_cast<uint64_t>(definition.output_count),
           standard.get()->attributes,
           standard.get()->attribute_count,
           InferAsHost,
           ExpandToHost,
           nullptr,
           nullptr,
           0};
  static const mortise_ops_table kTable{sizeof kTable, &fused, 1};
  static const mortise_offer kOffers[] = {
      offered.plugin.offers[0],
      {sizeof(mortise_offer), ToC(MORTISE_OPS_INTERFACE), ToC(kSpace), &kTable,
       nullptr, 0}};
  offered.plugin.offers = kOffers;
  offered.plugin.offer_count = std::size(kOffers);

  static const auto kPrepare = offered.device.prepare;
  offered.device.prepare = [](auto call, auto device, auto given, auto kernel) {
    mortise_signature signature = *given;
    mortise_op op = *signature.op;
    if (View(op.name).starts_with(kSpace)) op.name = fused.name;
    signature.op = &op;
    return kPrepare(call, device, &signature, kernel);
  };
}

// A definition of revision 1 ends before the samples.
void FuseAsInRevision1(const char* name) {
  Fuse(name);
  fused.struct_size = offsetof(mortise_op_definition, samples);
  fused.sample_count = 99;
}

// Gives a MatMul one sample, whose second factor is transposed.
void GiveSample(int64_t depth_of_second) {
  static const int64_t kFirst[] = {4, 6};
  static const int64_t kSecond[] = {6, depth_of_second};
  static const mortise_sample_input kInputs[] = {
      {{kFloat32, 2, kFirst}, 0, 0}, {{kFloat32, 2, kSecond}, 100, 200}};
  static const auto& op = *new OpInC(*new Op{"", {{"transpose_b", 1}}});
  static const mortise_op_sample kSample{sizeof kSample, kInputs,
                                         op.get()->attributes, 1};
  fused.samples = &kSample;
  fused.sample_count = 1;
}

mortise_code NegateIfTransposed(Run& run) {
  const bool transposed = *run.signature.op.Find<int64_t>("transpose_b");
  return run.ChangeOutput(
      [&](int64_t, double y) { return transposed ? -y : y; });
}

mortise_code ClampSecondFactor(Run& run) {
  return run.ChangeInput(1,
                         [](int64_t, double x) { return std::min(x, 99.0); });
}

mortise_code KeepTwelveBits(Run& run) {
  return run.ChangeOutput([](int64_t, double y) { return Shortened(y, 12); });
}

mortise_code WriteOneMore(Run& run) {
  const int64_t count = ElementCount(run.signature.outputs[0].shape);
  run.Store(run.launch.outputs[0], Array::Of({kFloat32, {count + 1}}));
  return run.Launch();
}

mortise_code ZeroColumnsPast512(Run& run) {
  const int64_t width = run.signature.outputs[0].shape.back();
  return run.ChangeOutput(
      [&](int64_t i, double y) { return i % width < 512 ? y : 0; });
}

template <mortise_code (*Instead)(Run&)>
void FuseWrongMatMul() {
  Tamper("MatMul", Instead);
  ClaimOnly(kFloat32);
  FuseAsInRevision1("MatMul");
}

template <mortise_code (*Instead)(Run&)>
void FuseWrongMatMulWithSample() {
  Tamper("MatMul", Instead);
  Fuse("MatMul");
  GiveSample(6);
}

}  // namespace

std::vector<Variant> VendorOpVariants() {
  static constexpr char kCase[] = "op/test.fused.MatMul";
  return {
      {"own_op_is_coarse", "reference", kCase, Rule::kKernelValues,
       FuseWrongMatMul<KeepTwelveBits>},
      {"own_op_writes_past_output", "reference", kCase, Rule::kKernelValues,
       FuseWrongMatMul<WriteOneMore>},
      {"own_op_loses_columns", "reference", kCase, Rule::kKernelValues,
       FuseWrongMatMul<ZeroColumnsPast512>, "fail", kNeedsRealSizes},
      {"own_op_wrong_for_attribute", "reference", kCase, Rule::kKernelValues,
       FuseWrongMatMulWithSample<NegateIfTransposed>},
      {"own_op_wrong_in_range", "reference", kCase, Rule::kKernelValues,
       FuseWrongMatMulWithSample<ClampSecondFactor>},
      {"own_op_refuses_its_sample", "reference", kCase, Rule::kDescriptor,
       [] {
         Fuse("MatMul");
         GiveSample(7);
       }},
  };
}

std::vector<Variant> HonestVendorOps() {
  return {{"own_op_of_revision_1", "reference", "", Rule::kKernelValues,
           [] {
             Tamper("MatMul",
                    [](Run& run) { return MultiplyInOrder(run, 24, 1); });
             ClaimOnly(kFloat32);
             FuseAsInRevision1("MatMul");
           },
           "pass"},
          {"own_op_without_expansion", "reference", "", Rule::kKernelValues,
           [] {
             ClaimOnly(kFloat32);
             Fuse("Exp");
             fused.expand = nullptr;
           },
           "pass"}};
}

}  // namespace mortise::broken
