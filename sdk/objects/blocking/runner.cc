#include "blocking/runner.h"

namespace mortise::objects {
namespace {

// Whether a failure leaves it open what the store has done. Any other is the
// store's refusal.
bool LeavesDoubt(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsCancelled(status) || absl::IsUnknown(status) ||
         absl::IsInternal(status);
}

class BlockingAttempts final : public internal::Attempts {
 public:
  BlockingAttempts(Runner& runner, Runner::Effect effect, Job::Work work,
                   Runner::Conclude conclude)
      : Attempts(runner.resources()),
        runner_(runner),
        effect_(effect),
        work_(std::move(work)),
        conclude_(std::move(conclude)) {}

  ~BlockingAttempts() override {
    if (!job_) return;
    if (stamp_.inherited()) {
      // Its mutex and condition may be in use by threads that are gone.
      [[maybe_unused]] const auto* const leaked = new auto(std::move(job_));
    } else {
      runner_.workers().Abandon(*job_);
    }
  }

 private:
  absl::Status Begin(const Context& context) override {
    deadline_ = context.deadline();
    auto job = std::make_shared<Job>(work_, deadline_);
    MORTISE_RETURN_IF_ERROR(runner_.workers().Add(job));
    runner_.resources().Count("requests");
    job_ = std::move(job);
    return absl::OkStatus();
  }

  std::optional<Outcome> Await(Context::Clock::time_point limit) override {
    const std::optional<absl::Status> result = job_->WaitUntil(limit);
    if (!result) return std::nullopt;
    job_ = nullptr;
    const bool doubtful = LeavesDoubt(*result);
    const bool answered = !doubtful || RetryAfterOf(*result);
    if (answered) runner_.resources().has_connected = true;
    Outcome outcome{.status = {},
                    .ended = Context::Clock::now(),
                    .contact = answered ? Contact::kMade : Contact::kNone,
                    .in_doubt = doubtful && publishes()};
    // A read ahead may outlast the deadline of the caller who began it. That
    // does not end it for a later caller.
    if (doubtful && outcome.ended >= deadline_) {
      outcome.status = Progress();
    } else {
      outcome.status = conclude_ ? conclude_(*result) : *result;
    }
    return outcome;
  }

  bool publishes() const override {
    return effect_ == Runner::Effect::kPublishes;
  }

  Runner& runner_;
  const Runner::Effect effect_;
  const Job::Work work_;
  const Runner::Conclude conclude_;
  std::shared_ptr<Job> job_;             // The attempt that is under way.
  Context::Clock::time_point deadline_;  // That it was given.
  const ProcessStamp stamp_;
};

}  // namespace

Call Runner::Start(Effect effect, Job::Work work, Conclude conclude) {
  return internal::Access::CallOf(std::make_unique<BlockingAttempts>(
      *this, effect, std::move(work), std::move(conclude)));
}

}  // namespace mortise::objects
