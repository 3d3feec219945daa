// The requests and replies of Azure Blob Storage.

#ifndef MORTISE_PLUGINS_AZURE_CONTAINER_H_
#define MORTISE_PLUGINS_AZURE_CONTAINER_H_

#include "account.h"
#include "objects/bucket.h"

namespace mortise::azure {

// What comes before the name of metadata in the name of its header.
inline constexpr std::string_view kMetadata = "x-ms-meta-";
inline constexpr std::string_view kFolderMetadata = "hdi_isfolder";

// Among a blob's attributes, by the names of their headers.
inline constexpr std::string_view kTier = "x-ms-access-tier";
inline constexpr std::string_view kScope = "x-ms-encryption-scope";
inline constexpr std::string_view kBlobType = "x-ms-blob-type";
// A blob's tags, as a query. Until they are fetched there is only a count.
inline constexpr std::string_view kTags = "x-ms-tags";
inline constexpr std::string_view kTagCount = "x-ms-tag-count";

// The rules of the service, for an instance whose options give these headers.
cloud::Bucket::AttributeRules AttributeRulesOfAzure(cloud::Fields from_options);
// Whether a pair of metadata makes an empty blob stand for a directory.
bool MarksFolder(std::string_view name, std::string_view value);

// The URL of the blob that a request makes the service read.
inline constexpr std::string_view kCopySource = "x-ms-copy-source";

// Gives a request its body, with a checksum that the service verifies.
absl::Status SetBody(cloud::Request& request, cloud::Body body);
// These add the headers for some of a target's attributes.
void AddProperties(cloud::Request& request, const cloud::Target& target);
void AddMetadata(cloud::Request& request, const cloud::Target& target);
void AddScope(cloud::Request& request, const cloud::Target& target);
void AddTierAndTags(cloud::Request& request, const cloud::Target& target);
// Adds all its attributes and its condition to a request that makes it. Its
// tags must have been fetched.
void AddTarget(cloud::Request& request, const cloud::Target& target);

struct Settings {
  Account account;
};

class Container final : public cloud::Bucket {
 public:
  Container(cloud::Client& client, const Traits& traits, Settings settings,
            std::vector<cloud::CredentialSource> sources)
      : Bucket(client, traits),
        settings_(std::move(settings)),
        credentials_(std::move(sources)) {}

  std::string name() const override { return settings_.account.container; }

  // In service.cc.
  std::string ServiceName() const override;
  absl::Status Authorize(const Context& context,
                         cloud::Request& request) override;
  absl::Status Check(const cloud::Request& request,
                     const cloud::Reply& reply) override;

  // In container.cc.
  absl::Status CheckKey(std::string_view key) const override;
  cloud::Request ReadRequest(std::string_view key,
                             std::string_view version) override;
  cloud::Call StatVersion(std::string_view key, std::string_view version_id,
                          cloud::ObjectInfo& info) override;
  cloud::Call List(const cloud::ListQuery& query, cloud::Page& page) override;
  cloud::Call Remove(std::string_view key, std::string_view version) override;
  cloud::Call RemoveMany(std::span<const std::string> keys,
                         std::span<absl::Status> results) override;

  // In attributes.cc.
  absl::StatusOr<cloud::ObjectInfo> Describe(
      const cloud::Reply& reply) override;
  absl::Status Update(const Context& context, const cloud::ObjectInfo& object,
                      const cloud::Target& target) override;
  absl::Status FetchTags(const Context& context, std::string_view key,
                         std::string_view version_id,
                         cloud::StoredAttributes& attributes) override;
  absl::StatusOr<cloud::Fields::value_type> EncodeMetadata(
      const std::string& name, const std::string& value) const override;

  // In writing.cc.
  absl::StatusOr<std::string> Put(const Context& context,
                                  const cloud::Target& target,
                                  cloud::Body body) override;
  absl::StatusOr<std::unique_ptr<cloud::Upload>> BeginUpload(
      const Context& context, const cloud::Target& target, uint64_t size_hint,
      bool extends) override;

  // In containers.cc.
  absl::Status MakeBucket(const Context& context) override;
  absl::Status RemoveBucket(const Context& context) override;

  // In sas.cc.
  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view key,
                                      const SignOptions& options) override;

  // In copy.cc.
  absl::StatusOr<std::string> Copy(const Context& context,
                                   std::string_view from,
                                   const cloud::ObjectInfo& source,
                                   const cloud::Target& target) override;

  const Settings& settings() const { return settings_; }
  // A request about a blob, or about the container if `key` is empty.
  cloud::Request For(std::string_view method, std::string_view key,
                     cloud::Fields query = {}) const;

 private:
  static absl::Status ErrorFor(const cloud::Reply& reply);
  absl::StatusOr<cloud::CredentialCache::Shared> FindCredentials(
      const Context& context, bool for_writing);
  // Authorize, but for the version, which a part of a batch must not have.
  absl::Status Sign(const Context& context, cloud::Request& request);

  const Settings settings_;
  cloud::CredentialCache credentials_;
};

}  // namespace mortise::azure

#endif  // MORTISE_PLUGINS_AZURE_CONTAINER_H_
