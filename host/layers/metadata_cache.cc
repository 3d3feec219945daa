#include "layers/metadata_cache.h"

#include <algorithm>
#include <cassert>
#include <list>
#include <map>
#include <optional>

#include "base/loop_detector.h"
#include "base/mutex.h"
#include "layers/changes.h"
#include "layers/forwarding.h"
#include "mortise/sdk/fork.h"

namespace mortise::host {
namespace {

// The key of a cached answer. Keys are sorted by subject first, so that all the
// answers about one path can be dropped together.
struct Question {
  // The answer is dropped when this path or one below it changes. It does not
  // end in '/'.
  std::string subject;
  std::string text;  // The operation, its flags, and the rest of the path.
  uint64_t Hash() const { return std::hash<std::string>()(subject + text); }
  bool operator<(const Question& other) const {
    return std::tie(subject, text) < std::tie(other.subject, other.text);
  }
};

Question QuestionAbout(std::string_view slot, std::string_view path,
                       uint64_t flags, bool by_prefix = false) {
  const size_t end =
      by_prefix || path.ends_with('/') ? path.rfind('/') : path.size();
  return {Cat(path.substr(0, end)), Cat(slot, flags, " ", path.substr(end))};
}

// The result of a listing or a stat. A stat has one entry with no name. If it
// gave NOT_FOUND, it has no entry, and `absence` has the message.
struct Answer {
  std::vector<Entry> entries;
  std::string absence{};
};

// The memory of the cache: answers by question, within a limit on their age and
// on their entries. Thread-safe.
class Answers {
 public:
  // Records a miss, so that Keep can tell how old the store's answer is, and
  // whether a change has overtaken it.
  struct Ticket {
    Question question;
    Environment::Time asked;
    uint64_t changes;
  };

  // `literal_names` says that each file has one path only, as in an object
  // store.
  Answers(MetadataLimits limits, bool literal_names,
          std::shared_ptr<Environment> environment)
      : limits_(limits),
        literal_names_(literal_names),
        environment_(std::move(environment)) {}

  bool Fits(const Answer& answer) const {
    return Cost(answer) <= limits_.entries;
  }

  // Gives the cached answer, or null. Sets `ticket`, for a later Keep.
  std::shared_ptr<const Answer> Find(Question question, Ticket& ticket) {
    const Environment::Time now = environment_->Now();
    std::shared_ptr<const Answer> answer;
    {
      const MutexLock lock(mutex_);
      const auto found = kept_.find(question);
      if (found != kept_.end() && now < found->second.expires) {
        answer = found->second.answer;
        by_use_.splice(by_use_.end(), by_use_, found->second.use);
        found->second.used = ++uses_;
      }
      ticket = {std::move(question), now, changes_};
    }
    environment_->Count(answer ? "metadata.hits" : "metadata.misses", 1);
    return answer;
  }

  void Keep(const Ticket& ticket, Answer answer) {
    if (!Fits(answer)) return;
    const MutexLock lock(mutex_);
    if (ticket.changes != changes_) return;  // It may be out of date already.
    const auto old = kept_.find(ticket.question);
    if (old != kept_.end()) Drop(old);
    cost_ += Cost(answer);
    if (cost_ > limits_.entries) MakeRoomFor(ticket.question);
    const auto added = kept_.try_emplace(ticket.question).first;
    added->second = {std::make_shared<Answer>(std::move(answer)),
                     ticket.asked + limits_.age,
                     by_use_.insert(by_use_.end(), &added->first), ++uses_};
  }

  // Drops every answer that a change to `path` could have made wrong.
  void Forget(std::string_view path) {
    const MutexLock lock(mutex_);
    ++changes_;
    // Through links and dots, any other path may lead to the same place.
    if (!literal_names_) {
      while (!kept_.empty()) Drop(kept_.begin());
      return;
    }
    // A key appears in the listings of all the directories above it, and can
    // make them exist. So drop the answers about those too.
    for (size_t end = 0; end <= path.size(); ++end) {
      if (end < path.size() && path[end] != '/') continue;
      const Question first{Cat(path.substr(0, end)), ""};
      for (auto next = kept_.lower_bound(first);
           next != kept_.end() && next->first.subject == first.subject;) {
        Drop(next++);
      }
    }
  }

 private:
  struct Kept {
    std::shared_ptr<const Answer> answer;
    Environment::Time expires;
    std::list<const Question*>::iterator use;
    int64_t used;  // The value of `uses_` at its last use.
  };

  static uint64_t Cost(const Answer& answer) {
    return std::max<uint64_t>(answer.entries.size(), 1);
  }

  void Drop(std::map<Question, Kept>::iterator kept)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    cost_ -= Cost(*kept->second.answer);
    by_use_.erase(kept->second.use);
    kept_.erase(kept);
  }

  // Drops answers until `cost_`, which includes the new one's, is in the limit.
  void MakeRoomFor(const Question& question)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    assert(!by_use_.empty());  // The new answer would fit on its own.
    const bool looping =
        loops_.IsLooping(question.Hash(), kept_.at(*by_use_.front()).used);
    while (cost_ > limits_.entries) {
      const auto use =
          looping
              ? std::prev(by_use_.end(), LoopDetector::Spared(kept_.size()) + 1)
              : by_use_.begin();
      const auto kept = kept_.find(**use);
      loops_.NoteDropped(kept->first.Hash(), kept->second.used, kept_.size());
      Drop(kept);
    }
  }

