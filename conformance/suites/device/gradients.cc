// A case for each differentiable op: the host's tape gives the same gradients
// on the device as on the reference.

#include <algorithm>

#include "mortise/host/model.h"
#include "suites/device/comparison.h"
#include "suites/device/examples.h"
#include "suites/device/open_results.h"
#include "suites/device/suite.h"

namespace mortise::conformance {
namespace {

// The gradient of one output, under weights, with respect to each float input.
// UNIMPLEMENTED if it needs a kernel that is lacking, and fallback is
// forbidden.
absl::StatusOr<std::vector<Tensor>> Differentiate(const Place& place,
                                                  const Example& example,
                                                  size_t output,
                                                  uint64_t weight_seed,
                                                  std::string_view step) {
  MORTISE_ASSIGN_OR_RETURN(const Tape tape, Tape::Create());
  std::vector<Tensor> inputs = CreateAll(place, example.inputs, step);
  std::vector<Tensor> sources;
  for (Tensor& input : inputs) {
    if (!IsFloat(input.type().dtype)) continue;
    MORTISE_ASSIGN_OR_RETURN(input, tape.Watch(input));
    sources.push_back(input);
  }
  MORTISE_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                           place.Execute({}, example.signature.op, inputs,
                                         example.signature.outputs.size()));
  Array weights = Array::Of(outputs[output].type());
  std::mt19937_64 random(weight_seed);
  for (int64_t i = 0, count = weights.count(); i < count; ++i) {
    weights.Set(i, static_cast<double>(random() % 2001) / 1000 - 1);
  }
  MORTISE_ASSIGN_OR_RETURN(const Tensor placed, weights.CreateOn({}, place));
  return tape.Gradient({}, outputs[output], sources, placed);
}

class GradientCheck {
 public:
  explicit GradientCheck(Bench& bench)
      : bench_(bench), trial_(bench.trial()), leeway_{bench.FactorBits()} {}

  void Run(const OpDefinition& definition) {
    for (const DType dtype : {kFloat32, kFloat64}) {
      for (const Specimen& specimen : SpecimensOf(definition, dtype)) {
        if (specimen.sample.refused || specimen.is_long() ||
            !bench_.Prepare(specimen.signature)) {
          continue;
        }
        for (const Flavor flavor : {Flavor::kPlain, Flavor::kTied}) {
          Example example = specimen.Draw(flavor, trial_.random());
          AvoidOpenResults(oracle_, example);
          for (size_t i = 0; i < example.signature.outputs.size(); ++i) {
            if (IsFloat(example.signature.outputs[i].dtype))
              Compare(example, i);
          }
        }
      }
    }
    if (!compared_) Skip(kFallsBack);
  }

 private:
  void Compare(const Example& example, size_t output) {
    if (!place_.get()) {
      place_ = Must(trial_.host().OpenPlace({}, trial_.subject().address),
                    "opening the device");
    }
    const std::string step = Cat("the gradient of output ", output, " of ",
                                 Describe(example.signature));
    trial_.BlameCrashOn(Rule::kKernelValues, step);
    const uint64_t seed = trial_.random()();
    const auto found = Differentiate(place_, example, output, seed, step);
    if (absl::IsUnimplemented(found.status())) return;
    const std::vector<Array> actual = ReadAll(Must(found, step), step);
    const std::string own = Cat(step, " on the reference");
    const std::vector<Array> expected = ReadAll(
        Must(Differentiate(oracle_.place(), example, output, seed, own), own),
        own);
    size_t source = 0;
    for (size_t i = 0; i < example.inputs.size(); ++i) {
      if (!IsFloat(example.inputs[i].type.dtype)) continue;
      ExpectGradient(example.signature, actual[source], expected[source],
                     leeway_, Cat(step, ", with respect to input ", i));
      ++source;
    }
    compared_ = true;
  }

  Bench& bench_;
  Trial& trial_;
  Leeway leeway_;
  Oracle oracle_;
  Place place_;
  bool compared_ = false;
};

}  // namespace

void AddGradientCases(std::vector<Case>& cases) {
  for (const OpDefinition* definition : KernelOps()) {
    if (!definition->gradient) continue;
    AddCase(
        cases, Cat("gradient/", definition->name), Rule::kKernelValues,
        Cat("The gradients of ", definition->name,
            " on the device are those on the reference."),
        [definition](Bench& bench) { GradientCheck(bench).Run(*definition); });
  }
}

}  // namespace mortise::conformance
