// One connection through a relay: a socket to the plugin, one to the server,
// and the bytes that are on their way between them.

#ifndef MORTISE_CONFORMANCE_RELAY_LINK_H_
#define MORTISE_CONFORMANCE_RELAY_LINK_H_

#include <poll.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "relay/fault.h"
#include "relay/sockets.h"

namespace mortise::conformance {

// No method blocks. `server` must outlive the link.
class Link {
 public:
  Link(Descriptor plugin, const SocketAddress& server);

  bool finished() const;
  bool held_by_plugin() const;

  // What to poll for: on the plugin's socket, and on the server's.
  std::array<pollfd, 2> Wanted() const;
  // Whether it has to be pumped soon, even if no socket is ready.
  bool awaits_time() const { return state_ == State::kLate; }

  // Gives bytes that have arrived, in `buffer`. The caller decides what becomes
  // of them.
  std::string_view Receive(Direction direction, std::span<char> buffer);
  void Pass(Direction direction, std::string_view bytes);
  // Keeps bytes that came after the place where a stall began.
  void Hold(Direction direction, std::string_view bytes);
  // Sends what can be sent, and passes on the end of a stream.
  void Pump();

  void Suffer(Harm harm);
  // Has a reset or a close wait for the first byte, or for the first reply.
  void Doom(Harm cut, Direction direction);
  void Heal();

 private:
  enum class State {
    kFlowing,
    kStalled,
    kLate,  // The stall is over, but the reply waits for the next request.
    kDeaf,
    kClosed,  // What either end still sends is thrown away.
  };

  // One direction of the stream.
  struct Flow {
    std::string passed;   // Bytes to send.
    size_t sent = 0;      // How many of those have been.
    std::string held;     // Bytes to send after a stall.
    bool ended = false;   // The sender has closed its side.
    bool closed = false;  // The receiver has been told so.
  };

  Flow& FlowOf(Direction direction);
  const Flow& FlowOf(Direction direction) const;
  bool Reads(Direction direction) const;
  void Send(Direction direction);
  void Release(Direction direction);
  void Reset();

  const SocketAddress& address_;
  Descriptor plugin_;
  Descriptor server_;
  Flow requests_;
  Flow replies_;
  State state_ = State::kFlowing;
  Context::Clock::time_point late_until_;
  Harm doom_ = Harm::kNone;
  Direction doomed_in_ = Direction::kRequest;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RELAY_LINK_H_
