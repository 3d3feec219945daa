// The meaning of --relay: where the server is, and which roots and options lead
// to it by way of "{relay}" or "{relay_port}".

#ifndef MORTISE_CONFORMANCE_RELAY_ROUTE_H_
#define MORTISE_CONFORMANCE_RELAY_ROUTE_H_

#include <optional>
#include <string>

#include "check.h"
#include "relay/sockets.h"

namespace mortise::conformance {

class Route {
 public:
  // Gives nothing if no relay is asked for. An error is one of usage.
  static absl::StatusOr<std::optional<Route>> Find(const CheckOptions& options);

  const SocketAddress& server() const { return server_; }

  // The options with the address of the relay on that port filled in.
  CheckOptions Through(uint16_t port) const;

  // The address of a store that the probe has found, by way of that port.
  std::string AddressThrough(const std::string& address, uint16_t port) const;

  // Whether that store's root, or an option that may apply to it, names the
  // relay.
  bool Carries(const std::string& address) const;

 private:
  Route(CheckOptions given, const SocketAddress& server)
      : given_(std::move(given)), server_(server) {}

  // The root that the user gave for a store, or else its address.
  const std::string& RootOf(const std::string& address) const;

  CheckOptions given_;
  SocketAddress server_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RELAY_ROUTE_H_
