// The report for programs: JSON and JUnit XML.

#include <algorithm>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>
#include <sstream>

#include "base/capabilities.h"
#include "runner/result.h"

namespace mortise::conformance {
namespace {

using Json = nlohmann::ordered_json;

Json ToJson(const Result& result) {
  Json json = {{"name", Printable(result.name)},
               {"outcome", NameOf(result.outcome)},
               {"message", result.Message()},
               {"seconds", result.seconds}};
  if (!result.bad()) return json;
  if (result.breach.rule) {
    const RuleStatement& rule = StatementOf(*result.breach.rule);
    json["rule"] = {
        {"id", rule.id}, {"where", rule.where}, {"text", rule.text}};
  }
  json["step"] = Printable(result.breach.step);
  json["expected"] = Printable(result.breach.expected);
  json["actual"] = Printable(result.breach.actual);
  json["output"] = Printable(result.output);
  json["rerun"] = result.rerun;
  return json;
}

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
  detail.text() = result.Explanation().c_str();
}

}  // namespace

std::string ToJson(const Report& report) {
  Json json = {{"seed", report.seed},
               {"quick", report.quick},
               {"capabilities", Json::object()},
               {"precision", Json::object()},
               {"compiler", Json::object()},
               {"primitives", Json::array()},
               {"ops", Json::object()},
               {"cases", Json::array()}};
  Json& primitives = json["primitives"];
  for (const Subject& subject : report.subjects) {
    if (const int bits = report.FactorBits(subject.label)) {
      json["precision"][Printable(subject.label)]["float32_factor_bits"] = bits;
    }
    if (const auto use = report.CompilerOf(subject.label)) {
      json["compiler"][Printable(subject.label)] = {{"present", use->present},
                                                    {"graphs", use->graphs},
                                                    {"nodes", use->nodes}};
    }
    for (const OpRow& row : report.OpTable(subject.label)) {
      if (row.is_primitive() &&
          std::count(primitives.begin(), primitives.end(), row.op) == 0) {
        primitives.push_back(row.op);
      }
      for (const auto& [dtype, support] : row.by_dtype) {
        json["ops"][Printable(subject.label)][row.op][dtype] = NameOf(support);
      }
    }
    if (subject.type != Subject::kStore) continue;
    json["capabilities"][Printable(subject.label)] = {
        {"claimed", CapabilityNames(subject.capabilities)},
        {"unclaimed", CapabilityNames(~subject.capabilities)}};
  }
  for (const Result& result : report.results) {
    json["cases"].push_back(ToJson(result));
  }
  for (const Outcome outcome : kOutcomes) {
    json["summary"][Cat(NameOf(outcome))] = report.Count(outcome);
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string ToJunit(const Report& report) {
  pugi::xml_document document;
  pugi::xml_node suites = document.append_child("testsuites");
  suites.append_attribute("name") = "mortise check";
  suites.append_attribute("time") = std::to_string(report.seconds).c_str();
  SetCounts(suites, report, {});
  for (const Result& result : report.results) {
    const std::string label = Printable(result.subject);
    pugi::xml_node suite =
        suites.find_child_by_attribute("name", label.c_str());
    if (!suite) {
      suite = suites.append_child("testsuite");
      suite.append_attribute("name") = label.c_str();
      SetCounts(suite, report, result.subject);
    }
    AddCase(suite, result);
  }
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace mortise::conformance
