#include "files/publish.h"

#include <sys/random.h>

#include <stdexcept>

#include "mortise/services.h"

namespace mortise::objects {
namespace {

constexpr std::chrono::seconds kCleanUpTime{10};

void WarnIfLeft(Bucket& bucket, std::string_view key,
                const absl::Status& cleaned) {
  if (cleaned.ok() || absl::IsNotFound(cleaned)) return;
  ResourcesOf(bucket).services().Log(
      MORTISE_LOG_WARNING, Cat("parts of an upload to ", Quote(key),
                               " are left in the store: ", cleaned.message()));
}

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
                [](const auto& field) { return field.first == kWriteToken; });
}

void Mark(const Bucket& bucket, Target& target) {
  if (!Claims(bucket, MORTISE_FS_SET_ATTRIBUTES)) return;
  char bytes[16];
  if (getentropy(bytes, sizeof bytes) != 0)
    throw std::runtime_error("the system gives no random bytes");
  Unmark(target.attributes);
  target.attributes.custom.emplace_back(kWriteToken,
                                        Hex({bytes, sizeof bytes}));
}

bool IsForbidden(const absl::Status& status) {
  return DetailOf(status, "http_status") == "403";
}

absl::StatusOr<ObjectInfo> StatObject(const Context& context, Bucket& bucket,
                                      std::string_view key) {
  ObjectInfo info;
  MORTISE_RETURN_IF_ERROR(bucket.Stat({Cat(key)}, info).Wait(context));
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
        ValueOf(target.attributes.custom, kWriteToken);
    const auto found = token.empty() ? absl::UnknownError("")
                                     : StatObject(context, bucket, target.key);
    if (found.ok() && ValueOf(found->attributes.custom, kWriteToken) == token) {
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

bool CleanUp(const Context& context, Bucket& bucket, Upload& upload,
             std::string_view key) {
  const absl::Status status = upload.CleanUp(context.WithTimeout(kCleanUpTime));
  if (!status.ok() && context.CheckCode() != MORTISE_OK) return false;
  WarnIfLeft(bucket, key, status);
  return true;
}

void CleanUpWithin(std::chrono::milliseconds grace, const Context& context,
                   Bucket& bucket, Upload& upload, std::string_view key) {
  if (!CleanUp(context, bucket, upload, key))
    WarnIfLeft(bucket, key, upload.CleanUp(Context().WithTimeout(grace)));
}

}  // namespace mortise::objects
