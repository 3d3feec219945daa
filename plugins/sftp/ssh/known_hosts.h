#ifndef MORTISE_PLUGINS_SFTP_SSH_KNOWN_HOSTS_H_
#define MORTISE_PLUGINS_SFTP_SSH_KNOWN_HOSTS_H_

#include <string>
#include <vector>

#include "ssh/client.h"
#include "ssh/settings.h"

namespace mortise::sftp {

// What the user's files say of one server's keys. libssh can check a server by
// itself, but it skips @revoked lines and ignores the '!' of a pattern. Use
// this within Client::Guarded.
class KnownHosts {
 public:
  // `address` is the server's numeric address, or empty behind a proxy.
  static absl::StatusOr<KnownHosts> Read(const Settings& settings,
                                         const std::string& address);

  // The algorithms to offer, with commas. Those of the keys that are known come
  // first, so that a server with several keys shows one of them.
  std::string Algorithms() const;

  // UNAUTHENTICATED unless the key is known and has not been revoked.
  absl::Status Verify(ssh_key key) const;

 private:
  struct Line {
    std::string type;
    std::string key;    // In base64.
    std::string place;  // "FILE:LINE"
  };

  explicit KnownHosts(const Settings& settings) : settings_(&settings) {}

  absl::Status ReadFile(const std::string& path, const std::string& address);
  absl::Status ReadRevoked(const std::string& path);

  const Settings* settings_;
  std::string name_;  // As the files have it: "host" or "[host]:port".
  std::vector<Line> known_;
  std::vector<Line> known_without_port_;
  std::vector<Line> known_for_address_;
  std::vector<Line> revoked_;
};

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_KNOWN_HOSTS_H_
