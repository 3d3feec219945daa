// cpu's loops, on each kind of vector that this processor has. `mortise check`
// sees only the best.

#include <cstring>
#include <numbers>
#include <set>

#include "trials.h"

namespace mortise::trials {
namespace {

bool IsShort(const Sample& sample) {
  return std::all_of(
      sample.inputs.begin(), sample.inputs.end(),
      [](const SampleInput& input) { return ElementCount(input.shape) < 200; });
}

TEST(CpuVectors, EachTargetAgreesWithTheReference) {
  const std::vector<Place> targets = EachVectorTarget();
  const Place reference = ReferencePlace();
  std::mt19937_64 random(1);
  for (const char* name :
       {"Add",          "Sub",           "Mul",
        "Div",          "Mod",           "Minimum",
        "Maximum",      "Equal",         "NotEqual",
        "Less",         "LessEqual",     "Greater",
        "GreaterEqual", "And",           "Or",
        "Not",          "Select",        "Neg",
        "Abs",          "Relu",          "ReluGrad",
        "Gelu",         "Sum",           "Prod",
        "Max",          "Min",           "TopK",
        "MatMul",       "IntegerMatMul", "BlockQuantizedMatMul",
        "Softmax",      "LayerNorm",     "Attention",
        "MaxPool",      "MaxPoolGrad",   "AvgPool",
        "AvgPoolGrad",  "Resize",        "Transpose",
        "Cast",         "Quantize",      "Dequantize"}) {
    const OpDefinition& definition = *FindOp(name);
    const bool exact = definition.accuracy == Accuracy::kExact;
    // For these, some results of values that are not finite are left open.
    const std::set<std::string> open = {"BlockQuantizedMatMul", "LayerNorm",
                                        "Attention", "Resize"};
    const Flavor flavor =
        open.contains(name) ? Flavor::kTied : Flavor::kSpecial;
    for (const DType dtype : definition.dtypes) {
      for (const Sample& sample : SamplesOf(definition, dtype)) {
        if (sample.refused || !IsShort(sample)) continue;
        const Example example =
            Must(Draw(definition, sample, dtype, flavor, random));
        const Op& op = example.signature.op;
        const std::vector<Array> expected =
            Compute(reference, op, example.inputs);
        for (const Place& cpu : targets) {
          EXPECT_TRUE(Agree(Compute(cpu, op, example.inputs), expected,
                            exact ? 0 : 64, 1))
              << Describe(op, example.inputs) << " on " << cpu.description();
        }
      }
    }
  }
}

void ExpectOnEach(const std::vector<Place>& targets, const Place& reference,
                  const Op& op, const std::vector<Array>& inputs,
                  double epsilons) {
  const std::vector<Array> expected = Compute(reference, op, inputs);
  for (const Place& cpu : targets) {
    EXPECT_TRUE(Agree(Compute(cpu, op, inputs), expected, epsilons))
        << Describe(op, inputs) << " on " << cpu.description();
  }
}

constexpr double kEnds[] = {0,
                            0.5,
                            1,
                            2,
                            2.5,
                            3,
                            0x1p-149,
                            0x1p-127,
                            0x1.fffffep22,
                            0x1.fffffep127,
                            0x1p-1074,
                            0x1p-1023,
                            0x1.fffffffffffffp1023,
                            HUGE_VAL,
                            NAN};

// Steps across where Exp is finite, steps near zero, the floats nearest to
// multiples of pi / 2, the ends, and random bits.
Array WholeRange(DType dtype) {
  constexpr int64_t kCount = 2001;
  Array x{{dtype, {5 * kCount}}, Noise(5 * kCount * dtype.bits / 8)};
  const double width = dtype == kFloat32 ? 210 : 1500;
  for (int64_t i = 0; i < kCount; ++i) {
    const auto step = static_cast<double>(i);
    x.Set(i, width * (step / kCount - 0.5));
    x.Set(kCount + i, 13 * (step / kCount - 0.5));
    x.Set(2 * kCount + i, step * step * std::numbers::pi / 2);
  }
  int64_t at = 3 * kCount;
  for (const double end : kEnds) {
    x.Set(at++, end);
    x.Set(at++, -end);
  }
  return x;
}

TEST(CpuVectors, FunctionsAreAccurateOverTheWholeRange) {
  const std::vector<Place> targets = EachVectorTarget();
  const Place reference = ReferencePlace();
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Array x = WholeRange(dtype);
    for (const char* name : {"Exp", "Expm1", "Log", "Log1p", "Sqrt", "Rsqrt",
                             "Tanh", "Sigmoid", "Erf", "Sin", "Cos"}) {
      ExpectOnEach(targets, reference, {name}, {x}, 4);
    }
    for (const char* name : {"Floor", "Ceil", "Round"}) {
      ExpectOnEach(targets, reference, {name}, {x}, 0);
    }
  }
}

TEST(CpuVectors, GeluIsWithinTwoEpsilonsOfItsInputAndHasItsSign) {
  const Array x = WholeRange(kFloat32);
  for (const Place& cpu : EachVectorTarget()) {
    const Array y = Compute(cpu, {"Gelu"}, {x})[0];
    for (int64_t i = 0; i < x.count(); ++i) {
      const double at = x.Get(i);
      if (!std::isnormal(static_cast<float>(at / 2))) continue;
      const double wanted = at * std::erfc(-at / std::numbers::sqrt2) / 2;
      // Far below zero the result is zero, and not a small share of x.
      const double bound = at < -7 ? 1e-10 : 0x1p-22 * std::abs(at);
      ASSERT_NEAR(y.Get(i), wanted, bound) << at << ", " << cpu.description();
      ASSERT_EQ(std::signbit(y.Get(i)), at < 0) << at;
    }
  }
}

TEST(CpuVectors, PowAndModAreRightForEveryKindOfPair) {
  const std::vector<Place> targets = EachVectorTarget();
  const Place reference = ReferencePlace();
  const Array range = WholeRange(kFloat32);
  Array a = Array::Of({kFloat32, {2 * std::ssize(kEnds) + 100, 1}});
  for (int64_t i = 0; i < a.count(); ++i) {
    a.Set(i, i / 2 < std::ssize(kEnds) ? kEnds[i / 2] * (i % 2 ? -1 : 1)
                                       : range.Get(i * 97 % range.count()));
  }
  Array b = a;
  b.type.shape = {a.count()};
  ExpectOnEach(targets, reference, {"Pow"}, {a, b}, 1);
  ExpectOnEach(targets, reference, {"Pow"}, {b, a}, 1);
  for (const int64_t truncated : {0, 1}) {
    ExpectOnEach(targets, reference, {"Mod", {{"truncated", truncated}}},
                 {a, b}, 0);
  }
}

// Each 16-bit float, and the float32 halfway to the next, where rounding turns.
TEST(CpuVectors, ConvertEvery16BitFloat) {
  const std::vector<Place> targets = EachVectorTarget();
  const Place reference = ReferencePlace();
  constexpr int64_t kCount = 1 << 16;
  for (const DType dtype : {kFloat16, kBFloat16}) {
    Array narrow = Array::Of({dtype, {kCount}});
    for (int64_t i = 0; i < kCount; ++i) {
      const auto bits = static_cast<uint16_t>(i);
      std::memcpy(&narrow.bytes[2 * i], &bits, sizeof bits);
    }
    Array halfway = Array::Of({kFloat32, {kCount - 1}});
    for (int64_t i = 0; i + 1 < kCount; ++i) {
      halfway.Set(i, (narrow.Get(i) + narrow.Get(i + 1)) / 2);
    }
    ExpectOnEach(targets, reference, {"Cast", {{"dtype", "float32"}}}, {narrow},
                 0);
    ExpectOnEach(targets, reference, {"Cast", {{"dtype", ToString(dtype)}}},
                 {halfway}, 0);
  }
}

TEST(CpuVectors, EachTargetPoolsManyChannelsAtOnce) {
  const std::vector<Place> targets = EachVectorTarget();
  std::vector<Array> x =
      DrawInputs(targets[0], {{}, {{{1, 4, 5, 67}}}}, kWhole);
  x[0].Set(70, NAN);
  for (const char* name : {"MaxPool", "AvgPool"}) {
    ExpectOnEach(targets, ReferencePlace(),
                 {name, {{"window", Integers{3, 3}}, {"padding", "SAME"}}}, x,
                 2);
  }
}

// The samples are too short for the main loops of these.
TEST(CpuVectors, EachTargetMultipliesRowsOfWeights) {
  const std::vector<Place> targets = EachVectorTarget();
  const Place reference = ReferencePlace();
  std::vector<Trial> trials;
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16}) {
    for (const int64_t flip : {0, 1}) {
      trials.push_back({{"MatMul", {{"transpose_b", flip}}},
                        {{{3, 43}, dtype}, {{43, 43}, dtype}}});
    }
  }
  for (const int64_t rows : {1, 3, 9}) {
    for (const auto& [bits, dtype] :
         {std::pair{4, kUInt8}, {8, kUInt8}, {8, kInt8}}) {
      trials.push_back({{"BlockQuantizedMatMul", {{"bits", bits}}},
                        {{{rows, 83}},
                         {{19, 3, 4 * bits}, dtype, 256},
                         {{19, 3}},
                         {{19, 3}, dtype, 16}}});
    }
  }
  for (const Trial& trial : trials) {
    ExpectOnEach(targets, reference, trial.op,
                 DrawInputs(targets[0], trial, kWhole), 0);
  }
}

}  // namespace
}  // namespace mortise::trials
