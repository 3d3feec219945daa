#include "suites/outage/handles.h"

#include <deque>

#include "absl/cleanup/cleanup.h"
#include "suites/fs/suite.h"
#include "suites/outage/listing.h"
#include "suites/outage/reading.h"
#include "suites/outage/schedule.h"
#include "suites/outage/writing.h"

namespace mortise::conformance {
namespace {

constexpr int kOldHandles = 3;
constexpr int kNewHandles = 6;
// Most of such a file is beyond what opening it is likely to have fetched.
constexpr size_t kOldFileSize = 1'100'000;
constexpr ReadHints kRandomAccess{.access = MORTISE_ACCESS_RANDOM};
constexpr Millis kBriefWait(100);
// More than most pools have connections.
constexpr int kStalledCalls = 17;

// After the last of these the plugin itself drops the connection, if anybody.
constexpr Harm kDrops[] = {Harm::kReset, Harm::kClose, Harm::kStall};

void StageAtOnce(Scene& scene, Harm harm, Newcomers newcomers,
                 std::string_view moment) {
  const Round round{harm, newcomers, Relief::kNone};
  scene.RequireTraffic();
  scene.Stage({{harm, newcomers, true},
               {.timeout = kBriefWait},
               Cat(moment, ", ", DescribeHarm(round))});
}

// No cache can answer this, so the plugin meets whatever the relay does.
absl::Status StatOfNothing(Scene& scene, const Context& context,
                           const std::string& name) {
  return scene.fs()
      .Stat(context, scene.Path(Cat(kFolderPrefix, name)), 0)
      .status();
}

// Drops the connections, and has a call on no handle find that out.
void DropConnections(Scene& scene, Harm harm) {
  StageAtOnce(scene, harm, Newcomers::kServed,
              "between opening some handles and opening others");
  const std::string name = Cat(scene.trial().random()());
  scene.Endure([&] {
    scene
        .Call("stat",
              [&](const Context& context) {
                return StatOfNothing(scene, context, name);
              })
        .IgnoreError();
  });
}

using Readers = std::vector<std::unique_ptr<Reader>>;

Readers OpenEach(Scene& scene, const std::vector<SampleFile>& files) {
  Readers readers(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    scene.Eventually("opening and reading a file", [&] {
      MORTISE_RETURN_IF_ERROR(CheckedOpen(scene, files[i], readers[i],
                                          Rule::kRecovers, kRandomAccess));
      return CheckedRead(scene, *readers[i], files[i], 0, 10, Rule::kRecovers);
    });
  }
  return readers;
}

// Reads a piece from each quarter of the file, at a place that is seeded.
absl::Status ReadHereAndThere(Scene& scene, Reader& reader,
                              const SampleFile& file) {
  const size_t quarter = file.content.size() / 4;
  absl::Status status;
  for (size_t i = 0; i < 4; ++i) {
    const size_t offset =
        i * quarter + scene.trial().random()() % (quarter + 1);
    status.Update(
        CheckedRead(scene, reader, file, offset, 1000, Rule::kRecovers));
  }
  return status;
}

// Gives a writer that has taken `size` bytes.
CheckedWriting BeginWriting(Scene& scene, size_t size) {
  std::optional<CheckedWriting> writing;
  scene.Eventually("starting to write", [&] {
    writing.emplace(scene, MORTISE_WRITE_REPLACE, false);
    writing->Open();
    writing->Write(size);
    return writing->status();
  });
  return *std::move(writing);
}

void ReleaseInStall(Scene& scene, std::string_view handle,
                    absl::FunctionRef<void()> release) {
  const SampleFile probe = scene.Files(1, 1000)[0];
  ExpectInstanceWorks(scene, probe);
  StageAtOnce(scene, Harm::kStall, Newcomers::kHarmed,
              Cat("before ", handle, " and its instance are released"));
  scene.Endure([&] {
    release();
    scene.ReleaseInstance();
  });
  ExpectInstanceWorks(scene, probe);
}

}  // namespace

void ReadersOutliveDrop(Scene& scene) {
  const std::vector<SampleFile> old_files =
      scene.Files(kOldHandles, kOldFileSize);
  const std::vector<SampleFile> new_files = scene.Files(kNewHandles, 300'000);
  for (const Harm harm : kDrops) {
    scene.ReleaseInstance();
    Readers old_readers = OpenEach(scene, old_files);
    Readers new_readers;
    // The second drop meets readers that may have been opened again.
    for (int drops = 0; drops < 2; ++drops) {
      new_readers.clear();
      DropConnections(scene, harm);
      new_readers = OpenEach(scene, new_files);
      for (int i = 0; i < kOldHandles; ++i) {
        // One stays untouched, so that it is released with its first number.
        if (i == 1 && harm == Harm::kClose) continue;
        ReadHereAndThere(scene, *old_readers[i], old_files[i]).IgnoreError();
      }
    }
    old_readers.clear();
    for (int i = 0; i < kNewHandles; ++i) {
      scene.Eventually(
          "reading a file that was opened after the fault, once the readers "
          "from before it had been released",
          [&] {
            return ReadHereAndThere(scene, *new_readers[i], new_files[i]);
          },
          Rule::kReleaseOrder);
    }
  }
}

void WritersOutliveDrop(Scene& scene) {
  const SampleFile probe = scene.Files(1, 1000)[0];
  for (const Harm harm : kDrops) {
    scene.ReleaseInstance();
    std::deque<CheckedWriting> writings;
    for (int i = 0; i < kOldHandles; ++i) {
      writings.push_back(BeginWriting(scene, 70'000));
    }
    // A writer may have sent nothing yet.
    if (scene.relay().Look().bytes == 0) ExpectInstanceWorks(scene, probe);
    DropConnections(scene, harm);
    for (int i = 0; i < kNewHandles; ++i) {
      writings.push_back(BeginWriting(scene, 100'000));
    }
    for (int i = 0; i < kOldHandles; ++i) writings[i].Write(70'000);
    // Newest first, so that a stray byte is published before its writer fails.
    for (auto next = writings.rbegin(); next != writings.rend(); ++next) {
      next->Commit();
    }
    for (CheckedWriting& writing : writings) writing.Check();
  }
}

void CursorsOutliveDrop(Scene& scene) {
  const SampleFile probe = scene.Files(1, 1000)[0];
  std::vector<SampleDirectory> directories;
  for (int i = 0; i < kOldHandles + kNewHandles; ++i) {
    directories.push_back(DirectoryWith(scene, 2));
  }
  for (const Harm harm : kDrops) {
    scene.ReleaseInstance();
    std::deque<CheckedListing> listings;
    for (const SampleDirectory& directory : directories) {
      if (listings.size() == kOldHandles) {
        listings[0].Next(Rule::kListing).IgnoreError();
        if (scene.relay().Look().bytes == 0) ExpectInstanceWorks(scene, probe);
        DropConnections(scene, harm);
      }
      CheckedListing& listing = listings.emplace_back(scene, directory);
      scene.Eventually("open_cursor", [&] { return listing.Open(); });
    }
    for (CheckedListing& listing : listings) {
      listing.Finish(Rule::kRecovers).IgnoreError();
    }
  }
}

void ReleaseReaderInStall(Scene& scene) {
  const SampleFile file = scene.Files(1, 4 * kOldFileSize)[0];
  std::unique_ptr<Reader> reader;
  // The plugin may be fetching ahead when the stall begins.
  Must(CheckedOpen(scene, file, reader, Rule::kStat,
                   {.access = MORTISE_ACCESS_SEQUENTIAL}),
       "open_reader", Rule::kStat);
  Must(CheckedRead(scene, *reader, file, 0, 300'000, Rule::kReadBytes),
       "read_at", Rule::kReadBytes);
  ReleaseInStall(scene, "a reader", [&] { reader.reset(); });
}

void ReleaseWriterInStall(Scene& scene) {
  CheckedWriting writing = BeginWriting(scene, kBeyondBuffers);
  ReleaseInStall(scene, "a writer", [&] { writing.Release(); });
  if (!scene.claims(MORTISE_FS_ATOMIC_COMMIT)) return;
  const Stored stored = FindStored(scene, writing.name());
  Expect(!stored, "the file of a writer that was not committed", "nothing",
         DescribeStored(stored), Rule::kAbandon);
}

void ReleaseCursorInStall(Scene& scene) {
  std::optional<CheckedListing> listing;
  listing.emplace(scene, DirectoryWith(scene, 2));
  Must(listing->Open(), "open_cursor", Rule::kListing);
  Must(listing->Next(Rule::kListing), "next_entries", Rule::kListing);
  ReleaseInStall(scene, "a cursor", [&] { listing.reset(); });
}

void CallsQueueBehindStall(Scene& scene) {
  const std::vector<SampleFile> files = scene.Files(1, kOldFileSize);
  const Readers readers = OpenEach(scene, files);
  const size_t size = files[0].content.size();
  const auto call = [&](int i, const Limit& limit) {
    scene.CallWith(limit, i % 2 ? "read_at" : "stat", [&](const Context& own) {
      char byte[1];
      return i % 2
                 ? readers[0]->ReadAt(own, size - size / (i + 2), byte).status()
                 : StatOfNothing(scene, own, Cat(i));
    });
  };
  StageAtOnce(
      scene, Harm::kStall, Newcomers::kHarmed,
      Cat("before ", kStalledCalls, " threads and one more make calls"));
  std::atomic<bool> over = false;
  const Context until_over(&over);
  std::atomic<int> begun = 0;
  scene.Endure([&] {
    Concurrently(kStalledCalls + 1, [&](int thread) {
      if (thread < kStalledCalls) {
        ++begun;
        return call(thread, {.parent = &until_over});
      }
      const absl::Cleanup end = [&] { over = true; };
      do {
        std::this_thread::sleep_for(kBriefWait);
      } while (begun < kStalledCalls);
      for (const int i : {thread, thread + 1}) {
        call(i, {.timeout = kBriefWait});
        call(i, {.cancel_after = kBriefWait});
      }
    });
  });
  ReadHereAndThere(scene, *readers[0], files[0]).IgnoreError();
  ExpectInstanceWorks(scene, files[0]);
}

}  // namespace mortise::conformance
