#include "client/call.h"

#include <thread>

#include "absl/strings/str_replace.h"
#include "base/urls.h"

namespace mortise::cloud {
namespace {

using Clock = Context::Clock;

// Marks on a status. No caller sees the first.
constexpr std::string_view kAgain = "again";
constexpr std::string_view kInDoubt = "in_doubt";

// How often a call goes again at once before it counts as a failure.
constexpr int kMostHurried = 12;
constexpr int kMostFailuresUnconnected = 3;

// A server may quote what it was sent.
absl::Status WithoutSecrets(const absl::Status& status,
                            const Request& request) {
  if (!request.credentials) return status;
  std::string message(MessageOf(status));
  for (const auto& [name, value] : request.credentials->values) {
    if (value.size() < 8) continue;  // It would blank ordinary words.
    absl::StrReplaceAll({{value, Cat(kBlank)}, {Escape(value), Cat(kBlank)}},
                        &message);
  }
  return WithMessage(status, message);
}

}  // namespace

absl::Status Again(const absl::Status& cause) {
  return WithDetail(cause, kAgain, "mended");
}

absl::Status Progress() {
  return WithDetail(Error(MORTISE_UNAVAILABLE, "unfinished"), kAgain,
                    "further");
}

absl::Status Redirected() {
  return WithDetail(Error(MORTISE_UNAVAILABLE, "redirected"), kAgain,
                    "elsewhere");
}

bool GoesAgain(const absl::Status& status) {
  return DetailOf(status, kAgain).has_value();
}

bool InDoubt(const absl::Status& status) {
  return DetailOf(status, kInDoubt).has_value();
}

bool Call::WaitBriefly(const Context& context) {
  return Run(
      context,
      std::min(context.deadline(),
               Clock::now() + std::chrono::milliseconds(kCheckIntervalMs)));
}

absl::Status Call::Wait(const Context& context) {
  while (!WaitBriefly(context)) {
    if (absl::Status ended = context.Check(); !ended.ok()) {
      in_doubt_ |= attempt_ && attempt_->request().publishes;
      return Doubted(ended);
    }
  }
  return *result_;
}

bool Call::Run(const Context& context, Clock::time_point limit) {
  while (!result_) {
    if (attempt_) {
      std::optional<Reply> reply = attempt_->WaitUntil(limit);
      if (!reply) return false;
      Judge(context, *std::move(reply));
      continue;
    }
    if (failures_ > 0 && next_attempt_ > Clock::now()) {
      std::this_thread::sleep_until(std::min(next_attempt_, limit));
      if (next_attempt_ > Clock::now()) return false;
    }
    if (context.CheckCode() != MORTISE_OK) return false;
    auto request = prepare_(context);
    // That this caller has given up does not end it for a later one.
    if (!request.ok() && context.CheckCode() != MORTISE_OK) return false;
    auto sent =
        request.ok() ? client_->Send(*std::move(request)) : request.status();
    if (sent.ok()) {
      attempt_ = *std::move(sent);
    } else {
      result_ = Doubted(sent.status());
    }
  }
  return true;
}

void Call::Judge(const Context& context, Reply reply) {
  std::unique_ptr<Attempt> attempt = std::move(attempt_);
  const Request& request = attempt->request();
  if (reply.sendings > 0 && !request.on_link) client_->has_connected = true;
  // Only a refusal shows that nothing was done.
  const bool refused = reply.status / 100 == 3 || reply.status / 100 == 4;
  in_doubt_ |= request.publishes && reply.sendings > (refused ? 1 : 0);

  absl::Status status = conclude_(request, reply);
  if (status.ok()) {
    if (request.streams) attempt_ = std::move(attempt);
    result_ = status;
    return;
  }
  if (const auto again = DetailOf(status, kAgain)) {
    if (*again == "elsewhere") return;
    if (*again == "further") {
      backoff_.Reset();
      hurried_ = 0;
    }
    if (++hurried_ <= kMostHurried) return;
    status =
        Error(absl::IsUnavailable(status) ? MORTISE_ABORTED : CodeOf(status),
              status.message(), " (", kMostHurried, " times over)");
  }
  ++failures_;
  const bool hopeless =
      reply.sendings == 0 &&
      (request.on_link ||
       (!client_->has_connected && failures_ >= kMostFailuresUnconnected));
  if (absl::IsUnavailable(status) && !hopeless) {
    if (const auto next =
            backoff_.Next(status, reply.ended, context.deadline())) {
      client_->Count("retries");
      next_attempt_ = *next;
      hurried_ = 0;
      return;
    }
  }
  if (failures_ > 1 && absl::IsUnavailable(status)) {
    status = WithMessage(status,
                         Cat(status.message(), " (", failures_, " attempts)"));
  }
  result_ = Doubted(WithoutSecrets(status, request));
}

absl::Status Call::Doubted(const absl::Status& status) const {
  return in_doubt_ ? WithDetail(status, kInDoubt, "true") : status;
}

absl::Status Calls::Add(const Context& context, Call call, size_t most) {
  if (size() >= most) MORTISE_RETURN_IF_ERROR(WaitForFewerThan(context, most));
  calls_.emplace_back(std::move(call))->Poll(context);
  return absl::OkStatus();
}

absl::Status Calls::Poll(const Context& context) {
  absl::Status first_failure;
  for (std::optional<Call>& call : calls_) {
    if (!call->Poll(context)) continue;
    first_failure.Update(call->Wait(context));
    call.reset();
  }
  std::erase_if(calls_, [](const auto& call) { return !call; });
  return first_failure;
}

absl::Status Calls::WaitForFewerThan(const Context& context, size_t count) {
  while (true) {
    MORTISE_RETURN_IF_ERROR(Poll(context));
    if (size() < count) return absl::OkStatus();
    MORTISE_RETURN_IF_ERROR(context.Check());
    calls_.front()->WaitBriefly(context);
  }
}

absl::Status Service::Check(const Request&, const Reply& reply) {
  return reply.succeeded() ? absl::OkStatus() : ErrorForReply(reply);
}

absl::Status Service::Verdict(const Request& request, const Reply& reply) {
  // A refusal whose body is cut short may lack the name that says to try again.
  return reply.failure.ok() ? Check(request, reply) : reply.failure;
}

Call Service::Start(Request request, Parse parse) {
  return {client_,
          [this, request = std::move(request)](
              const Context& context) -> absl::StatusOr<Request> {
            Request attempt = request;
            MORTISE_RETURN_IF_ERROR(Authorize(context, attempt));
            return attempt;
          },
          [this, parse = std::move(parse)](const Request& sent, Reply& reply) {
            MORTISE_RETURN_IF_ERROR(Verdict(sent, reply));
            return parse ? parse(reply) : absl::OkStatus();
          }};
}

absl::StatusOr<Reply> Service::Fetch(const Context& context, Request request) {
  Reply whole;
  MORTISE_RETURN_IF_ERROR(Start(std::move(request), [&](Reply& reply) {
                            whole = std::move(reply);
                            return absl::OkStatus();
                          }).Wait(context));
  return whole;
}

}  // namespace mortise::cloud
