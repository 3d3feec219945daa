#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

bool Includes(Rule::Types types, DType dtype) {
  const bool is_integer =
      dtype.code == MORTISE_DTYPE_INT || dtype.code == MORTISE_DTYPE_UINT;
  switch (types) {
    case Rule::kFloats:
      return !is_integer && dtype != kBool;
    case Rule::kIntegers:
      return is_integer;
    case Rule::kNumbers:
      return dtype != kBool;
    case Rule::kAny:
      break;
  }
  return true;
}

// The first input that has the dtype T sets `t`.
bool Fits(char letter, const Content& content, std::optional<DType>& t) {
  if (letter == '?') return content.value || content.variable;
  if (letter == 'w') return !content.words.empty();
  if (letter == 'v' ? !content.variable : !content.value) return false;
  const DType dtype =
      content.value ? content.value->type().dtype : content.variable->dtype();
  if (letter == 'i') return dtype == kInt32 || dtype == kInt64;
  if (letter == 'f') return dtype == kFloat32;
  if (letter == 'x') return true;
  if (letter == 'b') return dtype == kBool;
  if (!t) t = dtype;
  return *t == dtype;
}

}  // namespace

bool Rule::Accepts(std::span<const Content> contents) const {
  std::string letters(inputs);
  if (const size_t star = letters.find('*'); star != std::string::npos) {
    const size_t fewest = letters.size() - 1;
    if (contents.size() < fewest) return false;
    letters.replace(star, 1, contents.size() - fewest, letters[star - 1]);
  }
  if (letters.size() != contents.size()) return false;
  std::optional<DType> t;
  for (size_t i = 0; i < contents.size(); ++i) {
    if (!Fits(letters[i], contents[i], t)) return false;
  }
  return !t || Includes(types, *t);
}

std::function<bool(Call&)> Directly(const char* op) {
  return [op](Call& call) { return call.Give(call(op, call.LoadAll())); };
}

std::function<bool(Call&)> By(Tensor (*formula)(Call&)) {
  return [formula](Call& call) {
    call.Widen();
    return call.Give(formula(call));
  };
}

std::function<bool(Call&)> OnOneShape(Tensor (*formula)(Call&)) {
  return [run = By(formula)](Call& call) {
    for (size_t i = 1; i < call.input_count(); ++i) {
      if (call.shape(i) != call.shape(0)) return false;
    }
    return run(call);
  };
}

bool RefusesBadIndices(Call& call) {
  const std::string& policy = call.attribute("bad_indices_policy").text;
  return policy.empty() || policy == "DEFAULT" || policy == "ERROR";
}

const std::map<std::string_view, Rule>& AllRules() {
  static const auto* const all = [] {
    auto* rules = new std::map<std::string_view, Rule>;
    for (const auto group :
         {ElementwiseRules, ActivationRules, ReductionRules, LayerRules,
          EinsumRules, BatchNormRules, WindowRules, ImageRules, ShapeRules,
          SlicingRules, StridedRules, ScatterRules, RandomRules,
          VariableRules}) {
      for (const Rule& rule : group()) rules->emplace(rule.op, rule);
    }
    return rules;
  }();
  return *all;
}

}  // namespace mortise::tensorflow
