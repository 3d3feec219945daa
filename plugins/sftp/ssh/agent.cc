// libssh offers a server every key that its agent lists. So its agent is a
// thread of ours, which passes messages on to the real one and edits that list.

#include "ssh/agent.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "mortise/sdk/interruptible.h"
#include "ssh/fields.h"

namespace mortise::sftp {
namespace {

constexpr char kListOfKeys = 12;  // SSH_AGENT_IDENTITIES_ANSWER

bool ReceiveExactly(int socket, std::string& bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = recv(socket, &bytes[done], bytes.size() - done, 0);
    if (count > 0) {
      done += count;
    } else if (count == 0 || errno != EINTR) {
      return false;
    }
  }
  return true;
}

// Gives "" if there is none.
std::string ReceiveMessage(int socket) {
  std::string header(4, '\0');
  if (!ReceiveExactly(socket, header)) return "";
  const uint32_t size = Fields(header).Number32();
  std::string message(size <= 256 << 10 ? size : 0, '\0');
  return ReceiveExactly(socket, message) ? message : "";
}

bool SendMessage(int socket, std::string_view message) {
  std::string bytes;
  PutField(bytes, message);
  return !message.empty() && send(socket, bytes.data(), bytes.size(),
                                  MSG_NOSIGNAL) == std::ssize(bytes);
}

std::string EditList(const std::string& list,
                     const std::vector<std::string>& named, bool only) {
  Fields fields(list.substr(1));
  std::string first;
  std::string rest;
  uint32_t kept = 0;
  for (uint32_t left = fields.Number32(); left > 0 && fields.ok(); --left) {
    const std::string key(fields.Text());
    const std::string_view comment = fields.Text();
    const bool is_named = std::ranges::count(named, absl::Base64Escape(key));
    if (!is_named && only) continue;
    PutField(is_named ? first : rest, key);
    PutField(is_named ? first : rest, comment);
    ++kept;
  }
  std::string edited(1, kListOfKeys);
  PutField(edited, kept);
  return edited + first + rest;
}

}  // namespace

absl::StatusOr<int> LogInByAgent(const Context& context, Client& client,
                                 const Settings& settings,
                                 const std::vector<std::string>& named) {
  sockaddr_un address{AF_UNIX, {}};
  if (settings.agent.empty() ||
      settings.agent.size() >= sizeof address.sun_path)
    return SSH_AUTH_DENIED;
  settings.agent.copy(address.sun_path, settings.agent.size());
  const Descriptor agent(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(agent.get(), reinterpret_cast<sockaddr*>(&address),
              sizeof address) != 0) {
    return SSH_AUTH_DENIED;
  }
  MORTISE_ASSIGN_OR_RETURN(auto ends, SocketPair());
  const int library = ends.first.get();
  ssh_set_agent_socket(client.session(), ends.second.Release());

  std::thread relay([&] {
    while (SendMessage(agent.get(), ReceiveMessage(library))) {
      std::string reply = ReceiveMessage(agent.get());
      if (reply.starts_with(kListOfKeys)) {
        reply = EditList(reply, named, settings.identities_only);
      }
      if (!SendMessage(library, reply)) break;
    }
    // libssh would die of SIGPIPE if this end also ceased to receive.
    shutdown(library, SHUT_WR);
  });
  const absl::Cleanup end_relay = [&] {
    shutdown(library, SHUT_RDWR);
    relay.join();
  };
  // libssh blocks while the agent waits, as for its user to confirm.
  int result = SSH_AUTH_ERROR;
  MORTISE_RETURN_IF_ERROR(RunInterruptibly(
      context,
      [&]() -> absl::Status {
        MORTISE_ASSIGN_OR_RETURN(
            result, client.Await(context, SSH_AUTH_AGAIN, [&] {
              return ssh_userauth_agent(client.session(), nullptr);
            }));
        return absl::OkStatus();
      },
      [&] { shutdown(agent.get(), SHUT_RDWR); }));
  // An agent that will not sign leaves the keys in files to be tried.
  const bool refused =
      result == SSH_AUTH_ERROR && ssh_is_connected(client.session());
  return refused ? SSH_AUTH_DENIED : result;
}

}  // namespace mortise::sftp
