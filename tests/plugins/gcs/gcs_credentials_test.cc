// Where Google's tokens come from. Every issuer is a mock on loopback.

#include "jwt.h"
#include "stores.h"

namespace mortise {
namespace {

using cloud::Json;

// With a store that shows the token that it was sent.
class GcsCredentials : public ::testing::Test {
 protected:
  GcsCredentials() {
    environment_.Set({{"HOME", home_.path()}, {"CLOUDSDK_CONFIG", ""}});
    store_.Handle([](Exchange& exchange) {
      const std::string who = exchange.request["authorization"] +
                              exchange.request["x-goog-user-project"];
      exchange.Send({who.empty() || who == "Bearer lapsed" ? 401 : 200,
                     who,
                     {{"x-goog-generation", "5"}}});
    });
    google_.Handle([](Exchange& exchange) {
      const std::string token = exchange.request.target.substr(
          exchange.request.target.rfind('/') + 1);
      exchange.Send({200, Cat(R"({"expires_in":3600,"access_token":")", token,
                              R"(","accessToken":")", token, R"("})")});
    });
  }
  absl::StatusOr<std::string> Who(Settings options = {},
                                  const mortise_host_config* config = nullptr) {
    options.emplace("endpoint", store_.url());
    return CloudHost("gs", options, 0, config)
        .ReadFile(kForever, "gs://bucket/name");
  }
  void NameKey(const std::string& text) {
    Put(home_ / "key.json", text);
    environment_.Set({{"GOOGLE_APPLICATION_CREDENTIALS", home_ / "key.json"}});
  }
  std::string User(std::string_view token) {
    return Cat(
        R"({"type":"authorized_user","client_id":"c","client_secret":"hunter2-secret",)",
        R"("refresh_token":"r/+","token_uri":")", google_.url(), "/", token,
        R"("})");
  }

  const TempDir home_;
  Environment environment_;
  FaultServer store_;
  FaultServer google_;
};

TEST_F(GcsCredentials, EachSourceGivesWayToThoseBeforeIt) {
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "GOOGLE_APPLICATION_CREDENTIALS",
               "application_default_credentials.json", "NO_GCE_CHECK");
  environment_.Set({{"NO_GCE_CHECK", ""},
                    {"GCE_METADATA_HOST", Cat("127.0.0.1:", google_.port())}});
  EXPECT_EQ(Must(Who()), "Bearer token");
  EXPECT_EQ(google_.TakeLog().at(0)["metadata-flavor"], "Google");
  Put(home_ / ".config/gcloud/application_default_credentials.json",
      Cat("\xEF\xBB\xBF{\r\n\"quota_project_id\": \"pays\",\r\n",
          User("gcloud").substr(1), "\r\n"));
  EXPECT_EQ(Must(Who()), "Bearer gcloudpays");
  EXPECT_EQ(google_.TakeLog().at(0).FormField("refresh_token"), "r/+");
  NameKey(User("named"));
  EXPECT_EQ(Must(Who()), "Bearer named");
  environment_.Set({{"GOOGLE_OAUTH_ACCESS_TOKEN", "variable"}});
  EXPECT_EQ(Must(Who()), "Bearer variable");
  CredentialCallback callback([](int call) {
    return Settings{{"token", call ? "host" : "lapsed"}};
  });
  EXPECT_EQ(Must(Who({}, callback.config())), "Bearer host");
  EXPECT_EQ(Must(Who({{"token", "option"}}, callback.config())),
            "Bearer option");
  EXPECT_ERROR(Who({{"anonymous", "true"}}), UNAUTHENTICATED, "HTTP 401");
  environment_.Set(
      {{"STORAGE_EMULATOR_HOST", Cat("127.0.0.1:", store_.port())}});
  EXPECT_ERROR(Who({{"endpoint", ""}}), UNAUTHENTICATED, "HTTP 401");
}

TEST_F(GcsCredentials, APublicObjectIsReadWithoutAskingTheMetadataServer) {
  environment_.Set({{"NO_GCE_CHECK", ""},
                    {"GCE_METADATA_HOST", Cat("127.0.0.1:", google_.port())}});
  store_.Handle([](Exchange& exchange) {
    exchange.Send({200, "public", {{"x-goog-generation", "5"}}});
  });
  EXPECT_EQ(Must(Who()), "public");
  EXPECT_EQ(google_.connections(), 0);
}

