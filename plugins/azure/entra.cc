#include "entra.h"

#include <unistd.h>

#include "absl/strings/escaping.h"
#include "client/program.h"
#include "formats/digest.h"
#include "formats/settings.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

constexpr char kPublicAuthority[] = "login.microsoftonline.com";

struct Application {
  std::string id;
  Url token_url;
};

// The address of Entra ID. Only an application's own sign-in can be `regional`.
absl::StatusOr<Url> Authority(bool regional) {
  constexpr char kHost[] = "AZURE_AUTHORITY_HOST";
  constexpr char kRegion[] = "AZURE_REGIONAL_AUTHORITY_NAME";
  MORTISE_ASSIGN_OR_RETURN(
      Url url,
      ParseEndpoint(kHost, FirstOf({Variable(kHost), kPublicAuthority})));
  const std::string region = regional ? Lower(Variable(kRegion)) : "";
  // The last two ask for a guess, and allow the global address in its place.
  if (region.empty() || region == "true" || region == "tryautodetect")
    return url;
  if (Escape(region) != region) {
    return Error(MORTISE_UNAUTHENTICATED, kRegion, " is ", Quote(region),
                 ", which is not the name of a region");
  }
  return ParseEndpoint(
      kRegion,
      Cat(region, ".",
          url.host == kPublicAuthority ? "login.microsoft.com" : url.host));
}

// The application that the variables whose names have this prefix describe. A
// user who signs in through it need not name the tenant.
absl::StatusOr<Application> FindApplication(std::string_view prefix = "AZURE_",
                                            bool for_user = false) {
  const std::string tenant =
      FirstOf({Variable(Cat(prefix, "TENANT_ID").c_str()),
               for_user ? "organizations" : ""});
  const std::string id = Variable(Cat(prefix, "CLIENT_ID").c_str());
  if (tenant.empty() || id.empty() || !FitsJson(id)) {
    return Error(MORTISE_UNAUTHENTICATED, "it needs ", prefix, "TENANT_ID and ",
                 prefix, "CLIENT_ID too");
  }
  MORTISE_ASSIGN_OR_RETURN(Url url, Authority(!for_user));
  url.path += Cat("/", Escape(tenant), "/oauth2/v2.0/token");
  return Application{id, std::move(url)};
}

// The fields of `form` prove who is asking.
absl::StatusOr<Credentials> SignIn(const Context& context, Client& client,
                                   const Application& application, Fields form,
                                   const char* grant = "client_credentials") {
  form.insert(form.end(), {{"grant_type", grant},
                           {"client_id", application.id},
                           {"scope", Cat(kResource, ".default")}});
  Request request = RequestTo("POST", application.token_url);
  SetForm(request, form, {"client_secret", "client_assertion", "password"});
  return FetchBearerToken(context, client, std::move(request));
}

Fields AssertionForm(const std::string& assertion) {
  return {{"client_assertion_type",
           "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
          {"client_assertion", assertion}};
}

// A statement of who the application is, signed with the key in a file.
absl::StatusOr<std::string> SignAssertion(const Application& application,
                                          const std::string& path) {
  MORTISE_ASSIGN_OR_RETURN(const std::string bytes,
                           ReadSmallFile(ExpandHome(path)));
  MORTISE_ASSIGN_OR_RETURN(
      const CertifiedKey found,
      ParseCertifiedKey(bytes, Variable("AZURE_CLIENT_CERTIFICATE_PASSWORD")));
  MORTISE_ASSIGN_OR_RETURN(const std::string thumbprint,
                           Digest("SHA1", {found.chain[0]}));
  std::string header =
      JsonMembers({{"x5t", absl::WebSafeBase64Escape(thumbprint)}});
  if (VariableIsTrue("AZURE_CLIENT_SEND_CERTIFICATE_CHAIN")) {
    std::vector<std::string> chain;
    for (const std::string& each : found.chain) chain.push_back(Base64(each));
    header += R"(,"x5c":)" + JsonList(chain);
  }
  const Url& audience = application.token_url;
  return SignJwt(found.key, header,
                 JsonMembers({{"aud", audience.origin + audience.path},
                              {"iss", application.id},
                              {"sub", application.id},
                              {"jti", NewToken()}}),
                 600);
}

}  // namespace

absl::StatusOr<Credentials> FromClientSecret(const Context& context,
                                             Client& client) {
  // The first is how adlfs names an application for storage alone.
  for (const char* prefix : {"AZURE_STORAGE_", "AZURE_"}) {
    const std::string secret = Variable(Cat(prefix, "CLIENT_SECRET").c_str());
    if (secret.empty()) continue;
    MORTISE_ASSIGN_OR_RETURN(const Application application,
                             FindApplication(prefix));
    return SignIn(context, client, application, {{"client_secret", secret}});
  }
  return NotSet();
}

absl::StatusOr<Credentials> FromCertificate(const Context& context,
                                            Client& client) {
  const std::string path = Variable("AZURE_CLIENT_CERTIFICATE_PATH");
  if (path.empty()) return NotSet();
  MORTISE_ASSIGN_OR_RETURN(const Application application, FindApplication());
  const auto assertion = SignAssertion(application, path);
  if (!assertion.ok()) {
    return Error(MORTISE_UNAUTHENTICATED, Quote(path), ": ",
                 assertion.status().message());
  }
  return SignIn(context, client, application, AssertionForm(*assertion));
}

absl::StatusOr<Credentials> FromPassword(const Context& context,
                                         Client& client) {
  const std::string user = Variable("AZURE_USERNAME");
  const std::string password = Variable("AZURE_PASSWORD");
  // Scripts use these two names for other things as well.
  if (user.empty() || password.empty() || Variable("AZURE_CLIENT_ID").empty())
    return NotSet();
  MORTISE_ASSIGN_OR_RETURN(const Application application,
                           FindApplication("AZURE_", true));
  return SignIn(context, client, application,
                {{"username", user}, {"password", password}}, "password");
}

absl::StatusOr<Credentials> FromWorkloadIdentity(const Context& context,
                                                 Client& client) {
  const std::string file = Variable("AZURE_FEDERATED_TOKEN_FILE");
  if (file.empty()) return NotSet();
  MORTISE_ASSIGN_OR_RETURN(const std::string assertion, ReadTokenFile(file));
  MORTISE_ASSIGN_OR_RETURN(const Application application, FindApplication());
  return SignIn(context, client, application, AssertionForm(assertion));
}

absl::StatusOr<Credentials> FromAzTool(const Context& context, Client&) {
  // The tool takes a second to start, so it is not run if it has never been.
  const std::string folder =
      ExpandHome(FirstOf({Variable("AZURE_CONFIG_DIR"), "~/.azure"}));
  if (access((folder + "/azureProfile.json").c_str(), F_OK) != 0)
    return NotSet("nobody has logged in");
  const auto printed = OutputOf(
      context, Cat("exec az account get-access-token --output json --resource ",
                   kResource, " 2>/dev/null"));
  if (!printed.ok())
    return NotSet(Cat(printed.status().message(), "; run az login"));
  const Json answer = Json::Parse(*printed).value_or(Json());
  const std::string token = answer["accessToken"].text();
  if (token.empty())
    return Error(MORTISE_UNAUTHENTICATED, "it has printed no accessToken");
  // Older versions do not give this, and their token is used until it lapses.
  const int64_t expiry = ParseCount(answer["expires_on"].text()).value_or(0);
  return Credentials{{{kToken, token}},
                     std::min(expiry, int64_t{1} << 32) * 1'000'000'000};
}

}  // namespace mortise::azure
