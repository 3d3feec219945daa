// Writing to every store: what it costs, and what it survives.

#include <csignal>

#include "formats/json.h"
#include "stores.h"

namespace mortise {
namespace {

constexpr WriteOptions kCreateOnly{MORTISE_WRITE_CREATE_ONLY};
constexpr WriteOptions kAppend{MORTISE_WRITE_APPEND};

class Writing : public EveryStore {
 protected:
  absl::Status Write(std::string_view name, std::string_view content,
                     const WriteOptions& options = {}) {
    return host_->WriteFile(kForever, Uri(name), content, options);
  }
  // The next request that publishes gets through, and its reply is lost.
  void LoseTheReply(const std::function<void()>& meanwhile = [] {}) {
    proxy_->Interfere(Publishes, [=](Exchange& exchange) {
      EXPECT_LT(exchange.Forward().status, 300);
      meanwhile();
      exchange.Reset();
    });
  }
  void ExpectNothingUnfinished() {
    // Azure has no way to discard blocks.
    if (scheme_ != "az") {
      EXPECT_EQ(Peer({"unfinished", Uri("")}), "[]");
    }
  }
};
FOR_EVERY_STORE(Writing);

TEST_P(Writing, ASmallObjectIsOneRequest) {
  // The first write also finds out what kind of S3 server it is.
  EXPECT_OK(Write("first", ""));
  EXPECT_THAT(TakeMethods(), SizeIs(scheme_ == "s3" ? 2 : 1));
  for (const WriteOptions& options : {WriteOptions(), kCreateOnly}) {
    EXPECT_OK(Write(Cat(options.mode), Noise(5 * kMib), options));
    EXPECT_THAT(TakeMethods(), SizeIs(1));
    EXPECT_TRUE(SameBytes(Stored(Cat(options.mode)), Noise(5 * kMib)));
  }
}

TEST_P(Writing, PartsGoUpSideBySideFromTheirOwnThread) {
  if (scheme_ == "gs") host_ = Connect({{"compose_above_mib", "1"}});
  Rendezvous three(3);
  proxy_->Interfere(
      IsPart, [&](Exchange&) { three.Arrive(); }, 3);
  const std::string content = Noise(16 * kMib);
  EXPECT_OK(Write("file", content));
  EXPECT_TRUE(three.met());
  // Four parts and the commit, and either a beginning or a clean-up. On GCS
  // three more ask whether the bucket suits temporary objects, and on S3 one
  // finds out the kind of server.
  EXPECT_THAT(TakeMethods(), SizeIs(scheme_ == "az"   ? 5
                                    : scheme_ == "gs" ? 9
                                                      : 7));
  EXPECT_TRUE(SameBytes(Stored("file"), content));
  ExpectNothingUnfinished();
}

TEST_P(Writing, ATreeGoesUpWithManySmallFilesAtOnceButSixteenLargeOnes) {
  const auto most_at_once = [&](int count, size_t size, int awaited) {
    const TempDir disk;
    for (int i = 0; i < count; ++i) Put(disk / Cat(i), Noise(size, i));
    Rendezvous rendezvous(awaited);
    std::mutex mutex;
    int held = 0;
    int most = 0;
    const auto add = [&](int change) {
      const std::lock_guard lock(mutex);
      most = std::max(most, held += change);
    };
    proxy_->Interfere(
        Publishes,
        [&](Exchange&) {
          add(1);
          rendezvous.Arrive();
          // For any more than those to come too.
          std::this_thread::sleep_for(std::chrono::milliseconds(100));
          add(-1);
        },
        count);
    EXPECT_OK(host_->Copy(kForever, disk.path(), Uri(Cat(size)),
                          {MORTISE_COPY_RECURSIVE}));
    EXPECT_TRUE(SameBytes(Stored(Cat(size, "/7")), Noise(size, 7)));
    return most;
  };
  EXPECT_EQ(most_at_once(130, 100, 128), 128);
  EXPECT_EQ(most_at_once(18, kMib, 16), 16);
}

TEST_P(Writing, OneThreadMayHaveMoreWritersOpenThanMemoryHolds) {
  host_ = Connect({{"memory_mib", "2"}});
  std::vector<std::unique_ptr<Writer>> writers;
  const auto content = [](int i) {
    return Noise(i == 0 ? 11 * kMib : 600 * kKib, i);
  };
  for (int i = 0; i < 12; ++i) writers.push_back(Create(Cat(i)));
  for (const bool first_half : {true, false}) {
    for (int i = 0; i < 12; ++i) {
      EXPECT_OK(writers[i]->Write(kForever, first_half
                                                ? content(i).substr(0, 300'001)
                                                : content(i).substr(300'001)));
    }
  }
  for (int i = 0; i < 12; ++i) {
    EXPECT_OK(writers[i]->Commit(kForever));
    EXPECT_TRUE(SameBytes(Stored(Cat(i)), content(i)));
  }
  EXPECT_GT(Counter("bytes_spilled"), static_cast<int64_t>(10 * kMib));

  environment_.Set({{"TMPDIR", "/no/such/folder"}});
  EXPECT_ERROR(Write("file", Noise(3 * kMib)), RESOURCE_EXHAUSTED, "memory_mib",
               "/no/such/folder");
}

TEST_P(Writing, AWriterThatIsDroppedLeavesTheOldContentAndNoUpload) {
  Store("file", "old");
  for (const uint64_t size_hint : {0, 1 << 30}) {
    auto writer = Create("file", {.size_hint = size_hint});
    EXPECT_OK(writer->Write(kForever, Noise(11 * kMib)));
    EXPECT_THAT(
        NamesOf(Must(direct_->Children(kForever, Cat(scheme_, "://bucket")))),
        Not(Contains(".mortise-uploads")));
  }
  EXPECT_TRUE(SameBytes(Stored("file"), "old"));
  ExpectNothingUnfinished();
}

TEST_P(Writing, CtrlCLeavesTheOldContentAndNoUpload) {
  Store("file", "old");
  const TempDir disk;
  proxy_->Interfere(
      IsPart, [&](Exchange&) { kill(std::stoi(Get(disk / "pid")), SIGINT); });
  const Outcome outcome = RunProgram(
      {"sh", "-c", R"(echo $$ >"$0"; exec "$@" </dev/zero)", disk / "pid",
       Tool(), "cp", "-o", Cat(scheme_, ":endpoint=", endpoint_), "-o",
       "memory_mib=24", "-", Uri("file")});
  EXPECT_EQ(outcome.status, 128 + SIGINT) << outcome.err;
  EXPECT_TRUE(SameBytes(Stored("file"), "old"));
  ExpectNothingUnfinished();
}

TEST_P(Writing, TheWinnerOfACreateOnlyIsToldSoThoughItsReplyIsLost) {
  for (const size_t size : {size_t{10}, 6 * kMib}) {
    LoseTheReply();
    EXPECT_OK(Write(Cat(size), Noise(size), kCreateOnly));
    EXPECT_TRUE(SameBytes(Stored(Cat(size)), Noise(size)));
  }
  LoseTheReply();
  EXPECT_OK(host_->files().Rename(kForever, Uri("10"), Uri("moved"),
                                  MORTISE_NO_REPLACE));
  EXPECT_TRUE(SameBytes(Stored("moved"), Noise(10)));
  EXPECT_ERROR(Stored("10"), NOT_FOUND);
}

TEST_P(Writing, TheLoserIsToldSoThoughItsBytesAreTheSameAndItsRequestWasCut) {
  proxy_->Interfere(Publishes, [&](Exchange& exchange) {
    EXPECT_OK(direct_->WriteFile(kForever, Uri("file"), "same", kCreateOnly));
    exchange.Reset();
  });
  EXPECT_ERROR(Write("file", "same", kCreateOnly), ALREADY_EXISTS);
}

TEST_P(Writing, AnOutcomeThatCannotBeLearntIsSaidToBeUnknown) {
  Store("log", "a");
  LoseTheReply();
  EXPECT_OK(Write("log", "b", kAppend));
  // Another's append hides whether this one went in, and it must not go in
  // twice.
  LoseTheReply([&] {
    EXPECT_OK(direct_->WriteFile(kForever, Uri("log"), "d", kAppend));
  });
  EXPECT_EQ(ReasonOf(Write("log", "c", kAppend)),
            MORTISE_REASON_OUTCOME_UNKNOWN);
  EXPECT_TRUE(SameBytes(Stored("log"), "abcd"));

  proxy_->Handle([](Exchange& exchange) { exchange.Reset(); });
  EXPECT_EQ(ReasonOf(Write("file", "x")), MORTISE_REASON_OUTCOME_UNKNOWN);
}

TEST_P(Writing, AnAppendThatLosesARaceGoesAfterTheWinner) {
  Store("log", "a");
  proxy_->Interfere(Publishes, [&](Exchange&) {
    EXPECT_OK(direct_->WriteFile(kForever, Uri("log"), "b", kAppend));
  });
  EXPECT_OK(Write("log", "c", kAppend));
  EXPECT_TRUE(SameBytes(Stored("log"), "abc"));
}

TEST_P(Writing, TwoWritersOfOneObjectNeverMix) {
  const std::string contents[] = {Noise(11 * kMib, 1), Noise(11 * kMib, 2)};
  const std::unique_ptr<Writer> writers[] = {Create("file"), Create("file")};
  for (const int i : {0, 1})
    EXPECT_OK(writers[i]->Write(kForever, contents[i]));
  EXPECT_OK(writers[0]->Commit(kForever));
  EXPECT_TRUE(SameBytes(Stored("file"), contents[0]));
  // On Azure the first commit discards what blocks the other has sent by then.
  const absl::Status second = writers[1]->Commit(kForever).status();
  if (!second.ok()) {
    EXPECT_EQ(scheme_, "az");
    EXPECT_ERROR(second, ABORTED, "another writer");
  }
  EXPECT_TRUE(SameBytes(Stored("file"), contents[second.ok()]));
}

TEST_P(Writing, ALogThatIsSyncedOftenCostsBytesInProportionToItsLength) {
  // S3 can keep no less than 5 MiB of an object.
  std::string content = Noise(scheme_ == "s3" ? 5 * kMib : 10);
  const auto writer = Create("log");
  EXPECT_OK(writer->Write(kForever, content));
  EXPECT_OK(writer->Sync(kForever));
  proxy_->TakeBytesReceived();
  const int syncs = scheme_ == "s3" ? 16 : 64;
  for (int i = 0; i < syncs; ++i) {
    content += Noise(8 * kKib, i);
    EXPECT_OK(writer->Write(kForever, Noise(8 * kKib, i)));
    EXPECT_OK(writer->Sync(kForever));
  }
  // Sending all that was added each time would be 8.5 or 32.5 times as much.
  EXPECT_LT(proxy_->TakeBytesReceived(),
            syncs * 8 * kKib * (scheme_ == "az" ? 5 : 2));
  EXPECT_TRUE(SameBytes(Stored("log"), content));
  TakeMethods();
  EXPECT_OK(writer->Commit(kForever));
  EXPECT_THAT(TakeMethods(), IsEmpty());
  ExpectNothingUnfinished();
}

TEST_P(Writing, AppendingWorksAtEverySizeAndOnAnotherToolsObjects) {
  const TempDir disk;
  Put(disk / "small", Noise(10));
  Put(disk / "large", Noise(9 * kMib));
  Peer({"upload", disk.path(), Uri("theirs")});
  for (const char* name : {"small", "large"}) {
    std::string content = Get(disk / name);
    for (const size_t size : {size_t{7}, 6 * kMib, size_t{0}, size_t{9}}) {
      content += Noise(size, size);
      EXPECT_OK(Write(Cat("theirs/", name), Noise(size, size), kAppend));
    }
    EXPECT_TRUE(SameBytes(Stored(Cat("theirs/", name)), content));
  }
}

TEST_P(Writing, AttributesOutlastAppendingAndRenaming) {
  const std::string storage = scheme_ == "s3"   ? "REDUCED_REDUNDANCY"
                              : scheme_ == "gs" ? "NEARLINE"
                                                : "Cool";
  const mortise_pair metadata[] = {{ToC("Content-Type"), ToC("text/csv")},
                                   {ToC("i_"), ToC("two  spaces")},
                                   {ToC("i0"), ToC("x")}};
  EXPECT_OK(
      Connect({{scheme_ == "az" ? "access_tier" : "storage_class", storage}})
          .WriteFile(kForever, Uri("a"), "1", {.metadata = metadata}));
  EXPECT_OK(Write("a", "2", kAppend));
  EXPECT_OK(host_->files().Rename(kForever, Uri("a"), Uri("b"), 0));
  EXPECT_OK(
      host_->files().Rename(kForever, Uri("b"), Uri("c"), MORTISE_NO_REPLACE));
  const cloud::Json seen =
      Must(cloud::Json::Parse(Peer({"describe", Uri("c")})));
  EXPECT_EQ(seen["type"].text(), "text/csv");
  EXPECT_EQ(seen["class"].text(), storage);
  EXPECT_EQ(seen["metadata"]["i_"].text(), "two  spaces");

  const mortise_pair forged[] = {
      {ToC("content-type"), ToC("a\r\nx-injected: b")}};
  EXPECT_ERROR(Write("d", "", {.metadata = forged}), INVALID_ARGUMENT,
               "control character");
}

TEST_P(Writing, BytesThatAreDamagedOnTheWayAreNeverStored) {
  for (const size_t size : {size_t{2000}, 6 * kMib}) {
    proxy_->Interfere(
        [](const Message& request) { return request.body.size() >= 2000; },
        [](Exchange& exchange) { exchange.request.body.end()[-500] ^= 1; });
    // Only S3 names this refusal apart from others, so that it can be repeated.
    const absl::Status status = Write(Cat(size), Noise(size));
    if (status.ok() || scheme_ == "s3") {
      EXPECT_TRUE(SameBytes(Stored(Cat(size)), Noise(size)));
    } else {
      EXPECT_ERROR(Stored(Cat(size)), NOT_FOUND);
    }
  }
}

TEST_P(Writing, ACopyMovesNoBytesThroughTheClient) {
  Store("a", Noise(9 * kMib));
  EXPECT_OK(host_->files().Copy(kForever, Uri("a"), Uri("b"), 0));
  // The tests' GCS server takes two calls over a rewrite of this size.
  EXPECT_THAT(TakeMethods(), SizeIs(scheme_ == "gs" ? 3 : 2));
  EXPECT_LT(proxy_->TakeBytesReceived() + Counter("bytes_received"), 2000U);
  EXPECT_TRUE(SameBytes(Stored("b"), Noise(9 * kMib)));
}

TEST_P(Writing, ARenameKeepsItsSourceUnlessTheCopyIsConfirmed) {
  Store("a", "content");
  for (const Message& reply : {Message{403}, Message{503}, Message{200}}) {
    proxy_->Interfere(
        Publishes, [&](Exchange& exchange) { exchange.Send(reply); }, kAlways);
    EXPECT_FALSE(host_->files().Rename(kForever, Uri("a"), Uri("b"), 0).ok());
    EXPECT_THAT(TakeMethods(), Not(Contains("DELETE")));
  }
  EXPECT_TRUE(SameBytes(Stored("a"), "content"));
}

TEST_P(Writing, ARenameNeverRemovesBytesThatItHasNotCopied) {
  Store("a", "first");
  proxy_->Interfere(Publishes, [&](Exchange& exchange) {
    const Message reply = exchange.Forward();
    Store("a", "second");
    exchange.Send(reply);
  });
  EXPECT_OK(host_->files().Rename(kForever, Uri("a"), Uri("b"), 0));
  EXPECT_TRUE(SameBytes(Stored("a"), "second"));
  EXPECT_TRUE(SameBytes(Stored("b"), "first"));

  proxy_->Interfere(Publishes, [&](Exchange&) { Store("a", "third"); });
  EXPECT_OK(host_->files().Rename(kForever, Uri("a"), Uri("b"), 0));
  EXPECT_TRUE(SameBytes(Stored("b"), "third"));
  EXPECT_ERROR(Stored("a"), NOT_FOUND);
}

TEST_P(Writing, AMoveRemovesNothingIfASourceHasChangedSinceItsCopy) {
  const TempDir disk;
  for (const char* moved : {"d", "d/a"}) {
    Store("d/a", "first");
    proxy_->Interfere(IsDownload, [&](Exchange& exchange) {
      const Message reply = exchange.Forward();
      Store("d/a", "second");
      exchange.Send(reply);
    });
    EXPECT_ERROR(
        host_->Move(kForever, Uri(moved), disk / Cat(std::strlen(moved))),
        FAILED_PRECONDITION, Key("d/a"), "no source has been removed");
    EXPECT_TRUE(SameBytes(Stored("d/a"), "second"));
  }
}

}  // namespace
}  // namespace mortise
