#ifndef MORTISE_PLUGINS_SFTP_SSH_SETTINGS_H_
#define MORTISE_PLUGINS_SFTP_SSH_SETTINGS_H_

#include <chrono>
#include <string>
#include <vector>

#include "mortise/sdk/config.h"

namespace mortise::sftp {

// How to reach one server and log in to it. Paths have been expanded. A field
// that ssh_config(5) has is described there.
struct Settings {
  std::string host;
  int port = 0;
  std::string user;
  int address_family = 0;
  std::vector<std::string> proxy;  // A command that connects, or empty.
  std::chrono::milliseconds connect_timeout{};

  // Lists with commas. An empty one stands for libssh's default.
  std::string ciphers;
  std::string macs;
  std::string kex_algorithms;
  std::string host_key_algorithms;
  std::string pubkey_algorithms;
  int required_rsa_size = 0;
  uint64_t rekey_bytes = 0;
  uint32_t rekey_seconds = 0;

  std::vector<std::string> known_hosts;
  std::string host_key_alias;
  std::string revoked_host_keys;
  bool check_host_ip = false;

  // Those of "publickey", "keyboard-interactive" and "password" that are
  // allowed, in order of preference.
  std::vector<std::string> methods;
  std::vector<std::string> identities;
  std::vector<std::string> certificates;
  bool identities_only = false;
  std::string agent;  // The path of its socket, or empty.
  std::string passphrase;
  std::string password;
};

// Combines the URI's authority, the plugin's options and ssh's configuration,
// which override each other in that order.
absl::StatusOr<Settings> ReadSettings(const Context& context,
                                      const Config& config);

}  // namespace mortise::sftp

#endif  // MORTISE_PLUGINS_SFTP_SSH_SETTINGS_H_
