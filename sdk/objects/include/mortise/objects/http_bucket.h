// An object store that speaks HTTP, through the kit's client. Link
// Mortise::objects, override four methods, and offer the class with OfferOf.
// docs/object-kit.md says what each optional method buys.

#ifndef MORTISE_OBJECTS_HTTP_BUCKET_H_
#define MORTISE_OBJECTS_HTTP_BUCKET_H_

#include <memory>
#include <string>
#include <vector>

#include "mortise/objects/bucket.h"
#include "mortise/objects/http_client.h"
#include "mortise/objects/offer.h"

namespace mortise::objects {

// A bucket that describes its requests and reads their replies. The kit sends
// them, many at once, and repeats them. Override ReadRequest, and Put, List and
// Remove of Bucket. Thread-safe, as an override must be.
class HttpBucket : public Service, public Bucket {
 public:
  // Gives a plugin's `own` options, and then those that Client::Create reads.
  static std::vector<Option> Options(std::vector<Option> own);

  // The client is not null.
  explicit HttpBucket(std::unique_ptr<Client> client, Traits traits = {});

  // Required. Gives the GET of an object's bytes, to which the kit adds the
  // header Range. The server answers that as HTTP says: 206 with Content-Range,
  // 416 if the range starts past the end, and 404 if there is no such object.
  virtual Request ReadRequest(const ObjectRef& object) = 0;

  // Describes the whole object from the headers of the reply to such a request,
  // or to a HEAD. The default takes the size from Content-Range or
  // Content-Length, the time from Last-Modified and the version from ETag.
  virtual absl::StatusOr<ObjectInfo> Describe(const Reply& reply);

  // For Put, Copy and Upload::Complete: sends the request that makes an object
  // appear, marked as one that `publishes`, and waits. Gives the reply's ETag
  // without its quotes, or "".
  absl::StatusOr<std::string> Publish(const Context& context, Request request);

 private:
  const std::unique_ptr<Client> own_client_;
};

// Makes a filesystem that owns the bucket. OfferOf calls this, so it is needed
// only to wrap that filesystem in another. It fails if the traits are wrong.
absl::StatusOr<std::unique_ptr<FileSystem>> NewFileSystem(
    const Config& config, std::unique_ptr<HttpBucket> bucket);

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_HTTP_BUCKET_H_
