#include "relay/link.h"

namespace mortise::conformance {
namespace {

// A reply that was stalled arrives just after the plugin's next request, which
// is when it is most easily taken for the answer to that. A plugin may also
// wait for it first, so it arrives after this long in any case.
constexpr std::chrono::milliseconds kLongestLateness(100);

bool WouldBlock() { return errno == EAGAIN || errno == EINTR; }

bool HasHungUp(const Descriptor& socket) {
  pollfd asked{socket.get(), POLLRDHUP, 0};
  return poll(&asked, 1, 0) > 0;
}

}  // namespace

Link::Link(Descriptor plugin, const SocketAddress& server)
    : address_(server), plugin_(std::move(plugin)) {}

Link::Flow& Link::FlowOf(Direction direction) {
  return direction == Direction::kRequest ? requests_ : replies_;
}

const Link::Flow& Link::FlowOf(Direction direction) const {
  return direction == Direction::kRequest ? requests_ : replies_;
}

bool Link::finished() const {
  if (!plugin_) return true;
  if (state_ == State::kClosed) return requests_.ended && requests_.closed;
  return requests_.closed && replies_.closed;
}

bool Link::held_by_plugin() const { return plugin_ && !HasHungUp(plugin_); }

// Nothing more is read until the last bytes have been sent on, so that a slow
// receiver slows the sender.
bool Link::Reads(Direction direction) const {
  const Flow& flow = FlowOf(direction);
  if (!plugin_ || flow.ended || !flow.passed.empty()) return false;
  if (state_ == State::kStalled) return false;
  return direction == Direction::kRequest ||
         (server_ && state_ != State::kLate);
}

std::array<pollfd, 2> Link::Wanted() const {
  const auto wanted = [&](const Descriptor& socket, Direction from,
                          const Flow& to) {
    const int events =
        (Reads(from) ? POLLIN : 0) | (to.passed.empty() ? 0 : POLLOUT);
    // poll would report a hang-up again and again, though nothing is asked.
    return pollfd{events ? socket.get() : -1, static_cast<int16_t>(events), 0};
  };
  return {wanted(plugin_, Direction::kRequest, replies_),
          wanted(server_, Direction::kReply, requests_)};
}

std::string_view Link::Receive(Direction direction, std::span<char> buffer) {
  if (!Reads(direction)) return {};
  const bool reply = direction == Direction::kReply;
  const ssize_t count =
      recv((reply ? server_ : plugin_).get(), buffer.data(), buffer.size(), 0);
  if (count < 0 && WouldBlock()) return {};
  if (count < 0 && !(reply && state_ != State::kFlowing)) {
    Reset();
    return {};
  }
  if (count <= 0) {
    FlowOf(direction).ended = true;
    return {};
  }
  if (doom_ != Harm::kNone && (reply || doomed_in_ == Direction::kRequest)) {
    Suffer(std::exchange(doom_, Harm::kNone));
    return {};
  }
  if (state_ == State::kClosed || (reply && state_ == State::kDeaf)) return {};
  if (state_ == State::kLate) late_until_ = {};
  return {buffer.data(), static_cast<size_t>(count)};
}

void Link::Pass(Direction direction, std::string_view bytes) {
  FlowOf(direction).passed += bytes;
}

void Link::Hold(Direction direction, std::string_view bytes) {
  FlowOf(direction).held += bytes;
}

void Link::Release(Direction direction) {
  Pass(direction, std::exchange(FlowOf(direction).held, {}));
}

void Link::Pump() {
  if (state_ == State::kLate && Context::Clock::now() >= late_until_) {
    state_ = State::kFlowing;
    Release(Direction::kReply);
  }
  if (plugin_ && !server_ && state_ != State::kStalled &&
      state_ != State::kClosed) {
    absl::StatusOr<Descriptor> server = StartConnecting(address_);
    if (!server.ok()) return Reset();
    server_ = *std::move(server);
  }
  Send(Direction::kRequest);
  Send(Direction::kReply);
}

void Link::Send(Direction direction) {
  if (!plugin_) return;
  const bool reply = direction == Direction::kReply;
  const Descriptor& socket = reply ? plugin_ : server_;
  Flow& flow = FlowOf(direction);
  if (!flow.passed.empty()) {
    const ssize_t count = send(socket.get(), &flow.passed[flow.sent],
                               flow.passed.size() - flow.sent, MSG_NOSIGNAL);
    if (count < 0 && WouldBlock()) return;
    // A server may answer and close before it has read all of a request. The
    // plugin is to get that answer, and reading it then finds the connection's
    // end.
    if (count < 0 && reply) return Reset();
    flow.sent = count < 0 ? flow.passed.size() : flow.sent + count;
    if (flow.sent < flow.passed.size()) return;
    flow.passed.clear();
    flow.sent = 0;
  }
  const bool silent =
      state_ == State::kStalled || (reply && state_ != State::kFlowing);
  if (!flow.closed && (state_ == State::kClosed || (flow.ended && !silent))) {
    shutdown(socket.get(), SHUT_WR);
    flow.closed = true;
  }
}

void Link::Suffer(Harm harm) {
  if (state_ == State::kClosed && harm != Harm::kReset) return;
  switch (harm) {
    case Harm::kNone:
      return;
    case Harm::kReset:
      Send(Direction::kRequest);
      Send(Direction::kReply);
      return Reset();
    case Harm::kClose:
      state_ = State::kClosed;
      return;
    case Harm::kStall:
      state_ = State::kStalled;
      return;
    case Harm::kLoseReplies:
      state_ = State::kDeaf;
      return;
  }
}

void Link::Doom(Harm cut, Direction direction) {
  doom_ = cut;
  doomed_in_ = direction;
}

void Link::Heal() {
  doom_ = Harm::kNone;
  if (state_ == State::kDeaf) return Reset();
  if (state_ != State::kStalled) return;
  // A request that the plugin has given up must not change the store while the
  // case is looking at it, or after its folder has been removed.
  if (!held_by_plugin()) return Reset();
  state_ = server_ ? State::kLate : State::kFlowing;
  late_until_ = Context::Clock::now() + kLongestLateness;
  Release(Direction::kRequest);
}

void Link::Reset() {
  ResetConnection(plugin_);
  ResetConnection(server_);
}

}  // namespace mortise::conformance
