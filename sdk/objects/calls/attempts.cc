#include "calls/attempts.h"

#include <thread>

namespace mortise::objects {
namespace {

using Clock = Context::Clock;

// Marks on a status. No caller sees the first.
constexpr std::string_view kAgain = "again";
constexpr std::string_view kInDoubt = "in_doubt";

// How often a call goes again at once before it counts as a failure.
constexpr int kMostHurried = 12;
constexpr int kMostFailuresUnconnected = 3;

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

bool internal::Attempts::RunBriefly(const Context& context) {
  return Run(
      context,
      std::min(context.deadline(),
               Clock::now() + std::chrono::milliseconds(kCheckIntervalMs)));
}

absl::Status internal::Attempts::Wait(const Context& context) {
  while (!RunBriefly(context)) {
    if (absl::Status ended = context.Check(); !ended.ok()) {
      in_doubt_ |= under_way_ && publishes();
      return Doubted(ended);
    }
  }
  return *result_;
}

bool internal::Attempts::Run(const Context& context, Clock::time_point limit) {
  while (!result_) {
    if (under_way_) {
      const std::optional<Outcome> outcome = Await(limit);
      if (!outcome) return false;
      under_way_ = false;
      Judge(context, *outcome);
      continue;
    }
    if (failures_ > 0 && next_attempt_ > Clock::now()) {
      std::this_thread::sleep_until(std::min(next_attempt_, limit));
      if (next_attempt_ > Clock::now()) return false;
    }
    if (context.CheckCode() != MORTISE_OK) return false;
    const absl::Status begun = Begin(context);
    under_way_ = begun.ok();
    if (under_way_) continue;
    // That this caller has given up does not end it for a later one.
    if (context.CheckCode() != MORTISE_OK) return false;
    result_ = Doubted(begun);
  }
  return true;
}

void internal::Attempts::Judge(const Context& context, const Outcome& outcome) {
  in_doubt_ |= outcome.in_doubt;
  absl::Status status = outcome.status;
  if (status.ok()) {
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
      outcome.contact == Contact::kNoneAndFinal ||
      (outcome.contact == Contact::kNone && !resources_.has_connected &&
       failures_ >= kMostFailuresUnconnected);
  if (absl::IsUnavailable(status) && !hopeless) {
    if (const auto next =
            backoff_.Next(status, outcome.ended, context.deadline())) {
      resources_.Count("retries");
      next_attempt_ = *next;
      hurried_ = 0;
      return;
    }
  }
  if (failures_ > 1 && absl::IsUnavailable(status)) {
    status = WithMessage(status,
                         Cat(status.message(), " (", failures_, " attempts)"));
  }
  result_ = Doubted(status);
}

absl::Status internal::Attempts::Doubted(const absl::Status& status) const {
  return in_doubt_ ? WithDetail(status, kInDoubt, "true") : status;
}

}  // namespace mortise::objects
