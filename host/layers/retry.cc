#include "layers/retry.h"

#include <set>

#include "layers/forwarding.h"

namespace mortise::host {
namespace {

// Whether the cause of a failure may be temporary, so that a repeat could work.
bool MayPass(const absl::Status& status) {
  if (ReasonOf(status) == MORTISE_REASON_OUTCOME_UNKNOWN) return false;
  return absl::IsUnavailable(status) ||
         (absl::IsResourceExhausted(status) && RetryAfterOf(status));
}

bool MayRepeat(const Operation& operation, uint64_t claimed) {
  return operation.repeats == Operation::Repeats::kAlways ||
         (operation.repeats == Operation::Repeats::kWithAtomicCommit &&
          (claimed & MORTISE_FS_ATOMIC_COMMIT));
}

// Runs a function until it succeeds, fails for good, or uses up the policy's
// retries. It keeps no state between runs. Thread-safe.
class Retrier {
 public:
  Retrier(const BackoffPolicy& policy, std::shared_ptr<Environment> environment)
      : policy_(policy), environment_(std::move(environment)) {}

  absl::Status Run(const Context& context,
                   absl::FunctionRef<absl::Status()> attempt) const {
    absl::Status status = attempt();
    if (status.ok() || !MayPass(status)) return status;
    Backoff backoff(policy_, environment_->Random());
    for (int64_t attempts = 1; MayPass(status); ++attempts) {
      const auto next =
          backoff.Next(status, environment_->Now(), context.deadline());
      if (!next) {
        environment_->Count("retry.failures", 1);
        return WithMessage(
            status,
            Cat(status.message(), " (gave up after attempt ", attempts, ")"));
      }
      MORTISE_RETURN_IF_ERROR(
          WithPrefix(environment_->SleepUntil(context, *next),
                     Cat(status.message(), "; waiting to try again")));
      environment_->Count("retry.repeats", 1);
      status = attempt();
    }
    return status;
  }

  // Like Run, for a function that returns a StatusOr.
  template <typename Function>
  std::invoke_result_t<Function> Get(const Context& context,
                                     Function attempt) const {
    std::optional<std::invoke_result_t<Function>> result;
    MORTISE_RETURN_IF_ERROR(
        Run(context, [&] { return result.emplace(attempt()).status(); }));
    return *std::move(result);
  }

 private:
  BackoffPolicy policy_;
  std::shared_ptr<Environment> environment_;
};

// Repeats the reads of a file.
class RetryingReader final : public ForwardingReader {
 public:
  RetryingReader(std::unique_ptr<Reader> inner, Retrier retrier)
      : ForwardingReader(std::move(inner)), retrier_(std::move(retrier)) {}

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    return retrier_.Get(context,
                        [&] { return inner_->ReadAt(context, offset, data); });
  }
  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    return retrier_.Run(context,
                        [&] { return inner_->ReadRanges(context, ranges); });
  }
  absl::StatusOr<Buffer> Map(const Context& context) override {
    return retrier_.Get(context, [&] { return inner_->Map(context); });
  }

 private:
  Retrier retrier_;
};

// Repeats a listing. A cursor that has failed may have lost a batch, so the
// listing starts again, and the entries that were given already are passed
// over.
class RetryingCursor final : public ForwardingCursor {
 public:
  RetryingCursor(std::unique_ptr<Cursor> inner, std::shared_ptr<FileSystem> fs,
                 std::string_view path, uint64_t flags, Retrier retrier)
      : ForwardingCursor(std::move(inner)),
        fs_(std::move(fs)),
        path_(path),
        flags_(flags),
        retrier_(std::move(retrier)) {}
  ~RetryingCursor() override { inner_.reset(); }  // Before its filesystem.

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    if (given_.size() > kMostRemembered && inner_) return NextUnseen(context);
    return retrier_.Get(context, [&] {
      auto batch = NextUnseen(context);
      if (!batch.ok()) inner_.reset();
      return batch;
    });
  }

 private:
  // At most about this many names are remembered, to bound memory. A listing
  // that fails after more than that is not repeated.
  static constexpr size_t kMostRemembered = 100'000;

  absl::StatusOr<std::vector<Entry>> NextUnseen(const Context& context) {
    if (!inner_) {
      MORTISE_ASSIGN_OR_RETURN(inner_, fs_->OpenCursor(context, path_, flags_));
      restarted_ = true;
    }
    while (true) {
      MORTISE_ASSIGN_OR_RETURN(std::vector<Entry> batch, inner_->Next(context));
      if (batch.empty()) return batch;
      if (restarted_) {
        std::erase_if(batch, [&](const Entry& entry) {
          return given_.contains({entry.name, entry.info.kind});
        });
      }
      if (given_.size() <= kMostRemembered) {
        for (const Entry& entry : batch)
          given_.emplace(entry.name, entry.info.kind);
      }
      if (!batch.empty()) return batch;
    }
  }

  std::shared_ptr<FileSystem> fs_;
  std::string path_;
  uint64_t flags_;
  Retrier retrier_;
  // An object store may have a file and a directory of one name.
  std::set<std::pair<std::string, Kind>> given_;
  bool restarted_ = false;
};

// The layer itself. It repeats the operations whose descriptions allow that.
class RetryingFileSystem final : public ForwardingFileSystem {
 public:
  RetryingFileSystem(std::shared_ptr<FileSystem> inner, Retrier retrier)
      : ForwardingFileSystem(std::move(inner)), retrier_(std::move(retrier)) {}

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    MORTISE_ASSIGN_OR_RETURN(
        auto cursor, ForwardingFileSystem::OpenCursor(context, path, flags));
    return std::make_unique<RetryingCursor>(std::move(cursor), inner_, path,
                                            flags, retrier_);
  }

 private:
  absl::Status Perform(const Context& context, FileCall& call) override {
    const auto attempt = [&] { return call.Run(context, *inner_); };
    MORTISE_RETURN_IF_ERROR(MayRepeat(call.operation, capabilities())
                                ? retrier_.Run(context, attempt)
                                : attempt());
    // Reading a pipe uses its bytes up, so only a file's reads are repeated.
    if (call.reader && call.reader->info().kind == Kind::kFile) {
      call.reader =
          std::make_unique<RetryingReader>(std::move(call.reader), retrier_);
    }
    return absl::OkStatus();
  }

  Retrier retrier_;
};

}  // namespace

std::shared_ptr<FileSystem> AddRetries(
    std::shared_ptr<FileSystem> inner, const BackoffPolicy& policy,
    std::shared_ptr<Environment> environment) {
  return std::make_shared<RetryingFileSystem>(
      std::move(inner), Retrier(policy, std::move(environment)));
}

}  // namespace mortise::host
