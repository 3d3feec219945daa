// http:// beside the real `curl -L`, on servers that are careless in many ways.
// Whatever curl downloads whole we read whole, and we never succeed with other
// bytes.
//
// We differ from curl on purpose in these, which other tests pin:
// - A redirect from https to http is refused, as browsers refuse it for a
//   download, since anyone on the way could change the bytes.
// - A reply that is only a part of the file is completed or is an error, where
//   curl succeeds with the part.
// - Cookies are kept along a redirect, as by a browser or by `curl -b ""`.

#include <random>

#include "sloppy_site.h"
#include "stores.h"
#include "support/rounds.h"

namespace mortise {
namespace {

// MORTISE_TEST_SITES=5000 makes a longer search.
uint32_t SiteCount() {
  const char* wanted = std::getenv("MORTISE_TEST_SITES");
  return wanted ? std::stoul(wanted) : Rounds(120);
}

size_t DrawSize(std::mt19937& random) {
  constexpr size_t kEdges[] = {0, 1, 16 * kKib, 256 * kKib, kMib, kMib + 1};
  if (random() % 25 == 0) return 9 * kMib + random() % kKib;
  return random() % 3 == 0 ? kEdges[random() % 6] : random() % (2 * kMib);
}

// Any byte of the head or of the body.
size_t DrawCut(std::mt19937& random, size_t size) {
  return random() % (random() % 2 ? 300 : size + 300);
}

absl::StatusOr<std::string> OutputOf(const Words& command) {
  Outcome outcome = RunProgram(command);
  if (outcome.status != 0) return absl::UnknownError(outcome.err);
  return std::move(outcome.out);
}

absl::StatusOr<std::string> Curl(const std::string& url) {
  return OutputOf({"curl", "-q", "-fsSL", "-b", "", url});
}

// The bytes that a reader gave, with their offsets.
using Pieces = std::vector<std::pair<size_t, std::string>>;

// Reads here and there, and then all in order. It goes on after a failure, as
// a caller may, and gives the first.
absl::Status ReadAbout(const Host& host, const std::string& url, size_t size,
                       std::mt19937& random, Pieces& pieces) {
  const auto place = [&] { return random() % (size + 10); };
  const auto length = [&] { return 1 + random() % (2U << random() % 19); };
  ReadHints hints{.access = static_cast<int64_t>(random() % 3)};
  if (random() % 3 == 0) {
    hints.first_offset = place();
    hints.first_size = length();
  }
  MORTISE_ASSIGN_OR_RETURN(const auto reader,
                           host.files().OpenReader(kForever, url, hints));
  EXPECT_THAT(reader->info().size, ::testing::AnyOf(-1, size));
  absl::Status first_failure;
  const auto take = [&](size_t at, size_t wanted, std::string bytes) {
    EXPECT_EQ(bytes.size(), std::min(wanted, size - std::min(at, size))) << at;
    pieces.emplace_back(std::min(at, size), std::move(bytes));
  };
  const auto read = [&](size_t at, size_t wanted) {
    const auto bytes = ReadAt(*reader, at, wanted);
    first_failure.Update(bytes.status());
    if (bytes.ok()) take(at, wanted, *bytes);
  };
  if (hints.first_size > 0) read(hints.first_offset, hints.first_size);
  for (int i = 0; i < 4; ++i) {
    const size_t at = random() % 4 ? place() : 0;
    read(at, length());
  }
  std::vector<std::string> buffers(3);
  std::vector<Range> ranges;
  for (std::string& buffer : buffers) {
    buffer.resize(length());
    ranges.push_back({place(), buffer});
  }
  const absl::Status status = reader->ReadRanges(kForever, ranges);
  first_failure.Update(status);
  for (size_t i = 0; status.ok() && i < ranges.size(); ++i) {
    take(ranges[i].offset, buffers[i].size(),
         buffers[i].substr(0, ranges[i].count));
  }
  for (size_t at = 0; at <= size; at += 700'000) read(at, 700'000);
  return first_failure;
}

bool AreAllOf(const Pieces& pieces, std::string_view content) {
  return std::all_of(pieces.begin(), pieces.end(), [&](const auto& piece) {
    return content.substr(piece.first).starts_with(piece.second);
  });
}

// Where only the closing of the connection ends a body, a cut can be found out
// only from a server that gives ranges.
bool CutsShow(const Habits& habits) {
  return habits.framing != Framing::kClosing ||
         (habits.ranges == Ranges::kHonoured &&
          habits.link != Link::kLapsingIntoAPage);
}

class BesideCurl : public ::testing::Test {
 protected:
  void SetUp() override {
    NEEDS(RunProgram({"curl", "--version"}).status == 0, "install curl");
  }

