#include "runner/run.h"

#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "base/allowance.h"
#include "base/urls.h"
#include "mortise/host/uri.h"
#include "runner/scratch.h"
#include "suites/hooks/keeper.h"
#include "suites/outage/suite.h"

namespace mortise::conformance {
namespace {

std::vector<Case> CasesOf(const Subject& subject, const CheckOptions& options) {
  switch (subject.type) {
    case Subject::kLibrary:
      return LibraryCases();
    case Subject::kStore: {
      // These mostly wait, so they go first and overlap with the rest.
      std::vector<Case> cases = OutageCases(subject, options);
      std::ranges::move(StoreCases(subject, options),
                        std::back_inserter(cases));
      return cases;
    }
    case Subject::kDevice:
      return DeviceCases(subject, options);
    case Subject::kComposite:
      return CompositeCases();
  }
  return {};
}

std::string NewFolder(const Subject& subject) {
  if (!subject.writable()) return "";
  std::random_device entropy;
  return Join(subject.address,
              Cat(kFolderPrefix, absl::Hex(entropy(), absl::kZeroPad8),
                  absl::Hex(entropy(), absl::kZeroPad8)));
}

// Leaves the spare bucket as the check found it.
bool RestoreSpareBucket(Trial& trial) {
  const Subject& subject = trial.subject();
  const bool emptied = !RemoveFolder(trial.host(), trial.SpareFolder());
  if (subject.spare_existed || !(subject.capabilities & MORTISE_FS_BUCKETS)) {
    return emptied;
  }
  const absl::Status removed =
      trial.host().files().RemoveBucket({}, subject.spare_bucket);
  return removed.ok() || absl::IsNotFound(removed);
}

// Removes all that a case may have made, and notes whether that worked. Gives
// the reason if the case's own folder stays.
std::optional<Breach> RemoveWork(const Case& definition, Trial& trial,
                                 const Journal& journal) {
  std::optional<Breach> leftover = RemoveFolder(trial.host(), trial.folder());
  bool removed = !leftover;
  if (definition.uses_spare_bucket) removed &= RestoreSpareBucket(trial);
  if (removed) journal.Add(Note::kCleaned);
  return leftover;
}

bool WasCleaned(const Ending& ending) {
  return std::any_of(
      ending.notes.begin(), ending.notes.end(),
      [](const Note& note) { return note.kind == Note::kCleaned; });
}

// Starts the process of each case. If a case does not remove what it made, as
// after a failure or a crash, another process does.
class Run {
 public:
  Run(const CheckOptions& options, Processes& processes)
      : options_(options), processes_(processes) {}

  void Start(const PlannedCase& planned, Result& result) {
    const std::string folder = NewFolder(*planned.subject);
    hooks::Keeper* const keeper = planned.definition.keeper.get();
    if (keeper) keeper->Begin();
    processes_.Start(
        [&](const Journal& journal) {
          {
            Trial trial(options_, *planned.subject, folder, journal);
            const bool passed = trial.Attempt([&] {
              planned.definition.run(trial);
              if (folder.empty()) return;
              const auto leftover =
                  RemoveWork(planned.definition, trial, journal);
              if (leftover && FirstRemovalCounts(*planned.subject)) {
                trial.Record(*leftover);
              }
            });
            if (!passed) return;
          }
          journal.Add(Note::kPassed);
        },
        [this, &planned, &result, folder, keeper](const Ending& ending) {
          Judge(ending, planned.definition.rule, result);
          if (keeper) keeper->End(result);
          if (!folder.empty() && !WasCleaned(ending)) {
            CleanUp(planned, folder, result);
          }
        });
  }

  const std::vector<std::string>& left_behind() const { return left_behind_; }

 private:
  void CleanUp(const PlannedCase& planned, const std::string& folder,
               Result& result) {
    processes_.Start(
        [&](const Journal& journal) {
          Trial trial(options_, *planned.subject, folder, journal);
          trial.DoWithoutValidation();
          trial.Attempt([&] {
            const auto leftover =
                RemoveWork(planned.definition, trial, journal);
            if (leftover) trial.Record(*leftover);
          });
          journal.Add(Note::kPassed);
        },
        [this, &planned, &result, folder](const Ending& ending) {
          if (WasCleaned(ending)) return;
          BlameForLeftover(*planned.subject, folder, ending, result);
          left_behind_.push_back(BlankUri(folder));
          if (planned.definition.uses_spare_bucket) {
            left_behind_.back() +=
                Cat(", or could not leave ",
                    BlankUri(planned.subject->spare_bucket), " as it was");
          }
        });
  }

  const CheckOptions& options_;
  Processes& processes_;
  std::vector<std::string> left_behind_;
};

}  // namespace

bool Chosen(const std::vector<std::string>& filters, const std::string& name) {
  return filters.empty() ||
         std::any_of(filters.begin(), filters.end(), [&](const auto& filter) {
           return filter == name ||
                  fnmatch(filter.c_str(), name.c_str(), 0) == 0;
         });
}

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
    const Case& definition = planned.definition;
    const bool waits_for_all =
        definition.keeper ||
        (definition.uses_spare_bucket && definition.skip.empty());
    processes.Wait(waits_for_all ? 0 : jobs - 1);
    if (processes.interruption()) break;
    Result& result = results.emplace_back(
        Result{planned.subject->label, planned.name, definition.sentence});
    if (definition.skip.empty()) {
      run.Start(planned, result);
      if (definition.keeper) processes.Wait();
    } else {
      result.outcome = Outcome::kSkip;
      result.skip_reason = definition.skip;
    }
    if (show_progress) {
      std::fprintf(stderr, "\rcase %zu of %zu", results.size(), plan.size());
    }
  }
  processes.Wait();
  if (show_progress) std::fputs("\r\033[K", stderr);
  for (const std::string& folder : run.left_behind()) {
    std::fprintf(stderr, "mortise check: the plugin could not remove %s\n",
                 Printable(folder).c_str());
  }
  return results;
}

}  // namespace mortise::conformance
