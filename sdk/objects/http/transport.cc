#include "http/transport.h"

#include <unistd.h>

#include <algorithm>

#include "http/event_loop.h"
#include "http/library_gate.h"
#include "mortise/objects/http_bucket.h"
#include "mortise/services.h"

namespace mortise::objects {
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
  const std::string_view option = config.Text("ca_bundle");
  std::string file(option.empty() ? of_store : option);
  if (file.empty()) settings.ca_directory = VariableOr("SSL_CERT_DIR");
  for (const char* name :
       {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"}) {
    if (file.empty()) file = VariableOr(name);
  }
  if (file.starts_with("~/")) file.replace(0, 1, VariableOr("HOME"));
  settings.ca_file = std::move(file);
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

std::vector<Option> HttpBucket::Options(std::vector<Option> own) {
  constexpr int32_t kInteger = MORTISE_OPTION_INTEGER;
  own.insert(own.end(),
             {Resources::kMemoryOption,
              {"connections", kInteger, "128", "The most requests in flight"},
              {"connect_timeout_ms", kInteger, "10000",
               "How long a connection may take to open"},
              {"stall_timeout_ms", kInteger, "30000",
               "How long a request may go with no byte moving"},
              Resources::kRetriesOption,
              Resources::kRetryWaitOption,
              {"ca_bundle", MORTISE_OPTION_TEXT, "",
               "A file of the certificates to trust"},
              {"verify_tls", MORTISE_OPTION_BOOL, "true",
               "Check the server's certificate"}});
  return own;
}

// The instance's place on an event loop.
struct internal::Transport::Link {
  explicit Link(const TransportSettings& settings)
      : queue(EventLoop::NewQueue(settings)) {}

  const std::shared_ptr<EventLoop::Queue> queue;
  const std::shared_ptr<EventLoop> loop = EventLoop::Join();
};

internal::Transport::Transport(std::unique_ptr<Resources> resources)
    : resources_(std::move(resources)),
      settings_(std::make_unique<TransportSettings>()) {}

internal::Transport::~Transport() = default;

absl::StatusOr<std::unique_ptr<internal::Transport>>
internal::Transport::Create(const Config& config, std::string_view ca_file) {
  MORTISE_ASSIGN_OR_RETURN(auto resources, Resources::Create(config));
  MORTISE_ASSIGN_OR_RETURN(const int64_t connect_ms,
                           config.IntegerIn("connect_timeout_ms", 1, kDayMs));
  MORTISE_ASSIGN_OR_RETURN(const int64_t stall_ms,
                           config.IntegerIn("stall_timeout_ms", 1, kDayMs));
  std::unique_ptr<Transport> made(new Transport(std::move(resources)));
  TransportSettings& settings = *made->settings_;
  settings.connections = made->resources().connections();
  settings.connect_timeout = milliseconds(connect_ms);
  settings.stall_timeout = milliseconds(stall_ms);
  ChooseTrust(config, ca_file, settings);
  return made;
}

absl::StatusOr<std::unique_ptr<Attempt>> internal::Transport::Send(
    Request request) {
  if (LibrariesAreGone()) {
    return Error(MORTISE_FAILED_PRECONDITION, "OpenSSL has been shut down");
  }
  MORTISE_RETURN_IF_ERROR(CheckHeaders(request.headers));
  resources_->Count("requests");
  const Link& link = link_.Get(*settings_);
  auto transfer = std::make_shared<Transfer>(std::move(request));
  MORTISE_RETURN_IF_ERROR(link.loop->Add(link.queue, transfer));
  return std::make_unique<Attempt>(*link.loop, std::move(transfer));
}

}  // namespace mortise::objects
