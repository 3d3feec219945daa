// The requests and replies of S3.

#ifndef MORTISE_PLUGINS_S3_BUCKET_H_
#define MORTISE_PLUGINS_S3_BUCKET_H_

#include <atomic>

#include "client/credentials.h"
#include "formats/xml.h"
#include "hosts.h"
#include "objects/bucket.h"
#include "signing.h"
#include "tag_spelling.h"

namespace mortise::s3 {

struct Settings {
  std::string bucket;  // Empty for the list of buckets.
  HostChoice host;     // With the region that is tried first.
  bool accelerated = false;
  std::optional<objects::Url> endpoint;  // None for AWS.
  bool virtual_host = false;
  bool requester_pays = false;
  bool real_directories = false;
  bool md5 = false;  // As the checksum of uploads, in place of SHA-256.
  objects::Fields customer_key;  // Headers, each without "x-amz-".
};

// What comes before the name of metadata in the name of its header.
inline constexpr std::string_view kMetadata = "x-amz-meta-";

// The headers of native attributes.
inline constexpr std::string_view kStorageClass = "x-amz-storage-class";
inline constexpr std::string_view kEncryption = "x-amz-server-side-encryption";
inline constexpr std::string_view kKmsKey =
    "x-amz-server-side-encryption-aws-kms-key-id";
inline constexpr std::string_view kExpires = "expires";
inline constexpr std::string_view kRedirect = "x-amz-website-redirect-location";
// An object's tags, as a query. Until they are fetched there is only a count.
inline constexpr std::string_view kTags = "x-amz-tagging";
inline constexpr std::string_view kTagCount = "x-amz-tagging-count";

// The rules of S3, for an instance whose options give these headers.
objects::AttributeRules AttributeRulesOfS3(objects::Fields from_options);

// The pair of metadata that holds an MD5 in base64 where the ETag is not one.
inline constexpr std::string_view kMd5Pair = "md5chksum";

// Among an object's attributes if it is encrypted with a customer's key.
inline constexpr std::string_view kCustomerAlgorithm =
    "x-amz-server-side-encryption-customer-algorithm";

// How a server keeps its objects, as far as its replies have shown. A tree has
// real directories, and needs the TreeGuard.
enum class Layout { kUnknown, kFlat, kTree };

class S3Bucket : public cloud::FullBucket {
 public:
  S3Bucket(std::unique_ptr<objects::Client> client, objects::Traits traits,
           Settings settings, std::vector<cloud::CredentialSource> sources)
      : FullBucket(std::move(client), std::move(traits), "versionId"),
        settings_(std::move(settings)),
        credentials_(std::move(sources)),
        layout_(settings_.real_directories ? Layout::kTree
                : settings_.endpoint       ? Layout::kUnknown
                                           : Layout::kFlat),
        md5_use_(settings_.md5        ? Md5Use::kRequired
                 : settings_.endpoint ? Md5Use::kPrudent
                                      : Md5Use::kNeedless),
        region_(settings_.host.region) {}

  Layout layout() const { return layout_; }

  std::string name() const override { return settings_.bucket; }

  // In service.cc.
  std::string ServiceName() const override;
  absl::StatusOr<std::string> SignUrl(const Context& context,
                                      std::string_view key,
                                      const SignOptions& options) override;
  absl::Status Authorize(const Context& context,
                         objects::Request& request) override;
  absl::Status Check(const objects::Request& request,
                     const objects::Reply& reply) override;

  // In bucket.cc.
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
  absl::Status FetchTags(const Context& context,
                         const objects::ObjectRef& object,
                         objects::StoredAttributes& attributes) override;
  absl::StatusOr<objects::Fields::value_type> EncodeMetadata(
      const std::string& name, const std::string& value) const override;
  std::string DecodeMetadata(const std::string& value) const override;

  // In upload.cc.
  absl::Status Update(const Context& context, const objects::ObjectInfo& object,
                      const objects::Target& target) override;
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

  // In buckets.cc.
  absl::Status MakeBucket(const Context& context) override;
  absl::Status RemoveBucket(const Context& context) override;

