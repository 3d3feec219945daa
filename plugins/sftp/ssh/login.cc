#include "ssh/login.h"

#include <sys/stat.h>

#include "absl/strings/str_join.h"
#include "ssh/agent.h"

namespace mortise::sftp {
namespace {

// Null if the file holds no public key or certificate.
Key ReadPublicKey(const std::string& path) {
  ssh_key key = nullptr;
  ssh_pki_import_pubkey_file(path.c_str(), &key);
  return Key(key, {ssh_key_free});
}

Key ReadPrivateKey(const std::string& path, const std::string& passphrase) {
  // Without this, OpenSSL would ask for a passphrase on the terminal.
  const ssh_auth_callback decline = [](const char*, char*, size_t, int, int,
                                       void*) { return -1; };
  ssh_key key = nullptr;
  ssh_pki_import_privkey_file(path.c_str(),
                              passphrase.empty() ? nullptr : passphrase.c_str(),
                              decline, nullptr, &key);
  return Key(key, {ssh_key_free});
}

// One attempt to log in. Each Try function gives an SSH_AUTH_ result.
class Login {
 public:
  Login(const Context& context, Client& client, const Settings& settings)
      : context_(context),
        client_(client),
        session_(client.session()),
        settings_(settings) {}

  absl::Status Run() {
    // The answer to this says which methods the server takes.
    MORTISE_ASSIGN_OR_RETURN(int result, Await([&] {
                               return ssh_userauth_none(session_, nullptr);
                             }));
    // A server may want several methods, and take one only after another.
    std::vector<std::string> untried = settings_.methods;
    while (GoesOn(result)) {
      const auto next = std::ranges::find_if(
          untried, [&](const std::string& name) { return IsOffered(name); });
      if (next == untried.end()) return Refusal();
      const std::string method = std::move(*next);
      untried.erase(next);
      MORTISE_ASSIGN_OR_RETURN(
          result, method == "publickey" ? TryKeys() : TryPassword(method));
    }
    if (result == SSH_AUTH_SUCCESS) return absl::OkStatus();
    const absl::Status failure = client_.Failure("the login was cut off");
    if (MessageOf(failure).find("Too many") == std::string::npos)
      return failure;
    notes_.emplace_back(MessageOf(failure));
    return Refusal();
  }

 private:
  static bool GoesOn(int result) {
    return result == SSH_AUTH_DENIED || result == SSH_AUTH_PARTIAL;
  }

  absl::StatusOr<int> Await(absl::FunctionRef<int()> call) {
    return client_.Await(context_, SSH_AUTH_AGAIN, call);
  }

  bool IsOffered(const std::string& method) const {
    return ssh_userauth_list(session_, nullptr) &
           (method == "publickey"  ? SSH_AUTH_METHOD_PUBLICKEY
            : method == "password" ? SSH_AUTH_METHOD_PASSWORD
                                   : SSH_AUTH_METHOD_INTERACTIVE);
  }

  absl::Status Refusal() {
    if (notes_.empty()) {
      notes_.emplace_back(
          "there is no key or password that it takes. Add a key to ssh-agent, "
          "or set the option identity or password");
    }
    return Error(MORTISE_UNAUTHENTICATED, "the server refused the login of ",
                 Quote(settings_.user), ": ", absl::StrJoin(notes_, "; "));
  }

  // The certificates that may go with a key file.
  std::vector<std::string> CertificatesFor(const std::string& identity) const {
    if (!settings_.certificates.empty()) return settings_.certificates;
    return {identity + "-cert.pub"};
  }

  absl::StatusOr<int> TryKeys() {
    MORTISE_ASSIGN_OR_RETURN(int result, TryAgent());
    for (const std::string& path : settings_.identities) {
      if (!GoesOn(result) || !IsOffered("publickey")) break;
      MORTISE_ASSIGN_OR_RETURN(result, TryKeyFile(path));
    }
    return result;
  }

