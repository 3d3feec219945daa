// What is particular to Google Cloud Storage.

#include <set>

#include "formats/json.h"
#include "stores.h"

namespace mortise {
namespace {

using cloud::Json;

class Gcs : public StoreTest {
 protected:
  void SetUp() override { Use("gcs"); }
  Words TakeChunks() {
    Words chunks;
    for (const Message& request : proxy_->TakeLog()) {
      if (request.method == "PUT") chunks.push_back(request["content-range"]);
    }
    return chunks;
  }
};

TEST_F(Gcs, TheTestsServerSatisfiesGooglesOwnClient) {
  const Outcome outcome = RunProgram(
      {getenv("PEER_PYTHON"), "-B",
       InSourceTree("tests/plugins/gcs/server/with_google_client.py")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

TEST_F(Gcs, AResumableUploadGoesOnFromWhatWasAcknowledged) {
  host_ = Connect({{"part_mib", "1"}});
  const std::string content = Noise(kMib + 10);
  // The server keeps half of each chunk of an object so named.
  EXPECT_OK(host_->WriteFile(kForever, Uri("short-ack"), content));
  EXPECT_THAT(
      TakeChunks(),
      ElementsAre("bytes 0-1048575/*", "bytes 524288-1048575/*",
                  "bytes 786432-1048575/*", "bytes 1048576-1048585/1048586"));
  EXPECT_TRUE(SameBytes(Stored("short-ack"), content));

  proxy_->Interfere(IsPart, [](Exchange& exchange) {
    exchange.Forward(), exchange.Send({503});
  });
  EXPECT_OK(host_->WriteFile(kForever, Uri("file"), content));
  EXPECT_THAT(TakeChunks(), ElementsAre("bytes 0-1048575/*", "bytes */*",
                                        "bytes 1048576-1048585/1048586"));
  EXPECT_TRUE(SameBytes(Stored("file"), content));

  proxy_->Interfere(
      IsPart, [](Exchange& exchange) { exchange.Send({308}); }, kAlways);
  EXPECT_ERROR(host_->WriteFile(kForever, Uri("file"), content), UNAVAILABLE,
               "keeps no more");
}

TEST_F(Gcs, MoreThan32PartsAreComposedInLevelsAndCleanedUpEvenOnFailure) {
  host_ = Connect({{"part_mib", "1"}, {"compose_above_mib", "1"}});
  const std::string content = Noise(34 * kMib);
  EXPECT_OK(host_->WriteFile(kForever, Uri("file"), content));
  EXPECT_TRUE(SameBytes(Stored("file"), content));
  proxy_->Interfere(Publishes,
                    [](Exchange& exchange) { exchange.Send({403}); });
  EXPECT_FALSE(
      host_->WriteFile(kForever, Uri("other"), content.substr(0, 3 * kMib))
          .ok());
  EXPECT_EQ(Peer({"unfinished", Uri("")}), "[]");
}

TEST_F(Gcs, ADownloadThatIsDamagedOnTheWayIsDataLoss) {
  for (const size_t size : {size_t{100}, 3 * kMib}) {
    Store("file", Noise(size));
    proxy_->Interfere(IsDownload, [](Exchange& exchange) {
      Message reply = exchange.Forward();
      reply.body[50] ^= 1;
      exchange.Send(reply);
    });
    EXPECT_ERROR(host_->ReadFile(kForever, Uri("file")), DATA_LOSS, "checksum");
  }
}

TEST_F(Gcs, TheRequesterPaysOnlyIfAProjectIsNamed) {
  Peer({"charge", "gs://paid"});
  EXPECT_ERROR(host_->WriteFile(kForever, "gs://paid/d/a", ""),
               INVALID_ARGUMENT, "pays");
  const Host host = Connect({{"billing_project", "mine"}});
  EXPECT_OK(host.WriteFile(kForever, "gs://paid/d/a", Noise(6 * kMib)));
  EXPECT_OK(
      host.WriteFile(kForever, "gs://paid/d/a", "x", {MORTISE_WRITE_APPEND}));
  EXPECT_OK(host.files().Copy(kForever, "gs://paid/d/a", "gs://paid/d/b", 0));
  EXPECT_TRUE(SameBytes(host.ReadFile(kForever, "gs://paid/d/b"),
                        Noise(6 * kMib) + "x"));
  EXPECT_OK(host.RemoveTree(kForever, "gs://paid/d"));
  EXPECT_THAT(Must(host.Children(kForever, "gs://paid")), IsEmpty());
}

// With a bucket of the test's own, whose bill can be read.
class GcsBill : public Gcs {
 protected:
  // `settings` are members of the bucket's resource, each after a comma.
  void MakeBucket(std::string_view settings) {
    static int buckets = 0;
    bucket_ = Cat("billed-", ++buckets);
    Ask({"-H", "content-type: application/json", "-d",
         Cat(R"({"name":")", bucket_, "\"", settings, "}")},
        "/storage/v1/b?project=test");
  }
  // As the role, if there is one.
  Host As(const std::string& role, Settings options = {}) {
    options.insert(
        {{"part_mib", "1"}, {"compose_above_mib", "1"}, {"token", role}});
    return Connect(options);
  }
  std::string At(std::string_view name) {
    return Cat("gs://", bucket_, "/", name);
  }
  // A name for each generation that Google would charge for.
  Words Billed() {
    Words names;
    for (const Json& name : Ask({}, "/test/billed/" + bucket_).items())
      names.push_back(name.text());
    return names;
  }
  Json Resource(std::string_view name) {
    return Ask({}, Cat("/storage/v1/b/", bucket_, "/o/", name));
  }
  bool Composed(std::string_view name) {
    return static_cast<bool>(Resource(name)["componentCount"]);
  }

  static constexpr WriteOptions kAppending{MORTISE_WRITE_APPEND};
  static constexpr char kSoftDelete[] =
      R"(,"softDeletePolicy":{"retentionDurationSeconds":"604800"})";
  static constexpr char kVersioning[] = R"(,"versioning":{"enabled":true})";
  static constexpr char kCold[] = R"(,"storageClass":"COLDLINE")";

 private:
  static Json Ask(Words arguments, const std::string& target) {
    arguments.insert(
        arguments.begin(),
        {"curl", "-sSf", getenv("STORAGE_EMULATOR_HOST") + target});
    const Outcome outcome = RunProgram(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Must(Json::Parse(outcome.out));
  }

  std::string bucket_;
};

TEST_F(GcsBill, ALargeFileGoesUpWholeWhereItsPartsCouldNotBeComposedOrRemoved) {
  const std::string content = Noise(2 * kMib + 1);
  const std::pair<const char*, const char*> cases[] = {
      {"", "objectCreator"},
      {"", "objectUser"},
      {"", "creatorAndViewer"},
      {"", "blindWriter"},
      {R"(,"retentionPolicy":{"retentionPeriod":"3600"})", ""},
      {R"(,"defaultEventBasedHold":true)", ""},
      {kCold, ""}};
  for (const auto& [settings, role] : cases) {
    SCOPED_TRACE(Cat(settings, role));
    MakeBucket(settings);
    EXPECT_OK(As(role).WriteFile(kForever, At("file"), content));
    EXPECT_THAT(Billed(), ElementsAre("file"));
    EXPECT_FALSE(Composed("file"));
    EXPECT_TRUE(SameBytes(direct_->ReadFile(kForever, At("file")), content));
  }
}

TEST_F(GcsBill, TheToolNeedsOnlyThePermissionForWhatItDoes) {
  MakeBucket("");
  const TempDir disk;
  const std::string large = Noise(2 * kMib);
  Put(disk / "small", "x");
  Put(disk / "large", large);
  const auto as = [&](const std::string& role, Words words) {
    words.insert(words.begin() + 1,
                 {"-o", "part_mib=1", "-o", "compose_above_mib=1", "-o",
                  "token=" + role});
    words.insert(words.begin(), Tool());
    const Outcome outcome = RunProgram(words);
    EXPECT_EQ(outcome.status, 0) << role << ": " << outcome.err;
    return outcome.out;
  };
  as("objectCreator", {"cp", disk / "large", At("a")});
  as("objectCreator", {"cp", disk / "small", At("d/")});
  as("objectCreator", {"cp", "-r", disk.path(), At("tree")});
  EXPECT_OK(
      As("objectCreator").WriteFile(kForever, At("log"), "x", kAppending));
  as("getter", {"cp", At("a"), disk / "back"});
  EXPECT_TRUE(SameBytes(Get(disk / "back"), large));
  as("creatorAndViewer", {"cp", At("a"), At("b")});
  as("objectUser", {"mv", At("b"), At("c")});
  EXPECT_THAT(as("lister", {"ls", At("d")}), HasSubstr("small"));
  as("deleter", {"rm", At("a"), At("c"), At("log")});
  as("objectUser", {"rm", "-r", At("d"), At("tree")});
  EXPECT_THAT(Billed(), IsEmpty());
}

TEST_F(GcsBill, PartsAreGoneForGoodThoughTheBucketKeepsWhatIsRemoved) {
  for (const auto& [settings, parts] :
       {std::pair<const char*, size_t>{kSoftDelete, 34}, {kVersioning, 3}}) {
    MakeBucket(settings);
    // The reply to each compose request is lost once.
    proxy_->Handle(
        [seen = std::make_shared<std::set<std::string>>(),
         mutex = std::make_shared<std::mutex>()](Exchange& exchange) {
          const std::lock_guard lock(*mutex);
          if (exchange.request.Has("/compose") &&
              seen->insert(exchange.request.target).second)
            exchange.Forward(), exchange.Reset();
        });
    const std::string content = Noise(parts * kMib);
    EXPECT_OK(As("").WriteFile(kForever, At("file"), content));
    EXPECT_THAT(Billed(), ElementsAre("file"));
    EXPECT_TRUE(Composed("file"));
    EXPECT_TRUE(SameBytes(direct_->ReadFile(kForever, At("file")), content));
  }
}

TEST_F(GcsBill, AnUploadThatFailsLeavesNoVersionsOfItsParts) {
  MakeBucket(kVersioning);
  proxy_->Interfere(Publishes,
                    [](Exchange& exchange) { exchange.Send({403}); });
  EXPECT_ERROR(As("someone").WriteFile(kForever, At("file"), Noise(3 * kMib)),
               PERMISSION_DENIED);
  EXPECT_THAT(Billed(), IsEmpty());
}

TEST_F(GcsBill, AnAppendLeavesOnlyTheOldVersionAndSendsOnlyItsOwnBytes) {
  const std::string old = Noise(100 * kKib);
  for (const char* settings : {kSoftDelete, kVersioning, kCold}) {
    for (const char* role : {"", "objectUser"}) {
      SCOPED_TRACE(Cat(settings, role));
      MakeBucket(settings);
      EXPECT_OK(direct_->WriteFile(kForever, At("log"), old));
      proxy_->TakeBytesReceived();
      EXPECT_OK(As(role).WriteFile(kForever, At("log"), "new", kAppending));
      EXPECT_LT(proxy_->TakeBytesReceived(), 10 * kKib);
      EXPECT_THAT(Billed(), ElementsAre("log", "log"));
      EXPECT_TRUE(
          SameBytes(direct_->ReadFile(kForever, At("log")), old + "new"));
    }
  }
}

TEST_F(GcsBill, AnAppendThatIsForbiddenLeavesNothing) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "objectCreator"},
      {"", "creatorAndViewer"},
      {R"(,"retentionPolicy":{"retentionPeriod":"3600"})", ""},
      {R"(,"retentionPolicy":{"retentionPeriod":"3600"})", "objectUser"},
      {R"(,"defaultEventBasedHold":true)", "objectUser"}};
  for (const auto& [settings, role] : cases) {
    SCOPED_TRACE(Cat(settings, role));
    MakeBucket(settings);
    const Host host = As(role);
    const auto writer = Must(host.files().OpenWriter(kForever, At("log"), {}));
    EXPECT_OK(writer->Write(kForever, "old"));
    EXPECT_OK(writer->Sync(kForever));
    EXPECT_OK(writer->Write(kForever, "new"));
    EXPECT_ERROR(writer->Commit(kForever), PERMISSION_DENIED);
    EXPECT_THAT(Billed(), ElementsAre("log"));
  }
}

TEST_F(GcsBill, AWriterThatIsConfinedToAFolderNeedsNoTemporaryObjects) {
  MakeBucket("");
  proxy_->Interfere(
      [](const Message& request) {
        return request.Has(".mortise-uploads") ||
               request.body.substr(0, 300).find(".mortise-uploads") !=
                   std::string::npos;
      },
      [](Exchange& exchange) { exchange.Send({403}); }, kAlways);
  const Host host = As("someone");
  EXPECT_OK(host.WriteFile(kForever, At("file"), Noise(2 * kMib)));
  EXPECT_OK(host.WriteFile(kForever, At("file"), "x", kAppending));
  EXPECT_TRUE(SameBytes(direct_->ReadFile(kForever, At("file")),
                        Noise(2 * kMib) + "x"));
}

TEST_F(GcsBill, EachOptionForNewObjectsIsAppliedAndTheOthersAreInherited) {
  const Settings before = {{"content_type", "text/csv"},
                           {"storage_class", "NEARLINE"},
                           {"kms_key", "keys/old"}};
  const Settings after = {{"content_type", "video/mp4"},
                          {"storage_class", "COLDLINE"},
                          {"kms_key", "keys/new"}};
  for (const auto& option : after) {
    MakeBucket("");
    for (const char* name : {"source", "appended"})
      EXPECT_OK(As("", before).WriteFile(kForever, At(name), "x"));
    const Host host = As("", {option});
    EXPECT_OK(host.files().Copy(kForever, At("source"), At("copied"), 0));
    EXPECT_OK(host.files().Rename(kForever, At("source"), At("moved"), 0));
    EXPECT_OK(host.WriteFile(kForever, At("appended"), "y", kAppending));
    EXPECT_TRUE(SameBytes(host.ReadFile(kForever, At("appended")), "xy"));
    Settings expected = before;
    expected[option.first] = option.second;
    for (const char* name : {"copied", "moved", "appended"}) {
      const Json made = Resource(name);
      EXPECT_EQ((Settings{{"content_type", made["contentType"].text()},
                          {"storage_class", made["storageClass"].text()},
                          {"kms_key", made["kmsKeyName"].text()}}),
                expected)
          << name;
    }
  }
}

}  // namespace
}  // namespace mortise
