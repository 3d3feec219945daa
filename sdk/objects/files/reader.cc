#include "files/reader.h"

#include <algorithm>
#include <condition_variable>
#include <list>

#include "base/mutex.h"

namespace mortise::objects {
namespace {

using Clock = Context::Clock;

// Runs of reads that one reader follows, such as the columns of a table.
constexpr size_t kMostRuns = 8;

// The runs of one reader. A thread has a run to itself while it reads, and
// holds no lock meanwhile.
class Runs final : public Hoarder {
 public:
  void Adopt(std::unique_ptr<ReadAhead> run) {
    const MutexLock lock(mutex_);
    const ReadAhead::Reach reach = run->reach();
    slots_.push_front({std::move(run), reach, Clock::now()});
  }

  bool Hold(uint64_t offset, uint64_t size) {
    const MutexLock lock(mutex_);
    return std::any_of(slots_.begin(), slots_.end(), [&](const Slot& slot) {
      return slot.reach.Has(offset) && slot.reach.Has(offset + size);
    });
  }

  absl::Status Read(const Context& context, const RemoteFile& file,
                    int64_t access, uint64_t offset, std::span<char> data) {
    const MutexLock lock(mutex_);
    auto slot = Find(offset);
    // Bytes that another thread's run has asked for are not asked for again.
    for (; slot != slots_.end() && !slot->run; slot = Find(offset)) {
      MORTISE_RETURN_IF_ERROR(context.Check());
      mutex_.WaitFor(returned_, std::chrono::milliseconds(kCheckIntervalMs));
    }
    if (slot == slots_.end()) {
      // A promise to read in order is about the first run.
      if (access == MORTISE_ACCESS_SEQUENTIAL && slots_.size() > 1) {
        access = MORTISE_ACCESS_UNKNOWN;
      }
      slot = slots_.insert(slot, {std::make_unique<ReadAhead>(
                                      file, access, Opening{offset, nullptr}),
                                  {offset, offset},
                                  {}});
    }
    std::unique_ptr<ReadAhead> run = std::move(slot->run);
    absl::Status status;
    try {
      const MutexUnlock unlock(mutex_);
      status = run->Read(context, offset, data);
    } catch (const std::exception& error) {
      status = Error(MORTISE_INTERNAL, error.what());
    }
    if (status.ok()) {
      const ReadAhead::Reach reach = run->reach();
      slots_.push_front({std::move(run), reach, Clock::now()});
    }
    slots_.erase(slot);
    Trim();
    returned_.notify_all();
    return status;
  }

  void Shed(std::chrono::milliseconds idle) override {
    const MutexLock lock(mutex_);
    const Clock::time_point before = Clock::now() - idle;
    slots_.remove_if(
        [&](const Slot& slot) { return slot.run && slot.used < before; });
  }

  void Clear() {
    const MutexLock lock(mutex_);
    slots_.clear();
  }

 private:
  struct Slot {
    std::unique_ptr<ReadAhead> run;  // Null while a thread has it.
    ReadAhead::Reach reach;
    Clock::time_point used;
  };

  std::list<Slot>::iterator Find(uint64_t offset)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto holder =
        std::find_if(slots_.begin(), slots_.end(), [&](auto& slot) {
          return slot.reach.Has(offset) && offset < slot.reach.end;
        });
    if (holder != slots_.end()) return holder;
    return std::find_if(slots_.begin(), slots_.end(), [&](auto& slot) {
      return slot.run && offset == slot.reach.end;
    });
  }

  // Scattered reads each leave a run, and must not push out one with bytes.
  void Trim() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const bool even_with_bytes : {false, true}) {
      for (auto slot = slots_.end();
           slots_.size() > kMostRuns && --slot != slots_.begin();) {
        if (slot->run && (even_with_bytes || !slot->run->holds_memory())) {
          slot = slots_.erase(slot);
        }
      }
    }
  }

  Mutex mutex_;
  std::condition_variable returned_;
  std::list<Slot> slots_ ABSL_GUARDED_BY(mutex_);  // The last used first.
};

// Checks an object that is read through from its start.
class Verifier {
 public:
  Verifier(std::unique_ptr<Checksum> checksum, const ObjectInfo& info)
      : checksum_(std::move(checksum)),
        expected_(info.checksum),
        size_(info.file.size) {}

  absl::Status Add(uint64_t offset, std::span<const char> data) {
    const MutexLock lock(mutex_);
    if (offset <= next_ && next_ < offset + data.size()) {
      data = data.subspan(next_ - offset);
      checksum_->Add({data.data(), data.size()});
      next_ += data.size();
      if (next_ == size_) found_ = checksum_->Finish();
    }
    if (next_ < size_ || found_ == expected_) return absl::OkStatus();
    return Error(MORTISE_DATA_LOSS, "the bytes that came have the checksum ",
                 found_, ", and the store says ", Quote(expected_));
  }

 private:
  Mutex mutex_;
  const std::unique_ptr<Checksum> checksum_ ABSL_PT_GUARDED_BY(mutex_);
  const std::string expected_;
  std::string found_ ABSL_GUARDED_BY(mutex_);
  const uint64_t size_;
  uint64_t next_ ABSL_GUARDED_BY(mutex_) = 0;
};

