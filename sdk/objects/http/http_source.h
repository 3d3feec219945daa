#ifndef MORTISE_SDK_OBJECTS_HTTP_HTTP_SOURCE_H_
#define MORTISE_SDK_OBJECTS_HTTP_HTTP_SOURCE_H_

#include "files/download.h"
#include "http/transport.h"

namespace mortise::objects {

// Reads objects by GETs with the header Range, and trusts a reply only as far
// as its headers say which bytes it has. Thread-safe.
class HttpSource : public Source {
 public:
  // The service authorises the requests and checks the replies.
  explicit HttpSource(Service& service)
      : Source(ResourcesOf(service.client())), service_(service) {}

  Call Open(const ObjectRef& object, uint64_t offset, std::vector<Piece> sink,
            Opened opened) override;
  Call Fetch(const RemoteFile& file, uint64_t offset,
             std::vector<Piece> sink) override;

  // These two are as in HttpBucket.
  virtual Request ReadRequest(const ObjectRef& object) = 0;
  virtual absl::StatusOr<ObjectInfo> Describe(const Reply& reply) = 0;

 private:
  absl::Status CheckSameObject(const RemoteFile& file, const Request& request,
                               const Reply& reply);

  Service& service_;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_HTTP_HTTP_SOURCE_H_
