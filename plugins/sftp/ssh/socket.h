// The ways to get a stream of bytes: from a server, or from a program.

#ifndef MORTISE_PLUGINS_SFTP_SSH_SOCKET_H_
#define MORTISE_PLUGINS_SFTP_SSH_SOCKET_H_

#include <sys/types.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise::sftp {

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// An error with this code that says "what: the text of errno". The code is
// given, since the lack of a local file must not look like that of a remote
// one.
absl::Status SystemError(mortise_code code, std::string_view what);

// Waits for one of poll()'s events.
absl::Status AwaitEvent(const Context& context, int socket, short events);

// Tries each address of the host in turn. `family` is an AF_ constant.
absl::StatusOr<Descriptor> ConnectTcp(const Context& context,
                                      const std::string& host, int port,
                                      int family);

// The numeric address at the other end, or "" if it has none.
std::string PeerAddress(int socket);

absl::StatusOr<std::pair<Descriptor, Descriptor>> SocketPair();

// A child process whose input and output are a socket. It has no terminal, and
// so cannot prompt. Destroying this ends it.
class Program {
 public:
  // Looks for the command on PATH.
  static absl::StatusOr<std::unique_ptr<Program>> Start(
      std::vector<std::string> command);
  ~Program();

  int socket() const { return socket_.get(); }
  // The start of what it has written to standard error, made printable.
  std::string Complaints() const;

 private:
  Descriptor socket_;
  Descriptor complaints_;
  pid_t id_ = 0;
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_SOCKET_H_
