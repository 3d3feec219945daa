#ifndef MORTISE_PLUGINS_SFTP_SESSION_H_
#define MORTISE_PLUGINS_SFTP_SESSION_H_

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "mortise/sdk/connection_pool.h"
#include "protocol.h"
#include "ssh/channel.h"

namespace mortise::sftp {

// One SFTP connection. Any number of requests, from any threads, may be on
// their way at once, and a caller may give up waiting for one. A thread of its
// own moves the bytes, and so also answers a server that checks on idle
// clients. Thread-safe.
class Session final : public MultiplexedConnection {
 public:
  // Where the reply to one request arrives. The session's mutex guards it.
  struct Mailbox {
    Type type{};
    std::optional<Fields> reply;
    bool abandoned = false;
  };
  using Ticket = std::shared_ptr<Mailbox>;

  // A server that owes a reply and is silent for `stall_timeout` is given up.
  static absl::StatusOr<std::unique_ptr<Session>> Connect(
      const Context& context, const Settings& settings,
      std::chrono::milliseconds stall_timeout);
  ~Session() override;

  bool Has(std::string_view extension) const {
    return extensions_.contains(extension);
  }

  // Queues a request, and does not wait.
  Ticket Send(const Request& request);

  // Gives the fields of the reply, or the error that came in its place.
  absl::StatusOr<Fields> Await(const Context& context, const Ticket& ticket,
                               Type expected);
  absl::Status AwaitStatus(const Context& context, const Ticket& ticket);
  absl::StatusOr<Attrs> AwaitAttrs(const Context& context,
                                   const Ticket& ticket);
  // For a reply that holds one path.
  absl::StatusOr<std::string> AwaitPath(const Context& context,
                                        const Ticket& ticket);

  bool IsOpen() override;
  bool AnswersSince(const Context& context,
                    Context::Clock::time_point moment) override;

 private:
  Session(std::unique_ptr<Channel> channel,
          std::chrono::milliseconds stall_timeout);

  absl::Status Greet(const Context& context);
  absl::Status MoveBytes();
  void Wake();

  // The caller of these holds `mutex_`.
  Ticket Queue(const Request& request);
  absl::Status Deliver(std::string& received);
  void CloseUnwanted(Mailbox& mailbox);
  void Fail(const absl::Status& cause);

  const std::unique_ptr<Channel> channel_;  // Only `mover_` uses it.
  const std::chrono::milliseconds stall_timeout_;
  const Descriptor wake_;
  std::set<std::string, std::less<>> extensions_;  // Constant after Connect.
  std::thread mover_;

  std::mutex mutex_;  // It guards all that follows.
  std::condition_variable changed_;
  std::string outbox_;
  std::map<uint32_t, Ticket> awaited_;  // By the request's id.
  // The first request and its reply have the version, 3, in place of an id.
  uint32_t next_id_ = 3;
  Context::Clock::time_point heard_at_;
  absl::Status failure_;
};

using Pool = ConnectionPool<Session>;

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SESSION_H_
