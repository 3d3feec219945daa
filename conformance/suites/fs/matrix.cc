// Every operation on every kind of path.

#include "suites/fs/model.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

struct PathKind {
  const char* name;
  const char* path;
  const char* phrase;
  uint64_t needs = 0;
};

constexpr PathKind kMissing{"missing", "ful", "a missing path"};
constexpr PathKind kNoParent{"missing-parent", "absent/new",
                             "a path whose parent is missing"};
constexpr PathKind kFile{"file", "file", "a file"};
constexpr PathKind kEmptyFolder{"empty-directory", "hollow",
                                "an empty directory", MORTISE_FS_DIRECTORIES};
constexpr PathKind kFullFolder{"full-directory", "full",
                               "a directory that is not empty"};
constexpr PathKind kUnderFile{"under-file", "file/new", "a path under a file"};
constexpr PathKind kFileSlash{"file-with-slash", "file/",
                              "a file's path with a trailing slash"};

constexpr PathKind kPaths[] = {
    kMissing,
    kNoParent,
    kFile,
    {"empty-file", "file.0", "an empty file"},
    {"nested-file", "full/sub/deep", "a file two directories down"},
    kEmptyFolder,
    kFullFolder,
    kUnderFile,
    {"deep-under-file", "file/sub/new", "a path two levels under a file"},
    kFileSlash,
    {"directory-with-slash", "full/",
     "a directory's path with a trailing slash"},
    {"missing-with-slash", "ful/", "a missing path with a trailing slash"},
};

constexpr PathKind kSources[] = {kMissing,    kFile,      kEmptyFolder,
                                 kFullFolder, kUnderFile, kFileSlash};

// An empty path, or one that starts with a slash, continues the source's.
constexpr PathKind kTargets[] = {
    {"missing", "other/new", "a new name"},
    kNoParent,
    {"file", "other/file", "another file"},
    {"empty-directory", "other/hollow", "an empty directory",
     MORTISE_FS_DIRECTORIES},
    {"full-directory", "other", "a directory that is not empty"},
    {"under-file", "other/file/new", "a path under a file"},
    {"itself", "", "itself"},
    {"inside-itself", "/inner", "a path inside itself"},
};

// Some names are prefixes of others, to catch a store that matches by prefix.
Tree Fixture(const StoreSuite& suite, bool with_targets) {
  Tree tree = {{"file", "the file"}, {"file.0", ""}, {"full/sub/deep", "deep"}};
  if (with_targets) tree["other/file"] = "another, longer file";
  if (suite.claims(MORTISE_FS_DIRECTORIES)) {
    tree["hollow"] = kDirectory;
    if (with_targets) tree["other/hollow"] = kDirectory;
  }
  return suite.claims(MORTISE_FS_REAL_DIRECTORIES) ? WithAncestors(tree) : tree;
}

void AddCell(StoreSuite& suite, const Step& step, const std::string& name,
             const std::string& phrase, uint64_t needs) {
  const Verb& verb = *step.verb;
  const Tree fixture = Fixture(suite, verb.takes_target());
  const Prediction prediction =
      Predict(fixture, step, suite.claims(MORTISE_FS_REAL_DIRECTORIES));
  const bool changes = prediction.may_succeed && prediction.after != fixture;
  suite.Add(Cat(verb.name, "/", name), verb.rule,
            MORTISE_FS_WRITE | verb.needs | needs,
            Cat(verb.name, " of ", phrase, " gives ", prediction.Text(),
                ", and changes nothing", changes ? " else." : "."),
            [step, fixture](Store& store) {
              Tree tree = fixture;
              store.Create(tree);
              CheckStep(store, step, tree);
            });
}

void AddPairs(StoreSuite& suite, const Verb& verb, const PathKind& source) {
  const std::string from = source.path;
  const bool plain = from == kFile.path;
  const bool movable =
      plain || (verb.action == Action::kRename &&
                (from == kEmptyFolder.path || from == kFullFolder.path));
  if (verb.mode != 0 && !movable) return;
  for (const PathKind& target : kTargets) {
    std::string to = target.path;
    // With a source that is refused anyway, most targets add nothing.
    if (!movable && !to.empty() && to != "other/new" && to != "other/file") {
      continue;
    }
    if (to.empty() || to.starts_with('/')) to.insert(0, from);
    AddCell(suite, {&verb, from, to}, Cat(source.name, "-to-", target.name),
            Cat(source.phrase, " to ", target.phrase),
            source.needs | target.needs);
  }
}

}  // namespace

void AddMatrixCases(StoreSuite& suite) {
  for (const Verb& verb : Verbs()) {
    if (verb.takes_target()) {
      for (const PathKind& source : kSources) AddPairs(suite, verb, source);
      continue;
    }
    for (const PathKind& kind : kPaths) {
      AddCell(suite, {&verb, kind.path, "", "new"}, kind.name, kind.phrase,
              kind.needs);
    }
  }
}

}  // namespace mortise::conformance
