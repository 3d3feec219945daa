// What a compiler has made, kept on disk for other processes.

#ifndef MORTISE_SDK_BASE_DISK_CACHE_H_
#define MORTISE_SDK_BASE_DISK_CACHE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "mortise/sdk/status.h"

namespace mortise {

// Any number of threads and processes may share a folder.
class DiskCache {
 public:
  // The value of an environment variable, or else mortise/`name` in the user's
  // cache folder. Empty if the environment names no home.
  static std::string DefaultFolder(const char* variable, std::string_view name);

  // With no folder or no bytes, it is off.
  DiskCache(std::string folder, uint64_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  bool is_on() const { return !folder_.empty() && most_bytes_ > 0; }

  // NOT_FOUND, or DATA_LOSS for a file that is damaged or is another user's.
  // Drivers trust a binary, and may crash on one that is cut short.
  absl::StatusOr<std::string> Load(std::string_view key) const;

  // Only its owner can read the file. Then the cache's files that were used
  // longest ago are removed, until the rest fit.
  absl::Status Store(std::string_view key, std::string_view binary) const;

  void Remove(std::string_view key) const;

 private:
  std::string PathOf(std::string_view key) const;
  void Trim() const;

  std::string folder_;
  uint64_t most_bytes_;
};

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_DISK_CACHE_H_
