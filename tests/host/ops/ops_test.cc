// What must hold for every op, tried on the samples of its definition.

#include <cmath>

#include "ops/inference.h"
#include "ops/samples.h"
#include "support/tensors.h"

namespace mortise {
namespace {

using ::testing::NanSensitiveDoubleNear;
using ::testing::Pointwise;

int64_t SizeOf(const std::vector<TensorType>& types) {
  int64_t total = 0;
  for (TensorType type : types) {
    // An empty tensor's other dimensions are work too.
    for (int64_t& size : type.shape) size = std::max<int64_t>(size, 1);
    total += std::min<int64_t>(ElementCount(type.shape), INT32_MAX);
  }
  return total;
}

// An op as a user would give it, on inputs that are few enough to vary.
struct Use {
  Op op;
  Signature signature;
  std::vector<Array> arrays;
  bool refused;
  bool rough;

  size_t output_count() const { return signature.outputs.size(); }
  Tensors On(const Place& place) const {
    Tensors inputs;
    for (const Array& array : arrays) {
      inputs.push_back(Must(array.CreateOn(kForever, place)));
    }
    return inputs;
  }
  Tensors operator()(OpChain& ops, const Tensors& inputs) const {
    return ops.Execute(op, inputs, output_count());
  }
};

std::vector<Use> UsesOf(const OpDefinition& definition, DType dtype) {
  std::mt19937_64 random(7);
  std::vector<Use> uses;
  for (const Sample& sample : SamplesOf(definition, dtype)) {
    std::vector<TensorType> types;
    for (const SampleInput& input : sample.inputs)
      types.push_back({{}, input.shape});
    if (SizeOf(types) > 250) continue;
    Example example =
        Must(Draw(definition, sample, dtype, Flavor::kPlain, random));
    if (SizeOf(example.signature.outputs) > 1000) continue;
    Op op{definition.name, sample.attributes};
    const auto* name = example.signature.op.Find<std::string>("dtype");
    if (name && !op.Find<std::string>("dtype")) {
      op.attributes.push_back({"dtype", *name});
    }
    uses.push_back(
        {op, example.signature, example.inputs, sample.refused, sample.rough});
  }
  return uses;
}

bool HasFloat64(const std::vector<TensorType>& types) {
  return std::any_of(types.begin(), types.end(),
                     [](const auto& type) { return type.dtype == kFloat64; });
}

std::vector<const OpDefinition*> OpsWithSamples() {
  std::vector<const OpDefinition*> all;
  for (const OpGroup* group : OpGroups()) {
    for (const OpDefinition& op : group->ops) {
      if (op.samples) all.push_back(&op);
    }
  }
  return all;
}

class EveryOp : public OnCpu,
                public ::testing::WithParamInterface<const OpDefinition*> {
 protected:
  EveryOp() { Must(host_.Load(BundledPlugin("reference"))); }

  const OpDefinition& definition() const { return *GetParam(); }

  DType Widest() const {
    const std::vector<DType>& all = definition().dtypes;
    for (const DType dtype : {kFloat64, kInt64}) {
      if (std::count(all.begin(), all.end(), dtype)) return dtype;
    }
    return all[0];
  }

  std::vector<Use> Differentiable() const {
    std::vector<Use> uses;
    if (definition().gradient) uses = UsesOf(definition(), kFloat64);
    std::erase_if(uses, [](const Use& use) {
      return use.refused || use.rough || !HasFloat64(use.signature.outputs);
    });
    EXPECT_EQ(uses.empty(), !definition().gradient);
    return uses;
  }

  // The outputs, and the gradients of their squares.
  static Tensors WithGradients(const Use& use, OpChain& ops, Tensors inputs) {
    const Tape tape = Must(Tape::Create());
    Tensors sources;
    for (Tensor& input : inputs) {
      if (input.type().dtype != kFloat64) continue;
      sources.push_back(input = Must(tape.Watch(input)));
    }
    const Tensors outputs = use(ops, inputs);
    Must(ops.status());
    Tensors all = outputs;
    for (const Tensor& output : outputs) {
      if (output.type().dtype != kFloat64) continue;
      for (const Tensor& gradient : Must(tape.Gradient(
               kForever, ops("Mul", {output, output}), sources))) {
        all.push_back(gradient);
      }
    }
    return all;
  }

  static void ExpectSame(const Tensors& actual, const Tensors& expected) {
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_EQ(ToString(actual[i].type()), ToString(expected[i].type()));
      EXPECT_THAT(ValuesOf(actual[i]), Pointwise(NanSensitiveDoubleNear(1e-9),
                                                 ValuesOf(expected[i])));
    }
  }
};

INSTANTIATE_TEST_SUITE_P(Ops, EveryOp, ::testing::ValuesIn(OpsWithSamples()),
                         [](const auto& info) { return info.param->name; });

TEST_P(EveryOp, PassesTheGradientChecker) {
  for (const Use& use : Differentiable()) {
    for (const Place& place : {cpu_, Open("reference:0")}) {
      EXPECT_OK(CheckGradient(kForever, place, use.On(place),
                              use.output_count(), use, 1e-6))
          << ToString(use.op) << " on " << place.name();
    }
  }
}

TEST_P(EveryOp, HasAGradientThatCanBeDifferentiatedInTurn) {
  for (const Use& use : Differentiable()) {
    const auto body = std::bind_front(WithGradients, use);
    // The step grows with x, and is too coarse for the largest logits.
    if (SizeOf(use.signature.inputs) > 100 ||
        (use.arrays[0].count() > 0 && use.arrays[0].Get(0) > 100)) {
      continue;
    }
    OpChain ops(kForever, cpu_);
    EXPECT_OK(CheckGradient(kForever, cpu_, use.On(cpu_),
                            body(ops, use.On(cpu_)).size(), body, 1e-6))
        << ToString(use.op);
  }
}

TEST_P(EveryOp, GivesTheSameInATraceThatKnowsNoSizes) {
  for (const Use& use : UsesOf(definition(), Widest())) {
    if (use.refused) continue;
    SCOPED_TRACE(ToString(use.op));
    const auto body = [&](OpChain& ops, const Tensors& inputs) {
      return definition().gradient ? WithGradients(use, ops, inputs)
                                   : use(ops, inputs);
    };
    OpChain ops(kForever, cpu_);
    const Tensors eager = body(ops, use.On(cpu_));
    Must(ops.status());

    std::vector<TensorType> types = use.signature.inputs;
    for (TensorType& type : types) type.shape.assign(type.shape.size(), -1);
    if (definition().name.find("Nd") != std::string::npos) {
      // The length of the vectors of indices decides the rank.
      types[1].shape.back() = use.signature.inputs[1].shape.back();
    }
    const Function function =
        Must(Function::Trace(kForever, host_, "f", types, eager.size(), body));
    ExpectSame(Must(cpu_.Execute(kForever, {"f"}, use.On(cpu_), eager.size())),
               eager);
  }
}

// Each op of the expansion runs by the reference's kernel. The device suite's
// tests run the expansions all the way down, in every dtype.
TEST_P(EveryOp, HasAnExpansionThatAgreesWithItsKernel) {
  if (definition().runner != Runner::kKernel || !definition().expand ||
      definition().accuracy == Accuracy::kDistribution) {
    return;
  }
  const Place reference = Open("reference:0");
  for (const Use& use : UsesOf(definition(), Widest())) {
    SCOPED_TRACE(ToString(use.op));
    OpChain ops(kForever, reference);
    const Tensors expanded =
        definition().expand(ops, use.signature, use.On(reference));
    if (use.refused) {
      EXPECT_ERROR(ops.status(), INVALID_ARGUMENT);
      continue;
    }
    Must(ops.status());
    ExpectSame(expanded, use(ops, use.On(reference)));
  }
}

TEST_P(EveryOp, HasValidSamplesOfRealSizes) {
  if (definition().runner != Runner::kKernel) return;
  ASSERT_TRUE(definition().model_samples && definition().sized);
  for (const Sample& sample : definition().model_samples()) {
    EXPECT_OK(SignatureOf(definition(), sample, Widest()));
  }
  std::mt19937_64 random(5);
  for (int64_t variant = 0; variant < 60; ++variant) {
    Sizes sizes{Integers(definition().size_count), variant};
    for (int64_t& size : sizes.numbers) size = 1 + random() % 3;
    EXPECT_OK(SignatureOf(definition(), definition().sized(sizes), Widest()));
  }
}

// Changes one number in the attributes or the shapes, or how many there are.
void Mutate(Op& op, std::vector<TensorType>& types, std::mt19937_64& random) {
  constexpr int64_t kNumbers[] = {0,
                                  1,
                                  2,
                                  3,
                                  4,
                                  5,
                                  7,
                                  -1,
                                  -2,
                                  INT32_MAX,
                                  INT64_MAX,
                                  INT64_MIN,
                                  int64_t{1} << 61};
  const int64_t number = kNumbers[random() % std::size(kNumbers)];
  const auto change = [&](auto& list) {
    if (list.empty() || random() % 10 == 0) return list.push_back(number);
    if (random() % 10 == 0) return list.pop_back();
    list[random() % list.size()] = number;
  };
  const size_t choice = random() % (op.attributes.size() + types.size());
  if (choice < types.size()) return change(types[choice].shape);
  auto& value = op.attributes[choice - types.size()].value;
  if (auto* integer = std::get_if<int64_t>(&value)) *integer = number;
  if (auto* list = std::get_if<Integers>(&value)) change(*list);
}

TEST_P(EveryOp, RefusesAMutatedUseOrAgreesWithTheReference) {
  const Place reference = Open("reference:0");
  std::mt19937_64 random(11);
  const std::vector<Use> uses = UsesOf(definition(), Widest());
  int ran = 0;
  for (int round = 0; round < 300; ++round) {
    Use use = uses[round % uses.size()];
    if (round % 2) use.op = use.signature.op;
    std::vector<TensorType> types = use.signature.inputs;
    for (int i = 0; i <= round % 3; ++i) Mutate(use.op, types, random);
    if (!std::all_of(types.begin(), types.end(),
                     [](const auto& type) { return ByteSize(type).ok(); })) {
      continue;
    }
    const auto op = CompleteAttributes(definition(), use.op);
    const auto signature =
        op.ok() ? Infer(definition(), *op, types) : op.status();
    if (!signature.ok()) {
      EXPECT_ERROR(signature, INVALID_ARGUMENT);
      continue;
    }
    if (SizeOf(types) + SizeOf(signature->outputs) > 5000) continue;

    std::string description = ToString(use.op);
    for (size_t i = 0; i < types.size(); ++i) {
      const Array old = std::exchange(use.arrays[i], Array::Of(types[i]));
      for (int64_t k = 0; old.count() > 0 && k < use.arrays[i].count(); ++k) {
        use.arrays[i].Set(k, std::clamp(old.Get(k % old.count()), -999., 999.));
      }
      description += Cat(" ", ToString(types[i]));
    }
    SCOPED_TRACE(description);
    const auto run = [&](const Place& place) {
      return place.Execute(kForever, use.op, use.On(place), use.output_count());
    };
    const auto expected = run(reference);
    const auto actual = run(cpu_);
    ASSERT_EQ(actual.status().code(), expected.status().code())
        << actual.status() << expected.status();
    if (!expected.ok()) {
      EXPECT_ERROR(actual, INVALID_ARGUMENT, definition().name);
      continue;
    }
    if (definition().accuracy != Accuracy::kDistribution) {
      ExpectSame(*actual, *expected);
    }
    ++ran;
  }
  EXPECT_GT(ran, 0);
}

TEST(Ops, WithKernelsHaveSamplesAndWithFloatsGradients) {
  std::vector<std::string> without_gradient;
  for (const OpGroup* group : OpGroups()) {
    for (const OpDefinition& op : group->ops) {
      EXPECT_TRUE(op.samples || op.runner != Runner::kKernel) << op.name;
      if (op.gradient || !IsFloat(op.dtypes[0])) continue;
      for (const Use& use : UsesOf(op, kFloat64)) {
        if (HasFloat64(use.signature.inputs) &&
            HasFloat64(use.signature.outputs)) {
          without_gradient.push_back(op.name);
          break;
        }
      }
    }
  }
  EXPECT_THAT(without_gradient,
              ElementsAre("StatelessRandomGamma", "StatelessRandomPoisson"));
}

}  // namespace
}  // namespace mortise
