#include "client/credentials.h"

#include <thread>

#include "absl/cleanup/cleanup.h"
#include "formats/settings.h"

namespace mortise::cloud {

using namespace objects;

namespace {

constexpr int64_t kSecond = 1'000'000'000;
// Before the expiry; or half of a short life.
constexpr int64_t kRefreshAhead = 300 * kSecond;
// How soon a source that has failed is asked again: while the old credentials
// last, and when there are none.
constexpr int64_t kPauseWithSpare = 10 * kSecond;
constexpr int64_t kPauseWithout = kSecond;
// How long it is believed that no source has any.
constexpr int64_t kAnonymousFor = 60 * kSecond;

class TokenService final : public Service {
 public:
  using Service::Service;

  absl::Status Check(const Request&, const Reply& reply) override {
    if (reply.succeeded()) return absl::OkStatus();
    const Json body = Json::Parse(reply.body).value_or(Json());
    return ErrorForReply(reply, body["error"].text(),
                         FirstOf({body["error_description"].text(),
                                  body["error"]["message"].text()}));
  }
};

}  // namespace

CredentialCache::State CredentialCache::Snapshot() {
  const Lock lock(mutex_);
  return state_;
}

bool CredentialCache::TakeTurn() {
  const ProcessStamp here;
  const Lock lock(mutex_);
  if (refresher_ && !refresher_->inherited()) return false;
  refresher_ = here;
  return true;
}

void CredentialCache::EndTurn() {
  const Lock lock(mutex_);
  refresher_.reset();
}

bool CredentialCache::Usable(const State& state) const {
  if (!state.current || state.rejected) return false;
  if (!state.source) return state.tried_all || !insist_;
  return state.current->expires_ns == 0 || now_() < state.current->expires_ns;
}

absl::StatusOr<CredentialCache::Shared> CredentialCache::Get(
    const Context& context, bool for_writing) {
  if (for_writing) insist_ = true;

  while (true) {
    State state = Snapshot();
    const bool usable = Usable(state);
    if (now_() < state.refresh_ns) {
      if (usable) return state.current;
      if (state.failure_code) return Error(state.failure_code, state.failure);
    }
    if (!TakeTurn()) {
      if (usable) return state.current;
      MORTISE_RETURN_IF_ERROR(context.Check());
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      continue;
    }
    const absl::Cleanup turn = [this] { EndTurn(); };
    const State latest = Snapshot();
    if (latest.current != state.current ||
        latest.refresh_ns != state.refresh_ns) {
      continue;  // Another thread has just done it.
    }
    const absl::Status status = Refresh(context, state);
    if (!status.ok()) MORTISE_RETURN_IF_ERROR(context.Check());
    state.failure_code = CodeOf(status);
    state.failure = MessageOf(status);
    if (!status.ok()) {
      state.refresh_ns = now_() + (usable ? kPauseWithSpare : kPauseWithout);
    }
    const Lock lock(mutex_);
    state_ = state;
    if (status.ok() || usable) return state.current;
    return status;
  }
}

absl::Status CredentialCache::Refresh(const Context& context, State& state) {
  State next;
  next.tried_all = true;
  Credentials found;
  for (const CredentialSource& source : sources_) {
    // The identity does not change in mid-run because a source has gone.
    if (state.source && state.source != &source) continue;
    if (source.last_resort && !insist_) {
      next.tried_all = false;
      continue;
    }
    auto fetched = source.fetch(context);
    if (fetched.ok()) {
      found = *std::move(fetched);
      next.source = &source;
      break;
    }
    // That this caller gave up does not show that the source has nothing.
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (!absl::IsNotFound(fetched.status()) || state.source) {
      return Error(
          absl::IsUnavailable(fetched.status()) ? MORTISE_UNAVAILABLE
                                                : MORTISE_UNAUTHENTICATED,
          "credentials from ", source.name, ": ", fetched.status().message());
    }
    next.tried += Cat(next.tried.empty() ? "" : "; ", source.name, ": ",
                      fetched.status().message());
  }
  next.fetched_ns = now_();
  const int64_t life = found.expires_ns - next.fetched_ns;
  if (found.expires_ns != 0 && life <= 0) {
    return Error(MORTISE_UNAUTHENTICATED, "credentials from ",
                 next.source->name, ": they expired at ",
                 HttpTime(found.expires_ns));
  }
  next.refresh_ns = !next.source ? next.fetched_ns + kAnonymousFor
                    : found.expires_ns == 0
                        ? INT64_MAX
                        : found.expires_ns - std::min(kRefreshAhead, life / 2);
  next.current = std::make_shared<const Credentials>(std::move(found));
  next.renewed = state.rejected;
  state = std::move(next);
  return absl::OkStatus();
}

absl::Status CredentialCache::Refused(const absl::Status& refusal,
                                      const Shared& used, bool lapsed) {
  const Lock lock(mutex_);
  if (!state_.current || used->values != state_.current->values) {
    return Again(refusal);
  }
  if (!state_.source && !state_.tried_all) {
    insist_ = true;
    return Again(refusal);
  }
  if (!state_.source) {
    return WithMessage(WithCode(refusal, MORTISE_UNAUTHENTICATED),
                       Cat(refusal.message(), " (no credentials were found; ",
                           state_.tried, ")"));
  }
  const bool just_renewed =
      state_.renewed && now_() < state_.fetched_ns + kPauseWithout;
  if (lapsed && !just_renewed) {
    state_.rejected = true;
    return Again(refusal);
  }
  return WithMessage(refusal, Cat(refusal.message(), " (credentials from ",
                                  state_.source->name, ")"));
}

CredentialSource Fixed(std::string name, Credentials credentials) {
  return {std::move(name),
          [kept = std::move(credentials)](const Context&) { return kept; }};
}

CredentialSource HostCallback(
    const Config& config,
    std::function<absl::Status(const Credentials&)> check) {
  return {"the host's callback",
          [services = config.services(), scheme = Cat(config.name()),
           authority = Cat(config.authority()), check = std::move(check)](
              const Context& context) -> absl::StatusOr<Credentials> {
            auto fetched =
                services.FetchCredentials(context, scheme, authority);
            if (absl::IsNotFound(fetched.status())) return NotSet("none");
            if (fetched.ok()) MORTISE_RETURN_IF_ERROR(check(*fetched));
            return fetched;
          }};
}

absl::Status NotSet(std::string_view what) {
  return Error(MORTISE_NOT_FOUND, what);
}

std::string_view ValueOf(const Credentials& credentials, const char* name) {
  const auto found = credentials.values.find(name);
  return found == credentials.values.end() ? std::string_view() : found->second;
}

bool HasAddress(const Url& url) {
  return url.host.starts_with('[') ||
         url.host.find_first_not_of("0123456789.") == url.host.npos;
}

Request RequestTo(std::string_view method, const Url& url) {
  return {Cat(method), url.origin, url.path, DecodeFields(url.query)};
}

void SetForm(Request& request, const Fields& form,
             std::initializer_list<std::string_view> secrets) {
  request.method = "POST";
  request.Add("content-type", "application/x-www-form-urlencoded");
  request.body.head = EncodeFields(form);
  Credentials hidden;
  for (const std::string_view name : secrets) {
    hidden.values[Cat(name)] = ValueOf(form, name);
  }
  request.credentials = std::make_shared<const Credentials>(std::move(hidden));
}

absl::StatusOr<Json> FetchJson(const Context& context, Client& client,
                               Request request) {
  const auto reply = TokenService(client).Fetch(context, std::move(request));
  if (absl::IsUnavailable(reply.status())) return reply.status();
  if (!reply.ok()) return WithCode(reply.status(), MORTISE_UNAUTHENTICATED);
  return JsonOf(*reply);
}

absl::StatusOr<Credentials> FetchBearerToken(const Context& context,
                                             Client& client, Request request) {
  const int64_t asked = NowNs();
  MORTISE_ASSIGN_OR_RETURN(const Json body,
                           FetchJson(context, client, std::move(request)));
  return BearerTokenIn(body, asked);
}

absl::StatusOr<Credentials> BearerTokenIn(const Json& body, int64_t asked_ns) {
  const std::string token = body["access_token"].text();
  if (token.empty()) return Malformed("it has no access_token");
  const auto seconds = [&](const char* name) {
    return std::min<int64_t>(ParseCount(body[name].text()).value_or(0),
                             int64_t{1} << 32) *
           kSecond;
  };
  // Azure's App Service gives the moment alone.
  return Credentials{{{"token", token}},
                     seconds("expires_in") ? asked_ns + seconds("expires_in")
                                           : seconds("expires_on")};
}

absl::Status MetadataFailure(const absl::Status& status) {
  const auto code = DetailOf(status, "http_status");
  return !code || *code == "404" || *code == "400" || *code == "403"
             ? NotSet(MessageOf(status))
             : status;
}

}  // namespace mortise::cloud
