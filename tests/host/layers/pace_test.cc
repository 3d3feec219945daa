#include "layers/pace.h"

#include <deque>
#include <random>

#include "layer_fixture.h"

namespace mortise::host {
namespace {

using Verdict = Slowness::Verdict;

TEST(Slowness, TakesSeveralReadsInARowToChange) {
  Slowness slowness;
  for (int i = 0; i < 100; ++i) {
    slowness.Record(4096, 2us);
    slowness.Record(1 << 20, 1ms);
    slowness.Record(4096, 1s);  // It lost its processor.
    EXPECT_EQ(slowness.verdict(), Verdict::kQuick);
  }
  slowness.Record(4096, 30ms);
  EXPECT_EQ(slowness.verdict(), Verdict::kSlow);
  for (int i = 0; i < 3; ++i) slowness.Record(4096, 2us);
  EXPECT_EQ(slowness.verdict(), Verdict::kSlow);
  slowness.Record(4096, 2us);
  EXPECT_EQ(slowness.verdict(), Verdict::kQuick);
  for (int i = 0; i < 4; ++i) slowness.Record(8192, 150us);
  EXPECT_EQ(slowness.verdict(), Verdict::kSlow);
}

// A store in simulated time, which a stream keeps as busy as its pace allows.
struct SimulatedStore {
  size_t connections;
  double mb_per_second;  // Of each connection.
  double jitter = 0;     // A round trip takes 30 ms, and up to this many more.
  bool last_first = false;  // Whether the newest call gets the next connection.
};

struct Streamed {
  double mb_per_second;
  double mean_queue_ms;  // For how long a call waited for a connection.
};

Streamed StreamFrom(const SimulatedStore& store) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  struct Call {
    Pace::Ticket ticket;
    Environment::Time start;
    uint64_t bytes;
  };
  constexpr int kCalls = 2000;
  std::mt19937_64 random(1);
  Pace pace;
  Environment::Time now;
  std::deque<Call> waiting;
  std::multimap<Environment::Time, Call> running;
  double megabytes = 0;
  Milliseconds queued{0};
  for (int ended = 0; ended < kCalls; ++ended) {
    while (pace.HasRoom()) {
      waiting.push_back({pace.Begin(now, true), now,
                         std::min<uint64_t>(pace.request_size(), 8 << 20)});
    }
    while (running.size() < store.connections && !waiting.empty()) {
      const auto next = store.last_first ? waiting.end() - 1 : waiting.begin();
      const Milliseconds time(
          30 * (1 + store.jitter * static_cast<double>(random() % 100) / 100) +
          static_cast<double>(next->bytes) / store.mb_per_second / 1000);
      queued += now - next->start;
      running.emplace(now + std::chrono::duration_cast<Pace::Duration>(time),
                      *next);
      waiting.erase(next);
    }
    const auto first = running.extract(running.begin());
    const Call& call = first.mapped();
    now = first.key();
    pace.End(call.ticket, now, call.bytes, now - call.start);
    megabytes += static_cast<double>(call.bytes) / 1e6;
  }
  return {1000 * megabytes / Milliseconds(now.time_since_epoch()).count(),
          queued.count() / kCalls};
}

TEST(Pace, FillsAStoreThatServesCallsSideBySide) {
  for (const double rate : {1, 80}) {
    EXPECT_GT(StreamFrom({100, rate}).mb_per_second, 14 * rate) << rate;
    EXPECT_GT(StreamFrom({100, rate, 2}).mb_per_second, 6 * rate) << rate;
  }
}

TEST(Pace, GivesOneConnectionLargeCallsAndNoQueue) {
  for (const SimulatedStore& store :
       {SimulatedStore{1, 10}, {1, 100}, {1, 10, 1}, {1, 10, 0, true}}) {
    const Streamed streamed = StreamFrom(store);
    EXPECT_GT(streamed.mb_per_second, store.mb_per_second / 2);
    EXPECT_LT(streamed.mean_queue_ms, 40);
  }
}

TEST(Pace, FindsTheSizeOfAPoolOfConnections) {
  const Streamed streamed = StreamFrom({4, 10});
  EXPECT_GT(streamed.mb_per_second, 18);
  EXPECT_LT(streamed.mean_queue_ms, 60);
}

TEST(Pace, ShrinksItsRequestsWhenTheRateFalls) {
  Pace pace;
  const auto read = [&](uint64_t bytes, uint64_t bytes_per_ms) {
    pace.End(pace.Begin({}, true), {}, bytes,
             30ms + std::chrono::milliseconds(bytes / bytes_per_ms));
  };
  for (int i = 0; i < 10; ++i) read(pace.request_size(), 100'000);
  EXPECT_NEAR(pace.request_size(), 4'500'000, 500'000);
  for (int i = 0; i < 10; ++i) read(pace.request_size(), 2'000);
  EXPECT_NEAR(pace.request_size(), 90'000, 50'000);
}

}  // namespace
}  // namespace mortise::host
