#include "report/html_subject.h"

#include <algorithm>

#include "base/capabilities.h"
#include "ops/definitions.h"
#include "report/wording.h"

namespace mortise::conformance {
namespace {

// Gives the body of a new table. A heading that starts with '#' is of numbers.
Element AddTable(Element parent, std::string_view css_class,
                 const std::vector<std::string>& headings) {
  const Element table = parent.Add("table", css_class);
  const Element row = table.Add("thead").Add("tr");
  for (const std::string_view heading : headings) {
    const bool numbers = heading.starts_with('#');
    row.Add("th", numbers ? "number" : "")
        .Set("scope", "col")
        .Add("span")
        .Text(heading.substr(numbers ? 1 : 0));
  }
  return table.Add("tbody");
}

void AddCapabilities(Element section, uint64_t claimed) {
  const auto add = [&](const char* title, const char* css_class,
                       uint64_t bits) {
    const std::vector<std::string> names = CapabilityNames(bits);
    section.Add("h4").Text(Cat(title, " (", names.size(), ")"));
    const Element list = section.Add("ul", css_class);
    for (const std::string& name : names) list.Add("li").Text(name);
  };
  section.Add("h3").Text("Capabilities");
  add("Claimed", "chips claimed", claimed);
  add("Not claimed", "chips unclaimed", ~claimed);
}

void AddDeviceFacts(Element section, const Report& report,
                    const Subject& subject) {
  const Element facts = section.Add("dl");
  if (!subject.description.empty()) {
    facts.Term("Description").Text(subject.description);
  }
  if (const int bits = report.FactorBits(subject.label)) {
    facts.Term("Precision").Text(PrecisionOf(bits));
  }
  if (const auto compiler = report.CompilerOf(subject.label)) {
    facts.Term("Graph compiler").Text(Describe(*compiler));
  }
}

void AddLegend(Element section) {
  constexpr std::pair<Support, const char*> kMeanings[] = {
      {Support::kNative, "the device's kernel is right on every sample"},
      {Support::kPartial, "it takes some samples, and is right on those"},
      {Support::kFallback, "the host runs the op in another way"},
      {Support::kWrong, "a sample failed"},
      {Support::kUntested, "it could not be checked"}};
  const Element legend = section.Add("ul", "legend");
  for (const auto& [support, meaning] : kMeanings) {
    const Element item = legend.Add("li");
    item.Add("b", NameOf(support)).Text(NameOf(support));
    item.Text(Cat(": ", meaning));
  }
  legend.Add("li").Text("An empty cell: the op does not take the dtype");
  legend.Add("li").Text("* a primitive, which has no expansion into other ops");
}

void AddOps(Element section, const Report& report, const Subject& subject) {
  const std::vector<OpRow> rows = report.OpTable(subject.label);
  if (rows.empty()) return;
  section.Add("h3").Text(report.options.quick ? "Ops, on small samples only"
                                              : "Ops");
  section.Add("p").Text(Cat("By op and dtype: ", CountCells(rows), "."));
  AddLegend(section);
  std::vector<std::string> headings = {"Op"};
  for (const DType dtype : AllDTypes()) headings.push_back(ToString(dtype));
  const Element body = AddTable(section, "ops", headings);
  for (const OpRow& row : rows) {
    const Element line = body.Add("tr");
    line.Add("th")
        .Set("scope", "row")
        .Text(Cat(row.op, row.is_primitive() ? "*" : ""));
    for (const DType dtype : AllDTypes()) {
      const auto cell = row.by_dtype.find(ToString(dtype));
      if (cell == row.by_dtype.end()) {
        line.Add("td");
      } else {
        const std::string_view word = NameOf(cell->second);
        line.Add("td", word).Add("span").Text(word);
      }
    }
  }
}

// Starts a row with the name of the measurement, and what it was of.
Element AddMeasured(Element body, const Measurement& measured) {
  const Element row = body.Add("tr");
  const Element heading = row.Add("th").Set("scope", "row");
  heading.Text(
      Cat(measured.name, measured.dtype.empty() ? "" : " ", measured.dtype));
  heading.Add("small").Text(measured.what);
  if (!measured.remark.empty())
    heading.Add("small", "remark").Text(measured.remark);
  return row;
}

void AddStoreSpeed(Element section, const Report& report,
                   std::string_view label) {
  const auto rates = report.Measurements(label, Measurement::kThroughput);
  if (!rates.empty()) {
    const Element body = AddTable(section, "speed", {"Throughput", "#Rate"});
    for (const Measurement& one : rates) {
      AddMeasured(body, one)
          .Add("td", "number main")
          .Text(RateInWords(one.bytes_per_second()));
    }
  }
  const auto times = report.Measurements(label, Measurement::kLatency);
  if (times.empty()) return;
  const Element body =
      AddTable(section, "speed", {"Latency", "#Median", "#p95", "#Count"});
  for (const Measurement& one : times) {
    const Element row = AddMeasured(body, one);
    row.Add("td", "number main").Text(SecondsInWords(one.median));
    row.Add("td", "number").Text(SecondsInWords(one.p95));
    row.Add("td", "number").Text(Cat(one.count));
  }
}

void AddKernelTable(Element parent, const std::vector<Measurement>& kernels) {
  const Element body =
      AddTable(parent, "speed", {"Kernel", "#Time", "#On cpu", "#Ratio"});
  for (const Measurement& one : kernels) {
    const bool compared = one.cpu_median > 0;
    const Element row = AddMeasured(body, one);
    row.Add("td", "number").Text(SecondsInWords(one.median));
    row.Add("td", "number")
        .Text(compared ? SecondsInWords(one.cpu_median) : "–");
    row.Add("td", "number main")
        .Text(compared ? Cat(RatioInWords(one.ratio_to_cpu()), "×") : "–");
  }
}

// A device may have a thousand kernels. Then only each op's first is in view.
void AddKernelSpeed(Element section, const std::vector<Measurement>& kernels) {
  constexpr size_t kMostInView = 40;
  if (kernels.empty()) return;
  std::vector<Measurement> shown;
  std::vector<Measurement> folded;
  for (const Measurement& one : kernels) {
    const bool again = !shown.empty() && shown.back().name == one.name;
    (again && kernels.size() > kMostInView ? folded : shown).push_back(one);
  }
  AddKernelTable(section, shown);
  if (folded.empty()) return;
  const Element details = section.Add("details");
  details.Add("summary")
      .Text("The same ops in other dtypes")
      .Add("b")
      .Text(Cat(folded.size()));
  AddKernelTable(details, folded);
}

// Each reason opens to show the names.
void AddSkips(Element section, const char* tag, const char* title,
              const Skips& skips) {
  if (skips.empty()) return;
  section.Add(tag).Text(title);
  for (const auto& [reason, results] : skips) {
    const Element details = section.Add("details", "skips");
    details.Add("summary").Text(reason).Add("b").Text(Cat(results.size()));
    const Element names = details.Add("ul", "names");
    for (const Result* result : results) names.Add("li").Text(result->name);
  }
}

void AddPasses(Element section, const Report& report, std::string_view label) {
  const int count = report.Count(Outcome::kPass, label);
  if (count == 0) return;
  section.Add("h3", "screen").Text("Passed");
  const Element details = section.Add("details", "screen");
  details.Add("summary")
      .Text("Each case, and what it checks")
      .Add("b")
      .Text(Cat(count));
  const Element list = details.Add("ul", "passes");
  for (const Result& result : report.results) {
    if (result.subject == label && result.outcome == Outcome::kPass) {
      list.Add("li").Text(result.name).Add("small").Text(result.sentence);
    }
  }
}

const char* NounFor(Subject::Type type) {
  return type == Subject::kStore     ? "Store "
         : type == Subject::kLibrary ? "Library "
                                     : "Device ";
}

}  // namespace

void AddTally(Element parent, const Report& report, std::string_view subject) {
  constexpr std::pair<Outcome, const char*> kWords[] = {
      {Outcome::kPass, " passed"},
      {Outcome::kFail, " failed"},
      {Outcome::kCrash, " crashed"},
      {Outcome::kTimeout, " timed out"},
      {Outcome::kSkip, " skipped"}};
  const Element list = parent.Add("ul", "tally");
  for (const auto& [outcome, word] : kWords) {
    const int count = report.Count(outcome, subject);
    if (count == 0 && !subject.empty()) continue;
    const Element item = list.Add("li", count > 0 ? NameOf(outcome) : "zero");
    item.Add("b").Text(Cat(count));
    item.Text(word);
  }
}

void AddSubjectSection(Element page, const Report& report,
                       const Subject& subject) {
  const std::string& label = subject.label;
  const bool timed = report.WasTimed(label);
  if (!timed && !std::ranges::count(report.results, label, &Result::subject)) {
    return;
  }
  const Element section = page.Add("section");
  const Element header = section.Add("header");
  const Element title = header.Add("h2");
  title.Add("span", "noun").Text(NounFor(subject.type));
  title.Add("bdi").Text(label);
  AddTally(header, report, label);
  if (subject.type == Subject::kStore) {
    AddCapabilities(section, subject.capabilities);
  } else if (subject.type != Subject::kLibrary) {
    AddDeviceFacts(section, report, subject);
    AddOps(section, report, subject);
  }
  if (timed) {
    section.Add("h3").Text("Speed");
    section.Add("p", "aside").Text(MethodOf(report, subject));
    AddStoreSpeed(section, report, label);
    AddKernelSpeed(section, report.Measurements(label, Measurement::kKernel));
    AddSkips(section, "h4", "Not timed", SkipsOf(report.timings, label));
  }
  AddSkips(section, "h3", "Skipped", SkipsOf(report.results, label));
  AddPasses(section, report, label);
}

}  // namespace mortise::conformance
