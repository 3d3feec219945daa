// Every op runs rightly on a device that has the primitives and nothing else,
// through the expansions and the host's widening of narrow dtypes. The device
// suite's own samples and comparison are the judge.

#include "expect.h"
#include "suites/device/bench.h"
#include "suites/device/comparison.h"
#include "suites/device/distributions.h"
#include "suites/device/examples.h"
#include "suites/device/open_results.h"
#include "tool.h"

namespace mortise::testing {
namespace {

using conformance::Must;
using conformance::Specimen;

// An expansion rounds at each step, where a kernel may round once.
constexpr conformance::Leeway kExpansionLeeway{.times = 2};

// The wrapper reads its variables once, so a process can have one such device.
const Place& PrimitivesOnly() {
  static const Place* const kPlace = [] {
    setenv(broken::kBaseVariable, BundledPlugin("reference").c_str(), 1);
    setenv(broken::kDefectVariable, broken::OnlyPrimitives().name, 1);
    const Host host = Must(Host::Create(), "creating a host");
    Must(host.Load(TestPlugin("broken")), "loading the device");
    unsetenv(broken::kBaseVariable);
    unsetenv(broken::kDefectVariable);
    Must(host.SetOption("broken", "fallback", ""), "forbidding fallback");
    return new Place(Must(host.OpenPlace({}, "broken:0"), "opening it"));
  }();
  return *kPlace;
}

class Expansions : public ::testing::TestWithParam<const OpDefinition*> {
 protected:
  void Check(const Specimen& specimen, Flavor flavor) {
    const Place& place = PrimitivesOnly();
    const std::string step = Cat(conformance::Describe(specimen.signature),
                                 " on flavour ", static_cast<int>(flavor));
    Example example = specimen.Draw(flavor, random_);
    if (!specimen.sample.refused) AvoidOpenResults(oracle_, example);
    const auto outputs =
        place.Execute({}, example.signature.op,
                      conformance::CreateAll(place, example.inputs, step),
                      example.signature.outputs.size());
    if (specimen.sample.refused) {
      return conformance::ExpectRefusal(outputs.status(), conformance::kInvalid,
                                        step);
    }
    const auto arrays = conformance::ReadAll(Must(outputs, step), step);
    if (specimen.definition->accuracy != Accuracy::kDistribution) {
      return ExpectOutputs(oracle_, example, arrays, kExpansionLeeway, step);
    }
    const auto launch = [&](const Example& other) {
      const auto inputs = conformance::CreateAll(place, other.inputs, step);
      return conformance::ReadAll(
          {Must(place.Run({}, other.signature.op, inputs), step)}, step)[0];
    };
    conformance::ExpectDistribution(example, random_, launch, step);
  }

  conformance::Oracle oracle_;
  std::mt19937_64 random_{1};
};

TEST_P(Expansions, MatchTheReferenceOnThePrimitivesAlone) {
  const OpDefinition& definition = *GetParam();
  for (const DType dtype : definition.dtypes) {
    std::vector<Specimen> specimens =
        conformance::SpecimensOf(definition, dtype);
    const bool thorough = !kSanitized && dtype == kFloat32 && definition.expand;
    if (thorough) {
      for (Specimen& specimen : conformance::RealSizeSpecimensOf(
               definition, dtype, /*first=*/false, random_)) {
        specimens.push_back(std::move(specimen));
      }
    }
    for (const Specimen& specimen : specimens) {
      if (specimen.is_long() && !thorough) continue;
      const bool once = specimen.sample.refused || specimen.is_long() ||
                        specimen.real_size ||
                        definition.accuracy == Accuracy::kDistribution;
      try {
        Check(specimen, Flavor::kPlain);
        if (once) continue;
        Check(specimen, Flavor::kTied);
        Check(specimen, Flavor::kSpecial);
      } catch (const conformance::Breach& breach) {
        ADD_FAILURE() << breach.step << ": expected " << breach.expected
                      << "; got " << breach.actual;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, Expansions,
                         ::testing::ValuesIn(conformance::KernelOps()),
                         [](const auto& op) { return op.param->name; });

TEST(PrimitivesOnlyDevice, LacksExpandableOpsAndNarrowArithmetic) {
  const Outcome run = Broken{"reference", broken::OnlyPrimitives().name}.Check(
      {"--quick", "--filter=op/Exp", "--filter=op/Relu"});
  EXPECT_THAT(run.out,
              ContainsRegex("Exp +native +native[- ]+fallback +fallback"
                            "[- ]+primitive\n"));
  EXPECT_THAT(run.out, ContainsRegex("Relu( +(fallback|-))+\n"));
}

}  // namespace
}  // namespace mortise::testing
