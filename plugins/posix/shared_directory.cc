#include "shared_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <map>

#include "base/mutex.h"
#include "base/per_process.h"

namespace mortise::posix {
namespace {

// The directories that writers have open, by their identities.
class OpenDirectories {
 public:
  // The mount is a part of the key, since another one may be read-only.
  using Key = std::array<uint64_t, 4>;

  // Gives the descriptor that is open under this key. If none is, it gives null
  // and remembers `own`.
  std::shared_ptr<const Descriptor> FindOrAdd(
      const Key& key, const std::shared_ptr<const Descriptor>& own) {
    const MutexLock lock(mutex_);
    if (by_key_.size() >= next_pruning_) {
      std::erase_if(by_key_, [](auto& each) { return each.second.expired(); });
      next_pruning_ = 2 * by_key_.size() + 16;
    }
    auto& known = by_key_[key];
    std::shared_ptr<const Descriptor> other = known.lock();
    if (!other) known = own;
    return other;
  }

 private:
  Mutex mutex_;
  std::map<Key, std::weak_ptr<const Descriptor>> by_key_
      ABSL_GUARDED_BY(mutex_);
  // The size at which the closed ones are taken out.
  size_t next_pruning_ ABSL_GUARDED_BY(mutex_) = 0;
};

// A network filesystem may give the number of a removed directory to a new one.
bool IsStillThere(const Descriptor& directory) {
  struct stat status {};
  return fstat(directory.get(), &status) == 0 && status.st_nlink > 0;
}

}  // namespace

std::shared_ptr<const Descriptor> ShareDirectory(Descriptor directory) {
  auto own = std::make_shared<const Descriptor>(std::move(directory));
  constexpr unsigned kWanted = STATX_INO | STATX_MNT_ID;
  struct statx status {};
  if (statx(own->get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, kWanted,
            &status) != 0 ||
      (status.stx_mask & kWanted) != kWanted) {
    return own;
  }
  const auto other = PerProcess<OpenDirectories>::Shared().FindOrAdd(
      {status.stx_mnt_id, status.stx_dev_major, status.stx_dev_minor,
       status.stx_ino},
      own);
  return other && IsStillThere(*other) ? other : own;
}

}  // namespace mortise::posix
