#include "ssh/client.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <atomic>

#include "absl/cleanup/cleanup.h"

namespace mortise::sftp {
namespace {

// As exit() belongs to the process, so do these.
constinit std::atomic<int> threads_in_library = 0;
constinit std::atomic<bool> library_is_gone = false;

void PrepareForExit() {
  // This keeps OpenSSL alive, unless the host has used it first.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  OPENSSL_atexit([] {
    library_is_gone = true;
    for (int i = 0; i < 1000 && threads_in_library > 0; ++i)
      poll(nullptr, 0, 1);
  });
}

}  // namespace

std::string TextOf(ssh_key key) {
  char* text = nullptr;
  if (ssh_pki_export_pubkey_base64(key, &text) != SSH_OK) return "";
  return Handle<char>(text, {ssh_string_free_char}).get();
}

absl::Status Client::Start(const Context& context,
                           absl::FunctionRef<absl::Status()> set_options) {
  MORTISE_RETURN_IF_ERROR(Guarded([&] {
    static pthread_once_t prepared = PTHREAD_ONCE_INIT;
    pthread_once(&prepared, PrepareForExit);
    session_ = ssh_new();
    if (!session_) return Error(MORTISE_RESOURCE_EXHAUSTED, "out of memory");
    const bool read_config = false;
    ssh_options_set(session_, SSH_OPTIONS_PROCESS_CONFIG, &read_config);
    ssh_set_blocking(session_, 0);
    ssh_set_counters(session_, &traffic_, nullptr);
    MORTISE_RETURN_IF_ERROR(set_options());
    const int duplicate = fcntl(socket(), F_DUPFD_CLOEXEC, 0);
    if (duplicate < 0) {
      return SystemError(MORTISE_RESOURCE_EXHAUSTED, "cannot start a session");
    }
    ssh_options_set(session_, SSH_OPTIONS_FD, &duplicate);
    return absl::OkStatus();
  }));
  MORTISE_ASSIGN_OR_RETURN(const int result, Await(context, SSH_AGAIN, [&] {
                             return ssh_connect(session_);
                           }));
  if (result != SSH_OK) return Failure("the handshake failed");
  // libssh has made the socket block, which would stall a large write.
  fcntl(socket(), F_SETFL, fcntl(socket(), F_GETFL) | O_NONBLOCK);
  return absl::OkStatus();
}

Client::~Client() {
  // Unlike closing, this also works while a forked child has the socket.
  shutdown(socket(), SHUT_RDWR);
  Guarded([&] {
    ssh_free(session_);
    return absl::OkStatus();
  }).IgnoreError();
}

short Client::events() const {
  return ssh_get_poll_flags(session_) & SSH_WRITE_PENDING ? POLLIN | POLLOUT
                                                          : POLLIN;
}

absl::Status Client::Guarded(absl::FunctionRef<absl::Status()> calls) {
  const std::lock_guard lock(in_library_);
  ++threads_in_library;
  const absl::Cleanup leave = [] { --threads_in_library; };
  if (library_is_gone) return Error(MORTISE_ABORTED, "the process is exiting");
  return calls();
}

absl::StatusOr<int> Client::Await(const Context& context, int again,
                                  absl::FunctionRef<int()> call) {
  while (true) {
    const uint64_t before = traffic_.in_bytes + traffic_.out_bytes;
    int result = again;
    MORTISE_RETURN_IF_ERROR(Guarded([&] {
      result = call();
      return absl::OkStatus();
    }));
    if (result != again) return result;
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (!ssh_is_connected(session_)) return Failure("the connection was lost");
    if (traffic_.in_bytes + traffic_.out_bytes != before) continue;
    pollfd watched{socket(), events(), 0};
    poll(&watched, 1, 50);
  }
}

absl::Status Client::Failure(std::string_view what) const {
  std::string message(what);
  for (const std::string& more : {Printable(ssh_get_error(session_)),
                                  proxy_ ? proxy_->Complaints() : ""}) {
    if (!more.empty()) message += ": " + more;
  }
  return Error(MORTISE_UNAVAILABLE, message);
}

}  // namespace mortise::sftp
