// ssh's configuration is read by `ssh -G`, which prints what applies to a host.
// libssh has a parser too, but it passes over settings that protect the user,
// such as IdentitiesOnly and RevokedHostKeys, and gets some Match lines wrong.

#include "ssh/settings.h"

#include <poll.h>
#include <pwd.h>
#include <sys/socket.h>

#include <map>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ssh/socket.h"

namespace mortise::sftp {
namespace {

// What `ssh -G` prints where nothing is configured, as far as it is needed.
constexpr char kDefaults[] = R"(port 22
identityfile ~/.ssh/id_rsa
identityfile ~/.ssh/id_ecdsa
identityfile ~/.ssh/id_ed25519
userknownhostsfile ~/.ssh/known_hosts ~/.ssh/known_hosts2
globalknownhostsfile /etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2
requiredrsasize 1024
hostkeyalgorithms ssh-ed25519,ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,)"
                             "ecdsa-sha2-nistp521,rsa-sha2-512,rsa-sha2-256";

// These decide whom to trust or which way to go, and we cannot honour them.
constexpr const char* kRefused[] = {"KnownHostsCommand", "BindAddress",
                                    "BindInterface", "ProxyUseFdpass"};

// The user and the port are empty if the URI has none.
struct Authority {
  std::string user;
  std::string host;
  std::string port;
};

// The user and the host become arguments of ssh and words of a ProxyCommand.
bool IsPlainWord(std::string_view word, std::string_view punctuation) {
  return !word.starts_with('-') && std::ranges::all_of(word, [&](char c) {
    return absl::ascii_isalnum(c) || punctuation.find(c) != punctuation.npos;
  });
}

absl::StatusOr<Authority> ParseAuthority(std::string_view text) {
  Authority parts;
  if (const size_t at = text.rfind('@'); at != text.npos) {
    parts.user = absl::StrReplaceAll(std::string(text.substr(0, at)),
                                     {{"%40", "@"}, {"%5C", "\\"}});
    text.remove_prefix(at + 1);
  }
  if (parts.user.find(':') != parts.user.npos) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "give the password as the option password, not in the URI");
  }
  const size_t colon = text.rfind(':');
  if (colon != text.npos && !text.ends_with(']')) {
    parts.port = text.substr(colon + 1);
    text = text.substr(0, colon);
  }
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  parts.host = bracketed ? text.substr(1, text.size() - 2) : text;
  int port = 22;
  if (parts.host.empty() || !IsPlainWord(parts.user, "._-+=@,\\#$") ||
      !IsPlainWord(parts.host, bracketed ? ":.%" : "._-+") ||
      !IsPlainWord(parts.port, "") ||
      (!parts.port.empty() && !absl::SimpleAtoi(parts.port, &port)) ||
      port < 1 || port > 65535) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "the URI is not sftp://[user@]host[:port]/path, with plain "
                 "names and a port from 1 to 65535");
  }
  return parts;
}

// The user who runs this process. Like ssh, this does not look at $HOME.
struct Account {
  std::string name;
  std::string home = "/nonexistent";
};

Account OwnAccount() {
  std::string buffer(1 << 16, '\0');
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(getuid(), &entry, buffer.data(), buffer.size(), &found);
  return found ? Account{entry.pw_name, entry.pw_dir} : Account();
}

// `ssh` is that program with its first arguments.
absl::StatusOr<std::string> AskSsh(const Context& context,
                                   std::vector<std::string> ssh,
                                   const Authority& authority) {
  if (!authority.user.empty()) ssh.insert(ssh.end(), {"-l", authority.user});
  if (!authority.port.empty()) ssh.insert(ssh.end(), {"-p", authority.port});
  ssh.insert(ssh.end(), {"-G", "-T", "--", authority.host});
  const auto program = Program::Start(std::move(ssh));
  if (!program.ok()) {
    return Error(CodeOf(program.status()), MessageOf(program.status()),
                 "; install it to read its configuration, or set the option "
                 "config to none");
  }
  std::string output;
  char piece[4096];
  for (ssize_t count = 1; count > 0;) {
    MORTISE_RETURN_IF_ERROR(AwaitEvent(context, (*program)->socket(), POLLIN));
    count = read((*program)->socket(), piece, sizeof piece);
    if (count < 0) return SystemError(MORTISE_UNKNOWN, "cannot hear ssh");
    output.append(piece, count);
  }
  if (output.find("\nhostname ") != output.npos) return output;
  return Error(MORTISE_INVALID_ARGUMENT,
               "ssh cannot read its configuration: ", (*program)->Complaints());
}

