// mortise-helper: runs one isolated plugin for the host that started it, and
// ends when that host does.

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/allowance.h"
#include "isolation/channel.h"
#include "isolation/inheritance.h"
#include "service_tables.h"

namespace mortise::host {
namespace {

// The services that the plugin gets in a helper. Each is a call to the host.
class RemoteServices final : public ServiceBackend {
 public:
  explicit RemoteServices(SharedObject host) : host_(std::move(host)) {}

  void Log(int32_t level, std::string_view message) override {
    host_->Call({}, Verb::kLog, std::tie(level, message)).IgnoreError();
  }

  void Count(std::string_view name, int64_t amount) override {
    host_->Call({}, Verb::kCount, std::tie(name, amount)).IgnoreError();
  }

  absl::StatusOr<Credentials> FetchCredentials(
      const Context& context, std::string_view scheme,
      std::string_view authority) override {
    std::vector<std::pair<std::string, std::string>> values;
    int64_t expires_ns = 0;
    MORTISE_RETURN_IF_ERROR(host_->Call(context, Verb::kFetchCredentials,
                                        std::tie(scheme, authority),
                                        std::tie(values, expires_ns)));
    return Credentials{{values.begin(), values.end()}, expires_ns};
  }

 private:
  SharedObject host_;
};

// Loads the plugin. The services are never destroyed, since the process ends by
// _exit.
absl::StatusOr<std::shared_ptr<Provider>> Load(
    const std::shared_ptr<Channel>& channel, const char* path) {
  const auto host = std::make_shared<RemoteObject>(channel, 0, 0);
  MORTISE_ASSIGN_OR_RETURN(
      auto files,
      CreateRemoteFileSystem({}, [host](const Context&) { return host; }, {}));
  auto* services = new RemoteServices(host);
  const auto* tables = new ServiceTables(*services, std::move(files));
  return LoadInProcess(
      path, {tables->get(), NewValidator([services](std::string_view breach) {
               services->Log(MORTISE_LOG_ERROR, breach);
             })});
}

int Main(int argc, char** argv) {
  ucred host{};
  socklen_t size = sizeof host;
  if (argc != 2 || getsockopt(kControlDescriptor, SOL_SOCKET, SO_PEERCRED,
                              &host, &size) != 0) {
    std::fputs("This program is run by libmortise, to isolate a plugin.\n",
               stderr);
    return 2;
  }
  fcntl(kControlDescriptor, F_SETFD, FD_CLOEXEC);
  for (const int signal : {SIGINT, SIGPIPE, SIGXFSZ})
    std::signal(signal, SIG_IGN);
  AdoptEnvironment(CurrentEnvironment());
  RaiseDescriptorLimit();

  std::shared_ptr<Channel> channel;
  channel = std::make_shared<Channel>(
      Descriptor(kControlDescriptor), "the host", nullptr,
      std::make_unique<Server>([&] { return Load(channel, argv[1]); }));
  // If the host has forked, a child keeps the socket open after the host has
  // died. So also check that the host is still this process's parent.
  channel->Listen([&] { return getppid() == host.pid; });

  // Release what is open. The alarm ends this process if the plugin hangs then.
  std::signal(SIGALRM, SIG_DFL);
  alarm(2);
  channel->Close();
  _exit(0);
}

}  // namespace
}  // namespace mortise::host

int main(int argc, char** argv) { return mortise::host::Main(argc, argv); }
