#include "objects/bucket.h"

namespace mortise::cloud {

using namespace objects;

std::vector<Option> FullBucket::Options(std::vector<Option> own) {
  own.push_back({"part_mib", MORTISE_OPTION_INTEGER, "8",
                 "The size of the first parts of an upload"});
  return HttpBucket::Options(std::move(own));
}

absl::StatusOr<Traits> FullBucket::TraitsFor(const Config& config,
                                             int64_t least_part_mib) {
  MORTISE_ASSIGN_OR_RETURN(const int64_t part_mib,
                           config.IntegerIn("part_mib", least_part_mib, 4000));
  return Traits{.capabilities = MORTISE_FS_VERSIONS | MORTISE_FS_CREATE_ONLY |
                                MORTISE_FS_IF_VERSION | MORTISE_FS_APPEND |
                                MORTISE_FS_COPY | MORTISE_FS_COPY_BETWEEN |
                                MORTISE_FS_SET_ATTRIBUTES |
                                MORTISE_FS_KEEPS_CHECKSUMS |
                                MORTISE_FS_OLD_VERSIONS | MORTISE_FS_BUCKETS |
                                MORTISE_FS_SIGN | MORTISE_FS_FORK_SAFE,
                .delimits = true,
                .upload = {.part_size = part_mib * kMiB, .resend_below = 0}};
}

std::unique_ptr<Checksum> FullBucket::NewChecksum(std::string_view algorithm) {
  return algorithm == "md5" ? NewMd5() : nullptr;
}

void FullBucket::AddVersionId(Request& request, const ObjectRef& object) const {
  if (!object.version_id.empty())
    request.query.emplace_back(version_parameter_, object.version_id);
}

Service::Parse FullBucket::DescribeInto(ObjectInfo& info) {
  return [this, &info](Reply& reply) {
    MORTISE_ASSIGN_OR_RETURN(info, Describe(reply));
    return absl::OkStatus();
  };
}

absl::StatusOr<ObjectInfo> StatObject(const Context& context, Bucket& bucket,
                                      std::string_view key) {
  ObjectInfo info;
  MORTISE_RETURN_IF_ERROR(bucket.Stat({Cat(key)}, info).Wait(context));
  return info;
}

absl::Status RemoveObject(const Context& context, Bucket& bucket,
                          std::string_view key) {
  const absl::Status status = bucket.Remove({Cat(key)}).Wait(context);
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

Context TimeToUndo(const Context& context) {
  return context.CheckCode() == MORTISE_OK
             ? context.WithTimeout(std::chrono::seconds(10))
             : Context().WithTimeout(std::chrono::milliseconds(600));
}

absl::Status VersionChanged() {
  return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
}

absl::Status OutOfReach(std::string_view why) {
  return WithMessage(ErrorForReason(MORTISE_REASON_CROSS_DEVICE),
                     Cat("the target's service cannot copy the source: ", why));
}

absl::Status HoldsOldVersions() {
  return WithMessage(
      ErrorForReason(MORTISE_REASON_NOT_EMPTY),
      "it is not empty: it holds old versions or snapshots of objects");
}

}  // namespace mortise::cloud
