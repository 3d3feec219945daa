// Reading what a service has answered.

#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_REPLIES_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_REPLIES_H_

#include <string>

#include "formats/json.h"
#include "mortise/objects/http_client.h"

namespace mortise::cloud {

// The service's name for an error that ErrorForReply has made, or "".
inline std::string NameOf(const absl::Status& status) {
  return DetailOf(status, "service_error").value_or("");
}

// Whether the service answered 403, which tells nothing about whether an object
// is there.
inline bool IsForbidden(const absl::Status& status) {
  return DetailOf(status, "http_status") == "403";
}

// The same message and details under another code.
absl::Status WithCode(const absl::Status& status, mortise_code code);

absl::StatusOr<Json> JsonOf(const objects::Reply& reply);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_REPLIES_H_
