#include "client/replies.h"

namespace mortise::cloud {

using namespace objects;

absl::Status WithCode(const absl::Status& status, mortise_code code) {
  absl::Status changed = Error(code, status.message());
  status.ForEachPayload([&](absl::string_view name, const absl::Cord& value) {
    changed.SetPayload(name, value);
  });
  return changed;
}

absl::StatusOr<Json> JsonOf(const Reply& reply) {
  auto body = Json::Parse(reply.body);
  return body.ok() ? body : Malformed(MessageOf(body.status()));
}

}  // namespace mortise::cloud
