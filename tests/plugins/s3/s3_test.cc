// What is particular to S3: addresses, regions, its limits and its errors.

#include "formats/json.h"
#include "stores.h"

namespace mortise {
namespace {

constexpr uint64_t kGib = 1024 * kMib;

class S3 : public StoreTest {
 protected:
  void SetUp() override { Use("minio"); }
  absl::Status Write(std::string_view name, std::string_view content,
                     const WriteOptions& options = {}) {
    return host_->WriteFile(kForever, Uri(name), content, options);
  }
  // Describes an object as boto3 sees it.
  cloud::Json Seen(std::string_view name) const {
    return Must(cloud::Json::Parse(Peer({"describe", Uri(name)})));
  }
  // Has the proxy answer as if each object had that size, and copy it in parts.
  void PretendToHold(uint64_t size) {
    proxy_->Handle([size](Exchange& exchange) {
      const Message& request = exchange.request;
      const char* root = request.Has("?uploads")
                             ? "InitiateMultipartUploadResult"
                         : IsPart(request) ? "CopyPartResult"
                                           : "CompleteMultipartUploadResult";
      if (request.method == "HEAD")
        return exchange.Send({200,
                              "",
                              {{"etag", "\"v\""},
                               {"content-type", "text/csv"},
                               {"x-amz-meta-colour", "blue"},
                               {"content-length", Cat(size)}}});
      exchange.Send(
          {200, Cat("<", root, "><UploadId>1</UploadId><ETag>t</ETag></", root,
                    ">")});
    });
  }
  static Message Refusal(int status, std::string_view code,
                         std::string_view more = "") {
    return {status, Cat("<Error><Code>", code, "</Code>", more, "</Error>")};
  }
};

// By the proxy's being asked for a tunnel, which it refuses.
TEST(S3Address, IsThatOfTheRegionAndTheBucket) {
  FaultServer proxy;
  Environment environment;
  environment.Set({{"AWS_ENDPOINT_URL", ""}, {"https_proxy", proxy.url()}});
  const std::tuple<const char*, Settings, const char*> cases[] = {
      {"data", {}, "data.s3.us-east-1.amazonaws.com:443"},
      {"data",
       {{"region", "cn-north-1"}},
       "data.s3.cn-north-1.amazonaws.com.cn:443"},
      {"data", {{"addressing", "Path"}}, "s3.us-east-1.amazonaws.com:443"},
      {"with.dots",
       {{"region", "eu-west-1"}},
       "s3.eu-west-1.amazonaws.com:443"},
      {"Old_Name", {}, "s3.us-east-1.amazonaws.com:443"},
      {"data", {{"endpoint", "store.invalid:9000"}}, "store.invalid:9000"},
      {"data",
       {{"endpoint", "https://store.invalid/"}, {"addressing", "virtual"}},
       "data.store.invalid:443"},
  };
  for (const auto& [bucket, options, address] : cases) {
    EXPECT_ERROR(
        CloudHost("s3", options).Exists(kForever, Cat("s3://", bucket, "/key")),
        UNAVAILABLE, "3 attempts");
    EXPECT_EQ(proxy.TakeLog().at(0).target, address);
  }
}

TEST(S3Address, IsTheKindOfHostThatTheSettingsAskFor) {
  FaultServer proxy;
  const TempDir home;
  Put(home / "token", "a.b.c");
  const Settings role = {{"AWS_WEB_IDENTITY_TOKEN_FILE", home / "token"},
                         {"AWS_ROLE_ARN", "role"}};
  const std::string accelerate = "s3 =\n use_accelerate_endpoint = true\n";
  const std::tuple<Settings, std::string, const char*> cases[] = {
      {{{"AWS_USE_FIPS_ENDPOINT", "true"}},
       "",
       "data.s3-fips.us-east-1.amazonaws.com:443"},
      {{{"AWS_USE_DUALSTACK_ENDPOINT", "true"}},
       "",
       "data.s3.dualstack.us-east-1.amazonaws.com:443"},
      {{}, accelerate, "data.s3-accelerate.amazonaws.com:443"},
      {role, "use_fips_endpoint = true",
       "sts-fips.us-east-1.amazonaws.com:443"},
      {role, "use_dualstack_endpoint = true", "sts.us-east-1.api.aws:443"},
      {role, "region = fips-us-gov-west-1",
       "sts.us-gov-west-1.amazonaws.com:443"},
      // These are refused.
      {{}, "use_fips_endpoint = true # audited", "must be true or false"},
      {{}, "use_fips_endpoint = true\nregion = cn-north-1", "no FIPS endpoint"},
      {{}, accelerate + "use_fips_endpoint = true", "cannot be used with"},
  };
  for (const auto& [variables, lines, expected] : cases) {
    Put(home / "config", "[default]\n" + lines);
    Environment environment;
    environment.Set({{"AWS_ENDPOINT_URL", ""},
                     {"https_proxy", proxy.url()},
                     {"AWS_CONFIG_FILE", home / "config"}});
    environment.Set(variables);
    const absl::Status status =
        CloudHost("s3").ReadFile(kForever, "s3://data/key").status();
    const std::vector<Message> log = proxy.TakeLog();
    if (log.empty()) {
      EXPECT_ERROR(status, INVALID_ARGUMENT, expected);
    } else {
      EXPECT_EQ(log[0].target, expected);
    }
  }
}

TEST(S3Options, ThatAreWrongAreRefusedByName) {
  const std::pair<Settings, const char*> cases[] = {
      {{{"region", "evil.invalid/"}}, "name of a region"},
      {{{"endpoint", "ftp://host"}}, "not an http"},
      {{{"endpoint", "http://user:hunter2@host"}},
       "no query, user or password"},
      {{{"addressing", "dns"}}, "auto, path, virtual"},
      {{{"part_mib", "4"}}, "from 5 to"},
      {{{"memory_mib", "0"}}, "memory_mib"},
      {{{"access_key_id", "id"}}, "no secret access key"},
      {{{"customer_key", "c2hvcnQ="}}, "32 bytes"},
      {{{"customer_key", cloud::Base64(Noise(32))}}, "https only"},
      {{{"profile", "absent"}}, "[profile absent]"},
  };
  for (const auto& [options, words] : cases) {
    EXPECT_ERROR(CloudHost("s3", options).Exists(kForever, "s3://bucket/key"),
                 INVALID_ARGUMENT, words);
  }
}

TEST_F(S3, SignsForAVirtualHost) {
  const Host host =
      Connect({{"endpoint", Cat("http://localhost:", proxy_->port())},
               {"addressing", "virtual"}});
  EXPECT_OK(host.WriteFile(kForever, Uri("a b"), "x"));
  EXPECT_THAT(Must(host.Children(kForever, Uri(""))), SizeIs(1));
  const Message request = proxy_->TakeLog().at(0);
  EXPECT_EQ(request["host"], Cat("bucket.localhost:", proxy_->port()));
  EXPECT_EQ(request.target, "/" + Key("a%20b"));
}

TEST_F(S3, LearnsTheRegionOnceAndTakesNothingElseFromARedirect) {
  Store("file", "x");
  const auto elsewhere = [](const Message& request) {
    return request["authorization"].find("/ap-south-1/") == std::string::npos;
  };
  for (const Message& reply :
       {Message{301, "", {{"x-amz-bucket-region", "ap-south-1"}}},
        Refusal(400, "AuthorizationHeaderMalformed",
                "<Region>ap-south-1</Region>")}) {
    host_ = Connect();
    proxy_->Interfere(
        elsewhere, [&](Exchange& exchange) { exchange.Send(reply); }, kAlways);
    for (int i = 0; i < 2; ++i)
      EXPECT_TRUE(SameBytes(host_->ReadFile(kForever, Uri("file")), "x"));
    EXPECT_THAT(TakeMethods(), SizeIs(3));
  }
  proxy_->Handle([](Exchange& exchange) {
    exchange.Send({301, "", {{"x-amz-bucket-region", "evil.invalid/"}}});
  });
  EXPECT_ERROR(host_->ReadFile(kForever, Uri("file")), FAILED_PRECONDITION,
               "HTTP 301");
}

TEST_F(S3, AsksTheBucketForItsRegionIfARefusalDoesNotNameIt) {
  Store("file", "x");
  for (const Message& refusal :
       {Refusal(301, "PermanentRedirect"), Message{307},
        Refusal(400, "IllegalLocationConstraintException")}) {
    host_ = Connect();
    proxy_->Handle([&](Exchange& exchange) {
      const Message& request = exchange.request;
      if (request.method == "HEAD" && request.target == "/bucket")
        return exchange.Send(
            {403, "", {{"x-amz-bucket-region", "ap-south-1"}}});
      if (request["authorization"].find("/ap-south-1/") == std::string::npos)
        exchange.Send(refusal);
    });
    for (int i = 0; i < 2; ++i)
      EXPECT_TRUE(SameBytes(host_->ReadFile(kForever, Uri("file")), "x"));
    EXPECT_THAT(TakeMethods(), ElementsAre("GET", "HEAD", "GET", "GET"));
  }
  // A question that fails is not held against later requests.
  host_ = Connect({{"retries", "0"}});
  proxy_->Interfere(
      Any,
      [](Exchange& exchange) {
        exchange.Send({exchange.request.method == "HEAD" ? 503 : 301});
      },
      2);
  EXPECT_ERROR(host_->ReadFile(kForever, Uri("file")), UNAVAILABLE);
  EXPECT_TRUE(SameBytes(host_->ReadFile(kForever, Uri("file")), "x"));
  EXPECT_THAT(TakeMethods(), ElementsAre("GET", "HEAD", "GET"));
}

TEST_F(S3, GoesByTheServersClockIfItsOwnIsWrong) {
  const int64_t theirs = cloud::NowNs() + int64_t{48} * 3'600'000'000'000;
  const std::string year_and_day = cloud::FormatTime("%Y%m%d", theirs);
  proxy_->Handle([&](Exchange& exchange) {
    exchange.Send(
        exchange.request["x-amz-date"] >= year_and_day
            ? Message{200, "", {{"etag", "\"1\""}}}
            : Refusal(403, "RequestTimeTooSkewed")
                  .Set("date", cloud::HttpTime(theirs + 1'000'000'000)));
  });
  for (int i = 0; i < 2; ++i)
    EXPECT_OK(host_->WriteFile(kForever, "s3://bucket/file", "x"));
  // Only the first request is refused. It asks what kind of server this is.
  EXPECT_THAT(TakeMethods(), ElementsAre("HEAD", "HEAD", "PUT", "PUT"));
}

TEST_F(S3, AnErrorInsideA200IsRepeatedOrReported) {
  const std::string content = Noise(6 * kMib);
  const auto answer = [&](std::string_view code, int times) {
    proxy_->Interfere(
        Publishes,
        [reply = Refusal(200, code)](Exchange& exchange) {
          exchange.Send({200, "\n \n" + reply.body});
        },
        times);
  };
  answer("InternalError", 2);
  EXPECT_OK(Write("a", content));
  answer("SlowDown", 2);
  EXPECT_OK(host_->files().Copy(kForever, Uri("a"), Uri("b"), 0));
  EXPECT_TRUE(SameBytes(Stored("b"), content));
  answer("AccessDenied", kAlways);
  EXPECT_ERROR(Write("c", content), PERMISSION_DENIED, "AccessDenied");
  EXPECT_ERROR(host_->files().Rename(kForever, Uri("a"), Uri("c"), 0),
               PERMISSION_DENIED);
  EXPECT_THAT(NamesOf(Must(host_->Children(kForever, Uri("")))),
              ElementsAre("a", "b"));
  EXPECT_EQ(Peer({"unfinished", Uri("")}), "[]");
}

TEST_F(S3, RepeatsAConditionalWriteThatMetAConflict) {
  proxy_->Interfere(Any, [](Exchange& exchange) {
    exchange.Send(Refusal(409, "ConditionalRequestConflict"));
  });
  EXPECT_OK(Write("file", "x", {MORTISE_WRITE_CREATE_ONLY}));
  EXPECT_EQ(Must(Connect({{"conditional_writes", "false"}})
                     .Capabilities(kForever, Uri(""))) &
                (MORTISE_FS_CREATE_ONLY | MORTISE_FS_IF_VERSION),
            0U);
}

TEST_F(S3, NeverCompletesAgainAnUploadThatMetAConflict) {
  const std::string content = Noise(6 * kMib);
  const auto conflict = [&](const std::function<void()>& meanwhile = [] {}) {
    proxy_->Interfere(Publishes, [=](Exchange& exchange) {
      meanwhile();
      exchange.Send(Refusal(409, "ConditionalRequestConflict"));
    });
  };
  // An append and a copy have all that they need to begin anew.
  Store("a", content);
  conflict();
  EXPECT_OK(Write("a", "more", {MORTISE_WRITE_APPEND}));
  conflict();
  EXPECT_OK(
      host_->files().Copy(kForever, Uri("a"), Uri("b"), MORTISE_NO_REPLACE));
  EXPECT_TRUE(SameBytes(Stored("b"), content + "more"));

  // So has the host, when it writes a whole file or copies one.
  conflict();
  EXPECT_OK(Write("whole", content, {MORTISE_WRITE_CREATE_ONLY}));
  const TempDir disk;
  Put(disk / "file", content);
  uint64_t bytes_done = 0;
  conflict();
  EXPECT_OK(host_->Copy(
      kForever, disk / "file", Uri("copied"),
      {MORTISE_COPY_SKIP_EXISTING, 0,
       [&](const auto& progress) { bytes_done = progress.bytes_done; }}));
  EXPECT_EQ(bytes_done, content.size());
  for (const char* name : {"whole", "copied"})
    EXPECT_TRUE(SameBytes(Stored(name), content));

  const auto stream = [&] {
    const auto writer = Create("c", {MORTISE_WRITE_CREATE_ONLY});
    EXPECT_OK(writer->Write(kForever, content));
    return writer->Commit(kForever).status();
  };
  conflict();
  EXPECT_ERROR(stream(), ABORTED, "write it again");
  conflict([&] { Store("c", "winner"); });
  EXPECT_ERROR(stream(), ALREADY_EXISTS);

  std::map<std::string, int> completions;
  for (const Message& request : proxy_->TakeLog()) {
    if (Publishes(request)) ++completions[request.Parameter("uploadId")];
  }
  EXPECT_THAT(completions, SizeIs(10));
  EXPECT_THAT(completions, ::testing::Each(::testing::Pair(::testing::_, 1)));
  EXPECT_EQ(Peer({"unfinished", Uri("")}), "[]");
}

// The condition that a request has, on its object or on a copy's source.
std::string TagIn(const Message& request) {
  return request["if-match"] + request["x-amz-copy-source-if-match"];
}

TEST_F(S3, LeavesOffTheQuotesForAStoreThatRefusesThem) {
  proxy_->Handle([](Exchange& exchange) {
    if (TagIn(exchange.request).starts_with('"'))
      exchange.Send(Refusal(412, "PreconditionFailed"));
  });
  for (const size_t size : {size_t{1}, 6 * kMib}) {
    Store("log", Noise(size));
    EXPECT_OK(Write("log", "a", {MORTISE_WRITE_APPEND}));
    EXPECT_OK(host_->files().Rename(kForever, Uri("log"), Uri("moved"), 0));
    EXPECT_TRUE(SameBytes(Stored("moved"), Noise(size) + "a"));
    EXPECT_ERROR(Stored("log"), NOT_FOUND);
  }
  TakeMethods();
  EXPECT_OK(Write("moved", "b", {MORTISE_WRITE_APPEND}));
  for (const Message& request : proxy_->TakeLog())
    EXPECT_FALSE(TagIn(request).starts_with('"')) << request.target;
}

TEST_F(S3, NamesTheCauseAtOnceIfAStoreRefusesEveryCondition) {
  Store("log", "a");
  const auto is_conditional = [](const Message& request) {
    return request.method == "PUT" && !TagIn(request).empty();
  };
  for (const Message& refusal :
       {Refusal(412, "PreconditionFailed"), Refusal(501, "NotImplemented")}) {
    proxy_->Interfere(
        is_conditional, [&](Exchange& exchange) { exchange.Send(refusal); },
        kAlways);
    EXPECT_THAT(Cat(Write("log", "b", {MORTISE_WRITE_APPEND}).message()),
                HasSubstr("conditional_writes=false"));
    EXPECT_LE(std::ranges::count(TakeMethods(), "PUT"), 2);
  }
  EXPECT_TRUE(SameBytes(Stored("log"), "a"));
}

TEST_F(S3, SendsContentMd5OnlyToAServerThatNeedsIt) {
  EXPECT_OK(Write("a", "x"));
  EXPECT_EQ(proxy_->TakeLog().back()["content-md5"], "");
  proxy_->Handle([](Exchange& exchange) {
    if (exchange.request["content-md5"].empty()) {
      exchange.Send(Refusal(
          400, "InvalidRequest",
          "<Message>Content-MD5 is required with Object Lock</Message>"));
    }
  });
  for (int i = 0; i < 2; ++i) EXPECT_OK(Write("a", "locked"));
  EXPECT_THAT(TakeMethods(), SizeIs(3));
}

TEST_F(S3, SeaweedFsStoresNoBytesThatWereDamagedOnTheWay) {
  Use("seaweedfs");
  if (IsSkipped() || HasFatalFailure()) return;
  for (const size_t size : {size_t{2000}, 6 * kMib}) {
    proxy_->Interfere(
        [](const Message& request) { return request.body.size() >= 2000; },
        [](Exchange& exchange) { exchange.request.body.end()[-500] ^= 1; });
    // At the top of the bucket, the upload is the instance's first request.
    const std::string uri = Cat("s3://bucket/damaged-", size);
    EXPECT_OK(Connect().WriteFile(kForever, uri, Noise(size)));
    EXPECT_TRUE(SameBytes(direct_->ReadFile(kForever, uri), Noise(size)));
  }
}

TEST_F(S3, OptionsApplyToACopyARenameAndAnAppendWhichKeepTheRest) {
  const mortise_pair metadata[] = {{ToC("content-type"), ToC("text/csv")},
                                   {ToC("cache-control"), ToC("no-store")},
                                   {ToC("owner"), ToC("me")}};
  for (const char* name : {"a", "moved", "appended"})
    EXPECT_OK(Write(name, "x", {.metadata = metadata}));
  Peer({"tag", Uri("a")});
  host_ = Connect({{"content_type", "video/mp4"},
                   {"storage_class", "REDUCED_REDUNDANCY"},
                   {"kms_key", "test-key"}});
  EXPECT_OK(host_->files().Copy(kForever, Uri("a"), Uri("whole"), 0));
  EXPECT_OK(host_->files().Copy(kForever, Uri("a"), Uri("in parts"),
                                MORTISE_NO_REPLACE));
  EXPECT_OK(host_->files().Rename(kForever, Uri("moved"), Uri("renamed"), 0));
  EXPECT_OK(Write("appended", "y", {MORTISE_WRITE_APPEND}));
  for (const auto& [name, tags] : {std::pair{"whole", 1U},
                                   {"in parts", 1U},
                                   {"renamed", 0U},
                                   {"appended", 0U}}) {
    const cloud::Json seen = Seen(name);
    EXPECT_EQ(Cat(seen["type"].text(), " ", seen["class"].text(), " ",
                  seen["encryption"].text(), " ", seen["cache"].text(), " ",
                  seen["metadata"]["owner"].text()),
              "video/mp4 REDUCED_REDUNDANCY aws:kms no-store me")
        << name;
    EXPECT_THAT(seen["tags"].items(), SizeIs(tags)) << name;
  }
  // What a writer is given goes before both.
  const mortise_pair given[] = {{ToC("Content-Type"), ToC("text/plain")},
                                {ToC("owner"), ToC("you")}};
  EXPECT_OK(Write("appended", "z",
                  {.mode = MORTISE_WRITE_APPEND, .metadata = given}));
  const cloud::Json seen = Seen("appended");
  EXPECT_EQ(Cat(seen["type"].text(), " ", seen["cache"].text(), " ",
                seen["metadata"]["owner"].text()),
            "text/plain no-store you");
}

TEST_F(S3, CopiesAbove5GibInPartsThatCoverTheSource) {
  const uint64_t size = 5 * kGib + 1;
  host_ = Connect({{"content_type", "video/mp4"}});
  PretendToHold(size);
  EXPECT_OK(host_->files().Copy(kForever, Uri("é"), Uri("b"), 0));
  std::map<int, std::string> ranges;
  for (const Message& request : proxy_->TakeLog()) {
    if (request.Has("?uploads")) {
      EXPECT_EQ(request["content-type"], "video/mp4");
    }
    if (!IsPart(request)) continue;
    EXPECT_EQ(request["x-amz-copy-source"], "/bucket/" + Key("%C3%A9"));
    EXPECT_EQ(request["x-amz-copy-source-if-match"], "\"v\"");
    ranges[std::stoi(request.Parameter("partNumber"))] =
        request["x-amz-copy-source-range"];
  }
  uint64_t next = 0;
  for (const auto& [number, range] : ranges) {
    EXPECT_THAT(range, ::testing::StartsWith(Cat("bytes=", next, "-")));
    const uint64_t end = std::stoull(range.substr(range.find('-') + 1)) + 1;
    EXPECT_TRUE(end - next >= 5 * kMib && end - next <= 5 * kGib) << number;
    next = end;
  }
  EXPECT_EQ(next, size);
}

TEST_F(S3, SetsAttributesAbove5GibByAConditionalCopyInParts) {
  PretendToHold(5 * kGib + 1);
  EXPECT_OK(
      host_->files().SetAttributes(kForever, Uri("f"), {.mode = 0600}, 0));
  const std::vector<Message> log = proxy_->TakeLog();
  const auto begin = std::ranges::find_if(
      log, [](const Message& request) { return request.Has("?uploads"); });
  ASSERT_NE(begin, log.end());
  EXPECT_EQ((*begin)["x-amz-meta-mode"], "100600");
  EXPECT_EQ((*begin)["x-amz-meta-colour"], "blue");
  EXPECT_EQ(std::ranges::count_if(log, IsPart), 11);
  EXPECT_EQ(log.back()["if-match"], "\"v\"");
}

TEST_F(S3, TheToolDescribesAnObjectWhoseTagsItMayNotRead) {
  EXPECT_OK(Write("f", "x",
                  {.attributes = {.mode = 0640,
                                  .native = FileAttributes::Pairs{
                                      {"x-amz-tagging", "a=1"}}}}));
  proxy_->Interfere(
      [](const Message& request) { return request.Has("tagging"); },
      [](Exchange& exchange) { exchange.Send(Refusal(403, "AccessDenied")); },
      kAlways);
  EXPECT_ERROR(host_->files().Stat(kForever, Uri("f"), MORTISE_FILE_NATIVE),
               PERMISSION_DENIED);
  const Outcome outcome =
      RunProgram({Tool(), "stat", "-o", "endpoint=" + endpoint_, Uri("f")});
  EXPECT_THAT(outcome.out, HasSubstr("640")) << outcome.err;
}

TEST_F(S3, AnETagIsTakenForTheMd5OnlyWhereItIsOne) {
  for (const char* encryption : {"AES256", "aws:kms"}) {
    proxy_->Handle([&](Exchange& exchange) {
      exchange.Send({200,
                     "",
                     {{"etag", std::string(32, 'a')},
                      {"x-amz-server-side-encryption", encryption},
                      {"content-length", "1"}}});
    });
    const FileInfo info =
        Must(host_->files().Stat(kForever, Uri("f"), MORTISE_FILE_CHECKSUMS));
    EXPECT_EQ(info.attributes != nullptr, Cat(encryption) == "AES256");
  }
}

TEST_F(S3, PartsAreEqualHoweverTheCallerSlicesItsWrites) {
  host_ = Connect({{"equal_parts", "true"}});
  const std::string content = Noise(23 * kMib);
  const auto writer = Create("file");
  size_t at = 0;
  for (const size_t size : {size_t{1}, 7 * kMib, 4 * kMib + 9}) {
    EXPECT_OK(writer->Write(
        kForever, content.substr(std::exchange(at, at + size), size)));
  }
  EXPECT_OK(writer->Sync(kForever));
  EXPECT_OK(writer->Write(kForever, content.substr(at)));
  EXPECT_OK(writer->Commit(kForever));
  Words sizes;
  for (const Message& request : proxy_->TakeLog()) {
    if (IsPart(request))
      sizes.push_back(request["x-amz-copy-source-range"] + "/" +
                      request["content-length"]);
  }
  EXPECT_THAT(sizes, UnorderedElementsAre("/5242880", "/5242880", "/1048586",
                                          "bytes=0-5242879/0",
                                          "bytes=5242880-10485759/0",
                                          "/5242880", "/5242880", "/3145728"));
  EXPECT_TRUE(SameBytes(Stored("file"), content));
}

// The store is a mock that is reached as a proxy, so the name is not looked up.
TEST(S3Address, OfR2MakesThePartsOfAnAppendEqual) {
  FaultServer proxy;
  proxy.Handle([](Exchange& exchange) {
    if (exchange.request.method == "HEAD")
      return exchange.Send(
          {200, "", {{"etag", "1"}, {"content-length", Cat(9 * kMib)}}});
    if (IsPart(exchange.request)) return exchange.Send({403});
    exchange.Send({200,
                   "<InitiateMultipartUploadResult><UploadId>1</UploadId></"
                   "InitiateMultipartUploadResult>"});
  });
  Environment environment;
  environment.Set({{"http_proxy", proxy.url()}});
  const Host host =
      CloudHost("s3", {{"endpoint", "http://test.r2.cloudflarestorage.com"},
                       {"anonymous", "true"}});
  EXPECT_ERROR(
      host.WriteFile(kForever, "s3://data/log", "x", {MORTISE_WRITE_APPEND}),
      PERMISSION_DENIED);
  EXPECT_EQ(proxy.TakeLog().at(3)["x-amz-copy-source-range"],
            Cat("bytes=0-", 8 * kMib - 1));
}

TEST_F(S3, OptionsReachTheObjectAndOutlastARewrite) {
  host_ = Connect({{"content_type", "text/plain"},
                   {"kms_key", "test-key"},
                   {"requester_pays", "true"},
                   {"checksum", "md5"}});
  EXPECT_OK(Write("a", Noise(6 * kMib)));
  for (const Message& request : proxy_->TakeLog()) {
    EXPECT_EQ(request["x-amz-request-payer"], "requester");
    EXPECT_EQ(request["content-md5"].empty(), !IsPart(request));
  }
  Peer({"tag", Uri("a")});
  host_ = Connect();
  EXPECT_OK(
      host_->files().Rename(kForever, Uri("a"), Uri("b"), MORTISE_NO_REPLACE));
  EXPECT_OK(Write("b", "more", {MORTISE_WRITE_APPEND}));
  EXPECT_TRUE(SameBytes(Stored("b"), Noise(6 * kMib) + "more"));
  const cloud::Json seen = Seen("b");
  EXPECT_EQ(seen["type"].text(), "text/plain");
  EXPECT_EQ(seen["encryption"].text(), "aws:kms");
  EXPECT_EQ(seen["tags"].items().at(0)["Value"].text(), "a+b");
}

TEST_F(S3, WorksOverTlsWithACustomersKeyInARegionThatItLearns) {
  USE_SERVER("minio_tls");
  const std::string content = Noise(9 * kMib);
  const Host host = CloudHost(
      "s3",
      {{"region", "us-west-2"}, {"customer_key", cloud::Base64(Noise(32))}});
  EXPECT_OK(host.WriteFile(kForever, Uri("a"), content));
  EXPECT_OK(host.files().Rename(kForever, Uri("a"), Uri("b"), 0));
  EXPECT_TRUE(SameBytes(host.ReadFile(kForever, Uri("b")), content));
  EXPECT_ERROR(CloudHost("s3").ReadFile(kForever, Uri("b")), INVALID_ARGUMENT,
               "Encryption");
  // A copy, whole or in parts, encrypts what was stored without the key.
  EXPECT_OK(CloudHost("s3").WriteFile(kForever, Uri("plain"), "x"));
  for (const uint64_t flags : {0, int{MORTISE_NO_REPLACE}}) {
    const std::string copy = Uri(Cat(flags));
    EXPECT_OK(host.files().Copy(kForever, Uri("plain"), copy, flags));
    EXPECT_TRUE(SameBytes(host.ReadFile(kForever, copy), "x"));
    EXPECT_ERROR(CloudHost("s3").ReadFile(kForever, copy), INVALID_ARGUMENT);
  }
  environment_.Set({{"AWS_CA_BUNDLE", ""}});
  EXPECT_ERROR(CloudHost("s3").Exists(kForever, Uri("b")), FAILED_PRECONDITION,
               "certificate");
}

TEST_F(S3, KeepsSeaweedFsFromTakingOneKeyForAnother) {
  USE_SERVER("seaweedfs");
  const TempDir disk;
  Put(disk / "tree/a/b", "kept");
  Put(disk / "tree/large", Noise(17 * kMib));
  Peer({"upload", disk / "tree", Uri("theirs")});
  for (const char* name : {"a//b", "a\\b", "a/x/../b"}) {
    // Each is the first request of its instance.
    EXPECT_ERROR(
        CloudHost("s3").WriteFile(kForever, Uri(Cat("theirs/", name)), ""),
        INVALID_ARGUMENT);
  }
  const Host host = CloudHost("s3");
  EXPECT_OK(host.Copy(kForever, Uri("theirs"), disk / "read",
                      {MORTISE_COPY_RECURSIVE}));
  EXPECT_ERROR(CloudHost("s3").WriteFile(kForever, Uri("theirs/a/b/c"), ""),
               FAILED_PRECONDITION, "not a directory");
  EXPECT_OK(host.Copy(kForever, disk / "read", Uri("ours"),
                      {MORTISE_COPY_RECURSIVE}));
  Peer({"download", Uri("ours"), disk / "written"});
  EXPECT_TRUE(SameTree(disk / "written", disk / "tree"));
}

}  // namespace
}  // namespace mortise
