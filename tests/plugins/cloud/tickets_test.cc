// Copies between two buckets, which the service makes by itself.

#include "stores.h"

namespace mortise {
namespace {

using ::testing::Not;

class TwoBuckets : public StoreTest {
 protected:
  void UseTwo(const std::string& server) {
    Use(server);
    if (IsSkipped() || HasFatalFailure()) return;
    const absl::Status made =
        direct_->files().MakeBucket(kForever, scheme_ + "://other/");
    ASSERT_TRUE(made.ok() || absl::IsAlreadyExists(made)) << made;
  }

  std::string Other(std::string_view name) const {
    return Cat(scheme_, "://other/", Key(name));
  }
  absl::Status Copy(std::string_view from, std::string_view to,
                    uint64_t flags = 0) {
    return host_->files().Copy(kForever, Uri(from), Other(to), flags);
  }
  void SetForOther(const Settings& options) {
    for (const auto& [name, value] : options)
      Must(host_->SetOption(scheme_ + "://other", name, value));
  }
  void ExpectOutOfReach(const absl::Status& status, std::string_view name) {
    EXPECT_EQ(ReasonOf(status), MORTISE_REASON_CROSS_DEVICE) << status;
    EXPECT_ERROR(direct_->Exists(kForever, Other(name)), NOT_FOUND);
  }
};

class Tickets : public TwoBuckets,
                public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { UseTwo(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Stores, Tickets,
                         ::testing::Values("minio", "seaweedfs", "gcs",
                                           "azurite"),
                         [](const auto& test) { return test.param; });

TEST_P(Tickets, ACopyMovesNoBytesAndLosesNothing) {
  const std::string name = "a b+%41?#é";
  // SeaweedFS cannot copy text in gzip by itself.
  const char* type =
      GetParam() == "seaweedfs" ? "application/gzip" : "text/csv";
  Words adorn = {"adorn", Uri(name)};
  if (GetParam() == "minio")
    adorn.insert(adorn.end(), {type, "aws:kms", "test-key"});
  if (GetParam() == "seaweedfs") adorn.push_back(type);
  Peer(adorn);
  EXPECT_OK(Copy(name, name));
  // S3 makes this one in parts, as it does a copy of more than 5 GiB.
  EXPECT_OK(Copy(name, "fresh", MORTISE_NO_REPLACE));
  EXPECT_ERROR(Copy(name, "fresh", MORTISE_NO_REPLACE), ALREADY_EXISTS);
  EXPECT_LT(proxy_->TakeBytesReceived(), 4 * kKib);  // The object has 40 KB.
  for (const Message& request : proxy_->TakeLog())
    EXPECT_FALSE(IsDownload(request)) << request.target;

  const std::string lines =
      Peer({"survey", Uri(name), Other(name), Other("fresh")});
  const auto surveys = cloud::Split(lines, '\n');
  ASSERT_THAT(surveys, SizeIs(3));
  for (const char* part : {type, "\"gzip", "deep blue", "max-age=5", "10000"})
    EXPECT_THAT(surveys[0], HasSubstr(part));
  EXPECT_THAT(surveys[0],
              ::testing::ContainsRegex("REDUCED_REDUNDANCY|NEARLINE|Cool"));
  EXPECT_THAT(surveys[0],
              HasSubstr(scheme_ == "gs" ? "cryptoKeys" : "keep for"));
  EXPECT_EQ(surveys[1], surveys[0]);
  EXPECT_EQ(surveys[2], surveys[0]);
}

TEST_P(Tickets, AReplacedSourceIsNotCopied) {
  Store("a", "old");
  const std::string ticket =
      Must(host_->files().IssueTicket(kForever, Uri("a")));
  Store("a", "new");
  for (const uint64_t flags : {0, +MORTISE_NO_REPLACE}) {
    const absl::Status status =
        host_->files().CopyByTicket(kForever, Other("a"), ticket, flags);
    EXPECT_EQ(ReasonOf(status), MORTISE_REASON_VERSION_CHANGED) << status;
  }
  EXPECT_ERROR(direct_->Exists(kForever, Other("a")), NOT_FOUND);
}

TEST_P(Tickets, ADamagedTicketIsRefusedAndNotShown) {
  Store("a", "x");
  const std::string ticket =
      Must(host_->files().IssueTicket(kForever, Uri("a")));
  proxy_->TakeLog();
  std::string bent = ticket;
  bent[bent.size() / 2] ^= 1;
  for (const std::string& bad :
       {std::string(), std::string("#"), bent,
        ticket.substr(0, ticket.size() - 1), ticket + "x"}) {
    const absl::Status status =
        host_->files().CopyByTicket(kForever, Other("a"), bad, 0);
    ExpectOutOfReach(status, "a");
    EXPECT_THAT(status.ToString(), Not(HasSubstr("bucket=")));
  }
  EXPECT_THAT(TakeMethods(), SizeIs(0));
  EXPECT_ERROR(host_->files().CopyByTicket(kForever, Uri("a"), ticket, 0),
               FAILED_PRECONDITION, "same object");
  EXPECT_ERROR(host_->files().IssueTicket(kForever, Uri("")),
               FAILED_PRECONDITION);
  EXPECT_ERROR(host_->files().IssueTicket(kForever, Uri("b")), NOT_FOUND);
}

TEST_P(Tickets, AnotherEndpointIsNeverAsked) {
  Store("a", "x");
  FaultServer elsewhere;
  SetForOther({{"endpoint", elsewhere.url() + "/account"}});
  ExpectOutOfReach(Copy("a", "a"), "a");
  EXPECT_EQ(elsewhere.connections(), 0);
}

TEST_P(Tickets, AMissingBucketIsNotFoundAndIsNotMade) {
  Store("a", "x");
  const std::string root = scheme_ + "://absent/";
  EXPECT_ERROR(host_->files().Copy(kForever, Uri("a"), root + "a", 0),
               NOT_FOUND);
  EXPECT_ERROR(direct_->Children(kForever, root), NOT_FOUND);
}

TEST_P(Tickets, TheHostCarriesWhatTheTargetMayNotRead) {
  Store("a", "content");
  if (GetParam() == "minio") {
    const std::string keys = Peer({"grant", Other(""), "*"});
    const auto parts = cloud::Split(keys, ' ');
    SetForOther({{"access_key_id", Cat(parts.at(0))},
                 {"secret_access_key", Cat(parts.at(1))},
                 {"session_token", Cat(parts.at(2))}});
  } else {
    // The other servers do not check the right to read a source.
    proxy_->Interfere(
        [](const Message& request) {
          return request.Has("/rewriteTo/") ||
                 !(request["x-amz-copy-source"] + request["x-ms-copy-source"])
                      .empty();
        },
        [](Exchange& exchange) { exchange.Send({403}); }, kAlways);
  }
  ExpectOutOfReach(Copy("a", "a"), "a");
  ExpectOutOfReach(Copy("a", "a", MORTISE_NO_REPLACE), "a");
  EXPECT_OK(host_->Copy(kForever, Uri("a"), Other("a")));
  EXPECT_TRUE(SameBytes(direct_->ReadFile(kForever, Other("a")), "content"));
}

TEST_F(TwoBuckets, AnOptionOfTheTargetWins) {
  UseTwo("minio");
  if (IsSkipped() || HasFatalFailure()) return;
  Peer({"adorn", Uri("a"), "text/csv", "aws:kms", "test-key"});
  SetForOther({{"storage_class", "STANDARD"},
               {"encryption", "AES256"},
               {"content_type", "text/plain"}});
  EXPECT_OK(Copy("a", "a"));
  const std::string survey = Peer({"survey", Other("a")});
  for (const char* part :
       {"AES256", "text/plain", "gzip", "deep blue", "keep for"})
    EXPECT_THAT(survey, HasSubstr(part));
  EXPECT_THAT(survey, Not(::testing::ContainsRegex("REDUCED|test-key")));
}

TEST_F(TwoBuckets, SeaweedFsIsGuardedAgainstACopyByTicket) {
  UseTwo("seaweedfs");
  if (IsSkipped() || HasFatalFailure()) return;
  Store("a", "x");
  Must(direct_->WriteFile(kForever, Other("file"), "kept"));
  EXPECT_ERROR(Copy("a", "file/under"), FAILED_PRECONDITION, "not a directory");
  EXPECT_ERROR(Copy("a", "x/../file"), INVALID_ARGUMENT);
  EXPECT_TRUE(SameBytes(direct_->ReadFile(kForever, Other("file")), "kept"));
}

TEST_F(TwoBuckets, SeaweedFsIsNotLeftToCopyTextInGzip) {
  UseTwo("seaweedfs");
  if (IsSkipped() || HasFatalFailure()) return;
  // The server compresses these bytes again, since that makes them shorter.
  const std::string zipped =
      RunProgram({"gzip", "-1"}, {.input = std::string(kMib, 'a')}).out;
  FileSystem& files = host_->files();
  for (const int count : {1, 1300}) {
    std::string content;
    for (int i = 0; i < count; ++i) content += zipped;
    ASSERT_EQ(content.size() > 5 * kMib, count > 1);
    const FileAttributes::Pairs tags = {{"x-amz-tagging", "a=b"}};
    Must(direct_->WriteFile(kForever, Uri("a.csv"), content,
                            {.attributes = {.native = tags}}));
    ExpectOutOfReach(Copy("a.csv", "a.csv"), "a.csv");
    EXPECT_OK(files.Rename(kForever, Uri("a.csv"), Uri("b.csv"), 0));
    EXPECT_EQ(Must(files.Stat(kForever, Uri("b.csv"), MORTISE_FILE_NATIVE))
                  .attributes->native->at("x-amz-tagging"),
              "a=b");
    EXPECT_OK(files.SetAttributes(kForever, Uri("b.csv"), {.mode = 0600}, 0));
    EXPECT_OK(host_->WriteFile(kForever, Uri("b.csv"), zipped,
                               {MORTISE_WRITE_APPEND}));
    EXPECT_TRUE(SameBytes(Stored("b.csv"), content + zipped));
  }
}

TEST_F(TwoBuckets, AzureStagesBlocksFromTheOtherContainerToReplaceABlob) {
  UseTwo("azurite");
  if (IsSkipped() || HasFatalFailure()) return;
  Store("a", "new");
  Must(direct_->WriteFile(kForever, Other("a"), "old"));
  // Azurite cannot stage a block from a URL.
  EXPECT_EQ(ReasonOf(Copy("a", "a")), MORTISE_REASON_CROSS_DEVICE);
  EXPECT_TRUE(SameBytes(direct_->ReadFile(kForever, Other("a")), "old"));
  int staged = 0;
  for (const Message& request : proxy_->TakeLog()) {
    if (!IsPart(request)) continue;
    ++staged;
    EXPECT_THAT(
        request["x-ms-copy-source"],
        ::testing::StartsWith(Cat(endpoint_, "/bucket/", Key("a"), "?")));
  }
  EXPECT_EQ(staged, 1);
}

}  // namespace
}  // namespace mortise
