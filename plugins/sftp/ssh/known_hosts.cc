#include "ssh/known_hosts.h"

#include <fnmatch.h>
#include <openssl/hmac.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace mortise::sftp {
namespace {

using Words = std::vector<std::string>;

std::string WithPort(const std::string& host, int port) {
  return port == 22 ? host : Cat("[", host, "]:", port);
}

// A hashed name is "|1|SALT|DIGEST", both in base64.
bool MatchesHash(const std::string& hashed, const std::string& name) {
  const Words parts = absl::StrSplit(hashed, '|');
  std::string salt;
  std::string expected;
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  return parts.size() == 4 && absl::Base64Unescape(parts[2], &salt) &&
         absl::Base64Unescape(parts[3], &expected) &&
         HMAC(EVP_sha1(), salt.data(), static_cast<int>(salt.size()),
              reinterpret_cast<const unsigned char*>(name.data()), name.size(),
              digest, &size) &&
         expected == std::string(digest, digest + size);
}

bool Matches(const std::string& patterns, const std::string& name) {
  if (patterns.starts_with("|1|")) return MatchesHash(patterns, name);
  bool matches = false;
  for (const std::string& pattern : Words(absl::StrSplit(patterns, ','))) {
    const bool negated = pattern.starts_with('!');
    const std::string glob = absl::StrReplaceAll(
        pattern.substr(negated), {{"[", "\\["}, {"\\", "\\\\"}});
    if (fnmatch(glob.c_str(), name.c_str(), FNM_CASEFOLD) != 0) continue;
    if (negated) return false;
    matches = true;
  }
  return matches;
}

// Calls `visit` with the words and the place of each line but comments.
absl::Status ForEachLine(const std::string& path, bool may_be_missing,
                         absl::FunctionRef<void(Words, std::string)> visit) {
  std::ifstream file(path);
  if (!file && may_be_missing && (errno == ENOENT || errno == ENOTDIR)) {
    return absl::OkStatus();
  }
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    if (++number == 1 && line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    Words words =
        absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (words.empty() || words[0].starts_with('#')) continue;
    visit(std::move(words), Cat(Printable(path), ":", number));
  }
  if (file.eof()) return absl::OkStatus();
  // What cannot be read may revoke the key.
  return SystemError(MORTISE_UNAUTHENTICATED, Cat("cannot read ", Quote(path)));
}

std::string Fingerprint(ssh_key key) {
  unsigned char* hash = nullptr;
  size_t size = 0;
  if (ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size)) {
    return "unknown";
  }
  const Handle<char> text(
      ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size),
      {ssh_string_free_char});
  ssh_clean_pubkey_hash(&hash);
  return text ? text.get() : "unknown";
}

}  // namespace

absl::StatusOr<KnownHosts> KnownHosts::Read(const Settings& settings,
                                            const std::string& address) {
  KnownHosts hosts(settings);
  const bool aliased = !settings.host_key_alias.empty();
  hosts.name_ =
      absl::AsciiStrToLower(aliased ? settings.host_key_alias
                                    : WithPort(settings.host, settings.port));
  const bool check_address = settings.check_host_ip && !address.empty();
  for (const std::string& path : settings.known_hosts) {
    MORTISE_RETURN_IF_ERROR(hosts.ReadFile(
        path, check_address ? WithPort(address, settings.port) : ""));
  }
  if (!settings.revoked_host_keys.empty()) {
    MORTISE_RETURN_IF_ERROR(hosts.ReadRevoked(settings.revoked_host_keys));
  }
  return hosts;
}

absl::Status KnownHosts::ReadFile(const std::string& path,
                                  const std::string& address) {
  return ForEachLine(path, true, [&](const Words& words, std::string place) {
    // A revoked key is refused for every host, whichever its line names.
    if (words[0] == "@revoked" && words.size() >= 4) {
      revoked_.push_back({words[2], words[3], place});
    }
    if (words[0].starts_with('@') || words.size() < 3) return;
    const Line line{words[1], words[2], std::move(place)};
    if (Matches(words[0], name_)) known_.push_back(line);
    if (settings_->host_key_alias.empty() &&
        Matches(words[0], settings_->host)) {
      known_without_port_.push_back(line);
    }
    if (!address.empty() && Matches(words[0], address)) {
      known_for_address_.push_back(line);
    }
  });
}

absl::Status KnownHosts::ReadRevoked(const std::string& path) {
  bool plain = true;
  MORTISE_RETURN_IF_ERROR(
      ForEachLine(path, false, [&](const Words& words, std::string place) {
        plain &= words.size() >= 2 && words[1].starts_with("AAAA");
        if (plain) revoked_.push_back({words[0], words[1], std::move(place)});
      }));
  if (plain) return absl::OkStatus();
  return Error(MORTISE_UNAUTHENTICATED, "RevokedHostKeys ", Quote(path),
               " must be a list of public keys; a KRL is not supported");
}

std::string KnownHosts::Algorithms() const {
  Words names = absl::StrSplit(settings_->host_key_algorithms, ',');
  // libssh cannot verify a host's certificate.
  std::erase_if(names, [](const std::string& name) {
    return name.find("-cert-") != name.npos;
  });
  std::ranges::stable_partition(names, [&](const std::string& name) {
    const std::string type = name.starts_with("rsa-") ? "ssh-rsa" : name;
    return std::ranges::count(known_.empty() ? known_without_port_ : known_,
                              type, &Line::type) > 0;
  });
  return absl::StrJoin(names, ",");
}

absl::Status KnownHosts::Verify(ssh_key key) const {
  const std::string text = TextOf(key);
  const char* type_name = ssh_key_type_to_char(ssh_key_type(key));
  const std::string type = type_name ? type_name : "unknown";
  const auto refuse = [&](const auto&... why) {
    return Error(MORTISE_UNAUTHENTICATED, "the host key of ", Printable(name_),
                 " (", type, " ", Fingerprint(key), ") ", why...);
  };
  const auto revoked = std::ranges::find(revoked_, text, &Line::key);
  if (revoked != revoked_.end()) {
    return refuse("is revoked by ", revoked->place,
                  "; the server needs a new key");
  }
  // Like ssh, we take a host's key on any port for which none is listed.
  if (known_.empty() &&
      std::ranges::count(known_without_port_, text, &Line::key) == 0) {
    return refuse(
        "is not known. Compare that fingerprint with one from the server's "
        "owner. If they agree, connect once with ssh, or add this line to ",
        settings_->known_hosts.empty() ? "a file of known hosts"
                                       : Quote(settings_->known_hosts[0]),
        ": ", Printable(name_), " ", type, " ", text);
  }
  for (const std::vector<Line>* lines : {&known_, &known_for_address_}) {
    if (lines->empty() || std::ranges::count(*lines, text, &Line::key))
      continue;
    return refuse("has changed: ", lines->front().place,
                  " has another. Somebody may be intercepting the connection. "
                  "If the server's owner confirms that fingerprint, remove the "
                  "old line (ssh-keygen -R) and connect once with ssh");
  }
  return absl::OkStatus();
}

}  // namespace mortise::sftp
