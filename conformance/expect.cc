#include "expect.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <random>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "base/thread.h"

namespace mortise::conformance {
namespace {

std::string Describe(Refusal refusal) {
  static constexpr const char* kReasons[] = {
      "NONE",       "NOT_A_DIRECTORY", "IS_A_DIRECTORY",
      "NOT_EMPTY",  "VERSION_CHANGED", "LINK_LOOP",
      "NO_SPACE",   "CROSS_DEVICE",    "OUTCOME_UNKNOWN",
      "DEVICE_LOST"};
  std::string text = absl::StatusCodeToString(absl::StatusCode{refusal.code});
  if (refusal.reason > 0 && refusal.reason < std::ssize(kReasons)) {
    text += Cat(" (", kReasons[refusal.reason], ")");
  }
  return text;
}

}  // namespace

std::optional<Rule> RuleWithId(std::string_view id) {
  for (size_t i = 0; i < std::size(kRules); ++i) {
    if (kRules[i].id == id) return static_cast<Rule>(i);
  }
  return std::nullopt;
}

std::optional<Rule> RuleNamedIn(std::string_view message) {
  constexpr std::string_view kOpening = "rule [";
  const size_t end = message.find("] is broken");
  const size_t start = message.rfind(kOpening, end);
  if (end == message.npos || start == message.npos) return std::nullopt;
  return RuleWithId(message.substr(0, end).substr(start + kOpening.size()));
}

bool Refusal::Matches(const absl::Status& status) const {
  return CodeOf(status) == code &&
         (reason == MORTISE_REASON_NONE || ReasonOf(status) == reason);
}

std::string Describe(const absl::Status& status) {
  if (status.ok()) return "OK";
  return Cat(Describe(Refusal{CodeOf(status), ReasonOf(status)}), ": ",
             status.message());
}

std::string Describe(const std::vector<Refusal>& alternatives) {
  return absl::StrJoin(
      alternatives, " or ",
      [](std::string* text, Refusal refusal) { *text += Describe(refusal); });
}

std::string DescribeBytes(std::string_view bytes) {
  return bytes.size() <= 40 ? Quote(bytes) : Cat(bytes.size(), " bytes");
}

void Fail(std::string_view step, std::string_view expected,
          std::string_view actual, std::optional<Rule> rule) {
  throw Breach{rule, std::string(step), std::string(expected),
               std::string(actual)};
}

void Fail(std::string_view step, std::string_view expected,
          const absl::Status& actual, std::optional<Rule> rule) {
  const std::optional<Rule> marked = RuleNamedIn(MessageOf(actual));
  Fail(step, expected, Describe(actual), marked ? marked : rule);
}

void Skip(std::string_view reason) { throw Skipped{std::string(reason)}; }

void Expect(bool met, std::string_view step, std::string_view expected,
            std::string_view actual, std::optional<Rule> rule) {
  if (!met) Fail(step, expected, actual, rule);
}

void ExpectNumber(int64_t actual, int64_t expected, std::string_view step,
                  std::optional<Rule> rule) {
  if (actual != expected) Fail(step, Cat(expected), Cat(actual), rule);
}

void ExpectBytes(std::string_view actual, std::string_view expected,
                 std::string_view step, std::optional<Rule> rule) {
  if (actual == expected) return;
  const auto difference = std::mismatch(actual.begin(), actual.end(),
                                        expected.begin(), expected.end());
  Fail(step, DescribeBytes(expected),
       Cat(DescribeBytes(actual), ", differing from offset ",
           difference.first - actual.begin()),
       rule);
}

void ExpectRefusal(const absl::Status& actual, Refusal expected,
                   std::string_view step, std::optional<Rule> rule) {
  if (!expected.Matches(actual)) Fail(step, Describe(expected), actual, rule);
}

void ExpectAnyRefusal(const absl::Status& actual,
                      const std::vector<Refusal>& alternatives,
                      std::string_view step, std::optional<Rule> rule) {
  for (const Refusal refusal : alternatives) {
    if (refusal.Matches(actual)) return;
  }
  Fail(step, Describe(alternatives), actual, rule);
}

bool Accepted(const absl::Status& status, std::string_view step) {
  if (!status.ok() && !kInvalid.Matches(status)) {
    Fail(step, "OK or INVALID_ARGUMENT", status);
  }
  return status.ok();
}

void Must(const absl::Status& status, std::string_view step,
          std::optional<Rule> rule) {
  if (!status.ok()) Fail(step, "OK", status, rule);
}

std::string Pattern(size_t size, uint64_t salt) {
  std::mt19937_64 random(salt);
  std::string bytes(size, '\0');
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t word = random();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  return bytes;
}

void Concurrently(int count, absl::FunctionRef<void(int)> body) {
  std::atomic<int> waiting = count;
  std::vector<std::exception_ptr> failures(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  std::atomic<bool> refused = false;
  for (int i = 0; i < count && !refused; ++i) {
    threads.push_back(TryThread([&, i] {
      for (--waiting; waiting > 0 && !refused;) std::this_thread::yield();
      try {
        if (!refused) body(i);
      } catch (...) {
        failures[i] = std::current_exception();
      }
    }));
    refused = !threads.back().joinable();
  }
  for (std::thread& thread : threads) {
    if (thread.joinable()) thread.join();
  }
  if (refused) throw Skipped{Cat(NoThreadError().message())};
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

void WhileRepeating(int count, absl::FunctionRef<void()> background,
                    absl::FunctionRef<void()> work) {
  std::atomic<bool> done = false;
  Concurrently(count + 1, [&](int thread) {
    const absl::Cleanup stop = [&] { done = true; };
    if (thread == count) return work();
    do {
      background();
      std::this_thread::yield();
    } while (!done);
  });
}

}  // namespace mortise::conformance
