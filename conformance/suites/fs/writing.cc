// Writers: sizes, modes, and when what they write shows.

#include <algorithm>

#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

void RoundTrip(Store& store, size_t size) {
  const std::string content = Pattern(size, size);
  store.Write("file", content);
  store.ExpectTree({{"file", content}}, "commit");
}

void UnevenPieces(Store& store) {
  const std::string content = Pattern(1'300'000);
  const auto writer = store.Begin("file", "");
  std::string_view rest = content;
  for (size_t i = 0; !rest.empty(); ++i) {
    static constexpr size_t kSizes[] = {1, 0, 4095, 70'000, 2, 300'001, 13};
    const std::string_view piece =
        rest.substr(0, kSizes[i % std::size(kSizes)]);
    Must(writer->Write({}, piece), Cat("write of ", piece.size(), " bytes"));
    rest.remove_prefix(piece.size());
  }
  Must(writer->Commit({}), "commit");
  store.ExpectTree({{"file", content}}, "commit");
}

void WrongHints(Store& store) {
  const std::string content = Pattern(5000);
  const mortise_pair metadata[] = {{ToC("content-type"), ToC("text/csv")}};
  store.Write("low", content, {.size_hint = 1});
  store.Write("high", content, {.size_hint = 1 << 20, .metadata = metadata});
  store.ExpectTree({{"low", content}, {"high", content}}, "commit");
}

