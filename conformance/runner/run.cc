#include "runner/run.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "base/allowance.h"
#include "base/urls.h"
#include "mortise/host/uri.h"

namespace mortise::conformance {
namespace {

std::vector<Case> CasesOf(const Subject& subject, const CheckOptions& options) {
  switch (subject.type) {
    case Subject::kLibrary:
      return LibraryCases();
    case Subject::kStore:
      return StoreCases(subject, options);
    case Subject::kDevice:
      return DeviceCases(options);
    case Subject::kComposite:
      return CompositeCases();
  }
  return {};
}

bool Chosen(const std::vector<std::string>& filters, const std::string& name) {
  return filters.empty() ||
         std::any_of(filters.begin(), filters.end(), [&](const auto& filter) {
           return filter == name ||
                  fnmatch(filter.c_str(), name.c_str(), 0) == 0;
         });
}

std::string NewFolder(const Subject& subject) {
  if (!subject.writable()) return "";
  std::random_device entropy;
  return Join(subject.address,
              Cat(kFolderPrefix, absl::Hex(entropy(), absl::kZeroPad8),
                  absl::Hex(entropy(), absl::kZeroPad8)));
}

void RemoveFolder(Trial& trial, const Journal& journal) {
  const Host& host = trial.host();
  const absl::Status removed = host.RemoveTree({}, trial.folder());
  if (removed.ok() || absl::IsNotFound(host.Exists({}, trial.folder()))) {
    journal.Add(Note::kCleaned);
  }
}

bool WasCleaned(const Ending& ending) {
  return std::any_of(
      ending.notes.begin(), ending.notes.end(),
      [](const Note& note) { return note.kind == Note::kCleaned; });
}

class Run {
 public:
  Run(const CheckOptions& options, Processes& processes)
      : options_(options), processes_(processes) {}

  void Start(const PlannedCase& planned, Result& result) {
    const std::string folder = NewFolder(*planned.subject);
    processes_.Start(
        [&](const Journal& journal) {
          {
            Trial trial(options_, *planned.subject, folder, journal);
            const bool passed = trial.Attempt([&] {
              planned.definition.run(trial);
              if (!folder.empty()) RemoveFolder(trial, journal);
            });
            if (!passed) return;
          }
          journal.Add(Note::kPassed);
        },
        [this, &planned, &result, folder](const Ending& ending) {
          Judge(ending, planned.definition.rule, result);
          if (!folder.empty() && !WasCleaned(ending)) {
            CleanUp(*planned.subject, folder);
          }
        });
  }

  const std::vector<std::string>& left_behind() const { return left_behind_; }

 private:
  void CleanUp(const Subject& subject, const std::string& folder) {
    processes_.Start(
        [&](const Journal& journal) {
          Trial trial(options_, subject, folder, journal);
          trial.DoWithoutValidation();
          trial.Attempt([&] { RemoveFolder(trial, journal); });
        },
        [this, folder](const Ending& ending) {
          if (!WasCleaned(ending)) left_behind_.push_back(folder);
        });
  }

  const CheckOptions& options_;
  Processes& processes_;
  std::vector<std::string> left_behind_;
};

}  // namespace

std::vector<PlannedCase> Plan(const CheckOptions& options,
                              const std::vector<Subject>& subjects) {
  std::vector<PlannedCase> plan;
  for (const Subject& subject : subjects) {
    for (Case& definition : CasesOf(subject, options)) {
      std::string name = Cat(subject.label, "/", definition.name);
      if (Chosen(options.filters, name) ||
          Chosen(options.filters, definition.name)) {
        plan.push_back({&subject, std::move(name), std::move(definition)});
      }
    }
  }
  return plan;
}

std::vector<Result> RunCases(const CheckOptions& options,
                             const std::vector<PlannedCase>& plan,
                             Processes& processes) {
  // Cases spend much of their time waiting on a disk or a network.
  const Allowance allowance = Allowance::Now();
  const int64_t wanted = std::clamp<int64_t>(2 * allowance.processors, 4, 16);
  constexpr int64_t kTasksOfCase = 32;  // Some race many threads.
  const size_t jobs =
      options.jobs > 0 ? options.jobs
                       : std::clamp<int64_t>(
                             allowance.spare_tasks / kTasksOfCase, 1, wanted);
  const bool show_progress = isatty(STDERR_FILENO) != 0;
  Run run(options, processes);
  std::vector<Result> results;
  results.reserve(plan.size());  // The running cases refer to its elements.
  for (const PlannedCase& planned : plan) {
    processes.Wait(jobs - 1);
    if (processes.interruption()) break;
    Result& result = results.emplace_back(Result{
        planned.subject->label, planned.name, planned.definition.sentence});
    if (planned.definition.skip.empty()) {
      run.Start(planned, result);
    } else {
      result.outcome = Outcome::kSkip;
      result.skip_reason = planned.definition.skip;
    }
    if (show_progress) {
      std::fprintf(stderr, "\rcase %zu of %zu", results.size(), plan.size());
    }
  }
  processes.Wait();
  if (show_progress) std::fputs("\r\033[K", stderr);
  for (const std::string& folder : run.left_behind()) {
    std::fprintf(stderr, "mortise check: the plugin could not remove %s\n",
                 Printable(BlankUri(folder)).c_str());
  }
  return results;
}

}  // namespace mortise::conformance
