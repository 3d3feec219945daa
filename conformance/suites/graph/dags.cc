// Graphs of any ops, each as one of its definition's samples uses it.

#include <algorithm>
#include <cmath>

#include "suites/device/sizes.h"
#include "suites/graph/motifs.h"
#include "suites/graph/propagation.h"

namespace mortise::conformance {
namespace {

constexpr double kMostWorkOfSample = 4000;

// The extremes of an op's range are for the op's own case.
bool IsMild(const Sample& sample) {
  for (const SampleInput& input : sample.inputs) {
    for (const double value : input.values) {
      if (!(std::fabs(value) <= 1e4)) return false;
    }
  }
  return !sample.refused;
}

// Gives a use of the op that is cheap to check, and its signature.
std::pair<Sample, Signature> ChooseSample(Sketch& s,
                                          const Repertoire::Use& use) {
  const OpDefinition& definition = *use.definition;
  std::vector<Sample> samples = SamplesOf(definition, use.dtype);
  s.Shuffle(samples);
  if (definition.sized && s.OneIn(2)) {
    Sizes sizes{{}, s.Below(1000)};
    for (int i = 0; i < definition.size_count; ++i) {
      sizes.numbers.push_back(s.OneOf({1, 2, 3, 5, 9, 17}));
    }
    samples.insert(samples.begin(), definition.sized(sizes));
  }
  for (Sample& sample : samples) {
    auto signature = SignatureOf(definition, sample, use.dtype);
    if (signature.ok() && Applies(sample, use.dtype) && IsMild(sample) &&
        WorkOf(*signature) <= kMostWorkOfSample) {
      return {std::move(sample), *std::move(signature)};
    }
  }
  throw Sketch::Misfit{};
}

// Gives the first elements of x, as the type. x has enough of them.
ValueId Fitted(Sketch& s, ValueId x, const TensorType& type) {
  const int64_t has = ElementCount(s.shape(x));
  const int64_t needs = ElementCount(type.shape);
  if (has > needs) x = s.Slice(s.Reshape(x, {has}), 0, 0, needs);
  if (s.shape(x) != type.shape) x = s.Reshape(x, type.shape);
  return s.dtype(x) == type.dtype ? x : s.Cast(x, type.dtype);
}

// Gives an earlier value for one input of the node, if any suits. If the
// signature is `flexible`, that input may take on the value's shape.
std::optional<ValueId> Connect(Sketch& s, Signature& signature, size_t input,
                               bool flexible) {
  const OpDefinition& definition = *FindOp(signature.op.name);
  const TensorType wanted = signature.inputs[input];
  std::vector<ValueId> ids = s.Ordinary();
  if (!CarriesErrors(definition.name, input)) {
    std::erase_if(ids, [&](ValueId id) { return !s.IsCertain(id); });
  }
  // The latest values make long paths, and the others long lives.
  std::reverse(ids.begin(), ids.end());
  if (s.OneIn(2)) s.Shuffle(ids);
  for (const ValueId id : ids) {
    if (s.type(id) == wanted) return id;
    if (!flexible || s.dtype(id) != wanted.dtype) continue;
    std::vector<TensorType> types = signature.inputs;
    types[input] = s.type(id);
    auto changed = Infer(definition, signature.op, std::move(types));
    if (!changed.ok() || WorkOf(*changed) > kMostWorkOfSample) continue;
    signature = *std::move(changed);
    return id;
  }
  for (const ValueId id : ids) {
    if (ElementCount(s.shape(id)) >= ElementCount(wanted.shape) &&
        (s.dtype(id) == wanted.dtype || s.OneIn(4))) {
      return Fitted(s, id, wanted);
    }
  }
  return std::nullopt;
}

void AddSampledNode(Sketch& s, const Repertoire::Use& use) {
  auto [sample, signature] = ChooseSample(s, use);
  // Indices and the like are valid only for the sample's own shapes.
  const bool flexible =
      std::ranges::all_of(sample.inputs, [](const SampleInput& input) {
        return input.domain == SampleInput::kAny;
      });
  std::vector<ValueId> inputs;
  for (const SampleInput& input : sample.inputs) {
    const size_t i = inputs.size();
    std::optional<ValueId> id;
    if (input.domain == SampleInput::kAny && (i == 0 || !s.OneIn(3))) {
      id = Connect(s, signature, i, flexible);
    }
    if (!id) {
      const Source source{input.domain, input.values};
      id = i == 0 || s.OneIn(2) ? s.Input(signature.inputs[i], source)
                                : s.Parameter(signature.inputs[i], source);
    }
    inputs.push_back(*id);
  }
  s.RunAll(signature.op, inputs);
}

}  // namespace

void DrawDag(Sketch& s) {
  const Repertoire& repertoire = s.repertoire();
  const DType main = s.OneIn(5) ? s.OneOf(AllDTypes()) : s.FloatFor("Add");
  for (int64_t left = s.Between(3, 12); left > 0; --left) {
    std::vector<Repertoire::Use> uses =
        s.OneIn(8) ? repertoire.all() : repertoire.marked();
    if (!s.OneIn(6)) {
      std::erase_if(uses, [&](const auto& use) { return use.dtype != main; });
    }
    AddSampledNode(s, s.OneOf(uses.empty() ? repertoire.all() : uses));
  }
}

}  // namespace mortise::conformance
