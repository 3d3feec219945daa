// Signing in the name of a service account.

#ifndef MORTISE_PLUGINS_GCS_SIGNER_H_
#define MORTISE_PLUGINS_GCS_SIGNER_H_

#include <functional>

#include "client/credentials.h"

namespace mortise::gcs {

// A service account, and the means to sign as it. It serves one call, whose
// context it may refer to.
struct Signer {
  std::string email;
  // Gives the RSA signature of the text, as raw bytes.
  std::function<absl::StatusOr<std::string>(std::string_view text)> sign;
};

// Has Google sign with the key that it keeps for the account. `request` is
// addressed to the account's method signBlob, and carries the caller's token.
// `delegates` is the chain of accounts from the caller to that one.
Signer SignerThroughIam(const Context& context, objects::Client& client,
                        std::string email, objects::Request request,
                        std::vector<std::string> delegates);

// A POST of JSON to a method of IAM, with the token of `caller`.
objects::Request IamRequest(const objects::Url& url, Credentials caller);

// FAILED_PRECONDITION, for credentials that are not a service account's.
absl::Status CannotSign();

}  // namespace mortise::gcs

#endif  // MORTISE_PLUGINS_GCS_SIGNER_H_
