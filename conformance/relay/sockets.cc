#include "relay/sockets.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <cstring>

#include "absl/cleanup/cleanup.h"

namespace mortise::conformance {
namespace {

constexpr std::chrono::seconds kConnectPatience(10);
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

template <typename Value>
void SetSocketOption(const Descriptor& socket, int level, int name,
                     Value value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

absl::Status TryConnecting(const SocketAddress& address) {
  MORTISE_ASSIGN_OR_RETURN(const Descriptor socket, StartConnecting(address));
  if (!WaitFor(Context().WithTimeout(kConnectPatience), socket.get(), POLLOUT)
           .ok()) {
    return ErrorForErrno(ETIMEDOUT);
  }
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error ? ErrorForErrno(error) : absl::OkStatus();
}

}  // namespace

SocketAddress SocketAddress::OnLoopback(uint16_t port) {
  sockaddr_in loopback{};
  loopback.sin_family = AF_INET;
  loopback.sin_port = htons(port);
  loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  SocketAddress address{.size = sizeof loopback};
  std::memcpy(&address.storage, &loopback, sizeof loopback);
  return address;
}

absl::StatusOr<SocketAddress> FindServer(const std::string& host,
                                         uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  hints.ai_flags = AI_NUMERICSERV;
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(host.c_str(), Cat(port).c_str(), &hints, &found)) {
    return Error(MORTISE_UNAVAILABLE, gai_strerror(error));
  }
  const absl::Cleanup free_list = [&] { freeaddrinfo(found); };
  absl::Status first_failure;
  for (const addrinfo* each = found; each; each = each->ai_next) {
    SocketAddress address{.size = each->ai_addrlen};
    std::memcpy(&address.storage, each->ai_addr, each->ai_addrlen);
    const absl::Status connected = TryConnecting(address);
    if (connected.ok()) return address;
    first_failure.Update(connected);
  }
  return first_failure;
}

absl::StatusOr<Descriptor> StartConnecting(const SocketAddress& address) {
  MORTISE_ASSIGN_OR_RETURN(
      Descriptor made,
      Descriptor::Check(
          socket(address.storage.ss_family, SOCK_STREAM | kSocketFlags, 0)));
  SetSocketOption(made, IPPROTO_TCP, TCP_NODELAY, 1);
  if (connect(made.get(), address.get(), address.size) < 0 &&
      errno != EINPROGRESS) {
    return ErrorForErrno(errno);
  }
  return made;
}

absl::StatusOr<Descriptor> BindOnLoopback(uint16_t port) {
  MORTISE_ASSIGN_OR_RETURN(
      Descriptor made,
      Descriptor::Check(socket(AF_INET, SOCK_STREAM | kSocketFlags, 0)));
  SetSocketOption(made, SOL_SOCKET, SO_REUSEADDR, 1);
  // The kernel would grow this to megabytes, and then a plugin's send would not
  // block during a stall.
  SetSocketOption(made, SOL_SOCKET, SO_RCVBUF, 256 << 10);
  const SocketAddress address = SocketAddress::OnLoopback(port);
  MORTISE_RETURN_IF_ERROR(
      CheckErrno(bind(made.get(), address.get(), address.size)));
  return made;
}

uint16_t PortOf(const Descriptor& bound) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(bound.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

Descriptor AcceptConnection(const Descriptor& listener) {
  Descriptor accepted(accept4(listener.get(), nullptr, nullptr, kSocketFlags));
  if (accepted) SetSocketOption(accepted, IPPROTO_TCP, TCP_NODELAY, 1);
  return accepted;
}

void ResetConnection(Descriptor& socket) {
  if (socket) SetSocketOption(socket, SOL_SOCKET, SO_LINGER, linger{1, 0});
  socket = Descriptor();
}

}  // namespace mortise::conformance
