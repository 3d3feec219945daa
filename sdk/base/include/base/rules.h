// The rules of the contract. They are stated in the C headers, and rules.awk
// collects them from there when the project is built.

#ifndef MORTISE_SDK_BASE_RULES_H_
#define MORTISE_SDK_BASE_RULES_H_

#include <string_view>

#include "mortise/sdk/status.h"

namespace mortise {

enum class Rule {
#define MORTISE_RULE(name, id, where, text) name,
#include "rules.inc"
#undef MORTISE_RULE
};

// A rule as its header states it. kRules and the enum are generated from one
// list, so a Rule is an index into kRules.
struct RuleStatement {
  std::string_view id;
  std::string_view where;  // "mortise/core.h:14"
  std::string_view text;
};

inline constexpr RuleStatement kRules[] = {
#define MORTISE_RULE(name, id, where, text) {id, where, text},
#include "rules.inc"
#undef MORTISE_RULE
};

inline const RuleStatement& StatementOf(Rule rule) {
  return kRules[static_cast<int>(rule)];
}

// The detail in which an error carries the id of the rule that was broken.
inline constexpr std::string_view kRuleDetail = "rule";

// Marks an error as the breach of a rule, for people and for programs.
inline absl::Status Breaks(Rule rule, const absl::Status& status) {
  const std::string_view id = StatementOf(rule).id;
  return WithDetail(WithPrefix(status, Cat("rule [", id, "] is broken")),
                    kRuleDetail, id);
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_RULES_H_
