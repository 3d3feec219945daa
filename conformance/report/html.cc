// The report for a customer: one page, which needs no other file and no script.

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "report/html_subject.h"
#include "report/wording.h"

namespace mortise::conformance {
namespace {

// The policy forbids every request and every script, and so would contain a
// mistake in escaping.
constexpr char kHead[] = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
)";

constexpr char kStyle[] =
#include "page_style.inc"
    ;

struct Verdict {
  const char* css_class;
  const char* words;
  std::string sentence;
};

Verdict VerdictOn(const Report& report) {
  const int passed = report.Count(Outcome::kPass);
  const auto failed = std::ranges::count_if(report.results, &Result::bad);
  if (failed > 0) {
    return {"failed", "Failed",
            Cat(failed, " of the ", failed + passed,
                " cases that ran did not pass.")};
  }
  if (passed == 0) {
    return {"incomplete", "Not checked", "No case of the suite was run."};
  }
  if (!report.Omissions().empty()) {
    return {"incomplete", "Passed a partial run",
            "Every case that ran passed, but this was not the whole suite."};
  }
  return {"passed", "Passed", "Every case that ran passed."};
}

std::string NameFor(const PluginFacts& plugin) {
  return plugin.identity ? plugin.identity->id : plugin.label;
}

std::string TitleOf(const Report& report) {
  return absl::StrJoin(report.plugins, ", ",
                       [](std::string* title, const PluginFacts& plugin) {
                         *title += NameFor(plugin);
                       });
}

void AddHeading(Element page, const Report& report) {
  const Element header = page.Add("header");
  header.Add("p", "eyebrow").Text("Mortise conformance report");
  const Element title = header.Add("h1");
  title.Add("bdi").Text(TitleOf(report));
  if (report.plugins.size() == 1 && report.plugins[0].identity) {
    const Identity& identity = *report.plugins[0].identity;
    title.Text(" ").Add("bdi", "version").Text(identity.version);
    header.Add("p", "aside").Text(identity.summary);
  }
}

// The flags that the reasons for skips ask for.
std::set<std::string> FlagsLacked(const Report& report) {
  std::set<std::string> flags;
  for (const Result& result : report.results) {
    if (result.outcome != Outcome::kSkip) continue;
    const std::string& reason = result.skip_reason;
    for (const std::string_view lead : {"needs --", "there is no --"}) {
      const size_t found = reason.find(lead);
      if (found == reason.npos) continue;
      const size_t start = found + lead.size() - 2;
      flags.insert(
          reason.substr(start, reason.find_first_of(" ,=", start) - start));
    }
  }
  return flags;
}

void AddVerdict(Element page, const Report& report) {
  const Verdict verdict = VerdictOn(report);
  const Element section =
      page.Add("section", Cat("verdict ", verdict.css_class));
  section.Add("h2").Text(verdict.words);
  section.Add("p").Text(verdict.sentence);
  for (const std::string& omission : report.Omissions()) {
    section.Add("p", "omission").Text(Cat("Partial: ", omission, "."));
  }
  if (const std::set<std::string> flags = FlagsLacked(report); !flags.empty()) {
    const Element line =
        section.Add("p").Text("Some cases were skipped for want of");
    for (const std::string& flag : flags) line.Text(" ").Add("code").Text(flag);
  }
  AddTally(section, report, {});
}

void AddPluginFacts(Element section, const PluginFacts& plugin) {
  const Element facts = section.Add("dl");
  const auto& identity = plugin.identity;
  facts.Term("Plugin", "main")
      .Text(identity ? identity->id : "It did not load");
  if (identity) {
    facts.Term("Version").Text(identity->version);
    facts.Term("ABI revision").Text(Cat(identity->abi_version));
  }
  facts.Term("File", "code").Text(plugin.file);
  facts.Term("SHA-256", "code")
      .Text(plugin.sha256.empty() ? "unknown" : plugin.sha256);
  if (identity && !identity->unchecked.empty()) {
    facts.Term("Also offers")
        .Text(Cat(absl::StrJoin(identity->unchecked, ", "), " (not checked)"));
  }
}

void AddFacts(Element page, const Report& report) {
  const Element section = page.Add("section", "facts");
  section.Add("h2").Text("What was checked");
  for (const PluginFacts& plugin : report.plugins) {
    AddPluginFacts(section, plugin);
  }
  const Machine& machine = report.machine;
  const Element facts = section.Add("dl");
  facts.Term("Date").Text(
      absl::StrReplaceAll(DateOf(report), {{"T", " "}, {"Z", " UTC"}}));
  facts.Term("Mortise").Text(MORTISE_VERSION);
  facts.Term("System").Text(SystemOf(machine));
  facts.Term("Machine").Text(Cat(machine.processor,
                                 machine.processor.empty() ? "" : ", ",
                                 ResourcesOf(machine)));
  facts.Term("Run").Text(
      Cat(report.Omissions().empty() ? "Unfiltered" : "Partial",
          absl::StrFormat(", in %.1f s, with seed ", report.seconds),
          report.options.seed.value_or(0)));
  const Element flags = facts.Term("Flags");
  const std::vector<std::string> given = FlagsOf(report.options);
  if (given.empty()) flags.Text("None");
  for (const std::string& flag : given) {
    flags.Add("code").Text(flag);
    flags.Text(" ");
  }
}

void AddFailure(Element section, const Result& result) {
  const Element article = section.Add("article", "failure");
  const Element title = article.Add("h3");
  title.Add("span", "badge").Text(NameOf(result.outcome));
  title.Text(" ").Add("bdi").Text(result.name);
  article.Add("p").Text(result.sentence);
  const Element fields = article.Add("dl");
  const Breach& breach = result.breach;
  if (breach.rule) {
    const RuleStatement& rule = StatementOf(*breach.rule);
    const Element place = fields.Term("Rule");
    place.Add("b").Text(Cat("[", rule.id, "] "));
    place.Text(rule.text).Add("small").Text(rule.where);
  }
  const auto add = [&](const char* term, const std::string& text) {
    if (!text.empty()) fields.Term(term).Add("pre").Lines(text);
  };
  add("Step", breach.step);
  add("Expected", breach.expected);
  add("Actual", breach.actual);
  add("Output", result.output);
  if (result.rerun.empty()) return;
  // Each word is kept whole, since a browser would break a line after "--".
  const Element command = fields.Term("Rerun").Add("pre");
  const char* space = "";
  for (const auto word : absl::StrSplit(result.rerun, ' ')) {
    command.Text(std::exchange(space, " "));
    command.Add("span").Text({word.data(), word.size()});
  }
}

void AddFailures(Element page, const Report& report) {
  if (!report.failed()) return;
  const Element section = page.Add("section");
  section.Add("h2").Text("Failures");
  for (const Result& result : report.results) {
    if (result.bad()) AddFailure(section, result);
  }
}

}  // namespace

std::string ToHtml(const Report& report) {
  pugi::xml_document document;
  const Element title = Element(document).Add("title");
  title.Text(Cat(VerdictOn(report).words, ": ", TitleOf(report),
                 " – Mortise conformance report"));
  const Element page = Element(document).Add("main");
  AddHeading(page, report);
  AddVerdict(page, report);
  AddFacts(page, report);
  AddFailures(page, report);
  // The few cases on a plugin's file matter least to a reader.
  for (const bool libraries : {false, true}) {
    for (const Subject& subject : report.subjects) {
      if ((subject.type == Subject::kLibrary) == libraries) {
        AddSubjectSection(page, report, subject);
      }
    }
  }
  page.Add("footer").Text(
      "Made by mortise check, which tests a plugin against the rules in "
      "Mortise's C headers. A case is skipped when it needs something that the "
      "plugin does not claim, or that the run did not provide.");
  return Cat(kHead, title.ToHtml(), "\n<style>\n", kStyle,
             "</style>\n</head>\n<body>\n", page.ToHtml(),
             "\n</body>\n</html>\n");
}

}  // namespace mortise::conformance
