#include "scratch.h"

#include <mutex>

#include "bucket.h"
#include "formats/digest.h"
#include "formats/settings.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;

absl::StatusOr<Scratch> Survey(const Context& context, GcsBucket& bucket) {
  Scratch scratch;
  const auto read_settings = [&scratch](Reply& reply) {
    MORTISE_ASSIGN_OR_RETURN(const Json settings, JsonOf(reply));
    const auto seconds = ParseCount(
        settings["softDeletePolicy"]["retentionDurationSeconds"].text());
    scratch.known = true;
    scratch.locked = settings["retentionPolicy"] ||
                     settings["defaultEventBasedHold"].text() == "true";
    scratch.versioned = settings["versioning"]["enabled"].text() == "true";
    scratch.soft_deletes = seconds.value_or(0) > 0;
    scratch.cold =
        FirstOf({settings["storageClass"].text(), "STANDARD"}) != "STANDARD";
    return absl::OkStatus();
  };
  // The service checks permission before it looks for an object, so a name that
  // nothing has is "not found" only to one who may do what is asked. Unlike
  // testIamPermissions, this also sees a grant that is limited to a prefix.
  const std::string nothing =
      bucket.PathOf(bucket.settings().temporary_prefix + NewToken());
  Call calls[] = {
      bucket.Start({"GET", "", nothing}), bucket.Start({"DELETE", "", nothing}),
      bucket.Start({"GET", "", "/storage/v1/b/" + bucket.settings().bucket},
                   read_settings)};
  for (Call& call : calls) call.Poll(context);
  for (Call& call : calls) {
    const absl::Status status = call.Wait(context);
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (absl::IsUnavailable(status)) return status;
  }
  scratch.permitted = absl::IsNotFound(calls[0].Wait(context)) &&
                      absl::IsNotFound(calls[1].Wait(context));
  return scratch;
}

}  // namespace

absl::StatusOr<Scratch> ScratchSurvey::Get(const Context& context,
                                           GcsBucket& bucket) {
  {
    const std::lock_guard lock(mutex_);
    if (Context::Clock::now() < good_until_) return last_;
  }
  MORTISE_ASSIGN_OR_RETURN(const Scratch scratch, Survey(context, bucket));
  const std::lock_guard lock(mutex_);
  good_until_ = Context::Clock::now() + std::chrono::minutes(5);
  return last_ = scratch;
}

}  // namespace mortise::gcs
