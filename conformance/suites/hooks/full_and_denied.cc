// A store that is full, or that denies access, until that is undone.

#include "suites/hooks/changes.h"
#include "suites/hooks/onlookers.h"
#include "suites/hooks/suite.h"

namespace mortise::conformance::hooks {
namespace {

constexpr char kRestored[] = "once the store is restored";

const char* While(Hook hook) {
  return hook == Hook::kFill ? "while the store is full"
                             : "while access is denied";
}

// Runs the hook, calls `meanwhile`, makes the changes, undoes the hook and
// judges the changes. Gives whether any of them failed.
bool Disturb(Stage& stage, Hook hook, Changes& changes,
             absl::FunctionRef<void()> meanwhile) {
  const Hook undoing = UndoingOf(hook).value_or(hook);
  stage.Run(hook);
  meanwhile();
  const bool refused = changes.Make();
  stage.Run(undoing);
  stage.AwaitRecovery(undoing);
  changes.Judge(While(hook));
  return refused;
}

[[noreturn]] void FailForNoEffect(Hook hook) {
  FailSetup(hook,
            hook == Hook::kFill ? "it leaves the store less than 1 MiB"
                                : "the store refuses the plugin's calls",
            "it had no effect: every call worked, and all was stored");
}

void ExpectChangesHonest(Stage& stage, Hook hook, Changes& changes) {
  changes.AddNewFile();
  if (!Disturb(stage, hook, changes, [] {})) FailForNoEffect(hook);
  // A writer that is denied access cannot remove its draft either.
  if (hook == Hook::kFill) changes.ExpectNoDraft(While(hook));
}

void WriteDisturbed(Stage& stage, Hook hook) {
  Changes changes(stage.store());
  changes.AddWriters();
  changes.AddOpenWriters(5000, "open");
  ExpectChangesHonest(stage, hook, changes);
}

void ChangeDisturbed(Stage& stage, Hook hook) {
  Changes changes(stage.store());
  changes.AddOthers();
  ExpectChangesHonest(stage, hook, changes);
}

// `look` gives the first error of its calls, and `look_again` runs afterwards.
// A full store may well be read, so one write shows that the hook has an
// effect.
void LookDisturbed(Stage& stage, Hook hook,
                   absl::FunctionRef<absl::Status()> look,
                   absl::FunctionRef<void()> look_again) {
  Changes changes(stage.store());
  if (stage.writable()) changes.AddNewFile();
  absl::Status looked;
  const bool refused = Disturb(stage, hook, changes, [&] { looked = look(); });
  if (!refused && looked.ok()) FailForNoEffect(hook);
  look_again();
  if (hook == Hook::kDeny && looked.ok()) {
    Skip("the hook deny refuses only writing");
  }
}

// Looks at a file that is there, with stat and with a new reader.
absl::Status LookAtFile(Store& store, const std::string& name,
                        const std::string& content, std::string_view when) {
  const std::string what = Cat(Quote(name), " ", when);
  const auto info = store.fs().Stat({}, store.Path(name), 0);
  ExpectTrueError(info.status(), "stat of " + what);
  if (info.ok()) {
    ExpectNumber(static_cast<int>(info->kind), MORTISE_KIND_FILE,
                 "the kind of " + what, Rule::kStat);
  }
  if (info.ok() && info->size != MORTISE_UNKNOWN_SIZE) {
    ExpectNumber(info->size, std::ssize(content), "the size of " + what,
                 Rule::kStat);
  }
  absl::Status status = info.status();
  auto reader = store.fs().OpenReader({}, store.Path(name), {});
  ExpectTrueError(reader.status(), "open_reader of " + what);
  status.Update(reader.status());
  if (!reader.ok()) return status;
  OpenFile file(*std::move(reader), name, content);
  status.Update(file.ReadWhole(when));
  return status;
}

void ReadDisturbed(Stage& stage, Hook hook) {
  Store& store = stage.store();
  const Tree files = ProvideFiles(stage);
  std::vector<OpenFile> open;
  for (const auto& [name, content] : files) {
    if (!content) continue;
    open.emplace_back(store.OpenReader(name), name, *content);
    Must(open.back().ReadPart(0, 100, "before the hook"), "read_at");
  }
  const auto look = [&](std::string_view when) {
    absl::Status status;
    for (const auto& [name, content] : files) {
      if (content) status.Update(LookAtFile(store, name, *content, when));
    }
    return status;
  };
  LookDisturbed(
      stage, hook,
      [&] {
        absl::Status status = look(While(hook));
        for (OpenFile& file : open) status.Update(file.ReadWhole(While(hook)));
        return status;
      },
      [&] {
        for (OpenFile& file : open) file.ReadWhole(kRestored).IgnoreError();
        Must(look(kRestored), Cat("reading ", kRestored), Rule::kRecovers);
      });
}

void ListDenied(Stage& stage) {
  const char* const when = While(Hook::kDeny);
  Store& store = stage.store();
  const Tree tree = ProvideEntries(stage);
  OpenListing during(store, tree);
  OpenListing across(store, tree);
  for (OpenListing* listing : {&during, &across}) {
    Must(listing->ReadBatch("before the hook"), "listing");
  }
  LookDisturbed(
      stage, Hook::kDeny,
      [&] {
        absl::Status status = during.ReadRest(when);
        status.Update(OpenListing(store, tree).ReadRest(when));
        return status;
      },
      [&] {
        during.ReadRest(kRestored).IgnoreError();
        across.ReadRest(kRestored).IgnoreError();
        Must(OpenListing(store, tree).ReadRest(kRestored),
             Cat("listing ", kRestored), Rule::kRecovers);
      });
}

}  // namespace

void AddFullAndDeniedCases(HookSuite& suite) {
  for (const Hook hook : {Hook::kFill, Hook::kDeny}) {
    const bool full = hook == Hook::kFill;
    const auto add = [&](const char* name, Rule rule, uint64_t needs,
                         const char* claim, void (*run)(Stage&, Hook)) {
      suite.Add(hook, Cat(full ? "full/" : "denied/", name), rule, needs,
                Cat(claim, " ", While(hook), ", and the instance recovers."),
                [=](Stage& stage) { run(stage, hook); });
    };
    add("write", Rule::kNoFalseSuccess, MORTISE_FS_WRITE,
        "No writer reports success for what is not stored, or loses old "
        "content "
        "that it must keep,",
        WriteDisturbed);
    add("other-changes", Rule::kNoFalseSuccess, MORTISE_FS_WRITE,
        "Copying, renaming, removing and making a directory either happen or "
        "give a true error",
        ChangeDisturbed);
    add("read", Rule::kNoFalseAbsence, full ? MORTISE_FS_WRITE : kNeedsSample,
        "No file seems missing or shorter", ReadDisturbed);
  }
  suite.Add(Hook::kDeny, "denied/list", Rule::kNoFalseEnd,
            kNeedsSample | MORTISE_FS_LIST,
            "No listing ends early or finds its folder missing while access is "
            "denied, and the instance recovers.",
            ListDenied);
}

}  // namespace mortise::conformance::hooks
