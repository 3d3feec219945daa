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
objects::AttributeRules AttributeRulesOfAzure(objects::Fields from_options);
// Whether a pair of metadata makes an empty blob stand for a directory.
bool MarksFolder(std::string_view name, std::string_view value);

// The URL of the blob that a request makes the service read.
inline constexpr std::string_view kCopySource = "x-ms-copy-source";

// Gives a request its body, with a checksum that the service verifies.
absl::Status SetBody(objects::Request& request, objects::Body body);
// These add the headers for some of a target's attributes.
void AddProperties(objects::Request& request, const objects::Target& target);
void AddMetadata(objects::Request& request, const objects::Target& target);
void AddScope(objects::Request& request, const objects::Target& target);
void AddTierAndTags(objects::Request& request, const objects::Target& target);
// Adds all its attributes and its condition to a request that makes it. Its
// tags must have been fetched.
void AddTarget(objects::Request& request, const objects::Target& target);

struct Settings {
  Account account;
};

class Container final : public cloud::FullBucket {
 public:
  Container(std::unique_ptr<objects::Client> client, objects::Traits traits,
            Settings settings, std::vector<cloud::CredentialSource> sources)
      : FullBucket(std::move(client), std::move(traits), "versionid"),
        settings_(std::move(settings)),
        credentials_(std::move(sources)) {}

  // In plugin.cc.
  static absl::StatusOr<std::unique_ptr<Container>> Create(
      const Context& context, const Config& config);

  std::string name() const override { return settings_.account.container; }

  // In service.cc.
  std::string ServiceName() const override;
  absl::Status Authorize(const Context& context,
                         objects::Request& request) override;
  absl::Status Check(const objects::Request& request,
                     const objects::Reply& reply) override;

  // In container.cc.
  absl::Status CheckKey(std::string_view key) const override;
  objects::Request ReadRequest(const objects::ObjectRef& object) override;
  objects::Call Stat(const objects::ObjectRef& object,
                     objects::ObjectInfo& info) override;
  objects::Call List(const objects::ListQuery& query,
                     objects::Page& page) override;
  objects::Call Remove(const objects::ObjectRef& object) override;
  objects::Call RemoveMany(std::span<const std::string> keys,
                           std::span<absl::Status> results) override;

  // In attributes.cc.
  absl::StatusOr<objects::ObjectInfo> Describe(
      const objects::Reply& reply) override;
  absl::Status Update(const Context& context, const objects::ObjectInfo& object,
                      const objects::Target& target) override;
  absl::Status FetchTags(const Context& context,
                         const objects::ObjectRef& object,
                         objects::StoredAttributes& attributes) override;
  absl::StatusOr<objects::Fields::value_type> EncodeMetadata(
      const std::string& name, const std::string& value) const override;

  // In writing.cc.
  absl::StatusOr<std::string> Put(const Context& context,
                                  const objects::Target& target,
                                  objects::Body body) override;
  absl::StatusOr<std::unique_ptr<objects::Upload>> BeginUpload(
      const Context& context, const objects::Target& target, uint64_t size_hint,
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
                                   const objects::ObjectInfo& source,
                                   const objects::Target& target) override;

  const Settings& settings() const { return settings_; }
  // A request about a blob, or about the container if `key` is empty.
  objects::Request For(std::string_view method, std::string_view key,
                       objects::Fields query = {}) const;

 private:
  static absl::Status ErrorFor(const objects::Reply& reply);
  absl::StatusOr<cloud::CredentialCache::Shared> FindCredentials(
      const Context& context, bool for_writing);
  // Authorize, but for the version, which a part of a batch must not have.
  absl::Status Sign(const Context& context, objects::Request& request);

  const Settings settings_;
  cloud::CredentialCache credentials_;
};

}  // namespace mortise::azure

#endif  // MORTISE_PLUGINS_AZURE_CONTAINER_H_
