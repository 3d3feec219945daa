#include "runner/op_table.h"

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

}  // namespace mortise::conformance
