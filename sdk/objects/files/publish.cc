#include "objects/publish.h"

#include "formats/digest.h"
#include "mortise/services.h"

namespace mortise::cloud {
namespace {

constexpr std::chrono::seconds kCleanUpTime{10};

// Whether a look at the object shows that the target's condition does not hold.
bool ConditionIsBroken(const Context& context, Bucket& bucket,
                       const Target& target) {
  if (!target.condition) return false;
  const auto found = StatObject(context, bucket, target.key);
  if (found.ok()) return found->file.version != *target.condition;
  return absl::IsNotFound(found.status()) && !target.create_only();
}

}  // namespace

void Unmark(StoredAttributes& attributes) {
  std::erase_if(attributes.custom,
                [](const auto& field) { return field.first == kTokenName; });
}

void Mark(Target& target) {
  Unmark(target.attributes);
  target.attributes.custom.emplace_back(kTokenName, NewToken());
}

absl::Status UploadConflict() {
  return Error(MORTISE_ABORTED,
               "another write to the object spoilt the upload (HTTP 409); "
               "write it again");
}

bool IsForbidden(const absl::Status& status) {
  return DetailOf(status, "http_status") == "403";
}

absl::StatusOr<ObjectInfo> StatObject(const Context& context, Bucket& bucket,
                                      std::string_view key) {
  ObjectInfo info;
  MORTISE_RETURN_IF_ERROR(bucket.Stat(key, info).Wait(context));
  return info;
}

absl::StatusOr<std::string> Settle(const Context& context, Bucket& bucket,
                                   const Target& target,
                                   absl::StatusOr<std::string> result) {
  if (result.ok()) return result;
  const absl::Status& failure = result.status();
  const bool refused = ReasonOf(failure) == MORTISE_REASON_VERSION_CHANGED ||
                       absl::IsAlreadyExists(failure) ||
                       (failure == UploadConflict() &&
                        ConditionIsBroken(context, bucket, target));
  if (InDoubt(failure)) {
    const std::string_view token =
        ValueOf(target.attributes.custom, kTokenName);
    const auto found = token.empty() ? absl::UnknownError("")
                                     : StatObject(context, bucket, target.key);
    if (found.ok() && ValueOf(found->attributes.custom, kTokenName) == token) {
      return found->file.version;
    }
    // One who had won and been replaced since could not tell, and a caller who
    // is told VERSION_CHANGED makes the change again.
    if (!(refused && target.create_only() && found.ok())) {
      return WithReason(
          Error(refused ? MORTISE_ABORTED : CodeOf(failure), failure.message(),
                "; it is not known whether the write took effect"),
          MORTISE_REASON_OUTCOME_UNKNOWN);
    }
  }
  if (refused && target.create_only()) {
    return Error(MORTISE_ALREADY_EXISTS, "it exists");
  }
  if (target.condition && !target.create_only() &&
      (refused ||
       (absl::IsNotFound(failure) &&
        absl::IsNotFound(StatObject(context, bucket, target.key).status())))) {
    return VersionChanged();
  }
  return result;
}

void CleanUp(Bucket& bucket, Upload& upload, std::string_view key) {
  const absl::Status status =
      upload.CleanUp(Context().WithTimeout(kCleanUpTime));
  if (status.ok() || absl::IsNotFound(status)) return;
  bucket.client().services().Log(
      MORTISE_LOG_WARNING, Cat("parts of an upload to ", Quote(key),
                               " are left in the store: ", status.message()));
}

}  // namespace mortise::cloud
