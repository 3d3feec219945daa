#include "relay/forwarder.h"

#include <algorithm>
#include <system_error>

namespace mortise::conformance {
namespace {

// How long poll waits while something other than a socket may become due.
constexpr int kNapMilliseconds = 10;

}  // namespace

Forwarder::Forwarder(uint16_t port, const SocketAddress& server)
    : port_(port), server_(server) {
  Listen(SOMAXCONN);
}

void Forwarder::Listen(int backlog) {
  listener_ = Descriptor();
  absl::StatusOr<Descriptor> bound = BindOnLoopback(port_);
  if (!bound.ok() || listen(bound->get(), backlog) < 0) {
    throw std::system_error(errno, std::generic_category(), "listen");
  }
  listener_ = *std::move(bound);
}

void Forwarder::RunUntilReadable(const Descriptor& control) {
  std::vector<pollfd> watched;
  do {
    const bool resting = Context::Clock::now() < accept_after_;
    const bool accepting = plugs_.empty() && !resting;
    watched = {{control.get(), POLLIN, 0},
               {accepting ? listener_.get() : -1, POLLIN, 0}};
    bool naps = resting;
    for (const Link& link : links_) {
      for (const pollfd& socket : link.Wanted()) watched.push_back(socket);
      naps |= link.awaits_time();
    }
    poll(watched.data(), watched.size(), naps ? kNapMilliseconds : -1);

    const pollfd* ready = watched.data() + 2;
    for (Link& link : links_) {
      if ((ready++)->revents) Move(link, Direction::kRequest);
      if ((ready++)->revents) Move(link, Direction::kReply);
    }
    if (watched[1].revents) AcceptAll();
    PumpAll();
  } while (!watched[0].revents);
}

void Forwarder::PumpAll() {
  for (Link& link : links_) link.Pump();
  links_.remove_if([](const Link& link) { return link.finished(); });
}

void Forwarder::AcceptAll() {
  while (listener_ && plugs_.empty()) {
    Descriptor accepted = AcceptConnection(listener_);
    if (!accepted) {
      // Out of descriptors, the listener stays readable until a link ends.
      if (errno == EMFILE || errno == ENFILE) {
        accept_after_ =
            Context::Clock::now() + std::chrono::milliseconds(kNapMilliseconds);
      }
      return;
    }
    Link& link = links_.emplace_back(std::move(accepted), server_);
    if (newcomers_ == Newcomers::kStalled) link.Suffer(Harm::kStall);
    if (newcomers_ != Newcomers::kHarmed) continue;
    if (fault_.harm == Harm::kReset || fault_.harm == Harm::kClose) {
      link.Doom(fault_.harm, fault_.point.direction);
    } else {
      link.Suffer(fault_.harm);
    }
  }
}

void Forwarder::Move(Link& link, Direction direction) {
  const std::string_view bytes = link.Receive(direction, buffer_);
  if (bytes.empty()) return;
  const std::optional<size_t> before = Count(direction, bytes.size());
  link.Pass(direction, bytes.substr(0, before.value_or(bytes.size())));
  if (!before) return;
  if (fault_.harm == Harm::kStall) link.Hold(direction, bytes.substr(*before));
  Strike();
}

std::optional<size_t> Forwarder::Count(Direction direction, size_t size) {
  bytes_ += size;
  latest_ = direction;
  if (!counting_) return std::nullopt;
  const bool new_turn = turns_.empty() || turns_.back().direction != direction;
  if (new_turn) turns_.push_back({direction, 0});
  turns_.back().bytes += size;

  const Point& point = fault_.point;
  if (fault_.harm == Harm::kNone || direction != point.direction) {
    return std::nullopt;
  }
  if (new_turn && offset_ >= point.earliest) {
    target_ = std::min(target_, offset_ + point.into);
  }
  const uint64_t start = std::exchange(offset_, offset_ + size);
  return offset_ > target_ ? std::optional(target_ - start) : std::nullopt;
}

void Forwarder::Strike() {
  counting_ = false;
  struck_ = true;
  newcomers_ = fault_.newcomers;
  // The port changes first, since a plugin may connect again at once.
  if (newcomers_ == Newcomers::kRefused) listener_ = Descriptor();
  if (newcomers_ == Newcomers::kUnanswered) {
    Listen(0);
    for (int i = 0; i < 2; ++i) {
      plugs_.push_back(StartConnecting(SocketAddress::OnLoopback(port_))
                           .value_or(Descriptor()));
    }
  }
  for (Link& link : links_) link.Suffer(fault_.harm);
}

void Forwarder::Arm(const Fault& fault) {
  fault_ = fault;
  counting_ = true;
  struck_ = false;
  turns_.clear();
  offset_ = 0;
  target_ = fault.point.latest;
  if (fault.at_once) Strike();
  PumpAll();
}

void Forwarder::Heal() {
  counting_ = false;
  newcomers_ = Newcomers::kServed;
  if (!listener_ || !plugs_.empty()) {
    plugs_.clear();
    Listen(SOMAXCONN);
  }
  for (Link& link : links_) link.Heal();
  PumpAll();
}

Tally Forwarder::tally() const {
  return {struck_, turns_.size(), bytes_,
          std::ranges::count_if(links_, &Link::held_by_plugin), latest_};
}

}  // namespace mortise::conformance
