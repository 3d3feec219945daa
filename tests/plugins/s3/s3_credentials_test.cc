// Where s3:// finds its credentials.

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "formats/json.h"
#include "stores.h"

namespace mortise {
namespace {

using cloud::NowNs;

std::string InAnHour() {
  return cloud::FormatTime("%Y-%m-%dT%H:%M:%SZ", NowNs() + 3'600'000'000'000);
}

std::string KeysInJson(std::string_view id,
                       std::string_view token_name = "Token") {
  return Cat(R"({"Version":1,"AccessKeyId":")", id,
             R"(","SecretAccessKey":"a-long-secret",")", token_name,
             R"(":"token-of-)", id, R"(","Expiration":")", InAnHour(), R"("})");
}

// With a store that takes whatever is signed, and shows who signed it.
class S3Credentials : public ::testing::Test {
 protected:
  S3Credentials() {
    environment_.Set({{"HOME", home_.path()},
                      {"AWS_CONFIG_FILE", ""},
                      {"AWS_SHARED_CREDENTIALS_FILE", ""},
                      {"AWS_ENDPOINT_URL", ""},
                      {"AWS_ENDPOINT_URL_S3", store_.url()},
                      {"AWS_ENDPOINT_URL_STS", other_.url()}});
    store_.Handle([](Exchange& exchange) {
      const std::string scope = SignerOf(exchange.request);
      if (scope.empty()) return exchange.Send({403});
      Message reply{200, scope, {{"etag", "\"1\""}}};
      if (IsDownload(exchange.request)) {
        reply.status = 206;
        reply.Set("content-range",
                  Cat("bytes 0-", scope.size() - 1, "/", scope.size()));
      }
      exchange.Send(reply);
    });
  }

  // "KEY_ID REGION TOKEN"
  static std::string SignerOf(const Message& request) {
    const std::string header = request["authorization"];
    if (header.empty()) return "";
    const auto parts = cloud::Split(
        std::string_view(header).substr(header.find('=') + 1), '/');
    return Cat(cloud::Trim(
        Cat(parts[0], " ", parts[2], " ", request["x-amz-security-token"])));
  }

  static absl::StatusOr<std::string> Who(
      const Settings& options = {},
      const mortise_host_config* config = nullptr) {
    return CloudHost("s3", options, 0, config)
        .ReadFile(kForever, "s3://bucket/key");
  }
  void Config(std::string_view text) { Put(home_ / ".aws/config", text); }
  void Keys(std::string_view text) { Put(home_ / ".aws/credentials", text); }

  // Its key's id is the last part of the role's name.
  void ServeSts() {
    other_.Handle([](Exchange& exchange) {
      const std::string action = exchange.request.FormField("Action");
      exchange.Send({200, Cat("<", action, "Response><", action,
                              "Result><Credentials><AccessKeyId>",
                              exchange.request.FormField("RoleArn"),
                              "</AccessKeyId><SecretAccessKey>s</"
                              "SecretAccessKey><SessionToken>t"
                              "</SessionToken><Expiration>",
                              InAnHour(), "</Expiration></Credentials></",
                              action, "Result></", action, "Response>")});
    });
  }

  // A script in place of the tool, whose logins need AWS's own servers.
  void InstallAwsTool(std::string_view script) {
    Put(home_ / "bin/aws", Cat("#!/bin/sh\n", script, "\n"));
    std::filesystem::permissions(home_ / "bin/aws",
                                 std::filesystem::perms::owner_all);
    environment_.Set({{"PATH", Cat(home_ / "bin", ":", getenv("PATH"))}});
  }

  // An instance whose role's key id is "instance", and that gives no token.
  void ServeMetadataVersion1(const FaultServer::Handler& for_a_token) {
    environment_.Set({{"AWS_EC2_METADATA_DISABLED", ""},
                      {"AWS_EC2_METADATA_SERVICE_ENDPOINT", other_.url()}});
    other_.Handle([=](Exchange& exchange) {
      if (exchange.request.method == "PUT") return for_a_token(exchange);
      exchange.Send({200, exchange.request.Has("my-role")
                              ? KeysInJson("instance")
                              : "my-role"});
    });
  }

  const TempDir home_;
  Environment environment_;
  FaultServer store_;
  FaultServer other_;
};

