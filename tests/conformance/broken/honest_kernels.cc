// Devices that differ from the reference and yet keep to the contract.

#include <algorithm>
#include <cmath>

#include "ops/definitions.h"
#include "tampering.h"

namespace mortise::broken {
namespace {

// The sum of a row is made one term after another, in float32.
mortise_code PlainSoftmax(Run& run) {
  Array values = run.Input(0);
  const int64_t width = values.type.shape.back();
  for (int64_t row = 0, count = values.count(); row < count; row += width) {
    std::vector<float> terms;
    for (int64_t i = 0; i < width; ++i) {
      terms.push_back(static_cast<float>(values.Get(row + i)));
    }
    const float greatest = *std::max_element(terms.begin(), terms.end());
    float sum = 0;
    for (float& term : terms) sum += term = std::exp(term - greatest);
    for (int64_t i = 0; i < width; ++i) values.Set(row + i, terms[i] / sum);
  }
  run.Store(run.launch.outputs[0], values);
  return MORTISE_OK;
}

mortise_code PreferNegativeZero(Run& run) {
  return run.ChangeOutput([](int64_t, double y) { return y == 0 ? -0.0 : y; });
}

// As far off as OpenCL allows.
mortise_code ErrByFiveUlp(Run& run) {
  return run.ChangeOutput([](int64_t, double y) {
    return std::isnormal(y) ? y + std::ldexp(5, std::ilogb(y) - 23) : y;
  });
}

// As if the first variate had been just below 2 here, and just above elsewhere.
mortise_code KeepOneMoreVariate(Run& run) {
  double carried = std::nextafter(2.0F, 0.0F);
  return run.ChangeOutput([&](int64_t i, double y) {
    return i < 4 ? std::exchange(carried, y) : y;
  });
}

void TakeLiberties() {
  Tamper("Sum", [](Run& run) { return Accumulate(run, 24); });
  Tamper("Softmax", PlainSoftmax);
  Tamper("Relu", PreferNegativeZero);
  Tamper("Tanh", ErrByFiveUlp);
  Tamper("StatelessTruncatedNormal", KeepOneMoreVariate);
}

void LackAllButMatMul() {
  offered.device.prepare = [](auto call, auto device, auto signature,
                              auto kernel) -> mortise_code {
    if (View(signature->op->name) != "MatMul" ||
        signature->inputs[0].dtype != kFloat32) {
      return mortise_fail(call, MORTISE_UNIMPLEMENTED, MORTISE_REASON_NONE,
                          "no such kernel");
    }
    return real.device.prepare(call, device, signature, kernel);
  };
}

// Those that only move or make elements are needed in every dtype. The host
// widens the others to 32 bits.
bool IsNeeded(const mortise_signature& signature) {
  const Op op = *FromC(signature.op);
  const OpDefinition* definition = FindOp(op.name);
  if (!definition || !IsPrimitive(*definition)) return false;
  static constexpr std::string_view kMoving[] = {"Select", "Transpose",
                                                 "Concat", "Slice", "Gather"};
  const auto* reduction = op.Find<std::string>("reduction");
  if (std::ranges::count(kMoving, op.name) > 0 ||
      op.Find<std::string>("dtype") || (reduction && *reduction == "set")) {
    return true;
  }
  return signature.inputs[0].dtype.bits >= 32;
}

void LackAllButPrimitives() {
  offered.device.prepare = [](auto call, auto device, auto signature,
                              auto kernel) -> mortise_code {
    if (!IsNeeded(*signature)) {
      return mortise_fail(call, MORTISE_UNIMPLEMENTED, MORTISE_REASON_NONE,
                          "no such kernel");
    }
    return real.device.prepare(call, device, signature, kernel);
  };
}

}  // namespace

Variant OnlyPrimitives() {
  return {"only_primitives", "reference",          "",
          Rule::kPrepare,    LackAllButPrimitives, "pass"};
}

Variant OnlyMatMul() {
  return {"only_mat_mul", "reference",      "",
          Rule::kPrepare, LackAllButMatMul, "pass"};
}

Variant HonestKernels() {
  return {"honest_kernels",    "reference",   "",
          Rule::kKernelValues, TakeLiberties, "pass"};
}

}  // namespace mortise::broken
