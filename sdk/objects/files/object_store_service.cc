// The operations of ObjectStore that ask little more than one thing of the
// service: old versions, signed URLs, and making and removing the bucket.

#include <algorithm>

#include "base/capabilities.h"
#include "files/attributes.h"
#include "files/object_store.h"
#include "files/old_versions.h"
#include "files/reader.h"
#include "files/reading_attributes.h"

namespace mortise::objects {
namespace {

constexpr std::string_view kSignedMethods[] = {"GET", "HEAD", "PUT", "DELETE"};

absl::Status CheckSignOptions(const Traits& traits,
                              const SignOptions& options) {
  if (!std::ranges::count(kSignedMethods, options.method)) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a URL is signed for GET, HEAD, PUT or DELETE, and not for ",
                 Quote(options.method));
  }
  if (options.lifetime_s < 1 ||
      options.lifetime_s > traits.most_signed_days * 86'400) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "a signed URL lasts from 1 second to ",
                 traits.most_signed_days, " days");
  }
  if (options.method != "PUT") return absl::OkStatus();
  // The content type is the uploader's to give, and the option only a default.
  for (const auto& [name, value] : traits.attributes.from_options) {
    if (value.empty() || IsProperty(name)) continue;
    return Error(MORTISE_FAILED_PRECONDITION, "the options give new objects ",
                 name, ", which an upload through a signed URL would not get");
  }
  return absl::OkStatus();
}

// Gives INVALID_ARGUMENT for the instance that lists buckets.
absl::Status CheckNamesBucket(const Context& context, const Bucket& bucket) {
  MORTISE_RETURN_IF_ERROR(context.Check());
  return bucket.name().empty()
             ? Error(MORTISE_INVALID_ARGUMENT, "it names no bucket")
             : absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> ObjectStore::OpenVersion(
    const Context& context, std::string_view path, std::string_view version_id,
    const ReadHints& hints) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  if (name.is_directory) return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  MORTISE_ASSIGN_OR_RETURN(
      ObjectInfo object, FindVersion(context, *bucket_, name.key, version_id));
  MORTISE_RETURN_IF_ERROR(ReadAttributes(context, *bucket_, name.key,
                                         hints.attributes, object, version_id));
  return NewObjectReader(SourceOf(*bucket_), name.key, std::move(object),
                         hints.access, {}, version_id);
}

absl::StatusOr<std::string> ObjectStore::SignUrl(const Context& context,
                                                 std::string_view path,
                                                 const SignOptions& options) {
  MORTISE_ASSIGN_OR_RETURN(const Name name, Parse(context, path));
  MORTISE_RETURN_IF_ERROR(CheckSignOptions(bucket_->traits(), options));
  // A URL for the root would be one for the bucket itself.
  if (name.is_directory) return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  for (const std::string_view part : Split(name.key, '/')) {
    if (part != "." && part != "..") continue;
    return Error(MORTISE_INVALID_ARGUMENT,
                 "no URL leads to a name that has '.' or '..' as a part");
  }
  return bucket_->SignUrl(context, name.key, options);
}

absl::Status ObjectStore::MakeBucket(const Context& context,
                                     std::string_view path) {
  MORTISE_RETURN_IF_ERROR(CheckBucketPath(capabilities(), path));
  MORTISE_RETURN_IF_ERROR(CheckNamesBucket(context, *bucket_));
  const absl::Status status = bucket_->MakeBucket(context);
  if (!absl::IsAlreadyExists(status) || !InDoubt(status)) return status;
  return WithReason(
      Error(
          MORTISE_ABORTED,
          "the bucket is there, and it is not known whether this call made it"),
      MORTISE_REASON_OUTCOME_UNKNOWN);
}

absl::Status ObjectStore::RemoveBucket(const Context& context,
                                       std::string_view path) {
  MORTISE_RETURN_IF_ERROR(CheckBucketPath(capabilities(), path));
  MORTISE_RETURN_IF_ERROR(CheckNamesBucket(context, *bucket_));
  const absl::Status status = bucket_->RemoveBucket(context);
  // An attempt whose reply was lost has removed it.
  return absl::IsNotFound(status) && InDoubt(status) ? absl::OkStatus()
                                                     : status;
}

}  // namespace mortise::objects
