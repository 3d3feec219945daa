// The archives that an instance has opened, and when to trust them.

#ifndef MORTISE_PLUGINS_BUNDLE_ARCHIVE_CACHE_H_
#define MORTISE_PLUGINS_BUNDLE_ARCHIVE_CACHE_H_

#include <chrono>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "address.h"
#include "archive.h"
#include "base/loop_detector.h"
#include "base/mutex.h"
#include "mortise/sdk/config.h"

namespace mortise::bundle {

struct CacheRules {
  uint64_t most_directory_bytes;
  uint64_t most_memory;  // The archive used last is kept whatever its size.
  std::chrono::milliseconds max_age;
};

// Thread-safe and fork-safe.
class ArchiveCache {
 public:
  using Shared = std::shared_ptr<const Archive>;

  ArchiveCache(FileSystem& files, Services services, const CacheRules& rules)
      : files_(files), services_(services), rules_(rules) {}

  // The archive as it is now; or if it is remote, as it was within max_age.
  absl::StatusOr<Shared> Get(const Context& context, const Address& address);

  // What is kept, if it has a version that the caller can check. Else null.
  Shared Unchecked(const std::string& uri);

  // The caller has seen that the store still has this archive, or has not.
  void Confirm(const std::string& uri, const Shared& archive);
  void Forget(const std::string& uri, const Shared& archive);

 private:
  struct Slot {
    std::string uri;
    Shared archive;
    Context::Clock::time_point confirmed;
    int64_t used;  // The value of `uses_` at its last use.
    size_t memory() const;
  };
  class Turn;

  // Finding a slot counts as using it.
  Slot* Use(const std::string& uri) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Shared Remove(std::list<Slot>::iterator slot)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Null if nothing is kept that is still good.
  absl::StatusOr<Shared> Kept(const Context& context, const Address& address);
  absl::StatusOr<Shared> Load(const Context& context, const std::string& uri);
  void Keep(const std::string& uri, const Shared& archive);

  FileSystem& files_;
  const Services services_;
  const CacheRules rules_;
  ForkSafeMutex mutex_;
  // The one used last is first.
  std::list<Slot> slots_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, std::list<Slot>::iterator> by_uri_
      ABSL_GUARDED_BY(mutex_);
  size_t memory_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t uses_ ABSL_GUARDED_BY(mutex_) = 0;
  LoopDetector loops_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, ProcessStamp> loading_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_ARCHIVE_CACHE_H_
