#include "mortise/sdk/abi.h"

#include <exception>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace mortise {
namespace {

// The caller's side of a call. It allocates only when something is set.
class OutgoingCall {
 public:
  explicit OutgoingCall(const Context& context)
      : context_(context),
        call_{sizeof(mortise_call),
              this,
              context.deadline().time_since_epoch().count(),
              Check,
              SetMessage,
              SetReason,
              AddDetail,
              SetRetryAfter} {}

  mortise_call* get() { return &call_; }

  absl::Status ToStatus(mortise_code code) const {
    absl::Status status = Bare(code);
    for (const auto& [name, value] : details_) {
      status = WithDetail(std::move(status), name, value);
    }
    if (retry_after_) status = WithRetryAfter(std::move(status), *retry_after_);
    return WithReason(std::move(status), reason_);
  }

 private:
  absl::Status Bare(mortise_code code) const {
    if (code < 0 || code > MORTISE_UNAUTHENTICATED) {
      return Error(MORTISE_UNKNOWN, "invalid code ", code, ": ", message_);
    }
    if (!message_.empty()) return Error(code, message_);
    if (code == MORTISE_CANCELLED) return Error(code, "cancelled");
    if (code == MORTISE_DEADLINE_EXCEEDED) {
      return Error(code, "the deadline passed");
    }
    return Error(code, absl::StatusCodeToString(absl::StatusCode{code}),
                 " (no message was given)");
  }

  static OutgoingCall& Of(const mortise_call* call) {
    return *static_cast<OutgoingCall*>(call->self);
  }
  static mortise_code Check(const mortise_call* call) noexcept {
    return Of(call).context_.CheckCode();
  }
  static void SetMessage(mortise_call* call, mortise_string text) noexcept {
    Of(call).message_ = View(text);
  }
  static void SetReason(mortise_call* call, int32_t reason) noexcept {
    Of(call).reason_ = reason;
  }
  static void AddDetail(mortise_call* call, mortise_string name,
                        mortise_string value) noexcept {
    Of(call).details_.emplace_back(View(name), View(value));
  }
  static void SetRetryAfter(mortise_call* call, int64_t wait) noexcept {
    Of(call).retry_after_ = std::chrono::nanoseconds(wait);
  }

  const Context& context_;
  mortise_call call_;
  std::string message_;
  int32_t reason_ = MORTISE_REASON_NONE;
  std::vector<std::pair<std::string, std::string>> details_;
  std::optional<std::chrono::nanoseconds> retry_after_;
};

mortise_code Report(mortise_call* call, const absl::Status& status) {
  call->set_message(call, ToC(MessageOf(status)));
  call->set_reason(call, ReasonOf(status));
  for (const auto& [name, value] : DetailsOf(status)) {
    call->add_detail(call, ToC(name), ToC(value));
  }
  if (const auto wait = RetryAfterOf(status)) {
    call->set_retry_after(call, wait->count());
  }
  return CodeOf(status);
}

}  // namespace

absl::Status Invoke(const Context& context,
                    absl::FunctionRef<mortise_code(mortise_call*)> function) {
  OutgoingCall call(context);
  const mortise_code code = function(call.get());
  return code == MORTISE_OK ? absl::OkStatus() : call.ToStatus(code);
}

mortise_code Serve(
    mortise_call* call,
    absl::FunctionRef<absl::Status(const Context&)> function) noexcept {
  try {
    const absl::Status status = function(Context(call));
    return status.ok() ? MORTISE_OK : Report(call, status);
  } catch (const std::exception& error) {
    return mortise_fail(call, MORTISE_INTERNAL, 0, error.what());
  } catch (...) {
    return mortise_fail(call, MORTISE_INTERNAL, 0, "an unknown exception");
  }
}

}  // namespace mortise
