// What a relay can do to the connections that pass through it, and what it sees
// of them. It knows no protocol: only how many bytes go which way.

#ifndef MORTISE_CONFORMANCE_RELAY_FAULT_H_
#define MORTISE_CONFORMANCE_RELAY_FAULT_H_

#include <cstdint>

namespace mortise::conformance {

enum class Direction {
  kRequest,  // From the plugin to the server.
  kReply,
};

// The bytes that go one way, on any connection, until some go the other way.
struct Turn {
  Direction direction;
  uint64_t bytes;
};

// What happens to every connection that is open when a fault strikes.
enum class Harm {
  kNone,
  kReset,  // Both ends get a TCP reset.
  kClose,  // Both ends see a clean end of the stream.
  // No byte moves. Once the fault is lifted, those that were held arrive late.
  kStall,
  // Requests arrive and replies vanish. Lifting the fault resets the
  // connection, since a stream cannot go on with a gap in it.
  kLoseReplies,
};

// What happens to the connections that are made until the fault is lifted.
enum class Newcomers {
  kServed,
  // They get the same harm. A cut comes at their first byte, or at that of
  // their first reply if the fault struck in a reply.
  kHarmed,
  kStalled,     // They are accepted, and no byte moves.
  kRefused,     // Nothing listens on the port.
  kUnanswered,  // The attempt to connect gets no answer at all.
};

// A place in the traffic. Offsets count the bytes of one direction since the
// relay was armed. The traffic differs a little from one time to the next, so
// the place is `into` bytes into the first turn that starts at `earliest` or
// later, but at `latest` if that comes first.
struct Point {
  Direction direction = Direction::kRequest;
  uint64_t earliest = 0;
  uint64_t into = 0;
  uint64_t latest = 0;
};

struct Fault {
  Harm harm = Harm::kNone;
  Newcomers newcomers = Newcomers::kServed;
  bool at_once = false;  // It strikes as it is armed, and not at the point.
  Point point{};
};

// What the relay has seen.
struct Tally {
  bool struck = false;      // Since it was armed.
  uint64_t turns = 0;       // From then until the fault struck or was lifted.
  uint64_t bytes = 0;       // In its whole life.
  int64_t connections = 0;  // Those that the plugin has not closed.
  Direction latest = Direction::kReply;  // That of the last byte.
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RELAY_FAULT_H_
