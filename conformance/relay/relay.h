// A TCP relay on 127.0.0.1 that forwards to one server, and breaks connections
// when it is told to. It runs in a process of its own, so that its sockets are
// neither counted as a plugin's nor inherited by a plugin's children.

#ifndef MORTISE_CONFORMANCE_RELAY_RELAY_H_
#define MORTISE_CONFORMANCE_RELAY_RELAY_H_

#include <sys/types.h>

#include <vector>

#include "base/mutex.h"
#include "relay/fault.h"
#include "relay/sockets.h"

namespace mortise::conformance {

// Thread-safe. Each method returns once the relay has acted. Failures of the
// system are thrown as std::system_error.
class Relay {
 public:
  // Forks, so the process must have one thread. The relay ends with this
  // object, or with that thread.
  explicit Relay(const SocketAddress& server);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  uint16_t port() const { return PortOf(reservation_); }
  pid_t pid() const { return pid_; }

  // Starts to count turns afresh, and has the fault strike at its point.
  void Arm(const Fault& fault);
  // Lifts the fault, or calls it off if it has not struck.
  void Heal();

  Tally Look();
  // Those from arming until the fault struck or was lifted.
  std::vector<Turn> Turns();

 private:
  enum class Order { kArm, kHeal, kLook, kGiveTurns };
  struct Message {
    Order order;
    Fault fault{};
  };

  [[noreturn]] static void Serve(uint16_t port, const SocketAddress& server,
                                 const Descriptor& control) noexcept;
  Tally Ask(const Message& message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Keeps the port from other programs while the relay refuses connections.
  Descriptor reservation_;
  pid_t pid_ = 0;
  Mutex mutex_;
  Descriptor control_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RELAY_RELAY_H_
