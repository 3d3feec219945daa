// All that is known of a run once it has ended, and the forms in which that is
// printed.

#ifndef MORTISE_CONFORMANCE_REPORT_REPORT_H_
#define MORTISE_CONFORMANCE_REPORT_REPORT_H_

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "report/machine.h"
#include "runner/plugin_facts.h"
#include "runner/result.h"

namespace mortise::conformance {

// Results that were skipped, by the reason.
using Skips = std::map<std::string, std::vector<const Result*>>;

struct Report {
  std::vector<Subject> subjects;
  std::vector<PluginFacts> plugins;
  std::vector<Result> results;
  // Those of --speed. They count as cases only if the plugin failed in them.
  std::vector<Result> timings;
  CheckOptions options;       // With every secret blanked.
  size_t cases_left_out = 0;  // By the filters.
  Machine machine;
  std::chrono::system_clock::time_point start;
  double seconds = 0;

  // Of one subject, or of all.
  int Count(Outcome outcome, std::string_view subject = {}) const;
  bool failed() const;
  // Whether the filters chose only measurements, and one was made.
  bool is_speed_alone() const;
  // Says in what ways the run checked less than a plain one. Empty if in none.
  std::vector<std::string> Omissions() const;

  // The rows of the ops whose cases were run on a device.
  std::vector<OpRow> OpTable(std::string_view subject) const;
  // The precision that a device declares, or 0 if no case asked for it.
  int FactorBits(std::string_view subject) const;
  // Gives nothing if no case of graphs was run on the device.
  std::optional<CompilerUse> CompilerOf(std::string_view subject) const;

  // Whether --speed tried to measure the subject.
  bool WasTimed(std::string_view subject) const;
  std::vector<Measurement> Measurements(std::string_view subject,
                                        Measurement::Type type) const;
};

Skips SkipsOf(const std::vector<Result>& results, std::string_view subject);

// Completes a report whose subjects, plugins, results and timings are set. It
// hashes the plugins, and adds a failure for each timing that went wrong and
// for each plugin whose file has changed. Then it takes the secrets out.
void Complete(const CheckOptions& options,
              const std::set<std::string>& public_options, Report& report);

std::string ToText(const Report& report);
std::string ToJson(const Report& report);
std::string ToJunit(const Report& report);
std::string ToHtml(const Report& report);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_REPORT_REPORT_H_
