#ifndef MORTISE_PLUGINS_SFTP_SSH_CLIENT_H_
#define MORTISE_PLUGINS_SFTP_SSH_CLIENT_H_

#include <libssh/libssh.h>

#include <memory>
#include <string>

#include "mortise/sdk/abi.h"
#include "mortise/sdk/fork.h"
#include "ssh/socket.h"

namespace mortise::sftp {

using Key = Handle<ssh_key_struct>;

// A key in base64, as files of keys have it.
std::string TextOf(ssh_key key);

// A session of libssh's, in the mode in which its calls do not wait, with the
// socket under it. It takes one call at a time.
class Client {
 public:
  // `proxy` is the program at the other end of the socket, or null.
  Client(Descriptor socket, std::unique_ptr<Program> proxy)
      : proxy_(std::move(proxy)), socket_(std::move(socket)) {}
  ~Client();

  // Makes the session, has its options set, and exchanges keys with the server.
  absl::Status Start(const Context& context,
                     absl::FunctionRef<absl::Status()> set_options);

  ssh_session session() const { return session_; }
  int socket() const { return socket_.get(); }
  // How many bytes have passed through the socket.
  const ssh_counter_struct& traffic() const { return traffic_; }
  // The events of poll() for which libssh is waiting.
  short events() const;

  // Runs code that calls libssh. fork() waits for it, since OpenSSL's locks
  // would stay taken in the child, and so does the clean-up of OpenSSL at exit.
  absl::Status Guarded(absl::FunctionRef<absl::Status()> calls);

  // Repeats a call of libssh's, as the socket allows, for as long as it gives
  // `again`. Gives its last result.
  absl::StatusOr<int> Await(const Context& context, int again,
                            absl::FunctionRef<int()> call);

  // UNAVAILABLE, with what libssh and the proxy have said.
  absl::Status Failure(std::string_view what) const;

 private:
  std::unique_ptr<Program> proxy_;
  Descriptor socket_;  // libssh has a duplicate, which it closes when it likes.
  ssh_session session_ = nullptr;
  ssh_counter_struct traffic_{};
  ForkSafeMutex in_library_;  // It guards no data of ours.
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_CLIENT_H_
