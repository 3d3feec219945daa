// Running an op on cpu and on the reference, and comparing the results.

#ifndef MORTISE_TESTS_PLUGINS_CPU_TRIALS_H_
#define MORTISE_TESTS_PLUGINS_CPU_TRIALS_H_

#include <cmath>
#include <map>

#include "ops/samples.h"
#include "support/testing.h"

namespace mortise::trials {

using Options = std::map<std::string, std::string>;

inline Host HostWith(const Options& options) {
  Host host = NewHost();
  for (const auto& [name, value] : options) {
    Must(host.SetOption("cpu", name, value));
  }
  return host;
}

inline Place Cpu(const Options& options = {}) {
  return Must(HostWith(options).OpenPlace(kForever, "cpu:0"));
}

// Those that this processor has.
inline std::vector<Place> EachVectorTarget(Options options = {}) {
  std::vector<Place> places;
  for (const char* target : {"AVX3", "AVX2", "NEON", "EMU128", "SCALAR"}) {
    options["vectors"] = target;
    auto place = HostWith(options).OpenPlace(kForever, "cpu:0");
    if (!place.ok()) {
      EXPECT_ERROR(place, INVALID_ARGUMENT, target, "must be one of best, ");
      continue;
    }
    EXPECT_THAT(std::string(place->description()), HasSubstr(target));
    places.push_back(*place);
  }
  EXPECT_THAT(places, Not(IsEmpty()));
  return places;
}

inline Place ReferencePlace() {
  const Host host = NewHost();
  Must(host.Load(BundledPlugin("reference")));
  return Must(host.OpenPlace(kForever, "reference:0"));
}

// An op on inputs that the device under test draws, so that large ones are
// quick to make.
struct Trial {
  struct Input {
    Shape shape;
    DType dtype = kFloat32;
    int64_t bound = 0;  // If not 0, the values are whole, from 0 up to this.
  };
  Op op;
  std::vector<Input> inputs;
};

// Sums of whole numbers are exact in any order.
enum Values { kWhole, kFractions };

inline std::vector<Array> DrawInputs(const Place& cpu, const Trial& trial,
                                     Values values) {
  std::vector<Array> arrays;
  OpChain ops(kForever, cpu);
  for (const Trial::Input& input : trial.inputs) {
    const Tensor seed =
        Must(cpu.Create<int64_t>(kForever, {2}, {7, std::ssize(arrays)}));
    const Attribute shape{"shape",
                          Integers(input.shape.begin(), input.shape.end())};
    const Tensor drawn = values == kFractions && input.bound == 0
                             ? ops("StatelessRandomUniform", {seed}, {shape})
                             : ops("StatelessRandomUniformInt", {seed},
                                   {shape,
                                    {"minval", input.bound ? 0 : -4},
                                    {"maxval", input.bound ? input.bound : 5}});
    const Tensor cast = Must(
        ops.Finish(ops("Cast", {drawn}, {{"dtype", ToString(input.dtype)}})));
    arrays.push_back(Must(Array::Read(kForever, cast)));
  }
  return arrays;
}

inline std::vector<Array> Compute(const Place& place, const Op& op,
                                  const std::vector<Array>& inputs,
                                  const Context& context = kForever) {
  std::vector<Tensor> tensors;
  for (const Array& input : inputs) {
    tensors.push_back(Must(input.CreateOn(kForever, place)));
  }
  std::vector<Array> outputs;
  for (const Tensor& output : Must(place.Execute(
           context, op, tensors, FindOp(op.name)->output_count))) {
    outputs.push_back(Must(Array::Read(kForever, output)));
  }
  return outputs;
}

// The gap above 1, and the least normal number.
inline std::pair<double, double> FormatOf(DType dtype) {
  if (dtype == kFloat64) return {0x1p-52, 0x1p-1022};
  if (dtype == kFloat16) return {0x1p-10, 0x1p-14};
  return {dtype == kFloat32 ? 0x1p-23 : 0x1p-7, 0x1p-126};
}

// Each element may be off by so many epsilons of itself, or of `least_scale`.
inline ::testing::AssertionResult Agree(const std::vector<Array>& actual,
                                        const std::vector<Array>& expected,
                                        double epsilons = 0,
                                        double least_scale = 0) {
  for (size_t output = 0; output < expected.size(); ++output) {
    const Array& got = actual[output];
    const Array& wanted = expected[output];
    if (got.type == wanted.type && got.bytes == wanted.bytes) continue;
    auto failure = ::testing::AssertionFailure()
                   << "output " << output << ", " << ToString(got.type);
    if (got.type != wanted.type || !IsFloat(got.type.dtype)) return failure;
    const auto [epsilon, least_normal] = FormatOf(got.type.dtype);
    // A 16-bit result is rounded once, from a float32 that is that close.
    const double bound = got.type.dtype.bits == 16 && epsilons > 0
                             ? epsilon + epsilons * 0x1p-23
                             : epsilons * epsilon;
    for (int64_t i = 0, count = got.count(); i < count; ++i) {
      const double a = got.Get(i);
      const double b = wanted.Get(i);
      const double scale = std::max({std::abs(b), least_scale, least_normal});
      if (a == b || (std::isnan(a) && std::isnan(b)) ||
          std::abs(a - b) / scale <= bound) {
        continue;
      }
      return failure << ", has " << a << " for " << b << " at " << i;
    }
  }
  return ::testing::AssertionSuccess();
}

inline std::string Describe(const Op& op, const std::vector<Array>& inputs) {
  std::string text = ToString(op);
  for (const Array& input : inputs) text += " " + ToString(input.type);
  return text;
}

// For whole inputs.
inline void ExpectAsReference(const Place& cpu, const Place& reference,
                              const Op& op, const std::vector<Array>& inputs) {
  const auto has = [&](const char* part) {
    return op.name.find(part) != std::string::npos;
  };
  const bool sums_exactly = FindOp(op.name)->accuracy == Accuracy::kSummed &&
                            (has("Sum") || has("MatMul") || has("Conv") ||
                             has("Grad") || has("Scatter")) &&
                            !has("Avg");
  const bool rounds =
      FindOp(op.name)->accuracy != Accuracy::kExact && !sums_exactly;
  EXPECT_TRUE(Agree(Compute(cpu, op, inputs), Compute(reference, op, inputs),
                    rounds ? 32 : 0, 1))
      << Describe(op, inputs);
}

}  // namespace mortise::trials

#endif  // MORTISE_TESTS_PLUGINS_CPU_TRIALS_H_
