// Tokens from Microsoft Entra ID, for an application or a user who signs in
// there.

#ifndef MORTISE_PLUGINS_AZURE_ENTRA_H_
#define MORTISE_PLUGINS_AZURE_ENTRA_H_

#include "account.h"

namespace mortise::azure {

// Each signs in with what the variables of its kind give, and is NOT_FOUND if
// they are not set.
absl::StatusOr<Credentials> FromClientSecret(const Context& context,
                                             objects::Client& client);
absl::StatusOr<Credentials> FromCertificate(const Context& context,
                                            objects::Client& client);
absl::StatusOr<Credentials> FromPassword(const Context& context,
                                         objects::Client& client);
absl::StatusOr<Credentials> FromWorkloadIdentity(const Context& context,
                                                 objects::Client& client);

// Has the az tool print a token. NOT_FOUND if nobody is logged in with it.
absl::StatusOr<Credentials> FromAzTool(const Context& context,
                                       objects::Client& client);

}  // namespace mortise::azure

#endif  // MORTISE_PLUGINS_AZURE_ENTRA_H_
