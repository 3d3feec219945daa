#include "runner/result.h"

#include "absl/strings/str_format.h"
#include "base/exit.h"

namespace mortise::conformance {

std::string_view NameOf(Outcome outcome) {
  switch (outcome) {
    case Outcome::kPass:
      return "pass";
    case Outcome::kFail:
      return "fail";
    case Outcome::kCrash:
      return "crash";
    case Outcome::kTimeout:
      return "timeout";
    case Outcome::kSkip:
      break;
  }
  return "skip";
}

std::string Result::Message() const {
  if (!bad()) return Printable(skip_reason);
  return Printable(Cat(
      breach.rule ? Cat("[", StatementOf(*breach.rule).id, "] ") : "",
      breach.step, ": expected ", breach.expected, "; got ", breach.actual));
}

void Judge(const Ending& ending, std::optional<Rule> rule, Result& result) {
  result.seconds = ending.seconds;
  result.output = ending.output;
  for (const Note& note : ending.notes) {
    if (note.kind == Note::kFactorBits) {
      result.factor_bits = std::stoi(note.fields[0]);
    }
    if (note.kind == Note::kCompiler && !result.compiler) {
      result.compiler = CompilerUse{!note.fields[0].empty()};
    }
    if (note.kind == Note::kCompiled && result.compiler) {
      ++result.compiler->graphs;
      result.compiler->nodes += std::stoll(note.fields[0]);
    }
    if (note.kind == Note::kMeasured) {
      result.measurements.push_back(MeasurementIn(note));
    }
    if (note.kind != Note::kSupport) continue;
    result.row.op = note.fields[0];
    result.row.by_dtype[note.fields[1]] =
        static_cast<Support>(std::stoi(note.fields[2]));
  }
  std::optional<Rule> blamed = Rule::kReturns;
  std::string step;
  std::optional<Outcome> finished;
  for (const Note& note : ending.notes) {
    const std::vector<std::string>& fields = note.fields;
    if (note.kind == Note::kBreach) {
      // The first one is the cause of whatever follows, a crash included.
      result.outcome = Outcome::kFail;
      result.breach = {fields[0].empty() ? rule : RuleWithId(fields[0]),
                       fields[1], fields[2], fields[3]};
      return;
    }
    if (note.kind == Note::kBlame) {
      blamed = RuleWithId(fields[0]);
      step = fields[1];
    }
    if (note.kind == Note::kPassed && !finished) finished = Outcome::kPass;
    if (note.kind == Note::kSkipped) {
      finished = Outcome::kSkip;
      result.skip_reason = fields[0];
    }
  }
  if (finished && ending.status == 0) {
    result.outcome = *finished;
    return;
  }
  result.outcome = ending.timed_out ? Outcome::kTimeout : Outcome::kCrash;
  result.breach = {
      blamed, step.empty() ? "the case's process" : step, "it runs to its end",
      ending.timed_out
          ? absl::StrFormat("still running after %.1f s (see --timeout)",
                            ending.seconds)
          : DescribeExit(ending.status)};
}

}  // namespace mortise::conformance