// The lines of `ssh -G`, each a keyword in lower case and its value.
class Keywords {
 public:
  explicit Keywords(const std::string& text) {
    for (const auto line : absl::StrSplit(text, '\n')) {
      values_.insert(std::pair<std::string, std::string>(
          absl::StrSplit(line, absl::MaxSplits(' ', 1))));
    }
  }

  // Leaves out the value "none".
  std::vector<std::string> All(const std::string& keyword) const {
    std::vector<std::string> found;
    for (auto [at, end] = values_.equal_range(keyword); at != end; ++at) {
      if (at->second != "none") found.push_back(at->second);
    }
    return found;
  }

  std::string Text(const std::string& keyword,
                   const std::string& otherwise = "") const {
    if (!values_.contains(keyword)) return otherwise;
    const std::vector<std::string> found = All(keyword);
    return found.empty() ? "" : found[0];
  }

  int Number(const std::string& keyword) const {
    int number = 0;
    return absl::SimpleAtoi(Text(keyword), &number) ? number : 0;
  }

  bool Flag(const std::string& keyword, bool otherwise = false) const {
    const std::string text = Text(keyword, otherwise ? "yes" : "no");
    return text != "no" && text != "false";
  }

 private:
  std::multimap<std::string, std::string> values_;
};

// Expands the tokens of ssh_config(5) that `ssh -G` leaves as they are.
class Expander {
 public:
  Expander(const Settings& settings, const std::string& alias,
           const Account& account)
      : home_(account.home) {
    char machine[256] = "";
    gethostname(machine, sizeof machine - 1);
    const std::string name = machine;
    tokens_ = {{'%', "%"},
               {'d', account.home},
               {'h', settings.host},
               {'i', Cat(getuid())},
               {'k', settings.host_key_alias.empty() ? alias
                                                     : settings.host_key_alias},
               {'L', name.substr(0, name.find('.'))},
               {'l', name},
               {'n', alias},
               {'p', Cat(settings.port)},
               {'r', settings.user},
               {'u', account.name}};
  }

  absl::StatusOr<std::string> Command(std::string_view text) const {
    return Expand(text, /*variables=*/false);
  }

  absl::StatusOr<std::string> Path(std::string_view text) const {
    MORTISE_ASSIGN_OR_RETURN(const std::string path, Expand(text, true));
    return Tilde(path);
  }

  std::string Tilde(std::string_view path) const {
    return path.starts_with("~/") ? Cat(home_, path.substr(1)) : Cat(path);
  }

 private:
  absl::StatusOr<std::string> Expand(std::string_view text,
                                     bool variables) const {
    std::string result;
    for (std::string_view rest = text; !rest.empty();) {
      const char* value = nullptr;
      size_t length = 1;
      if (rest[0] == '%') {
        length = 2;
        const auto token = tokens_.find(rest.size() > 1 ? rest[1] : '\0');
        if (token != tokens_.end()) value = token->second.c_str();
      } else if (variables && rest.starts_with("${")) {
        length = rest.find('}') + 1;
        if (length) value = getenv(Cat(rest.substr(2, length - 3)).c_str());
      } else {
        result += rest[0];
        value = "";
      }
      if (!value) {
        return Error(MORTISE_INVALID_ARGUMENT, "cannot expand ", Quote(text),
                     " in ssh's configuration");
      }
      result += value;
      rest.remove_prefix(length);
    }
    return result;
  }

