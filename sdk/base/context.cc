#include "mortise/sdk/context.h"

#include <algorithm>

namespace mortise {

Context Context::WithDeadline(Clock::time_point deadline) const {
  Context result = *this;
  result.deadline_ = std::min(deadline_, deadline);
  return result;
}

Context Context::WithTimeout(std::chrono::nanoseconds timeout) const {
  const Clock::time_point now = Clock::now();
  if (timeout >= Clock::time_point::max() - now) return *this;
  return WithDeadline(now + timeout);
}

mortise_code Context::CheckCode() const {
  if (cancelled_ && cancelled_->load(std::memory_order_relaxed)) {
    return MORTISE_CANCELLED;
  }
  const mortise_code inherited = call_     ? call_->check(call_)
                                 : parent_ ? parent_->CheckCode()
                                           : MORTISE_OK;
  if (inherited != MORTISE_OK) return inherited;
  const bool late =
      deadline_ != Clock::time_point::max() && Clock::now() >= deadline_;
  return late ? MORTISE_DEADLINE_EXCEEDED : MORTISE_OK;
}

absl::Status Context::Ended(mortise_code code) {
  return code == MORTISE_DEADLINE_EXCEEDED
             ? absl::DeadlineExceededError("the deadline passed")
             : absl::CancelledError("cancelled");
}

}  // namespace mortise
