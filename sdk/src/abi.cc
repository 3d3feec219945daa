#include "mortise/sdk/abi.h"

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "internal/crossing.h"

namespace mortise {
namespace {

absl::Status BareStatus(mortise_code code, const std::string& message) {
  if (code < 0 || code > MORTISE_UNAUTHENTICATED) {
    return Error(MORTISE_UNKNOWN, "invalid code ", code, ": ", message);
  }
  if (!message.empty()) return Error(code, message);
  if (code == MORTISE_CANCELLED) return Error(code, "cancelled");
  if (code == MORTISE_DEADLINE_EXCEEDED) {
    return Error(code, "the deadline passed");
  }
  return Error(code, absl::StatusCodeToString(absl::StatusCode{code}),
               " (no message was given)");
}

}  // namespace

// What the callee has said about its failure so far.
struct OutgoingCall::Failure {
  std::string message;
  int32_t reason = MORTISE_REASON_NONE;
  std::vector<std::pair<std::string, std::string>> details;
  std::optional<std::chrono::nanoseconds> retry_after;
};

void OutgoingCall::Forget() { delete failure_; }

absl::Status OutgoingCall::ToStatus(mortise_code code) {
  const Failure& failure = FailureOf(&call_);
  absl::Status status = BareStatus(code, failure.message);
  for (const auto& [name, value] : failure.details) {
    status = WithDetail(std::move(status), name, value);
  }
  if (failure.retry_after) {
    status = WithRetryAfter(std::move(status), *failure.retry_after);
  }
  return WithReason(std::move(status), failure.reason);
}

OutgoingCall::Failure& OutgoingCall::FailureOf(mortise_call* call) {
  Failure*& failure = static_cast<OutgoingCall*>(call->self)->failure_;
  if (!failure) failure = new Failure;
  return *failure;
}

mortise_code OutgoingCall::Check(const mortise_call* call) noexcept {
  return static_cast<OutgoingCall*>(call->self)->context_.CheckCode();
}

void OutgoingCall::SetMessage(mortise_call* call,
                              mortise_string text) noexcept {
  FailureOf(call).message = View(text);
}

void OutgoingCall::SetReason(mortise_call* call, int32_t reason) noexcept {
  FailureOf(call).reason = reason;
}

void OutgoingCall::AddDetail(mortise_call* call, mortise_string name,
                             mortise_string value) noexcept {
  FailureOf(call).details.emplace_back(View(name), View(value));
}

void OutgoingCall::SetRetryAfter(mortise_call* call, int64_t wait) noexcept {
  FailureOf(call).retry_after = std::chrono::nanoseconds(wait);
}

mortise_call FieldsOf(const mortise_call* call) {
  mortise_call fields{};
  if (!call) return fields;
  // Every field has 8 bytes, so a size that ends inside a field is rounded
  // down.
  const uint64_t size = std::min<uint64_t>(call->struct_size, sizeof fields);
  std::memcpy(&fields, call, size / 8 * 8);
  return fields;
}

Context ContextOfPartial(const mortise_call* call) {
  const mortise_call fields = FieldsOf(call);
  if (fields.check) return Context(call);
  if (fields.deadline_ns == 0) return {};
  return Context().WithDeadline(
      Context::Clock::time_point(std::chrono::nanoseconds(fields.deadline_ns)));
}

mortise_code ReportStatus(mortise_call* call, const absl::Status& status) {
  const mortise_call fields = FieldsOf(call);
  if (fields.set_message) fields.set_message(call, ToC(MessageOf(status)));
  if (fields.set_reason) fields.set_reason(call, ReasonOf(status));
  if (fields.add_detail) {
    for (const auto& [name, value] : DetailsOf(status)) {
      fields.add_detail(call, ToC(name), ToC(value));
    }
  }
  const auto wait = RetryAfterOf(status);
  if (wait && fields.set_retry_after) {
    fields.set_retry_after(call, wait->count());
  }
  return CodeOf(status);
}

mortise_code ReportCurrentException(mortise_call* call) noexcept {
  // This allocates nothing, as the exception may be for lack of memory.
  const auto fail = [&](mortise_code code, std::string_view message) {
    const mortise_call fields = FieldsOf(call);
    if (fields.set_message) fields.set_message(call, ToC(message));
    if (fields.set_reason) fields.set_reason(call, MORTISE_REASON_NONE);
    return code;
  };
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return fail(MORTISE_RESOURCE_EXHAUSTED, "out of memory");
  } catch (const std::exception& error) {
    return fail(MORTISE_INTERNAL, error.what());
  } catch (...) {
    return fail(MORTISE_INTERNAL, "an unknown exception");
  }
}

absl::Status Invoke(const Context& context,
                    absl::FunctionRef<mortise_code(mortise_call*)> function) {
  return InvokeInline(context, function);
}

mortise_code Serve(
    mortise_call* call,
    absl::FunctionRef<absl::Status(const Context&)> function) noexcept {
  return ServeInline(call, function);
}

}  // namespace mortise
