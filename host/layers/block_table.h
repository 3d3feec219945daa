// The memory of the block cache: which blocks are kept, which are on their way,
// and which goes next. It makes no call to a store.

#ifndef MORTISE_HOST_LAYERS_BLOCK_TABLE_H_
#define MORTISE_HOST_LAYERS_BLOCK_TABLE_H_

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/loop_detector.h"
#include "layers/block_cache.h"
#include "mortise/sdk/fork.h"

namespace mortise::host {

// One thread's fetching of some blocks, which others may wait for.
class Fetch {
 public:
  // Whether the thread is one of a parent process, and will never finish.
  bool inherited() const { return stamp_.inherited(); }
  absl::Status Wait(const Context& context);
  void Finish();

 private:
  ProcessStamp stamp_;
  std::mutex mutex_;
  std::condition_variable finished_changed_;
  bool finished_ = false;
};

// Thread-safe. A hit takes only the lock of the processor that it runs on, and
// as a rule writes nothing that another reads. Every change takes all the
// locks, which is cheap beside the fetch that leads to it.
class BlockTable {
 public:
  struct File;

  // The blocks that one thread is to fetch. Destroying it gives up those that
  // were not filled, and lets the waiters go.
  class Claim {
   public:
    // Claims those of the sorted `wanted` that are neither kept nor on their
    // way.
    Claim(BlockTable& table, File& file, std::span<const uint64_t> wanted);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    const std::vector<uint64_t>& blocks() const { return blocks_; }
    // Another thread's fetch of a wanted block, or null.
    const std::shared_ptr<Fetch>& rival() const { return rival_; }

    void Fill(uint64_t block, std::string bytes);

   private:
    // Delegating to this has the destructor run if claiming throws.
    Claim(BlockTable& table, File& file) : table_(table), file_(file) {}

    BlockTable& table_;
    File& file_;
    Environment::Time expires_;
    std::shared_ptr<Fetch> fetch_ = std::make_shared<Fetch>();
    std::shared_ptr<Fetch> rival_;
    std::vector<uint64_t> blocks_;
  };

  BlockTable(BlockLimits limits, std::shared_ptr<Environment> environment);
  ~BlockTable();

  const BlockLimits& limits() const { return limits_; }
  Environment& environment() const { return *environment_; }

  // Readers that give one path and `identity` share blocks, unless that is
  // empty. Each Open needs a Close.
  File& Open(std::string_view path, std::string identity);
  void Close(File& file);

  // Copies from a block that is kept. The count is short at the end of the
  // file.
  std::optional<uint64_t> Read(File& file, uint64_t block, uint64_t offset,
                               std::span<char> data);

  // Whether a new reader of the path is likely to find that block.
  bool Holds(std::string_view path, uint64_t block);

  // Drops the blocks of the path and of all below it, and those on their way.
  void Forget(std::string_view path);

 private:
  struct Slot;
  class Exclusive;
  using Files = std::multimap<std::string, std::unique_ptr<File>, std::less<>>;
  using Queue = std::multimap<int64_t, std::pair<File*, uint64_t>>;

  // Two cache lines, which some processors fetch together.
  struct alignas(128) Stripe {
    ForkSafeMutex mutex;
    int64_t hits = 0;  // Not yet reported.
  };

  Stripe& OwnStripe();

  // These need a lock, and all but the first every lock.
  int64_t Moment(Environment::Time now) const;
  void Drop(File& file, uint64_t block);
  void DropIfUnused(File& file);
  Queue::iterator NextToEvict(bool looping);
  // `newcomer` is the key of the block that needs the room.
  int64_t EvictToFit(uint64_t newcomer);

  const BlockLimits limits_;
  const std::shared_ptr<Environment> environment_;
  std::vector<Stripe> stripes_;
  Files files_;
  // The blocks that are kept, by a moment no later than their last use. A hit
  // leaves it alone, and eviction puts it right.
  Queue queue_;
  uint64_t bytes_ = 0;
  int64_t fills_ = 0;
  LoopDetector loops_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_BLOCK_TABLE_H_
