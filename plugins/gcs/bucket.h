// The requests and replies of the JSON API of Google Cloud Storage.

#ifndef MORTISE_PLUGINS_GCS_BUCKET_H_
#define MORTISE_PLUGINS_GCS_BUCKET_H_

#include "client/credentials.h"
#include "objects/bucket.h"
#include "scratch.h"

namespace mortise::gcs {

struct Settings {
  std::string bucket;  // Empty for the list of buckets.
  cloud::Url endpoint;
  std::string project;
  std::string billing_project;
  std::string quota_project;  // In place of the one that a key file names.
  std::string temporary_prefix;
  uint64_t compose_above = 0;  // 0 for never.
};

// Among the attributes.
inline constexpr std::string_view kStorageClass = "storage-class";
inline constexpr std::string_view kKmsKey = "kms-key";

// The rules of the service, for an instance whose options give these headers.
cloud::Bucket::AttributeRules AttributeRulesOfGcs(cloud::Fields from_options);

// Of an object's resource.
absl::StatusOr<cloud::ObjectInfo> InfoOf(const cloud::Json& resource);
cloud::StoredAttributes AttributesIn(const cloud::Json& resource);
// The target's resource in JSON. `checksum` may be empty.
std::string Resource(const cloud::Target& target, std::string_view checksum);

// Takes the generation of the object that a reply describes, which must have
// that checksum.
absl::Status Confirm(const cloud::Json& resource, std::string_view checksum,
                     std::string& version);

class GcsBucket final : public cloud::Bucket {
 public:
  GcsBucket(cloud::Client& client, const Traits& traits, Settings settings,
            std::vector<cloud::CredentialSource> sources)
      : Bucket(client, traits),
        settings_(std::move(settings)),
        credentials_(std::move(sources)) {}

  const Settings& settings() const { return settings_; }

  std::string name() const override { return settings_.bucket; }

  // In bucket.cc.
  std::string ServiceName() const override;
  absl::Status Authorize(const Context& context,
                         cloud::Request& request) override;
  absl::Status Check(const cloud::Request& request,
                     const cloud::Reply& reply) override;
  absl::Status CheckKey(std::string_view key) const override;
  cloud::Request ReadRequest(std::string_view key,
                             std::string_view version) override;
  absl::StatusOr<cloud::ObjectInfo> Describe(
      const cloud::Reply& reply) override;
  std::unique_ptr<cloud::Checksum> NewChecksum() override;
  cloud::Call StatVersion(std::string_view key, std::string_view version_id,
                          cloud::ObjectInfo& info) override;
  cloud::Call List(const cloud::ListQuery& query, cloud::Page& page) override;
  cloud::Call Remove(std::string_view key, std::string_view version) override;
  cloud::Call RemoveMany(std::span<const std::string> keys,
                         std::span<absl::Status> results) override;

  // In attributes.cc.
  absl::Status Update(const Context& context, const cloud::ObjectInfo& object,
                      const cloud::Target& target) override;

  // In buckets.cc.
  absl::Status MakeBucket(const Context& context) override;
  absl::Status RemoveBucket(const Context& context) override;

  // In signed_url.cc.
  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view key,
                                      const SignOptions& options) override;

  // In writing.cc.
  absl::StatusOr<std::string> Put(const Context& context,
                                  const cloud::Target& target,
                                  cloud::Body body) override;
  absl::StatusOr<std::unique_ptr<cloud::Upload>> BeginUpload(
      const Context& context, const cloud::Target& target, uint64_t size_hint,
      bool extends) override;
  absl::StatusOr<std::string> Copy(const Context& context,
                                   std::string_view from,
                                   const cloud::ObjectInfo& source,
                                   const cloud::Target& target) override;

  // "/storage/v1/b/BUCKET/o", and with a key "/storage/v1/b/BUCKET/o/KEY".
  std::string PathOf(std::string_view key = "") const;
  // A POST that makes the target, with its condition and its key of encryption.
  cloud::Request Making(const cloud::Target& target, std::string path,
                        const char* key_parameter = "kmsKeyName") const;
  // Uploads in one request. `publishes` is false for a temporary object.
  cloud::Call Insert(const cloud::Target& target, cloud::Body body,
                     bool publishes, std::string& version);

 private:
  // Whether an append to `key` can go by way of temporary objects.
  absl::StatusOr<bool> CanExtend(const Context& context, std::string_view key,
                                 const Scratch& scratch);
  cloud::Call ListBuckets(const cloud::ListQuery& query, cloud::Page& page);

  const Settings settings_;
  cloud::CredentialCache credentials_;
  ScratchSurvey survey_;
};

// One session, in which each chunk follows the last. In resumable.cc.
absl::StatusOr<std::unique_ptr<cloud::Upload>> BeginResumable(
    const Context& context, GcsBucket& bucket, const cloud::Target& target);
// Temporary objects, sent side by side and then composed. In composite.cc.
std::unique_ptr<cloud::Upload> BeginComposite(GcsBucket& bucket,
                                              const cloud::Target& target,
                                              const Scratch& scratch);

}  // namespace mortise::gcs

#endif  // MORTISE_PLUGINS_GCS_BUCKET_H_
