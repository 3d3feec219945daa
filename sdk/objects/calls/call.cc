#include "mortise/objects/call.h"

#include "calls/attempts.h"

namespace mortise::objects {

Call::Call(absl::Status result) : result_(std::move(result)) {}
Call::Call(std::unique_ptr<internal::Attempts> attempts)
    : attempts_(std::move(attempts)) {}
Call::Call(Call&& other) noexcept = default;
Call& Call::operator=(Call&& other) noexcept = default;
Call::~Call() = default;

Call internal::Access::CallOf(std::unique_ptr<Attempts> attempts) {
  return Call(std::move(attempts));
}

bool Call::Poll(const Context& context) {
  return !attempts_ || attempts_->Run(context, {});
}

absl::Status Call::Wait(const Context& context) {
  return attempts_ ? attempts_->Wait(context) : result_;
}

bool WaitBriefly(const Context& context, Call& call) {
  internal::Attempts* attempts = internal::Access::AttemptsOf(call);
  return !attempts || attempts->RunBriefly(context);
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
    WaitBriefly(context, *calls_.front());
  }
}

}  // namespace mortise::objects