void ReplaceWithShorter(Store& store) {
  for (const size_t size : {70'000, 10, 0, 10}) {
    store.Write("file", Pattern(size, size));
    store.ExpectTree({{"file", Pattern(size, size)}}, "replacing");
  }
}

void Large(Store& store) {
  const std::string content = Pattern((size_t{1} << 31) + 4097);
  store.Write("file", content);
  const auto reader = store.OpenReader("file");
  ExpectBytes(ReadRange(*reader, 0, content.size() + 1), content,
              "one read_at of the whole file");
  ExpectBytes(ReadRange(*reader, content.size() - 9, 99),
              content.substr(content.size() - 9), "read_at beyond 2 GiB");
  ExpectNumber(store.Stat("file").size, std::ssize(content), "the size",
               Rule::kStat);
}

void CopyIsIndependent(Store& store) {
  const std::string content = Pattern(1'100'001);
  store.Write("from", content);
  Must(store.fs().Copy({}, store.Path("from"), store.Path("to"), 0), "copy");
  if (store.claims(MORTISE_FS_APPEND)) {
    store.Write("from", "more", {MORTISE_WRITE_APPEND});
  }
  store.Write("from", "changed");
  store.ExpectTree({{"from", "changed"}, {"to", content}},
                   "copying, and then changing the source");
}

void AppendRepeatedly(Store& store) {
  std::string content;
  for (const size_t size : {0, 3, 0, 70'000, 1}) {
    const std::string piece = Pattern(size, content.size());
    store.Write("log", piece, {MORTISE_WRITE_APPEND});
    content += piece;
    store.ExpectTree({{"log", content}}, Cat("appending ", size, " bytes"));
  }
}

void Sync(Store& store) {
  store.Write("log", "what was there before");
  const auto writer = store.Begin("log", "");
  std::string content;
  for (const char* piece : {"one", "", " two"}) {
    Must(writer->Write({}, piece), "write");
    Must(writer->Sync({}), "sync");
    content += piece;
    ExpectBytes(store.Read("log"), content, "reading after sync");
  }
  Must(writer->Write({}, " three"), "write");
  Must(writer->Commit({}), "commit");
  store.ExpectTree({{"log", content + " three"}}, "commit");
}

void SyncThenAbandon(Store& store) {
  auto writer = store.Begin("log", "synced");
  Must(writer->Sync({}), "sync", Rule::kSync);
  Must(writer->Write({}, Pattern(kBeyondBuffers)), "write");
  ExpectBytes(store.Read("log"), "synced", "reading before the next sync",
              Rule::kAtomicCommit);
  writer.reset();
  store.ExpectTree({{"log", "synced"}}, "releasing the writer");
}

// Writers to a new name and to a file, with a little and with much written.
std::vector<std::unique_ptr<Writer>> BeginSeveral(Store& store, Tree& before) {
  before = {{"old", "old content"}, {"log", "old lines"}};
  store.Create(before);
  std::vector<std::unique_ptr<Writer>> writers;
  writers.push_back(store.Begin("new", "new content"));
  writers.push_back(store.Begin("old", Pattern(kBeyondBuffers)));
  if (store.claims(MORTISE_FS_APPEND)) {
    writers.push_back(store.Begin("log", "more", {MORTISE_WRITE_APPEND}));
  }
  if (store.claims(MORTISE_FS_CREATE_ONLY)) {
    writers.push_back(store.Begin("only", "x", {MORTISE_WRITE_CREATE_ONLY}));
  }
  return writers;
}

void NothingShowsEarly(Store& store) {
  Tree before;
  const auto writers = BeginSeveral(store, before);
  store.ExpectTree(before, "writing, before any commit");
}

void Abandon(Store& store) {
  Tree before;
  BeginSeveral(store, before);
  store.ExpectTree(before, "releasing writers without a commit");
}

void VersionsChange(Store& store) {
  std::string previous;
  // One size and no pause, so that neither a size nor a coarse time will do.
  for (int i = 0; i < 10; ++i) {
    const std::string committed = store.Write("file", Cat(i));
    const std::string version = store.Stat("file").version;
    if (!committed.empty()) {
      ExpectBytes(version, committed,
                  "the version from stat, against commit's");
    }
    Expect(version != previous, "the version after the content changed",
           "a new one", Cat("still ", Quote(version)));
    previous = version;
  }
  if (!store.claims(MORTISE_FS_APPEND)) return;
  store.Write("file", "more", {MORTISE_WRITE_APPEND});
  Expect(store.Stat("file").version != previous, "the version after appending",
         "a new one", "the same");
}

void StaleVersion(Store& store) {
  store.Write("file", "one");
  const std::string stale = store.Stat("file").version;
  store.Write("file", "two");
  ExpectRefusal(
      store.TryWrite("file", "new", {MORTISE_WRITE_IF_VERSION, stale}).status(),
      kChanged, "writing with an earlier version");
  store.ExpectTree({{"file", "two"}}, "the refusal");
}

void ChangedWhileWriting(Store& store) {
  store.Write("file", "one");
  const std::string version = store.Stat("file").version;
  const auto writer =
      store.Begin("file", "new", {MORTISE_WRITE_IF_VERSION, version});
  store.Write("file", "two");
  ExpectRefusal(writer->Commit({}).status(), kChanged,
                "commit, after another writer replaced the file");
  ExpectBytes(store.Read("file"), "two", "reading after the refusal");
}

void StaleHint(Store& store) {
  store.Write("file", "short");
  const FileInfo seen = store.Stat("file");
  store.Write("file", "rather longer");
  const auto reader = store.fs().OpenReader(
      {}, store.Path("file"), {.version = seen.version, .size = seen.size});
  const absl::StatusOr<std::string> content =
      reader.ok() ? ReadAll(**reader) : reader.status();
  constexpr char kStep[] = "reading with the hint of a version that is gone";
  if (!content.ok()) return ExpectRefusal(content.status(), kChanged, kStep);
  // A store that keeps old versions may well open that one.
  if (*content != "short" || (*reader)->info().version != seen.version) {
    ExpectBytes(*content, "rather longer", kStep);
  }
}

// The start is read before the change, and the rest after it.
void ExpectPinned(Store& store, absl::FunctionRef<void()> change) {
  const std::string content = Pattern(kBeyondBuffers);
  store.Write("file", content);
  const auto reader = store.OpenReader("file");
  const auto untouched = store.OpenReader("file");
  ExpectBytes(ReadRange(*reader, 0, 100), content.substr(0, 100), "read_at");
  change();
  for (Reader* open : {reader.get(), untouched.get()}) {
    if (const auto bytes = ReadAll(*open); bytes.ok()) {
      ExpectBytes(*bytes, content, "reading after the change");
    }
    if (!store.claims(MORTISE_FS_MAP)) continue;
    if (const auto mapped = open->Map({}); mapped.ok()) {
      ExpectBytes(mapped->view(), content, "mapping after the change");
    }
  }
}

void RemoveMany(Store& store) {
  Tree left = {{"keep", "keep"}, {"dir/keep", "keep"}};
  store.Create(left);
  store.Create({{"a", "a"}, {"b", "b"}});
  const std::vector<std::string> paths = {store.Path("a"), store.Path("gone"),
                                          store.Path("dir"), store.Path("b")};
  const std::vector<std::string_view> views(paths.begin(), paths.end());
  std::vector<mortise_code> codes(paths.size(), -1);
  const absl::Status status = store.fs().RemoveFiles({}, views, codes);
  const bool refuses =
      store.claims(MORTISE_FS_REAL_DIRECTORIES) || codes[2] != MORTISE_OK;
  const mortise_code failure =
      refuses ? MORTISE_FAILED_PRECONDITION : MORTISE_OK;
  for (size_t i = 0; i < codes.size(); ++i) {
    ExpectNumber(codes[i], i == 2 ? failure : MORTISE_OK,
                 Cat("the code for ", Quote(paths[i])));
  }
  ExpectRefusal(status, {failure}, "remove_files");
  store.ExpectTree(left, "remove_files", {"a", "b"});
}

}  // namespace

void AddWritingCases(StoreSuite& suite) {
  const auto add = [&](std::string name, Rule rule, uint64_t needs,
                       std::string sentence, std::function<void(Store&)> run) {
    suite.Add(std::move(name), rule, needs | MORTISE_FS_WRITE,
              std::move(sentence), std::move(run));
  };
  for (const size_t size : {0, 1, 4095, 4096, 4097, 65535, 65536, 65537,
                            1 << 20, (1 << 20) + 1, 8 << 20, (16 << 20) + 1}) {
    add(Cat("size/", size), Rule::kCommit, 0,
        Cat("A file of ", size, " bytes comes back as it was written."),
        [size](Store& store) { RoundTrip(store, size); });
  }
  add("size/above-2-gib", Rule::kReadBytes, kNeedsLarge,
      "More than 2 GiB goes whole through one write and one read.", Large);
  add("write/uneven-pieces", Rule::kCommit, 0,
      "Writes of many sizes, empty ones too, add up to the file.",
      UnevenPieces);
  add("write/wrong-hints", Rule::kCommit, 0,
      "A wrong size hint, or metadata, does not change the content.",
      WrongHints);
  add("write/shorter", Rule::kCommit, 0,
      "Replacing a file leaves nothing of its old content.",
      ReplaceWithShorter);
  add("write/hidden-until-commit", Rule::kAtomicCommit,
      MORTISE_FS_ATOMIC_COMMIT, "Nothing shows while writers are open.",
      NothingShowsEarly);
  add("write/abandoned", Rule::kAbandon, MORTISE_FS_ATOMIC_COMMIT,
      "Writers that are released without a commit leave no trace.", Abandon);
  add("copy/independent", Rule::kCopy, MORTISE_FS_COPY,
      "A copy of over 1 MiB is whole, and does not follow its source.",
      CopyIsIndependent);
  add("append/repeatedly", Rule::kAppend, MORTISE_FS_APPEND,
      "One append after another, empty ones too, builds up the file.",
      AppendRepeatedly);
  add("sync/publishes", Rule::kSync, MORTISE_FS_SYNC,
      "Each sync shows all that has been written, and writing goes on.", Sync);
  add("sync/then-abandoned", Rule::kAbandon,
      MORTISE_FS_SYNC | MORTISE_FS_ATOMIC_COMMIT,
      "What was synced stays, and what came after it never shows.",
      SyncThenAbandon);
  add("versions/change", Rule::kVersions, MORTISE_FS_VERSIONS,
      "Each change, however quick, gives a new version, which commit reports.",
      VersionsChange);
  add("versions/stale-hint", Rule::kVersions, MORTISE_FS_VERSIONS,
      "A hint of a version that is gone gives a whole file or VERSION_CHANGED.",
      StaleHint);
  add("if-version/stale", Rule::kIfVersion, MORTISE_FS_IF_VERSION,
      "A writer that names an earlier version is refused.", StaleVersion);
  add("if-version/changed-meanwhile", Rule::kIfVersion, MORTISE_FS_IF_VERSION,
      "A file that changes while the writer is open is not replaced.",
      ChangedWhileWriting);
  add("remove-many/mixed", Rule::kRemoveMany, MORTISE_FS_REMOVE_MANY,
      "Each path gets its own code, and a failure does not stop the rest.",
      RemoveMany);
  add("pinned/replaced", Rule::kPinnedReads, MORTISE_FS_PINNED_READS,
      "A reader of a file that is replaced gives the old bytes or an error.",
      [](Store& store) {
        ExpectPinned(store,
                     [&] { store.Write("file", Pattern(kBeyondBuffers, 1)); });
      });
  add("pinned/appended", Rule::kPinnedReads,
      MORTISE_FS_PINNED_READS | MORTISE_FS_APPEND,
      "A reader does not see what is appended after it opened.",
      [](Store& store) {
        ExpectPinned(store, [&] {
          store.Write("file", "more", {MORTISE_WRITE_APPEND});
        });
      });
  add("pinned/removed", Rule::kPinnedReads,
      MORTISE_FS_PINNED_READS | MORTISE_FS_REMOVE,
      "A reader of a file that is removed gives the old bytes or an error.",
      [](Store& store) {
        ExpectPinned(store, [&] {
          Must(store.fs().RemoveFile({}, store.Path("file")), "remove_file",
               Rule::kRemove);
        });
      });
}

}  // namespace mortise::conformance
