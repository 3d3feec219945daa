// How a case states what it expects. The first expectation that is not met
// throws, so that a case reads as straight-line code.

#ifndef MORTISE_CONFORMANCE_EXPECT_H_
#define MORTISE_CONFORMANCE_EXPECT_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/rules.h"

namespace mortise::conformance {

struct Breach {
  std::optional<Rule> rule;  // None for the rule of the case.
  std::string step;          // What was being done.
  std::string expected;
  std::string actual;
};

struct Skipped {
  std::string reason;
};

std::optional<Rule> RuleWithId(std::string_view id);
// The rule that a message marked by Breaks() names.
std::optional<Rule> RuleNamedIn(std::string_view message);

// An error that the contract calls for. With no reason, any will do.
struct Refusal {
  mortise_code code;
  int32_t reason = MORTISE_REASON_NONE;

  bool Matches(const absl::Status& status) const;
  bool operator==(const Refusal&) const = default;
};

inline constexpr Refusal kNotFound{MORTISE_NOT_FOUND};
inline constexpr Refusal kExists{MORTISE_ALREADY_EXISTS};
inline constexpr Refusal kInvalid{MORTISE_INVALID_ARGUMENT};
inline constexpr Refusal kUnimplemented{MORTISE_UNIMPLEMENTED};
inline constexpr Refusal kNotDirectory{MORTISE_FAILED_PRECONDITION,
                                       MORTISE_REASON_NOT_A_DIRECTORY};
inline constexpr Refusal kIsDirectory{MORTISE_FAILED_PRECONDITION,
                                      MORTISE_REASON_IS_A_DIRECTORY};
inline constexpr Refusal kNotEmpty{MORTISE_FAILED_PRECONDITION,
                                   MORTISE_REASON_NOT_EMPTY};
inline constexpr Refusal kChanged{MORTISE_FAILED_PRECONDITION,
                                  MORTISE_REASON_VERSION_CHANGED};
inline constexpr Refusal kCrossDevice{MORTISE_FAILED_PRECONDITION,
                                      MORTISE_REASON_CROSS_DEVICE};

std::string Describe(const absl::Status& status);
std::string Describe(const std::vector<Refusal>& alternatives);
std::string DescribeBytes(std::string_view bytes);

[[noreturn]] void Fail(std::string_view step, std::string_view expected,
                       std::string_view actual, std::optional<Rule> rule = {});
// If the host has marked `actual` with a rule, the breach is of that one.
[[noreturn]] void Fail(std::string_view step, std::string_view expected,
                       const absl::Status& actual,
                       std::optional<Rule> rule = {});
[[noreturn]] void Skip(std::string_view reason);

void Expect(bool met, std::string_view step, std::string_view expected,
            std::string_view actual, std::optional<Rule> rule = {});
void ExpectNumber(int64_t actual, int64_t expected, std::string_view step,
                  std::optional<Rule> rule = {});
void ExpectBytes(std::string_view actual, std::string_view expected,
                 std::string_view step, std::optional<Rule> rule = {});
void ExpectRefusal(const absl::Status& actual, Refusal expected,
                   std::string_view step, std::optional<Rule> rule = {});
void ExpectAnyRefusal(const absl::Status& actual,
                      const std::vector<Refusal>& alternatives,
                      std::string_view step, std::optional<Rule> rule = {});

// Gives false for INVALID_ARGUMENT, with which a store may refuse a name or a
// value that it has no place for. Any other error fails the case.
bool Accepted(const absl::Status& status, std::string_view step);

// These expect success.
void Must(const absl::Status& status, std::string_view step,
          std::optional<Rule> rule = {});
template <typename T>
T Must(absl::StatusOr<T> result, std::string_view step,
       std::optional<Rule> rule = {}) {
  Must(result.status(), step, rule);
  return *std::move(result);
}

// Bytes that depend on `salt` and do not repeat, so that a block that is lost,
// moved or taken from another file shows.
std::string Pattern(size_t size, uint64_t salt = 0);

// Runs body(0) ... body(count - 1) on threads that start together. A failure on
// any of them is thrown here.
void Concurrently(int count, absl::FunctionRef<void(int)> body);

// Runs `work`, while each of `count` other threads repeats `background`.
void WhileRepeating(int count, absl::FunctionRef<void()> background,
                    absl::FunctionRef<void()> work);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_EXPECT_H_
