#include "speed/candidates.h"

#include <algorithm>

#include "expect.h"
#include "suites/device/examples.h"
#include "suites/device/products.h"
#include "suites/device/vendor_samples.h"

namespace mortise::conformance {
namespace {

// About as much work as the ops' samples from models have.
constexpr Effort kVendorEffort{1'000'000, false, 0};

// An op with nothing to compute may be answered without a launch.
bool IsEmpty(const Signature& signature) {
  const auto empty = [](const TensorType& type) {
    return std::ranges::count(type.shape, 0) > 0;
  };
  return std::ranges::any_of(signature.inputs, empty) ||
         std::ranges::any_of(signature.outputs, empty);
}

std::vector<Candidate> LargestFirst(std::vector<Candidate> candidates) {
  std::erase_if(candidates,
                [](const Candidate& one) { return IsEmpty(one.signature); });
  std::ranges::stable_sort(candidates, std::greater(), [](const auto& one) {
    return std::pair(MultiplyAdds(one.signature), WorkOf(one.signature));
  });
  return candidates;
}

Candidate CandidateOf(const Specimen& specimen) {
  return {specimen.signature,
          [specimen](std::mt19937_64& random) {
            return specimen.Draw(Flavor::kPlain, random);
          },
          !specimen.real_size};
}

std::vector<Candidate> OfModels(const OpDefinition& definition, DType dtype) {
  if (!definition.model_samples) return {};
  std::vector<Sample> samples = definition.model_samples();
  // The op's own are thin, to spare the reference. They would show the speed of
  // a device's memory, and not of its arithmetic.
  if (definition.name == "MatMul" && IsFloat(dtype)) {
    const SampleInput square{{1024, 1024}};
    samples.push_back({{square, square}});
  }
  std::vector<Candidate> candidates;
  for (const Sample& sample : samples) {
    if (!Applies(sample, dtype)) continue;
    const Signature signature = Must(SignatureOf(definition, sample, dtype),
                                     Cat("a sample of ", definition.name));
    candidates.push_back(
        CandidateOf({&definition, sample, dtype, signature, true}));
  }
  return LargestFirst(std::move(candidates));
}

}  // namespace

std::vector<Candidate> CandidatesFor(const OpDefinition& definition,
                                     DType dtype) {
  std::mt19937_64 same_in_every_run;
  std::vector<Candidate> others;
  for (const auto& specimens :
       {SpecimensOf(definition, dtype),
        RealSizeSpecimensOf(definition, dtype, true, same_in_every_run)}) {
    for (const Specimen& specimen : specimens) {
      if (!specimen.sample.refused) others.push_back(CandidateOf(specimen));
    }
  }
  std::vector<Candidate> candidates = OfModels(definition, dtype);
  for (Candidate& other : LargestFirst(std::move(others))) {
    candidates.push_back(std::move(other));
  }
  return candidates;
}

std::vector<Candidate> CandidatesFor(const Host& host, const VendorOp& op,
                                     const std::vector<VendorSample>& samples,
                                     DType dtype) {
  std::mt19937_64 same_in_every_run;
  std::vector<Candidate> candidates;
  const auto add = [&](const VendorSample& sample, bool small) {
    const absl::StatusOr<Signature> signature = op.Infer(host, sample);
    if (!signature.ok() || ColumnOf(*signature) != dtype) return false;
    const auto draw = [sample, signature](std::mt19937_64& random) {
      Example example{*signature, {}};
      for (const VendorSample::Input& input : sample.inputs) {
        example.inputs.push_back(DrawInput(input, random));
      }
      return example;
    };
    candidates.push_back({*signature, draw, small, !sample.declared});
    return true;
  };
  for (const VendorSample& sample : samples) {
    if (!add(sample, true)) continue;
    for (const VendorSample& large :
         AtRealSizes(host, op, sample, kVendorEffort, same_in_every_run)) {
      add(large, false);
    }
  }
  return LargestFirst(std::move(candidates));
}

}  // namespace mortise::conformance
