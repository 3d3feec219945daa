#include "mortise/objects/http_bucket.h"

#include "files/object_store.h"
#include "http/http_source.h"

namespace mortise::objects {
namespace {

// The reads of a bucket. It is made before that bucket is whole.
class BucketSource final : public HttpSource {
 public:
  BucketSource(Service& service, HttpBucket* bucket)
      : HttpSource(service), bucket_(bucket) {}

  Request ReadRequest(const ObjectRef& object) override {
    return bucket_->ReadRequest(object);
  }
  absl::StatusOr<ObjectInfo> Describe(const Reply& reply) override {
    return bucket_->Describe(reply);
  }
  std::unique_ptr<Checksum> NewChecksum() override {
    return bucket_->NewChecksum("crc32c");
  }

 private:
  HttpBucket* const bucket_;
};

}  // namespace

HttpBucket::HttpBucket(std::unique_ptr<Client> client, Traits traits)
    : Service(*client),
      Bucket(std::move(traits), std::make_unique<BucketSource>(
                                    static_cast<Service&>(*this), this)),
      own_client_(std::move(client)) {}

absl::StatusOr<ObjectInfo> HttpBucket::Describe(const Reply& reply) {
  MORTISE_ASSIGN_OR_RETURN(const int64_t size, FileSizeOf(reply));
  if (size < 0) return Malformed("it does not give the object's size");
  if (reply["etag"].empty() && Claims(*this, MORTISE_FS_VERSIONS))
    return Malformed("it has no ETag");
  return ObjectInfo{{Kind::kFile, size, ParseHttpTime(reply["last-modified"]),
                     Unquote(reply["etag"])}};
}

absl::StatusOr<std::string> HttpBucket::Publish(const Context& context,
                                                Request request) {
  request.publishes = true;
  MORTISE_ASSIGN_OR_RETURN(const Reply reply,
                           Fetch(context, std::move(request)));
  return Unquote(reply["etag"]);
}

absl::StatusOr<std::unique_ptr<FileSystem>> NewFileSystem(
    const Config&, std::unique_ptr<HttpBucket> bucket) {
  return ObjectStore::Create(std::move(bucket));
}

}  // namespace mortise::objects
