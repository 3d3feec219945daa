// Which account a URI means, where it is, and who may use it.

#ifndef MORTISE_PLUGINS_AZURE_ACCOUNT_H_
#define MORTISE_PLUGINS_AZURE_ACCOUNT_H_

#include <vector>

#include "client/credentials.h"

namespace mortise::azure {

// The names of the values in Credentials, of which one is set.
inline constexpr char kAccountKey[] = "account_key";
inline constexpr char kSas[] = "sas";
inline constexpr char kToken[] = "token";

// What a token is asked for.
inline constexpr std::string_view kResource = "https://storage.azure.com/";

struct Account {
  std::string name;
  std::string container;  // Empty for the list of containers.
  objects::Url endpoint;
  // Those of the options, and of the environment if they are this account's.
  Credentials from_options;
  Credentials from_environment;
};

// From "container" or "container@account.dfs.core.windows.net", the options and
// the environment. Its name is empty if nothing gives one.
absl::StatusOr<Account> FindAccount(const Config& config);

// INVALID_ARGUMENT unless they have one of the three values, well formed.
absl::Status CheckCredentials(const Credentials& credentials);

// The places where Azure's tools look, in their order. In identity.cc.
std::vector<cloud::CredentialSource> CredentialSources(const Config& config,
                                                       const Account& account,
                                                       objects::Client& client);

}  // namespace mortise::azure

#endif  // MORTISE_PLUGINS_AZURE_ACCOUNT_H_
