// A case for each op, made from its definition. It tries every dtype, since a
// process for each would cost more than the checks do.

#include "suites/device/kernels.h"

#include <algorithm>

#include "suites/device/comparison.h"
#include "suites/device/distributions.h"
#include "suites/device/guarded.h"
#include "suites/device/open_results.h"
#include "suites/device/products.h"
#include "suites/device/suite.h"

namespace mortise::conformance {
namespace {

bool SameInputs(const Example& a, const Example& b) {
  return std::equal(
      a.inputs.begin(), a.inputs.end(), b.inputs.begin(), b.inputs.end(),
      [](const Array& x, const Array& y) { return x.bytes == y.bytes; });
}

bool MayShareInput(const Specimen& specimen) {
  const std::vector<SampleInput>& inputs = specimen.sample.inputs;
  return inputs.size() >= 2 && inputs[0].domain == SampleInput::kAny &&
         inputs[1].domain == SampleInput::kAny &&
         specimen.signature.inputs[0] == specimen.signature.inputs[1];
}

bool DrawsAnyValues(const Specimen& specimen) {
  return specimen.definition &&
         specimen.definition->accuracy == Accuracy::kDistribution;
}

// A small device need not hold a real model's operands. This asks for as much
// again, to leave room for the guards.
bool HasRoomFor(Bench& bench, const Signature& signature) {
  std::vector<std::unique_ptr<Memory>> held;
  for (const auto* types : {&signature.inputs, &signature.outputs}) {
    for (const TensorType& type : *types) {
      auto memory = bench.device().Allocate({}, 2 * ByteSize(type).value_or(0));
      if (absl::IsResourceExhausted(memory.status())) return false;
      held.push_back(Must(std::move(memory), "allocate", Rule::kAllocate));
    }
  }
  return true;
}

// The checks of one op in one dtype.
class KernelCheck {
 public:
  KernelCheck(Bench& bench, Oracle& oracle)
      : bench_(bench),
        trial_(bench.trial()),
        oracle_(oracle),
        leeway_{bench.FactorBits()} {}

  Support Run(const std::vector<Specimen>& specimens) {
    const Specimen* first_good = nullptr;
    size_t claimed = 0;
    for (const Specimen& specimen : specimens) {
      const std::string step = Describe(specimen.signature);
      trial_.BlameCrashOn(Rule::kPrepare, Cat("prepare of ", step));
      const auto kernel = bench_.Prepare(specimen.signature);
      if (!kernel) continue;
      if (specimen.real_size) {
        claimed += CheckRealSize(*kernel, specimen, step) ? 1 : 0;
        continue;
      }
      ++claimed;
      if (!specimen.sample.refused) {
        if (!first_good) first_good = &specimen;
        CheckValues(*kernel, specimen, step);
        continue;
      }
      CheckRefusal(*kernel, specimen, step);
      if (first_good) CheckAgain(*first_good, Cat("the refusal of ", step));
    }
    return claimed == 0                  ? Support::kFallback
           : claimed == specimens.size() ? Support::kNative
                                         : Support::kPartial;
  }

 private:
  Example DrawClosed(const Specimen& specimen, Flavor flavor) {
    Example example = specimen.Draw(flavor, trial_.random());
    AvoidOpenResults(oracle_, example);
    return example;
  }

  // Launches take turns at being aligned, so that each kernel meets both.
  Launched Launch(Kernel& kernel, const Example& example, Staging staging,
                  Rule rule, const std::string& step) {
    staging.unaligned = (unaligned_ = !unaligned_);
    trial_.BlameCrashOn(rule, step);
    return LaunchGuarded(bench_, kernel, example, staging, step);
  }

  void Compare(Kernel& kernel, const Example& example, const std::string& step,
               const Staging& staging = {}) {
    const Launched launched =
        Launch(kernel, example, staging, Rule::kKernelValues, step);
    Must(launched.status, step);
    ExpectOutputs(oracle_, example, launched.outputs, leeway_, step);
    if (launched.asked_for_memory && !std::exchange(denied_memory_, true)) {
      DenyMemory(kernel, example, Cat(step, ", with no memory to be had"));
      Compare(kernel, example, Cat(step, ", after memory ran out"));
    }
  }

  // A kernel may also do without its scratch memory.
  void DenyMemory(Kernel& kernel, const Example& example,
                  const std::string& step) {
    const Launched launched =
        Launch(kernel, example, {.out_of_memory = true}, Rule::kAllocate, step);
    if (launched.status.ok()) {
      ExpectOutputs(oracle_, example, launched.outputs, leeway_, step);
    } else {
      ExpectRefusal(launched.status, {MORTISE_RESOURCE_EXHAUSTED}, step,
                    Rule::kAllocate);
    }
  }