 protected:
  // Whether the server would copy the bytes of this object faithfully. If not,
  // they pass through the client.
  virtual absl::StatusOr<bool> CopiesFaithfully(const Context&,
                                                std::string_view /*key*/,
                                                const objects::ObjectInfo&) {
    return true;
  }
  // Whether one request can make this copy. If not, it is made in parts.
  virtual bool CanCopyAtOnce(const objects::ObjectInfo& source,
                             const objects::Target& target) const;

 private:
  class Multipart;

  // Whether a file's bytes go up with Content-MD5. It is prudent for as long as
  // the server is not known to verify the signed SHA-256; SeaweedFS does not.
  enum class Md5Use { kNeedless, kPrudent, kRequired };
  // Whether the bucket is to be asked for its region, by a HeadBucket.
  enum class RegionQuestion { kNotAsked, kDue, kAnswered };

  // Its path is within the bucket until it is authorised.
  static objects::Request For(std::string_view method, std::string_view key,
                              objects::Fields query = {});
  void AddCustomerKey(objects::Request& request,
                      std::string_view prefix = "x-amz-") const;
  absl::Status SetContent(objects::Request& request, objects::Body body) const;
  static absl::Status AddMd5(objects::Request& request);
  // If the attributes only count tags, they are those of `tagged_key`.
  absl::Status AddAttributes(const Context& context, objects::Request& request,
                             objects::StoredAttributes attributes,
                             std::string_view tagged_key);
  void AddStorage(objects::Request& request,
                  const objects::StoredAttributes& attributes) const;
  // `has_key` says whether the source is encrypted with the customer's key.
  void AddCopySource(objects::Request& request, std::string_view key,
                     const objects::ObjectInfo& source, bool has_key) const;
  absl::StatusOr<std::unique_ptr<Multipart>> Begin(
      const Context& context, const objects::Target& target,
      std::string_view tagged_key, uint64_t size_hint);
  absl::Status PublishTarget(const Context& context, objects::Request request,
                             const objects::Target& target, Parse parse);
  absl::Status CheckVersion(const Context& context, std::string_view key,
                            std::string_view version);
  objects::Call ListBuckets(const objects::ListQuery& query,
                            objects::Page& page);
  absl::StatusOr<std::string> CopyAtOnce(const Context& context,
                                         std::string_view from,
                                         const objects::ObjectInfo& source,
                                         const objects::Target& target);
  absl::StatusOr<std::string> CopyInParts(const Context& context,
                                          std::string_view from,
                                          const objects::ObjectInfo& source,
                                          const objects::Target& target);
  // Gives reason NOT_EMPTY if the bucket has any object or old version.
  absl::Status CheckEmpty(const Context& context);
  bool writes_conditionally() const {
    return traits().capabilities & MORTISE_FS_IF_VERSION;
  }
  std::string region();
  absl::Status RespellTag(const Context& context, objects::Request& request);
  absl::Status Address(objects::Request& request);
  absl::Status Sign(const Context& context, objects::Request& request);
  absl::Status AskForRegion(const Context& context);
  void LearnServer(const objects::Reply& reply);
  bool LearnToSendMd5(const objects::Request& request,
                      const absl::Status& error);
  bool LearnRegion(const objects::Request& request, const objects::Reply& reply,
                   const absl::Status& error);
  bool LearnTime(const objects::Request& request, const objects::Reply& reply);

  const Settings settings_;
  cloud::CredentialCache credentials_;
  Signer signer_{"s3"};
  std::atomic<int64_t> clock_offset_ns_ = 0;
  std::atomic<Layout> layout_;
  std::atomic<bool> is_minio_ = false;
  std::atomic<Md5Use> md5_use_;
  std::atomic<RegionQuestion> region_question_ = RegionQuestion::kNotAsked;
  std::atomic<bool> has_signed_url_ = false;
  TagSpelling tag_spelling_;
  ForkSafeMutex mutex_;
  std::string region_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::s3

#endif  // MORTISE_PLUGINS_S3_BUCKET_H_
