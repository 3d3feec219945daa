#include "ssh/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <thread>

#include "absl/strings/ascii.h"
#include "mortise/sdk/abi.h"

namespace mortise::sftp {
namespace {

absl::StatusOr<Handle<addrinfo>> LookUp(const std::string& host, int port,
                                        int family, int flags) {
  addrinfo wanted{};
  wanted.ai_flags = flags | AI_NUMERICSERV;
  wanted.ai_family = family;
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int code =
      getaddrinfo(host.c_str(), Cat(port).c_str(), &wanted, &found);
  if (code == 0) return Handle<addrinfo>(found, {freeaddrinfo});
  return Error(MORTISE_UNAVAILABLE, "cannot find the host ", Quote(host), ": ",
               gai_strerror(code));
}

// Nothing interrupts getaddrinfo, so a thread that can be left behind calls it.
absl::StatusOr<Handle<addrinfo>> Resolve(const Context& context,
                                         const std::string& host, int port,
                                         int family) {
  if (auto numeric = LookUp(host, port, family, AI_NUMERICHOST); numeric.ok()) {
    return numeric;
  }
  std::packaged_task task([=] { return LookUp(host, port, family, 0); });
  auto answer = task.get_future();
  std::thread(std::move(task)).detach();
  while (answer.wait_for(std::chrono::milliseconds(50)) !=
         std::future_status::ready) {
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
  return answer.get();
}

absl::StatusOr<Descriptor> ConnectTo(const Context& context,
                                     const addrinfo& address) {
  Descriptor stream(
      socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!stream) return SystemError(MORTISE_UNAVAILABLE, "cannot make a socket");
  const int on = 1;
  setsockopt(stream.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(stream.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  int failure =
      connect(stream.get(), address.ai_addr, address.ai_addrlen) ? errno : 0;
  if (failure == EINPROGRESS) {
    MORTISE_RETURN_IF_ERROR(AwaitEvent(context, stream.get(), POLLOUT));
    socklen_t size = sizeof failure;
    getsockopt(stream.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  }
  if (failure == 0) return stream;
  errno = failure;
  return SystemError(MORTISE_UNAVAILABLE, "cannot connect");
}

}  // namespace

absl::Status SystemError(mortise_code code, std::string_view what) {
  return Error(code, what, ": ", std::generic_category().message(errno));
}

absl::Status AwaitEvent(const Context& context, int socket, short events) {
  pollfd watched{socket, events, 0};
  do {
    MORTISE_RETURN_IF_ERROR(context.Check());
  } while (poll(&watched, 1, 50) <= 0);
  return absl::OkStatus();
}

absl::StatusOr<Descriptor> ConnectTcp(const Context& context,
                                      const std::string& host, int port,
                                      int family) {
  MORTISE_ASSIGN_OR_RETURN(const auto addresses,
                           Resolve(context, host, port, family));
  for (const addrinfo* each = addresses.get();; each = each->ai_next) {
    if (!each->ai_next) return ConnectTo(context, *each);
    // An address that is silent must leave time for the next.
    auto stream =
        ConnectTo(context.WithTimeout(std::chrono::seconds(5)), *each);
    if (stream.ok()) return stream;
  }
}

std::string PeerAddress(int socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char text[NI_MAXHOST];
  const bool found = getpeername(socket, address, &size) == 0 &&
                     address->sa_family != AF_UNIX &&
                     getnameinfo(address, size, text, sizeof text, nullptr, 0,
                                 NI_NUMERICHOST) == 0;
  return found ? text : "";
}

absl::StatusOr<std::pair<Descriptor, Descriptor>> SocketPair() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError(MORTISE_RESOURCE_EXHAUSTED, "cannot make a socket");
  }
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

absl::StatusOr<std::unique_ptr<Program>> Program::Start(
    std::vector<std::string> command) {
  MORTISE_ASSIGN_OR_RETURN(auto ends, SocketPair());
  auto program = std::make_unique<Program>();
  program->socket_ = std::move(ends.first);
  program->complaints_ = Descriptor(memfd_create("stderr", MFD_CLOEXEC));
  if (!program->complaints_) {
    return SystemError(MORTISE_RESOURCE_EXHAUSTED, "cannot make a file");
  }
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  // Without a terminal, ssh would prompt in a window.
  std::string no_window = "SSH_ASKPASS_REQUIRE=never";
  std::vector<char*> variables = {no_window.data()};
  for (char** each = environ; *each; ++each) {
    if (!std::string_view(*each).starts_with("SSH_ASKPASS_REQUIRE=")) {
      variables.push_back(*each);
    }
  }
  variables.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends.second.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, ends.second.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, program->complaints_.get(),
                                   STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t id = 0;
  const int failure = posix_spawnp(&id, words[0], &files, &attributes,
                                   words.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure) {
    errno = failure;
    return SystemError(MORTISE_FAILED_PRECONDITION,
                       Cat("cannot run ", Quote(command[0])));
  }
  program->id_ = id;
  return program;
}

Program::~Program() {
  // If the host has already waited for the child, its id may be another's.
  if (id_ == 0 || waitpid(id_, nullptr, WNOHANG) != 0) return;
  kill(-id_, SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::string Program::Complaints() const {
  std::string text(1000, '\0');
  text.resize(std::max<ssize_t>(
      pread(complaints_.get(), text.data(), text.size(), 0), 0));
  std::erase(text, '\r');
  std::ranges::replace(text, '\n', ' ');
  absl::StripAsciiWhitespace(&text);
  return Printable(text);
}

}  // namespace mortise::sftp
