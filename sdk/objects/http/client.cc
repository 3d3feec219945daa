// Calls over HTTP: Client and Service.

#include "absl/strings/str_replace.h"
#include "base/urls.h"
#include "http/transport.h"

namespace mortise::objects {
namespace {

// A server may quote what it was sent.
absl::Status WithoutSecrets(const absl::Status& status,
                            const Request& request) {
  if (status.ok() || !request.credentials) return status;
  std::string message(MessageOf(status));
  for (const auto& [name, value] : request.credentials->values) {
    if (value.size() < 8) continue;  // It would blank ordinary words.
    absl::StrReplaceAll({{value, Cat(kBlank)}, {Escape(value), Cat(kBlank)}},
                        &message);
  }
  return WithMessage(status, message);
}

class HttpAttempts final : public internal::Attempts {
 public:
  HttpAttempts(internal::Transport& transport, Client::Prepare prepare,
               Client::Conclude conclude)
      : Attempts(transport.resources()),
        transport_(transport),
        prepare_(std::move(prepare)),
        conclude_(std::move(conclude)) {}

  std::unique_ptr<Attempt> TakeStream() { return std::move(attempt_); }

 private:
  absl::Status Begin(const Context& context) override {
    MORTISE_ASSIGN_OR_RETURN(Request request, prepare_(context));
    MORTISE_ASSIGN_OR_RETURN(attempt_, transport_.Send(std::move(request)));
    return absl::OkStatus();
  }

  std::optional<Outcome> Await(Context::Clock::time_point limit) override {
    std::optional<Reply> reply = attempt_->WaitUntil(limit);
    if (!reply) return std::nullopt;
    std::unique_ptr<Attempt> attempt = std::move(attempt_);
    const Request& request = attempt->request();
    const int sendings = ReceiptOf(*reply).sendings;
    if (sendings > 0 && !request.on_link)
      transport_.resources().has_connected = true;
    // Only a refusal shows that nothing was done.
    const bool refused = reply->status / 100 == 3 || reply->status / 100 == 4;
    Outcome outcome{
        .status = {},
        .ended = ReceiptOf(*reply).ended,
        .contact = sendings > 0      ? Contact::kMade
                   : request.on_link ? Contact::kNoneAndFinal
                                     : Contact::kNone,
        .in_doubt = request.publishes && sendings > (refused ? 1 : 0)};
    outcome.status = WithoutSecrets(conclude_(request, *reply), request);
    if (outcome.status.ok() && ReceptionOf(request).streams)
      attempt_ = std::move(attempt);
    return outcome;
  }

  bool publishes() const override { return attempt_->request().publishes; }

  internal::Transport& transport_;
  const Client::Prepare prepare_;
  const Client::Conclude conclude_;
  std::unique_ptr<Attempt> attempt_;
};

}  // namespace

std::unique_ptr<Attempt> TakeStream(Call& call) {
  return static_cast<HttpAttempts*>(internal::Access::AttemptsOf(call))
      ->TakeStream();
}

Client::Client(std::unique_ptr<internal::Transport> transport)
    : transport_(std::move(transport)) {}

Client::~Client() = default;

absl::StatusOr<std::unique_ptr<Client>> Client::Create(
    const Config& config, std::string_view ca_file) {
  MORTISE_ASSIGN_OR_RETURN(auto transport,
                           internal::Transport::Create(config, ca_file));
  return std::unique_ptr<Client>(new Client(std::move(transport)));
}

Call Client::Start(Prepare prepare, Conclude conclude) {
  return internal::Access::CallOf(std::make_unique<HttpAttempts>(
      *transport_, std::move(prepare), std::move(conclude)));
}

const Services& Client::services() const {
  return transport_->resources().services();
}

absl::Status Service::Authorize(const Context&, Request&) {
  return absl::OkStatus();
}

absl::Status Service::Check(const Request&, const Reply& reply) {
  return reply.succeeded() ? absl::OkStatus() : ErrorForReply(reply);
}

absl::Status Service::Verdict(const Request& request, const Reply& reply) {
  // A refusal whose body is cut short may lack the name that says to try again.
  return reply.failure.ok() ? Check(request, reply) : reply.failure;
}

Call Service::Start(Request request, Parse parse) {
  return client_.Start(
      [this, request = std::move(request)](
          const Context& context) -> absl::StatusOr<Request> {
        Request attempt = request;
        MORTISE_RETURN_IF_ERROR(Authorize(context, attempt));
        return attempt;
      },
      [this, parse = std::move(parse)](const Request& sent, Reply& reply) {
        MORTISE_RETURN_IF_ERROR(Verdict(sent, reply));
        return parse ? parse(reply) : absl::OkStatus();
      });
}

absl::StatusOr<Reply> Service::Fetch(const Context& context, Request request) {
  Reply whole;
  MORTISE_RETURN_IF_ERROR(Start(std::move(request), [&](Reply& reply) {
                            whole = std::move(reply);
                            return absl::OkStatus();
                          }).Wait(context));
  return whole;
}

}  // namespace mortise::objects
