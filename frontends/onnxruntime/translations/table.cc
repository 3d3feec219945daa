#include "translations/table.h"

#include <algorithm>
#include <cassert>

namespace mortise::onnx {
namespace {

std::vector<std::string_view> Pieces(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    pieces.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(pieces.back().size() + 1, text.size()));
  }
  return pieces;
}

// Gives an empty string for an attribute that is neither a text nor an integer.
std::string Spelling(const AttributeValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* integer = std::get_if<int64_t>(&value)) return Cat(*integer);
  return {};
}

}  // namespace

Entry::Entry(std::string_view domain, std::string_view op, int first_opset,
             int last_opset, Rule rule)
    : first_opset_(first_opset), last_opset_(last_opset), rule_(rule) {
  translation_.domain = domain;
  translation_.op = op;
  translation_.translate = [this](Call& call) { return Translate(call); };
  translation_.decline = [this](const Node& node) { return Decline(node); };
}

Entry& Entry::Takes(const char* attributes) {
  for (const std::string_view attribute : Pieces(attributes, ' ')) {
    const std::vector<std::string_view> sides = Pieces(attribute, '=');
    attributes_[sides[0]] = Pieces(sides.size() > 1 ? sides[1] : "", '|');
  }
  return *this;
}

Entry& Entry::Operands(size_t inputs, size_t outputs) {
  most_inputs_ = inputs;
  most_outputs_ = outputs;
  return *this;
}

Entry& Entry::Unless(const char* reason, bool (*holds)(const Node&)) {
  exceptions_.emplace_back(reason, holds);
  return *this;
}

Entry& Entry::Widened() {
  widens_ = true;
  return *this;
}

Entry& Entry::Carried() {
  translation_.takes_carried_types = true;
  return *this;
}

Entry& Entry::Rearranges(size_t input, Expr (*apply)(const Use&, const Expr&)) {
  translation_.rearrangements.push_back(
      {input, [apply](Call& call, const Value& value) -> Value {
         return apply(Use(call, false), Expr(call, value));
       }});
  return *this;
}

Values Entry::Translate(Call& call) const {
  const Use use(call, widens_);
  const Exprs results =
      std::visit([&](auto rule) { return Exprs{rule(use)}; }, rule_);
  Values outputs(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    if (!use.wants(i) || !results[i]) continue;
    outputs[i] = widens_ ? results[i].Cast(use.output_dtype(i)) : results[i];
  }
  return outputs;
}

bool Entry::Honours(std::string_view name, const AttributeValue& value) const {
  const auto found = attributes_.find(name);
  return found != attributes_.end() &&
         (found->second.empty() ||
          std::ranges::count(found->second, Spelling(value)) > 0);
}

std::string Entry::Decline(const Node& node) const {
  if (node.opset < first_opset_ || node.opset > last_opset_) {
    return Cat("it is of opset ", node.opset, ", and only ", first_opset_,
               " to ", last_opset_, " are translated");
  }
  for (const auto& [name, value] : node.attributes) {
    if (Honours(name, value)) continue;
    const std::string spelling = Spelling(value);
    return Cat("it has the attribute ", name, spelling.empty() ? "" : "=",
               spelling);
  }
  for (size_t i = most_inputs_; i < node.inputs.size(); ++i) {
    if (node.has_input(i)) return Cat("it has an input number ", i);
  }
  for (size_t i = most_outputs_; i < node.outputs.size(); ++i) {
    if (node.has_output(i)) return Cat("it has an output number ", i);
  }
  for (const auto& [reason, holds] : exceptions_) {
    if (holds(node)) return reason;
  }
  return {};
}

Entry& Table::Add(const char* op, int first_opset, int last_opset, Rule rule) {
  return Insert("", op, first_opset, last_opset, rule);
}

Entry& Table::AddMicrosoft(const char* op, Rule rule) {
  return Insert("com.microsoft", op, 1, 1, rule);
}

Entry& Table::Insert(std::string_view domain, std::string_view op,
                     int first_opset, int last_opset, Rule rule) {
  assert(!Find(domain, op));
  return entries_
      .try_emplace({domain, op}, domain, op, first_opset, last_opset, rule)
      .first->second;
}

const Translation* Table::Find(std::string_view domain,
                               std::string_view op) const {
  const auto found = entries_.find({domain, op});
  return found == entries_.end() ? nullptr : &found->second.translation();
}

int64_t StatedRank(const Node& node, size_t input) {
  if (!node.has_input(input) || !node.inputs[input].shape) return -1;
  return std::ssize(*node.inputs[input].shape);
}

const Translation* FindTranslation(std::string_view domain,
                                   std::string_view op) {
  // It is never destroyed, since a session may outlast the static objects.
  static const Table* const kTable = [] {
    auto* table = new Table;
    for (const auto add : {AddActivations,
                           AddArithmetic,
                           AddAttention,
                           AddBits,
                           AddConvolutions,
                           AddFunctions,
                           AddGenerators,
                           AddGridSample,
                           AddIndexing,
                           AddMicrosoftAttention,
                           AddNormalisations,
                           AddPools,
                           AddProducts,
                           AddQuantisation,
                           AddQuantisedProducts,
                           AddRecurrent,
                           AddReductions,
                           AddResizing,
                           AddShapes,
                           AddSlicing}) {
      add(*table);
    }
    return table;
  }();
  return kTable->Find(domain, op);
}

}  // namespace mortise::onnx