  std::string home_;
  std::map<char, std::string> tokens_;
};

absl::Status ChooseProxy(const Keywords& keywords, const Expander& expander,
                         std::vector<std::string> ssh, Settings& settings) {
  if (const std::string jumps = keywords.Text("proxyjump"); !jumps.empty()) {
    const size_t comma = jumps.rfind(',');
    if (comma != jumps.npos)
      ssh.insert(ssh.end(), {"-J", jumps.substr(0, comma)});
    ssh.insert(ssh.end(), {"-oBatchMode=yes", "-W",
                           Cat("[", settings.host, "]:", settings.port), "--",
                           Cat("ssh://", jumps.substr(comma + 1))});
    settings.proxy = std::move(ssh);
  } else if (const std::string text = keywords.Text("proxycommand");
             !text.empty()) {
    if (!IsPlainWord(settings.user, "._-+=@,") &&
        text.find("%r") != text.npos) {
      return Error(MORTISE_INVALID_ARGUMENT, "a shell would misread the user ",
                   Quote(settings.user), " in a ProxyCommand");
    }
    MORTISE_ASSIGN_OR_RETURN(const std::string command, expander.Command(text));
    settings.proxy = {"/bin/sh", "-c", Cat("exec ", command)};
  }
  return absl::OkStatus();
}

absl::Status ChooseTrust(const Config& config, const Keywords& keywords,
                         const Expander& expander, Settings& settings) {
  settings.check_host_ip = keywords.Flag("checkhostip");
  MORTISE_ASSIGN_OR_RETURN(settings.revoked_host_keys,
                           expander.Path(keywords.Text("revokedhostkeys")));
  if (const auto file = config.Text("known_hosts"); !file.empty()) {
    settings.known_hosts = {expander.Tilde(file)};
    return absl::OkStatus();
  }
  for (const char* keyword : {"userknownhostsfile", "globalknownhostsfile"}) {
    // Only spaces part the paths, and a path may have spaces too.
    const std::string paths = absl::StrReplaceAll(
        keywords.Text(keyword), {{" /", "\n/"}, {" ~", "\n~"}});
    for (const auto path : absl::StrSplit(paths, '\n', absl::SkipEmpty())) {
      settings.known_hosts.push_back(expander.Tilde(std::string(path)));
    }
  }
  return absl::OkStatus();
}

absl::Status ChooseLogin(const Config& config, const Keywords& keywords,
                         const Expander& expander, Settings& settings) {
  const std::map<std::string, bool> allowed = {
      {"publickey", keywords.Flag("pubkeyauthentication", true)},
      {"keyboard-interactive",
       keywords.Flag("kbdinteractiveauthentication", true)},
      {"password", keywords.Flag("passwordauthentication", true)}};
  const std::string preferred = keywords.Text(
      "preferredauthentications", "publickey,password,keyboard-interactive");
  for (const auto method : absl::StrSplit(preferred, ',')) {
    const auto found = allowed.find(std::string(method));
    if (found != allowed.end() && found->second)
      settings.methods.push_back(found->first);
  }
  for (const auto& [keyword, paths] :
       {std::pair("identityfile", &settings.identities),
        std::pair("certificatefile", &settings.certificates)}) {
    for (const std::string& path : keywords.All(keyword)) {
      MORTISE_ASSIGN_OR_RETURN(paths->emplace_back(), expander.Path(path));
    }
  }
  settings.identities_only = keywords.Flag("identitiesonly");
  if (const auto file = config.Text("identity"); !file.empty()) {
    settings.identities = {expander.Tilde(file)};
    settings.identities_only = true;
    if (access(settings.identities[0].c_str(), R_OK) != 0) {
      return SystemError(MORTISE_INVALID_ARGUMENT,
                         Cat("cannot read the identity ", Quote(file)));
    }
  }
  std::string agent = keywords.Text("identityagent", "SSH_AUTH_SOCK");
  if (agent == "SSH_AUTH_SOCK" || agent.starts_with('$')) {
    const char* value = getenv(agent.c_str() + agent.starts_with('$'));
    agent = value ? value : "";
  }
  settings.agent = std::move(agent);
  settings.passphrase = config.Text("passphrase");
  settings.password = config.Text("password");
  return absl::OkStatus();
}

