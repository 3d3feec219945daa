// A vendor's ops under "test.odd", each with one oddity. ODD_OPS_DEFECT names a
// defect of the table itself.

#include <cstdlib>

#include "mortise/ops.h"
#include "mortise/sdk/plugin.h"

namespace mortise {
namespace {

mortise_code Same(mortise_call* call, const mortise_op* op,
                  const mortise_tensor_type* inputs,
                  mortise_output_type* outputs) {
  if (inputs[0].rank > 1) {
    return mortise_fail(call, MORTISE_INVALID_ARGUMENT, 0, "vectors only");
  }
  for (int i = 0; i < (View(op->name).ends_with("Scales") ? 2 : 1); ++i) {
    outputs[i] = {inputs[0].dtype, inputs[0].rank, {}};
    std::copy_n(inputs[0].shape, inputs[0].rank, outputs[i].shape);
  }
  return MORTISE_OK;
}

// Gives x times an attribute, or with no attributes the sum of x.
mortise_code Scale(mortise_call* call, const mortise_op_use* use,
                   uint64_t index, mortise_tensor* x, mortise_tensor** y) {
  return Serve(call, [&](const Context& context) {
    OpChain ops(context, Place::Share(use->runtime, use->place));
    const Tensor input = Tensor::Share(use->runtime, x);
    *y = (use->op->attribute_count == 0
              ? ops("Sum", {input})
              : ops("Mul", {input, ops.Scalar(use->op->attributes[index].real,
                                              input.type().dtype)}))
             .Detach();
    return ops.status();
  });
}

mortise_code Expand(mortise_call* call, const mortise_op_use* use,
                    mortise_tensor** y) {
  const mortise_code code = Scale(call, use, 0, use->inputs[0], y);
  if (code != MORTISE_OK || use->op->attribute_count < 2) return code;
  return Scale(call, use, 1, use->inputs[0], y + 1);
}

mortise_code Gradient(mortise_call* call, const mortise_op_use* use,
                      uint64_t output, mortise_tensor* dy, uint64_t,
                      mortise_tensor** dx) {
  return Scale(call, use, output, dy, dx);
}

mortise_code Identity(mortise_call*, const mortise_op_use* use,
                      mortise_tensor** y) {
  use->runtime->retain_tensor(*y = use->inputs[0]);
  return MORTISE_OK;
}

constexpr mortise_attribute Real(mortise_string name, double value) {
  return {sizeof(mortise_attribute),
          name,
          MORTISE_ATTRIBUTE_REAL,
          0,
          nullptr,
          0,
          value,
          {}};
}

mortise_attribute factors[] = {Real(MORTISE_STRING("first"), 2),
                               Real(MORTISE_STRING("second"), 3)};

constexpr uint64_t kSize = sizeof(mortise_op_definition);
mortise_op_definition ops[] = {
    {kSize, MORTISE_STRING("Scales"), 1, 2, factors, 2, Same, Expand, Gradient,
     nullptr, 0},
    {kSize, MORTISE_STRING("KernelOnly"), 1, 1, nullptr, 0, Same, nullptr,
     nullptr, nullptr, 0},
    {kSize, MORTISE_STRING("NoGradient"), 1, 1, nullptr, 0, Same, Identity,
     nullptr, nullptr, 0},
    {kSize, MORTISE_STRING("BadExpansion"), 1, 1, nullptr, 0, Same, Expand,
     nullptr, nullptr, 0},
    {kSize, MORTISE_STRING("BadGradient"), 1, 1, nullptr, 0, Same, Identity,
     Gradient, nullptr, 0},
    {kSize, MORTISE_STRING("BadRule"), 1, 1, nullptr, 0,
     [](auto, auto, auto, mortise_output_type* outputs) -> mortise_code {
       outputs->rank = 99;
       return MORTISE_OK;
     },
     Identity, nullptr, nullptr, 0}};

int64_t sample_shape[] = {3};
mortise_sample_input sample_input = {{kFloat32, 1, sample_shape}, -1, 1};
mortise_op_sample sample = {sizeof sample, &sample_input, nullptr, 0};

const mortise_ops_table* Table() {
  const char* variable = secure_getenv("ODD_OPS_DEFECT");
  const std::string_view defect = variable ? variable : "";
  if (defect == "name") ops[1].name = ToC("kernel.only");
  if (defect == "markup") ops[1].name = ToC("<script>A</script>");
  if (defect == "twice") ops[1].name = ops[0].name;
  if (defect == "rule") ops[1].infer = nullptr;
  if (defect == "outputs") ops[1].output_count = 0;
  if (defect == "attribute") factors[1].name = factors[0].name;
  ops[0].samples = &sample;
  ops[0].sample_count = 1;
  if (defect == "samples") ops[0].samples = nullptr;
  if (defect == "sample_inputs") sample.inputs = nullptr;
  if (defect == "sample_shape") sample_shape[0] = -1;
  if (defect == "sample_range") sample_input.least = 2;
  static const mortise_ops_table kTable{sizeof kTable, ops, std::size(ops)};
  return &kTable;
}

}  // namespace
}  // namespace mortise

MORTISE_PLUGIN("test.odd", "1", "Odd ops",
               mortise::Offer(MORTISE_OPS_INTERFACE, "test.odd",
                              mortise::Table()))