  const std::string noise_ = Noise(10 * kMib);
  const Host host_ = CloudHost("", {{"retries", "3"}});
};

TEST_F(BesideCurl, WhatCurlDownloadsWeReadEvenIfAReplyIsCut) {
  const TempDir disk;
  for (uint32_t seed = 0; seed < SiteCount() && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    const Habits habits = Habits::Draw(seed);
    const std::string content = noise_.substr(seed % kKib, DrawSize(random));
    SCOPED_TRACE(
        Cat("seed ", seed, ", size ", content.size(), ", ", habits.ToString()));
    SloppySite site(habits, content);
    ASSERT_TRUE(SameBytes(Curl(site.url()), content));

    const auto maybe_cut = [&](int among) {
      const int reply = static_cast<int>(random() % among);
      const size_t bytes = DrawCut(random, content.size());
      site.Cut(CutsShow(habits) && random() % 2 ? reply : -1, bytes);
    };
    const int per_request =
        habits.link == Link::kNone ? 1 : habits.redirects + 1;
    maybe_cut(per_request);
    if (random() % 2) {
      EXPECT_TRUE(SameBytes(
          OutputOf({Tool(), "cat", "-o", "http:retry_wait_ms=1", site.url()}),
          content));
    } else {
      EXPECT_OK(OutputOf({Tool(), "cp", "-o", "http:retry_wait_ms=1", "-o",
                          "file:durable=false", site.url(), disk / "copy"}));
      EXPECT_TRUE(SameBytes(Get(disk / "copy"), content));
    }

    maybe_cut(3 * per_request);
    Pieces pieces;
    EXPECT_OK(ReadAbout(host_, site.url(), content.size(), random, pieces));
    EXPECT_TRUE(AreAllOf(pieces, content));
    const auto info = host_.files().Stat(kForever, site.url(), 0);
    ASSERT_TRUE(info.ok()) << info.status();
    EXPECT_THAT(info->size, ::testing::AnyOf(-1, content.size()));
  }
}

TEST_F(BesideCurl, AFileThatIsReplacedIsNeverMixedWithItsSuccessor) {
  int errors = 0;
  for (uint32_t seed = 0; seed < SiteCount() && !HasFailure(); ++seed) {
    std::mt19937 random(seed);
    Habits habits = Habits::Draw(seed);
    if (seed % 2) habits.ranges = Ranges::kHonoured;
    habits.redirects = 1;
    const std::string before = noise_.substr(0, 300'000 + DrawSize(random));
    // Of the same size, and perhaps with much the same bytes.
    std::string after = before;
    const size_t same = random() % 2 ? random() % before.size() : 0;
    for (size_t at = same; at < after.size(); at += 1 + seed % 3 * 50'000)
      after[at] ^= 1;
    SCOPED_TRACE(
        Cat("seed ", seed, ", size ", before.size(), ", ", habits.ToString()));
    SloppySite site(habits, before);
    const int reply = static_cast<int>(1 + random() % 4);
    site.Replace(reply, after);
    if (CutsShow(habits)) site.Cut(reply - 1, random() % before.size());

    Pieces pieces;
    absl::Status status;
    if (random() % 3 == 0) {
      const auto whole = host_.ReadFile(kForever, site.url());
      status = whole.status();
      EXPECT_TRUE(!whole.ok() || *whole == before || *whole == after);
    } else {
      status = ReadAbout(host_, site.url(), before.size(), random, pieces);
      EXPECT_TRUE(AreAllOf(pieces, before) || AreAllOf(pieces, after));
    }
    if (status.ok()) continue;
    EXPECT_EQ(ReasonOf(status), MORTISE_REASON_VERSION_CHANGED) << status;
    ++errors;
  }
  EXPECT_GT(errors, Rounds(10));
}

TEST_F(BesideCurl, AReplyMayBeCutAtEveryByte) {
  const std::string content = noise_.substr(0, 20);
  for (const Framing framing :
       {Framing::kLength, Framing::kChunked, Framing::kClosing}) {
    // With interim replies, and behind a redirect.
    SloppySite site({.framing = framing, .link = Link::kPlain, .quirks = 1},
                    content);
    ASSERT_TRUE(SameBytes(Curl(site.url()), content));
    for (const int reply : {0, 1}) {
      for (size_t bytes = 0; bytes < 300; bytes += kSanitized ? 7 : 1) {
        site.Cut(reply, bytes);
        ASSERT_TRUE(SameBytes(host_.ReadFile(kForever, site.url()), content))
            << "reply " << reply << " cut at " << bytes;
      }
    }
  }
}

}  // namespace
}  // namespace mortise
