#include "objects/old_versions.h"

#include "objects/publish.h"

namespace mortise::cloud {
namespace {

// A bucket's reads, with a version's id added to each. Thread-safe.
class VersionSource final : public Source {
 public:
  VersionSource(Bucket& bucket, std::string_view version_id)
      : Source(bucket.client()), bucket_(bucket), version_id_(version_id) {}

  Request ReadRequest(std::string_view key, std::string_view) override {
    // The id settles the content, so the request needs no condition.
    Request request = bucket_.ReadRequest(key, "");
    bucket_.AddVersionId(request, version_id_);
    return request;
  }
  absl::Status Authorize(const Context& context, Request& request) override {
    return bucket_.Authorize(context, request);
  }
  absl::Status Check(const Request& request, const Reply& reply) override {
    return bucket_.Check(request, reply);
  }
  absl::StatusOr<ObjectInfo> Describe(const Reply& reply) override {
    return bucket_.Describe(reply);
  }
  std::unique_ptr<Checksum> NewChecksum() override {
    return bucket_.NewChecksum();
  }

 private:
  Bucket& bucket_;
  const std::string version_id_;
};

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
      bucket.StatVersion(key, version_id, object).Wait(context);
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

std::shared_ptr<Source> SourceAt(Bucket& bucket, std::string_view version_id) {
  if (version_id.empty()) return {std::shared_ptr<Source>(), &bucket};
  return std::make_shared<VersionSource>(bucket, version_id);
}

}  // namespace mortise::cloud
