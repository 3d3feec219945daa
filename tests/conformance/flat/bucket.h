// The keys of one bucket of the flat store, and the objects under them.

#ifndef MORTISE_TESTS_CONFORMANCE_FLAT_BUCKET_H_
#define MORTISE_TESTS_CONFORMANCE_FLAT_BUCKET_H_

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::flat {

struct Object {
  std::string content;
  FileAttributes attributes;
};
using SharedObject = std::shared_ptr<const Object>;

// Guards every bucket of the process.
inline Mutex mutex;

// The caller of each method holds `mutex`.
struct Bucket {
  using Keys = std::map<std::string, SharedObject, std::less<>>;

  // What the keys below a directory start with. It is also the key of the
  // marker that make_directory leaves.
  static std::string PrefixOf(std::string_view path);

  absl::Status NeedBucket() const;
  bool HasKeysBelow(const std::string& prefix) const;
  bool IsDirectory(std::string_view path) const;
  absl::Status NeedDirectory(std::string_view path) const;
  absl::StatusOr<SharedObject> Find(std::string_view path) const;
  absl::StatusOr<SharedObject> FindVersion(std::string_view path,
                                           std::string_view id) const;

  // Stores the object under a new version id. It keeps whole seconds, folds the
  // names of metadata, and checks and adds a CRC-32.
  absl::Status Put(std::string_view key, Object object, bool create_only);
  void Remove(std::string_view key);

  bool exists = false;
  bool keeps_previous = false;
  Keys keys;      // The object of a directory's marker is null.
  Keys previous;  // What each key had before it was last replaced or removed.
  int64_t puts = 0;
};

// The bucket of that name in this process's service. Those with the names ""
// and "existing" are there from the start.
std::shared_ptr<Bucket> BucketOfService(std::string_view name)
    ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

}  // namespace mortise::flat

#endif  // MORTISE_TESTS_CONFORMANCE_FLAT_BUCKET_H_
