// The requests for one URL: their credentials, and the redirects they follow.

#ifndef MORTISE_PLUGINS_HTTP_RESOURCE_H_
#define MORTISE_PLUGINS_HTTP_RESOURCE_H_

#include <optional>
#include <string>

#include "base/mutex.h"
#include "objects/bucket.h"

namespace mortise::http {

struct Site {
  cloud::Url url;         // Its origin and login.
  cloud::Fields headers;  // Of the user's, and so perhaps secret.
};

// A URL, with the cookies that the redirects on the way to it have set.
struct Destination {
  cloud::Url url;
  cloud::Cookies cookies{};
};

// Whether a reply has an ETag that promises the same bytes wherever it is seen.
bool HasStrongTag(const cloud::Reply& reply);

// What tells a reply's bytes from those of any other version of the file, or ""
// if it has nothing that can be relied on.
std::string VersionOf(const cloud::Reply& reply);

// Each call follows redirects for itself, because their target may be good for
// one range or one request only. To save requests, a call for a range first
// tries the place where an earlier one ended, for as long as that works.
// Thread-safe.
class Resource final : public cloud::Source {
 public:
  Resource(cloud::Client& client, const Site& site, cloud::Url url)
      : Source(client), site_(site), first_(std::move(url)) {}

  // The request is for one call. The key and the version are not used.
  cloud::Request ReadRequest(std::string_view key,
                             std::string_view version) override;
  absl::StatusOr<cloud::ObjectInfo> Describe(
      const cloud::Reply& reply) override;
  absl::Status Authorize(const Context& context,
                         cloud::Request& request) override;
  absl::Status Check(const cloud::Request& request,
                     const cloud::Reply& reply) override;

 private:
  absl::Status Follow(const cloud::Request& request, const cloud::Reply& reply);
  absl::Status Refused(const cloud::Request& request,
                       const absl::Status& refusal);

  // What has been learnt of the targets of this URL's redirects.
  enum class Reuse { kUntried, kWorks, kFails };

  const Site& site_;
  const cloud::Url first_;

  ForkSafeMutex mutex_;
  std::optional<Destination> shortcut_ ABSL_GUARDED_BY(mutex_);
  Reuse reuse_ ABSL_GUARDED_BY(mutex_) = Reuse::kUntried;
  bool has_answered_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace mortise::http

#endif  // MORTISE_PLUGINS_HTTP_RESOURCE_H_
