// What is behind a Client: sending one attempt at a request.

#ifndef MORTISE_SDK_OBJECTS_HTTP_TRANSPORT_H_
#define MORTISE_SDK_OBJECTS_HTTP_TRANSPORT_H_

#include <memory>
#include <optional>

#include "calls/attempts.h"
#include "http/message.h"

namespace mortise::objects {

class EventLoop;
class Transfer;
struct TransportSettings;

// A request that is under way. Destroying it abandons the request.
class Attempt {
 public:
  Attempt(EventLoop& loop, std::shared_ptr<Transfer> transfer)
      : loop_(loop), transfer_(new auto(std::move(transfer))) {}
  ~Attempt();

  const Request& request() const;
  // Nothing if the reply has not ended, or for a stream begun, by that time.
  std::optional<Reply> WaitUntil(Context::Clock::time_point limit);
  // For a stream. The count is short only at the end.
  absl::StatusOr<size_t> Read(const Context& context, std::span<char> data);

 private:
  EventLoop& loop_;
  std::unique_ptr<std::shared_ptr<Transfer>> transfer_;
  ProcessStamp stamp_;
};

// An instance's part of the plugin's connections. A forked child starts with
// connections of its own. It needs no shutting down. Thread-safe.
class internal::Transport {
 public:
  static absl::StatusOr<std::unique_ptr<Transport>> Create(
      const Config& config, std::string_view ca_file);
  ~Transport();

  absl::StatusOr<std::unique_ptr<Attempt>> Send(Request request);

  Resources& resources() { return *resources_; }

 private:
  struct Link;

  explicit Transport(std::unique_ptr<Resources> resources);

  const std::unique_ptr<Resources> resources_;
  const std::unique_ptr<TransportSettings> settings_;
  PerProcess<Link> link_;
};

inline Resources& ResourcesOf(Client& client) {
  return internal::Access::TransportOf(client).resources();
}

// Gives the open reply of a call of Client::Start that streams, and that has
// succeeded.
std::unique_ptr<Attempt> TakeStream(Call& call);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_HTTP_TRANSPORT_H_
