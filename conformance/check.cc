#include "check.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>

#include "base/capabilities.h"
#include "base/urls.h"
#include "relay/relay.h"
#include "relay/route.h"
#include "report/report.h"
#include "runner/probe.h"
#include "runner/rerun.h"
#include "runner/run.h"
#include "speed/plan.h"
#include "suites/device/oracle.h"
#include "suites/hooks/suite.h"

namespace mortise::conformance {
namespace {

// The root of local stores that were given none. It is made when first needed.
class TemporaryRoot {
 public:
  TemporaryRoot() = default;
  TemporaryRoot(const TemporaryRoot&) = delete;
  TemporaryRoot& operator=(const TemporaryRoot&) = delete;
  ~TemporaryRoot() {
    std::error_code ignored;
    if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() {
    if (path_.empty()) {
      std::string name =
          std::filesystem::absolute(std::filesystem::temp_directory_path()) /
          Cat(kFolderPrefix, "XXXXXX");
      if (!mkdtemp(name.data())) {
        throw std::system_error(errno, std::generic_category(), name);
      }
      path_ = name;
    }
    return path_;
  }

 private:
  std::string path_;
};

void Print(const std::string& text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "standard output");
  }
}

// Returns the bits that --require names.
uint64_t CheckUsage(const CheckOptions& options) {
  if (options.setup.dsos.empty() && options.schemes.empty() &&
      options.devices.empty() && options.roots.empty()) {
    throw RunError{2, "say what to check: --dso, --scheme, --device or --root"};
  }
  if (options.jobs < 0 || !(options.timeout_seconds > 0)) {
    throw RunError{2, "--jobs and --timeout must be positive"};
  }
  if (!options.expect.empty() &&
      !std::filesystem::is_directory(options.expect)) {
    throw RunError{2, Cat("--expect=", options.expect, ": not a directory")};
  }
  uint64_t required = 0;
  for (const std::string& name : options.required) {
    const absl::StatusOr<uint64_t> bit = ParseCapability(name);
    if (!bit.ok()) throw RunError{2, Cat(bit.status().message())};
    required |= *bit;
  }
  return required;
}

// A failure for each required capability that a store does not claim.
std::vector<Result> CheckRequired(const std::vector<Subject>& subjects,
                                  uint64_t required) {
  std::vector<Result> failures;
  bool any_store = false;
  for (const Subject& subject : subjects) {
    if (subject.type != Subject::kStore) continue;
    any_store = true;
    for (const auto& name : CapabilityNames(required & ~subject.capabilities)) {
      failures.push_back({.subject = subject.label,
                          .name = Cat(subject.label, "/require/", name),
                          .sentence = "The store claims what --require names.",
                          .outcome = Outcome::kFail,
                          .breach = {std::nullopt, "capabilities",
                                     Cat(name, " is claimed"), "it is not"}});
    }
  }
  if (required && !any_store) {
    throw RunError{2, "--require is about filesystems, and none is checked"};
  }
  return failures;
}

// Without it, every op would be reported as wrong.
void RequireReference(const std::vector<PlannedCase>& plan) {
  const absl::Status found = FindReference().status();
  for (const PlannedCase& planned : plan) {
    if (!found.ok() && planned.subject->type == Subject::kDevice) {
      throw RunError{1, Cat(found.message())};
    }
  }
}

int Publish(const Report& report, const CheckOptions& options) {
  Print(options.format == Format::kJson    ? ToJson(report)
        : options.format == Format::kJunit ? ToJunit(report)
        : options.format == Format::kHtml  ? ToHtml(report)
                                           : ToText(report));
  if (report.failed()) return 1;
  if (report.Count(Outcome::kPass) == 0 && !report.is_speed_alone()) {
    throw RunError{1, report.results.empty() && report.timings.empty()
                          ? "no case was run: none matches (see --list)"
                          : "no case was run: every one was skipped"};
  }
  return 0;
}

size_t CountLeftOut(CheckOptions options, const std::vector<Subject>& subjects,
                    const std::vector<PlannedCase>& plan) {
  if (options.filters.empty()) return 0;
  options.filters.clear();
  return Plan(options, subjects).size() - plan.size();
}

int List(std::vector<PlannedCase> plan, const std::vector<PlannedCase>& timings,
         const Findings& findings) {
  plan.insert(plan.end(), timings.begin(), timings.end());
  if (findings.failure) throw RunError{1, findings.failure->Message()};
  if (plan.empty()) throw RunError{1, "no case matches"};
  std::string text;
  for (const PlannedCase& planned : plan) {
    text +=
        Cat(Printable(planned.name), "\t", planned.definition.sentence, "\n");
  }
  Print(text);
  return 0;
}

// Dies of the signal, as a shell expects of a program that was interrupted.
int Interrupted(int number) {
  std::signal(number, SIG_DFL);
  std::raise(number);
  return 1;
}

int Check(const CheckOptions& options) {
  const uint64_t required = CheckUsage(options);
  const absl::StatusOr<std::optional<Route>> route = Route::Find(options);
  if (!route.ok()) throw RunError{2, Cat(route.status().message())};
  const auto start = std::chrono::steady_clock::now();
  Report report;
  report.start = std::chrono::system_clock::now();
  Findings findings;
  {
    // Signals are held back for as long as there is something to remove.
    Processes processes(options.timeout_seconds);
    TemporaryRoot temporary;
    // All but the outage cases share this relay, which never strikes. It is
    // started while signals are held back, so that it outlives Ctrl-C too.
    std::optional<Relay> relay;
    if (*route) relay.emplace((*route)->server());
    const CheckOptions routed =
        relay ? (*route)->Through(relay->port()) : options;
    findings = Probe(routed, processes);
    if (const int number = processes.interruption()) return Interrupted(number);
    report.subjects = findings.subjects;
    for (Subject& subject : report.subjects) {
      if (*route) subject.route = &**route;
    }
    report.plugins = findings.plugins;
    if (!findings.failure) hooks::CheckUsage(options, report.subjects);
    const std::vector<PlannedCase> plan = Plan(routed, report.subjects);
    report.cases_left_out = CountLeftOut(routed, report.subjects, plan);
    const std::vector<PlannedCase> timings =
        PlanSpeed(routed, report.subjects, plan);
    if (findings.failure) {
      PrepareForReport(options, findings.public_options, *findings.failure);
    }
    if (options.list) return List(plan, timings, findings);
    RequireReference(plan);

    report.results = findings.failure
                         ? std::vector<Result>{*findings.failure}
                         : CheckRequired(report.subjects, required);
    for (Subject& subject : report.subjects) {
      if (NeedsTemporaryRoot(subject)) subject.address += temporary.path();
    }
    for (Result& result : RunCases(routed, plan, processes)) {
      report.results.push_back(std::move(result));
    }
    report.timings = RunSpeed(routed, timings, processes);
    if (const int number = processes.interruption()) return Interrupted(number);
  }
  Complete(options, findings.public_options, report);
  report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  return Publish(report, options);
}

int Complain(const RunError& error) {
  std::fprintf(stderr, "mortise check: %s\n",
               Printable(BlankUrisIn(error.message)).c_str());
  return error.exit_status;
}

}  // namespace

int RunCheck(const CheckOptions& options) {
  try {
    if (options.rules) {
      for (const RuleStatement& rule : kRules) {
        Print(Cat(rule.id, "\t", rule.where, "\t", rule.text, "\n"));
      }
      return 0;
    }
    CheckOptions seeded = options;
    if (!seeded.seed) seeded.seed = std::random_device()();
    return Check(seeded);
  } catch (const RunError& error) {
    return Complain(error);
  } catch (const std::system_error& error) {
    return Complain({1, error.what()});
  }
}

}  // namespace mortise::conformance
