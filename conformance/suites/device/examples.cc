#include "suites/device/examples.h"

#include "expect.h"
#include "suites/device/products.h"
#include "suites/device/sizes.h"

namespace mortise::conformance {
namespace {

// These keep a run on a fast device to half a minute on two cores. Nearly all
// of that is the reference's time. Products get the most, since their kernels
// have the most tiles and paths.
constexpr Effort kProductEffort{200'000, true, 6};
constexpr Effort kOtherProductEffort{60'000, true, 2};
constexpr Effort kFirstEffort{100'000, true, 3};
constexpr Effort kOtherEffort{20'000, false, 1};

Specimen SpecimenOf(const OpDefinition& definition, Sample sample,
                    DType dtype) {
  Signature signature = Must(SignatureOf(definition, sample, dtype),
                             Cat("a sample of ", definition.name));
  return {&definition, std::move(sample), dtype, std::move(signature)};
}

// Makes the last element the one that the op would pick, or else the greatest.
// Losing it then shows in a maximum, and stands out from the rounding of a sum.
void MarkTheEnd(const Op& op, Array& input) {
  const int64_t* smallest = op.Find<int64_t>("smallest");
  const bool picks_least = op.name == "Min" || (smallest && *smallest);
  const double size = IsFloat(input.type.dtype) ? 3 : 100;
  input.Set(input.count() - 1, picks_least ? -size : size);
}

}  // namespace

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
  for (size_t i = 0; i < example.inputs.size(); ++i) {
    Array& input = example.inputs[i];
    const bool marked =
        real_size ? input.count() > 1
                  : input.count() >= kLong && flavor == Flavor::kPlain;
    if (marked && sample.inputs[i].domain == SampleInput::kAny) {
      MarkTheEnd(signature.op, input);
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
  for (Sample& sample : SamplesOf(definition, dtype)) {
    specimens.push_back(SpecimenOf(definition, std::move(sample), dtype));
  }
  return specimens;
}

std::vector<Specimen> RealSizeSpecimensOf(const OpDefinition& definition,
                                          DType dtype, bool first,
                                          std::mt19937_64& random) {
  if (!definition.sized || definition.accuracy == Accuracy::kDistribution) {
    return {};
  }
  const auto work_of = [&](const Sizes& sizes) -> std::optional<double> {
    const Sample sample = definition.sized(sizes);
    const auto signature = SignatureOf(definition, sample, dtype);
    if (!signature.ok() || !Applies(sample, dtype)) return std::nullopt;
    return WorkOf(*signature);
  };
  const bool product =
      MultiplyAdds(SpecimensOf(definition, dtype)[0].signature).has_value();
  const Effort& effort = product
                             ? (first ? kProductEffort : kOtherProductEffort)
                             : (first ? kFirstEffort : kOtherEffort);
  std::vector<Sample> samples;
  for (const Sizes& sizes :
       ChooseSizes(definition.size_count, work_of, effort, random)) {
    samples.push_back(definition.sized(sizes));
  }
  std::vector<Sample> models;
  if (definition.model_samples) models = definition.model_samples();
  std::erase_if(models,
                [&](const Sample& one) { return !Applies(one, dtype); });
  if (first) {
    samples.insert(samples.end(), models.begin(), models.end());
  } else if (!models.empty() && dtype.bits <= 16 &&
             (product ||
              (IsFloat(dtype) && definition.accuracy == Accuracy::kSummed))) {
    samples.push_back(models[random() % models.size()]);
  }
  std::vector<Specimen> specimens;
  for (Sample& sample : samples) {
    specimens.push_back(SpecimenOf(definition, std::move(sample), dtype));
    specimens.back().real_size = true;
  }
  return specimens;
}

}  // namespace mortise::conformance
