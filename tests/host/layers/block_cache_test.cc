#include "layers/block_cache.h"

#include <latch>
#include <random>

#include "layer_fixture.h"

namespace mortise::host {
namespace {

constexpr size_t kBlock = 4096;

class BlockCache : public LayerTest {
 protected:
  BlockCache() { Start(4); }

  void Start(uint64_t blocks, uint64_t unclaimed = 0) {
    fs_ = AddBlockCache(Watched("mem://", unclaimed),
                        {blocks * kBlock, kBlock, 1min}, time_);
    Must(Write(*store_, "/a", content_));
  }
  std::unique_ptr<Reader> Open(const char* path = "/a") {
    return Must(fs_->OpenReader(kForever, path, {}));
  }
  // The fetches that reading a byte of each block takes, with a new reader.
  int64_t Fetches(std::initializer_list<size_t> blocks) {
    const int64_t before = Counted("read_at");
    const auto reader = Open();
    for (const size_t block : blocks) {
      EXPECT_EQ(Must(Read(*reader, block * kBlock, 1)),
                content_.substr(block * kBlock, 1));
    }
    return Counted("read_at") - before;
  }

  // Starts a read of block 0, and holds its fetch back until `release_` opens.
  std::jthread Lead(const absl::Status& outcome) {
    watcher_->after = [this, code = CodeOf(outcome)](const Invocation& call) {
      if (call.operation.name != "read_at" || held_.exchange(true))
        return absl::OkStatus();
      time_->Count("held", 1);
      release_.wait();
      return code ? Error(code, "the leader failed") : absl::OkStatus();
    };
    std::jthread leader([this, code = outcome.code()] {
      EXPECT_EQ(Read(*Open(), 0, 1).status().code(), code);
    });
    time_->AwaitCount("held", 1);
    return leader;
  }

