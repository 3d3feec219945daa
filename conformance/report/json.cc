// The report for programs. docs/reports.md lists its fields, which are
// promised.

#include "report/json.h"

#include <algorithm>

#include "base/capabilities.h"
#include "report/wording.h"

namespace mortise::conformance {
namespace {

Json TextOrNull(const std::string& text) {
  return text.empty() ? Json() : Json(Printable(text));
}

Json Texts(const std::vector<std::string>& texts) {
  Json array = Json::array();
  for (const std::string& text : texts) array.push_back(Printable(text));
  return array;
}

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

Json ToJson(const PluginFacts& plugin) {
  const Identity identity = plugin.identity.value_or(Identity{});
  const auto if_loaded = [&](Json value) {
    return plugin.identity ? std::move(value) : Json();
  };
  return {{"id", if_loaded(Printable(identity.id))},
          {"version", if_loaded(Printable(identity.version))},
          {"summary", if_loaded(Printable(identity.summary))},
          {"abi_version", if_loaded(identity.abi_version)},
          {"path", Printable(plugin.file)},
          {"sha256", TextOrNull(plugin.sha256)},
          {"unchecked", Texts(identity.unchecked)}};
}

Json MachineJson(const Report& report) {
  const Machine& machine = report.machine;
  Json devices = Json::object();
  for (const Subject& subject : report.subjects) {
    if (subject.type != Subject::kDevice) continue;
    devices[Printable(subject.label)] = Printable(subject.description);
  }
  return {{"system", Printable(machine.system)},
          {"distribution", TextOrNull(machine.distribution)},
          {"architecture", Printable(machine.architecture)},
          {"processor", TextOrNull(machine.processor)},
          {"cores", machine.cores},
          {"memory_bytes", machine.memory_bytes},
          {"devices", devices}};
}

Json RunJson(const Report& report) {
  const CheckOptions& options = report.options;
  std::vector<std::string> settings;
  for (const OptionFlag& option : options.setup.options) {
    settings.push_back(Spelled(option));
  }
  return {{"partial", !report.Omissions().empty()},
          {"cases_left_out", report.cases_left_out},
          {"filters", Texts(options.filters)},
          {"quick", options.quick},
          {"large", options.large},
          {"speed", options.speed},
          {"relay", TextOrNull(options.relay)},
          {"hooks", Texts(options.hooks)},
          {"isolate", options.setup.isolate},
          {"roots", Texts(options.roots)},
          {"spare_buckets", Texts(options.spare_buckets)},
          {"expect", TextOrNull(options.expect)},
          {"require", Texts(options.required)},
          {"options", Texts(settings)},
          {"timeout_seconds", options.timeout_seconds}};
}

Json ToJson(const Measurement& measured) {
  Json json = {{"what", Printable(measured.what)}, {"count", measured.count}};
  json["median_seconds"] = measured.median;
  if (measured.type == Measurement::kThroughput) {
    json["bytes"] = measured.bytes;
    json["bytes_per_second"] = measured.bytes_per_second();
  } else if (measured.type == Measurement::kLatency) {
    json["p95_seconds"] = measured.p95;
  } else {
    const bool compared = measured.cpu_median > 0;
    json["cpu_median_seconds"] = compared ? Json(measured.cpu_median) : Json();
    json["ratio"] = compared ? Json(measured.ratio_to_cpu()) : Json();
  }
  json["remark"] = TextOrNull(measured.remark);
  return json;
}

}  // namespace

Json FactsOf(const Report& report) {
  Json plugins = Json::array();
  for (const PluginFacts& plugin : report.plugins) {
    plugins.push_back(ToJson(plugin));
  }
  return {{"mortise_version", MORTISE_VERSION},
          {"date", DateOf(report)},
          {"plugins", plugins},
          {"machine", MachineJson(report)},
          {"run", RunJson(report)}};
}

Json SpeedOf(const Report& report, const Subject& subject) {
  Json json = {{"method", MethodOf(report, subject)},
               {"throughput", Json::object()},
               {"latency", Json::object()},
               {"kernels", Json::object()},
               {"untimed", Json::object()}};
  for (const Result& timing : report.timings) {
    if (timing.subject != subject.label) continue;
    if (timing.outcome == Outcome::kSkip) {
      json["untimed"][Printable(timing.name)] = timing.Message();
    }
    for (const Measurement& one : timing.measurements) {
      const std::string name = Printable(one.name);
      (one.type == Measurement::kThroughput ? json["throughput"][name]
       : one.type == Measurement::kLatency  ? json["latency"][name]
                                           : json["kernels"][name][one.dtype]) =
          ToJson(one);
    }
  }
  return json;
}

std::string ToJson(const Report& report) {
  Json json = FactsOf(report);
  json.update({{"seed", report.options.seed.value_or(0)},
               {"quick", report.options.quick},
               {"capabilities", Json::object()},
               {"precision", Json::object()},
               {"compiler", Json::object()},
               {"primitives", Json::array()},
               {"ops", Json::object()},
               {"speed", Json::object()},
               {"cases", Json::array()}});
  Json& primitives = json["primitives"];
  for (const Subject& subject : report.subjects) {
    if (report.WasTimed(subject.label)) {
      json["speed"][Printable(subject.label)] = SpeedOf(report, subject);
    }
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

}  // namespace mortise::conformance
