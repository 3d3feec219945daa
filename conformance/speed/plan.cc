#include "speed/plan.h"

#include <algorithm>

#include "base/capabilities.h"
#include "speed/timings.h"

namespace mortise::conformance {
namespace {

std::string ReasonNotToTime(const StoreTiming& timing, const Subject& store,
                            const CheckOptions& options) {
  if (!store.writable()) {
    const std::string reason = store.capabilities & MORTISE_FS_WRITE
                                   ? "does not claim directories"
                                   : "does not claim write";
    if (timing.needs & MORTISE_FS_WRITE) return reason;
    if (options.expect.empty()) return reason + ", and there is no --expect";
  }
  const std::vector<std::string> lacking =
      CapabilityNames(timing.needs & ~store.capabilities);
  return lacking.empty() ? "" : Cat("does not claim ", lacking.front());
}

std::vector<Case> StoreTimings(const Subject& store,
                               const CheckOptions& options) {
  std::vector<Case> cases;
  for (const auto some : {ThroughputTimings, LatencyTimings}) {
    for (const StoreTiming& timing : some()) {
      cases.push_back({timing.name, timing.rule, timing.sentence,
                       [timing](Trial& trial) {
                         TimedStore timed(trial);
                         Measurement measured = timing.measure(timed);
                         measured.name = timing.name;
                         NoteMeasured(trial.journal(), measured);
                       },
                       ReasonNotToTime(timing, store, options)});
    }
  }
  return cases;
}

std::vector<Case> TimingsOf(const Subject& subject,
                            const CheckOptions& options) {
  switch (subject.type) {
    case Subject::kStore:
      return StoreTimings(subject, options);
    case Subject::kDevice:
      return KernelTimings(subject);
    case Subject::kComposite:
      return {{"op", Rule::kReturns, "Times the device's kernels.", nullptr,
               "a composite device has no kernels of its own"}};
    case Subject::kLibrary:
      break;
  }
  return {};
}

}  // namespace

std::vector<PlannedCase> PlanSpeed(const CheckOptions& options,
                                   const std::vector<Subject>& subjects,
                                   const std::vector<PlannedCase>& cases) {
  if (!options.speed) return {};
  std::vector<PlannedCase> matching;
  std::vector<PlannedCase> of_checked_subjects;
  for (const Subject& subject : subjects) {
    const bool checked =
        std::ranges::count(cases, &subject, &PlannedCase::subject) > 0;
    for (Case& timing : TimingsOf(subject, options)) {
      const std::string bare = timing.name;
      timing.name = Cat("speed/", bare);
      const PlannedCase planned{&subject, Cat(subject.label, "/", timing.name),
                                timing};
      const std::string names[] = {planned.name, timing.name, bare,
                                   Cat(subject.label, "/", bare)};
      if (std::ranges::any_of(names, [&](const std::string& name) {
            return Chosen(options.filters, name);
          })) {
        matching.push_back(planned);
      }
      if (checked) of_checked_subjects.push_back(planned);
    }
  }
  return matching.empty() ? of_checked_subjects : matching;
}

std::vector<Result> RunSpeed(CheckOptions options,
                             const std::vector<PlannedCase>& plan,
                             Processes& processes) {
  if (plan.empty()) return {};
  options.jobs = 1;
  return RunCases(options, plan, processes);
}

}  // namespace mortise::conformance
