#include "credentials.h"

#include "formats/settings.h"
#include "key_file.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;
using Found = absl::StatusOr<Credentials>;

Found Token(std::string_view token) {
  if (Trim(token).empty()) return NotSet();
  return Credentials{{{"token", Cat(Trim(token))}}};
}

// The name of a value that credentials have if the metadata server gave them.
constexpr char kFromMetadata[] = "from_metadata";
constexpr std::chrono::seconds kMetadataPatience{10};

// A request for an item about this machine's service account.
absl::StatusOr<Request> MetadataRequest(std::string_view item) {
  // By its address, since a name could take long to prove unknown.
  const std::string host =
      FirstOf({Variable("GCE_METADATA_HOST"), Variable("GCE_METADATA_ROOT"),
               "169.254.169.254"});
  MORTISE_ASSIGN_OR_RETURN(
      const Url url, ParseEndpoint("GCE_METADATA_HOST", "http://" + host));
  return Request{
      .origin = url.origin,
      .path =
          Cat("/computeMetadata/v1/instance/service-accounts/default/", item),
      .headers = {{"metadata-flavor", "Google"}},
      .on_link = true};
}

Found FromMetadataServer(const Context& context, Client& client) {
  if (VariableIsTrue("NO_GCE_CHECK"))
    return NotSet("switched off by NO_GCE_CHECK");
  MORTISE_ASSIGN_OR_RETURN(Request request, MetadataRequest("token"));
  Found found = FetchBearerToken(context.WithTimeout(kMetadataPatience), client,
                                 std::move(request));
  if (!found.ok()) return MetadataFailure(found.status());
  found->values[kFromMetadata] = "yes";
  return found;
}

}  // namespace

std::string UniverseDomain() {
  return FirstOf({Variable("GOOGLE_CLOUD_UNIVERSE_DOMAIN"), kDefaultUniverse});
}

absl::StatusOr<Signer> SignerFor(const Context& context, Client& client,
                                 const Credentials& credentials) {
  if (const auto text = ValueOf(credentials, kKeyFileText); !text.empty())
    return SignerOfKeyFile(context, client, text);
  if (ValueOf(credentials, kFromMetadata).empty()) return CannotSign();
  MORTISE_ASSIGN_OR_RETURN(Request request, MetadataRequest("email"));
  MORTISE_ASSIGN_OR_RETURN(
      const Reply reply,
      Service(client).Fetch(context.WithTimeout(kMetadataPatience),
                            std::move(request)));
  const std::string email(Trim(reply.body));
  MORTISE_ASSIGN_OR_RETURN(
      const Url url, ParseUrl(Cat("https://iamcredentials.", UniverseDomain(),
                                  "/v1/projects/-/serviceAccounts/",
                                  Escape(email, "@"), ":signBlob")));
  return SignerThroughIam(context, client, email, IamRequest(url, credentials),
                          {});
}

std::vector<CredentialSource> CredentialSources(const Config& config,
                                                Client& client, bool emulated) {
  if (config.Bool("anonymous")) return {Fixed("the options", {})};
  // An address that the user has named may be in any universe.
  const std::string universe =
      emulated || !config.Text("endpoint").empty() ? "" : UniverseDomain();
  std::vector<CredentialSource> sources = {
      {"the options",
       [&client, universe, token = Cat(config.Text("token")),
        file = Cat(config.Text("credentials_file"))](const Context& context) {
         return token.empty()
                    ? FromKeyFile(context, client, universe, file, true)
                    : Token(token);
       }},
      HostCallback(config, [](const Credentials& given) {
        return ValueOf(given, "token").empty()
                   ? Error(MORTISE_UNAUTHENTICATED, "it gave no token")
                   : absl::OkStatus();
      })};
  if (emulated) return sources;
  sources.insert(
      sources.end(),
      {{"a token in the environment",
        [](const Context&) {
          return Token(FirstOf({Variable("GOOGLE_OAUTH_ACCESS_TOKEN"),
                                Variable("CLOUDSDK_AUTH_ACCESS_TOKEN")}));
        }},
       {"GOOGLE_APPLICATION_CREDENTIALS",
        [&client, universe](const Context& context) {
          return FromKeyFile(context, client, universe,
                             Variable("GOOGLE_APPLICATION_CREDENTIALS"), true);
        }},
       {"gcloud's default file",
        [&client, universe](const Context& context) {
          const std::string folder =
              FirstOf({Variable("CLOUDSDK_CONFIG"), "~/.config/gcloud"});
          return FromKeyFile(context, client, universe,
                             folder + "/application_default_credentials.json",
                             false);
        }},
       {"the metadata server",
        [&client](const Context& context) {
          return FromMetadataServer(context, client);
        },
        true}});
  return sources;
}

}  // namespace mortise::gcs