  absl::StatusOr<int> TryAgent() {
    if (settings_.agent.empty()) return SSH_AUTH_DENIED;
    std::vector<std::string> named;
    MORTISE_RETURN_IF_ERROR(client_.Guarded([&] {
      for (const std::string& identity : settings_.identities) {
        std::vector<std::string> paths = CertificatesFor(identity);
        paths.insert(paths.end(), {identity, identity + ".pub"});
        for (const std::string& path : paths) {
          if (const Key key = ReadPublicKey(path))
            named.push_back(TextOf(key.get()));
        }
      }
      return absl::OkStatus();
    }));
    notes_.push_back(
        Cat("the agent at ", Quote(settings_.agent), " gave no key that fits"));
    return LogInByAgent(context_, client_, settings_, named);
  }

  absl::StatusOr<int> TryKeyFile(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return SSH_AUTH_DENIED;
    if (status.st_uid == getuid() && (status.st_mode & 077)) {
      notes_.push_back(Cat(
          Quote(path), " was not used, since others may read it (chmod 600)"));
      return SSH_AUTH_DENIED;
    }
    Key key;
    MORTISE_RETURN_IF_ERROR(client_.Guarded([&] {
      key = ReadPrivateKey(path, settings_.passphrase);
      return absl::OkStatus();
    }));
    if (!key) {
      notes_.push_back(Cat(Quote(path),
                           " cannot be read as a private key; if it is locked, "
                           "add it to ssh-agent or set the option passphrase"));
      return SSH_AUTH_DENIED;
    }
    notes_.push_back(Cat(Quote(path), " was tried"));
    const auto offer = [&] {
      return ssh_userauth_publickey(session_, nullptr, key.get());
    };
    MORTISE_ASSIGN_OR_RETURN(const int result, Await(offer));
    if (result != SSH_AUTH_DENIED) return result;
    bool certified = false;
    MORTISE_RETURN_IF_ERROR(client_.Guarded([&] {
      certified = Certify(key.get(), path);
      return absl::OkStatus();
    }));
    return certified ? Await(offer) : result;
  }

  // Attaches the first of the key's certificates that can be read.
  bool Certify(ssh_key key, const std::string& identity) const {
    return std::ranges::any_of(
        CertificatesFor(identity), [&](const std::string& path) {
          const Key certificate = ReadPublicKey(path);
          return certificate &&
                 ssh_pki_copy_cert_to_privkey(certificate.get(), key) == SSH_OK;
        });
  }

  absl::StatusOr<int> TryPassword(const std::string& method) {
    // A second try by the other method would count towards a lock-out.
    if (settings_.password.empty() || password_sent_) return SSH_AUTH_DENIED;
    const char* password = settings_.password.c_str();
    const auto note_sending = [&] {
      password_sent_ = true;
      notes_.emplace_back("the password was tried");
    };
    if (method == "password") {
      note_sending();
      return Await(
          [&] { return ssh_userauth_password(session_, nullptr, password); });
    }
    while (true) {
      MORTISE_ASSIGN_OR_RETURN(const int result, Await([&] {
                                 return ssh_userauth_kbdint(session_, nullptr,
                                                            nullptr);
                               }));
      if (result != SSH_AUTH_INFO) return result;
      const int questions = ssh_userauth_kbdint_getnprompts(session_);
      if (questions == 0) continue;
      if (questions > 1 || password_sent_) {
        notes_.emplace_back("it asks for more than a password");
        return Refusal();
      }
      note_sending();
      ssh_userauth_kbdint_setanswer(session_, 0, password);
    }
  }

  const Context& context_;
  Client& client_;
  ssh_session session_;
  const Settings& settings_;
  std::vector<std::string> notes_;  // For the message of a refusal.
  bool password_sent_ = false;
};

}  // namespace

absl::Status LogIn(const Context& context, Client& client,
                   const Settings& settings) {
  return Login(context, client, settings).Run();
}

}  // namespace mortise::sftp
