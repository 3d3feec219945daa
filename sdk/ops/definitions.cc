#include "ops/definitions.h"

#include <algorithm>

namespace mortise {
namespace {

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return Error(MORTISE_INVALID_ARGUMENT, pieces...);
}

absl::Status Mismatch(const Signature& signature, std::string_view what) {
  return Invalid(ToString(signature.inputs[0]), " and ",
                 ToString(signature.inputs[1]), " ", what);
}

absl::Status CheckOneDType(const Signature& signature) {
  if (signature.inputs[0].dtype == signature.inputs[1].dtype) {
    return absl::OkStatus();
  }
  return Mismatch(signature, "differ in dtype");
}

absl::Status BroadcastRule(Signature& signature) {
  MORTISE_RETURN_IF_ERROR(CheckOneDType(signature));
  const Shape& a = signature.inputs[0].shape;
  const Shape& b = signature.inputs[1].shape;
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t left = a[a.size() - back];
    const int64_t right = b[b.size() - back];
    if (left != right && left != 1 && right != 1) {
      return Mismatch(signature, "cannot be broadcast together");
    }
    result[result.size() - back] = left == 1 ? right : left;
  }
  signature.outputs = {{signature.inputs[0].dtype, result}};
  return absl::OkStatus();
}

absl::Status MatMulRule(Signature& signature) {
  MORTISE_RETURN_IF_ERROR(CheckOneDType(signature));
  const Shape& a = signature.inputs[0].shape;
  const Shape& b = signature.inputs[1].shape;
  if (a.size() != 2 || b.size() != 2) {
    return Mismatch(signature, "are not both matrices");
  }
  const int64_t flip_a = *signature.op.Find<int64_t>("transpose_a");
  const int64_t flip_b = *signature.op.Find<int64_t>("transpose_b");
  if (a[1 - flip_a] != b[flip_b]) {
    return Mismatch(signature, "differ in their inner dimension");
  }
  signature.outputs = {{signature.inputs[0].dtype, {a[flip_a], b[1 - flip_b]}}};
  return absl::OkStatus();
}

absl::Status SumRule(Signature& signature) {
  const TensorType& input = signature.inputs[0];
  const auto rank = static_cast<int64_t>(input.shape.size());
  const auto* given = signature.op.Find<std::vector<int64_t>>("axes");
  std::vector<bool> summed(rank, given == nullptr);
  for (const int64_t axis : given ? *given : std::vector<int64_t>()) {
    if (axis < -rank || axis >= rank) {
      return Invalid(ToString(input), " has no axis ", axis);
    }
    const int64_t index = axis < 0 ? axis + rank : axis;
    if (summed[index]) return Invalid("axis ", axis, " is given twice");
    summed[index] = true;
  }

  const int64_t keep_dims = *signature.op.Find<int64_t>("keep_dims");
  std::vector<int64_t> axes;
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (summed[axis]) axes.push_back(axis);
    if (!summed[axis]) shape.push_back(input.shape[axis]);
    if (summed[axis] && keep_dims) shape.push_back(1);
  }
  signature.op.attributes = {{"axes", axes}, {"keep_dims", keep_dims}};
  signature.outputs = {{input.dtype, shape}};
  return absl::OkStatus();
}

AttributeDefinition Boolean(const char* name) {
  return {.standard = {name, int64_t{0}}, .is_boolean = true};
}

const std::vector<OpDefinition>& Definitions() {
  static const auto* const kDefinitions = new std::vector<OpDefinition>{
      {"Add", 2, 1, {}, BroadcastRule},
      {"Mul", 2, 1, {}, BroadcastRule},
      {"Div", 2, 1, {}, BroadcastRule},
      {"Minimum", 2, 1, {}, BroadcastRule},
      {"Maximum", 2, 1, {}, BroadcastRule},
      {"MatMul",
       2,
       1,
       {Boolean("transpose_a"), Boolean("transpose_b")},
       MatMulRule},
      {"Sum",
       1,
       1,
       {{.standard = {"axes", std::vector<int64_t>()},
         .default_depends_on_inputs = true},
        Boolean("keep_dims")},
       SumRule},
      {"Pack", kPerComponent, 1, {}, nullptr},
      {"Unpack", 1, kPerComponent, {}, nullptr},
      {"Replicate", 1, 1, {}, nullptr},
      {"AllReduce",
       1,
       1,
       {{.standard = {"reduction", std::string("sum")},
         .choices = {"sum", "product", "min", "max", "mean"}}},
       nullptr},
  };
  return *kDefinitions;
}

absl::Status CheckValue(const AttributeDefinition& definition,
                        const Attribute& given) {
  constexpr const char* kTypes[] = {"an integer", "a list of integers",
                                    "a real number", "text"};
  if (given.value.index() != definition.standard.value.index()) {
    return Invalid("attribute ", given.name, " must be ",
                   kTypes[definition.standard.value.index()]);
  }
  if (definition.is_boolean) {
    const int64_t value = std::get<int64_t>(given.value);
    if (value != 0 && value != 1) {
      return Invalid("attribute ", given.name, " is ", value, ", not 0 or 1");
    }
  }
  if (definition.choices.empty()) return absl::OkStatus();
  const auto& text = std::get<std::string>(given.value);
  std::string choices;
  for (const std::string_view choice : definition.choices) {
    if (choice == text) return absl::OkStatus();
    choices += Cat(choices.empty() ? "" : ", ", choice);
  }
  return Invalid("attribute ", given.name, " is ", Quote(text), ", not one of ",
                 choices);
}

}  // namespace

absl::StatusOr<const OpDefinition*> FindOp(std::string_view name) {
  for (const OpDefinition& definition : Definitions()) {
    if (definition.name == name) return &definition;
  }
  return Invalid("there is no op named ", Quote(name));
}

absl::StatusOr<Op> CompleteAttributes(const OpDefinition& definition,
                                      const Op& op) {
  std::vector<const Attribute*> given(definition.attributes.size());
  for (const Attribute& attribute : op.attributes) {
    const auto known = std::find_if(
        definition.attributes.begin(), definition.attributes.end(),
        [&](const auto& each) { return each.standard.name == attribute.name; });
    if (known == definition.attributes.end()) {
      return Invalid("there is no attribute named ", Quote(attribute.name));
    }
    MORTISE_RETURN_IF_ERROR(CheckValue(*known, attribute));
    if (std::exchange(given[known - definition.attributes.begin()],
                      &attribute)) {
      return Invalid("attribute ", attribute.name, " is given twice");
    }
  }
  Op result{op.name};
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) {
      result.attributes.push_back(*given[i]);
    } else if (!definition.attributes[i].default_depends_on_inputs) {
      result.attributes.push_back(definition.attributes[i].standard);
    }
  }
  return result;
}

}  // namespace mortise
