// The parts of the shared code that need a clock or limits of a test's
// choosing.

#include "client/credentials.h"
#include "http/transfer.h"
#include "objects/bucket.h"
#include "stores.h"

namespace mortise::cloud {
namespace {

using namespace objects;

constexpr int64_t kMinute = 60'000'000'000;

class TokenCache : public ::testing::Test {
 protected:
  std::string Token() {
    return Cat(ValueOf(*Must(cache_.Get(kForever, false)), "token"));
  }

  std::atomic<int64_t> now_ = kMinute;
  std::atomic<int> fetches_ = 0;
  std::function<absl::Status()> before_ = [] { return absl::OkStatus(); };
  CredentialCache cache_{
      {{"a vault",
        [this](const Context&) -> absl::StatusOr<Credentials> {
          const int number = ++fetches_;
          MORTISE_RETURN_IF_ERROR(before_());
          return Credentials{{{"token", Cat(number)}}, now_ + 60 * kMinute};
        }},
       Fixed("somebody else's", {{{"token", "wrong"}}})},
      [this] { return now_.load(); }};
};

TEST_F(TokenCache, OneThreadRefreshesAheadOfExpiryWhileTheOthersGoOn) {
  OnThreads(8, [&](int) { EXPECT_EQ(Token(), "1"); });
  now_ += 54 * kMinute;
  EXPECT_EQ(Token(), "1");
  now_ += 2 * kMinute;
  before_ = [&] {
    OnThreads(4, [&](int) { EXPECT_EQ(Token(), "1"); });
    return absl::OkStatus();
  };
  EXPECT_EQ(Token(), "2");
  EXPECT_EQ(fetches_, 2);
}

TEST_F(TokenCache, AFailedRefreshIsBorneUntilExpiryAndChangesNoIdentity) {
  EXPECT_EQ(Token(), "1");
  before_ = [] { return NotSet("gone"); };
  now_ += 56 * kMinute;
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Token(), "1");
  EXPECT_EQ(fetches_, 2);
  now_ += 5 * kMinute;
  for (int i = 0; i < 3; ++i)
    EXPECT_ERROR(cache_.Get(kForever, false), UNAUTHENTICATED, "a vault: gone");
  before_ = [] { return absl::OkStatus(); };
  now_ += kMinute;
  EXPECT_EQ(Token(), "4");
}

TEST_F(TokenCache, ACallerWhoGivesUpLeavesTheSourceForTheNext) {
  std::atomic<bool> cancelled = false;
  before_ = [&] {
    return cancelled.exchange(true) ? absl::OkStatus() : NotSet("no answer");
  };
  EXPECT_ERROR(cache_.Get(Context(&cancelled), false), CANCELLED);
  EXPECT_EQ(Token(), "2");
}

TEST(Transfer, ThatIsAbandonedBeforeItBeginsSendsNoShorterBody) {
  FaultServer server;
  Budget budget(kMiB);
  const auto spool = std::make_shared<Spool>(budget);
  spool->Append("content", Need::kWrite);
  Transfer transfer(
      {.method = "PUT", .origin = server.url(), .body = {.content = spool}});
  transfer.Abandon();
  const CURLcode code = curl_easy_perform(transfer.Begin({}, nullptr));
  transfer.Finish(code);
  EXPECT_EQ(code, CURLE_ABORTED_BY_CALLBACK);
  EXPECT_THAT(server.TakeLog(), IsEmpty());
}

TEST(PartSize, GrowsSoThatAStreamOf5TibFitsInTenThousandParts) {
  const UploadLimits limits{.part_size = 8 * kMiB};
  const UploadLimits equal{.part_size = 8 * kMiB, .equal_parts = true};
  const uint64_t most = uint64_t{5} << 40;
  uint64_t unhinted = 0;
  for (uint64_t i = 0; i < limits.most_parts; ++i) {
    unhinted += limits.PartSize(i, 0);
    ASSERT_LE(limits.PartSize(i, UINT64_MAX), uint64_t{5} << 30);
    ASSERT_EQ(equal.PartSize(i, most), equal.PartSize(0, most));
  }
  EXPECT_GE(unhinted, most);
  EXPECT_GE(equal.PartSize(0, most) * equal.most_parts, most);
  EXPECT_EQ(limits.PartSize(999, 0), 8 * kMiB);
}

TEST(Budget, WhatCanBeDoneWithoutLeavesRoomForWhatCannot) {
  Budget budget(8 * kSlabSize);
  auto ahead = std::make_unique<Spool>(budget);
  ahead->Reserve(100 * kMiB, Need::kReadAhead);
  EXPECT_EQ(ahead->size(), 4 * kSlabSize);
  const std::string bytes = Noise(3 * kMiB);
  Spool part(budget);
  EXPECT_EQ(part.Append(bytes, Need::kWriteBehind), 2 * kSlabSize);
  EXPECT_EQ(part.Append(bytes.substr(part.size()), Need::kWrite),
            2 * kSlabSize);
  ahead.reset();
  EXPECT_EQ(part.Append(bytes.substr(part.size()), Need::kWrite),
            4 * kSlabSize);
  EXPECT_OK(part.Spill(kForever, bytes.substr(part.size())));
  std::string across(kMiB, '\0');
  EXPECT_OK(part.Read(kMiB + 5, across));
  EXPECT_TRUE(SameBytes(across, bytes.substr(kMiB + 5, kMiB)));
}

TEST(Budget, AsksForIdleMemoryBackOnlyWhenItRunsOut) {
  struct Idle : Hoarder {
    void Shed(std::chrono::milliseconds idle) override {
      bytes.reset();
      patience = idle;
    }
    std::chrono::milliseconds patience{};
    std::optional<Spool> bytes;
  };
  Budget budget(8 * kSlabSize);
  const auto idle = std::make_shared<Idle>();
  idle->bytes.emplace(budget).Reserve(3 * kSlabSize, Need::kReadAhead);
  budget.Enrol(idle);
  EXPECT_THAT(Spool(budget).Reserve(kSlabSize, Need::kReadAhead), SizeIs(1));
  EXPECT_TRUE(idle->bytes);
  const Budget::Share one(budget);
  const Budget::Share another(budget);
  EXPECT_THAT(Spool(budget).Reserve(kMiB, Need::kReadAhead), SizeIs(4));
  EXPECT_FALSE(idle->bytes);
  EXPECT_EQ(idle->patience, std::chrono::milliseconds(1060));
}

TEST(Encoding, TimesAndNamesAreThoseOfTheStandards) {
  const int64_t moment = int64_t{784'111'777} * 1'000'000'000;
  EXPECT_EQ(HttpTime(moment), "Sun, 06 Nov 1994 08:49:37 GMT");
  EXPECT_EQ(ParseHttpTime(HttpTime(moment)), moment);
  EXPECT_EQ(ParseIsoTime("1994-11-06T09:49:37.5+01:00"), moment + 500'000'000);
  for (const char* text : {"é", "\x01\xC2\x85", "📁"})
    EXPECT_TRUE(IsUtf8(text) && FitsJson(text));
  for (const char* text : {"\xC3", "\xC0\x80", "\xED\xA0\x80", "\xC2 "})
    EXPECT_FALSE(IsUtf8(text) || FitsJson(text));
}

}  // namespace
}  // namespace mortise::cloud
