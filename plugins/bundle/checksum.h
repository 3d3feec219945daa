// Checking an entry against its CRC-32.

#ifndef MORTISE_PLUGINS_BUNDLE_CHECKSUM_H_
#define MORTISE_PLUGINS_BUNDLE_CHECKSUM_H_

#include <cstdint>
#include <map>
#include <string_view>

#include "base/mutex.h"
#include "mortise/sdk/context.h"
#include "mortise/sdk/fork.h"

namespace mortise::bundle {

absl::Status CompareCrc(uint32_t actual, uint32_t expected);

// Puts together the CRC of an entry from reads in any order. Thread-safe.
class Checksum {
 public:
  Checksum(uint64_t size, uint32_t expected)
      : size_(size), expected_(expected) {}

  // Takes bytes that lie within the entry. Once it has seen all of them, gives
  // DATA_LOSS if they are wrong, then and at every later call.
  absl::Status Add(const Context& context, uint64_t offset,
                   std::string_view bytes);

 private:
  struct Run {
    uint64_t end;
    uint32_t crc;
  };
  struct Gap {
    uint64_t start;
    uint64_t end;
    bool operator==(const Gap&) const = default;
  };

  // Gives the first part of a range that is worth adding, which is empty if
  // there is none.
  Gap FirstGap(Gap range) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Fill(Gap gap, uint32_t crc) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // It is OK until all of the entry has been seen.
  absl::Status Verdict() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const uint64_t size_;
  const uint32_t expected_;
  ForkSafeMutex mutex_;
  // The stretches that have been seen, by their starts. No two touch.
  std::map<uint64_t, Run> runs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::bundle

#endif  // MORTISE_PLUGINS_BUNDLE_CHECKSUM_H_