  const std::string content_ = Noise(10 * kBlock + 100);
  std::atomic<bool> held_ = false;
  std::latch release_{1};
};

TEST_F(BlockCache, FetchesARunOfWholeBlocksInOneRead) {
  EXPECT_EQ(Must(Read(*Open(), 100, 2 * kBlock)),
            content_.substr(100, 2 * kBlock));
  EXPECT_EQ(Counted("read_at"), 1);
  EXPECT_EQ(Counted("read_at.bytes"), 3 * kBlock);
  EXPECT_EQ(Fetches({0, 1, 2}), 0);
  EXPECT_EQ(Counted("blocks.misses"), 3);
  EXPECT_EQ(Counted("blocks.hits"), 3);
}

TEST_F(BlockCache, FetchesTheGapsOfOneCallInOneVectoredRead) {
  Fetches({1});
  EXPECT_EQ(Must(Read(*Open(), 0, 3 * kBlock)), content_.substr(0, 3 * kBlock));
  EXPECT_EQ(Counted("read_ranges"), 1);
  EXPECT_EQ(Counted("read_ranges.bytes"), 2 * kBlock);
}

TEST_F(BlockCache, EvictsTheLeastRecentlyUsed) {
  EXPECT_EQ(Fetches({0, 1, 2, 3, 0, 4}), 5);
  EXPECT_EQ(Counted("blocks.evictions"), 1);
  for (const size_t block : {4, 3, 0, 2}) {
    time_->Advance(1ms);
    EXPECT_EQ(Fetches({block}), 0);
  }
  EXPECT_EQ(Fetches({1, 3, 0, 2}), 1);
  EXPECT_EQ(Fetches({4}), 1);
}

TEST_F(BlockCache, ALoopOverALittleMoreThanFitsMostlyHits) {
  Start(10);
  for (const auto tick : {0ms, 1ms}) {
    const auto pass = [&] {
      int64_t fetches = 0;
      for (size_t block = 0; block <= 10; ++block) {
        time_->Advance(tick);
        fetches += Fetches({block, block});
      }
      return fetches;
    };
    pass();
    pass();
    EXPECT_LE(pass() + pass() + pass(), 9);
  }
}

TEST_F(BlockCache, ReadsABlockAgainAtItsAge) {
  Fetches({0});
  time_->Advance(59s);
  EXPECT_EQ(Fetches({0}), 0);
  time_->Advance(1s);
  EXPECT_EQ(Fetches({0, 0}), 1);
}

TEST_F(BlockCache, PassesOnAReadLargerThanItselfAndKeepsWhatItHas) {
  Fetches({9});
  EXPECT_EQ(Must(Read(*Open(), 1, 4 * kBlock + 1)),
            content_.substr(1, 4 * kBlock + 1));
  EXPECT_EQ(Counted("read_at.bytes"), 5 * kBlock + 1);
  EXPECT_EQ(Fetches({9}), 0);
}

TEST_F(BlockCache, OfSizeZeroPassesEverythingOn) {
  Start(0);
  EXPECT_EQ(Fetches({0, 0}), 2);
  EXPECT_EQ(Counted("read_at.bytes"), 2);
}

TEST_F(BlockCache, KeepsVersionsApart) {
  const auto old = Open();
  Fetches({0});
  const std::string other = Noise(content_.size(), 2);
  Must(Write(*store_, "/a", other));
  EXPECT_EQ(Must(Read(*old, kBlock, 9)), content_.substr(kBlock, 9));
  EXPECT_EQ(Must(Read(*Open(), 0, 2 * kBlock)), other.substr(0, 2 * kBlock));
  EXPECT_EQ(Must(Read(*old, 0, 9)), content_.substr(0, 9));
}

TEST_F(BlockCache, SharesNothingBetweenReadersThatAreNotPinned) {
  Start(4, MORTISE_FS_PINNED_READS);
  const auto other = Open();
  Must(Read(*other, 0, 1));
  EXPECT_EQ(Fetches({0, 0}), 1);
}

TEST_F(BlockCache, DropsTheBlocksOfWhatIsChanged) {
  Must(store_->MakeDirectory(kForever, "/d"));
  const std::function<absl::Status()> changes[] = {
      [&] { return Write(*fs_, "/d/f", "new"); },
      [&] { return fs_->Copy(kForever, "/a", "/d/f", 0); },
      [&] { return fs_->RemoveFile(kForever, "/d/f"); },
      [&] { return fs_->Rename(kForever, "/d", "/e", 0); }};
  Fetches({0});
  for (const auto& change : changes) {
    Must(Write(*store_, "/d/f", "old"));
    const auto reader = Open("/d/f");
    Must(Read(*reader, 0, 3));
    const int64_t before = Counted("read_at");
    Must(change());
    EXPECT_EQ(Must(Read(*reader, 0, 3)), "old");
    EXPECT_EQ(Counted("read_at"), before + 1);
  }
  EXPECT_EQ(Fetches({0}), 0);
}

TEST_F(BlockCache, KeepsNoBlockThatAWriteHasOvertaken) {
  const auto reader = Open();
  watcher_->after = [&](const Invocation& call) {
    const bool first =
        call.operation.name == "read_at" && !held_.exchange(true);
    return first ? Write(*fs_, "/a", "new") : absl::OkStatus();
  };
  for (int i = 0; i < 3; ++i) Must(Read(*reader, 0, 1));
  EXPECT_EQ(Counted("read_at"), 2);
}

TEST_F(BlockCache, AsksAtOpeningForTheBlocksThatItLacks) {
  struct Hinted final : ForwardingFileSystem {
    using ForwardingFileSystem::ForwardingFileSystem;
    absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
        const Context& context, std::string_view path,
        const ReadHints& hints) override {
      last = hints;
      return inner_->OpenReader(context, path, hints);
    }
    ReadHints last;
  };
  const auto hinted = std::make_shared<Hinted>(store_);
  fs_ = AddBlockCache(hinted, {4 * kBlock, kBlock, 1min}, time_);
  const ReadHints hints{.first_offset = kBlock + 1, .first_size = kBlock};
  Must(Read(*Must(fs_->OpenReader(kForever, "/a", hints)), kBlock + 1, kBlock));
  EXPECT_EQ(hinted->last.first_offset, kBlock);
  EXPECT_EQ(hinted->last.first_size, 2 * kBlock);
  Must(fs_->OpenReader(kForever, "/a", hints));
  EXPECT_EQ(hinted->last.first_size, 0U);
}

TEST_F(BlockCache, FindsTheEndOfAFileOfUnknownSize) {
  fs_ = AddBlockCache(Watched("https://h"), {4 * kBlock, kBlock, 1min}, time_);
  const auto reader = Open("/x");
  EXPECT_EQ(Must(Read(*reader, 0, 3 * kBlock)), "h /x");
  EXPECT_EQ(Must(Read(*reader, 2, 3 * kBlock)), "/x");
  EXPECT_EQ(Counted("read_at"), 1);
  EXPECT_EQ(Must(Read(*reader, 5 * kBlock, 1)), "");
}

TEST_F(BlockCache, GivesTheFilesBytesToThreadsThatReadAtRandom) {
  for (const uint64_t unclaimed : {uint64_t{0}, MORTISE_FS_PINNED_READS}) {
    Start(6, unclaimed);
    const auto reader = Open();
    OnThreads(4, [&](int thread) {
      std::mt19937 random(thread);
      for (int i = 0; i < 300; ++i) {
        std::string buffers[3];
        Range ranges[3];
        for (int r = 0; r < 3; ++r) {
          buffers[r].resize(random() % (2 * kBlock));
          ranges[r] = {random() % (12 * kBlock), buffers[r]};
        }
        ranges[0].count =
            Must(reader->ReadAt(kForever, ranges[0].offset, buffers[0]));
        Must(reader->ReadRanges(kForever, {ranges + 1, 2}));
        for (int r = 0; r < 3; ++r) {
          ASSERT_TRUE(
              buffers[r].substr(0, ranges[r].count) ==
              content_.substr(std::min(ranges[r].offset, content_.size()),
                              buffers[r].size()));
        }
        if (i % 50 == 0) Must(Write(*fs_, "/a", "other"));
      }
    });
  }
}

TEST_F(BlockCache, ThreadsThatWantOneBlockShareOneFetch) {
  const std::jthread leader = Lead(absl::OkStatus());
  OnThreads(4, [&](int thread) {
    if (thread == 0) {
      time_->AwaitCount("blocks.waits", 3);
      release_.count_down();
    }
    EXPECT_EQ(Must(Read(*Open(), 5, 9)), content_.substr(5, 9));
  });
  EXPECT_EQ(Counted("read_at"), 1);
}

TEST_F(BlockCache, AThreadWhoseLeaderWasCancelledFetchesForItself) {
  const std::jthread leader = Lead(absl::CancelledError());
  const std::jthread releaser([&] {
    time_->AwaitCount("blocks.waits", 1);
    release_.count_down();
  });
  EXPECT_EQ(Fetches({0}), 1);
}

TEST_F(BlockCache, AWaitingThreadHeedsItsOwnContext) {
  const std::jthread leader = Lead(absl::OkStatus());
  std::atomic<bool> cancelled = false;
  const std::jthread canceller([&] {
    time_->AwaitCount("blocks.waits", 1);
    cancelled = true;
  });
  EXPECT_ERROR(Read(*Open(), 0, 1, Context(&cancelled)), CANCELLED);
  EXPECT_ERROR(Read(*Open(), 0, 1, kForever.WithTimeout(1ms)),
               DEADLINE_EXCEEDED);
  release_.count_down();
}

TEST_F(BlockCache, AChildDoesNotWaitForTheFetchOfItsParentsThread) {
  const std::jthread leader = Lead(absl::OkStatus());
  EXPECT_TRUE(InChild([&] { EXPECT_EQ(Fetches({0, 0}), 1); }));
  release_.count_down();
}

}  // namespace
}  // namespace mortise::host
