// The requests and replies of the JSON API of Google Cloud Storage.

#ifndef MORTISE_PLUGINS_GCS_BUCKET_H_
#define MORTISE_PLUGINS_GCS_BUCKET_H_

#include "client/credentials.h"
#include "objects/bucket.h"
#include "scratch.h"

namespace mortise::gcs {

struct Settings {
  std::string bucket;  // Empty for the list of buckets.
  objects::Url endpoint;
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
objects::AttributeRules AttributeRulesOfGcs(objects::Fields from_options);

// Of an object's resource.
absl::StatusOr<objects::ObjectInfo> InfoOf(const cloud::Json& resource);
objects::StoredAttributes AttributesIn(const cloud::Json& resource);
// The target's resource in JSON. `checksum` may be empty.
std::string Resource(const objects::Target& target, std::string_view checksum);

// Takes the generation of the object that a reply describes, which must have
// that checksum.
absl::Status Confirm(const cloud::Json& resource, std::string_view checksum,
                     std::string& version);

class GcsBucket final : public cloud::FullBucket {
 public:
  GcsBucket(std::unique_ptr<objects::Client> client, objects::Traits traits,
            Settings settings, std::vector<cloud::CredentialSource> sources)
      : FullBucket(std::move(client), std::move(traits), "generation"),
        settings_(std::move(settings)),
        credentials_(std::move(sources)) {}

  // In plugin.cc.
  static absl::StatusOr<std::unique_ptr<GcsBucket>> Create(
      const Context& context, const Config& config);

  const Settings& settings() const { return settings_; }

  std::string name() const override { return settings_.bucket; }

  // In bucket.cc.
  std::string ServiceName() const override;
  absl::Status Authorize(const Context& context,
                         objects::Request& request) override;
  absl::Status Check(const objects::Request& request,
                     const objects::Reply& reply) override;
  absl::Status CheckKey(std::string_view key) const override;
  objects::Request ReadRequest(const objects::ObjectRef& object) override;
  absl::StatusOr<objects::ObjectInfo> Describe(
      const objects::Reply& reply) override;
  std::unique_ptr<objects::Checksum> NewChecksum(
      std::string_view algorithm) override;
  objects::Call Stat(const objects::ObjectRef& object,
                     objects::ObjectInfo& info) override;
  objects::Call List(const objects::ListQuery& query,
                     objects::Page& page) override;
  objects::Call Remove(const objects::ObjectRef& object) override;
  objects::Call RemoveMany(std::span<const std::string> keys,
                           std::span<absl::Status> results) override;

  // In attributes.cc.
  absl::Status Update(const Context& context, const objects::ObjectInfo& object,
                      const objects::Target& target) override;

  // In buckets.cc.
  absl::Status MakeBucket(const Context& context) override;
  absl::Status RemoveBucket(const Context& context) override;

  // In signed_url.cc.
  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view key,
                                      const SignOptions& options) override;

  // In writing.cc.
  absl::StatusOr<std::string> Put(const Context& context,
                                  const objects::Target& target,
                                  objects::Body body) override;
  absl::StatusOr<std::unique_ptr<objects::Upload>> BeginUpload(
      const Context& context, const objects::Target& target, uint64_t size_hint,
      bool extends) override;
  absl::StatusOr<std::string> Copy(const Context& context,
                                   std::string_view from,
                                   const objects::ObjectInfo& source,
                                   const objects::Target& target) override;

  // "/storage/v1/b/BUCKET/o", and with a key "/storage/v1/b/BUCKET/o/KEY".
  std::string PathOf(std::string_view key = "") const;
  // A POST that makes the target, with its condition and its key of encryption.
  objects::Request Making(const objects::Target& target, std::string path,
                          const char* key_parameter = "kmsKeyName") const;
  // Uploads in one request. `publishes` is false for a temporary object.
  objects::Call Insert(const objects::Target& target, objects::Body body,
                       bool publishes, std::string& version);

 private:
  // Whether an append to `key` can go by way of temporary objects.
  absl::StatusOr<bool> CanExtend(const Context& context, std::string_view key,
                                 const Scratch& scratch);
  objects::Call ListBuckets(const objects::ListQuery& query,
                            objects::Page& page);

  const Settings settings_;
  cloud::CredentialCache credentials_;
  ScratchSurvey survey_;
};

// One session, in which each chunk follows the last. In resumable.cc.
absl::StatusOr<std::unique_ptr<objects::Upload>> BeginResumable(
    const Context& context, GcsBucket& bucket, const objects::Target& target);
// Temporary objects, sent side by side and then composed. In composite.cc.
std::unique_ptr<objects::Upload> BeginComposite(GcsBucket& bucket,
                                                const objects::Target& target,
                                                const Scratch& scratch);

}  // namespace mortise::gcs

#endif  // MORTISE_PLUGINS_GCS_BUCKET_H_
