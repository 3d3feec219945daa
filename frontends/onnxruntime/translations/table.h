// The table of translations, which each of the other files adds its ops to:
//
//   table.Add("Elu", 6, 22, Elu).Takes("alpha").Widened();
//
// A node is claimed only if its entry allows for its opset and for each of its
// attributes, so what a later version of ONNX adds stays with ONNX Runtime.
// docs/onnx-ops.md lists the entries, and a test compares it with these lines.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_TABLE_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_TABLE_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tracing/translation.h"
#include "translations/use.h"

namespace mortise::onnx {

// A function that translates an op, and gives one output or several.
using Rule = std::variant<Expr (*)(const Use&), Exprs (*)(const Use&)>;

// One op's translation, and the conditions on which a node of it is claimed.
// Each text that it is given must last for ever.
class Entry {
 public:
  Entry(std::string_view domain, std::string_view op, int first_opset,
        int last_opset, Rule rule);
  Entry(const Entry&) = delete;

  const Translation& translation() const { return translation_; }

  // Names attributes that the translation honours, with spaces between them.
  // "mode=a|b" honours only those values of a text or an integer.
  Entry& Takes(const char* attributes);
  // Declines a node with more inputs or outputs than these. Microsoft's ops
  // need this, since they gain operands and keep their version.
  Entry& Operands(size_t inputs, size_t outputs);
  // Declines a node for which `holds` does, with `reason` for the user.
  Entry& Unless(const char* reason, bool (*holds)(const Node&));
  // Computes with 16-bit floats in float32, so that they are rounded once.
  Entry& Widened();
  // Accepts the types that are carried in another dtype, as node.h lists them.
  Entry& Carried();
  // Has `apply` run on an input first, and for a constant only once.
  Entry& Rearranges(size_t input, Expr (*apply)(const Use&, const Expr&));

 private:
  Values Translate(Call& call) const;
  std::string Decline(const Node& node) const;
  bool Honours(std::string_view name, const AttributeValue& value) const;

  Translation translation_;
  const int first_opset_, last_opset_;
  const Rule rule_;
  bool widens_ = false;
  size_t most_inputs_ = SIZE_MAX, most_outputs_ = SIZE_MAX;
  // The values that each attribute may have. If there are none, it may have
  // any.
  std::map<std::string_view, std::vector<std::string_view>> attributes_;
  std::vector<std::pair<const char*, bool (*)(const Node&)>> exceptions_;
};

// RecogniseOps moves a DequantizeLinear that gives a filter into this domain.
inline constexpr const char* kFilterDomain = "mortise.filter";

class Table {
 public:
  // Adds one of ONNX's ops. The opsets are the first and the last in which its
  // definition changed and that `rule` implements.
  Entry& Add(const char* op, int first_opset, int last_opset, Rule rule);
  // Adds an op of the domain com.microsoft.
  Entry& AddMicrosoft(const char* op, Rule rule);

  // Adds an op of any domain.
  Entry& Insert(std::string_view domain, std::string_view op, int first_opset,
                int last_opset, Rule rule);

  const Translation* Find(std::string_view domain, std::string_view op) const;

 private:
  std::map<std::pair<std::string_view, std::string_view>, Entry> entries_;
};

// Gives the rank that the model states for an input, or -1.
int64_t StatedRank(const Node& node, size_t input);

// Each of these is in the file of its name.
void AddActivations(Table& table);
void AddArithmetic(Table& table);
void AddAttention(Table& table);
void AddBits(Table& table);
void AddConvolutions(Table& table);
void AddFunctions(Table& table);
void AddGenerators(Table& table);
void AddGridSample(Table& table);
void AddIndexing(Table& table);
void AddMicrosoftAttention(Table& table);
void AddNormalisations(Table& table);
void AddPools(Table& table);
void AddProducts(Table& table);
void AddQuantisation(Table& table);
void AddQuantisedProducts(Table& table);
void AddRecurrent(Table& table);
void AddReductions(Table& table);
void AddResizing(Table& table);
void AddShapes(Table& table);
void AddSlicing(Table& table);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_TABLE_H_
