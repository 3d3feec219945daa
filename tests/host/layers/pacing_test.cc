// The layers that make a call wait: retry and throttle.

#include "layer_fixture.h"
#include "layers/retry.h"
#include "layers/throttle.h"

namespace mortise::host {
namespace {

const absl::Status kBusy = absl::UnavailableError("busy");

class Retry : public LayerTest {
 protected:
  Retry() { Start(); }
  void Start(uint64_t unclaimed = 0) {
    fs_ = AddRetries(Watched("mem://", unclaimed), {5, 100ms, 500ms}, time_);
    Must(Write(*store_, "/a", "content"));
  }
  // The store does the work, and its answer is lost.
  void Fail(std::string_view slot, int times,
            const absl::Status& status = kBusy) {
    watcher_->after = [=](const Invocation& call) mutable {
      return call.operation.name == slot && times-- > 0 ? status
                                                        : absl::OkStatus();
    };
  }
  absl::Status Stat(const Context& context = kForever) {
    return fs_->Stat(context, "/a", 0).status();
  }
};

TEST_F(Retry, BacksOffWithJitterAndThenGivesUp) {
  Fail("stat", 11);
  EXPECT_ERROR(Stat(), UNAVAILABLE, "busy", "attempt 6");
  EXPECT_OK(Stat());
  ASSERT_EQ(time_->sleeps.size(), 10U);
  int i = 0;
  for (const auto ceiling : {100ms, 200ms, 400ms, 500ms, 500ms}) {
    EXPECT_GE(time_->sleeps[i], ceiling / 2);
    EXPECT_LE(time_->sleeps[i], ceiling);
    EXPECT_NE(time_->sleeps[i], time_->sleeps[i + 5]);
    ++i;
  }
  EXPECT_EQ(Counted("retry.repeats"), 10);
  EXPECT_EQ(Counted("retry.failures"), 1);
}

TEST_F(Retry, WaitsAsLongAsTheStoreAsksButNotPastTheDeadline) {
  Fail("stat", 9, WithRetryAfter(absl::ResourceExhaustedError("slow"), 4min));
  EXPECT_ERROR(Stat(kForever.WithDeadline(time_->Now() + 10min)),
               RESOURCE_EXHAUSTED, "attempt 3");
  EXPECT_THAT(time_->sleeps, ElementsAre(4min, 4min));
}

TEST_F(Retry, StopsWhenCancelledWhileItWaits) {
  std::atomic<bool> cancelled = false;
  time_->on_sleep = [&] { cancelled = true; };
  Fail("stat", 1);
  EXPECT_ERROR(Stat(Context(&cancelled)), CANCELLED, "busy");
  EXPECT_EQ(Counted("stat"), 1);
}

TEST_F(Retry, LeavesAnErrorThatWillNotPass) {
  for (const absl::Status& status :
       {absl::NotFoundError(""), absl::InternalError(""),
        ErrorForReason(MORTISE_REASON_NO_SPACE),
        WithReason(kBusy, MORTISE_REASON_OUTCOME_UNKNOWN)}) {
    Fail("stat", 1, status);
    EXPECT_EQ(Stat(), status);
  }
}

TEST_F(Retry, RepeatsReadsAndNothingThatChangesTheStore) {
  char byte = 0;
  Range range{0, {&byte, 1}};
  const std::string_view path = "/d";
  mortise_code code = MORTISE_OK;
  const auto open = [&] { return Must(fs_->OpenReader(kForever, "/a", {})); };
  const auto write = [&] { return Write(*fs_, "/b", "x"); };
  using Calls =
      std::vector<std::pair<const char*, std::function<absl::Status()>>>;
  const Calls safe = {
      {"open_reader", [&] { return Read(*open(), 0, 1).status(); }},
      {"read_at", [&] { return Read(*open(), 0, 1).status(); }},
      {"read_ranges",
       [&] {
         return open()->ReadRanges(kForever, {&range, 1});
       }},
      {"map", [&] { return open()->Map(kForever).status(); }},
      {"open_cursor", [&] { return List(*fs_, "/").status(); }},
      {"open_writer", write}};
  const Calls unsafe = {
      {"write", write},
      {"commit", write},
      {"sync",
       [&] {
         return Must(fs_->OpenWriter(kForever, "/b", {}))->Sync(kForever);
       }},
      {"rename", [&] { return fs_->Rename(kForever, "/b", "/c", 0); }},
      {"copy", [&] { return fs_->Copy(kForever, "/c", "/d", 0); }},
      {"remove_file", [&] { return fs_->RemoveFile(kForever, "/c"); }},
      {"remove_files",
       [&] {
         return fs_->RemoveFiles(kForever, {&path, 1}, {&code, 1});
       }},
      {"make_directory", [&] { return fs_->MakeDirectory(kForever, "/e"); }},
      {"remove_directory",
       [&] { return fs_->RemoveDirectory(kForever, "/e"); }}};
  for (const auto& [slot, call] : safe) {
    Fail(slot, 1);
    EXPECT_OK(call()) << slot;
  }
  for (const auto& [slot, call] : unsafe) {
    Fail(slot, 1);
    EXPECT_EQ(call(), kBusy) << slot;
  }
  EXPECT_EQ(Counted("retry.repeats"), std::ssize(safe));
  Start(MORTISE_FS_ATOMIC_COMMIT);
  Fail("open_writer", 1);
  EXPECT_EQ(write(), kBusy);
}

TEST_F(Retry, AListingThatLosesABatchHasEachEntryOnce) {
  for (int i = 0; i < 700; ++i) Must(Write(*store_, Cat("/", i), ""));
  watcher_->after = [&](const Invocation& call) {
    const bool lost =
        call.operation.name == "next_entries" &&
        (Counted("next_entries") == 2 || Counted("next_entries") == 5);
    return lost ? kBusy : absl::OkStatus();
  };
  EXPECT_EQ(Must(List(*fs_, "/")), Must(List(*store_, "/")));
  EXPECT_EQ(Counted("retry.repeats"), 2);
}

class Throttle : public LayerTest {
 protected:
  void Start(Rates rates) { fs_ = AddThrottle(Watched(), rates, time_); }
  absl::Status Stat(const Context& context = kForever) {
    return fs_->Stat(context, "/", 0).status();
  }
};

TEST_F(Throttle, AllowsABurstOfOneSecondAndThenKeepsTheRate) {
  Start({.requests = 10});
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 12; ++i) Must(Stat());
    EXPECT_THAT(std::exchange(time_->sleeps, {}), ElementsAre(100ms, 100ms));
    time_->Advance(1h);
  }
  EXPECT_EQ(Counted("throttle.waits"), 4);
  EXPECT_EQ(Counted("throttle.ns"), 400'000'000);
}

