// The work of a relay's process: it accepts connections, moves their bytes to
// and from the server, and strikes them with a fault when that is due.

#ifndef MORTISE_CONFORMANCE_RELAY_FORWARDER_H_
#define MORTISE_CONFORMANCE_RELAY_FORWARDER_H_

#include <list>
#include <optional>
#include <vector>

#include "relay/link.h"

namespace mortise::conformance {

// For one thread. Failures of the system are thrown as std::system_error.
class Forwarder {
 public:
  // Listens on that port of 127.0.0.1.
  Forwarder(uint16_t port, const SocketAddress& server);

  // Forwards until there is something to read on `control`.
  void RunUntilReadable(const Descriptor& control);

  // Starts to count turns afresh, and has the fault strike at its point.
  void Arm(const Fault& fault);
  // Lifts the fault, or calls it off if it has not struck.
  void Heal();

  Tally tally() const;
  const std::vector<Turn>& turns() const { return turns_; }

 private:
  void Listen(int backlog);
  void AcceptAll();
  void Move(Link& link, Direction direction);
  // Counts bytes that have come. If the fault's point lies among them, gives
  // how many come before it.
  std::optional<size_t> Count(Direction direction, size_t size);
  void Strike();
  void PumpAll();

  const uint16_t port_;
  const SocketAddress server_;
  Descriptor listener_;
  // Connections of the relay's own, which fill the listener's queue so that the
  // kernel answers no other.
  std::vector<Descriptor> plugs_;
  Context::Clock::time_point accept_after_;
  std::list<Link> links_;
  std::vector<char> buffer_ = std::vector<char>(256 << 10);

  Fault fault_;
  bool counting_ = false;  // It is armed, and has not struck.
  bool struck_ = false;
  Newcomers newcomers_ = Newcomers::kServed;
  std::vector<Turn> turns_;
  uint64_t offset_ = 0;  // In the direction of the fault's point.
  uint64_t target_ = 0;  // The offset at which the fault strikes.
  uint64_t bytes_ = 0;
  Direction latest_ = Direction::kReply;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RELAY_FORWARDER_H_
