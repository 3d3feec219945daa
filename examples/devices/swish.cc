// A vendor's own op, and a device with a fused kernel for it:
//
//   com.example.Swish (x; beta = 1) = x * Sigmoid(beta * x)
//
// swish:0 computes it in one pass, for float32. Everywhere else the host
// expands it into other ops, so a model that uses it runs on any device.

#include <algorithm>
#include <cmath>

#include "mortise/ops.h"
#include "mortise/sdk/plugin.h"

namespace example {
namespace {

using namespace mortise;

// THE OP

mortise_code Infer(mortise_call* call, const mortise_op* /*op*/,
                   const mortise_tensor_type* inputs,
                   mortise_output_type* outputs) {
  const mortise_tensor_type& x = inputs[0];
  if (x.dtype != kFloat32 && x.dtype != kFloat64) {
    return mortise_fail(call, MORTISE_INVALID_ARGUMENT, 0,
                        "x must be float32 or float64");
  }
  outputs[0].dtype = x.dtype;
  outputs[0].rank = x.rank;
  std::copy_n(x.shape, x.rank, outputs[0].shape);
  return MORTISE_OK;
}

// What the expansion and the gradient both start from. They run their ops on
// the place that they are given, which may be a composite device or a trace.
struct Terms {
  Terms(const Context& context, const mortise_op_use& use)
      : ops(context, Place::Share(use.runtime, use.place)),
        x(Tensor::Share(use.runtime, use.inputs[0])),
        beta(ops.Scalar(use.op->attributes[0].real, x.type().dtype)),
        gate(ops("Sigmoid", {ops("Mul", {beta, x})})) {}

  absl::Status Give(Tensor result, mortise_tensor** out) const {
    if (ops.status().ok()) *out = result.Detach();
    return ops.status();
  }

  OpChain ops;
  Tensor x;
  Tensor beta;
  Tensor gate;
};

mortise_code Expand(mortise_call* call, const mortise_op_use* use,
                    mortise_tensor** outputs) {
  return Serve(call, [&](const Context& context) {
    Terms terms(context, *use);
    return terms.Give(terms.ops("Mul", {terms.x, terms.gate}), outputs);
  });
}

// The slope is gate + beta * y * (1 - gate), where y is the output.
mortise_code Gradient(mortise_call* call, const mortise_op_use* use,
                      uint64_t /*output*/, mortise_tensor* output_gradient,
                      uint64_t /*input*/, mortise_tensor** input_gradient) {
  return Serve(call, [&](const Context& context) {
    Terms terms(context, *use);
    OpChain& ops = terms.ops;
    const Tensor y = Tensor::Share(use->runtime, use->outputs[0]);
    const Tensor dy = Tensor::Share(use->runtime, output_gradient);
    const Tensor rest = ops("Sub", {ops.Scalar(1, y.type().dtype), terms.gate});
    const Tensor slope = ops(
        "Add", {terms.gate, ops("Mul", {ops("Mul", {terms.beta, y}), rest})});
    return terms.Give(ops("Mul", {dy, slope}), input_gradient);
  });
}

constexpr mortise_attribute Beta(double value) {
  return {.struct_size = sizeof(mortise_attribute),
          .name = MORTISE_STRING("beta"),
          .kind = MORTISE_ATTRIBUTE_REAL,
          .integer = 0,
          .integers = nullptr,
          .integer_count = 0,
          .real = value,
          .text = {}};
}

constexpr mortise_attribute kBeta = Beta(1);

// `mortise check` compares the kernel with the expansion on these, and on the
// same at other sizes. It could find shapes by itself, but not another beta or
// the range of values that matters.
constexpr mortise_attribute kSteepBeta = Beta(1.702);
constexpr int64_t kTokensByWidth[] = {7, 96};
constexpr mortise_sample_input kActivations = {
    .type = {kFloat32, 2, kTokensByWidth}, .least = -20, .greatest = 20};
constexpr mortise_op_sample kSamples[] = {
    {sizeof(mortise_op_sample), &kActivations, nullptr, 0},
    {sizeof(mortise_op_sample), &kActivations, &kSteepBeta, 1}};

constexpr mortise_op_definition kSwish = {.struct_size = sizeof kSwish,
                                          .name = MORTISE_STRING("Swish"),
                                          .input_count = 1,
                                          .output_count = 1,
                                          .attributes = &kBeta,
                                          .attribute_count = 1,
                                          .infer = Infer,
                                          .expand = Expand,
                                          .gradient = Gradient,
                                          .samples = kSamples,
                                          .sample_count = std::size(kSamples)};

constexpr mortise_ops_table kOps = {sizeof kOps, &kSwish, 1};

// THE DEVICE

struct Block final : Memory {
  explicit Block(uint64_t size) : bytes(new char[size]) {}
  std::unique_ptr<char[]> bytes;
};

char* At(Operand operand) {
  return static_cast<Block*>(operand.memory)->bytes.get() + operand.offset;
}

class SwishKernel final : public Kernel {
 public:
  SwishKernel(int64_t count, float beta) : count_(count), beta_(beta) {}

  absl::Status Launch(const Context&, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator&) override {
    const auto* x = reinterpret_cast<const float*>(At(inputs[0]));
    auto* y = reinterpret_cast<float*>(At(outputs[0]));
    for (int64_t i = 0; i < count_; ++i) {
      y[i] = x[i] / (1 + std::exp(-beta_ * x[i]));
    }
    return absl::OkStatus();
  }

 private:
  int64_t count_;
  float beta_;
};

class SwishDevice final : public Device {
 public:
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context&, const Signature& signature) override {
    const Op& op = signature.op;
    const double* beta = op.Find<double>("beta");
    if (op.name != "com.example.Swish" || !beta || op.attributes.size() != 1 ||
        signature.inputs[0].dtype != kFloat32) {
      return Error(MORTISE_UNIMPLEMENTED, "the only kernel is float32 Swish");
    }
    return std::make_unique<SwishKernel>(
        ElementCount(signature.inputs[0].shape), static_cast<float>(*beta));
  }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context&,
                                                   uint64_t size) override {
    if (size <= 1 << 30) return std::make_unique<Block>(size);
    return Error(MORTISE_RESOURCE_EXHAUSTED, size, " bytes is more than 1 GiB");
  }
  absl::Status Write(const Context&, Operand to,
                     std::string_view data) override {
    std::copy(data.begin(), data.end(), At(to));
    return absl::OkStatus();
  }
  absl::Status Read(const Context&, Operand from,
                    std::span<char> data) override {
    std::copy_n(At(from), data.size(), data.data());
    return absl::OkStatus();
  }
  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return Read(context, from, {At(to), size});
  }
  absl::Status Synchronize(const Context&) override { return absl::OkStatus(); }
};

class SwishDriver final : public Driver {
 public:
  absl::StatusOr<uint64_t> Enumerate(const Context&) override { return 1; }
  absl::StatusOr<std::unique_ptr<Device>> Open(const Context&,
                                               uint64_t) override {
    return std::make_unique<SwishDevice>();
  }
};

}  // namespace
}  // namespace example

MORTISE_PLUGIN("com.example.swish", "1.0", "An op, and a fused kernel for it",
               mortise::Offer(MORTISE_OPS_INTERFACE, "com.example",
                              &example::kOps),
               mortise::Offer::Of<example::SwishDriver>("swish"))
