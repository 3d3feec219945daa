// How long a store takes over one small operation. Each result is checked after
// its clock has stopped.

#include <set>

#include "mortise/host/uri.h"
#include "speed/timings.h"

namespace mortise::conformance {
namespace {

constexpr size_t kMostCalls = 1000;
constexpr size_t kMostChanges = 200;  // Each takes a file of its own.
constexpr size_t kFilesInTurn = 16;
constexpr size_t kFilesListed = 100;

// `sample` gives its own seconds. Its first call, which may have to connect, is
// not counted unless it is the only one.
Measurement TimeCalls(TimedStore& store, size_t most, std::string what,
                      absl::FunctionRef<double(size_t)> sample) {
  std::vector<double> seconds =
      Repeat(most + 1, store.patience(), 4 * store.patience(), sample);
  if (seconds.size() > 1) seconds.erase(seconds.begin());
  Measurement measured = Summarize(Measurement::kLatency, std::move(seconds));
  measured.what = std::move(what);
  return measured;
}

// Looks at the first `count` of something, as far as there is time.
void CheckSome(TimedStore& store, size_t count,
               absl::FunctionRef<void(size_t)> check) {
  Repeat(count, store.patience(), store.patience(), [&](size_t number) {
    check(number);
    return 0;
  });
}

Measurement TimeStat(TimedStore& store) {
  const std::vector<KnownFile> files = store.SomeFiles(kFilesInTurn);
  return TimeCalls(store, kMostCalls, "stat of a file", [&](size_t turn) {
    const KnownFile& file = files[turn % files.size()];
    const Stopwatch watch;
    const FileInfo info = Must(store.files().Stat({}, file.uri(), 0), "stat");
    const double seconds = watch.seconds();
    ExpectSizeOf(file, info);
    return seconds;
  });
}

Measurement TimeSmallRead(TimedStore& store) {
  const std::vector<KnownFile> files = store.SomeFiles(kFilesInTurn);
  std::string buffer;
  return TimeCalls(
      store, kMostCalls, "open, read up to 4 KiB and close", [&](size_t turn) {
        const KnownFile& file = files[turn % files.size()];
        buffer.assign(kSmallCall, '\0');
        const Stopwatch watch;
        const uint64_t got = Must(
            store.Open(file, MORTISE_ACCESS_UNKNOWN)->ReadAt({}, 0, buffer),
            "read_at");
        const double seconds = watch.seconds();
        file.ExpectRead(0, kSmallCall, std::string_view(buffer).substr(0, got));
        return seconds;
      });
}

Measurement TimeRandomRead(TimedStore& store) {
  const KnownFile file = store.LargeFile();
  const auto reader = store.Open(file, MORTISE_ACCESS_RANDOM);
  const uint64_t asked = std::min(kSmallCall, file.size());
  std::string buffer;
  return TimeCalls(
      store, kMostCalls,
      Cat("read ", SizeInWords(asked), " anywhere in an open file of ",
          SizeInWords(file.size())),
      [&](size_t) {
        const uint64_t at =
            store.trial().random()() % (file.size() - asked + 1);
        buffer.assign(asked, '\0');
        const Stopwatch watch;
        const uint64_t got = Must(reader->ReadAt({}, at, buffer), "read_at");
        const double seconds = watch.seconds();
        file.ExpectRead(at, asked, std::string_view(buffer).substr(0, got));
        return seconds;
      });
}

Measurement TimeSmallWrite(TimedStore& store) {
  size_t written = 0;
  Measurement measured = TimeCalls(
      store, kMostChanges, "create, write 4 KiB and commit", [&](size_t) {
        const KnownFile file = store.SmallFile(written++);
        const Stopwatch watch;
        Must(store.Write(file), "writing a file");
        return watch.seconds();
      });
  CheckSome(store, written, [&](size_t number) {
    store.ExpectStored(store.SmallFile(number));
  });
  return measured;
}

std::set<std::string> ListUris(TimedStore& store, double& seconds) {
  std::vector<std::vector<Entry>> batches;
  const Stopwatch watch;
  const auto cursor =
      Must(store.files().OpenCursor({}, store.folder(), 0), "open_cursor");
  do {
    batches.push_back(Must(cursor->Next({}), "next_entries"));
  } while (!batches.back().empty());
  seconds = watch.seconds();
  std::set<std::string> uris;
  for (const std::vector<Entry>& batch : batches) {
    for (const Entry& entry : batch)
      uris.insert(Join(store.folder(), entry.name));
  }
  return uris;
}

Measurement TimeListing(TimedStore& store) {
  const std::vector<KnownFile> files = store.SomeFiles(kFilesListed);
  size_t entries = 0;
  Measurement measured = TimeCalls(store, kMostCalls, "", [&](size_t) {
    double seconds = 0;
    const std::set<std::string> listed = ListUris(store, seconds);
    entries = listed.size();
    for (const KnownFile& file : files) {
      // A file of --expect may lie deeper.
      const bool direct =
          Join(store.folder(), BaseName(file.uri())) == file.uri();
      if (direct && !listed.contains(file.uri())) {
        Fail(Cat("listing ", Quote(store.folder())),
             Cat("an entry for ", Quote(file.uri())), "none");
      }
    }
    return seconds;
  });
  measured.what =
      Cat("list a folder of ", entries, entries == 1 ? " entry" : " entries");
  return measured;
}

Measurement TimeRemoval(TimedStore& store) {
  const std::vector<KnownFile> files = store.SomeFiles(kMostChanges + 1);
  size_t removed = 0;
  Measurement measured =
      TimeCalls(store, files.size() - 1, "remove a file of 4 KiB", [&](size_t) {
        const Stopwatch watch;
        Must(store.files().RemoveFile({}, files[removed++].uri()),
             "remove_file");
        return watch.seconds();
      });
  CheckSome(store, removed, [&](size_t number) {
    ExpectRefusal(store.files().Stat({}, files[number].uri(), 0).status(),
                  kNotFound, "stat of a file that was removed");
  });
  return measured;
}

}  // namespace

std::vector<StoreTiming> LatencyTimings() {
  return {{"stat/small", Rule::kStat, 0, "Times stat.", TimeStat},
          {"read/small", Rule::kReadBytes, 0,
           "Times opening a file and reading its first 4 KiB.", TimeSmallRead},
          {"read/random", Rule::kReadBytes, 0,
           "Times reads of 4 KiB at random offsets.", TimeRandomRead},
          {"write/small", Rule::kCommit, MORTISE_FS_WRITE,
           "Times writing new files of 4 KiB.", TimeSmallWrite},
          {"list/small", Rule::kListing, MORTISE_FS_LIST,
           "Times listing a folder of up to 100 files.", TimeListing},
          {"remove/small", Rule::kRemove, MORTISE_FS_WRITE | MORTISE_FS_REMOVE,
           "Times removing files one by one.", TimeRemoval}};
}

}  // namespace mortise::conformance
