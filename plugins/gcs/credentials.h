#ifndef MORTISE_PLUGINS_GCS_CREDENTIALS_H_
#define MORTISE_PLUGINS_GCS_CREDENTIALS_H_

#include <vector>

#include "client/credentials.h"
#include "signer.h"

namespace mortise::gcs {

// The domain of the Google cloud that is in use: googleapis.com, or that of a
// sovereign cloud.
std::string UniverseDomain();

// The places where Google's tools look, in their order. Each gives the value
// "token", and may give "quota_project". For an emulator, as with those tools,
// nothing is sent but what the program itself has named.
std::vector<cloud::CredentialSource> CredentialSources(const Config& config,
                                                       objects::Client& client,
                                                       bool emulated);

// The service account of credentials that one of those places has given, or
// CannotSign() if they are not known to be one's.
absl::StatusOr<Signer> SignerFor(const Context& context,
                                 objects::Client& client,
                                 const Credentials& credentials);

}  // namespace mortise::gcs

#endif  // MORTISE_PLUGINS_GCS_CREDENTIALS_H_
