#include "client/client.h"

#include <unistd.h>

#include <algorithm>

#include "client/event_loop.h"
#include "client/library_gate.h"
#include "formats/settings.h"
#include "mortise/services.h"

namespace mortise::cloud {
namespace {

using std::chrono::milliseconds;

constexpr int64_t kDayMs = 86'400'000;

absl::Status CheckHeaders(const Fields& headers) {
  for (const auto& [name, value] : headers) {
    if (!IsHeaderName(name)) {
      return Error(MORTISE_INVALID_ARGUMENT, Quote(name),
                   " cannot be the name of a header");
    }
    if (HasControlCharacter(value)) {
      return Error(MORTISE_INVALID_ARGUMENT, "the value for the header ", name,
                   " has a line break or another control character");
    }
  }
  return absl::OkStatus();
}

void ChooseTrust(const Config& config, std::string_view of_store,
                 TransportSettings& settings) {
  const std::string chosen = FirstOf({config.Text("ca_bundle"), of_store});
  settings.ca_file = ExpandHome(
      FirstOf({chosen, Variable("CURL_CA_BUNDLE"), Variable("SSL_CERT_FILE"),
               Variable("REQUESTS_CA_BUNDLE")}));
  if (chosen.empty()) settings.ca_directory = Variable("SSL_CERT_DIR");
  settings.verify_tls = config.Bool("verify_tls");
  if (!settings.verify_tls) {
    config.services().Log(
        MORTISE_LOG_WARNING,
        Cat("verify_tls is false: ", config.name(),
            ":// will talk to any server that claims the name"));
  }
}

}  // namespace

Attempt::~Attempt() {
  if (stamp_.inherited()) {
    // Its mutex and condition may be in use by threads that are gone.
    [[maybe_unused]] const auto* const leaked = transfer_.release();
  } else if ((*transfer_)->Abandon()) {
    loop_.Wake();
  }
}

const Request& Attempt::request() const { return (*transfer_)->request(); }

std::optional<Reply> Attempt::WaitUntil(Context::Clock::time_point limit) {
  if (!(*transfer_)->WaitUntil(limit)) return {};
  return (*transfer_)->TakeReply();
}

absl::StatusOr<size_t> Attempt::Read(const Context& context,
                                     std::span<char> data) {
  Transfer& transfer = **transfer_;
  size_t done = 0;
  while (done < data.size()) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    MORTISE_ASSIGN_OR_RETURN(
        const std::optional<size_t> count,
        transfer.Read(data.subspan(done),
                      Context::Clock::now() + milliseconds(kCheckIntervalMs)));
    if (transfer.CanResume()) loop_.Wake();
    if (count == 0) break;
    done += count.value_or(0);
  }
  return done;
}

std::vector<Option> Client::Options(std::vector<Option> own) {
  constexpr int32_t kInteger = MORTISE_OPTION_INTEGER;
  own.insert(own.end(),
             {{"memory_mib", kInteger, "256",
               "The memory for the bytes of all open files"},
              {"connections", kInteger, "128", "The most requests in flight"},
              {"connect_timeout_ms", kInteger, "10000",
               "How long a connection may take to open"},
              {"stall_timeout_ms", kInteger, "30000",
               "How long a request may go with no byte moving"},
              {"retries", kInteger, "10",
               "How often a request that makes no progress is repeated"},
              {"retry_wait_ms", kInteger, "50",
               "The first wait before a repeat; it doubles up to 10 s"},
              {"ca_bundle", MORTISE_OPTION_TEXT, "",
               "A file of the certificates to trust"},
              {"verify_tls", MORTISE_OPTION_BOOL, "true",
               "Check the server's certificate"}});
  return own;
}

// The instance's place on an event loop.
struct Client::Link {
  explicit Link(const TransportSettings& settings)
      : queue(EventLoop::NewQueue(settings)) {}

  const std::shared_ptr<EventLoop::Queue> queue;
  const std::shared_ptr<EventLoop> loop = EventLoop::Join();
};

Client::Client(const Config& config)
    : services_(config.services()),
      scheme_(config.name()),
      transport_(std::make_unique<TransportSettings>()) {}

Client::~Client() = default;

absl::StatusOr<std::unique_ptr<Client>> Client::Create(
    const Config& config, std::string_view ca_file) {
  std::unique_ptr<Client> client(new Client(config));
  TransportSettings& transport = *client->transport_;
  absl::Status status;
  const auto get = [&](std::string_view name, int64_t least, int64_t most) {
    const auto value = config.IntegerIn(name, least, most);
    status.Update(value.status());
    return value.value_or(least);
  };
  client->memory_ = get("memory_mib", 1, 1 << 24) * kMiB;
  client->policy_.retries = get("retries", 0, 1000);
  client->policy_.first = milliseconds(get("retry_wait_ms", 0, 10'000));
  transport.connections = get("connections", 1, 1024);
  transport.connect_timeout =
      milliseconds(get("connect_timeout_ms", 1, kDayMs));
  transport.stall_timeout = milliseconds(get("stall_timeout_ms", 1, kDayMs));
  MORTISE_RETURN_IF_ERROR(status);
  ChooseTrust(config, ca_file, transport);
  return client;
}

absl::StatusOr<std::unique_ptr<Attempt>> Client::Send(Request request) {
  if (LibrariesAreGone()) {
    return Error(MORTISE_FAILED_PRECONDITION, "OpenSSL has been shut down");
  }
  MORTISE_RETURN_IF_ERROR(CheckHeaders(request.headers));
  Count("requests");
  const Link& link = link_.Get(*transport_);
  auto transfer = std::make_shared<Transfer>(std::move(request));
  MORTISE_RETURN_IF_ERROR(link.loop->Add(link.queue, transfer));
  return std::make_unique<Attempt>(*link.loop, std::move(transfer));
}

Backoff Client::NewBackoff() const {
  return {policy_, static_cast<uint64_t>(NowNs())};
}

void Client::Count(std::string_view name, uint64_t amount) const {
  services_.Count(Cat(scheme_, ".", name), static_cast<int64_t>(amount));
}

}  // namespace mortise::cloud
