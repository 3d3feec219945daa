// Requests that are repeated until they have an answer.

#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_CALL_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_CALL_H_

#include <deque>
#include <functional>
#include <memory>

#include "client/client.h"

namespace mortise::cloud {

// What a Call may conclude besides success and failure: that it should go again
// at once, since the cause has been mended, or since a part has been done.
absl::Status Again(const absl::Status& cause);
absl::Status Progress();
// Likewise, to follow a redirect. It is for the service to limit their number.
absl::Status Redirected();
// Whether a status is one of those three.
bool GoesAgain(const absl::Status& status);

// Whether a failed request may have changed the store all the same.
bool InDoubt(const absl::Status& status);

// A request and its retries. An attempt runs in the background, but is judged,
// and the next one made, by the thread that calls Poll or Wait. So credentials,
// signing and parsing may block, and may use the caller's context. One thread
// at a time. Destroying it abandons the request.
class Call {
 public:
  // Makes the request for an attempt.
  using Prepare = std::function<absl::StatusOr<Request>(const Context&)>;
  // Judges an attempt. UNAVAILABLE is repeated after a back-off.
  using Conclude = std::function<absl::Status(const Request&, Reply&)>;

  Call(Client& client, Prepare prepare, Conclude conclude)
      : client_(&client),
        prepare_(std::move(prepare)),
        conclude_(std::move(conclude)),
        backoff_(client.NewBackoff()) {}
  // One that has ended so.
  explicit Call(absl::Status result)
      : backoff_({}, 0), result_(std::move(result)) {}

  // Starts it or moves it on, without waiting. Gives whether it has ended.
  bool Poll(const Context& context) { return Run(context, {}); }
  // Likewise, but waits for a moment.
  bool WaitBriefly(const Context& context);
  absl::Status Wait(const Context& context);

  // After success of a request that streams.
  std::unique_ptr<Attempt> TakeStream() { return std::move(attempt_); }

 private:
  bool Run(const Context& context, Context::Clock::time_point limit);
  void Judge(const Context& context, Reply reply);
  absl::Status Doubted(const absl::Status& status) const;

  Client* client_ = nullptr;
  Prepare prepare_;
  Conclude conclude_;
  Backoff backoff_;
  std::unique_ptr<Attempt> attempt_;
  Context::Clock::time_point next_attempt_;
  int failures_ = 0;
  int hurried_ = 0;  // Times that it has gone again at once, to no avail.
  bool in_doubt_ = false;
  std::optional<absl::Status> result_;
};

// Calls that run together, of which any failure is the failure of all.
class Calls {
 public:
  size_t size() const { return calls_.size(); }

  // Starts it, once fewer than `most` are running.
  absl::Status Add(const Context& context, Call call, size_t most = 64);
  // Moves them all on, and forgets those that have succeeded.
  absl::Status Poll(const Context& context);
  absl::Status WaitForFewerThan(const Context& context, size_t count);
  absl::Status Wait(const Context& context) {
    return WaitForFewerThan(context, 1);
  }

 private:
  std::deque<std::optional<Call>> calls_;
};

// A web service: how its requests are authorised, and how it says no.
// Thread-safe.
class Service {
 public:
  using Parse = std::function<absl::Status(Reply&)>;

  explicit Service(Client& client) : client_(client) {}
  virtual ~Service() = default;

  Client& client() const { return client_; }

  // Completes a request, for each attempt anew.
  virtual absl::Status Authorize(const Context&, Request&) {
    return absl::OkStatus();
  }
  // OK if a reply with a status is what was asked for. It may be Again.
  virtual absl::Status Check(const Request& request, const Reply& reply);

  // `parse` gets a reply that is whole and has passed Check.
  Call Start(Request request, Parse parse = {});
  absl::StatusOr<Reply> Fetch(const Context& context, Request request);

  // The failure of the exchange, or what Check says.
  absl::Status Verdict(const Request& request, const Reply& reply);

 private:
  Client& client_;
};

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_CALL_H_
