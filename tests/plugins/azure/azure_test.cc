// What is particular to Azure Blob Storage.

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "formats/digest.h"
#include "stores.h"

namespace mortise {
namespace {

class Azure : public StoreTest {
 protected:
  void SetUp() override {
    Use("azurite");
    if (IsSkipped() || HasFatalFailure()) return;
    const std::string text =
        RealServer("azurite").at("AZURE_STORAGE_CONNECTION_STRING");
    const size_t start = text.find("Key=") + 4;
    key_ = text.substr(start, text.find(';', start) - start);
  }

  // Each kind of request that is authorised in a way of its own.
  static absl::Status Exercise(const Host& host, const std::string& folder) {
    MORTISE_RETURN_IF_ERROR(host.WriteFile(kForever, folder + "/a b", "x"));
    MORTISE_RETURN_IF_ERROR(
        host.files().Copy(kForever, folder + "/a b", folder + "/c", 0));
    EXPECT_TRUE(SameBytes(host.ReadFile(kForever, folder + "/c"), "x"));
    return host.RemoveTree(kForever, folder);
  }

  // A shared access signature for the container.
  std::string Sas(const std::string& permissions) const {
    const std::string expiry = "2100-01-01T00:00:00Z";
    std::string key;
    EXPECT_TRUE(absl::Base64Unescape(key_, &key));
    const std::string text =
        Cat(permissions, "\n\n", expiry,
            "\n/blob/account/bucket\n\n\n\n2023-11-03\nc\n\n\n\n\n\n\n");
    return objects::EncodeFields(
        {{"sp", permissions},
         {"se", expiry},
         {"sv", "2023-11-03"},
         {"sr", "c"},
         {"sig", cloud::Base64(cloud::HmacSha256(key, text))}});
  }

