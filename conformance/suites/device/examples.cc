#include "suites/device/examples.h"

#include "expect.h"

namespace mortise::conformance {

std::vector<const OpDefinition*> KernelOps() {
  std::vector<const OpDefinition*> definitions;
  for (const OpGroup* group : OpGroups()) {
    for (const OpDefinition& op : group->ops) {
      if (op.runner == Runner::kKernel) definitions.push_back(&op);
    }
  }
  return definitions;
}

Specimen Specimen::Of(Example example) {
  Specimen specimen{nullptr, {}, {}, example.signature};
  specimen.fixed = std::move(example);
  return specimen;
}

Example Specimen::Draw(Flavor flavor, std::mt19937_64& random) const {
  if (fixed) return *fixed;
  Example example =
      Must(mortise::Draw(*definition, sample, dtype, flavor, random),
           Cat("drawing a sample of ", definition->name));
  // The last element of a long input is its greatest, so that losing it shows
  // in a maximum, and stands out from the rounding of a sum.
  for (size_t i = 0; i < example.inputs.size(); ++i) {
    Array& input = example.inputs[i];
    if (flavor == Flavor::kPlain && input.count() >= kLong &&
        sample.inputs[i].domain == SampleInput::kAny) {
      input.Set(input.count() - 1, IsFloat(input.type.dtype) ? 3 : 100);
    }
  }
  return example;
}

bool Specimen::is_long() const {
  for (const auto* types : {&signature.inputs, &signature.outputs}) {
    for (const TensorType& type : *types) {
      if (IsKnown(type.shape) && ElementCount(type.shape) > kLong / 4) {
        return true;
      }
    }
  }
  return false;
}

std::vector<Specimen> SpecimensOf(const OpDefinition& definition, DType dtype) {
  std::vector<Specimen> specimens;
  std::mt19937_64 unused;  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (Sample& sample : SamplesOf(definition, dtype)) {
    // The signature does not depend on the values, which take time to draw.
    Sample blank = sample;
    for (SampleInput& input : blank.inputs) {
      input = {input.shape, SampleInput::kListed, input.dtype};
    }
    Example example =
        Must(mortise::Draw(definition, blank, dtype, Flavor::kPlain, unused),
             Cat("drawing a sample of ", definition.name));
    specimens.push_back(
        {&definition, std::move(sample), dtype, std::move(example.signature)});
  }
  return specimens;
}

}  // namespace mortise::conformance
