// The TCP sockets of a relay. None of them blocks.

#ifndef MORTISE_CONFORMANCE_RELAY_SOCKETS_H_
#define MORTISE_CONFORMANCE_RELAY_SOCKETS_H_

#include <sys/socket.h>

#include <cstdint>
#include <string>

#include "base/descriptor.h"

namespace mortise::conformance {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = 0;

  static SocketAddress OnLoopback(uint16_t port);
  const sockaddr* get() const {
    return reinterpret_cast<const sockaddr*>(&storage);
  }
};

// Gives the first address of the host that accepts a connection.
absl::StatusOr<SocketAddress> FindServer(const std::string& host,
                                         uint16_t port);

// Starts to connect. A failure may show only when the socket is used.
absl::StatusOr<Descriptor> StartConnecting(const SocketAddress& address);

// A socket that is bound to a port of 127.0.0.1, or for 0 to a free one. Other
// sockets from this function may share the port while at most one listens.
absl::StatusOr<Descriptor> BindOnLoopback(uint16_t port);
uint16_t PortOf(const Descriptor& bound);

// Gives no descriptor, and sets errno, if no connection can be taken.
Descriptor AcceptConnection(const Descriptor& listener);

// Closes the socket so that its peer gets a reset.
void ResetConnection(Descriptor& socket);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RELAY_SOCKETS_H_
