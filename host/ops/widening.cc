#include "ops/widening.h"

#include <algorithm>

#include "ops/formula.h"

namespace mortise {
namespace {

// An op that takes every dtype only moves elements, unless it compares them or
// adds them up.
bool Computes(const OpDefinition& definition, const Op& op) {
  if (op.Find<std::string>("dtype")) return false;
  if (const auto* reduction = op.Find<std::string>("reduction")) {
    return *reduction != "set";
  }
  // A vendor's op lists no dtypes, and the host cannot know what it does.
  if (definition.dtypes.empty()) return false;
  return definition.dtypes != AllDTypes() || op.name.ends_with("Equal");
}

}  // namespace

std::optional<Signature> Widened(const OpDefinition& definition,
                                 const Signature& narrow) {
  if (narrow.inputs.empty() || !Computes(definition, narrow.op)) return {};
  const std::vector<DType>& dtypes = definition.dtypes;
  const TensorType& first = narrow.inputs[0];
  const bool integers = first.dtype.bits < 32 &&
                        std::count(dtypes.begin(), dtypes.end(), kInt32) > 0;
  std::vector<TensorType> inputs = narrow.inputs;
  for (TensorType& input : inputs) {
    if (IsShortFloat(input.dtype)) {
      input.dtype = kFloat32;
    } else if (integers && input.dtype == first.dtype) {
      // Max of nothing is the dtype's own least value. A Cast gives that for
      // minus infinity, where it would wrap the least int32 around to 0.
      input.dtype = ElementCount(first.shape) == 0 ? kFloat32 : kInt32;
    }
  }
  if (inputs == narrow.inputs) return {};
  auto wide = Infer(definition, narrow.op, std::move(inputs));
  if (!wide.ok()) return {};  // It is too large in 32 bits.
  return *std::move(wide);
}

bool HasStepsThatRound(const OpDefinition& definition) {
  return definition.accuracy != Accuracy::kExact && !definition.is_one_product;
}

absl::StatusOr<bool> ShouldWiden(
    const OpDefinition& definition, const Signature& narrow,
    absl::FunctionRef<absl::StatusOr<bool>(const Signature& wide)> has) {
  const std::optional<Signature> wide = Widened(definition, narrow);
  if (!wide) return false;
  if (definition.expand && HasStepsThatRound(definition)) return true;
  return has(*wide);
}

Expansion ThroughWider(Signature wide) {
  return ByAll([wide = std::move(wide)](const Expanding& f) {
    std::vector<Tensor> inputs;
    for (size_t i = 0; i < f.x.size(); ++i) {
      inputs.push_back(f.In(i).Cast(wide.inputs[i].dtype));
    }
    std::vector<Term> outputs;
    for (Tensor& output : f.ops.Execute(wide.op, inputs, f.outputs.size())) {
      outputs.push_back(
          Term(f.ops, std::move(output)).Cast(f.output(outputs.size()).dtype));
    }
    return outputs;
  });
}

}  // namespace mortise