TEST_F(Throttle, ChargesTheBytesThatAreMoved) {
  Start({.bytes = 100});
  Must(Write(*fs_, "/a", std::string(300, 'x')));
  Must(Read(*Must(fs_->OpenReader(kForever, "/a", {})), 250, 10'000));
  EXPECT_THAT(time_->sleeps, ElementsAre(2s, 500ms));
}

TEST_F(Throttle, AReadThatCannotWaitLeavesItsDebtToTheNext) {
  Start({.bytes = 1});
  Must(Write(*store_, "/a", std::string(3601, 'x')));
  const auto reader = Must(fs_->OpenReader(kForever, "/a", {}));
  const Context soon = kForever.WithTimeout(10min);
  EXPECT_OK(Read(*reader, 0, 3601, soon));
  EXPECT_OK(Stat(soon));
  EXPECT_ERROR(Read(*reader, 0, 1, soon), DEADLINE_EXCEEDED);
  EXPECT_OK(Read(*reader, 0, 1));
  EXPECT_THAT(time_->sleeps, ElementsAre(1h, 1s));
}

TEST_F(Throttle, ACallThatGivesUpUsesNoTokens) {
  Start({.requests = 1, .bytes = 1});
  const auto writer = Must(fs_->OpenWriter(kForever, "/a", {}));
  EXPECT_ERROR(
      writer->Write(kForever.WithTimeout(10min), std::string(3600, 'x')),
      DEADLINE_EXCEEDED, "deadline");
  std::atomic<bool> cancelled = false;
  time_->on_sleep = [&] { cancelled = true; };
  EXPECT_ERROR(Stat(Context(&cancelled)), CANCELLED);
  EXPECT_EQ(Counted("write") + Counted("stat"), 0);
  Must(writer->Write(kForever, "x"));
  EXPECT_THAT(time_->sleeps, ElementsAre(1s));
}

}  // namespace
}  // namespace mortise::host
