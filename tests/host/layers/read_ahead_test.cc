// That the read-ahead layer changes nothing but the speed.

#include "read_ahead_fixture.h"

namespace mortise::host {
namespace {

using ReadAheadOnThreads = ReadAheadTest;
using StoreRead = DistantStore::Call;

TEST_F(ReadAheadOnThreads, IsLeftOutWhereItIsNotWanted) {
  EXPECT_EQ(AddReadAhead(store_, 0, fetchers_, clock_), store_);
  for (const uint64_t claim : {MORTISE_FS_LOCAL, MORTISE_FS_READS_AHEAD}) {
    store_->claims = claim;
    EXPECT_EQ(AddReadAhead(store_, budget_, fetchers_, clock_), store_);
  }
}

TEST_F(ReadAheadOnThreads, AQuickStoreIsReadDirectlyUntilItSlowsDown) {
  store_->latency = 0ns;
  const auto reader = Open(MORTISE_ACCESS_SEQUENTIAL);
  ASSERT_TRUE(Streams(*reader, 0, kMib));
  ASSERT_TRUE(Gives(*reader, 0, 24 * kMib));
  EXPECT_EQ(Counted("calls"), kMib / kLine + 1);
  EXPECT_EQ(Counted("background"), 0);
  store_->on_read = [&](const StoreRead& call) {
    if (!call.background) time_.Advance(30ms);
    return absl::OkStatus();
  };
  ASSERT_TRUE(Streams(*reader, kMib, kMib + 20 * kLine));
  EXPECT_GT(Counted("background"), 0);
}

TEST_F(ReadAheadOnThreads, ReadsThatMayConsumeAreLeftAlone) {
  ASSERT_TRUE(Streams(*Open(), 0, 2 * kLine));
  for (const auto& [kind, size] : {std::pair(Kind::kOther, int64_t{1} << 30),
                                   {Kind::kFile, MORTISE_UNKNOWN_SIZE},
                                   {Kind::kFile, 0}}) {
    store_->kind = kind;
    store_->stated_size = size;
    ASSERT_TRUE(Streams(*Open(MORTISE_ACCESS_SEQUENTIAL), 0, kMib));
  }
  EXPECT_EQ(Counted("calls"), asked_ / kLine);
}

TEST_F(ReadAheadOnThreads, AnyOffsetAndSizeWillDo) {
  const auto reader = Open(MORTISE_ACCESS_SEQUENTIAL);
  ASSERT_TRUE(Streams(*reader, 0, kMib));
  for (const uint64_t offset : {24 * kMib - 1, uint64_t{1} << 62, UINT64_MAX})
    EXPECT_TRUE(Gives(*reader, offset, 100)) << offset;
  EXPECT_TRUE(Gives(*reader, kMib, 0));
}

TEST_F(ReadAheadOnThreads, AFileThatGrowsIsFollowedAtOnce) {
  store_->Set(Old().substr(0, kMib + 5));
  const auto reader = Open();
  uint64_t at = 0;
  for (const uint64_t size : {kMib + 5, kMib + 6, 3 * kMib, 3 * kMib + kLine,
                              6 * kMib + 1, 6 * kMib + 2}) {
    const std::string_view content = Old().substr(0, size);
    store_->Set(content);
    ASSERT_TRUE(Streams(*reader, at, size + 1, kLine, content)) << size;
    ASSERT_TRUE(Gives(*reader, at = size, kLine, content));
  }
  EXPECT_LT(Counted("calls"), 6 * kMib / kLine / 3);
}

TEST_F(ReadAheadOnThreads, AChangeByOthersShowsWithinASecond) {
  const auto reader = Open();
  ASSERT_TRUE(Streams(*reader, 0, 4 * kMib));
  EndThreads();  // All that is on its way has now arrived.
  store_->Set(New());
  // Bytes that are read a second time are never the old ones.
  EXPECT_TRUE(Gives(*reader, 4 * kMib - 10, 10, New()));
  const auto other = Open();
  store_->Set(Old());
  ASSERT_TRUE(Streams(*other, 0, 3 * kLine));
  store_->Set(New());
  time_.Advance(600ms);
  EXPECT_TRUE(Gives(*other, 3 * kLine, kLine, Old()));
  time_.Advance(600ms);
  EXPECT_TRUE(Gives(*other, 4 * kLine, kLine, New()));
  EXPECT_TRUE(Streams(*reader, 4 * kMib, 8 * kMib, kLine, New()));
}

TEST_F(ReadAheadOnThreads, APinnedReaderKeepsItsBytes) {
  store_->claims = MORTISE_FS_PINNED_READS;
  const auto reader = Open();
  ASSERT_TRUE(Streams(*reader, 0, 3 * kLine));
  time_.Advance(1h);
  Must(fs_->RemoveFile(kForever, "/a"));
  ASSERT_TRUE(Gives(*reader, 3 * kLine, kLine));
  EXPECT_EQ(Counted("calls"), 3);
}

TEST_F(ReadAheadOnThreads, AChangeThroughTheHostShowsAtOnce) {
  const std::function<void(std::string_view)> changes[] = {
      [&](auto path) {
        Must(Must(fs_->OpenWriter(kForever, path, {}))->Commit(kForever));
      },
      [&](auto path) { Must(fs_->Rename(kForever, "/draft", path, 0)); },
      [&](auto path) { Must(fs_->Copy(kForever, "/draft", path, 0)); }};
  for (const auto& [claims, path] :
       {std::pair(uint64_t{0}, "/a"), {MORTISE_FS_REAL_DIRECTORIES, "/link"}}) {
    store_->claims = claims;
    fs_ = nullptr;
    for (const auto& change : changes) {
      store_->Set(Old());
      const auto reader = Open();
      ASSERT_TRUE(Streams(*reader, 0, kMib));
      store_->Set(New());
      change(path);
      EXPECT_TRUE(Streams(*reader, kMib, 2 * kMib, kLine, New())) << path;
    }
  }
}

TEST_F(ReadAheadOnThreads, EachWriteCountsOnlyForItsOwnPath) {
  store_->claims = MORTISE_FS_REAL_DIRECTORIES;
  const auto reader = Open();
  const auto copy = Must(fs_->OpenWriter(kForever, "/b", {}));
  const auto same = Must(fs_->OpenWriter(kForever, "/a", {}));
  for (uint64_t at = 0; at < 2 * kMib; at += kLine) {
    ASSERT_TRUE(Gives(*reader, at, kLine));
    Must(copy->Write(kForever, "x"));
  }
  EXPECT_LT(Counted("calls"), 2 * kMib / kLine / 3);
  store_->Set(New());
  Must(same->Write(kForever, "x"));
  EXPECT_TRUE(Gives(*reader, 2 * kMib, kLine, New()));
}

TEST_F(ReadAheadOnThreads, OnlyTheReadThatMeetsAFailureReportsIt) {
  constexpr uint64_t kBad = 2 * kMib + 5 * kLine;
  store_->on_read = [&](const StoreRead& call) {
    return call.offset <= kBad && kBad < call.end()
               ? Error(MORTISE_DATA_LOSS, "a bad block")
               : absl::OkStatus();
  };
  const auto reader = Open();
  EXPECT_TRUE(Streams(*reader, 0, kBad));
  EXPECT_GT(Counted("read_ahead.failures"), 0);
  char byte = 0;
  EXPECT_ERROR(reader->ReadAt(kForever, kBad, {&byte, 1}), DATA_LOSS,
               "a bad block");
  EXPECT_TRUE(Streams(*reader, kBad + 1, 4 * kMib));
}

TEST_F(ReadAheadOnThreads, ASeekCancelsTheFetches) {
  const auto reader = OpenWithHeldFetch(/*heeds=*/true);
  EXPECT_TRUE(Gives(*reader, 20 * kMib, kLine));
  Await("read_ahead.cancelled", 1);
}

TEST_F(ReadAheadOnThreads, ReleaseCancelsAndWaitsForNothing) {
  OpenWithHeldFetch(/*heeds=*/false).reset();
  fs_ = nullptr;
  EXPECT_EQ(Counted("released"), 0);
  EXPECT_GT(store_.use_count(), 1);
  open_ = true;
  Await("released", 1);
  EXPECT_GT(Counted("saw cancellation"), 0);
  EndThreads();
  EXPECT_EQ(store_.use_count(), 1);
}

TEST_F(ReadAheadOnThreads, AWaitEndsAtItsDeadlineThoughThePluginGoesOn) {
  const Block block(2 * kMib);
  const auto reader = OpenWithHeldFetch(/*heeds=*/false);
  EXPECT_ERROR(reader->ReadAt(kForever.WithTimeout(50ms), kMib, block.bytes()),
               DEADLINE_EXCEEDED);
  // The reader does not wait for that call again.
  EXPECT_TRUE(Gives(*reader, kMib, kLine));
}

TEST_F(ReadAheadOnThreads, AWaitCanBeCancelledThoughThePluginGoesOn) {
  const auto reader = Open();
  ASSERT_TRUE(Streams(*reader, 0, 2 * kLine));
  std::atomic<bool> cancelled = false;
  store_->on_read = [&](const StoreRead& call) {
    cancelled = true;
    return Hold(call, /*heeds=*/false);
  };
  const Block block(kLine);
  EXPECT_ERROR(reader->ReadAt(Context(&cancelled), 2 * kLine, block.bytes()),
               CANCELLED);
  open_ = true;
  EndThreads();  // The fetch refers to `cancelled`.
}

TEST_F(ReadAheadOnThreads, SeveralFetchesAreInFlight) {
  ASSERT_TRUE(Streams(*Open(), 0, 2 * kLine));
  store_->on_read = [&](const StoreRead& call) {
    return call.background ? Hold(call, /*heeds=*/true) : absl::OkStatus();
  };
  // One promised read earns three fetches at once. In a longer run, their
  // number would depend on how the threads happened to be scheduled.
  const auto reader = Open(MORTISE_ACCESS_SEQUENTIAL);
  ASSERT_TRUE(Gives(*reader, 0, kMib));
  Await("held", 2);
}

TEST_F(ReadAheadOnThreads, FetchesGiveWayToTheProgramsCalls) {
  ASSERT_TRUE(Streams(*Open(), 0, 2 * kLine));
  const auto reader = Open(MORTISE_ACCESS_SEQUENTIAL);
  store_->on_stat = [&] {
    Hold({kForever, 0, {}, true}, /*heeds=*/false).IgnoreError();
  };
  const auto stat = [&] { Must(fs_->Stat(kForever, "/a", 0)); };
  const std::jthread first(stat);
  const std::jthread second(stat);
  Await("held", 2);
  EXPECT_TRUE(Gives(*reader, 0, kMib));
  EXPECT_EQ(Counted("background"), 0);
  open_ = true;
  Await("background", 1);
}

TEST_F(ReadAheadOnThreads, WithoutThreadsTheCallerMakesLargerCalls) {
  EndThreads();
  EXPECT_TRUE(Streams(*Open(), 0, 8 * kMib));
  EXPECT_EQ(Counted("background"), 0);
  EXPECT_LT(Counted("calls"), 100);
}

// A store whose time goes with the size, so that splitting a read helps.
class LargeReadOnThreads : public ReadAheadTest {
 protected:
  LargeReadOnThreads() {
    store_->time_for_byte = 20ns;
    store_->claims = MORTISE_FS_PINNED_READS | MORTISE_FS_INTERRUPTIBLE;
    store_->on_read = [this](const StoreRead& call) {
      if (!call.background) return absl::OkStatus();
      const bool lent = call.data.data() == &block_.bytes()[call.offset];
      time_.Count(lent ? "in place" : "buffered", 1);
      return on_piece_ ? on_piece_(call) : absl::OkStatus();
    };
  }