TEST_F(S3Credentials, EachSourceGivesWayToThoseBeforeIt) {
  Config(
      "[default]\naws_access_key_id = config\naws_secret_access_key = "
      "s\naws_session_token = old\n"
      "[profile work]\nregion = eu-north-1\n");
  EXPECT_EQ(Must(Who()), "config us-east-1 old");
  Keys(
      "[default]\naws_access_key_id = file\naws_secret_access_key = s\n"
      "[work]\naws_access_key_id = work\naws_secret_access_key = s\n");
  EXPECT_EQ(Must(Who()), "file us-east-1");
  environment_.Set({{"AWS_PROFILE", "work"}});
  EXPECT_EQ(Must(Who()), "work eu-north-1");
  environment_.Set({{"AWS_ACCESS_KEY_ID", "env\r"},
                    {"AWS_SECRET_ACCESS_KEY", "s"},
                    {"AWS_SESSION_TOKEN", "t"},
                    {"AWS_REGION", "us-west-1"}});
  EXPECT_EQ(Must(Who()), "env us-west-1 t");
  EXPECT_EQ(Must(Who({{"profile", "default"}, {"region", "auto"}})),
            "file auto");
  CredentialCallback callback([](int) {
    return Settings{{"access_key_id", "host"}, {"secret_access_key", "s"}};
  });
  EXPECT_EQ(Must(Who({}, callback.config())), "host us-west-1");
  EXPECT_EQ(Must(Who({{"access_key_id", "option"}, {"secret_access_key", "s"}},
                     callback.config())),
            "option us-west-1");
  EXPECT_ERROR(Who({{"anonymous", "true"}}), PERMISSION_DENIED);
}

TEST_F(S3Credentials, FilesAreReadHoweverTheyWereSaved) {
  const std::string long_name = std::string(60, 'n');
  const std::string token = std::string(3000, 't') + " ;=#";
  const std::string clean =
      Cat("# A comment\n[profile ", long_name, "1]\nregion = wrong\n[profile ",
          long_name,
          "2]\ns3 =\n  region = nested\n  addressing_style = path\n; "
          "Another\nregion = eu-west-2\n\n"
          "services = local\naws_access_key_id = id\naws_secret_access_key = "
          "s\naws_session_token = ",
          token,
          "\n[services local]\nsts =\n  endpoint_url = http://127.0.0.1:1\ns3 "
          "=\n  endpoint_url = ",
          store_.url(), "\n");
  environment_.Set(
      {{"AWS_ENDPOINT_URL_S3", ""}, {"AWS_PROFILE", long_name + "2"}});
  const std::pair<const char*, const char*> changes[] = {
      {"\n", "\n"},
      {"\n", "\r\n"},
      {"\n", "\r"},
      {"\n", " \t\n"},
      {"\n", "\n    "},
      {" = ", "="},
      {" = ", " : "},
      {"\n  ", "\n\t"},
      {"# A", "\xEF\xBB\xBF# A"},
      {"aws_", "AWS_"},
      {"[profile ", "[ profile  "},
  };
  for (const auto& [from, to] : changes) {
    Config(absl::StrReplaceAll(clean, {{from, to}}));
    EXPECT_TRUE(SameBytes(Who(), "id eu-west-2 " + token)) << Printable(to);
  }
}

// The store is also the proxy, and so learns which of AWS's hosts is meant.
TEST_F(S3Credentials, GeneratedFilesMeanWhatTheyMeanToBotocore) {
  NEEDS(!RealServer("minio").contains("missing"),
        RealServer("minio").at("missing"));
  environment_.Set({{"AWS_ENDPOINT_URL_S3", ""},
                    {"AWS_ENDPOINT_URL_STS", ""},
                    {"https_proxy", store_.url()}});
  store_.Handle([](Exchange& exchange) { exchange.Send({503}); });
  const Outcome botocore =
      RunProgram({RealServer("minio").at("PEER_PYTHON"), "-Xutf8",
                  InSourceTree("tests/plugins/s3/aws_config_cases.py"), "1",
                  "200", Cat(store_.port())});
  ASSERT_EQ(botocore.status, 0) << botocore.err;
  const cloud::Json cases = Must(cloud::Json::Parse(botocore.out));
  ASSERT_THAT(cases.items(), SizeIs(200));
  for (const cloud::Json& each : cases.items()) {
    Config(each["config"].text());
    Keys(each["credentials"].text());
    Settings variables;
    for (const cloud::Json& variable : each["variables"].items())
      variables[variable["name"].text()] = variable["value"].text();
    Environment environment;
    environment.Set(variables);
    const absl::Status status = CloudHost("s3", {{"retries", "0"}})
                                    .ReadFile(kForever, "s3://data/key")
                                    .status();
    const std::vector<Message> log = store_.TakeLog();
    const std::string request =
        log.empty() ? "refused"
        : log[0].method == "CONNECT"
            ? log[0].target
            : Cat(log[0]["host"], log[0].path(), " ", SignerOf(log[0]));
    EXPECT_EQ(cloud::Trim(request), each["request"].text())
        << status << "\n"
        << ::testing::PrintToString(variables) << "\nconfig:\n"
        << each["config"].text() << "\ncredentials:\n"
        << each["credentials"].text();
  }
}

