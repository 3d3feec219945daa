// The report for a terminal.

#include "report/text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/capabilities.h"
#include "ops/definitions.h"
#include "report/wording.h"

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
    field += Cat(margin, Visible({line.data(), line.size()}), "\n");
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

using Cells = std::vector<std::string>;

// Indented lines, whose columns start at least `least_width` apart.
std::string Aligned(const std::vector<Cells>& rows, size_t least_width = 0) {
  const auto width_of = [](const std::string& cell) -> size_t {
    return std::ranges::count_if(cell,
                                 [](char c) { return (c & 0xc0) != 0x80; });
  };
  std::vector<size_t> widths;
  for (const Cells& row : rows) {
    widths.resize(std::max(widths.size(), row.size()), least_width);
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t gap = i > 0 && least_width > 0 ? 1 : 2;
      widths[i] = std::max(widths[i], width_of(row[i]) + gap);
    }
  }
  std::string text;
  for (const Cells& row : rows) {
    std::string line = "  ";
    for (size_t i = 0; i < row.size(); ++i) {
      line += row[i] + std::string(widths[i] - width_of(row[i]), ' ');
    }
    text += Cat(absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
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

std::string Reasons(const Skips& skips) {
  std::string reasons;
  for (const auto& [reason, results] : skips) {
    reasons += Cat(reason, " (", results.size(), ")\n");
  }
  return reasons;
}

// A line feed in a plugin's text is escaped, so that it cannot start a field.
std::string PluginText(const PluginFacts& plugin) {
  std::string text = "it did not load";
  if (const auto& identity = plugin.identity) {
    text = Visible(Cat(identity->id, " ", identity->version, ", ABI revision ",
                       identity->abi_version));
  }
  text += Cat("\n", Visible(plugin.file), "\nSHA-256 ",
              plugin.sha256.empty() ? "unknown" : plugin.sha256);
  if (plugin.identity && !plugin.identity->unchecked.empty()) {
    text += Cat("\nalso offers, unchecked: ",
                absl::StrJoin(plugin.identity->unchecked, ", "));
  }
  return Field("plugin", text);
}

std::string FactsText(const Report& report) {
  const Machine& machine = report.machine;
  std::string text = Cat("Mortise " MORTISE_VERSION ", ", DateOf(report), "\n");
  for (const PluginFacts& plugin : report.plugins) text += PluginText(plugin);
  return Cat(
      text,
      Field("machine",
            Cat(SystemOf(machine), "\n", machine.processor,
                machine.processor.empty() ? "" : ", ", ResourcesOf(machine))),
      Field("flags", Visible(absl::StrJoin(FlagsOf(report.options), " "))),
      Field("partial", absl::StrJoin(report.Omissions(), "\n")));
}

std::string Summary(const Report& report, const Subject& subject) {
  const std::string counts = Counts(report, subject.label);
  if (counts.empty()) return "";
  std::string text = Cat(Visible(subject.label), ": ", counts, "\n");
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
  return Cat(text,
             Field("skipped", Reasons(SkipsOf(report.results, subject.label))),
             Field("device", Visible(subject.description)));
}

// A column for each dtype, and one that marks the primitives.
std::string OpsText(const Report& report, const Subject& subject) {
  const std::vector<OpRow> table = report.OpTable(subject.label);
  if (table.empty()) return "";
  std::vector<Cells> rows = {{"op"}};
  for (const DType dtype : AllDTypes()) rows[0].push_back(ToString(dtype));
  for (const OpRow& row : table) {
    Cells& cells = rows.emplace_back(Cells{Visible(row.op)});
    for (const DType dtype : AllDTypes()) {
      const auto found = row.by_dtype.find(ToString(dtype));
      cells.emplace_back(found == row.by_dtype.end() ? "-"
                                                     : NameOf(found->second));
    }
    if (row.is_primitive()) cells.emplace_back("primitive");
  }
  constexpr size_t kColumnWidth = 9;
  return Cat("the ops of ", Visible(subject.label),
             report.options.quick ? ", on small samples only" : "", ":\n",
             Aligned(rows, kColumnWidth), "  ", CountCells(table), "\n");
}

std::string WithRemark(const Measurement& measured) {
  return Visible(measured.remark.empty()
                     ? measured.what
                     : Cat(measured.what, " (", measured.remark, ")"));
}

std::string SpeedText(const Report& report, const Subject& subject) {
  if (!report.WasTimed(subject.label)) return "";
  std::string text = Cat("the speed of ", Visible(subject.label), ":\n");
  const auto add = [&](Measurement::Type type, Cells headings, auto figures) {
    std::vector<Cells> rows = {std::move(headings)};
    for (const Measurement& one : report.Measurements(subject.label, type)) {
      Cells& row = rows.emplace_back(figures(one));
      row.insert(row.begin(), Visible(one.name));
      row.push_back(WithRemark(one));
    }
    if (rows.size() > 1) text += Aligned(rows);
  };
  add(Measurement::kThroughput, {"throughput", "rate"},
      [](const Measurement& one) {
        return Cells{RateInWords(one.bytes_per_second())};
      });
  add(Measurement::kLatency, {"latency", "median", "p95", "count"},
      [](const Measurement& one) {
        return Cells{SecondsInWords(one.median), SecondsInWords(one.p95),
                     Cat(one.count)};
      });
  add(Measurement::kKernel, {"kernel", "dtype", "time", "on cpu", "ratio"},
      [](const Measurement& one) {
        const bool compared = one.cpu_median > 0;
        return Cells{one.dtype, SecondsInWords(one.median),
                     compared ? SecondsInWords(one.cpu_median) : "-",
                     compared ? RatioInWords(one.ratio_to_cpu()) : "-"};
      });
  return Cat(text,
             Field("untimed", Reasons(SkipsOf(report.timings, subject.label))),
             Field("method", Wrapped(MethodOf(report, subject))));
}

}  // namespace

std::string Explanation(const Result& result) {
  const Breach& breach = result.breach;
  std::string text = Field("checks", Wrapped(result.sentence));
  if (breach.rule) {
    const RuleStatement& rule = StatementOf(*breach.rule);
    text += Field("rule", Cat("[", rule.id, "] ", rule.where, "\n",
                              Wrapped(std::string(rule.text))));
  }
  return Cat(text, Field("step", breach.step),
             Field("expected", breach.expected), Field("actual", breach.actual),
             Field("output", result.output), Field("rerun", result.rerun));
}

std::string ToText(const Report& report) {
  std::string text;
  for (const Result& result : report.results) {
    const std::string outcome(NameOf(result.outcome));
    if (result.bad()) {
      text += Cat(absl::AsciiStrToUpper(outcome), " ", Visible(result.name),
                  "\n", Explanation(result), "\n");
    } else if (report.options.verbose) {
      const std::string message = Visible(result.Message());
      text += Cat(outcome, " ", Visible(result.name),
                  message.empty() ? "" : ": ", message, "\n");
    }
  }
  text += FactsText(report);
  for (const auto part : {Summary, OpsText, SpeedText}) {
    for (const Subject& subject : report.subjects) {
      text += part(report, subject);
    }
  }
  return Cat(text, "total: ", Counts(report, {}),
             absl::StrFormat(" in %.1f s", report.seconds),
             report.Omissions().empty() ? "" : " (a partial run)", ", seed ",
             report.options.seed.value_or(0), "\n");
}

}  // namespace mortise::conformance
