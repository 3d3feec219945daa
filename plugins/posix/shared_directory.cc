#include "shared_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <map>
#include <mutex>

#include "base/per_process.h"

namespace mortise::posix {
namespace {

struct OpenDirectories {
  // The mount is a part of the key, since another one may be read-only.
  using Key = std::array<uint64_t, 4>;

  std::mutex mutex;
  std::map<Key, std::weak_ptr<const Descriptor>> by_key;
  size_t next_pruning = 0;  // The size at which closed ones are taken out.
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
  auto& [mutex, by_key, next_pruning] = PerProcess<OpenDirectories>::Shared();
  std::shared_ptr<const Descriptor> other;
  {
    const std::lock_guard lock(mutex);
    if (by_key.size() >= next_pruning) {
      std::erase_if(by_key, [](auto& each) { return each.second.expired(); });
      next_pruning = 2 * by_key.size() + 16;
    }
    auto& known = by_key[{status.stx_mnt_id, status.stx_dev_major,
                          status.stx_dev_minor, status.stx_ino}];
    other = known.lock();
    if (!other) known = own;
  }
  return other && IsStillThere(*other) ? other : own;
}

}  // namespace mortise::posix