TEST_F(S3Credentials, WhatDoesNotConcernTheChosenKeysIsNoError) {
  Put(home_ / "keys", KeysInJson("process", "SessionToken"));
  const std::string process = "credential_process = cat\n  ~/keys\n";
  for (const std::string& text :
       {"[profile other]\nnote = one\n  two\n[default]\n" + process,
        "[DEFAULT]\n" + process + "[default]\n",
        "[profile a[1]]\nregion = a\n[profile a[2]]\nregion = b\n[default]\n" +
            process,
        "[default]\nsso_start_url = https://start.invalid\n" + process,
        "[default]\nsso_account_id = 1\nsso_role_name = r\n" + process,
        "[default]\nservices = absent\naws_secret_access_key = s\n" +
            process}) {
    Config(text);
    EXPECT_TRUE(SameBytes(Who(), "process us-east-1 token-of-process")) << text;
  }
  environment_.Set(
      {{"AWS_CONFIG_FILE", "${HOME}/$FOLDER/config"}, {"FOLDER", ".aws"}});
  EXPECT_EQ(Must(Who()), "process us-east-1 token-of-process");
}

TEST_F(S3Credentials, FilesThatCannotBeReadCountAsEmptyAndAreNamed) {
  // Neither can be read even by root.
  std::filesystem::create_directories(home_ / ".aws/config");
  std::filesystem::create_symlink("credentials", home_ / ".aws/credentials");
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "s a directory", "symbolic links");
  environment_.Set(
      {{"AWS_ACCESS_KEY_ID", "env"}, {"AWS_SECRET_ACCESS_KEY", "s"}});
  EXPECT_EQ(Must(Who()), "env us-east-1");
  environment_.Set({{"AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z"}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "the environment", "expired");
}

TEST_F(S3Credentials, ASecretThatIsIndentedByMistakeIsNotQuoted) {
  Config("[default]\nregion = eu-west-1\n  aws_secret_access_key = hunter2\n");
  const absl::Status status = Who().status();
  EXPECT_ERROR(status, INVALID_ARGUMENT, "eu-west-1", "indented lines");
  EXPECT_THAT(Cat(status.message()), Not(HasSubstr("hunter2")));
}

