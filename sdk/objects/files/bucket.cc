#include "objects/bucket.h"

#include <algorithm>

#include "base/capabilities.h"

namespace mortise::cloud {

bool IsProperty(std::string_view header) {
  return std::ranges::count(kPropertyNames, header) > 0;
}

StoredAttributes AttributesOf(const Reply& reply, std::string_view prefix) {
  StoredAttributes attributes;
  for (const auto& [name, value] : reply.headers) {
    if (name.starts_with(prefix)) {
      attributes.custom.emplace_back(name.substr(prefix.size()), value);
    } else if (IsProperty(name)) {
      attributes.headers.emplace_back(name, value);
    }
  }
  return attributes;
}

bool SamePairs(const Fields& one, const Fields& other) {
  return std::ranges::is_permutation(one, other);
}

bool SameProperties(const Fields& one, const Fields& other) {
  return std::ranges::all_of(kPropertyNames, [&](std::string_view name) {
    return ValueOf(one, name) == ValueOf(other, name);
  });
}

absl::StatusOr<FileInfo> FileInfoOf(const Reply& reply) {
  MORTISE_ASSIGN_OR_RETURN(const int64_t size, FileSizeOf(reply));
  if (size < 0) return Malformed("it does not give the object's size");
  if (reply["etag"].empty()) return Malformed("it has no ETag");
  return FileInfo{Kind::kFile, size, ParseHttpTime(reply["last-modified"]),
                  Unquote(reply["etag"])};
}

Service::Parse Source::DescribeInto(ObjectInfo& info) {
  return [this, &info](Reply& reply) {
    MORTISE_ASSIGN_OR_RETURN(info, Describe(reply));
    return absl::OkStatus();
  };
}

Service::Parse VersionFromTag(std::string& version) {
  return [&version](Reply& reply) {
    version = Unquote(reply["etag"]);
    return version.empty() ? Malformed("it has no ETag") : absl::OkStatus();
  };
}

void AddCondition(Request& request, const Target& target) {
  if (target.create_only()) {
    request.Add("if-none-match", "*");
  } else if (target.condition) {
    request.Add("if-match", Cat("\"", *target.condition, "\""));
  }
}

uint64_t UploadLimits::PartSize(uint64_t index, uint64_t size_hint) const {
  // Half of the parts are left over, in case the hint is too low.
  const uint64_t for_hint = size_hint / (most_parts / 2) / kMiB * kMiB + kMiB;
  const uint64_t doublings = equal_parts ? 0 : index / (most_parts / 10);
  return std::min(
      largest_part,
      std::max(for_hint, part_size << std::min<uint64_t>(doublings, 20)));
}

void Bucket::AddVersionId(Request& request, std::string_view version_id) const {
  if (!version_id.empty())
    request.query.emplace_back(traits_.version_parameter, version_id);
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

absl::Status SourceChanged() {
  return Error(MORTISE_ABORTED, "the source changed while it was being copied");
}

absl::Status VersionChanged() {
  return ErrorForReason(MORTISE_REASON_VERSION_CHANGED);
}

}  // namespace mortise::cloud
