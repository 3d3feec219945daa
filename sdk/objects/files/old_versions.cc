#include "files/old_versions.h"

#include "files/publish.h"

namespace mortise::objects {
namespace {

absl::Status NoSuchVersion(std::string_view version_id) {
  return Error(MORTISE_NOT_FOUND, "it has no version ", Quote(version_id));
}

}  // namespace

absl::StatusOr<ObjectInfo> FindVersion(const Context& context, Bucket& bucket,
                                       std::string_view key,
                                       std::string_view version_id) {
  if (version_id.empty()) return NoSuchVersion(version_id);
  ObjectInfo object;
  const absl::Status status =
      bucket.Stat({Cat(key), "", Cat(version_id)}, object).Wait(context);
  // 405 is the answer about a version that only marks a removal.
  if (absl::IsNotFound(status) || DetailOf(status, "http_status") == "405")
    return WithPrefix(WithCode(status, MORTISE_NOT_FOUND),
                      MessageOf(NoSuchVersion(version_id)));
  // A service calls an id invalid if it could not have made it. It is the id
  // that is meant, unless the request is just as invalid without it.
  if (absl::IsInvalidArgument(status) &&
      !absl::IsInvalidArgument(StatObject(context, bucket, key).status())) {
    return NoSuchVersion(version_id);
  }
  MORTISE_RETURN_IF_ERROR(status);
  if (object.version_id != version_id) return NoSuchVersion(version_id);
  if (object.file.kind != Kind::kFile)
    return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  return object;
}

}  // namespace mortise::objects
