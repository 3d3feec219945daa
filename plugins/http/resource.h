// The requests for one URL: their credentials, and the redirects they follow.

#ifndef MORTISE_PLUGINS_HTTP_RESOURCE_H_
#define MORTISE_PLUGINS_HTTP_RESOURCE_H_

#include <optional>
#include <string>

#include "base/mutex.h"
#include "http/http_source.h"

namespace mortise::http {

struct Site {
  objects::Url url;         // Its origin and login.
  objects::Fields headers;  // Of the user's, and so perhaps secret.
};

// A URL, with the cookies that the redirects on the way to it have set.
struct Destination {
  objects::Url url;
  objects::Cookies cookies{};
};

// Whether a reply has an ETag that promises the same bytes wherever it is seen.
bool HasStrongTag(const objects::Reply& reply);

// What tells a reply's bytes from those of any other version of the file, or ""
// if it has nothing that can be relied on.
std::string VersionOf(const objects::Reply& reply);

// Each call follows redirects for itself, because their target may be good for
// one range or one request only. To save requests, a call for a range first
// tries the place where an earlier one ended, for as long as that works.
// Thread-safe.
class Resource final : public objects::Service, public objects::HttpSource {
 public:
  Resource(objects::Client& client, const Site& site, objects::Url url)
      : Service(client),
        HttpSource(static_cast<Service&>(*this)),
        site_(site),
        first_(std::move(url)) {}

  // The request is for one call. The argument is not used.
  objects::Request ReadRequest(const objects::ObjectRef& object) override;
  absl::StatusOr<objects::ObjectInfo> Describe(
      const objects::Reply& reply) override;
  absl::Status Authorize(const Context& context,
                         objects::Request& request) override;
  absl::Status Check(const objects::Request& request,
                     const objects::Reply& reply) override;

 private:
  absl::Status Follow(const objects::Request& request,
                      const objects::Reply& reply);
  absl::Status Refused(const objects::Request& request,
                       const absl::Status& refusal);

  // What has been learnt of the targets of this URL's redirects.
  enum class Reuse { kUntried, kWorks, kFails };

  const Site& site_;
  const objects::Url first_;

  ForkSafeMutex mutex_;
  std::optional<Destination> shortcut_ ABSL_GUARDED_BY(mutex_);
  Reuse reuse_ ABSL_GUARDED_BY(mutex_) = Reuse::kUntried;
  bool has_answered_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace mortise::http

#endif  // MORTISE_PLUGINS_HTTP_RESOURCE_H_
