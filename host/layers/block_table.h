// The memory of the block cache: which blocks are kept, which are on their way,
// and which goes next. It makes no call to a store.

#ifndef MORTISE_HOST_LAYERS_BLOCK_TABLE_H_
#define MORTISE_HOST_LAYERS_BLOCK_TABLE_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/loop_detector.h"
#include "base/mutex.h"
#include "layers/block_cache.h"
#include "mortise/sdk/fork.h"

namespace mortise::host {

// A fetch that one thread has under way. Other threads that want the same
// blocks wait for it. Thread-safe.
class BlockFetch {
 public:
  // Whether the fetch began in the parent of a fork, and so will never finish.
  bool inherited() const { return stamp_.inherited(); }
  // Waits until Finish has been called, or the context ends.
  absl::Status Wait(const Context& context);
  void Finish();

 private:
  ProcessStamp stamp_;
  Mutex mutex_;
  std::condition_variable finished_changed_;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
};

// The cached blocks of one store's files. Thread-safe.
class BlockTable {
 public:
  // One content of one path, with its blocks. The table's lock guards it.
  struct File;

  // The right and duty to fetch some blocks, which keeps other threads from
  // fetching them too. Destroying it gives up the blocks that were not filled,
  // and wakes the threads that wait for them.
  class Claim {
   public:
    // Claims those of `wanted` that are neither cached nor being fetched.
    // `wanted` must be sorted.
    Claim(BlockTable& table, File& file, std::span<const uint64_t> wanted);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    const std::vector<uint64_t>& blocks() const { return blocks_; }
    // Another thread's fetch of a wanted block, or null.
    const std::shared_ptr<BlockFetch>& rival() const { return rival_; }

    // Stores the bytes of a block, which must be one of blocks().
    void Fill(uint64_t block, std::string bytes);

   private:
    // The public constructor delegates to this one, so that the destructor runs
    // even if claiming throws.
    Claim(BlockTable& table, File& file) : table_(table), file_(file) {}

    BlockTable& table_;
    File& file_;
    Environment::Time expires_;
    std::shared_ptr<BlockFetch> fetch_ = std::make_shared<BlockFetch>();
    std::shared_ptr<BlockFetch> rival_;
    std::vector<uint64_t> blocks_;
  };

  // The block size must be a power of two.
  BlockTable(BlockLimits limits, std::shared_ptr<Environment> environment);
  ~BlockTable();

  const BlockLimits& limits() const { return limits_; }
  Environment& environment() const { return *environment_; }

  // Readers that give one path and `identity` share blocks, unless that is
  // empty. Each Open needs a Close.
  File& Open(std::string_view path, std::string identity);
  void Close(File& file);

  // Copies from a block, and gives the count, which is short at the end of the
  // file, or kNotCached. The result is not a std::optional because GCC returns
  // one through memory in a way that stalls the processor on every hit.
  static constexpr uint64_t kNotCached = UINT64_MAX;
  uint64_t Read(File& file, uint64_t block, uint64_t offset,
                std::span<char> data);

  // Whether a new reader of the path is likely to find that block.
  bool Holds(std::string_view path, uint64_t block);

  // Drops the blocks of the path and of every path below it. Blocks that are
  // being fetched will not be stored.
  void Forget(std::string_view path);

 private:
  struct Slot;
  class ReadLock;
  using Files = std::multimap<std::string, std::unique_ptr<File>, std::less<>>;
  using Queue = std::multimap<int64_t, std::pair<File*, uint64_t>>;

  // Stripes lie two cache lines apart, since some processors fetch lines in
  // pairs.
  struct alignas(128) Stripe {
    ForkSafeMutex mutex;
    int64_t hits = 0;  // Not yet reported. Needs a lock on this stripe.
  };

  // A reader-writer lock that is made of one mutex for each processor. A
  // ReadLock takes only the mutex of the processor that it runs on, so hits on
  // different processors share no written memory. lock() takes all the mutexes,
  // which is cheap beside the fetch that leads to a change.
  struct ABSL_LOCKABLE StripedMutex {
    void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS;
    void unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS;

    std::vector<Stripe> stripes;  // Their number is a power of two.
  };

  // Gives a number that orders the uses of blocks.
  int64_t Moment(Environment::Time now) const
      ABSL_SHARED_LOCKS_REQUIRED(mutex_);
  // The file must have a slot for the block.
  void Drop(File& file, uint64_t block) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // These two destroy the file if it is left with no reader and no block.
  void DropIfUnused(File& file) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ForgetFile(File& file) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The queue must not be empty. See LoopDetector for `looping`.
  Queue::iterator NextToEvict(bool looping)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Drops blocks until the rest fit the limit, and gives their number.
  // `newcomer` is the key of the block that needs the room.
  int64_t EvictToFit(uint64_t newcomer) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const BlockLimits limits_;
  const std::shared_ptr<Environment> environment_;
  StripedMutex mutex_;
  Files files_ ABSL_GUARDED_BY(mutex_);
  // The cached blocks, each under the moment at which it was queued. A hit does
  // not move its block, so the order is only rough until NextToEvict corrects
  // it.
  Queue queue_ ABSL_GUARDED_BY(mutex_);
  uint64_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t fills_ ABSL_GUARDED_BY(mutex_) = 0;
  LoopDetector loops_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_BLOCK_TABLE_H_