class ObjectReader final : public Reader {
 public:
  ObjectReader(std::shared_ptr<Source> source, std::string_view key,
               ObjectInfo object, int64_t access, Opening opening,
               std::string_view version_id)
      : Reader(object.file),
        file_{std::move(source), std::string(key), object.file,
              std::string(version_id)},
        object_(std::move(object)),
        access_(access) {
    if (!opening.bytes) return;

    local().runs->Adopt(
        std::make_unique<ReadAhead>(file_, access, std::move(opening)));
  }

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    data = data.first(CountAt(offset, data.size()));
    if (data.empty()) return 0;
    Local& state = local();
    MORTISE_RETURN_IF_ERROR(
        state.runs->Read(context, file_, access_, offset, data));
    if (state.verifier)
      MORTISE_RETURN_IF_ERROR(state.verifier->Add(offset, data));
    return data.size();
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    Local& state = local();
    std::vector<const Range*> missing;
    for (Range& range : ranges) {
      range.count = CountAt(range.offset, range.data.size());
      if (range.count == 0) continue;
      if (state.runs->Hold(range.offset, range.count)) {
        MORTISE_RETURN_IF_ERROR(
            state.runs->Read(context, file_, access_, range.offset,
                             range.data.first(range.count)));
      } else {
        missing.push_back(&range);
      }
    }
    MORTISE_RETURN_IF_ERROR(file_.FetchRanges(context, std::move(missing)));
    for (const Range& range : ranges) {
      if (!state.verifier || range.count == 0) continue;
      MORTISE_RETURN_IF_ERROR(
          state.verifier->Add(range.offset, range.data.first(range.count)));
    }
    return absl::OkStatus();
  }

 private:
  // What a forked child starts afresh.
  struct Local {
    explicit Local(const ObjectReader* reader) {
      Source& source = *reader->file_.source;
      source.resources().budget().Enrol(runs);
      if (reader->object_.checksum.empty()) return;
      if (auto checksum = source.NewChecksum())
        verifier.emplace(std::move(checksum), reader->object_);
    }
    // The budget may hold the runs for a moment longer than the file lasts.
    ~Local() { runs->Clear(); }

    std::shared_ptr<Runs> runs = std::make_shared<Runs>();
    std::optional<Verifier> verifier;
  };

  Local& local() { return local_.Get(this); }

  uint64_t CountAt(uint64_t offset, uint64_t wanted) const {
    const auto size = static_cast<uint64_t>(info().size);
    return offset < size ? std::min(wanted, size - offset) : 0;
  }

  const RemoteFile file_;
  const ObjectInfo object_;
  const int64_t access_;
  PerProcess<Local> local_;
};

}  // namespace

FirstRange FirstRangeFor(const ReadHints& hints) {
  const uint64_t usual = hints.access == MORTISE_ACCESS_SEQUENTIAL ? kMiB
                         : hints.first_size > 0                    ? 1
                         : hints.access == MORTISE_ACCESS_RANDOM   ? 16 * kKiB
                                                                   : kSlabSize;
  return {std::min(hints.first_offset, uint64_t{1} << 62),
          std::clamp(hints.first_size, usual, kLargestFetch)};
}

bool OpensWithoutRequest(const ReadHints& hints) {
  // An empty file is never read, so its reader would not notice a stale hint.
  return !hints.version.empty() && hints.size > 0 && hints.first_size == 0;
}

absl::StatusOr<OpenedObject> FetchFirstRange(const Context& context,
                                             Source& source,
                                             std::string_view key,
                                             FirstRange first) {
  Opening opening{first.offset,
                  std::make_unique<Spool>(source.resources().budget())};
  std::vector<Piece> sink =
      opening.bytes->Reserve(first.size, Need::kReadAhead);
  if (sink.empty()) sink = {{nullptr, 1}};
  ObjectInfo object;
  const auto opened = [&](ObjectInfo found, uint64_t offset, uint64_t count) {
    object = std::move(found);
    opening.offset = offset;
    opening.bytes->Truncate(count);
  };
  MORTISE_RETURN_IF_ERROR(
      source.Open({Cat(key)}, first.offset, std::move(sink), opened)
          .Wait(context));
  if (object.file.kind == Kind::kDirectory) {
    return ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY);
  }
  return OpenedObject{std::move(object), std::move(opening)};
}

absl::StatusOr<std::unique_ptr<Reader>> OpenObject(
    const Context& context, std::shared_ptr<Source> source,
    std::string_view key, const ReadHints& hints) {
  if (OpensWithoutRequest(hints)) {
    const FileInfo info{Kind::kFile, hints.size, 0, std::string(hints.version)};
    return NewObjectReader(std::move(source), key, {info}, hints.access, {});
  }
  MORTISE_ASSIGN_OR_RETURN(
      OpenedObject opened,
      FetchFirstRange(context, *source, key, FirstRangeFor(hints)));
  return NewObjectReader(std::move(source), key, std::move(opened.object),
                         hints.access, std::move(opened.opening));
}

std::unique_ptr<Reader> NewObjectReader(std::shared_ptr<Source> source,
                                        std::string_view key, ObjectInfo info,
                                        int64_t access, Opening opening,
                                        std::string_view version_id) {
  return std::make_unique<ObjectReader>(std::move(source), key, std::move(info),
                                        access, std::move(opening), version_id);
}

}  // namespace mortise::objects
