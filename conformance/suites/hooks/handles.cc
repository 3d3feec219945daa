// The handles that are open on the server, which no count in this process sees.

#include <atomic>
#include <set>
#include <thread>

#include "absl/strings/numbers.h"
#include "suites/hooks/suite.h"

namespace mortise::conformance::hooks {
namespace {

// Counts with the hook, and remembers whether the count has ever moved.
class HandleCounter {
 public:
  explicit HandleCounter(Stage& stage) : stage_(stage) {}

  int64_t Count() {
    const std::string printed = stage_.Run(Hook::kHandles);
    int64_t count = 0;
    if (!absl::SimpleAtoi(printed, &count) || count < 0) {
      FailSetup(
          Hook::kHandles, "it prints one whole number",
          printed.empty() ? "it printed nothing" : Cat("it printed ", printed));
    }
    seen_.insert(count);
    return count;
  }

  bool has_moved() const { return seen_.size() > 1; }

 private:
  Stage& stage_;
  std::set<int64_t> seen_;
};

std::unique_ptr<Cursor> BeginListing(Store& store, uint64_t flags) {
  auto cursor = Must(store.fs().OpenCursor({}, store.Path(""), flags),
                     "open_cursor", Rule::kListing);
  Must(cursor->Next({}), "next_entries", Rule::kListing);
  return cursor;
}

// A hook that counts the wrong thing would let any leak pass. So the count must
// move when handles of every kind are held, or at last when the instance goes.
void ExpectCounterWorks(Stage& stage, HandleCounter& counter,
                        const std::string& file) {
  Store& store = stage.store();
  if (!counter.has_moved()) {
    std::vector<std::unique_ptr<Reader>> readers(4);
    for (auto& reader : readers) {
      reader = store.OpenReader(file);
      ReadRange(*reader, 0, 100);
    }
    const auto cursor =
        store.claims(MORTISE_FS_LIST) ? BeginListing(store, 0) : nullptr;
    const auto writer = stage.writable()
                            ? store.Begin("held", Pattern(2 * kBeyondBuffers))
                            : nullptr;
    // A writer may send its first part in the background.
    for (int i = 0; i < 10 && !counter.has_moved(); ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20 * i));
      counter.Count();
    }
  }
  if (counter.has_moved()) return;
  store.ReleaseInstance();
  const int64_t count = counter.Count();
  if (counter.has_moved()) return;
  FailSetup(Hook::kHandles, "a count that rises while files are open",
            Cat("it printed ", count, " every time"));
}

// A pool or a cache that fills and then stays as it is does not count, so only
// growth in every batch is a leak.
void ExpectHandlesReturned(Stage& stage, const std::string& file,
                           std::string_view what,
                           absl::FunctionRef<void()> round) {
  constexpr int kBatches = 4;
  constexpr int kRounds = 3;
  HandleCounter counter(stage);
  round();
  int64_t after = counter.Count();
  std::string history = Cat(after);
  for (int batch = 1; batch <= kBatches; ++batch) {
    const int64_t before = after;
    for (int i = 0; i < kRounds; ++i) round();
    after = counter.Count();
    // A handle may be closed in the background, and the server needs a moment.
    for (int i = 1; batch == kBatches && i <= 4 && after > before; ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100 * i));
      after = counter.Count();
    }
    if (after <= before) return ExpectCounterWorks(stage, counter, file);
    history += Cat(", ", after);
  }
  Fail(Cat("the server's open handles, after batches of ", what),
       "the count returns to where it was", Cat("it went ", history));
}