absl::Status ChooseTransport(const Config& config, const Keywords& keywords,
                             Settings& settings) {
  for (const char* keyword : kRefused) {
    const std::string value = keywords.Text(absl::AsciiStrToLower(keyword));
    if (value.empty() || value == "no") continue;
    return Error(MORTISE_UNIMPLEMENTED, "ssh's configuration sets ", keyword,
                 " for this host, which is not supported; name another file "
                 "with the option config");
  }
  const std::string family = keywords.Text("addressfamily");
  settings.address_family = family == "inet"    ? AF_INET
                            : family == "inet6" ? AF_INET6
                                                : AF_UNSPEC;
  MORTISE_ASSIGN_OR_RETURN(
      int64_t timeout_ms, config.IntegerIn("connect_timeout_ms", 1, INT32_MAX));
  if (const int64_t seconds = keywords.Number("connecttimeout"); seconds > 0) {
    timeout_ms = std::min(timeout_ms, seconds * 1000);
  }
  settings.connect_timeout = std::chrono::milliseconds(timeout_ms);
  settings.ciphers = keywords.Text("ciphers");
  settings.macs = keywords.Text("macs");
  settings.kex_algorithms = keywords.Text("kexalgorithms");
  settings.host_key_algorithms = keywords.Text("hostkeyalgorithms");
  settings.pubkey_algorithms = keywords.Text(
      "pubkeyacceptedalgorithms", keywords.Text("pubkeyacceptedkeytypes"));
  settings.required_rsa_size = keywords.Number("requiredrsasize");
  std::istringstream(keywords.Text("rekeylimit")) >> settings.rekey_bytes >>
      settings.rekey_seconds;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Settings> ReadSettings(const Context& context,
                                      const Config& config) {
  MORTISE_ASSIGN_OR_RETURN(const Authority authority,
                           ParseAuthority(config.authority()));
  const Account account = OwnAccount();
  std::string file(config.Text("config"));
  if (file.starts_with("~/")) file.replace(0, 1, account.home);
  std::vector<std::string> ssh = {"ssh"};
  if (!file.empty()) ssh.insert(ssh.end(), {"-F", file});
  // ssh does not start for a user who has no account, as in some containers.
  const bool configured =
      file.empty()
          ? !account.name.empty() &&
                (access(Cat(account.home, "/.ssh/config").c_str(), F_OK) == 0 ||
                 access("/etc/ssh/ssh_config", F_OK) == 0)
          : file != "none";
  std::string text =
      Cat(authority.port.empty() ? "" : Cat("port ", authority.port), "\nuser ",
          authority.user.empty() ? account.name : authority.user, "\nhostname ",
          absl::AsciiStrToLower(authority.host), "\n", kDefaults);
  if (configured) {
    MORTISE_ASSIGN_OR_RETURN(text, AskSsh(context, ssh, authority));
  }

  const Keywords keywords(text);
  Settings settings;
  settings.host = keywords.Text("hostname");
  settings.port = keywords.Number("port");
  settings.user = keywords.Text("user");
  settings.host_key_alias = keywords.Text("hostkeyalias");
  if (settings.user.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT, "name a user: sftp://USER@host/");
  }
  const Expander expander(settings, authority.host, account);
  MORTISE_RETURN_IF_ERROR(ChooseTransport(config, keywords, settings));
  MORTISE_RETURN_IF_ERROR(ChooseProxy(keywords, expander, ssh, settings));
  MORTISE_RETURN_IF_ERROR(ChooseTrust(config, keywords, expander, settings));
  MORTISE_RETURN_IF_ERROR(ChooseLogin(config, keywords, expander, settings));
  return settings;
}

}  // namespace mortise::sftp
