// [attributes-at-creation] and [initial-mode]: what a file or a directory has
// in its first moment.

#include <sys/stat.h>

#include <atomic>

#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

constexpr uint32_t kPrivateFile = 0600;
constexpr uint32_t kPrivateDirectory = 0700;

// A store may show a file under the name of a writer, or under a temporary one.
void ExpectAllPrivate(Store& store, std::string_view when) {
  std::vector<Entry> entries = {{"file", {}}};
  if (store.claims(MORTISE_FS_LIST)) {
    entries = store.TryList("").value_or(entries);
  }
  for (const Entry& entry : entries) {
    const auto info =
        store.fs().Stat({}, store.Path(entry.name), MORTISE_FILE_MODE);
    if (!info.ok() || info->kind != Kind::kFile) continue;
    ExpectModeWithin(AttributesOf(*info), kPrivateFile,
                     Cat("of ", Quote(entry.name), " ", when));
  }
}

void PrivateWhileWritten(Store& store) {
  for (const FileAttributes& given :
       {FileAttributes{.mode = kPrivateFile},
        FileAttributes{.initial_mode = kPrivateFile}}) {
    store.StartAfresh();
    const auto writer =
        store.Begin("file", Pattern(100'000), {.attributes = given});
    ExpectAllPrivate(store, "while it is written");
    if (store.claims(MORTISE_FS_SYNC)) {
      Must(writer->Sync({}), "sync", Rule::kSync);
      ExpectAllPrivate(store, "after a sync");
    }
    Must(writer->Commit({}), "commit", Rule::kCommit);
    ExpectAllPrivate(store, "after its commit");
  }
}

void TimeIsThatOfCommittedFile(Store& store) {
  const FileAttributes given = SampleAttributes(store, 0);
  const auto writer = store.Begin("file", "one", {.attributes = given});
  Must(writer->Sync({}), "sync", Rule::kSync);
  Must(writer->Write({}, " two"), "write", Rule::kCommit);
  Must(writer->Commit({}), "commit", Rule::kCommit);
  ExpectAttributes(store.Attributes("file"), given,
                   "after a sync and a commit");
}

// Makes one name after another, while a second thread looks for the next. What
// that thread finds is passed to `expect`.
void WatchCreation(Store& store,
                   absl::FunctionRef<void(const std::string& name)> make,
                   absl::FunctionRef<void(const FileAttributes&)> expect) {
  constexpr int kNames = 12;
  store.Path("");
  store.fs();
  std::atomic<int> current = 0;
  const auto look = [&] {
    const auto info = store.fs().Stat({}, store.Path(Cat(current.load())),
                                      MORTISE_FILE_ALL_ATTRIBUTES);
    if (info.ok()) expect(AttributesOf(*info));
  };
  WhileRepeating(1, look, [&] {
    for (int i = 0; i < kNames; ++i) {
      current = i;
      make(Cat(i));
    }
  });
  look();
}

void FileAppearsWithAttributes(Store& store) {
  SkipIfNothingIsKept(store);
  const FileAttributes given = SampleAttributes(store, 0);
  WatchCreation(
      store,
      [&](const std::string& name) {
        store.Write(name, "content", {.attributes = given});
      },
      [&](const FileAttributes& seen) {
        ExpectAttributes(seen, given, "of a file that has just appeared");
      });
}

// Only the mode is watched. A local disk cannot make a directory and give it a
// time in one step.
void DirectoryAppearsPrivate(Store& store) {
  WatchCreation(
      store,
      [&](const std::string& name) {
        Must(store.fs().MakeDirectoryWith({}, store.Path(name),
                                          {.mode = kPrivateDirectory}),
             "make_directory_with");
      },
      [&](const FileAttributes& seen) {
        ExpectModeWithin(seen, kPrivateDirectory,
                         "of a directory that has just appeared");
      });
}

void InitialModeOfFile(Store& store) {
  store.Write("file", "content",
              {.attributes = {.initial_mode = kPrivateFile}});
  ExpectModeWithin(store.Attributes("file"), kPrivateFile, "of a new file");

  store.Write("both", "content",
              {.attributes = {.mode = 0664, .initial_mode = kPrivateFile}});
  ExpectAttributes(store.Attributes("both"), {.mode = 0664},
                   "of a file that was given a mode as well");

  store.Write("both", "again", {.attributes = {.initial_mode = 0400}});
  const FileAttributes replaced = store.Attributes("both");
  if (replaced.mode != 0664)
    ExpectModeWithin(replaced, 0400, "of a replaced file");
}

void InitialModeOfDirectory(Store& store) {
  Must(store.fs().MakeDirectoryWith({}, store.Path("dir"),
                                    {.initial_mode = kPrivateDirectory}),
       "make_directory_with");
  ExpectModeWithin(store.Attributes("dir"), kPrivateDirectory,
                   "of a new directory");
}

}  // namespace

void AddAttributesAtCreationCases(StoreSuite& suite) {
  const auto add = [&](const char* name, Rule rule, uint64_t needs,
                       const char* sentence, void (*run)(Store&)) {
    suite.Add(name, rule, needs | MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES,
              sentence, [run](Store& store) {
                // A strict umask would make a careless local store look
                // private.
                umask(022);
                run(store);
              });
  };
  add("attributes-at-creation/while-written", Rule::kAttributesAtCreation,
      MORTISE_FS_KEEPS_MODE,
      "A private file is private while it is written, under any name.",
      PrivateWhileWritten);
  add("attributes-at-creation/after-sync", Rule::kAttributesAtCreation,
      MORTISE_FS_KEEPS_TIME | MORTISE_FS_SYNC,
      "A file that is written further after a sync ends with the time that it "
      "was given.",
      TimeIsThatOfCommittedFile);
  add("race/new-file-observed", Rule::kAttributesAtCreation,
      MORTISE_FS_ATOMIC_COMMIT,
      "A new file has its attributes as soon as another thread can see it.",
      FileAppearsWithAttributes);
  add("race/new-directory-observed", Rule::kAttributesAtCreation,
      MORTISE_FS_KEEPS_MODE | MORTISE_FS_DIRECTORY_ATTRIBUTES,
      "A private directory is private as soon as another thread can see it.",
      DirectoryAppearsPrivate);
  add("initial-mode/file", Rule::kInitialMode, MORTISE_FS_KEEPS_MODE,
      "A new file gets its initial mode or less, unless it is given a mode.",
      InitialModeOfFile);
  add("initial-mode/directory", Rule::kInitialMode,
      MORTISE_FS_KEEPS_MODE | MORTISE_FS_DIRECTORY_ATTRIBUTES,
      "A new directory gets its initial mode or less.", InitialModeOfDirectory);
}

}  // namespace mortise::conformance