void ReadersReturnHandles(Stage& stage) {
  Store& store = stage.store();
  const std::string file = LargestFile(ProvideFiles(stage)).first;
  ExpectHandlesReturned(stage, file, "readers that were released", [&] {
    store.Stat(file);
    store.OpenReader(file);
    ReadRange(*store.OpenReader(file), 0, 100);
    ReadRange(*store.OpenReader(file, {.access = MORTISE_ACCESS_SEQUENTIAL}), 0,
              70'000);
    store.Read(file);
  });
}

void CursorsReturnHandles(Stage& stage) {
  Store& store = stage.store();
  const std::string file = LargestFile(ProvideEntries(stage)).first;
  ExpectHandlesReturned(stage, file, "unread, half-read and whole listings",
                        [&] {
                          Must(store.fs().OpenCursor({}, store.Path(""), 0),
                               "open_cursor", Rule::kListing);
                          BeginListing(store, 0);
                          if (store.claims(MORTISE_FS_LIST_RECURSIVE)) {
                            BeginListing(store, MORTISE_LIST_RECURSIVE);
                          }
                          Must(store.TryList(""), "listing", Rule::kListing);
                        });
}

void WritersReturnHandles(Stage& stage) {
  Store& store = stage.store();
  const std::string large = Pattern(2 * kBeyondBuffers);
  ExpectHandlesReturned(stage, "file", "abandoned and committed writers", [&] {
    store.Begin("file", "");
    store.Begin("file", "abandoned");
    store.Begin("file", large);
    store.Write("file", "committed");
    if (!store.claims(MORTISE_FS_APPEND)) return;
    store.Begin("file", "abandoned", {MORTISE_WRITE_APPEND});
    store.Write("file", "appended", {MORTISE_WRITE_APPEND});
  });
}

// Other cases check what these calls give.
void MakeCallsThatFail(Stage& stage, const std::string& file) {
  Store& store = stage.store();
  const std::atomic<bool> cancelled = true;
  const Context stopped(&cancelled);
  store.TryRead(file + ".absent").IgnoreError();
  store.TryRead("").IgnoreError();
  store.TryRead(file, stopped).IgnoreError();
  store.TryList(file).IgnoreError();
  store.TryList("", 0, stopped).IgnoreError();
  if (!stage.writable()) return;
  store.TryWrite(file, "", {MORTISE_WRITE_CREATE_ONLY}).IgnoreError();
  store.TryWrite(file, "", {MORTISE_WRITE_IF_VERSION, "0"}).IgnoreError();
  store.Begin("stopped", "content")->Commit(stopped).IgnoreError();
  if (store.claims(MORTISE_FS_REAL_DIRECTORIES)) {
    store.TryWrite("absent/file", "content").IgnoreError();
  }
  store.fs()
      .Copy({}, store.Path(file), store.Path("modest"), MORTISE_NO_REPLACE)
      .IgnoreError();
}

void FailedCallsReturnHandles(Stage& stage) {
  const std::string file = LargestFile(ProvideFiles(stage)).first;
  ExpectHandlesReturned(stage, file, "refused and cancelled calls",
                        [&] { MakeCallsThatFail(stage, file); });
}

void InstancesReturnHandles(Stage& stage) {
  Store& store = stage.store();
  const std::string file = LargestFile(ProvideFiles(stage)).first;
  ExpectHandlesReturned(stage, file, "instances that were released", [&] {
    const auto fs = store.NewInstance();
    const auto reader =
        Must(fs->OpenReader({}, store.Path(file), {}), "open_reader");
    ReadRange(*reader, 0, 100);
  });
}

}  // namespace

void AddHandleCases(HookSuite& suite) {
  const auto add = [&](const char* name, uint64_t needs, const char* what,
                       void (*run)(Stage&)) {
    suite.Add(Hook::kHandles, Cat("handles/", name), Rule::kNoLeak, needs,
              Cat(what, " leave no handle open on the server."), run);
  };
  add("readers", kNeedsSample, "Unread, half-read and finished readers",
      ReadersReturnHandles);
  add("cursors", kNeedsSample | MORTISE_FS_LIST,
      "Unread, half-read and finished listings", CursorsReturnHandles);
  add("writers", MORTISE_FS_WRITE, "Abandoned and committed writers",
      WritersReturnHandles);
  add("failed-calls", kNeedsSample, "Refused and cancelled calls",
      FailedCallsReturnHandles);
  add("instances",
      kNeedsSample | (suite.subject().writable() ? MORTISE_FS_SHARED : 0),
      "Instances that are released", InstancesReturnHandles);
}

}  // namespace mortise::conformance::hooks