TEST_F(S3Credentials, AFileThatIsWrongIsNamedWithTheLineButNotItsText) {
  const std::pair<std::string, const char*> cases[] = {
      {"[default]\nhunter2\n", "line 2 is not a [section]"},
      {"[default\n", "line 1 is not"},
      {"[default]\ns3 =\n  hunter2\n", "line 3 is indented under"},
      {"aws_secret_access_key = hunter2\n", "line 1 comes before"},
      {"[default]\nregion = a\r\nRegion = hunter2\n", "line 3 sets a name"},
      {std::string("\xFF\xFE[\0d\0", 6), "UTF-16"},
      {"[default]\na = " + std::string(40'000, 'x'), "line 2 has more than"},
      {std::string(2 * kMib, '\n'), "more than 1048576 bytes"},
  };
  for (const auto& [text, words] : cases) {
    Keys(text);
    const absl::Status status = Who().status();
    EXPECT_ERROR(status, INVALID_ARGUMENT, ".aws/credentials", words);
    EXPECT_THAT(Cat(status.message()), Not(HasSubstr("hunter2")));
  }
}

TEST_F(S3Credentials, WhenNoneIsFoundTheErrorSaysWhatWasTried) {
  Keys("[Default]\n");
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "HTTP 403", "the options",
               "the host's callback", "the environment", ".aws/config",
               "there is a [Default]", "the container",
               "AWS_EC2_METADATA_DISABLED");
}

TEST_F(S3Credentials, ASourceThatIsSetUpAndFailsIsNotPassedOver) {
  other_.Handle([](Exchange& exchange) {
    exchange.Send({200, KeysInJson("container")});
  });
  environment_.Set({{"AWS_CONTAINER_CREDENTIALS_FULL_URI", other_.url()}});
  InstallAwsTool("exit 255");
  const std::pair<const char*, const char*> cases[] = {
      {"credential_process = exit 3", "exited with status 3"},
      {"credential_process = echo hunter2", "not JSON"},
      {"credential_process = yes", "more than"},
      {R"(credential_process = echo '{"Version":1}')", "no keys"},
      {"aws_access_key_id = id", "no secret access key"},
      {"aws_access_key_id = id  # mine",
       "aws_access_key_id has quotes, a comment"},
      {"aws_secret_access_key = \"s\"", "aws_secret_access_key has quotes"},
      {"aws_session_token = \xC2\xA0t", "not ASCII"},
      {"aws_access_key_id = id\n  aws_secret_access_key = s", "indented"},
      {"sso_session = company\nsso_role_name = r",
       "aws configure export-credentials"},
      {"role_arn = a\nsource_profile = default\nmfa_serial = 1", "mfa_serial"},
      {"role_arn = a\nsource_profile = default", "circle"},
      {"role_arn = a\nsource_profile = absent", "[profile absent]"},
      {"role_arn = a", "source_profile and credential_source"},
      {"role_arn = a\nweb_identity_token_file = /no/such/file",
       "/no/such/file"},
  };
  for (const auto& [lines, words] : cases) {
    Config(Cat("[default]\n", lines));
    EXPECT_ERROR(Who(), UNAUTHENTICATED, words);
  }
  EXPECT_THAT(store_.TakeLog(), IsEmpty());
}

TEST_F(S3Credentials, AProcessIsRunOnceForAllThreadsAndEndsWithTheCall) {
  Put(home_ / "keys of mine", KeysInJson("process", "SessionToken"));
  Config(
      "[default]\ncredential_process = echo >>~/runs; cat ~/\"keys of "
      "mine\"\n");
  const Host host = CloudHost("s3");
  OnThreads(8, [&](int) {
    EXPECT_TRUE(SameBytes(host.ReadFile(kForever, "s3://bucket/key"),
                          "process us-east-1 token-of-process"));
  });
  EXPECT_EQ(Get(home_ / "runs"), "\n");
  Config("[default]\ncredential_process = exec sleep 1000\n");
  EXPECT_ERROR(CloudHost("s3").Exists(
                   kForever.WithTimeout(std::chrono::milliseconds(200)),
                   "s3://bucket/key"),
               DEADLINE_EXCEEDED);
}

TEST_F(S3Credentials, ALoginIsLeftToTheAwsTool) {
  Put(home_ / "keys", KeysInJson("tool", "SessionToken"));
  InstallAwsTool(R"(printf '%s|' "$@" >~/arguments; cat ~/keys)");
  for (const char* lines : {"sso_role_name = r", "login_session = s",
                            "role_arn = a\nmfa_serial = 1"}) {
    Config(Cat("[profile \"it's $HOME\"]\n", lines));
    EXPECT_EQ(Must(Who({{"profile", "it's $HOME"}})),
              "tool us-east-1 token-of-tool");
    EXPECT_EQ(Get(home_ / "arguments"),
              "configure|export-credentials|--profile=it's $HOME|");
  }
}

TEST_F(S3Credentials, RolesAreAssumedInAChainThatMayStartFromAWebIdentity) {
  ServeSts();
  Put(home_ / "token", "a.b.c\r\n");
  Config(
      "[default]\nrole_arn = outer\nsource_profile = middle\nexternal_id = "
      "x&y\nrole_session_name = me\n"
      "[profile middle]\nrole_arn = inner\nsource_profile = web\n"
      "[profile web]\nrole_arn = first\nweb_identity_token_file = ~/token\n");
  EXPECT_EQ(Must(Who()), "outer us-east-1 t");
  const std::vector<Message> log = other_.TakeLog();
  ASSERT_THAT(log, SizeIs(3));
  EXPECT_EQ(log[0].FormField("WebIdentityToken") + SignerOf(log[0]), "a.b.c");
  EXPECT_EQ(SignerOf(log[1]), "first us-east-1 t");
  EXPECT_EQ(SignerOf(log[2]), "inner us-east-1 t");
  EXPECT_EQ(
      log[2].FormField("ExternalId") + log[2].FormField("RoleSessionName"),
      "x&yme");

  Config("");
  environment_.Set({{"AWS_WEB_IDENTITY_TOKEN_FILE", home_ / "token"},
                    {"AWS_ROLE_ARN", "pod"}});
  EXPECT_EQ(Must(Who()), "pod us-east-1 t");
}

TEST_F(S3Credentials, ARealStsGivesKeysThatTheStoreAccepts) {
  USE_SERVER("minio");
  environment_.Set({{"AWS_ENDPOINT_URL_S3", ""}, {"AWS_ENDPOINT_URL_STS", ""}});
  Config(
      "[profile role]\nrole_arn = arn:aws:iam::1:role/any\ncredential_source = "
      "Environment\n");
  EXPECT_OK(CloudHost("s3", {{"profile", "role"}})
                .WriteFile(kForever, "s3://bucket/by-a-role", "x"));
  environment_.Set({{"AWS_SECRET_ACCESS_KEY", "wrong"}});
  EXPECT_ERROR(Who({{"profile", "role"}}), UNAUTHENTICATED, "AssumeRole",
               "does not match");
  EXPECT_ERROR(CloudHost("s3").Exists(kForever, "s3://bucket/by-a-role"),
               UNAUTHENTICATED, "SignatureDoesNotMatch",
               "credentials from the environment");
}

TEST_F(S3Credentials, ANewSecretIsSignedWithAtOnce) {
  USE_SERVER("minio");
  environment_.Set({{"AWS_ENDPOINT_URL_S3", ""}});
  CredentialCallback callback([](int call) {
    const Settings& real = RealServer("minio");
    return Settings{{"access_key_id", real.at("AWS_ACCESS_KEY_ID")},
                    {"secret_access_key",
                     call == 0 ? "old" : real.at("AWS_SECRET_ACCESS_KEY")}};
  });
  EXPECT_OK(CloudHost("s3", {}, 0, callback.config())
                .WriteFile(kForever, "s3://bucket/by-a-new-secret", "x"));
  EXPECT_EQ(callback.calls(), 2);
}

TEST_F(S3Credentials, AContainersAgentIsAskedWithItsTokenAndNoOtherHostIs) {
  other_.Handle([](Exchange& exchange) {
    exchange.Send({200, KeysInJson(exchange.request["authorization"])});
  });
  Put(home_ / "token", "agent\n");
  // A proxy is never for it.
  environment_.Set({{"AWS_CONTAINER_CREDENTIALS_FULL_URI",
                     Cat("http://localhost:", other_.port(), "/v1")},
                    {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", home_ / "token"},
                    {"no_proxy", "127.0.0.1"}});
  EXPECT_EQ(Must(Who()), "agent us-east-1 token-of-agent");
  environment_.Set({{"AWS_CONTAINER_CREDENTIALS_FULL_URI",
                     Cat("http://other.localhost:", other_.port())}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "is not https");
}

TEST_F(S3Credentials, TheInstancesMetadataIsAskedByVersion2AndOnlyWhenNeeded) {
  environment_.Set({{"AWS_EC2_METADATA_DISABLED", ""},
                    {"AWS_EC2_METADATA_SERVICE_ENDPOINT", other_.url()}});
  other_.Handle([](Exchange& exchange) {
    const Message& request = exchange.request;
    if (request.method == "PUT" && request.target == "/latest/api/token")
      return exchange.Send({200, "proof"});
    if (request["x-aws-ec2-metadata-token"] != "proof")
      return exchange.Send({401});
    exchange.Send({200, request.Has("security-credentials/my-role")
                            ? KeysInJson("instance")
                            : "my-role\n"});
  });
  EXPECT_EQ(Must(Who()), "instance us-east-1 token-of-instance");
  EXPECT_THAT(store_.TakeLog(), SizeIs(2));
  EXPECT_OK(CloudHost("s3").WriteFile(kForever, "s3://bucket/key",
                                      "never sent anonymously"));
  EXPECT_EQ(std::ranges::count(MethodsOf(store_.TakeLog()), "PUT"), 1);

  USE_SERVER("minio");
  environment_.Set({{"AWS_ENDPOINT_URL_S3", ""}});
  Peer({"make", "s3://public"});
  Peer({"mark", "s3://public/file"});
  Peer({"publish", "s3://public"});
  environment_.Set({{"AWS_ACCESS_KEY_ID", ""}, {"AWS_SECRET_ACCESS_KEY", ""}});
  other_.TakeLog();
  EXPECT_TRUE(
      SameBytes(CloudHost("s3").ReadFile(kForever, "s3://public/file"), ""));
  EXPECT_THAT(other_.TakeLog(), IsEmpty());
}

TEST_F(S3Credentials, WithNoTokenTheMetadataIsAskedByVersion1UnlessForbidden) {
  const std::string instance = "instance us-east-1 token-of-instance";
  ServeMetadataVersion1([](Exchange& exchange) { exchange.Stall(); });
  EXPECT_TRUE(SameBytes(Who(), instance));
  for (const int status : {403, 404, 405}) {
    ServeMetadataVersion1([=](Exchange& exchange) { exchange.Send({status}); });
    EXPECT_TRUE(SameBytes(Who(), instance)) << status;
  }
  other_.TakeLog();
  Config("[default]\nec2_metadata_v1_disabled = true\n");
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "HTTP 405", "V1_DISABLED");
  Config("");
  environment_.Set({{"AWS_EC2_METADATA_V1_DISABLED", "true"}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "HTTP 405", "V1_DISABLED");
  EXPECT_THAT(MethodsOf(other_.TakeLog()), ElementsAre("PUT", "PUT"));
}

TEST_F(S3Credentials, AnUnsignedReadOfAKmsObjectMakesItAskTheInstance) {
  ServeMetadataVersion1([](Exchange& exchange) {
    exchange.Send({200, "proof"});
  });
  store_.Interfere(
      Any,
      [](Exchange& exchange) {
        if (!SignerOf(exchange.request).empty())
          return exchange.Send({200, "secret", {{"etag", "1"}}});
        exchange.Send(
            {400,
             exchange.request.method == "HEAD"
                 ? ""
                 : "<Error><Code>InvalidArgument</Code><Message>Requests "
                   "specifying Server Side Encryption with AWS KMS managed "
                   "keys require AWS Signature Version 4.</Message></Error>"});
      },
      kAlways);
  EXPECT_TRUE(SameBytes(Who(), "secret"));
  EXPECT_EQ(
      Must(CloudHost("s3").files().Stat(kForever, "s3://bucket/key", 0)).size,
      6);
  environment_.Set({{"AWS_EC2_METADATA_DISABLED", "true"}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "KMS", "no credentials were found");
}

TEST_F(S3Credentials,
       ExpiredOnesAreFetchedAgainOnceForAllThreadsAndNeverShown) {
  CredentialCallback callback([](int call) {
    return Settings{{"access_key_id", Cat("id", call)},
                    {"secret_access_key", "s"},
                    {"session_token", Cat("secret-token-", call)}};
  });
  const Host host = CloudHost("s3", {}, 0, callback.config());
  const auto expire = [](Exchange& exchange) {
    exchange.Send({400, Cat("<Error><Code>ExpiredToken</Code><Message>",
                            exchange.request["x-amz-security-token"],
                            " is old</Message></Error>")});
  };
  store_.Handle([&](Exchange& exchange) {
    SignerOf(exchange.request).starts_with("id0")
        ? expire(exchange)
        : exchange.Send({200, "", {{"etag", "1"}}});
  });
  OnThreads(8, [&](int i) {
    EXPECT_OK(i % 2 ? host.Exists(kForever, "s3://bucket/key")
                    : host.WriteFile(kForever, "s3://bucket/key", ""));
  });
  EXPECT_EQ(callback.calls(), 2);
  store_.Handle(expire);
  EXPECT_ERROR(host.ReadFile(kForever, "s3://bucket/key"), UNAUTHENTICATED,
               "ExpiredToken: (secret) is old", "the host's callback");
}

}  // namespace
}  // namespace mortise
