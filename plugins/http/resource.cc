#include "resource.h"

#include "absl/strings/escaping.h"

namespace mortise::objects {

struct Route {
  http::Destination destination;  // Of the present attempt.
  int redirects = 0;              // Since the first URL or the shortcut.
  bool following = false;         // The last reply was a redirect.
  bool took_shortcut = false;
  bool may_take_shortcut = true;  // No attempt has failed since a success.
  int restarts = 0;               // After a refusal, since a success.
};

}  // namespace mortise::objects

namespace mortise::http {
namespace {

using namespace objects;

constexpr int kMostRedirects = 50;  // As in curl.
constexpr int kMostRestarts = 3;
// A file may change twice within the second that its date names. Browsers rely
// on a date once it is a minute old, which also allows for clocks that differ.
constexpr std::chrono::nanoseconds kSettled = std::chrono::minutes(1);

}  // namespace

bool HasStrongTag(const Reply& reply) {
  const std::string tag = Unquote(reply["etag"]);
  return !tag.empty() && !Lower(tag).starts_with("w/");
}

std::string VersionOf(const Reply& reply) {
  if (HasStrongTag(reply)) return Unquote(reply["etag"]);
  // A weak tag says that the bytes may differ, even under the same date.
  if (!Unquote(reply["etag"]).empty()) return "";
  const int64_t modified = ParseHttpTime(reply["last-modified"]);
  const int64_t now = ParseHttpTime(reply["date"]);
  if (modified == 0 || modified > (now ? now : NowNs()) - kSettled.count())
    return "";
  return Cat(reply["last-modified"]);
}

// Servers differ on If-Match, so it is the replies that are compared.
Request Resource::ReadRequest(const ObjectRef&) {
  // One stream serves better than a server that ignores ranges.
  Request request;
  ChangeReception(request) = {.most_skipped = kMiB,
                              .route = std::make_shared<Route>()};
  return request;
}

absl::StatusOr<ObjectInfo> Resource::Describe(const Reply& reply) {
  return ObjectInfo{{Kind::kFile,
                     FileSizeOf(reply).value_or(MORTISE_UNKNOWN_SIZE),
                     ParseHttpTime(reply["last-modified"]), VersionOf(reply)}};
}

absl::Status Resource::Authorize(const Context&, Request& request) {
  Route& route = *ReceptionOf(request).route;
  if (!std::exchange(route.following, false)) {
    const MutexLock lock(mutex_);
    // A link that has lapsed may give a page that says so, which could be taken
    // for the whole file but not for a range of it.
    route.took_shortcut = std::exchange(route.may_take_shortcut, false) &&
                          shortcut_ &&
                          !ValueOf(request.headers, "range").empty();
    route.destination = route.took_shortcut ? *shortcut_ : Destination{first_};
    route.redirects = 0;
  }
  const Url& url = route.destination.url;
  request.origin = url.origin;
  request.path = Cat(url.path, url.query.empty() ? "" : "?", url.query);
  ChangeReception(request).cookies = route.destination.cookies;
  if (url.origin == first_.origin) {
    request.headers.insert(request.headers.end(), site_.headers.begin(),
                           site_.headers.end());
  }
  if (!url.login.empty() && ValueOf(request.headers, "authorization").empty())
    request.Add("authorization", "Basic " + absl::Base64Escape(url.login));
  if (ValueOf(request.headers, "accept-encoding").empty())
    request.Add("accept-encoding", "identity");
  return absl::OkStatus();
}

absl::Status Resource::Check(const Request& request, const Reply& reply) {
  if (Redirects(reply)) return Follow(request, reply);
  const absl::Status status = Service::Check(request, reply);
  if (!status.ok()) return Refused(request, status);
  Route& route = *ReceptionOf(request).route;
  route.may_take_shortcut = true;
  route.restarts = 0;
  const MutexLock lock(mutex_);
  has_answered_ = true;
  if (route.redirects == 0) {
    if (route.took_shortcut) {
      reuse_ = Reuse::kWorks;
    } else {
      shortcut_.reset();
    }
  } else if (reuse_ != Reuse::kFails) {
    shortcut_ = route.destination;
  }
  return status;
}

absl::Status Resource::Follow(const Request& request, const Reply& reply) {
  Route& route = *ReceptionOf(request).route;
  if (++route.redirects > kMostRedirects) {
    return Refused(request,
                   Error(MORTISE_FAILED_PRECONDITION, "it redirects more than ",
                         kMostRedirects, " times"));
  }
  auto next = ParseUrl(reply["location"], request.origin + request.path);
  if (!next.ok())
    return Malformed(Cat("a redirect's Location: ", next.status().message()));
  if (request.origin.starts_with("https:") && !next->secure()) {
    return Error(MORTISE_FAILED_PRECONDITION, "it redirects from https to ",
                 next->origin);
  }
  if (next->login.empty() && next->origin == request.origin)
    next->login = route.destination.url.login;
  route.destination = {*std::move(next), ReceiptOf(reply).cookies};
  route.following = true;
  return Redirected();
}

absl::Status Resource::Refused(const Request& request,
                               const absl::Status& refusal) {
  Route& route = *ReceptionOf(request).route;
  if (!absl::IsUnavailable(refusal) && !absl::IsOutOfRange(refusal)) {
    const MutexLock lock(mutex_);
    if (route.took_shortcut) {
      shortcut_.reset();
      if (reuse_ == Reuse::kUntried) reuse_ = Reuse::kFails;
    }
    // The link has lapsed, and the first URL gives a new one. Even a new link
    // may lapse, since a read ahead goes on only when its reader comes back.
    if (has_answered_ && (route.took_shortcut || route.redirects > 0) &&
        ++route.restarts <= kMostRestarts) {
      return Again(refusal);
    }
  }
  if (request.origin != first_.origin)
    return WithPrefix(refusal, request.origin);
  // So a server treats a directory that has no index.
  const bool no_page =
      absl::IsPermissionDenied(refusal) || absl::IsNotFound(refusal) ||
      absl::IsUnauthenticated(refusal) || absl::IsInvalidArgument(refusal);
  return no_page && request.path == first_.path + "/"
             ? ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY)
             : refusal;
}

}  // namespace mortise::http
