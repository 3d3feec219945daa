// What the rest of the plugin sees of SSH: a stream of bytes to the sftp
// subsystem of a server that has been verified and logged in to.

#ifndef MORTISE_PLUGINS_SFTP_SSH_CHANNEL_H_
#define MORTISE_PLUGINS_SFTP_SSH_CHANNEL_H_

#include <libssh/callbacks.h>

#include <memory>
#include <string>

#include "ssh/client.h"
#include "ssh/settings.h"

namespace mortise::sftp {

// It takes one call at a time. Destroying it closes the connection at once.
class Channel {
 public:
  static absl::StatusOr<std::unique_ptr<Channel>> Open(
      const Context& context, const Settings& settings);

  // Without waiting, sends what it can from the start of `out`, which it then
  // leaves out, and adds what has come to `in`.
  absl::Status Exchange(std::string_view& out, std::string& in);

  // How many bytes have come from the server, on any channel or none.
  uint64_t bytes_heard() const { return client_->traffic().in_bytes; }

  // Waits until Exchange has something to do, or the eventfd `wake` is
  // signalled.
  void AwaitWork(int wake) const;

 private:
  // How much the server may send before it hears from us. libssh's own 1.2 MB
  // would limit a distant server to about 30 MB/s.
  static constexpr uint32_t kWindow = 8 << 20;

  absl::Status Connect(const Context& context, const Settings& settings);
  absl::Status StartSubsystem(const Context& context);

  ssh_channel_callbacks_struct callbacks_{};
  std::unique_ptr<Client> client_;
  ssh_channel channel_ = nullptr;  // The session owns it.
  bool progressed_ = true;         // In the last Exchange.
  // Only as much of this is touched as one read gives.
  std::unique_ptr<char[]> landing_{new char[kWindow]};
  uint32_t window_used_ = kWindow;
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_CHANNEL_H_
