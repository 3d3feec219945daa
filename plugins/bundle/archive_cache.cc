#include "archive_cache.h"

#include <thread>

#include "end_record.h"
#include "mortise/services.h"

namespace mortise::bundle {

// The right to load an archive, so that many threads that want it read its
// directory once. A turn that was taken before a fork is free in the child.
class ArchiveCache::Turn {
 public:
  Turn(ArchiveCache& cache, const std::string& uri) : cache_(cache), uri_(uri) {
    const ProcessStamp now;
    const MutexLock lock(cache_.mutex_);
    const auto [holder, is_new] = cache_.loading_.try_emplace(uri_, now);
    taken_ = is_new || holder->second.inherited();
    if (taken_) holder->second = now;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (!taken_) return;
    const MutexLock lock(cache_.mutex_);
    cache_.loading_.erase(uri_);
  }

  bool taken() const { return taken_; }

 private:
  ArchiveCache& cache_;
  const std::string& uri_;
  bool taken_;
};

size_t ArchiveCache::Slot::memory() const {
  constexpr size_t kBookkeeping = 1 << 10;
  return kBookkeeping + 2 * uri.size() + archive->directory.memory();
}

absl::StatusOr<ArchiveCache::Shared> ArchiveCache::Get(const Context& context,
                                                       const Address& address) {
  while (true) {
    MORTISE_ASSIGN_OR_RETURN(Shared kept, Kept(context, address));
    if (kept) return kept;
    if (const Turn turn(*this, address.archive); turn.taken()) {
      // Another thread may have ended its turn since we looked.
      MORTISE_ASSIGN_OR_RETURN(kept, Kept(context, address));
      return kept ? kept : Load(context, address.archive);
    }
    // A condition variable would not survive a fork.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
}

ArchiveCache::Shared ArchiveCache::Unchecked(const std::string& uri) {
  const MutexLock lock(mutex_);
  const Slot* slot = Use(uri);
  return slot && !slot->archive->file.version.empty() ? slot->archive : nullptr;
}

void ArchiveCache::Confirm(const std::string& uri, const Shared& archive) {
  if (archive->file.version.empty()) return;  // A size proves nothing.
  const MutexLock lock(mutex_);
  Slot* slot = Use(uri);
  if (slot && slot->archive == archive) slot->confirmed = Context::Clock::now();
}

void ArchiveCache::Forget(const std::string& uri, const Shared& archive) {
  const MutexLock lock(mutex_);
  const Slot* slot = Use(uri);
  if (slot && slot->archive == archive) Remove(slots_.begin());
}

ArchiveCache::Slot* ArchiveCache::Use(const std::string& uri) {
  const auto found = by_uri_.find(uri);
  if (found == by_uri_.end()) return nullptr;
  slots_.splice(slots_.begin(), slots_, found->second);
  slots_.front().used = ++uses_;
  return &slots_.front();
}

ArchiveCache::Shared ArchiveCache::Remove(std::list<Slot>::iterator slot) {
  memory_ -= slot->memory();
  Shared archive = std::move(slot->archive);
  by_uri_.erase(slot->uri);
  slots_.erase(slot);
  return archive;
}

absl::StatusOr<ArchiveCache::Shared> ArchiveCache::Kept(
    const Context& context, const Address& address) {
  Shared archive;
  {
    const MutexLock lock(mutex_);
    const Slot* slot = Use(address.archive);
    if (!slot) return nullptr;
    archive = slot->archive;
    // An outer archive has an age of its own, which must not be added to.
    const bool asking_is_free = address.local || address.nested;
    const auto age = std::chrono::duration_cast<std::chrono::milliseconds>(
        Context::Clock::now() - slot->confirmed);
    if (!asking_is_free && age < rules_.max_age) return archive;
  }
  if (!archive->file.version.empty()) {
    const absl::StatusOr<FileInfo> now =
        files_.Stat(context, address.archive, 0);
    if (!now.ok() && !absl::IsNotFound(now.status())) return now.status();
    if (now.ok() && archive->Matches(*now)) {
      Confirm(address.archive, archive);
      return archive;
    }
  }
  Forget(address.archive, archive);
  return nullptr;
}

absl::StatusOr<ArchiveCache::Shared> ArchiveCache::Load(
    const Context& context, const std::string& uri) {
  // There is no hint for a file's end, but a small archive is all tail.
  MORTISE_ASSIGN_OR_RETURN(const auto file,
                           files_.OpenReader(context, uri,
                                             {.access = MORTISE_ACCESS_RANDOM,
                                              .first_size = kTailSize}));
  MORTISE_ASSIGN_OR_RETURN(
      Directory directory,
      Directory::Read(context, *file, rules_.most_directory_bytes));
  services_.Count("bundle.directories_read");
  if (directory.hidden()) {
    services_.Log(MORTISE_LOG_WARNING,
                  Cat(Quote(uri), ": entries with the same name hide ",
                      directory.hidden(), " of its files"));
  }
  const Shared archive =
      std::make_shared<Archive>(Archive{file->info(), std::move(directory)});
  Keep(uri, archive);
  return archive;
}

void ArchiveCache::Keep(const std::string& uri, const Shared& archive) {
  std::vector<Shared> evicted;  // Freed after the mutex is.
  const MutexLock lock(mutex_);
  if (Use(uri)) evicted.push_back(Remove(slots_.begin()));
  slots_.push_front({uri, archive, Context::Clock::now(), ++uses_});
  by_uri_[uri] = slots_.begin();
  memory_ += slots_.front().memory();
  if (memory_ <= rules_.most_memory) return;
  const std::hash<std::string> hash;
  const bool looping = loops_.IsLooping(hash(uri), slots_.back().used);
  while (memory_ > rules_.most_memory && slots_.size() > 1) {
    const auto slot =
        looping ? std::next(slots_.begin(), LoopDetector::Spared(slots_.size()))
                : std::prev(slots_.end());
    loops_.NoteDropped(hash(slot->uri), slot->used, slots_.size());
    evicted.push_back(Remove(slot));
  }
}

}  // namespace mortise::bundle
