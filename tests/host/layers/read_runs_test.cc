// What the read-ahead layer fetches, and how much memory that takes.

#include <random>

#include "read_ahead_fixture.h"

namespace mortise::host {
namespace {

class ReadRunsOnThreads : public ReadAheadTest {
 protected:
  // All that has been fetched, once no fetch is left.
  int64_t Fetched() {
    EndThreads();
    return Counted("bytes");
  }
  uint64_t Buffered() { return fetchers_.Get().memory.used(); }
};

TEST_F(ReadRunsOnThreads, EightMegabytesByLinesTakeFewCallsAndNoByteTwice) {
  const std::string_view content = Old().substr(0, 8'000'000);
  store_->Set(content);
  EXPECT_TRUE(Streams(*Open(), 0, content.size() + kLine, kLine, content));
  EXPECT_LT(Counted("calls"), 100);
  EXPECT_EQ(Fetched(), content.size());
  EXPECT_GT(Counted("read_ahead.used"), content.size() - 4 * kLine);
  EXPECT_EQ(Counted("read_ahead.bytes"), Counted("read_ahead.used"));
  EXPECT_EQ(Counted("read_ahead.calls"), Counted("background"));
}

TEST_F(ReadRunsOnThreads, ScatteredStridedAndBackwardReadsAreLeftAlone) {
  const auto reader = Open();
  std::mt19937_64 random(1);
  for (uint64_t i = 0; i < 200; ++i) {
    ASSERT_TRUE(Gives(*reader, random() % (20 * kMib), 1 + random() % kLine));
    ASSERT_TRUE(Gives(*reader, i * (kLine + 1), kLine));
    ASSERT_TRUE(Gives(*reader, 20 * kMib - i * kLine, kLine));
    const uint64_t pair = random() % (20 * kMib);
    ASSERT_TRUE(Streams(*reader, pair, pair + 2 * kLine));
  }
  EXPECT_EQ(Fetched(), asked_);
  EXPECT_EQ(Counted("calls"), 1000);
  EXPECT_EQ(Counted("background"), 0);
}

class ShortRunsOnThreads : public ReadRunsOnThreads,
                           public ::testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(OfLength, ShortRunsOnThreads,
                         ::testing::Values(3, 4, 5, 8, 20));

TEST_P(ShortRunsOnThreads, FetchAtMostTwiceTheBytesInNoMoreCalls) {
  const auto reader = Open();
  std::mt19937_64 random(GetParam());
  for (int run = 0; run < 50; ++run) {
    const uint64_t size = 1 + random() % (1 << (random() % 18));
    const uint64_t start = random() % (20 * kMib);
    ASSERT_TRUE(Streams(*reader, start, start + GetParam() * size, size));
  }
  EXPECT_LE(Fetched(), 2 * asked_);
  // Only the first run may have fetches that are all in vain.
  EXPECT_LE(Counted("calls"), 51 * GetParam());
}

TEST_F(ReadRunsOnThreads, AReaderThatHasLeftAShortRunFetchesLaterInTheNext) {
  const auto reader = Open();
  constexpr uint64_t kRun = 6 * 256 * kKib;
  for (uint64_t start = 0; start < 20 * kMib; start += 4 * kMib)
    ASSERT_TRUE(Streams(*reader, start, start + kRun, kRun / 6));
  EXPECT_LE(Fetched(), asked_ + kRun);
}

TEST_F(ReadRunsOnThreads, AnyMixOfRunsAndJumpsFetchesAtMostTwiceTheBytes) {
  for (const uint64_t claims : {uint64_t{0}, MORTISE_FS_PINNED_READS}) {
    store_->claims = claims;
    fs_ = nullptr;
    const auto reader = Open();
    std::mt19937_64 random(claims);
    uint64_t at = 0;
    for (int i = 0; i < 3000; ++i) {
      const uint64_t size = 1 + random() % (1 << (random() % 17));
      const uint64_t draw = random() % 100;
      if (draw == 0) at = random() % (25 * kMib);
      if (draw < 6) at += random() % (256 * kKib);
      if (draw > 96) at -= std::min(at, random() % (64 * kKib));
      ASSERT_TRUE(Gives(*reader, at, size)) << i;
      at += size;
      ASSERT_LE(Counted("bytes"), 2 * asked_) << i;
    }
  }
  EXPECT_LE(Fetched(), 2 * asked_);
  EXPECT_GT(Counted("read_ahead.used"), asked_ / 4);
}

TEST_F(ReadRunsOnThreads, StridesThroughWhatIsHeldEarnNoMore) {
  const auto reader = Open();
  ASSERT_TRUE(Streams(*reader, 0, kMib));
  for (uint64_t at = kMib; at < 24 * kMib; at += 128 * kKib)
    ASSERT_TRUE(Gives(*reader, at, 100));
  EXPECT_LE(Fetched(), 2 * asked_);
}

TEST_F(ReadRunsOnThreads, InterleavedRunsAreEachFollowed) {
  const auto reader = Open();
  std::mt19937_64 random(1);
  constexpr int kReads = 256;
  for (uint64_t i = 0; i < kReads; ++i) {
    for (uint64_t column = 0; column < 5; ++column)
      ASSERT_TRUE(Gives(*reader, column * 4 * kMib + i * kLine, kLine));
    ASSERT_TRUE(Gives(*reader, 21 * kMib + random() % kMib, 10));
  }
  EXPECT_LT(Counted("calls") - kReads, 5 * kReads / 3);
}

TEST_F(ReadRunsOnThreads, EachThreadMayHaveARunOfOneReader) {
  const auto reader = Open();
  OnThreads(6, [&](uint64_t index) {
    EXPECT_TRUE(Streams(*reader, index * 4 * kMib, (index + 1) * 4 * kMib));
  });
  EXPECT_LT(Counted("calls"), asked_ / kLine / 3);
  EXPECT_LE(Fetched(), 2 * asked_);
}

TEST_F(ReadRunsOnThreads, ThreadsMayShareARunAndComeOutOfOrder) {
  const auto reader = Open();
  std::atomic<uint64_t> next = 0;
  OnThreads(4, [&](int) {
    for (uint64_t at = 0; (at = next.fetch_add(kLine)) < 8 * kMib;)
      ASSERT_TRUE(Gives(*reader, at, kLine));
  });
  // The same, in an order that no scheduler can change.
  const int64_t before = Counted("calls");
  ASSERT_TRUE(Streams(*reader, 20 * kMib, 20 * kMib + 32 * kLine));
  for (uint64_t i = 32; i < 512; ++i)
    ASSERT_TRUE(Gives(*reader, 20 * kMib + (i ^ 1) * kLine, kLine));
  EXPECT_LT(Counted("calls") - before, 512 / 3);
  EXPECT_LE(Fetched(), 2 * asked_);
}

TEST_F(ReadRunsOnThreads, HintsAreHonoured) {
  ASSERT_TRUE(Streams(*Open(MORTISE_ACCESS_RANDOM), 0, kMib));
  EXPECT_EQ(Counted("calls"), kMib / kLine);
  const auto promised = Open(MORTISE_ACCESS_SEQUENTIAL);
  ASSERT_TRUE(Gives(*promised, 0, kMib));
  Await("bytes", 5 * kMib);
  EXPECT_EQ(Fetched(), 5 * kMib);
}

TEST_F(ReadRunsOnThreads, AFileTakesNoMoreCallsThanItsReads) {
  ASSERT_TRUE(Streams(*Open(), 0, 2 * kLine));
  for (const uint64_t size : {kKib, kMib, 3 * kMib / 2, 5 * kMib + 1}) {
    const std::string_view content = Old().substr(0, size);
    store_->Set(content);
    const int64_t before = Counted("calls");
    ASSERT_TRUE(
        Streams(*Open(MORTISE_ACCESS_SEQUENTIAL), 0, size + 1, kMib, content));
    EXPECT_LE(Counted("calls") - before, size / kMib + 1) << size;
  }
}

TEST_F(ReadRunsOnThreads, ASlowReaderHoldsLittleAndUsesIt) {
  const auto reader = Open();
  for (uint64_t at = 0; at < 4 * kMib; at += kLine) {
    ASSERT_TRUE(Gives(*reader, at, kLine));
    ASSERT_LT(Buffered(), 256 * kKib);
    time_.Advance(50ms);
  }
  EXPECT_LT(Counted("calls"), 4 * kMib / kLine / 3);
  EXPECT_LT(Fetched(), 4 * kMib + 256 * kKib);
}

TEST_F(ReadRunsOnThreads, ReadersShareTheBudget) {
  budget_ = 2 * kMib;
  store_->claims = MORTISE_FS_PINNED_READS;
  store_->on_read = [&](const auto&) {
    EXPECT_LE(Buffered(), budget_);
    return absl::OkStatus();
  };
  // The first takes what it can, and then stops with it.
  const auto first = Open();
  ASSERT_TRUE(Streams(*first, 0, 4 * kMib));
  EXPECT_GT(Buffered(), kMib / 2);
  std::vector<std::unique_ptr<Reader>> readers(8);
  for (auto& reader : readers) reader = Open();
  const int64_t before = Counted("calls");
  for (uint64_t at = 0; at < 2 * kMib; at += kLine) {
    for (const auto& reader : readers) ASSERT_TRUE(Gives(*reader, at, kLine));
  }
  EXPECT_LT(Counted("calls") - before, 8 * 2 * kMib / kLine / 3);
  EXPECT_TRUE(Streams(*first, 4 * kMib, 5 * kMib));
}

TEST_F(ReadRunsOnThreads, MoreReadersThanTheBudgetServesNeverWaitForIt) {
  budget_ = kMib;
  std::vector<std::unique_ptr<Reader>> readers(200);
  for (auto& reader : readers) reader = Open();
  for (uint64_t at = 0; at < 12 * kLine; at += kLine) {
    for (const auto& reader : readers) ASSERT_TRUE(Gives(*reader, at, kLine));
    ASSERT_LE(Buffered(), budget_);
  }
  // Once they are idle, they give way to one that reads.
  time_.Advance(2s);
  const int64_t before = Counted("calls");
  ASSERT_TRUE(Streams(*Open(), 0, 4 * kMib));
  EXPECT_LT(Counted("calls") - before, 4 * kMib / kLine / 3);
  readers.clear();
  Fetched();
  EXPECT_EQ(Buffered(), 0);
}

}  // namespace
}  // namespace mortise::host
