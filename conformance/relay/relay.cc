#include "relay/relay.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <system_error>

#include "relay/forwarder.h"

namespace mortise::conformance {
namespace {

[[noreturn]] void ThrowErrno(const char* what) {
  throw std::system_error(errno, std::generic_category(), what);
}

// Repeats send or recv until all the bytes have moved. Both ends are the same
// program, so structs go as they are.
template <typename Call, typename Byte>
void MoveAll(Call call, const Descriptor& socket, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        call(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count == 0) errno = EPIPE;
    if (count <= 0) ThrowErrno("the relay's process");
    bytes = bytes.subspan(count);
  }
}

template <typename T>
void SendStructs(const Descriptor& socket, const T* items, size_t count = 1) {
  MoveAll(send, socket, std::as_bytes(std::span(items, count)));
}

template <typename T>
void ReceiveStructs(const Descriptor& socket, T* items, size_t count = 1) {
  MoveAll(recv, socket, std::as_writable_bytes(std::span(items, count)));
}

}  // namespace

Relay::Relay(const SocketAddress& server) {
  absl::StatusOr<Descriptor> bound = BindOnLoopback(0);
  if (!bound.ok()) ThrowErrno("a port for the relay");
  reservation_ = *std::move(bound);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
    ThrowErrno("socketpair");
  }
  control_ = Descriptor(ends[0]);
  {
    const Descriptor other_end(ends[1]);
    pid_ = fork();
    if (pid_ < 0) ThrowErrno("fork");
    if (pid_ == 0) {
      control_ = Descriptor();
      Serve(port(), server, other_end);
    }
  }
  Look();  // Once it answers, it is listening.
}

Relay::~Relay() {
  kill(pid_, SIGKILL);
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Relay::Serve(uint16_t port, const SocketAddress& server,
                  const Descriptor& control) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // It needs two descriptors for each connection of every case.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  try {
    Forwarder forwarder(port, server);
    while (true) {
      forwarder.RunUntilReadable(control);
      Message message{};
      ReceiveStructs(control, &message);
      if (message.order == Order::kArm) forwarder.Arm(message.fault);
      if (message.order == Order::kHeal) forwarder.Heal();
      const Tally tally = forwarder.tally();
      SendStructs(control, &tally);
      if (message.order == Order::kGiveTurns) {
        SendStructs(control, forwarder.turns().data(), tally.turns);
      }
    }
  } catch (const std::system_error& error) {
    // A broken pipe means that the relay's owner has ended.
    if (error.code() != std::errc::broken_pipe) {
      std::fprintf(stderr, "mortise check: the relay: %s\n", error.what());
    }
  }
  _exit(1);
}

Tally Relay::Ask(const Message& message) {
  SendStructs(control_, &message);
  Tally tally;
  ReceiveStructs(control_, &tally);
  return tally;
}

void Relay::Arm(const Fault& fault) {
  const MutexLock lock(mutex_);
  Ask({Order::kArm, fault});
}

void Relay::Heal() {
  const MutexLock lock(mutex_);
  Ask({Order::kHeal});
}

Tally Relay::Look() {
  const MutexLock lock(mutex_);
  return Ask({Order::kLook});
}

std::vector<Turn> Relay::Turns() {
  const MutexLock lock(mutex_);
  std::vector<Turn> turns(Ask({Order::kGiveTurns}).turns);
  ReceiveStructs(control_, turns.data(), turns.size());
  return turns;
}

}  // namespace mortise::conformance