  void CheckValues(Kernel& kernel, const Specimen& specimen,
                   const std::string& step) {
    Example plain = DrawClosed(specimen, Flavor::kPlain);
    if (DrawsAnyValues(specimen)) {
      const auto launch = [&](const Example& example) {
        Launched launched =
            Launch(kernel, example, {}, Rule::kKernelValues, step);
        Must(launched.status, step);
        return std::move(launched.outputs[0]);
      };
      return ExpectDistribution(plain, trial_.random(), launch, step);
    }
    Compare(kernel, plain, step);
    if (specimen.is_long() && specimen.dtype != kFloat32) return;
    for (const Flavor flavor : {Flavor::kTied, Flavor::kSpecial}) {
      const Example example = DrawClosed(specimen, flavor);
      const bool tied = flavor == Flavor::kTied;
      // Fixed inputs are launched a second time, but no third.
      if (!tied && SameInputs(example, plain)) continue;
      Compare(kernel, example,
              Cat(step, tied ? ", with ties" : ", with special values"));
    }
    if (MayShareInput(specimen) && !specimen.is_long()) {
      plain.inputs[1] = plain.inputs[0];
      Compare(kernel, plain, Cat(step, ", with one operand as both inputs"),
              {.shared_input = true});
    }
  }

  // Gives false if the device has too little memory for the sample.
  bool CheckRealSize(Kernel& kernel, const Specimen& specimen,
                     const std::string& step) {
    if (!HasRoomFor(bench_, specimen.signature)) return false;
    const Example example = DrawClosed(specimen, Flavor::kPlain);
    const Launched launched =
        Launch(kernel, example, {}, Rule::kKernelValues, step);
    if (absl::IsResourceExhausted(launched.status)) return false;
    Must(launched.status, step);
    ExpectOutputs(oracle_, example, launched.outputs, leeway_, step);
    // The bound for a lower precision could hide one term of a long sum. On
    // whole numbers it is as tight as for any device.
    if (leeway_.factor_bits < kFloat32Bits && specimen.dtype == kFloat32 &&
        MultiplyAdds(specimen.signature)) {
      Compare(kernel, DrawClosed(specimen, Flavor::kTied),
              Cat(step, ", with ties"));
    }
    return true;
  }

  void CheckRefusal(Kernel& kernel, const Specimen& specimen,
                    const std::string& signature) {
    const Example example = specimen.Draw(Flavor::kPlain, trial_.random());
    std::string step = Cat(signature, ", with bad data:");
    for (size_t i = 0; i < example.inputs.size(); ++i) {
      if (specimen.sample.inputs[i].domain != SampleInput::kListed) continue;
      step += Cat(step.back() == ':' ? "" : ";", " input ", i, " holds");
      for (int64_t at = 0; at < example.inputs[i].count(); ++at) {
        step += Cat(" ", example.inputs[i].Get(at));
      }
    }
    ExpectRefusal(Launch(kernel, example, {}, Rule::kKernelChecks, step).status,
                  {MORTISE_INVALID_ARGUMENT}, step, Rule::kKernelChecks);
    Must(bench_.device().Synchronize({}), Cat("synchronize again after ", step),
         Rule::kLateFailure);
  }

  void CheckAgain(const Specimen& specimen, const std::string& after) {
    const std::string step =
        Cat(Describe(specimen.signature), ", after ", after);
    const auto kernel = Must(bench_.device().Prepare({}, specimen.signature),
                             step, Rule::kKernelChecks);
    const Example example = DrawClosed(specimen, Flavor::kPlain);
    const Launched launched =
        Launch(*kernel, example, {}, Rule::kKernelChecks, step);
    Must(launched.status, step, Rule::kKernelChecks);
    if (!DrawsAnyValues(specimen)) {
      ExpectOutputs(oracle_, example, launched.outputs, leeway_, step);
    }
  }

  Bench& bench_;
  Trial& trial_;
  Oracle& oracle_;
  Leeway leeway_;
  bool unaligned_ = false;
  bool denied_memory_ = false;
};

void CheckOp(Trial& trial, const OpDefinition& definition) {
  Oracle oracle;
  const auto specimens_in = [&](DType dtype, bool first) {
    std::vector<Specimen> specimens = SpecimensOf(definition, dtype);
    if (trial.options().quick) return specimens;
    for (Specimen& specimen :
         RealSizeSpecimensOf(definition, dtype, first, trial.random())) {
      specimens.push_back(std::move(specimen));
    }
    return specimens;
  };
  CheckKernels(trial, oracle, definition.name, definition.dtypes, specimens_in);
}

}  // namespace

void CheckKernels(Trial& trial, Oracle& oracle, const std::string& op,
                  const std::vector<DType>& dtypes, SpecimenSource specimens) {
  for (const DType dtype : dtypes) {
    trial.NoteSupport(op, dtype, Support::kUntested);
  }
  std::optional<Bench> bench(std::in_place, trial);
  bool any = false;
  for (const DType dtype : dtypes) {
    Support support = Support::kWrong;
    // This stands if the process dies.
    trial.NoteSupport(op, dtype, support);
    const bool passed = trial.Attempt([&] {
      if (!bench) bench.emplace(trial);
      support = KernelCheck(*bench, oracle).Run(specimens(dtype, !any));
    });
    // A queue that has gone wrong is not held against the next dtype.
    if (!passed) bench.reset();
    trial.NoteSupport(op, dtype, support);
    any |= support != Support::kFallback;
  }
  if (!any) Skip(kFallsBack);
}

void AddKernelCases(std::vector<Case>& cases) {
  for (const OpDefinition* definition : KernelOps()) {
    cases.push_back(
        {Cat("op/", definition->name), Rule::kKernelValues,
         Cat("In each dtype that the device claims, ", definition->name,
             " is as defined, writes nothing else, and refuses bad data."),
         [definition](Trial& trial) { CheckOp(trial, *definition); }});
  }
}

}  // namespace mortise::conformance