TEST_F(GcsCredentials, AServiceAccountSignsAnAssertionThatOpenSslVerifies) {
  const std::string pem = RunProgram({"openssl", "genrsa", "2048"}).out;
  Put(home_ / "key.pem", pem);
  NameKey(Cat("{",
              cloud::JsonMembers({{"type", "service_account"},
                                  {"client_email", "robot@example.invalid"},
                                  {"private_key", pem},
                                  {"token_uri", google_.url() + "/robot"}}),
              "}"));
  EXPECT_EQ(Must(Who()), "Bearer robot");
  const Json claims =
      VerifiedJwt(google_.TakeLog().at(0).FormField("assertion"),
                  home_ / "key.pem")
          .claims;
  EXPECT_EQ(claims["iss"].text() + " " + claims["aud"].text(),
            "robot@example.invalid " + google_.url() + "/robot");
  EXPECT_EQ(std::stol(claims["exp"].text()) - std::stol(claims["iat"].text()),
            3600);
}

TEST_F(GcsCredentials,
       AnExternalAccountExchangesItsFilesTokenAndMayImpersonate) {
  Put(home_ / "subject", R"({"id":"a.b.c"})");
  const std::string key = Cat(
      R"({"type":"external_account","audience":"pool","subject_token_type":"jwt","token_url":")",
      google_.url(), R"(/exchanged","credential_source":{"file":")",
      home_ / "subject",
      R"(","format":{"type":"json","subject_token_field_name":"id"}})");
  NameKey(key + "}");
  EXPECT_EQ(Must(Who()), "Bearer exchanged");
  EXPECT_EQ(google_.TakeLog().at(0).FormField("subject_token"), "a.b.c");
  NameKey(Cat(key, R"(,"service_account_impersonation_url":")", google_.url(),
              R"(/robot"})"));
  EXPECT_EQ(Must(Who()), "Bearer robot");
  EXPECT_EQ(google_.TakeLog().at(1)["authorization"], "Bearer exchanged");
}

TEST_F(GcsCredentials, ImpersonationGoesThroughTheDelegatesWithTheFilesScopes) {
  const std::string source = Cat(
      R"({"type":"impersonated_service_account","source_credentials":{"quota_project_id":"mine",)",
      User("me").substr(1));
  NameKey(Cat(
      source,
      R"(,"delegates":["projects/-/serviceAccounts/a","projects/-/serviceAccounts/b"],)",
      R"("scopes":["read_only"],"service_account_impersonation_url":")",
      google_.url(), R"(/robot"})"));
  EXPECT_EQ(Must(Who()), "Bearer robot");
  const Message asked = google_.TakeLog().at(1);
  EXPECT_EQ(asked["authorization"] + asked["x-goog-user-project"],
            "Bearer memine");
  EXPECT_EQ(
      asked.body,
      R"({"scope":["read_only"],"delegates":["projects/-/serviceAccounts/a","projects/-/serviceAccounts/b"]})");

  // The source's own identity is no substitute.
  NameKey(source + "}");
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "service_account_impersonation_url");
}

TEST_F(GcsCredentials, AnExternalAccountsClientAndLifetimeAreHonoured) {
  Put(home_ / "subject", "a.b.c");
  NameKey(Cat(
      R"({"type":"external_account","audience":"pool","subject_token_type":"jwt",)",
      R"("client_id":"id","client_secret":"secret","workforce_pool_user_project":"p",)",
      R"("service_account_impersonation":{"token_lifetime_seconds":600},"token_url":")",
      google_.url(), R"(/exchanged","credential_source":{"file":")",
      home_ / "subject", R"("},"service_account_impersonation_url":")",
      google_.url(), R"(/robot"})"));
  EXPECT_EQ(Must(Who()), "Bearer robot");
  const std::vector<Message> log = google_.TakeLog();
  EXPECT_EQ(log.at(0)["authorization"], "Basic " + cloud::Base64("id:secret"));
  EXPECT_EQ(log.at(0).FormField("options"), "");
  EXPECT_EQ(Must(Json::Parse(log.at(1).body))["lifetime"].text(), "600s");
}

TEST_F(GcsCredentials, AnExternalAccountFetchesItsTokenFromAUrl) {
  FaultServer provider;
  provider.Handle([](Exchange& exchange) {
    exchange.Send({200, R"({"value":"a.b.c"})"});
  });
  NameKey(Cat(
      R"({"type":"external_account","audience":"pool","subject_token_type":"jwt","token_url":")",
      google_.url(), R"(/exchanged","credential_source":{"url":")",
      provider.url(),
      R"(/id?for=pool","headers":{"Authorization":"Bearer hunter2-secret"},)",
      R"("format":{"type":"json","subject_token_field_name":"value"}}})"));
  EXPECT_EQ(Must(Who()), "Bearer exchanged");
  const Message asked = provider.TakeLog().at(0);
  EXPECT_EQ(asked.target, "/id?for=pool");
  EXPECT_EQ(asked["authorization"], "Bearer hunter2-secret");
  EXPECT_EQ(google_.TakeLog().at(0).FormField("subject_token"), "a.b.c");
  provider.Handle([](Exchange& exchange) { exchange.Send({404}); });
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "credential_source", "HTTP 404");
}

