#include "ops/definitions.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "groups.h"

namespace mortise {
namespace {

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return Error(MORTISE_INVALID_ARGUMENT, pieces...);
}

// No real use comes near this. It keeps short the messages that quote a list.
constexpr size_t kLongestList = 1024;

const char* TypeNameOf(const Attribute& attribute) {
  if (std::holds_alternative<int64_t>(attribute.value)) return "an integer";
  if (std::holds_alternative<double>(attribute.value)) return "a real number";
  if (std::holds_alternative<std::string>(attribute.value)) return "text";
  return "a list of integers";
}

// Checks an attribute against its definition. If an integer is given for a real
// number, it is converted in place.
absl::Status CheckValue(const AttributeDefinition& definition,
                        Attribute& given) {
  if (std::holds_alternative<double>(definition.standard.value)) {
    if (const auto* integer = std::get_if<int64_t>(&given.value)) {
      given.value = static_cast<double>(*integer);
    }
  }
  if (given.value.index() != definition.standard.value.index()) {
    return Invalid("attribute ", given.name, " must be ",
                   TypeNameOf(definition.standard));
  }
  const auto* list = std::get_if<Integers>(&given.value);
  if (list && list->size() > kLongestList) {
    return Invalid("attribute ", given.name, " has more than ", kLongestList,
                   " integers");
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

// A test holds this to the samples that the ops say are refused.
Checks ChecksOf(std::string_view op) {
  if (op == "Div" || op == "Mod") return Checks::kIntegers;
  const bool checks =
      op.starts_with("Gather") || op.starts_with("Scatter") ||
      op == "UpdateSlice" || op == "Repeat" || op == "InvertPermutation" ||
      op == "SparseSoftmaxCrossEntropyWithLogits" ||
      op == "StatelessMultinomial" || op == "StatelessRandomGamma" ||
      op == "StatelessRandomPoisson";
  return checks ? Checks::kAnyDType : Checks::kNothing;
}

// A very cheap hash of an op's name. The name is looked up each time an op
// runs, and a proper hash would take a tenth of a small op's time.
uint8_t BucketOf(std::string_view name) {
  return name.empty() ? 0 : name.size() * 37 + name.front() * 11 + name.back();
}

}  // namespace

const std::vector<DType>& AllDTypes() {
  static const auto* const kAll =
      new std::vector<DType>{kFloat32, kFloat64,  kInt32, kInt64, kBool,
                             kFloat16, kBFloat16, kUInt8, kInt8,  kInt16};
  return *kAll;
}

const std::vector<const OpGroup*>& OpGroups() {
  static const auto* const kGroups = [] {
    auto* groups = new std::vector<const OpGroup*>;
    for (const auto make :
         {ops::Elementwise, ops::Functions, ops::Reductions, ops::Layers,
          ops::Normalisations, ops::Windows, ops::Rearranging, ops::Indexing,
          ops::Quantisation, ops::Random, ops::Collectives}) {
      auto* group = new OpGroup(make());
      for (OpDefinition& op : group->ops) {
        assert(std::count_if(op.attributes.begin(), op.attributes.end(),
                             [](const AttributeDefinition& each) {
                               return each.absent ==
                                      AttributeDefinition::kFromInputs;
                             }) <= 1);
        op.checks = ChecksOf(op.name);
        if (auto complete = CompleteAttributes(op, {op.name}); complete.ok()) {
          op.by_default = *std::move(complete);
        }
      }
      groups->push_back(group);
    }
    return groups;
  }();
  return *kGroups;
}

const OpDefinition* FindOp(std::string_view name) {
  static const auto* const kBuckets = [] {
    auto* buckets = new std::array<std::vector<const OpDefinition*>, 256>;
    for (const OpGroup* group : OpGroups()) {
      for (const OpDefinition& op : group->ops) {
        (*buckets)[BucketOf(op.name)].push_back(&op);
      }
    }
    return buckets;
  }();
  for (const OpDefinition* op : (*kBuckets)[BucketOf(name)]) {
    if (op->name == name) return op;
  }
  return nullptr;
}

absl::StatusOr<Op> CompleteAttributes(const OpDefinition& definition,
                                      const Op& op) {
  // For each attribute of the definition, the one that the op gives, or null.
  absl::InlinedVector<const Attribute*, 8> given(definition.attributes.size());
  for (const Attribute& attribute : op.attributes) {
    const auto known = std::find_if(
        definition.attributes.begin(), definition.attributes.end(),
        [&](const auto& each) { return each.standard.name == attribute.name; });
    if (known == definition.attributes.end()) {
      return Invalid("there is no attribute named ", Quote(attribute.name));
    }
    if (std::exchange(given[known - definition.attributes.begin()],
                      &attribute)) {
      return Invalid("attribute ", attribute.name, " is given twice");
    }
  }
  Op result{op.name};
  result.attributes.reserve(given.size());
  for (size_t i = 0; i < given.size(); ++i) {
    const AttributeDefinition& wanted = definition.attributes[i];
    if (given[i]) {
      MORTISE_RETURN_IF_ERROR(
          CheckValue(wanted, result.attributes.emplace_back(*given[i])));
    } else if (wanted.absent == AttributeDefinition::kRequired) {
      return Invalid("attribute ", wanted.standard.name, " is required");
    } else if (wanted.absent == AttributeDefinition::kStandard) {
      result.attributes.push_back(wanted.standard);
    }
  }
  return result;
}

}  // namespace mortise