  // A request about a blob, as another tool would send it. Gives the headers.
  std::string Curl(std::string_view name, const std::string& query,
                   Words arguments) const {
    arguments.insert(arguments.begin(), {"curl", "-sSfi",
                                         Cat(endpoint_, "/bucket/", Key(name),
                                             "?", Sas("racwdl"), query)});
    const Outcome outcome = RunProgram(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return cloud::Lower(outcome.out);
  }
  void LeaveBlock(std::string_view name, const std::string& id,
                  const std::string& bytes) const {
    Curl(name, "&comp=block&blockid=" + objects::Escape(cloud::Base64(id)),
         {"-XPUT", "-d", bytes});
  }

  // Azurite lacks Put Block From URL. This fetches the source with the
  // credentials that the request gives for it, and stages those bytes.
  void StageFromUrl(Exchange& exchange) const {
    const Message asked = exchange.request;
    const std::string source = asked["x-ms-copy-source"];
    if (source.empty() || !asked.Has("blockid=")) return;
    exchange.request = {
        .headers = {{"host", asked["host"]},
                    {"range", asked["x-ms-source-range"]},
                    {"if-match", asked["x-ms-source-if-match"]}},
        .method = "GET",
        .target = source.substr(source.find("/account/"))};
    const Message read = exchange.Forward();
    if (read.status >= 300) {
      exchange.Send(
          {read.status, "", {{"x-ms-error-code", "CannotVerifyCopySource"}}});
      return;
    }
    exchange.request = {.body = read.body,
                        .headers = {{"host", asked["host"]},
                                    {"content-length", Cat(read.body.size())}},
                        .method = "PUT",
                        .target = asked.Has("sig=")
                                      ? asked.target
                                      : Cat(asked.target, "&", Sas("w"))};
  }

  std::string key_;
};

TEST_F(Azure, AKeyOrASasComesFromTheOptionsTheVariablesOrAConnectionString) {
  const std::string sas = Peer({"sas", Uri("")});
  environment_.Set({{"AZURE_STORAGE_CONNECTION_STRING", ""}});
  const Settings all_options[] = {
      {{"endpoint", endpoint_}, {"account_key", key_}},
      {{"endpoint", endpoint_}, {"sas", "?" + sas}},
      {{"connection_string", Cat("\"blobendpoint = ", endpoint_,
                                 "/; ACCOUNTKEY=", key_, " ;\"\r\n")}},
      {{"connection_string",
        Cat("\xEF\xBB\xBFSharedAccessSignature=", sas,
            ";BlobEndpoint=http://127.0.0.1:1;BlobEndpoint=", endpoint_)}},
  };
  for (const Settings& options : all_options)
    EXPECT_OK(Exercise(CloudHost("az", options), Uri("d")));
  for (const auto& secret : Settings{{"AZURE_STORAGE_KEY", key_},
                                     {"AZURE_STORAGE_SAS_TOKEN", sas}}) {
    Environment environment;
    environment.Set({secret,
                     {"AZURE_STORAGE_ACCOUNT", "account"},
                     {"AZURE_STORAGE_SERVICE_ENDPOINT", endpoint_}});
    EXPECT_OK(Exercise(CloudHost("az"), Uri("d")));
  }
  EXPECT_ERROR(
      Exercise(Connect({{"account_key", cloud::Base64("wrong")}}), Uri("d")),
      PERMISSION_DENIED, "the options");
  EXPECT_ERROR(Exercise(Connect({{"account_key", "not base64!"}}), Uri("d")),
               UNAUTHENTICATED, "not base64");
  EXPECT_ERROR(Exercise(CloudHost("az"), Uri("d")), INVALID_ARGUMENT,
               "no storage account");
  EXPECT_ERROR(Exercise(CloudHost("az", {{"connection_string", key_ + "x;y"}}),
                        Uri("d")),
               INVALID_ARGUMENT, "Name=value");
}

TEST_F(Azure, AnAbfsUriNamesTheAccountAndGetsNoOtherAccountsKey) {
  for (const char* scheme : {"abfs", "abfss", "az"}) {
    EXPECT_OK(Exercise(
        CloudHost(""),
        Cat(scheme, "://bucket@account.dfs.core.windows.net/", Key("d"))));
  }
  FaultServer tunnel;
  environment_.Set({{"https_proxy", tunnel.url()}});
  EXPECT_ERROR(
      direct_->Exists(kForever, "abfss://c@other.dfs.core.windows.net/x"),
      UNAVAILABLE);
  EXPECT_EQ(tunnel.TakeLog().at(0).target, "other.blob.core.windows.net:443");
  EXPECT_ERROR(direct_->Exists(kForever, "abfss://c@other.dfs.evil.invalid/x"),
               INVALID_ARGUMENT, "not a domain of Azure");
  EXPECT_FALSE(host_->Exists(kForever, "az://c@other/x").ok());
  EXPECT_EQ(proxy_->TakeLog().at(0)["authorization"], "");
}

TEST_F(Azure, APublicBlobIsReadWithoutAskingForAnIdentity) {
  Peer({"make", "az://public"});
  Peer({"mark", "az://public/file"});
  Peer({"publish", "az://public"});
  FaultServer instance;
  environment_.Set({{"AZURE_STORAGE_CONNECTION_STRING", ""},
                    {"AZURE_POD_IDENTITY_AUTHORITY_HOST", instance.url()}});
  EXPECT_TRUE(SameBytes(Connect().ReadFile(kForever, "az://public/file"), ""));
  EXPECT_EQ(instance.connections(), 0);
  EXPECT_ERROR(Connect().ReadFile(kForever, Uri("file")), UNAUTHENTICATED,
               "AZURE_CLIENT_SECRET", "managed identity: HTTP 404");
}

TEST_F(Azure, BlockIdsAreOfOneLengthAndNoTwoWritersShareOne) {
  for (int i = 0; i < 2; ++i)
    EXPECT_OK(host_->WriteFile(kForever, Uri("file"), Noise(6 * kMib)));
  std::set<std::string> ids;
  for (const Message& request : proxy_->TakeLog()) {
    if (IsPart(request)) ids.insert(request.Parameter("blockid"));
  }
  EXPECT_THAT(ids, AllOf(SizeIs(4), ::testing::Each(SizeIs(40))));
}

TEST_F(Azure, AWriterTakesOverTheIdLengthOfBlocksThatAnotherToolLeft) {
  // It needs no right to read.
  const Host host = Connect({{"sas", Sas("w")}, {"part_mib", "1"}});
  const std::string content = Noise(2 * kMib + 1);
  for (const size_t length : {1, 6, 36, 64}) {
    const std::string name = Cat(length);
    if (length > 6) Store(name, "old");
    LeaveBlock(name, std::string(length, '0'), "abandoned");
    EXPECT_OK(host.WriteFile(kForever, Uri(name), content));
    EXPECT_TRUE(SameBytes(Stored(name), content));
  }
}

TEST_F(Azure, AnAppendKeepsAnotherToolsBlocksAndTakesNoneThatItAbandoned) {
  const std::string id(36, '0');
  for (const std::string& abandoned : {id, std::string("short")}) {
    LeaveBlock("log", id, "old");
    Curl("log", "&comp=blocklist",
         {"-XPUT", "-H", "content-type: application/xml", "-d",
          Cat("<BlockList><Latest>", cloud::Base64(id),
              "</Latest></BlockList>")});
    LeaveBlock("log", abandoned, "bad");
    proxy_->TakeLog();
    EXPECT_OK(
        host_->WriteFile(kForever, Uri("log"), "new", {MORTISE_WRITE_APPEND}));
    EXPECT_TRUE(SameBytes(Stored("log"), "oldnew"));
    EXPECT_EQ(std::ranges::any_of(proxy_->TakeLog(), IsDownload),
              abandoned != id);
  }
}

TEST_F(Azure, ATargetIsOldOrNewWhereverARenameOntoItIsCutOff) {
  host_ = Connect({{"part_mib", "1"}, {"retries", "0"}});
  EXPECT_TRUE(Must(host_->Capabilities(kForever, Uri(""))) &
              MORTISE_FS_ATOMIC_RENAME);
  const std::string content = Noise(kMib + 1);
  for (const bool fetches : {true, false}) {
    bool renamed = false;
    for (int answered = 0; !renamed; ++answered) {
      ASSERT_LT(answered, 30);
      Store("a", content);
      Store("b", "old");
      const auto left = std::make_shared<std::atomic<int>>(answered);
      proxy_->Handle([this, left, fetches](Exchange& exchange) {
        const Message& request = exchange.request;
        if (--*left < 0) return exchange.Send({503});
        // Azure, unlike Azurite, empties the target of a Copy Blob at once.
        if (!request["x-ms-copy-source"].empty() && !request.Has("blockid=") &&
            request["if-none-match"] != "*")
          Store("b", "");
        if (fetches) StageFromUrl(exchange);
      });
      renamed = host_->files().Rename(kForever, Uri("a"), Uri("b"), 0).ok();
      const std::string target = Must(Stored("b"));
      EXPECT_TRUE(target == content || (!renamed && target == "old"))
          << answered;
      EXPECT_EQ(Stored("a").ok(), !renamed);
    }
  }
}

TEST_F(Azure, TheServiceFetchesTheBytesThatReplaceABlob) {
  proxy_->Handle([this](Exchange& exchange) { StageFromUrl(exchange); });
  Store("a b%é", Noise(kMib));
  for (const Settings& options : {Settings{}, Settings{{"sas", Sas("rw")}}}) {
    Store("b", "old");
    LeaveBlock("b", std::string(60, '0'), "abandoned");
    proxy_->TakeLog();
    EXPECT_OK(
        Connect(options).files().Copy(kForever, Uri("a b%é"), Uri("b"), 0));
    EXPECT_FALSE(std::ranges::any_of(proxy_->TakeLog(), IsDownload));
    EXPECT_TRUE(SameBytes(Stored("b"), Noise(kMib)));
    const std::string md5 = Must(cloud::Digest("MD5", {Noise(kMib)}));
    EXPECT_THAT(Curl("b", "", {"-I"}),
                HasSubstr(cloud::Lower(cloud::Base64(md5))));
    EXPECT_OK(direct_->files().RemoveFile(kForever, Uri("b")));
  }
}

TEST_F(Azure, ACopyNamesTheSourcesTokenAndEncryptionScope) {
  proxy_->Handle([](Exchange& exchange) {
    if (!exchange.request["if-none-match"].empty())
      return exchange.Send(
          {409, "", {{"x-ms-error-code", "BlobAlreadyExists"}}});
    exchange.Send(
        {200, "x", {{"etag", "1"}, {"x-ms-encryption-scope", "tenant"}}});
  });
  EXPECT_OK(
      Connect({{"token", "t"}}).files().Copy(kForever, Uri("a"), Uri("b"), 0));
  Words seen;
  for (const Message& request : proxy_->TakeLog()) {
    if (request.method == "PUT")
      seen.push_back(request["x-ms-encryption-scope"] +
                     request["x-ms-copy-source-authorization"]);
  }
  EXPECT_THAT(seen, ElementsAre("tenantBearer t", "tenantBearer t", "tenant"));
}

TEST_F(Azure, AnAppendBlobStaysOneAndACopyThatFailsInTheBackgroundIsRemoved) {
  for (const std::string outcome : {"failed", "success"}) {
    Curl("a", "", {"-XPUT", "-d", "", "-H", "x-ms-blob-type: AppendBlob"});
    const auto polls = std::make_shared<std::atomic<int>>(0);
    proxy_->Interfere(
        [](const Message& request) { return request.path().ends_with("/b"); },
        [=](Exchange& exchange) {
          exchange.Send(
              exchange.Forward()
                  .Set("x-ms-copy-id", "1")
                  .Set("x-ms-copy-status", ++*polls < 3 ? "pending" : outcome));
        },
        kAlways);
    EXPECT_EQ(host_->files().Rename(kForever, Uri("a"), Uri("b"), 0).ok(),
              outcome == "success");
    EXPECT_GE(*polls, 3);
    EXPECT_EQ(Stored("a").ok(), outcome == "failed");
    EXPECT_EQ(Stored("b").ok(), outcome == "success");
  }
  EXPECT_THAT(Curl("b", "", {"-I"}), HasSubstr("appendblob"));
}

TEST_F(Azure, AnAppendBlobIsNotPutAtRiskByACopyOntoIt) {
  Curl("log", "", {"-XPUT", "-d", "", "-H", "x-ms-blob-type: AppendBlob"});
  Curl("log", "&comp=appendblock", {"-XPUT", "-d", "old"});
  Store("new", Noise(2 * kMib));
  EXPECT_ERROR(Connect({{"part_mib", "1"}})
                   .files()
                   .Rename(kForever, Uri("new"), Uri("log"), 0),
               FAILED_PRECONDITION, "remove the target first");
  EXPECT_TRUE(SameBytes(Stored("log"), "old"));
  EXPECT_OK(Stored("new"));
}

TEST_F(Azure, TheNamesOfMetadataKeepTheirCase) {
  Peer({"mark", Uri("a"), "MixedCase=1", "lower=2"});
  Store("c", "old");
  EXPECT_OK(
      direct_->WriteFile(kForever, Uri("a"), "x", {MORTISE_WRITE_APPEND}));
  EXPECT_OK(direct_->files().Copy(kForever, Uri("a"), Uri("b"), 0));
  EXPECT_OK(direct_->files().Rename(kForever, Uri("b"), Uri("c"), 0));
  EXPECT_THAT(
      Peer({"describe", Uri("c")}),
      AllOf(HasSubstr(R"("MixedCase": "1")"), HasSubstr(R"("lower": "2")")));
}

TEST_F(Azure, EachOptionForNewBlobsIsAppliedAndTheOtherIsInherited) {
  const Host first =
      Connect({{"content_type", "text/csv"}, {"access_tier", "Cool"}});
  for (const bool type : {true, false}) {
    for (const char* name : {"source", "appended"})
      EXPECT_OK(first.WriteFile(kForever, Uri(name), "x"));
    const Host host = Connect(type ? Settings{{"content_type", "video/mp4"}}
                                   : Settings{{"access_tier", "Hot"}});
    const std::string copied = Cat("copied", type ? 1 : 2);
    Store("moved", "old");
    EXPECT_OK(host.files().Copy(kForever, Uri("source"), Uri(copied), 0));
    EXPECT_OK(host.files().Rename(kForever, Uri("source"), Uri("moved"), 0));
    EXPECT_OK(
        host.WriteFile(kForever, Uri("appended"), "y", {MORTISE_WRITE_APPEND}));
    for (const std::string& name : Words{copied, "moved", "appended"}) {
      EXPECT_THAT(
          Curl(name, "", {"-I"}),
          AllOf(HasSubstr(type ? "content-type: video/mp4"
                               : "content-type: text/csv"),
                HasSubstr(type ? "access-tier: cool" : "access-tier: hot")))
          << name;
    }
  }
}

TEST_F(Azure, TheToolNeedsOnlyThePermissionForWhatItDoes) {
  const TempDir disk;
  const std::string large = Noise(kMib + 1);
  Put(disk / "small", "x");
  Put(disk / "large", large);
  const auto with = [&](const char* permissions, Words words) {
    words.insert(words.begin() + 1,
                 {"-o", "part_mib=1", "-o", "sas=" + Sas(permissions)});
    words.insert(words.begin(), Tool());
    const Outcome outcome = RunProgram(words);
    EXPECT_EQ(outcome.status, 0) << permissions << ": " << outcome.err;
    return outcome.out;
  };
  with("c", {"cp", disk / "small", Uri("a")});
  with("w", {"cp", disk / "large", Uri("a")});
  with("w", {"cp", disk / "small", Uri("d/")});
  with("w", {"cp", "-r", disk.path(), Uri("tree")});
  with("r", {"cp", Uri("a"), disk / "back"});
  EXPECT_TRUE(SameBytes(Get(disk / "back"), large));
  with("rw", {"cp", Uri("a"), Uri("b")});
  with("rwd", {"mv", Uri("b"), Uri("c")});
  EXPECT_THAT(with("l", {"ls", Uri("d")}), HasSubstr("small"));
  with("d", {"rm", Uri("a"), Uri("c")});
  with("dl", {"rm", "-r", Uri("d"), Uri("tree")});
  EXPECT_ERROR(direct_->Exists(kForever, Uri("")), NOT_FOUND);
}

TEST_F(Azure, BlobsAreRemovedOneByOneIfABatchIsForbidden) {
  Store("d/a", "x");
  Store("d/b", "x");
  proxy_->Interfere(
      [](const Message& request) { return request.Has("comp=batch"); },
      [](Exchange& exchange) {
        exchange.Send(
            {403,
             "",
             {{"x-ms-error-code", "AuthorizationPermissionMismatch"}}});
      },
      kAlways);
  EXPECT_OK(Connect({{"sas", Sas("rdl")}}).RemoveTree(kForever, Uri("d")));
  EXPECT_ERROR(direct_->Exists(kForever, Uri("d")), NOT_FOUND);
}

TEST(AzureAccount, AnAddressIsUsedOnlyForItsOwnAccountAndCloud) {
  FaultServer tunnel;
  Environment environment;
  environment.Set({{"https_proxy", tunnel.url()}});
  const auto reached = [&](const Settings& options, const char* uri) {
    EXPECT_ERROR(CloudHost("az", options).Exists(kForever, uri), UNAVAILABLE);
    return tunnel.TakeLog().at(0).target;
  };
  const Settings endpoint = {
      {"endpoint", "one.privatelink.blob.core.windows.net"}};
  EXPECT_EQ(reached(endpoint, "az://c@one/x"),
            "one.privatelink.blob.core.windows.net:443");
  EXPECT_EQ(reached(endpoint, "az://c@two/x"), "two.blob.core.windows.net:443");
  const Settings china = {
      {"connection_string",
       "AccountName=one;EndpointSuffix=core.chinacloudapi.cn"}};
  EXPECT_EQ(reached(china, "az://c@one/x"),
            "one.blob.core.chinacloudapi.cn:443");
  EXPECT_EQ(reached(china, "az://c@one.dfs.core.usgovcloudapi.net/x"),
            "one.blob.core.usgovcloudapi.net:443");
  EXPECT_ERROR(CloudHost("az", {*china.begin(), {"account", "two"}})
                   .Exists(kForever, "az://c/x"),
               INVALID_ARGUMENT, "is for the account");
}

}  // namespace
}  // namespace mortise
