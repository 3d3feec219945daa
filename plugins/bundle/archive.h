#ifndef MORTISE_PLUGINS_BUNDLE_ARCHIVE_H_
#define MORTISE_PLUGINS_BUNDLE_ARCHIVE_H_

#include <memory>
#include <utility>

#include "base/mutex.h"
#include "directory.h"
#include "mortise/sdk/filesystem.h"
#include "mortise/sdk/fork.h"

namespace mortise::bundle {

// One mapping of an archive for all its entries, for as long as any is mapped.
// Thread-safe.
class SharedMapping {
 public:
  absl::StatusOr<std::shared_ptr<const Buffer>> Get(const Context& context,
                                                    Reader& file) {
    {
      const MutexLock lock(mutex_);
      if (auto existing = mapping_.lock()) return existing;
    }
    MORTISE_ASSIGN_OR_RETURN(Buffer mapped, file.Map(context));
    auto made = std::make_shared<const Buffer>(std::move(mapped));
    const MutexLock lock(mutex_);
    mapping_ = made;
    return made;
  }

 private:
  ForkSafeMutex mutex_;
  std::weak_ptr<const Buffer> mapping_ ABSL_GUARDED_BY(mutex_);
};

// What is known of one version of an archive. It holds no handle of the store,
// so keeping it costs no descriptor, and a forked child can use it whatever the
// store is.
struct Archive {
  FileInfo file;
  Directory directory;
  std::shared_ptr<SharedMapping> mapping = std::make_shared<SharedMapping>();

  bool Matches(const FileInfo& now) const {
    return now.size == file.size && now.version == file.version &&
           (!now.version.empty() || now.modified_ns == file.modified_ns);
  }

  // The CRC and the size carry the version where the store has none.
  FileInfo Describe(const Record& record) const {
    return {Kind::kFile, static_cast<int64_t>(record.size),
            record.modified_ns(),
            Cat(absl::Hex(record.crc, absl::kZeroPad8), "-",
                absl::Hex(record.size), "@", file.version)};
  }
};

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_ARCHIVE_H_
