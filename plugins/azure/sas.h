// Shared access signatures, each of which grants something on one blob.

#ifndef MORTISE_PLUGINS_AZURE_SAS_H_
#define MORTISE_PLUGINS_AZURE_SAS_H_

#include <string>

#include "client/replies.h"

namespace mortise::azure {

// The version of the protocol, for requests and for signatures.
inline constexpr std::string_view kApiVersion = "2023-11-03";

// An account's key, or one that the service has lent to a signed-in user.
struct SigningKey {
  std::string bytes;
  // For a lent key, the parameters that describe it, in the order of signing.
  objects::Fields delegation{};
};

// The bytes of the account's key, or "" if the credentials have none.
std::string AccountKeyIn(const Credentials& credentials);

struct Grant {
  std::string_view account;
  std::string_view path;         // "/CONTAINER/NAME", not encoded.
  std::string_view permissions;  // Such as "r".
  int64_t lifetime_s;
  bool https_only = false;
};

// The query parameters that make the grant.
objects::Fields SasFor(const Grant& grant, const SigningKey& key);

}  // namespace mortise::azure

#endif  // MORTISE_PLUGINS_AZURE_SAS_H_
