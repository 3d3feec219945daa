// Signed URLs, as curl uses them and as the vendors' clients make them.

#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "formats/json.h"
#include "stores.h"

namespace mortise {
namespace {

using ::testing::StartsWith;

// The status of curl's request, then a space and the body of a success.
std::string Curl(const std::string& method, const std::string& url,
                 const Words& more = {}) {
  Words argv = {"curl", "-sgf", "-w", "%{stderr}%{http_code}", url};
  const Words own = method == "HEAD" ? Words{"-I", "-o", "/dev/null"}
                    : method == "PUT"
                        ? Words{"-XPUT", "-dput", "-Hx-ms-blob-type: BlockBlob"}
                        : Words{"-X" + method};
  argv.insert(argv.end(), own.begin(), own.end());
  argv.insert(argv.end(), more.begin(), more.end());
  const Outcome outcome = RunProgram(argv);
  return Cat(outcome.err, " ", outcome.out);
}

std::string ParameterOf(const std::string& url, std::string_view name) {
  return Message{.target = url}.Parameter(name);
}

class Signing : public StoreTest {
 protected:
  // A signature covers the host's name and port, so these go round the proxy.
  void UseDirectly(const std::string& server) {
    Use(server);
    if (IsSkipped() || HasFatalFailure()) return;
    if (scheme_ == "gs") options_["credentials_file"] = getenv("GCS_KEY_FILE");
    host_ = CloudHost(scheme_, options_);
  }

  absl::StatusOr<std::string> Sign(std::string_view name,
                                   const SignOptions& options = {}) {
    return host_->files().SignUrl(kForever, Uri(name), options);
  }

