#ifndef MORTISE_PLUGINS_HTTP_FINGERPRINTS_H_
#define MORTISE_PLUGINS_HTTP_FINGERPRINTS_H_

#include <compare>
#include <cstdint>
#include <set>
#include <string_view>
#include <vector>

#include "base/mutex.h"
#include "mortise/sdk/fork.h"

namespace mortise::http {

// Hashes of the bytes that a reader has had. A new download of the file is
// compared with them, so that two versions are never mixed whatever the
// server's headers say. Thread-safe.
class Fingerprints {
 public:
  // A download is compared in blocks of this size.
  static constexpr uint64_t kBlock = 256 << 10;

  // Records bytes that came in a range. Gives false after Seal, and they must
  // then not be used.
  bool AddRange(uint64_t offset, std::string_view bytes);
  // Ends the ranges, before a download that may be of another version is used.
  void Seal();

  // Gives whether a block of a download agrees with all that is recorded, and
  // if so records it. The blocks before it have been added. A short block is
  // the last.
  bool AddBlock(uint64_t index, std::string_view block);

  // How many blocks have been recorded.
  uint64_t blocks() const;
  // How many blocks a download needs to have for all the ranges to be in it.
  uint64_t blocks_with_ranges() const;
  // False once there have been too many ranges to record.
  bool complete() const;

 private:
  // Consecutive bytes that came in ranges, and lie within one block.
  struct Span {
    uint64_t end;
    uint64_t size = 0;
    uint64_t hash = 0;
    // NOLINTNEXTLINE(modernize-use-nullptr): Version 14 misreads the default.
    auto operator<=>(const Span&) const = default;
  };

  mutable ForkSafeMutex mutex_;
  std::set<Span> spans_ ABSL_GUARDED_BY(mutex_);
  std::vector<uint64_t> blocks_ ABSL_GUARDED_BY(mutex_);
  bool complete_ ABSL_GUARDED_BY(mutex_) = true;
  bool sealed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace mortise::http

#endif  // MORTISE_PLUGINS_HTTP_FINGERPRINTS_H_
