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

// One step of the matrix.
struct Cell {
  Step step;
  std::string name;
  std::string phrase;
  uint64_t needs;
};

void AddPairs(const Verb& verb, const PathKind& source,
              std::vector<Cell>& cells) {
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
    cells.push_back({{&verb, from, to},
                     Cat(source.name, "-to-", target.name),
                     Cat(source.phrase, " to ", target.phrase),
                     source.needs | target.needs});
  }
}

std::vector<Cell> CellsOf(const Verb& verb) {
  std::vector<Cell> cells;
  if (verb.takes_target()) {
    for (const PathKind& source : kSources) AddPairs(verb, source, cells);
    return cells;
  }
  for (const PathKind& kind : kPaths) {
    cells.push_back(
        {{&verb, kind.path, "", "new"}, kind.name, kind.phrase, kind.needs});
  }
  return cells;
}

void AddCell(StoreSuite& suite, const Cell& cell, const Tree& fixture) {
  const Verb& verb = *cell.step.verb;
  const Prediction prediction =
      Predict(fixture, cell.step, suite.capabilities());
  const bool changes = prediction.may_succeed && prediction.after != fixture;
  suite.Add(Cat(verb.name, "/", cell.name), verb.rule,
            MORTISE_FS_WRITE | verb.needs | cell.needs,
            Cat(verb.name, " of ", cell.phrase, " gives ", prediction.Text(),
                ", and changes nothing", changes ? " else." : "."),
            [step = cell.step, fixture](Store& store) {
              Tree tree = fixture;
              store.Create(tree);
              CheckStep(store, step, tree);
            });
}

// Takes each step on the fixture. Most are refused, and those share one folder
// and one look at it.
void CheckRow(Store& store, const std::vector<Cell>& cells,
              const Tree& fixture) {
  std::vector<Step> changing;
  store.Create(fixture);
  for (const Cell& cell : cells) {
    const Step& step = cell.step;
    const Prediction prediction = Predict(fixture, step, store.capabilities());
    if (!store.claims(cell.needs) || prediction.clash) continue;
    if (prediction.may_succeed && prediction.after != fixture) {
      changing.push_back(step);
      continue;
    }
    SkipIfUnreachable(PerformAsPredicted(store, step, fixture, prediction));
  }
  store.ExpectTree(fixture, "the steps that should leave every name as it was",
                   {}, Rule::kNoSideEffects);
  // These build on each other, and the model follows them.
  Tree tree = fixture;
  for (const Step& step : changing) {
    if (Predict(tree, step, store.capabilities()).clash) continue;
    CheckStep(store, step, tree);
  }
}

}  // namespace

void AddMatrixCases(StoreSuite& suite) {
  // The verbs that need one of these get one case for all their paths, which
  // takes a small part of the requests that a case for each would.
  constexpr uint64_t kCheckedAsRow = MORTISE_FS_ATTRIBUTES |
                                     MORTISE_FS_SET_ATTRIBUTES |
                                     MORTISE_FS_DIRECTORY_ATTRIBUTES |
                                     MORTISE_FS_LINKS | MORTISE_FS_COPY_BETWEEN;
  for (const Verb& verb : Verbs()) {
    const Tree fixture = Fixture(suite, verb.takes_target());
    const std::vector<Cell> cells = CellsOf(verb);
    if (verb.needs & kCheckedAsRow) {
      suite.Add(
          Cat(verb.name, "/every-path"), verb.rule,
          MORTISE_FS_WRITE | verb.needs,
          Cat(verb.name,
              " on every kind of path gives the code of the "
              "contract, and changes only what it names."),
          [cells, fixture](Store& store) { CheckRow(store, cells, fixture); });
      continue;
    }
    for (const Cell& cell : cells) AddCell(suite, cell, fixture);
  }
}

}  // namespace mortise::conformance
