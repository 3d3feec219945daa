#include "runner/result.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/capabilities.h"
#include "base/exit.h"

namespace mortise::conformance {
namespace {

constexpr size_t kWidth = 80;
constexpr size_t kIndent = 14;

// A heading, and beside it each line of the text.
std::string Field(std::string_view heading, const std::string& text) {
  std::string field;
  std::string margin = Cat("  ", heading, ":");
  for (const auto line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    margin.resize(kIndent, ' ');
    field += Cat(margin, Printable({line.data(), line.size()}), "\n");
    margin.clear();
  }
  return field;
}

std::string Wrapped(const std::string& text) {
  std::string lines;
  size_t column = kIndent;
  for (const auto word : absl::StrSplit(text, ' ')) {
    if (column + word.size() >= kWidth) {
      lines += '\n';
      column = kIndent;
    }
    lines += Cat(column == kIndent ? "" : " ", word);
    column += word.size() + 1;
  }
  return lines;
}

std::string Names(uint64_t capabilities) {
  const std::string names = absl::StrJoin(CapabilityNames(capabilities), ", ");
  return names.empty() ? "nothing" : Wrapped(names);
}

std::string Counts(const Report& report, std::string_view subject) {
  std::vector<std::string> counts;
  for (const Outcome outcome : kOutcomes) {
    const int count = report.Count(outcome, subject);
    if (count > 0 || subject.empty()) {
      counts.push_back(Cat(count, " ", NameOf(outcome)));
    }
  }
  return absl::StrJoin(counts, ", ");
}

std::string PrecisionOf(int factor_bits) {
  if (factor_bits == kFloat32Bits) return "full";
  return Cat("float32 products keep ", factor_bits, " bits of each factor",
             factor_bits == Precision::kTf32Bits ? ", as in TF32"
             : factor_bits == 8                  ? ", as in bfloat16"
                                                 : "");
}

std::string Describe(const CompilerUse& use) {
  if (!use.present) return "none";
  if (use.graphs == 0) return "yes, but these cases compiled nothing";
  return Cat("yes; it compiled ", use.graphs, " graphs of ", use.nodes,
             " nodes in all");
}

std::string Summary(const Report& report, const Subject& subject) {
  const std::string counts = Counts(report, subject.label);
  if (counts.empty()) return "";
  std::string text = Cat(Printable(subject.label), ": ", counts, "\n");
  if (subject.type == Subject::kStore) {
    text += Field("claimed", Names(subject.capabilities));
    text += Field("unclaimed", Names(~subject.capabilities));
  }
  if (const int bits = report.FactorBits(subject.label)) {
    text += Field("precision", PrecisionOf(bits));
  }
  if (const auto compiler = report.CompilerOf(subject.label)) {
    text += Field("compiler", Describe(*compiler));
  }
  std::map<std::string, int> skips;
  for (const Result& result : report.results) {
    if (result.subject == subject.label && result.outcome == Outcome::kSkip) {
      ++skips[result.skip_reason];
    }
  }
  std::string reasons;
  for (const auto& [reason, count] : skips) {
    reasons += Cat(reason, " (", count, ")\n");
  }
  return text + Field("skipped", reasons);
}

}  // namespace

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

std::string Result::Explanation() const {
  std::string text = Field("checks", Wrapped(sentence));
  if (breach.rule) {
    const RuleStatement& rule = StatementOf(*breach.rule);
    text += Field("rule", Cat("[", rule.id, "] ", rule.where, "\n",
                              Wrapped(std::string(rule.text))));
  }
  return Cat(text, Field("step", breach.step),
             Field("expected", breach.expected), Field("actual", breach.actual),
             Field("output", output), Field("rerun", rerun));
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

int Report::Count(Outcome outcome, std::string_view subject) const {
  return static_cast<int>(
      std::count_if(results.begin(), results.end(), [&](const Result& result) {
        return result.outcome == outcome &&
               (subject.empty() || result.subject == subject);
      }));
}

std::vector<OpRow> Report::OpTable(std::string_view subject) const {
  std::vector<OpRow> rows;
  for (const Result& result : results) {
    if (result.subject == subject && !result.row.op.empty()) {
      rows.push_back(result.row);
    }
  }
  return rows;
}

int Report::FactorBits(std::string_view subject) const {
  for (const Result& result : results) {
    if (result.subject == subject && result.factor_bits != 0) {
      return result.factor_bits;
    }
  }
  return 0;
}

std::optional<CompilerUse> Report::CompilerOf(std::string_view subject) const {
  std::optional<CompilerUse> total;
  for (const Result& result : results) {
    if (result.subject != subject || !result.compiler) continue;
    if (!total) total = CompilerUse{result.compiler->present};
    total->graphs += result.compiler->graphs;
    total->nodes += result.compiler->nodes;
  }
  return total;
}

std::string ToText(const Report& report, bool verbose) {
  std::string text;
  for (const Result& result : report.results) {
    const std::string outcome(NameOf(result.outcome));
    if (result.bad()) {
      text += Cat(absl::AsciiStrToUpper(outcome), " ", Printable(result.name),
                  "\n", result.Explanation(), "\n");
    } else if (verbose) {
      const std::string message = result.Message();
      text += Cat(outcome, " ", Printable(result.name),
                  message.empty() ? "" : ": ", message, "\n");
    }
  }
  for (const Subject& subject : report.subjects) {
    text += Summary(report, subject);
  }
  for (const Subject& subject : report.subjects) {
    const std::vector<OpRow> rows = report.OpTable(subject.label);
    if (rows.empty()) continue;
    text +=
        Cat("the ops of ", Printable(subject.label),
            report.quick ? ", on small samples only" : "", ":\n", ToText(rows));
  }
  return Cat(text, "total: ", Counts(report, {}),
             absl::StrFormat(" in %.1f s", report.seconds), ", seed ",
             report.seed, "\n");
}

}  // namespace mortise::conformance