TEST_F(GcsCredentials, AUsersScopesProofAndWorkforcePoolAreHonoured) {
  NameKey(R"({"scopes":["a","b"],"rapt_token":"proof",)" +
          User("me").substr(1));
  EXPECT_EQ(Must(Who()), "Bearer me");
  EXPECT_THAT(google_.TakeLog().at(0).body,
              HasSubstr("scope=a%20b&rapt=proof"));
  NameKey(
      Cat(R"({"type":"external_account_authorized_user","refresh_token":"r",)",
          R"("client_id":"id","client_secret":"secret","token_url":")",
          google_.url(), R"(/member"})"));
  EXPECT_EQ(Must(Who()), "Bearer member");
  const Message asked = google_.TakeLog().at(0);
  EXPECT_EQ(asked["authorization"], "Basic " + cloud::Base64("id:secret"));
  EXPECT_EQ(asked.body, "grant_type=refresh_token&refresh_token=r");
}

TEST_F(GcsCredentials, AKeyOfAnotherUniverseIsUsedOnlyThere) {
  Put(home_ / "key.pem", RunProgram({"openssl", "genrsa", "2048"}).out);
  NameKey(Cat("{",
              cloud::JsonMembers({{"type", "service_account"},
                                  {"client_email", "robot@example.invalid"},
                                  {"private_key", Get(home_ / "key.pem")},
                                  {"token_uri", google_.url()},
                                  {"universe_domain", "example.invalid"}}),
              "}"));
  const Jwt jwt = VerifiedJwt(Must(Who()).substr(7), home_ / "key.pem");
  EXPECT_EQ(jwt.claims["sub"].text(), "robot@example.invalid");
  EXPECT_EQ(google_.connections(), 0);

  FaultServer tunnel;
  environment_.Set(
      {{"https_proxy", tunnel.url()}, {"STORAGE_EMULATOR_HOST", ""}});
  EXPECT_ERROR(Who({{"endpoint", ""}}), UNAUTHENTICATED, "universe_domain",
               "GOOGLE_CLOUD_UNIVERSE_DOMAIN");
  EXPECT_EQ(tunnel.connections(), 0);
  environment_.Set({{"GOOGLE_CLOUD_UNIVERSE_DOMAIN", "example.invalid"}});
  EXPECT_ERROR(Who({{"endpoint", ""}}), UNAVAILABLE);
  EXPECT_EQ(tunnel.TakeLog().at(0).target, "storage.example.invalid:443");
  environment_.Set({{"GOOGLE_API_USE_MTLS_ENDPOINT", "always"}});
  EXPECT_ERROR(Who({{"endpoint", ""}}), INVALID_ARGUMENT, "mutual TLS");
}

TEST_F(GcsCredentials, TheQuotaProjectInTheEnvironmentGoesWithAnyToken) {
  environment_.Set({{"GOOGLE_CLOUD_QUOTA_PROJECT", "pays"}});
  EXPECT_EQ(Must(Who({{"token", "option"}})), "Bearer optionpays");
}

TEST_F(GcsCredentials, AKeyThatIsWrongIsNamedWithTheCauseAndNoSecret) {
  google_.Handle([](Exchange& exchange) {
    exchange.Send(
        {400,
         R"({"error":"invalid_grant","error_description":"hunter2-secret is revoked"})"});
  });
  const std::pair<std::string, const char*> cases[] = {
      {R"({"private_key": "hunter2)", "not JSON"},
      {R"({"installed":{}})", "its type is"},
      {R"({"type":"service_account","client_email":"a"})", "no private_key"},
      {R"({"type":"service_account","client_email":"a","private_key":"hunter2"})",
       "not an RSA key"},
      {R"({"type":"external_account","credential_source":{"executable":{}}})",
       "not a file or a URL"},
      {R"({"type":"external_account","credential_source":{"environment_id":"aws1","url":"x"}})",
       "not a file or a URL"},
      {User("x"), "invalid_grant: (secret) is revoked"},
  };
  for (const auto& [text, words] : cases) {
    NameKey(text);
    const absl::Status status = Who().status();
    EXPECT_ERROR(status, UNAUTHENTICATED, "key.json", words);
    EXPECT_THAT(status.ToString(), Not(HasSubstr("hunter2")));
  }
  environment_.Set({{"GOOGLE_APPLICATION_CREDENTIALS", "/no/such/key"}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "/no/such/key");
}

}  // namespace
}  // namespace mortise
