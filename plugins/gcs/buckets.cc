// Making and removing the bucket itself.

#include "bucket.h"

namespace mortise::gcs {

using namespace cloud;
using namespace objects;

absl::Status GcsBucket::MakeBucket(const Context& context) {
  if (settings_.project.empty()) {
    return Error(
        MORTISE_INVALID_ARGUMENT,
        "making a bucket needs the option project, or GOOGLE_CLOUD_PROJECT");
  }
  Request request{
      "POST", "", "/storage/v1/b", {{"project", settings_.project}}};
  request.Add("content-type", "application/json");
  request.body.head = Cat("{", JsonMembers({{"name", settings_.bucket}}), "}");
  const absl::Status status = Start(std::move(request)).Wait(context);
  return NameOf(status) == "conflict" ? WithCode(status, MORTISE_ALREADY_EXISTS)
                                      : status;
}

// The service itself refuses a bucket that has objects or old versions of them.
absl::Status GcsBucket::RemoveBucket(const Context& context) {
  Request request{"DELETE", "", "/storage/v1/b/" + settings_.bucket};
  request.publishes = true;
  const absl::Status status = Start(std::move(request)).Wait(context);
  if (NameOf(status) != "conflict") return status;
  return WithMessage(ErrorForReason(MORTISE_REASON_NOT_EMPTY),
                     MessageOf(status));
}

}  // namespace mortise::gcs
