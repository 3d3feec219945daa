// Finding credentials, and keeping them fresh.

#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_CREDENTIALS_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_CREDENTIALS_H_

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/lock.h"
#include "client/replies.h"

namespace mortise::cloud {

// A place where credentials may be.
struct CredentialSource {
  std::string name;
  // NOT_FOUND means that the place is not set up, and the next is tried. Any
  // other failure is final, so that nobody acts under another identity than was
  // meant. Credentials with no values are anonymous.
  std::function<absl::StatusOr<Credentials>(const Context&)> fetch;
  // A metadata server takes a second to prove absent, so it is asked only for a
  // write, or once an anonymous request has been refused.
  bool last_resort = false;
};

// The credentials of the first source that has any. They are refreshed ahead of
// their expiry by one thread, while the others go on with the old. Thread-safe.
class CredentialCache {
 public:
  using Shared = std::shared_ptr<const Credentials>;

  // `now` is the wall clock, in nanoseconds.
  explicit CredentialCache(std::vector<CredentialSource> sources,
                           std::function<int64_t()> now = NowNs)
      : sources_(std::move(sources)), now_(std::move(now)) {}

  absl::StatusOr<Shared> Get(const Context& context, bool for_writing);

  // For a refusal of a request that was sent with `used`. Gives Again if others
  // may be had: they were anonymous, or are said to have `lapsed`. If not, adds
  // where they came from, or where they were looked for.
  absl::Status Refused(const absl::Status& refusal, const Shared& used,
                       bool lapsed);

 private:
  struct State {
    Shared current;
    const CredentialSource* source = nullptr;  // Null if none had any.
    std::string tried;
    bool tried_all = false;
    int64_t fetched_ns = 0;
    int64_t refresh_ns = 0;
    bool rejected = false;  // The store has said that they have lapsed.
    bool renewed = false;   // These have taken the place of such ones.
    // The last failure, so that waiting threads do not each repeat it.
    mortise_code failure_code = MORTISE_OK;
    std::string failure;
  };

  State Snapshot();
  // Gives whether this thread is now the one that refreshes.
  bool TakeTurn();
  void EndTurn();
  bool Usable(const State& state) const;
  absl::Status Refresh(const Context& context, State& state);

  const std::vector<CredentialSource> sources_;
  const std::function<int64_t()> now_;
  std::atomic<bool> insist_ = false;  // On trying the last resort.
  ForkSafeMutex mutex_;
  State state_ ABSL_GUARDED_BY(mutex_);
  // Set while a thread is refreshing. A forked child does not have that thread.
  std::optional<ProcessStamp> refresher_ ABSL_GUARDED_BY(mutex_);
};

CredentialSource Fixed(std::string name, Credentials credentials);

// The host's callback. `check` refuses values that the store cannot use.
CredentialSource HostCallback(
    const Config& config,
    std::function<absl::Status(const Credentials&)> check);

// NOT_FOUND, for a source to give.
absl::Status NotSet(std::string_view what = "not set");

using objects::ValueOf;  // Or else the next would hide it.
// A value by name, or "".
std::string_view ValueOf(const Credentials& credentials, const char* name);

// Whether a URL has an IP address in place of the name of a host.
bool HasAddress(const objects::Url& url);

// A request for `url`.
objects::Request RequestTo(std::string_view method, const objects::Url& url);
// Makes it a POST of a form. The `secrets` among its fields reach no message.
void SetForm(objects::Request& request, const objects::Fields& form,
             std::initializer_list<std::string_view> secrets);

// Sends a request to a service that answers in JSON, and explains its refusals
// as OAuth 2.0 does. A refusal is UNAUTHENTICATED.
absl::StatusOr<Json> FetchJson(const Context& context, objects::Client& client,
                               objects::Request request);
// The answer of an OAuth 2.0 token endpoint, as the value "token".
absl::StatusOr<Credentials> FetchBearerToken(const Context& context,
                                             objects::Client& client,
                                             objects::Request request);
// The same, from the body of the answer to a request that was sent at that
// time.
absl::StatusOr<Credentials> BearerTokenIn(const Json& body, int64_t asked_ns);

// For the failure of a request to a metadata server: NOT_FOUND if there is no
// such server, or it has no identity for this machine.
absl::Status MetadataFailure(const absl::Status& status);

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_CREDENTIALS_H_
