#ifndef MORTISE_SDK_BASE_LOOP_DETECTOR_H_
#define MORTISE_SDK_BASE_LOOP_DETECTOR_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace mortise {

// Helps a full cache to choose what to drop. As a rule that is the entry which
// was used longest ago. But if a program loops over a little more than the
// cache holds, that entry is always the next one wanted, and every use is a
// miss.
//
// So this class remembers what was dropped. In such a loop, dropped entries
// come back, and by then every entry in the cache has been used more recently
// than they were. While that goes on, the cache should drop an entry that was
// used lately, since the loop will not want it for most of a pass.
//
// A key is a hash, and a moment is any number that grows with time. Not
// thread-safe: the cache's own lock guards this object.
class LoopDetector {
 public:
  // Call this once for a new entry that others must make room for. `oldest_use`
  // is the moment of the entry that was used longest ago.
  bool IsLooping(uint64_t key, int64_t oldest_use) {
    const Dropped& dropped = SlotOf(key);
    const bool is_back = dropped.key == key && dropped.last_use <= oldest_use;
    // One entry that comes back is no loop yet.
    evidence_ = std::clamp(evidence_ + (is_back ? 2 : -1), 0, 8);
    return is_back && evidence_ > 2;
  }

  // Gives how many of its most recently used entries a cache of `count` entries
  // should keep during a loop, since they may still be in use. The cache drops
  // the entry that was used just before those.
  static int Spared(size_t count) {
    return static_cast<int>(std::min<size_t>(count / 2, 256));
  }

  // Records that the cache, which has `count` entries, is dropping one.
  void NoteDropped(uint64_t key, int64_t last_use, size_t count) {
    if (dropped_.size() < count) dropped_.assign(std::bit_ceil(count), {});
    SlotOf(key) = {key, last_use};
  }

 private:
  struct Dropped {
    uint64_t key = 0;
    int64_t last_use = INT64_MAX;
  };

  Dropped& SlotOf(uint64_t key) { return dropped_[key % dropped_.size()]; }

  // A hash table in which a key replaces any other in its slot. Forgetting a
  // key only costs the loop one more miss.
  std::vector<Dropped> dropped_ = std::vector<Dropped>(64);
  int evidence_ = 0;
};

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_LOOP_DETECTOR_H_
