// A case for each of a vendor's own ops. It compares the device's kernel with
// the op's expansion, which runs on the reference.

#include <algorithm>

#include "suites/device/kernels.h"
#include "suites/device/suite.h"
#include "suites/device/vendor_samples.h"

namespace mortise::conformance {
namespace {

// The bound on a vendor's op takes several more runs of the reference.
constexpr Effort kDeclaredEffort{60'000, true, 3};
constexpr Effort kGuessedEffort{30'000, false, 1};

class VendorCheck {
 public:
  VendorCheck(Trial& trial, const VendorOp& op, Oracle& oracle)
      : trial_(trial), op_(op), oracle_(oracle), bench_(trial) {
    trial.BlameCrashOn(Rule::kReturns, Cat("infer of ", op.standard.name));
    samples_ = FindSamples(oracle.host(), op);
  }

  void Run() {
    std::vector<DType> dtypes;
    for (const DType dtype : AllDTypes()) {
      if (!SamplesIn(dtype).empty()) dtypes.push_back(dtype);
    }
    if (dtypes.empty()) {
      Skip("the op has no sample, and infer accepts none of the suite's");
    }
    if (!op_.has_expansion) return NoteClaims(dtypes);
    CheckKernels(trial_, oracle_, op_.standard.name, dtypes,
                 [&](DType dtype, bool) { return SpecimensIn(dtype); });
  }

 private:
  // Only a declared sample can fail here.
  Signature SignatureOf(const VendorSample& sample) const {
    return Must(op_.Infer(oracle_.host(), sample),
                Cat("infer, on a sample of ", ToString(sample.op)),
                Rule::kDescriptor);
  }

  std::vector<VendorSample> SamplesIn(DType dtype) const {
    std::vector<VendorSample> samples = samples_;
    std::erase_if(samples, [&](const VendorSample& sample) {
      return ColumnOf(SignatureOf(sample)) != dtype;
    });
    return samples;
  }

  void NoteClaims(const std::vector<DType>& dtypes) {
    for (const DType dtype : dtypes) {
      const bool claimed =
          std::ranges::any_of(SamplesIn(dtype), [&](const auto& sample) {
            return bench_.Prepare(SignatureOf(sample)) != nullptr;
          });
      trial_.NoteSupport(op_.standard.name, dtype,
                         claimed ? Support::kUntested : Support::kFallback);
    }
    Skip("the op has no expansion to compare with");
  }

  // Gives false if the expansion refuses a guess, which then means nothing.
  // Values are drawn only for a sample that the device claims.
  bool Add(const VendorSample& sample, std::vector<Specimen>& specimens) {
    Example example{SignatureOf(sample), {}};
    const std::string step = Describe(example.signature);
    trial_.BlameCrashOn(Rule::kPrepare, Cat("prepare of ", step));
    if (bench_.Prepare(example.signature)) {
      for (const VendorSample::Input& input : sample.inputs) {
        example.inputs.push_back(DrawInput(input, trial_.random()));
      }
      const std::string expanding = Cat("the expansion of ", step);
      trial_.BlameCrashOn(Rule::kReturns, expanding);
      const absl::Status expanded = oracle_.Try(example).status();
      if (sample.declared) Must(expanded, expanding, Rule::kDescriptor);
      if (!expanded.ok()) return false;
    }
    specimens.push_back(Specimen::Of(std::move(example)));
    return true;
  }

  std::vector<Specimen> SpecimensIn(DType dtype) {
    std::vector<Specimen> specimens;
    std::vector<VendorSample> small = SamplesIn(dtype);
    std::erase_if(small, [&](const VendorSample& sample) {
      return !Add(sample, specimens);
    });
    if (trial_.options().quick) return specimens;
    for (const VendorSample& sample : small) {
      const Effort& effort = sample.declared ? kDeclaredEffort : kGuessedEffort;
      for (const VendorSample& large :
           AtRealSizes(oracle_.host(), op_, sample, effort, trial_.random())) {
        if (Add(large, specimens)) specimens.back().real_size = true;
      }
    }
    return specimens;
  }

  Trial& trial_;
  const VendorOp& op_;
  Oracle& oracle_;
  Bench bench_;  // It is asked what the device claims, and launches nothing.
  std::vector<VendorSample> samples_;
};

void CheckVendorOp(Trial& trial, const Subject::OwnOp& named) {
  // One vendor's op may expand into another's.
  std::vector<std::string> libraries;
  for (const Subject::OwnOp& each : trial.subject().own_ops) {
    libraries.push_back(each.library);
  }
  Oracle oracle(std::move(libraries));
  for (const VendorOp& op : ReadVendorOps(named.library)) {
    if (op.standard.name == named.name) VendorCheck(trial, op, oracle).Run();
  }
}

}  // namespace

void AddVendorCases(const Subject& subject, std::vector<Case>& cases) {
  for (const Subject::OwnOp& op : subject.own_ops) {
    cases.push_back(
        {Cat("op/", op.name), Rule::kKernelValues,
         Cat("In each dtype that the device claims, ", op.name,
             " gives what its expansion does, and writes nothing else."),
         [op](Trial& trial) { CheckVendorOp(trial, op); }});
  }
}

}  // namespace mortise::conformance
