#include "runner/scratch.h"

#include <thread>

#include "base/urls.h"

namespace mortise::conformance {
namespace {

// Quote() would leave out the middle of a long name.
std::string StepOfRemoving(const std::string& folder) {
  return Cat("removing the scratch folder ", BlankUri(folder));
}

// What is left in the folder shows which operation has failed.
Rule RuleOfFailedRemoval(const Host& host, const std::string& folder) {
  bool holds_file = false;
  const absl::Status listed = host.Walk({}, folder, [&](const Entry& entry) {
    holds_file |= entry.info.kind != Kind::kDirectory;
    return absl::OkStatus();
  });
  if (!listed.ok()) return Rule::kListing;
  return holds_file ? Rule::kRemove : Rule::kDirectories;
}

bool ClaimsRemoval(const Subject& subject) {
  constexpr uint64_t kNeeded =
      MORTISE_FS_LIST | MORTISE_FS_REMOVE | MORTISE_FS_DIRECTORIES;
  return (subject.capabilities & kNeeded) == kNeeded;
}

}  // namespace

std::optional<Breach> RemoveFolder(const Host& host,
                                   const std::string& folder) {
  // A request of a process that was killed, or cut off, may reach the store
  // only now, and make a file behind the removal.
  absl::Status removed;
  absl::Status found;
  for (const int pause_ms : {0, 200, 1000}) {
    std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    removed = host.RemoveTree({}, folder);
    found = host.Exists({}, folder);
    if (absl::IsNotFound(found)) return std::nullopt;
  }
  Breach breach{Rule::kNoFalseSuccess, StepOfRemoving(folder), "it is gone",
                "every call gave OK, but the folder is still there"};
  if (!removed.ok()) {
    breach.rule = RuleOfFailedRemoval(host, folder);
    breach.actual = Describe(removed);
  } else if (!found.ok()) {
    breach.rule = Rule::kPathCodes;
    breach.actual = Cat("stat of it then gave ", Describe(found));
  }
  return breach;
}

bool FirstRemovalCounts(const Subject& subject) {
  return ClaimsRemoval(subject) && !(subject.capabilities & MORTISE_FS_SHARED);
}

void BlameForLeftover(const Subject& subject, const std::string& folder,
                      const Ending& removal, Result& result) {
  if (result.bad() || !ClaimsRemoval(subject)) return;
  Result judged;
  Judge(removal, Rule::kRemove, judged);
  // The folder has gone, and it is the spare bucket that was not restored.
  if (!judged.bad()) return;
  result.outcome = judged.outcome;
  result.skip_reason.clear();
  result.breach = judged.breach;
  result.breach.step = StepOfRemoving(folder);
  result.output = judged.output;
}

}  // namespace mortise::conformance
