// The order in which credentials are sought.

#include "account.h"
#include "entra.h"
#include "formats/settings.h"
#include "managed_identity.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;
using Found = absl::StatusOr<Credentials>;

// The names by which AZURE_TOKEN_CREDENTIALS may choose a kind of source, and
// so rule out the other kinds.
struct TokenKind {
  const char* name;
  const char* group = "prod";
};
constexpr TokenKind kEnvironment{"EnvironmentCredential"};
constexpr TokenKind kWorkload{"WorkloadIdentityCredential"};
constexpr TokenKind kManaged{"ManagedIdentityCredential"};
constexpr TokenKind kTool{"AzureCliCredential", "dev"};

CredentialSource Tokens(Client& client, std::string name, TokenKind kind,
                        Found (*fetch)(const Context&, Client&),
                        bool last_resort = false) {
  return {std::move(name),
          [&client, kind, fetch](const Context& context) -> Found {
            const std::string chosen =
                Lower(Variable("AZURE_TOKEN_CREDENTIALS"));
            if (chosen.empty() || chosen == kind.group ||
                chosen == Lower(kind.name)) {
              return fetch(context, client);
            }
            return NotSet("ruled out by AZURE_TOKEN_CREDENTIALS");
          },
          last_resort};
}

CredentialSource Keys(std::string name, const Credentials& given) {
  return {std::move(name), [given](const Context&) -> Found {
            if (given.values.empty()) return NotSet("none for this account");
            MORTISE_RETURN_IF_ERROR(CheckCredentials(given));
            return given;
          }};
}

}  // namespace

std::vector<CredentialSource> CredentialSources(const Config& config,
                                                const Account& account,
                                                Client& client) {
  if (config.Bool("anonymous")) return {Fixed("the options", {})};
  Credentials options = account.from_options;
  if (const std::string_view token = Trim(config.Text(kToken));
      !token.empty()) {
    options = {{{kToken, Cat(token)}}};
  }
  CredentialSource variables =
      Keys("AZURE_STORAGE_ variables", account.from_environment);
  if (Lower(Variable("AZURE_STORAGE_AUTH_MODE")) == "login") {
    variables.fetch = [](const Context&) -> Found {
      return NotSet("ruled out by AZURE_STORAGE_AUTH_MODE");
    };
  }
  return {Keys("the options", options),
          HostCallback(config, CheckCredentials),
          variables,
          Tokens(client, "AZURE_CLIENT_SECRET", kEnvironment, FromClientSecret),
          Tokens(client, "AZURE_CLIENT_CERTIFICATE_PATH", kEnvironment,
                 FromCertificate),
          Tokens(client, "AZURE_USERNAME", kEnvironment, FromPassword),
          Tokens(client, "AZURE_FEDERATED_TOKEN_FILE", kWorkload,
                 FromWorkloadIdentity),
          Tokens(client, "IDENTITY_ENDPOINT", kManaged, FromIdentityEndpoint),
          Tokens(client, "MSI_ENDPOINT", kManaged, FromMsiEndpoint),
          Tokens(client, "the instance's managed identity", kManaged,
                 FromInstance, true),
          Tokens(client, "the az tool", kTool, FromAzTool, true)};
}

}  // namespace mortise::azure
