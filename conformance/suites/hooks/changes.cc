#include "suites/hooks/changes.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "suites/fs/suite.h"

namespace mortise::conformance::hooks {
namespace {

// Small, so that replacing or removing it makes no room in a full store.
constexpr char kOld[] = "the old content";

std::string ContentFor(std::string_view name, size_t size) {
  return Pattern(size, std::hash<std::string_view>()(name));
}

std::string DescribeTree(const Tree& tree) {
  if (tree.empty()) return "nothing there";
  return absl::StrJoin(tree, ", ", [](std::string* text, const auto& entry) {
    *text += Cat(Quote(entry.first), entry.second ? " holding " : "",
                 entry.second ? DescribeBytes(*entry.second) : "");
  });
}

// Says so if two trees that differ have the same description.
std::string DescribeUnlike(const Tree& found, const Tree& expected) {
  const std::string text = DescribeTree(found);
  return text == DescribeTree(expected) ? text + ", but other ones" : text;
}

}  // namespace

void Changes::Add(uint64_t needs, Change change) {
  if (!store_.claims(needs)) return;
  store_.Path("");  // Makes the folder.
  store_.Create(change.before);
  changes_.push_back(std::move(change));
}

void Changes::AddNewFile() {
  const std::string name = Cat(kProbeName, "-new");
  const std::string content = ContentFor(name, kTooMuch);
  Add(0, {"writing a new file", kWrite, {}, {{name, content}}, [=, this] {
            return store_.TryWrite(name, content).status();
          }});
}

void Changes::AddWriters() {
  const auto add = [&](uint64_t needs, const char* step, const char* name,
                       int64_t mode, size_t size, bool exists) {
    const std::string content = ContentFor(name, size);
    const bool appends = mode == MORTISE_WRITE_APPEND;
    Add(needs, {step,
                appends ? kAppend : kWrite,
                exists ? Tree{{name, kOld}} : Tree(),
                {{name, appends ? kOld + content : content}},
                [=, this] {
                  return store_.TryWrite(name, content, {mode}).status();
                }});
  };
  constexpr int64_t kReplace = MORTISE_WRITE_REPLACE;
  add(0, "writing a small file", "small", kReplace, 5000, false);
  add(0, "writing a large file", "large", kReplace, kBeyondBuffers, false);
  add(0, "replacing a file", "replaced", kReplace, kTooMuch, true);
  add(0, "replacing a file by a small one", "shrunk", kReplace, 5000, true);
  add(MORTISE_FS_CREATE_ONLY, "writing with create-only", "only",
      MORTISE_WRITE_CREATE_ONLY, kTooMuch, false);
  add(MORTISE_FS_APPEND, "appending", "log", MORTISE_WRITE_APPEND, kTooMuch,
      true);
  const std::string synced = ContentFor("synced", kTooMuch);
  Add(MORTISE_FS_SYNC,
      {"sync", kWrite, {{"synced", kOld}}, {{"synced", synced}}, [=, this] {
         const auto writer = store_.TryBegin("synced", synced);
         return writer.ok() ? (*writer)->Sync({}) : writer.status();
       }});
}

void Changes::AddOpenWriters(size_t early, std::string_view prefix) {
  const auto add = [&](uint64_t needs, const char* step, const char* suffix,
                       int64_t mode, size_t late) {
    if (!store_.claims(needs)) return;
    const std::string name = Cat(prefix, "-", suffix);
    const std::string content = ContentFor(name, early + late);
    const bool appends = mode == MORTISE_WRITE_APPEND;
    Add(needs, {Cat(step, " after ", early, " bytes"),
                appends ? kAppend : kWrite,
                {{name, kOld}},
                {{name, appends ? kOld + content : content}},
                nullptr});
    const std::shared_ptr<Writer> writer =
        store_.Begin(name, content.substr(0, early), {mode});
    changes_.back().make = [writer, rest = content.substr(early)] {
      if (!rest.empty()) MORTISE_RETURN_IF_ERROR(writer->Write({}, rest));
      return writer->Commit({}).status();
    };
  };
  add(0, "committing an open writer", "committed", MORTISE_WRITE_REPLACE, 0);
  add(0, "going on with an open writer", "continued", MORTISE_WRITE_REPLACE,
      kTooMuch);
  add(MORTISE_FS_APPEND, "going on with an append", "appended",
      MORTISE_WRITE_APPEND, kTooMuch);
}

void Changes::AddOthers() {
  FileSystem* const fs = &store_.fs();
  const auto path = [this](const char* name) { return store_.Path(name); };
  const std::string source = ContentFor("source", kTooMuch);
  if (store_.claims(MORTISE_FS_COPY)) store_.Write("source", source);
  Add(MORTISE_FS_COPY,
      {"copy", kWrite, {{"copy", kOld}}, {{"copy", source}}, [=] {
         return fs->Copy({}, path("source"), path("copy"), 0);
       }});
  Add(MORTISE_FS_RENAME,
      {"rename", kRename, {{"from", kOld}}, {{"to", kOld}}, [=] {
         return fs->Rename({}, path("from"), path("to"), 0);
       }});
  Add(MORTISE_FS_REMOVE, {"remove_file", kOther, {{"one", kOld}}, {}, [=] {
                            return fs->RemoveFile({}, path("one"));
                          }});
  Add(MORTISE_FS_REMOVE_MANY,
      {"remove_files", kOther, {{"many", kOld}}, {}, [=] {
         const std::string whole = path("many");
         const std::string_view view = whole;
         mortise_code code = MORTISE_OK;
         return fs->RemoveFiles({}, {&view, 1}, {&code, 1});
       }});
  Add(MORTISE_FS_DIRECTORIES,
      {"make_directory", kOther, {}, {{"made", kDirectory}}, [=] {
         return fs->MakeDirectory({}, path("made"));
       }});
  Add(MORTISE_FS_DIRECTORIES,
      {"remove_directory", kOther, {{"empty", kDirectory}}, {}, [=] {
         return fs->RemoveDirectory({}, path("empty"));
       }});
}

bool Changes::Make() {
  Concurrently(static_cast<int>(changes_.size()),
               [&](int i) { changes_[i].status = changes_[i].make(); });
  for (Change& change : changes_) change.make = nullptr;
  return std::ranges::any_of(
      changes_, [](const Change& change) { return !change.status.ok(); });
}

Tree Changes::Look(const Change& change) const {
  Tree names = change.before;
  names.insert(change.after.begin(), change.after.end());
  Tree found;
  for (const auto& entry : names) {
    const std::string& name = entry.first;
    const auto info = store_.fs().Stat({}, store_.Path(name), 0);
    if (absl::IsNotFound(info.status())) continue;
    const std::string step = Cat(Quote(name), " once the store is restored");
    Must(info.status(), "stat of " + step, Rule::kRecovers);
    found[name] = kDirectory;
    if (info->kind == Kind::kDirectory) continue;
    found[name] =
        Must(store_.TryRead(name), "reading " + step, Rule::kRecovers);
  }
  return found;
}

bool Changes::MayLeave(const Change& failed, const Tree& found) const {
  if (found == failed.before) return true;
  if (found == failed.after &&
      ReasonOf(failed.status) == MORTISE_REASON_OUTCOME_UNKNOWN) {
    return true;
  }
  switch (failed.type) {
    case kWrite:
      return !store_.claims(MORTISE_FS_ATOMIC_COMMIT);
    case kAppend: {
      // The new bytes may appear gradually, so some of them may have.
      const std::string now =
          found.empty() ? "" : found.begin()->second.value_or("");
      return now.starts_with(kOld) &&
             (!store_.claims(MORTISE_FS_ATOMIC_COMMIT) ||
              failed.after.begin()->second.value_or("").starts_with(now));
    }
    case kRename:
      // A store that renames by copying may have come half of the way.
      return std::ranges::any_of(
          found, [](const auto& entry) { return entry.second == kOld; });
    case kOther:
      break;
  }
  return false;
}

void Changes::Judge(std::string_view when) const {
  for (const Change& change : changes_) {
    const std::string step = Cat(change.step, " ", when);
    ExpectTrueError(change.status, step);
    const Tree found = Look(change);
    if (change.status.ok()) {
      Expect(found == change.after, step,
             Cat("an error, or ", DescribeTree(change.after)),
             Cat("OK, and ", DescribeUnlike(found, change.after)),
             Rule::kNoFalseSuccess);
    } else {
      Expect(MayLeave(change, found), step,
             Cat("after an error, still ", DescribeTree(change.before)),
             Cat(DescribeUnlike(found, change.before), ", after ",
                 Describe(change.status)),
             change.type == kWrite    ? Rule::kAtomicCommit
             : change.type == kAppend ? Rule::kAppend
                                      : Rule::kNoSideEffects);
    }
  }
}

void Changes::ExpectAllMade(std::string_view when) const {
  for (const Change& change : changes_) {
    Must(change.status, Cat(change.step, " ", when), Rule::kRecovers);
  }
  Judge(when);
}

void Changes::ExpectNoDraft(std::string_view when) const {
  if (!store_.claims(MORTISE_FS_ATOMIC_COMMIT | MORTISE_FS_LIST)) return;
  for (const Entry& entry :
       Must(store_.TryList(""), "listing", Rule::kRecovers)) {
    const auto concerns = [&](const Change& change) {
      return change.before.contains(entry.name) ||
             change.after.contains(entry.name);
    };
    Expect(entry.name == kProbeName || entry.name == "source" ||
               std::ranges::any_of(changes_, concerns),
           Cat("the folder, after writers have failed ", when),
           "no trace of them", Quote(entry.name), Rule::kAbandon);
  }
}

}  // namespace mortise::conformance::hooks
