#include "ssh/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <optional>
#include <random>

#include "ssh/known_hosts.h"
#include "ssh/login.h"

namespace mortise::sftp {
namespace {

absl::StatusOr<std::unique_ptr<Client>> Reach(const Context& context,
                                              const Settings& settings) {
  if (settings.proxy.empty()) {
    MORTISE_ASSIGN_OR_RETURN(Descriptor socket,
                             ConnectTcp(context, settings.host, settings.port,
                                        settings.address_family));
    return std::make_unique<Client>(std::move(socket), nullptr);
  }
  MORTISE_ASSIGN_OR_RETURN(auto proxy, Program::Start(settings.proxy));
  Descriptor socket(fcntl(proxy->socket(), F_DUPFD_CLOEXEC, 0));
  return std::make_unique<Client>(std::move(socket), std::move(proxy));
}

// Of a list of algorithms, libssh keeps those that it has, and fails if that
// leaves none.
absl::Status SetOptions(ssh_session session, const Settings& settings,
                        const std::string& host_key_algorithms) {
  struct Setting {
    const char* keyword;
    ssh_options_e option;
    const void* value;  // Null leaves libssh's default.
  };
  const auto text = [](const std::string& value) {
    return value.empty() ? nullptr : value.c_str();
  };
  const Setting all[] = {
      // libssh wants a host, but neither connects to it nor looks it up.
      {"HostName", SSH_OPTIONS_HOST, "server"},
      {"User", SSH_OPTIONS_USER, settings.user.c_str()},
      {"Ciphers", SSH_OPTIONS_CIPHERS_C_S, text(settings.ciphers)},
      {"Ciphers", SSH_OPTIONS_CIPHERS_S_C, text(settings.ciphers)},
      {"MACs", SSH_OPTIONS_HMAC_C_S, text(settings.macs)},
      {"MACs", SSH_OPTIONS_HMAC_S_C, text(settings.macs)},
      {"KexAlgorithms", SSH_OPTIONS_KEY_EXCHANGE,
       text(settings.kex_algorithms)},
      {"HostKeyAlgorithms", SSH_OPTIONS_HOSTKEYS, host_key_algorithms.c_str()},
      {"PubkeyAcceptedAlgorithms", SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES,
       text(settings.pubkey_algorithms)},
      {"RequiredRSASize", SSH_OPTIONS_RSA_MIN_SIZE,
       &settings.required_rsa_size},
      {"RekeyLimit", SSH_OPTIONS_REKEY_DATA, &settings.rekey_bytes},
      {"RekeyLimit", SSH_OPTIONS_REKEY_TIME, &settings.rekey_seconds}};
  for (const auto& [keyword, option, value] : all) {
    if (!value || ssh_options_set(session, option, value) == SSH_OK) continue;
    return Error(MORTISE_UNIMPLEMENTED, "libssh cannot honour ssh's setting ",
                 keyword, ": ", Printable(ssh_get_error(session)));
  }
  return absl::OkStatus();
}

// Waits for between half of `longest` and all of it.
absl::Status PauseAtRandom(const Context& context, int longest_ms) {
  const int time_ms = longest_ms - std::random_device()() % (longest_ms / 2);
  const Context pause = context.WithTimeout(std::chrono::milliseconds(time_ms));
  while (pause.Check().ok()) poll(nullptr, 0, 10);
  return context.Check();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Channel>> Channel::Open(
    const Context& context, const Settings& settings) {
  auto channel = std::make_unique<Channel>();
  // While too many clients are logging in (MaxStartups), sshd hangs up on new
  // ones before its greeting. The workers of a data loader bring that about.
  for (int pause_ms = 50;; pause_ms *= 2) {
    const absl::Status connected = channel->Connect(context, settings);
    if (connected.ok()) break;
    const Client* client = channel->client_.get();
    const bool turned_away = absl::IsUnavailable(connected) && client &&
                             settings.proxy.empty() &&
                             !ssh_get_serverbanner(client->session());
    if (!turned_away || pause_ms > 800) return connected;
    channel->client_.reset();
    MORTISE_RETURN_IF_ERROR(PauseAtRandom(context, pause_ms));
  }
  MORTISE_RETURN_IF_ERROR(LogIn(context, *channel->client_, settings));
  MORTISE_RETURN_IF_ERROR(channel->StartSubsystem(context));
  return channel;
}

absl::Status Channel::Connect(const Context& context,
                              const Settings& settings) {
  MORTISE_ASSIGN_OR_RETURN(client_, Reach(context, settings));
  std::optional<KnownHosts> known;
  MORTISE_RETURN_IF_ERROR(client_->Start(context, [&]() -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(
        known, KnownHosts::Read(settings, PeerAddress(client_->socket())));
    return SetOptions(client_->session(), settings, known->Algorithms());
  }));
  return client_->Guarded([&] {
    ssh_key key = nullptr;
    if (ssh_get_server_publickey(client_->session(), &key) != SSH_OK) {
      return client_->Failure("the server has no host key");
    }
    return known->Verify(Key(key, {ssh_key_free}).get());
  });
}

absl::Status Channel::StartSubsystem(const Context& context) {
  channel_ = ssh_channel_new(client_->session());
  if (!channel_) return client_->Failure("cannot make a channel");
  // libssh would keep all that the server writes to standard error.
  ssh_callbacks_init(&callbacks_);
  callbacks_.channel_data_function = [](ssh_session, ssh_channel, void*,
                                        uint32_t size, int is_stderr, void*) {
    return is_stderr ? static_cast<int>(size) : 0;
  };
  ssh_set_channel_callbacks(channel_, &callbacks_);
  for (const auto step : {ssh_channel_open_session, ssh_channel_request_sftp}) {
    MORTISE_ASSIGN_OR_RETURN(
        const int result,
        client_->Await(context, SSH_AGAIN, [&] { return step(channel_); }));
    if (result != SSH_OK) return client_->Failure("the server gives no SFTP");
  }
  return absl::OkStatus();
}

absl::Status Channel::Exchange(std::string_view& out, std::string& in) {
  return client_->Guarded([&] {
    const ssh_counter_struct before = client_->traffic();
    const auto offered = static_cast<uint32_t>(std::min<size_t>(
        {out.size(), ssh_channel_window_size(channel_), 128 << 10}));
    const int sent =
        offered ? ssh_channel_write(channel_, out.data(), offered) : 0;
    // libssh widens the window to what a read asks for. That takes a packet, so
    // only every so often does a read ask for much.
    const bool widen = window_used_ >= kWindow / 16;
    if (widen) window_used_ = 0;
    const int received = ssh_channel_read_timeout(
        channel_, landing_.get(), widen ? kWindow : 256 << 10, 0, 0);
    if (sent == SSH_ERROR || received == SSH_ERROR ||
        !ssh_is_connected(client_->session()) || ssh_channel_is_eof(channel_)) {
      return client_->Failure("the connection was lost");
    }
    if (sent > 0) out.remove_prefix(sent);
    if (received > 0) {
      in.append(landing_.get(), received);
      window_used_ += received;
    }
    const ssh_counter_struct& after = client_->traffic();
    progressed_ = sent > 0 || received > 0 ||
                  after.in_bytes != before.in_bytes ||
                  after.out_bytes != before.out_bytes;
    return absl::OkStatus();
  });
}

void Channel::AwaitWork(int wake) const {
  if (progressed_) return;
  pollfd watched[] = {{client_->socket(), client_->events(), 0},
                      {wake, POLLIN, 0}};
  poll(watched, 2, -1);
  eventfd_t count = 0;
  if (watched[1].revents) eventfd_read(wake, &count);
}

}  // namespace mortise::sftp
