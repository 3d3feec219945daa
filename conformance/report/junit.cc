// The report for CI systems: JUnit XML.

#include <pugixml.hpp>
#include <sstream>

#include "report/json.h"
#include "report/text.h"

namespace mortise::conformance {
namespace {

void SetCounts(pugi::xml_node node, const Report& report,
               std::string_view subject) {
  const auto count = [&](Outcome outcome) {
    return report.Count(outcome, subject);
  };
  int tests = 0;
  for (const Outcome outcome : kOutcomes) tests += count(outcome);
  node.append_attribute("tests") = tests;
  node.append_attribute("failures") = count(Outcome::kFail);
  node.append_attribute("errors") =
      count(Outcome::kCrash) + count(Outcome::kTimeout);
  node.append_attribute("skipped") = count(Outcome::kSkip);
}

void AddCase(pugi::xml_node suite, const Result& result) {
  pugi::xml_node test = suite.append_child("testcase");
  test.append_attribute("name") = Printable(result.name).c_str();
  test.append_attribute("classname") = Printable(result.subject).c_str();
  test.append_attribute("time") = std::to_string(result.seconds).c_str();
  if (result.outcome == Outcome::kPass) return;
  pugi::xml_node detail =
      test.append_child(result.outcome == Outcome::kSkip   ? "skipped"
                        : result.outcome == Outcome::kFail ? "failure"
                                                           : "error");
  detail.append_attribute("message") = result.Message().c_str();
  if (!result.bad()) return;
  detail.append_attribute("type") = Cat(NameOf(result.outcome)).c_str();
  detail.text() = Explanation(result).c_str();
}

// Each value is named by its path in the JSON: "plugins.0.sha256".
void AddProperties(pugi::xml_node properties, const std::string& path,
                   const Json& json) {
  if (json.is_structured()) {
    for (const auto& item : json.items()) {
      AddProperties(properties, Cat(path, path.empty() ? "" : ".", item.key()),
                    item.value());
    }
  } else if (!json.is_null()) {
    pugi::xml_node property = properties.append_child("property");
    property.append_attribute("name") = path.c_str();
    property.append_attribute("value") =
        (json.is_string() ? json.get<std::string>() : json.dump()).c_str();
  }
}

}  // namespace

std::string ToJunit(const Report& report) {
  pugi::xml_document document;
  pugi::xml_node suites = document.append_child("testsuites");
  suites.append_attribute("name") = "mortise check";
  suites.append_attribute("time") = std::to_string(report.seconds).c_str();
  SetCounts(suites, report, {});
  // JUnit's schema allows properties only in a suite, so each has them all.
  const Json facts = FactsOf(report);
  const auto suite_of = [&](const std::string& subject) {
    const std::string label = Printable(subject);
    pugi::xml_node suite =
        suites.find_child_by_attribute("name", label.c_str());
    if (suite) return suite;
    suite = suites.append_child("testsuite");
    suite.append_attribute("name") = label.c_str();
    SetCounts(suite, report, subject);
    AddProperties(suite.append_child("properties"), "", facts);
    return suite;
  };
  for (const Result& result : report.results) {
    AddCase(suite_of(result.subject), result);
  }
  for (const Subject& subject : report.subjects) {
    if (!report.WasTimed(subject.label)) continue;
    AddProperties(suite_of(subject.label).child("properties"), "speed",
                  SpeedOf(report, subject));
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace mortise::conformance
