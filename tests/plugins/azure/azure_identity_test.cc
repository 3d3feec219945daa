// Where Azure's tokens come from. Every issuer is a mock on loopback.

#include <sys/mount.h>
#include <sys/stat.h>

#include "absl/strings/escaping.h"
#include "formats/digest.h"
#include "jwt.h"
#include "stores.h"

namespace mortise {
namespace {

// With a store that shows the token that it was sent, and an issuer whose token
// is the path that was asked for.
class AzureIdentity : public ::testing::Test {
 protected:
  AzureIdentity() {
    store_.Handle([](Exchange& exchange) {
      const std::string who = exchange.request["authorization"];
      exchange.Send({who.empty() ? 401 : 200, who, {{"etag", "1"}}});
    });
    issuer_.Handle([](Exchange& exchange) {
      exchange.Send({200, Cat(R"({"expires_in":"3599","access_token":")",
                              exchange.request.path(), R"("})")});
    });
    environment_.Set({{"AZURE_POD_IDENTITY_AUTHORITY_HOST", issuer_.url()},
                      {"AZURE_AUTHORITY_HOST", issuer_.url()},
                      {"AZURE_CLIENT_ID", "app"},
                      {"AZURE_TENANT_ID", "tenant"}});
  }

  absl::StatusOr<std::string> Who(const mortise_host_config* config = nullptr) {
    return CloudHost("az", {{"endpoint", store_.url() + "/account"}}, 0, config)
        .ReadFile(kForever, "az://c/name");
  }
  // Sets variables, and gives the request whose token then reaches the store.
  Message AskedWith(const Settings& variables) {
    environment_.Set(variables);
    const std::string who = Must(Who());
    const Message asked = issuer_.TakeLog().at(0);
    EXPECT_EQ(who, "Bearer " + asked.path());
    return asked;
  }
  std::string OpenSsl(Words arguments) {
    arguments.insert(arguments.begin(), {"env", "-C", disk_.path(), "openssl"});
    const Outcome outcome = RunProgram(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
  // Makes app.key and app.crt.
  void MakeCertificate() {
    OpenSsl({"req", "-x509", "-nodes", "-newkey", "rsa:2048", "-subj",
             "/CN=app", "-keyout", "app.key", "-out", "app.crt"});
  }

  static constexpr char kStorage[] = "https://storage.azure.com/";
  const TempDir disk_;
  Environment environment_;
  FaultServer store_;
  FaultServer issuer_;
};

TEST_F(AzureIdentity, EachManagedIdentityGivesWayToThoseBeforeIt) {
  const auto query = [](const char* version, const char* id_parameter) {
    return "?" + objects::EncodeFields({{"api-version", version},
                                        {"resource", kStorage},
                                        {id_parameter, "app"}});
  };
  const Message machine = AskedWith({});
  EXPECT_EQ(machine.target, "/metadata/identity/oauth2/token" +
                                query("2018-02-01", "client_id"));
  EXPECT_EQ(machine["metadata"], "true");

  const Message shell = AskedWith({{"MSI_ENDPOINT", issuer_.url() + "/msi"}});
  EXPECT_EQ(Cat(shell.method, shell.target, shell["metadata"]), "POST/msitrue");
  EXPECT_EQ(shell.FormField("resource"), kStorage);

  const Message learning = AskedWith({{"MSI_SECRET", "word"}});
  EXPECT_EQ(learning.target, "/msi" + query("2017-09-01", "clientid"));
  EXPECT_EQ(learning["secret"], "word");

  const Message service =
      AskedWith({{"IDENTITY_ENDPOINT", issuer_.url() + "/service"},
                 {"IDENTITY_HEADER", "proof"}});
  EXPECT_EQ(service.target, "/service" + query("2019-08-01", "client_id"));
  EXPECT_EQ(service["x-identity-header"], "proof");
}

TEST_F(AzureIdentity, AzureMlsComputeHasADefaultIdentityAndKeepsItsSecret) {
  EXPECT_EQ(AskedWith({{"MSI_ENDPOINT", issuer_.url() + "/msi"},
                       {"MSI_SECRET", "hunter2-secret"},
                       {"AZURE_CLIENT_ID", ""},
                       {"DEFAULT_IDENTITY_CLIENT_ID", "compute"}})
                .Parameter("clientid"),
            "compute");
  issuer_.Handle([](Exchange& exchange) {
    exchange.Send({400, R"({"error_description":"hunter2-secret is wrong"})"});
  });
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "MSI_ENDPOINT", "(secret) is wrong");
}

TEST_F(AzureIdentity,
       ServiceFabricsSecretGoesOnlyToTheServerWithTheThumbprint) {
  USE_SERVER("nginx");
  const Settings& site = RealServer("nginx");
  const std::string printed =
      OpenSsl({"x509", "-noout", "-fingerprint", "-sha1", "-in",
               site.at("SITE_CERTIFICATE")});
  environment_.Set(
      {{"IDENTITY_ENDPOINT", site.at("SITE_HTTPS") + "/token"},
       {"IDENTITY_HEADER", "proof"},
       {"IDENTITY_SERVER_THUMBPRINT", printed.substr(printed.find('=') + 1)}});
  EXPECT_EQ(Must(Who()),
            "Bearer proof api-version=2019-07-01-preview&resource=" +
                objects::Escape(kStorage));
  environment_.Set({{"IDENTITY_SERVER_THUMBPRINT", std::string(40, '0')}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "no certificate with the thumbprint");
  environment_.Set({{"IDENTITY_ENDPOINT", issuer_.url()}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "no certificate with the thumbprint");
  EXPECT_THAT(issuer_.TakeLog(), IsEmpty());
}

TEST_F(AzureIdentity, EachSignInGivesWayToThoseBeforeIt) {
  Put(disk_ / "token", "a.b.c\n");
  const Message workload =
      AskedWith({{"MSI_ENDPOINT", issuer_.url() + "/msi"},
                 {"AZURE_FEDERATED_TOKEN_FILE", disk_ / "token"}});
  EXPECT_EQ(workload.target, "/tenant/oauth2/v2.0/token");
  EXPECT_EQ(workload.FormField("client_assertion"), "a.b.c");
  EXPECT_EQ(workload.FormField("client_id"), "app");
  EXPECT_EQ(workload.FormField("scope"), Cat(kStorage, ".default"));

  EXPECT_THAT(
      AskedWith({{"AZURE_USERNAME", "me"}, {"AZURE_PASSWORD", "p&q"}}).body,
      HasSubstr("username=me&password=p%26q&grant_type=password&"));

  environment_.Set({{"AZURE_CLIENT_CERTIFICATE_PATH", disk_ / "missing.pem"}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "missing.pem", "No such file");

  EXPECT_EQ(
      AskedWith({{"AZURE_CLIENT_SECRET", "s&t"}}).FormField("client_secret"),
      "s&t");

  const Message own = AskedWith({{"AZURE_STORAGE_CLIENT_SECRET", "u"},
                                 {"AZURE_STORAGE_CLIENT_ID", "storage"},
                                 {"AZURE_STORAGE_TENANT_ID", "other"}});
  EXPECT_EQ(own.target, "/other/oauth2/v2.0/token");
  EXPECT_EQ(own.FormField("client_id") + own.FormField("client_secret"),
            "storageu");

  CredentialCallback callback([](int) { return Settings{{"token", "host"}}; });
  EXPECT_EQ(Must(Who(callback.config())), "Bearer host");
}

TEST_F(AzureIdentity, VariablesRuleOutSources) {
  environment_.Set(
      {{"AZURE_STORAGE_KEY", "a2V5"}, {"AZURE_CLIENT_SECRET", "s"}});
  EXPECT_TRUE(Must(Who()).starts_with("SharedKey "));
  EXPECT_EQ(AskedWith({{"AZURE_STORAGE_AUTH_MODE", "Login"}}).path(),
            "/tenant/oauth2/v2.0/token");
  EXPECT_EQ(
      AskedWith({{"AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential"}})
          .path(),
      "/metadata/identity/oauth2/token");
  environment_.Set({{"AZURE_TOKEN_CREDENTIALS", "dev"}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "ruled out by AZURE_TOKEN_CREDENTIALS");
}

TEST_F(AzureIdentity, TheAzToolsLoginComesLast) {
  const auto install = [&](const char* script) {
    Put(disk_ / "az", Cat("#!/bin/sh\n", script));
    ASSERT_EQ(chmod((disk_ / "az").c_str(), 0700), 0);
  };
  install(R"(echo "{\"expires_on\":4000000000,\"accessToken\":\"$*\"}")");
  Put(disk_ / "azureProfile.json", "{}");
  environment_.Set(
      {{"PATH", disk_.path()}, {"AZURE_CONFIG_DIR", disk_.path()}});
  EXPECT_EQ(AskedWith({}).path(), "/metadata/identity/oauth2/token");
  issuer_.Handle([](Exchange& exchange) { exchange.Send({404}); });
  EXPECT_EQ(Must(Who()),
            Cat("Bearer account get-access-token --output json --resource ",
                kStorage));
  environment_.Set({{"AZURE_TOKEN_CREDENTIALS", "prod"}});
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "the az tool: ruled out");
  environment_.Set({{"AZURE_TOKEN_CREDENTIALS", "dev"}});
  install("exit 1");
  EXPECT_ERROR(Who(), UNAUTHENTICATED, "run az login");
}

TEST_F(AzureIdentity, AnApplicationSignsInWithinItsRegion) {
  FaultServer tunnel;
  environment_.Set({{"https_proxy", tunnel.url()},
                    {"AZURE_AUTHORITY_HOST", "entra.invalid"},
                    {"AZURE_REGIONAL_AUTHORITY_NAME", "WestUS2"},
                    {"AZURE_CLIENT_SECRET", "s"}});
  EXPECT_ERROR(Who(), UNAVAILABLE);
  EXPECT_EQ(tunnel.TakeLog().at(0).target, "westus2.entra.invalid:443");
}

TEST_F(AzureIdentity,
       ACertificateInAnyFormSignsAnAssertionThatOpenSslVerifies) {
  MakeCertificate();
  OpenSsl({"req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", "/CN=other",
           "-keyout", "other.key", "-out", "other.crt"});
  OpenSsl({"pkcs12", "-export", "-in", "app.crt", "-inkey", "app.key",
           "-certfile", "other.crt", "-passout", "pass:word", "-out",
           "app.pfx"});
  Put(disk_ / "plain.pem", Get(disk_ / "other.crt") + Get(disk_ / "app.crt") +
                               Get(disk_ / "app.key"));
  Put(disk_ / "locked.pem",
      OpenSsl({"pkey", "-in", "app.key", "-aes256", "-passout", "pass:word"}) +
          Get(disk_ / "app.crt") + Get(disk_ / "other.crt"));
  const std::string der =
      OpenSsl({"x509", "-in", "app.crt", "-outform", "DER"});
  environment_.Set({{"AZURE_CLIENT_CERTIFICATE_PASSWORD", "word"},
                    {"AZURE_CLIENT_SEND_CERTIFICATE_CHAIN", "true"}});
  for (const char* name : {"plain.pem", "locked.pem", "app.pfx"}) {
    SCOPED_TRACE(name);
    const Jwt jwt =
        VerifiedJwt(AskedWith({{"AZURE_CLIENT_CERTIFICATE_PATH", disk_ / name}})
                        .FormField("client_assertion"),
                    disk_ / "app.key");
    EXPECT_EQ(jwt.header["x5t"].text(),
              absl::WebSafeBase64Escape(Must(cloud::Digest("SHA1", {der}))));
    ASSERT_THAT(jwt.header["x5c"].items(), SizeIs(2));
    EXPECT_EQ(jwt.header["x5c"].items()[0].text(), cloud::Base64(der));
    EXPECT_EQ(jwt.claims["iss"].text() + jwt.claims["sub"].text(), "appapp");
    EXPECT_EQ(jwt.claims["aud"].text(),
              issuer_.url() + "/tenant/oauth2/v2.0/token");
  }
  for (const auto& [name, cause] : Settings{{"locked.pem", "password is wrong"},
                                            {"app.pfx", "password is wrong"},
                                            {"app.crt", "no private key"},
                                            {"app.key", "no certificate"}}) {
    environment_.Set({{"AZURE_CLIENT_CERTIFICATE_PATH", disk_ / name},
                      {"AZURE_CLIENT_CERTIFICATE_PASSWORD", ""}});
    EXPECT_ERROR(Who(), UNAUTHENTICATED, name, cause);
  }
}

TEST_F(AzureIdentity, ArcsChallengeIsAnsweredFromTheAgentsOwnFolder) {
  NEEDS(InChild([] { _exit(EnterMountNamespace() ? 0 : 1); }),
        "allow mount namespaces, to stand in for the agent's folder");
  Put(disk_ / "opt/azcmagent/tokens/a.key", "word");
  Put(disk_ / "a.key", "private");
  issuer_.Handle([&](Exchange& exchange) {
    const std::string proof = exchange.request["authorization"];
    exchange.Send(
        {proof.empty() ? 401 : 200,
         Cat(R"({"client_id":"APP","access_token":")", proof, R"("})"),
         {{"www-authenticate", "Basic realm=" + (disk_ / "a.key")}}});
  });
  environment_.Set(
      {{"IDENTITY_ENDPOINT", issuer_.url()}, {"IMDS_ENDPOINT", issuer_.url()}});
  EXPECT_TRUE(InChild([&] {
    ASSERT_TRUE(EnterMountNamespace());
    ASSERT_EQ(
        mount((disk_ / "opt").c_str(), "/var/opt", nullptr, MS_BIND, nullptr),
        0);
    EXPECT_EQ(Must(Who()), "Bearer Basic word");
    environment_.Set({{"AZURE_CLIENT_ID", "another"}});
    EXPECT_ERROR(Who(), UNAUTHENTICATED, "does not confirm");
  }));
}

}  // namespace
}  // namespace mortise
