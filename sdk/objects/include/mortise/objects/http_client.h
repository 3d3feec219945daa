#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_CLIENT_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_CLIENT_H_

#include <atomic>
#include <memory>
#include <vector>

#include "base/backoff.h"
#include "base/per_process.h"
#include "client/message.h"
#include "mortise/sdk/plugin.h"

namespace mortise::cloud {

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

// What all the handles of an instance share: its part of the plugin's
// connections and memory, and the policy on retries. A forked child starts with
// connections and memory of its own. It needs no shutting down. Thread-safe.
class Client {
 public:
  // The options that Create reads, with a plugin's own before them.
  static std::vector<Option> Options(std::vector<Option> own);

  // `ca_file` is what the store's own settings name, if they do.
  static absl::StatusOr<std::unique_ptr<Client>> Create(
      const Config& config, std::string_view ca_file = "");
  ~Client();

  // It never follows a redirect.
  absl::StatusOr<std::unique_ptr<Attempt>> Send(Request request);

  Budget& budget() { return budget_.Get(memory_, &Budget::OfPlugin()); }
  Backoff NewBackoff() const;
  const Services& services() const { return services_; }
  // Adds to the counter "SCHEME.name".
  void Count(std::string_view name, uint64_t amount = 1) const;

  // Whether any connection has been made. Until then, a failure to connect is
  // more likely a wrong address than a passing fault.
  std::atomic<bool> has_connected = false;

 private:
  struct Link;

  explicit Client(const Config& config);

  Services services_;
  std::string scheme_;
  uint64_t memory_ = 0;
  BackoffPolicy policy_;
  std::unique_ptr<TransportSettings> transport_;
  PerProcess<Budget> budget_;
  PerProcess<Link> link_;
};

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_CLIENT_H_
