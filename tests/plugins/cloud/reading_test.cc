// Reading from every store: what it costs, and what it survives.

#include <random>
#include <set>

#include "sloppy_site.h"
#include "stores.h"

namespace mortise {
namespace {

class Reading : public EveryStore {
 protected:
  void StoreNoise(size_t size) {
    content_ = Noise(size);
    Store("file", content_);
  }
  absl::StatusOr<std::string> ReadWhole() {
    return host_->ReadFile(kForever, Uri("file"));
  }

  std::string content_;
};
FOR_EVERY_STORE(Reading);

TEST_P(Reading, ASmallObjectIsOneRequestOnOneConnection) {
  StoreNoise(100 * kKib);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(SameBytes(ReadWhole(), content_));
  EXPECT_THAT(TakeMethods(), ElementsAre("GET", "GET", "GET"));
  EXPECT_EQ(Must(host_->files().Stat(kForever, Uri("file"), 0)).size,
            100 * 1024);
  EXPECT_THAT(TakeMethods(), SizeIs(1));
  EXPECT_EQ(proxy_->connections(), 1);
}

TEST_P(Reading, OpeningFetchesTheFirstRangeOrNothingIfTheVersionIsKnown) {
  StoreNoise(3 * kMib);
  auto reader = Open("file", {.first_offset = 2 * kMib, .first_size = 5000});
  EXPECT_TRUE(SameBytes(ReadAt(*reader, 2 * kMib, 5000),
                        content_.substr(2 * kMib, 5000)));
  EXPECT_THAT(TakeMethods(), SizeIs(1));
  EXPECT_EQ(Counter("bytes_received"), 5000);

  const FileInfo info = reader->info();
  reader = Open("file", {.version = info.version, .size = info.size});
  EXPECT_THAT(TakeMethods(), IsEmpty());
  EXPECT_TRUE(SameBytes(ReadAt(*reader, 7, 9), content_.substr(7, 9)));
  EXPECT_EQ(
      Open("file", {.first_offset = 9 * kMib, .first_size = 1})->info().size,
      info.size);
}

TEST_P(Reading, RandomReadsFetchWhatTheyAskForAndNoMore) {
  StoreNoise(8 * kMib);
  const auto reader = Open("file");
  const int64_t opened = Counter("bytes_received");
  TakeMethods();
  for (const size_t at : {7 * kMib, kMib, 5 * kMib, 3 * kMib + 1}) {
    EXPECT_TRUE(
        SameBytes(ReadAt(*reader, at, 4096), content_.substr(at, 4096)));
  }
  EXPECT_THAT(TakeMethods(), SizeIs(4));
  EXPECT_EQ(Counter("bytes_received") - opened, 4 * 4096);
}

TEST_P(Reading, SequentialReadsAreFetchedAheadSideBySideAndOnce) {
  StoreNoise(24 * kMib);
  Rendezvous four(4);
  proxy_->Interfere(
      [](const Message& request) {
        return std::stoul(request["range"].substr(6)) > 12 * kMib;
      },
      [&](Exchange&) { four.Arrive(); }, 4);
  const auto reader = Open("file");
  std::string bytes;
  while (bytes.size() < content_.size())
    bytes += Must(ReadAt(*reader, bytes.size(), 16 * kKib));
  EXPECT_TRUE(SameBytes(bytes, content_));
  EXPECT_TRUE(four.met());
  EXPECT_LT(TakeMethods().size(), 64U);  // Of 1,536 reads.
  EXPECT_EQ(Counter("bytes_received"), std::ssize(content_));
}

TEST_P(Reading, ReadersWithOneSlabEachAllFetchAhead) {
  constexpr int kReaders = 8;
  constexpr size_t kSlab = 256 * kKib;
  StoreNoise(4 * kSlab);
  host_ = Connect({{"memory_mib", "4"}});  // Half is for reading ahead.
  std::vector<std::unique_ptr<Reader>> readers;
  for (int i = 0; i < kReaders; ++i) readers.push_back(Open("file"));
  Rendezvous all(kReaders);
  proxy_->Interfere(
      [](const Message& request) {
        return request["range"].starts_with(Cat("bytes=", 3 * kSlab));
      },
      [&](Exchange&) { all.Arrive(); }, kReaders);
  for (size_t at = 0; at < content_.size(); at += kSlab) {
    for (const auto& reader : readers) {
      EXPECT_TRUE(
          SameBytes(ReadAt(*reader, at, kSlab), content_.substr(at, kSlab)));
    }
  }
  EXPECT_TRUE(all.met());
  EXPECT_EQ(Counter("bytes_received"), kReaders * std::ssize(content_));
}

TEST_P(Reading, NearRangesShareARequestAndFarOnesDoNot) {
  StoreNoise(8 * kMib);
  const auto reader = Open("file");
  TakeMethods();
  const size_t offsets[] = {4 * kMib + 50'000, kMib,    4 * kMib, kMib + 500,
                            4 * kMib + 2000,   9 * kMib};
  std::vector<std::string> parts(6, std::string(1000, '\0'));
  std::vector<Range> ranges;
  for (size_t i = 0; i < parts.size(); ++i)
    ranges.push_back({offsets[i], parts[i]});
  EXPECT_OK(reader->ReadRanges(kForever, ranges));
  EXPECT_THAT(TakeMethods(), SizeIs(2));
  for (size_t i = 0; i < 5; ++i)
    EXPECT_TRUE(SameBytes(parts[i], content_.substr(offsets[i], 1000)));
  EXPECT_EQ(ranges[5].count, 0U);
}

TEST_P(Reading, AnyMixOfReadsFromThreadsGivesTheRightBytes) {
  StoreNoise(10 * kMib + 3);
  host_ = Connect({{"memory_mib", "4"}});
  const auto reader = Open("file");
  OnThreads(3, [&](int seed) {
    std::mt19937 random(seed);
    const auto size = [&] { return random() % (size_t{2} << random() % 20); };
    size_t at = 0;
    for (int step = 0; step < 40; ++step) {
      if (random() % 5 == 0) at = random() % content_.size();
      if (random() % 5 == 0) at -= std::min(at, size());
      const std::string expected = content_.substr(at, size());
      ASSERT_TRUE(SameBytes(ReadAt(*reader, at, expected.size()), expected))
          << step;
      at += expected.size();
    }
    std::vector<std::string> parts(40);
    std::vector<Range> ranges;
    for (std::string& part : parts) {
      part.resize(size());
      ranges.push_back({random() % content_.size(), part});
    }
    EXPECT_OK(reader->ReadRanges(kForever, ranges));
    for (size_t i = 0; i < parts.size(); ++i) {
      EXPECT_TRUE(
          SameBytes(parts[i].substr(0, ranges[i].count),
                    content_.substr(ranges[i].offset, parts[i].size())));
    }
  });
}

TEST_P(Reading, AnObjectThatIsReplacedGivesAnErrorAndNeverAMix) {
  StoreNoise(2 * kMib);
  const auto reader = Open("file");
  Store("file", Noise(2 * kMib, 2));
  EXPECT_TRUE(SameBytes(ReadAt(*reader, 0, 100), content_.substr(0, 100)));
  EXPECT_EQ(ReasonOf(ReadAt(*reader, kMib, 100).status()),
            MORTISE_REASON_VERSION_CHANGED);
  // Nor if the server ignores the condition.
  Message other;
  proxy_->Interfere(Any,
                    [&](Exchange& exchange) { other = exchange.Forward(); });
  Open("file", {.first_offset = kMib, .first_size = 100});
  proxy_->Interfere(Any, [&](Exchange& exchange) { exchange.Send(other); });
  EXPECT_ERROR(ReadAt(*reader, kMib, 100), FAILED_PRECONDITION,
               "replaced while open");
}

TEST_P(Reading, ABodyThatIsCutOrStallsIsResumedAtItsLastByte) {
  StoreNoise(2 * kMib);
  host_ = Connect({{"stall_timeout_ms", "1000"}, {"retries", "0"}});
  const auto reader = Open("file", {.access = MORTISE_ACCESS_RANDOM});
  TakeMethods();
  std::atomic<int> count = 0;
  proxy_->Handle([&](Exchange& exchange) {
    const bool second = count++ == 1;
    exchange.SendCut(exchange.Forward(), 40'000);
    if (second) exchange.Stall();
  });
  EXPECT_TRUE(SameBytes(ReadAt(*reader, 1'000'000, 100'000),
                        content_.substr(1'000'000, 100'000)));
  Words asked;
  for (const Message& request : proxy_->TakeLog())
    asked.push_back(request["range"]);
  EXPECT_THAT(asked,
              ElementsAre("bytes=1000000-1099999", "bytes=1040000-1099999",
                          "bytes=1080000-1099999"));
}

TEST_P(Reading, AServerThatIgnoresOrMistakesTheRangeGivesNoWrongByte) {
  StoreNoise(2 * kMib);
  const auto reader = Open("file", {.access = MORTISE_ACCESS_RANDOM});
  proxy_->Handle([&](Exchange& exchange) {
    Message whole = exchange.Forward();
    exchange.Send({200, content_, whole.Set("content-range", "").headers});
  });
  EXPECT_TRUE(
      SameBytes(ReadAt(*reader, kMib, 1000), content_.substr(kMib, 1000)));
  EXPECT_TRUE(SameBytes(ReadWhole(), content_));
  proxy_->Handle([&](Exchange& exchange) {
    exchange.Send(
        exchange.Forward().Set("content-range", Cat("bytes 0-999/", 2 * kMib)));
  });
  EXPECT_ERROR(ReadAt(*reader, 500'000, 1000), INTERNAL, "starts at byte 0");
}

TEST_P(Reading, HoweverSloppyTheRangesAllTheRightBytesComeOrAnError) {
  using enum Ranges;
  StoreNoise(1'300'000);
  host_ = Connect({{"retries", "1"}});
  Message whole;
  proxy_->Interfere(Any,
                    [&](Exchange& exchange) { whole = exchange.Forward(); });
  Open("file");
  whole.body = content_;
  const std::set<Ranges> readable = {kHonoured,
                                     kIgnored,
                                     kShortened,
                                     kWidened,
                                     kToTheEnd,
                                     kWithStatus200,
                                     kShortenedWithStatus200,
                                     kMisspelt};
  for (int i = 0; i < 2 * static_cast<int>(kCount); ++i) {
    const auto habit = static_cast<Ranges>(i / 2);
    const bool with_length = i % 2 == 0;
    SCOPED_TRACE(Cat("habit ", i / 2, with_length ? "" : ", with no length"));
    proxy_->Handle([=](Exchange& exchange) {
      Message reply = AnswerRange(whole, exchange.request["range"], habit);
      if (!with_length) reply.Set("content-length", "");
      std::string head = Cat("HTTP/1.1 ", reply.status, " Words\r\n");
      for (const auto& [name, value] : reply.headers)
        head += Cat(name, ": ", value, "\r\n");
      exchange.SendRaw(Cat(head, "connection: close\r\n\r\n", reply.body));
    });
    const auto check = [&](const absl::StatusOr<std::string>& bytes,
                           std::string_view expected) {
      if (bytes.ok() || (with_length && readable.contains(habit))) {
        EXPECT_TRUE(SameBytes(bytes, expected));
      }
    };
    check(ReadWhole(), content_);
    for (const size_t first : {0, 70'000, 1'299'000}) {
      const auto reader = host_->files().OpenReader(
          kForever, Uri("file"), {.first_offset = first, .first_size = 5000});
      if (!reader.ok()) {
        check(reader.status(), "");
        continue;
      }
      EXPECT_EQ((*reader)->info().size, std::ssize(content_));
      for (const size_t at : {first, size_t{10}, size_t{900'000}})
        check(ReadAt(**reader, at, 5000), content_.substr(at, 5000));
    }
  }
}

TEST_P(Reading, AMoveFromAServerThatSays200ToARangeTakesAllTheBytes) {
  StoreNoise(3'000'000);
  proxy_->Interfere(
      IsDownload,
      [](Exchange& exchange) {
        Message reply = exchange.Forward();
        if (reply.status == 206) reply.status = 200;
        exchange.Send(reply);
      },
      kAlways);
  const TempDir disk;
  EXPECT_OK(host_->Move(kForever, Uri("file"), disk / "file"));
  EXPECT_TRUE(SameBytes(Get(disk / "file"), content_));
}

TEST_P(Reading, AGzipEncodedObjectGivesItsStoredBytes) {
  const std::string packed =
      RunProgram({"gzip"}, {.input = cloud::Hex(Noise(400'000))}).out;
  Peer({"gzip", Uri("file")}, packed);
  EXPECT_EQ(Must(host_->files().Stat(kForever, Uri("file"), 0)).size,
            std::ssize(packed));
  EXPECT_TRUE(SameBytes(ReadWhole(), packed));
  EXPECT_TRUE(SameBytes(ReadAt(*Open("file"), 300'000, 50),
                        packed.substr(300'000, 50)));
}

TEST_P(Reading, WhatAnotherClientDoesIsSeenAtOnce) {
  for (const char* content : {"one", "other"}) {
    Store("file", content);
    EXPECT_TRUE(SameBytes(ReadWhole(), content));
    EXPECT_EQ(Must(host_->Children(kForever, Uri("")))[0].info.size,
              std::strlen(content));
  }
  EXPECT_OK(direct_->files().RemoveFile(kForever, Uri("file")));
  EXPECT_ERROR(host_->Exists(kForever, Uri("file")), NOT_FOUND);
}

TEST_P(Reading, ABundleOpensInThreeRequests) {
  const TempDir disk;
  for (int i = 0; i < 3000; ++i)
    Put(disk / Cat("entry-with-a-long-name-", i), Noise(100, i));
  ASSERT_EQ(RunProgram({Tool(), "pack", disk.path(), Uri("b.zip")}).status, 0);
  const std::string root = Cat("bundle://", Uri("b.zip"), "!/");
  EXPECT_THAT(Must(host_->Children(kForever, root)), SizeIs(3000));
  EXPECT_LE(TakeMethods().size(), 3U);
  EXPECT_TRUE(
      SameBytes(host_->ReadFile(kForever, root + "entry-with-a-long-name-7"),
                Noise(100, 7)));
  EXPECT_THAT(TakeMethods(), SizeIs(1));
}

}  // namespace
}  // namespace mortise