  absl::Status ReadAll(const Context& context = kForever,
                       std::string_view expected = Old()) {
    MORTISE_ASSIGN_OR_RETURN(
        const uint64_t count,
        Open(MORTISE_ACCESS_RANDOM)->ReadAt(context, 0, block_.bytes()));
    EXPECT_TRUE(block_.first(count) == expected);
    return absl::OkStatus();
  }

  const Block block_{Old().size() + 1};
  std::function<absl::Status(const StoreRead&)> on_piece_;
};

TEST_F(LargeReadOnThreads, GoesSideBySideIntoTheCallersBuffer) {
  on_piece_ = [&](const StoreRead&) {
    Await("in place", 2);
    return absl::OkStatus();
  };
  EXPECT_OK(ReadAll());
  EXPECT_EQ(Counted("buffered"), 0);
  EXPECT_EQ(Counted("read_ahead.splits"), 1);
  EXPECT_LT(Counted("bytes"), Old().size() + 64 * kKib);
}

TEST_F(LargeReadOnThreads, StaysWholeIfOnlyTheRoundTripTakesTime) {
  store_->time_for_byte = 0ns;
  EXPECT_OK(ReadAll());
  EXPECT_LE(Counted("calls"), 3);
  const int64_t before = Counted("calls");
  EXPECT_OK(ReadAll());
  EXPECT_EQ(Counted("calls"), before + 1);
}

TEST_F(LargeReadOnThreads, KeepsItsBufferUnderADeadline) {
  EXPECT_OK(ReadAll(kForever.WithTimeout(1h)));
  EXPECT_GT(Counted("buffered"), 2);
  on_piece_ = [&](const StoreRead& call) { return Hold(call, false); };
  EXPECT_ERROR(ReadAll(kForever.WithTimeout(50ms)), DEADLINE_EXCEEDED);
  EXPECT_EQ(Counted("in place"), 0);
}

TEST_F(LargeReadOnThreads, GetsItsBufferBackBeforeACancellationReturns) {
  std::atomic<bool> cancelled = false;
  on_piece_ = [&](const StoreRead& call) {
    cancelled = true;
    return Hold(call, /*heeds=*/true);
  };
  EXPECT_ERROR(ReadAll(Context(&cancelled)), CANCELLED);
  EXPECT_EQ(Counted("saw cancellation"), Counted("in place"));
  EXPECT_EQ(Counted("released"), 1);
}

TEST_F(LargeReadOnThreads, ReadsAPieceThatFailsItself) {
  on_piece_ = [&](const StoreRead& call) {
    return call.offset > 8 * kMib ? Error(MORTISE_UNAVAILABLE, "busy")
                                  : absl::OkStatus();
  };
  EXPECT_OK(ReadAll());
  EXPECT_GT(Counted("read_ahead.failures"), 0);
}

TEST_F(LargeReadOnThreads, NeverMixesTwoVersionsOfAFile) {
  store_->claims = 0;
  on_piece_ = [&](const StoreRead& call) {
    if (call.offset > 8 * kMib) store_->Set(New());
    return absl::OkStatus();
  };
  EXPECT_OK(ReadAll(kForever, New()));
}

// TSan allows a forked child no threads.
using ReadAheadAndFork = ReadAheadTest;

TEST_F(ReadAheadAndFork, AChildNeverWaitsForItsParentsFetches) {
  auto reader = OpenWithHeldFetch(/*heeds=*/false);
  EXPECT_TRUE(InChild([&] {
    open_ = true;
    const int64_t before = Counted("calls");
    EXPECT_TRUE(Streams(*reader, kMib, 4 * kMib));
    EXPECT_LT(Counted("calls") - before, 100);
  }));
  open_ = true;
  EXPECT_TRUE(Streams(*reader, kMib, 4 * kMib));
}

}  // namespace
}  // namespace mortise::host