  const MetadataLimits limits_;
  const bool literal_names_;
  const std::shared_ptr<Environment> environment_;
  ForkSafeMutex mutex_;
  std::map<Question, Kept> kept_ ABSL_GUARDED_BY(mutex_);
  // The keys of `kept_`, with the one that was used longest ago first.
  std::list<const Question*> by_use_ ABSL_GUARDED_BY(mutex_);
  uint64_t cost_ ABSL_GUARDED_BY(mutex_) = 0;     // Of all kept answers.
  uint64_t changes_ ABSL_GUARDED_BY(mutex_) = 0;  // The calls of Forget so far.
  int64_t uses_ ABSL_GUARDED_BY(mutex_) = 0;
  LoopDetector loops_ ABSL_GUARDED_BY(mutex_);
};

// Passes a store's listing on, and caches it if it is read to its end and fits.
class RecordingCursor final : public ForwardingCursor {
 public:
  RecordingCursor(std::unique_ptr<Cursor> inner,
                  std::shared_ptr<Answers> answers, Answers::Ticket ticket)
      : ForwardingCursor(std::move(inner)),
        answers_(std::move(answers)),
        ticket_(std::move(ticket)) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    auto batch = inner_->Next(context);
    if (!record_) return batch;
    if (batch.ok() && batch->empty()) {
      answers_->Keep(ticket_, *std::move(record_));
    } else if (batch.ok()) {
      std::vector<Entry>& entries = record_->entries;
      entries.insert(entries.end(), batch->begin(), batch->end());
      if (answers_->Fits(*record_)) return batch;
    }
    record_.reset();
    return batch;
  }

 private:
  std::shared_ptr<Answers> answers_;
  Answers::Ticket ticket_;
  std::optional<Answer> record_ = Answer();  // Empty once recording is over.
};

// Gives the entries of a cached listing.
class ReplayingCursor final : public Cursor {
 public:
  explicit ReplayingCursor(std::shared_ptr<const Answer> answer)
      : answer_(std::move(answer)), rest_(answer_->entries) {}

  absl::StatusOr<std::vector<Entry>> Next(const Context& context) override {
    constexpr size_t kBatch = 1000;
    MORTISE_RETURN_IF_ERROR(context.Check());
    const auto batch = rest_.first(std::min(kBatch, rest_.size()));
    rest_ = rest_.subspan(batch.size());
    return std::vector<Entry>(batch.begin(), batch.end());
  }

 private:
  std::shared_ptr<const Answer> answer_;
  std::span<const Entry> rest_;
};

// The layer itself, which answers stat and listings from Answers where it can.
class MetadataCache final : public ForwardingFileSystem {
 public:
  MetadataCache(std::shared_ptr<FileSystem> inner,
                std::shared_ptr<Answers> answers)
      : ForwardingFileSystem(std::move(inner)), answers_(std::move(answers)) {}

  uint64_t capabilities() const override {
    return inner_->capabilities() & ~MORTISE_FS_SHARED;
  }

  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    if (IsRelative(path)) return inner_->Stat(context, path, flags);
    MORTISE_RETURN_IF_ERROR(context.Check());
    Answers::Ticket ticket;
    if (const auto answer =
            answers_->Find(QuestionAbout("stat", path, flags), ticket)) {
      if (!answer->entries.empty()) return answer->entries[0].info;
      return Error(MORTISE_NOT_FOUND, answer->absence);
    }
    auto info = inner_->Stat(context, path, flags);
    if (info.ok()) {
      answers_->Keep(ticket, {{Entry{"", *info}}});
    } else if (absl::IsNotFound(info.status())) {
      answers_->Keep(ticket, {{}, Cat(info.status().message())});
    }
    return info;
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context& context,
                                                     std::string_view path,
                                                     uint64_t flags) override {
    if (IsRelative(path)) return inner_->OpenCursor(context, path, flags);
    MORTISE_RETURN_IF_ERROR(context.Check());
    Answers::Ticket ticket;
    if (auto answer = answers_->Find(
            QuestionAbout("list", path, flags, flags & MORTISE_LIST_PREFIX),
            ticket)) {
      return std::make_unique<ReplayingCursor>(std::move(answer));
    }
    MORTISE_ASSIGN_OR_RETURN(auto cursor,
                             inner_->OpenCursor(context, path, flags));
    return std::make_unique<RecordingCursor>(std::move(cursor), answers_,
                                             std::move(ticket));
  }

 private:
  // A relative path is never cached, since its meaning changes with the working
  // directory.
  static bool IsRelative(std::string_view path) {
    return !path.starts_with('/');
  }

  std::shared_ptr<Answers> answers_;
};

}  // namespace

std::shared_ptr<FileSystem> AddMetadataCache(
    std::shared_ptr<FileSystem> inner, MetadataLimits limits,
    std::shared_ptr<Environment> environment) {
  const auto answers = std::make_shared<Answers>(
      limits, !(inner->capabilities() & MORTISE_FS_REAL_DIRECTORIES),
      std::move(environment));
  return std::make_shared<MetadataCache>(
      WatchChanges(std::move(inner),
                   [answers](std::string_view path) { answers->Forget(path); }),
      answers);
}

}  // namespace mortise::host