  Settings options_;
};

class SignedUrls : public Signing,
                   public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override { UseDirectly(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Stores, SignedUrls,
                         ::testing::Values("minio", "seaweedfs", "gcs",
                                           "azurite"),
                         [](const auto& test) { return test.param; });

TEST_P(SignedUrls, EachDoesItsOneMethodToItsOneObject) {
  const std::string name = "odd/a b+%41?x=1&#é~*'";
  const std::string get = Must(Sign(name));
  const std::string put = Must(Sign(name, {"PUT"}));
  EXPECT_EQ(Curl("GET", get), "404 ");
  EXPECT_THAT(Curl("PUT", put), StartsWith("20"));
  EXPECT_TRUE(SameBytes(Stored(name), "put"));
  EXPECT_EQ(Curl("GET", get), "200 put");
  EXPECT_EQ(Curl("HEAD", Must(Sign(name, {"HEAD"}))), "200 ");

  EXPECT_EQ(Curl("GET", put), "403 ");
  EXPECT_EQ(Curl("PUT", get), "403 ");
  EXPECT_EQ(Curl("DELETE", get), "403 ");
  EXPECT_EQ(Curl("PUT", absl::StrReplaceAll(put, {{"/odd/", "/even/"}})),
            "403 ");

  EXPECT_THAT(Curl("DELETE", Must(Sign(name, {"DELETE"}))), StartsWith("20"));
  EXPECT_ERROR(Stored(name), NOT_FOUND);
}

TEST_P(SignedUrls, OneThatHasExpiredIsRefused) {
  Store("a", "x");
  const std::string url = Must(Sign("a", {"GET", 1}));
  // A slow machine only makes it older.
  std::this_thread::sleep_for(std::chrono::milliseconds(1100));
  EXPECT_THAT(Curl("GET", url), ::testing::AnyOf("400 ", "403 "));
}

TEST_P(SignedUrls, TheVendorsClientGivesTheSameSignature) {
  if (GetParam() == "seaweedfs") {
    // It is the same client as for MinIO, so this one has a session token.
    environment_.Set({{"AWS_SESSION_TOKEN", "a/token+="}});
    host_ = CloudHost("s3");
  }
  const std::string name = "a b+%41?x=1&#é~*'/c";
  const std::string url = Must(Sign(name, {"PUT", 777}));
  EXPECT_EQ(Peer({"resign", Uri(name), "PUT", url}),
            ParameterOf(url, scheme_ == "s3"   ? "X-Amz-Signature"
                             : scheme_ == "gs" ? "X-Goog-Signature"
                                               : "sig"));
}

TEST_P(SignedUrls, WhatCannotBeSignedIsRefused) {
  EXPECT_ERROR(Sign("a", {"POST"}), INVALID_ARGUMENT, "GET, HEAD, PUT");
  EXPECT_ERROR(Sign("a", {"GET", 0}), INVALID_ARGUMENT);
  EXPECT_ERROR(Sign("a", {"GET", INT64_MAX}), INVALID_ARGUMENT, "days");
  EXPECT_OK(Sign("a", {"GET", 7 * 86400}));
  EXPECT_EQ(Sign("a", {"GET", 7 * 86400 + 1}).ok(), scheme_ == "az");
  EXPECT_ERROR(Sign("a/../b"), INVALID_ARGUMENT);
  EXPECT_ERROR(Sign("a/"), FAILED_PRECONDITION, "directory");
  EXPECT_ERROR(host_->files().SignUrl(kForever, scheme_ + "://bucket", {}),
               FAILED_PRECONDITION, "directory");

  options_[scheme_ == "az" ? "access_tier" : "storage_class"] = "Cold";
  host_ = CloudHost(scheme_, options_);
  EXPECT_OK(Sign("a"));
  EXPECT_ERROR(Sign("a", {"PUT"}), FAILED_PRECONDITION, "would not get");
  host_ = CloudHost(scheme_, {{"anonymous", "true"}});
  EXPECT_ERROR(Sign("a"), FAILED_PRECONDITION, "sign");
}

TEST_F(Signing, S3TakesTemporaryCredentials) {
  UseDirectly("minio");
  if (IsSkipped() || HasFatalFailure()) return;
  Store("a", "x");
  const std::string keys = Peer({"grant", Uri(""), "GetObject"});
  const auto parts = cloud::Split(keys, ' ');
  host_ = CloudHost("s3", {{"access_key_id", Cat(parts.at(0))},
                           {"secret_access_key", Cat(parts.at(1))},
                           {"session_token", Cat(parts.at(2))}});
  EXPECT_EQ(Curl("GET", Must(Sign("a"))), "200 x");
}

TEST_F(Signing, S3CorrectsAWrongRegion) {
  USE_SERVER("minio_tls");
  Must(CloudHost("s3").WriteFile(kForever, "s3://bucket/signed", "x"));
  const Host host = CloudHost("s3", {{"region", "us-west-1"}});
  const std::string url =
      Must(host.files().SignUrl(kForever, "s3://bucket/signed", {}));
  EXPECT_THAT(url, HasSubstr("eu-west-3"));
  EXPECT_EQ(Curl("GET", url, {"--cacert", getenv("AWS_CA_BUNDLE")}), "200 x");
}

TEST_F(Signing, GoogleSignsForAnAccountThatIsImpersonated) {
  UseDirectly("gcs");
  if (IsSkipped() || HasFatalFailure()) return;
  Store("a", "x");
  const std::string server = getenv("STORAGE_EMULATOR_HOST");
  EXPECT_THAT(Curl("POST", server + "/test/keys/boss@test.invalid", {"-d", ""}),
              StartsWith("200"));
  const TempDir disk;
  FaultServer iam(server);
  Put(disk / "key.json",
      Cat(R"({"type":"impersonated_service_account","source_credentials":)",
          Get(getenv("GCS_KEY_FILE")),
          R"(,"service_account_impersonation_url":")", iam.url(),
          R"(/v1/projects/-/serviceAccounts/boss@test.invalid:generateAccessToken"})"));
  host_ = CloudHost("gs", {{"credentials_file", disk / "key.json"}});
  const std::string url = Must(Sign("a"));
  EXPECT_THAT(ParameterOf(url, "X-Goog-Credential"), StartsWith("boss@"));
  EXPECT_EQ(Curl("GET", url), "200 x");
  EXPECT_EQ(iam.TakeLog().back()["authorization"], "Bearer robot@test.invalid");

  iam.Interfere(Any, [](Exchange& exchange) { exchange.Send({403}); });
  EXPECT_ERROR(Sign("a"), FAILED_PRECONDITION, "signBlob");
  host_ = CloudHost("gs", {{"token", "a bare token"}});
  EXPECT_ERROR(Sign("a"), FAILED_PRECONDITION, "credentials_file");
}

TEST_F(Signing, AzureNeverHandsOutItsOwnSas) {
  UseDirectly("azurite");
  if (IsSkipped() || HasFatalFailure()) return;
  host_ = CloudHost("az", {{"sas", "sp=racwdl&sig=secret"}});
  EXPECT_ERROR(Sign("a"), FAILED_PRECONDITION, "only a SAS");
}

TEST_F(Signing, AzureLendsAKeyToAToken) {
  USE_SERVER("azurite_tls");
  // Azurite checks a token's claims, and not its signature.
  const int64_t now = cloud::NowNs() / 1'000'000'000;
  const std::string claims = Cat(
      R"({"aud":"https://storage.azure.com","iss":"https://sts.windows.net/t/",)",
      R"("oid":"user","tid":"tenant","iat":0,"nbf":0,"exp":)", now + 3600, "}");
  const std::string token = Cat(absl::WebSafeBase64Escape(R"({"alg":"RS256"})"),
                                ".", absl::WebSafeBase64Escape(claims), ".x");
  const std::string certificate = getenv("REQUESTS_CA_BUNDLE");
  const Host host =
      CloudHost("az", {{"token", token}, {"ca_bundle", certificate}});
  Must(host.WriteFile(kForever, "az://bucket/a b", "x"));
  const std::string url =
      Must(host.files().SignUrl(kForever, "az://bucket/a b", {}));
  EXPECT_EQ(ParameterOf(url, "skoid"), "user");
  EXPECT_EQ(Curl("GET", url, {"--cacert", certificate}), "200 x");
  EXPECT_EQ(Curl("DELETE", url, {"--cacert", certificate}), "403 ");
  EXPECT_ERROR(
      host.files().SignUrl(kForever, "az://bucket/a b", {"GET", 8 * 86400}),
      INVALID_ARGUMENT, "7 days");
}

}  // namespace
}  // namespace mortise
