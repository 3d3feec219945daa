#include "mortise/sdk/draft.h"

#include <sys/random.h>

#include <cerrno>
#include <system_error>

namespace mortise {
namespace {

// A draft's name is this and 16 hex digits.
constexpr std::string_view kDraftPrefix = ".mortise-draft-";

bool IsDraftName(std::string_view name) {
  return name.size() == kDraftPrefix.size() + 16 &&
         name.starts_with(kDraftPrefix) &&
         name.find_first_not_of("0123456789abcdef", kDraftPrefix.size()) ==
             name.npos;
}

// A seeded generator would give a forked child the names of its parent.
std::string NewDraftName() {
  uint64_t random = 0;
  if (getentropy(&random, sizeof random) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  return Cat(kDraftPrefix, absl::Hex(random, absl::kZeroPad16));
}

// Whether the server may have done what was asked in spite of this error.
bool ReplyMayBeLost(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsCancelled(error) ||
         absl::IsDeadlineExceeded(error) ||
         ReasonOf(error) == MORTISE_REASON_OUTCOME_UNKNOWN;
}

absl::Status PublishedOrNot(const absl::Status& cause) {
  const bool ended =
      absl::IsCancelled(cause) || absl::IsDeadlineExceeded(cause);
  return WithReason(
      Error(ended ? CodeOf(cause) : MORTISE_UNKNOWN,
            "the file may or may not have been published: ", MessageOf(cause)),
      MORTISE_REASON_OUTCOME_UNKNOWN);
}

class DraftlessCursor final : public Cursor {
 public:
  explicit DraftlessCursor(std::unique_ptr<Cursor> all)
      : all_(std::move(all)) {}

  // A batch of nothing but drafts must not look like the end.
  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    while (true) {
      MORTISE_ASSIGN_OR_RETURN(std::vector<Entry> batch, all_->Next(context));
      const size_t drafts = std::erase_if(
          batch, [](const Entry& entry) { return IsDraftName(entry.name); });
      if (!batch.empty() || drafts == 0) return batch;
    }
  }

 private:
  std::unique_ptr<Cursor> all_;
};

}  // namespace

Draft::Draft(FileSystem& bare, std::string_view target)
    : bare_(bare),
      target_(target),
      path_(Cat(target.substr(0, target.rfind('/') + 1), NewDraftName())) {}

Draft::~Draft() {
  try {
    Abandon(Context().WithTimeout(std::chrono::seconds(3)));
  } catch (...) {
    // The draft stays hidden, as after any other failure to remove it.
  }
}

void Draft::Abandon(const Context& context) {
  if (std::exchange(finished_, true) || stamp_.inherited()) return;
  bare_.RemoveFile(context, path_).IgnoreError();
}

absl::Status Draft::Publish(const Context& context, int64_t size,
                            uint64_t flags) {
  MORTISE_RETURN_IF_ERROR(context.Check());
  absl::Status status = bare_.Rename(context, path_, target_, flags);
  if (ReplyMayBeLost(status)) status = Settle(context, size, flags);
  finished_ |= status.ok();
  return status;
}

// Merely looking would not do, since the first rename may still be on its way.
// But the draft can be renamed or removed only once, so we try those ourselves.
absl::Status Draft::Settle(const Context& context, int64_t size,
                           uint64_t flags) {
  if (const absl::Status ended = context.Check(); !ended.ok()) {
    return PublishedOrNot(ended);
  }
  absl::Status again = bare_.Rename(context, path_, target_, flags);
  if (again.ok()) return again;
  if (ReplyMayBeLost(again)) return PublishedOrNot(again);
  const absl::Status removed = bare_.RemoveFile(context, path_);
  finished_ = removed.ok() || absl::IsNotFound(removed);
  if (!finished_) return PublishedOrNot(removed);

  // The size tells our file from the lack of one, should somebody have removed
  // the draft. A server may also rename by linking and then unlinking, and may
  // have been stopped between the two.
  const absl::StatusOr<FileInfo> target =
      bare_.Stat(context, target_, MORTISE_STAT_NO_FOLLOW);
  if (ReplyMayBeLost(target.status())) return PublishedOrNot(target.status());
  const bool may_be_ours = target.ok() && target->size == size;
  if (!removed.ok()) {
    return may_be_ours ? absl::OkStatus()
                       : PublishedOrNot(Error(
                             MORTISE_UNKNOWN,
                             "the reply was lost, and the draft has gone"));
  }
  const bool may_be_linked = may_be_ours && (flags & MORTISE_NO_REPLACE);
  return may_be_linked ? PublishedOrNot(again) : again;
}

absl::Status RefuseDraftName(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  if (!IsDraftName(path.substr(path.rfind('/') + 1))) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, "the names that are ", kDraftPrefix,
               " and 16 hex digits are kept for unfinished files");
}

std::unique_ptr<Cursor> HideDrafts(std::unique_ptr<Cursor> cursor) {
  return std::make_unique<DraftlessCursor>(std::move(cursor));
}

absl::StatusOr<bool> RemoveLoneDrafts(const Context& context, FileSystem& bare,
                                      std::string_view directory) {
  MORTISE_ASSIGN_OR_RETURN(
      const auto cursor,
      bare.OpenCursor(context, directory, MORTISE_LIST_NAMES_ONLY));
  std::vector<std::string> drafts;
  while (true) {
    MORTISE_ASSIGN_OR_RETURN(const auto batch, cursor->Next(context));
    if (batch.empty()) break;
    for (const Entry& entry : batch) {
      if (!IsDraftName(entry.name)) return false;
      drafts.push_back(
          Cat(directory, directory.ends_with('/') ? "" : "/", entry.name));
    }
  }
  for (const std::string& draft : drafts) {
    const absl::Status removed = bare.RemoveFile(context, draft);
    if (!removed.ok() && !absl::IsNotFound(removed)) return removed;
  }
  return !drafts.empty();
}

}  // namespace mortise
