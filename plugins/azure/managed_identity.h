// Tokens for the identity that Azure has given to this machine or service.

#ifndef MORTISE_PLUGINS_AZURE_MANAGED_IDENTITY_H_
#define MORTISE_PLUGINS_AZURE_MANAGED_IDENTITY_H_

#include "account.h"

namespace mortise::azure {

// Each gives NOT_FOUND if the environment is not of its kind. The first is for
// App Service, Container Apps, Service Fabric and Azure Arc, the second for
// Azure ML and Cloud Shell, and the third for a virtual machine.
absl::StatusOr<Credentials> FromIdentityEndpoint(const Context& context,
                                                 objects::Client& client);
absl::StatusOr<Credentials> FromMsiEndpoint(const Context& context,
                                            objects::Client& client);
absl::StatusOr<Credentials> FromInstance(const Context& context,
                                         objects::Client& client);

}  // namespace mortise::azure

#endif  // MORTISE_PLUGINS_AZURE_MANAGED_IDENTITY_H_
