// The outcome of a case.

#ifndef MORTISE_CONFORMANCE_RUNNER_RESULT_H_
#define MORTISE_CONFORMANCE_RUNNER_RESULT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "case.h"
#include "runner/measurement.h"
#include "runner/processes.h"

namespace mortise::conformance {

enum class Outcome { kPass, kFail, kCrash, kTimeout, kSkip };
inline constexpr Outcome kOutcomes[] = {Outcome::kPass, Outcome::kFail,
                                        Outcome::kCrash, Outcome::kTimeout,
                                        Outcome::kSkip};
std::string_view NameOf(Outcome outcome);

// Whether a device has a compiler, and how much the cases had it compile.
struct CompilerUse {
  bool present = false;
  int64_t graphs = 0;
  int64_t nodes = 0;
};

struct Result {
  std::string subject;  // Its label.
  std::string name;     // With the label.
  std::string sentence;
  Outcome outcome = Outcome::kPass;
  double seconds = 0;
  std::string skip_reason{};
  // These are for failures, crashes and time-outs.
  Breach breach{};
  std::string output{};
  std::string rerun{};
  OpRow row{};          // Only the case of an op has one.
  int factor_bits = 0;  // What the device declares, if the case asked.
  std::optional<CompilerUse> compiler{};    // Only a case of graphs has one.
  std::vector<Measurement> measurements{};  // Only a case of --speed has any.

  bool bad() const {
    return outcome != Outcome::kPass && outcome != Outcome::kSkip;
  }
  // One printable line, empty for a pass.
  std::string Message() const;
};

// Fills in a result from the way that its process ended.
void Judge(const Ending& ending, std::optional<Rule> rule, Result& result);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_RESULT_H_
