#include "runner/op_table.h"

#include <algorithm>

#include "ops/definitions.h"

namespace mortise::conformance {

std::string_view NameOf(Support support) {
  switch (support) {
    case Support::kNative:
      return "native";
    case Support::kPartial:
      return "partial";
    case Support::kFallback:
      return "fallback";
    case Support::kWrong:
      return "wrong";
    case Support::kUntested:
      break;
  }
  return "untested";
}

bool OpRow::is_primitive() const {
  const OpDefinition* definition = FindOp(op);
  return definition && IsPrimitive(*definition);
}

std::string ToText(const std::vector<OpRow>& rows) {
  constexpr size_t kColumnWidth = 9;
  size_t name_width = 0;
  for (const OpRow& row : rows)
    name_width = std::max(name_width, row.op.size());
  const auto line = [&](const std::string& name, bool primitive,
                        const auto& cell) {
    std::string text = Cat("  ", name);
    size_t column = name_width + 4;
    for (const DType dtype : AllDTypes()) {
      text.resize(column, ' ');
      text += cell(ToString(dtype));
      column += kColumnWidth;
    }
    if (primitive) {
      text.resize(column, ' ');
      text += "primitive";
    }
    return text + "\n";
  };

  std::string text =
      line("op", false, [](const std::string& dtype) { return dtype; });
  std::map<Support, int> counts = {
      {Support::kNative, 0}, {Support::kFallback, 0}, {Support::kWrong, 0}};
  for (const OpRow& row : rows) {
    text += line(row.op, row.is_primitive(),
                 [&](const std::string& dtype) -> std::string_view {
                   const auto found = row.by_dtype.find(dtype);
                   if (found == row.by_dtype.end()) return "-";
                   ++counts[found->second];
                   return NameOf(found->second);
                 });
  }
  const char* separator = "  ";
  for (const auto& [support, count] : counts) {
    text += Cat(std::exchange(separator, ", "), count, " ", NameOf(support));
  }
  return text + "\n";
}

}  // namespace mortise::conformance
