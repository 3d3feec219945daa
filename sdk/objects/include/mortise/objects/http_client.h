// The HTTP client of the kit. It needs the target Mortise::objects.

#ifndef MORTISE_OBJECTS_HTTP_CLIENT_H_
#define MORTISE_OBJECTS_HTTP_CLIENT_H_

#include <functional>
#include <memory>
#include <string_view>

#include "mortise/objects/call.h"
#include "mortise/objects/http_message.h"

namespace mortise::objects {

namespace internal {
class Transport;
}  // namespace internal

// The connections, the memory budget and the policy on retries of one instance.
// It never follows a redirect. A forked child starts with connections and
// memory of its own. Thread-safe.
class Client {
 public:
  // Makes the request for an attempt. A failure ends the call.
  using Prepare = std::function<absl::StatusOr<Request>(const Context&)>;
  // Judges an attempt, whether or not it had a reply. It may also give Again or
  // Progress.
  using Conclude = std::function<absl::Status(const Request&, Reply&)>;

  // Reads the options that HttpBucket::Options declares, and connects to
  // nothing yet. `ca_file` has the certificates to trust, if the store's own
  // settings name some and the option ca_bundle does not.
  static absl::StatusOr<std::unique_ptr<Client>> Create(
      const Config& config, std::string_view ca_file = "");
  ~Client();

  // Makes a call whose attempts differ from each other. Service::Start is
  // simpler for the rest. Both functions run on the thread that waits for the
  // call, so they may block.
  Call Start(Prepare prepare, Conclude conclude);

  // The host's log and counters.
  const Services& services() const;

 private:
  friend struct internal::Access;
  explicit Client(std::unique_ptr<internal::Transport> transport);

  const std::unique_ptr<internal::Transport> transport_;
};

// A web service: how its requests are authorised, and how it says no. As it is,
// it sends no credentials and judges a reply by its status. Thread-safe, as an
// override must be.
class Service {
 public:
  // Takes what it needs from a reply that is whole and has passed Check.
  using Parse = std::function<absl::Status(Reply&)>;

  // The client must outlive the service, and the service its calls.
  explicit Service(Client& client) : client_(client) {}
  virtual ~Service() = default;

  Client& client() const { return client_; }

  // Completes a fresh copy of the request before each attempt, as with a token
  // or a signature. It may block within the context. A failure ends the call.
  virtual absl::Status Authorize(const Context& context, Request& request);
  // Gives OK if a reply is what was asked for, and otherwise its error, or
  // Again. The default is ErrorForReply for any status but 2xx.
  virtual absl::Status Check(const Request& request, const Reply& reply);

  // Makes a call of a request, through Authorize and Check. What `parse` refers
  // to must outlive the call.
  Call Start(Request request, Parse parse = {});
  // Starts a request and waits for its reply, which has passed Check.
  absl::StatusOr<Reply> Fetch(const Context& context, Request request);
  // For a Client::Conclude: gives the failure of the exchange, or if there was
  // none what Check says.
  absl::Status Verdict(const Request& request, const Reply& reply);

 private:
  Client& client_;
};

// Hold one while you call OpenSSL or libcurl yourself, as to sign a request.
// They take locks of their own, so fork() waits until no pass is held, and so
// does OpenSSL's clean-up at exit. Any number of threads may hold one, and
// passes may be nested. Do not take one while you hold a ForkSafeMutex.
class LibraryPass {
 public:
  LibraryPass();
  LibraryPass(const LibraryPass&) = delete;
  LibraryPass& operator=(const LibraryPass&) = delete;
  ~LibraryPass();
};

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_HTTP_CLIENT_H_
