#include "layers/block_table.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cassert>
#include <thread>
#include <unordered_map>

#include "base/descriptor.h"

namespace mortise::host {
namespace {

// Counting takes a lock that the whole host shares, so hits are saved up.
constexpr int64_t kHitsPerReport = 4096;

// What a block counts for against the limit. The minimum covers the bookkeeping
// of small files.
uint64_t Cost(const std::string& bytes) {
  return std::max<uint64_t>(bytes.size(), 1024);
}

}  // namespace

absl::Status BlockFetch::Wait(const Context& context) {
  while (true) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const auto time = std::min<std::chrono::nanoseconds>(
        context.deadline() - Context::Clock::now(),
        std::chrono::milliseconds(kCheckIntervalMs));
    const MutexLock lock(mutex_);
    if (!finished_) mutex_.WaitFor(finished_changed_, time);
    if (finished_) return absl::OkStatus();
  }
}

void BlockFetch::Finish() {
  const MutexLock lock(mutex_);
  finished_ = true;
  finished_changed_.notify_all();
}

// One block, which is either cached or being fetched.
struct BlockTable::Slot {
  std::shared_ptr<BlockFetch> fetch;  // Null once the bytes are here.
  std::string bytes;
  Environment::Time expires;
  std::atomic<int64_t> used = 0;  // The moment of its last use.
  Queue::iterator queued;
};

struct BlockTable::File {
  // What the LoopDetector knows a block by.
  uint64_t KeyOf(uint64_t block) const {
    return std::hash<std::string>()(place->first) + block;
  }

  std::string identity;
  Files::iterator place;
  int64_t readers = 0;
  std::unordered_map<uint64_t, Slot> slots;
};

void BlockTable::StripedMutex::lock() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void BlockTable::StripedMutex::unlock() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

// Holds a StripedMutex for reading, until the end of the scope.
class ABSL_SCOPED_LOCKABLE BlockTable::ReadLock {
 public:
  explicit ReadLock(StripedMutex& mutex) ABSL_SHARED_LOCK_FUNCTION(mutex)
      : stripe_(mutex.stripes[static_cast<size_t>(sched_getcpu()) &
                              (mutex.stripes.size() - 1)]) {
    stripe_.mutex.lock();
  }
  ReadLock(const ReadLock&) = delete;
  ReadLock& operator=(const ReadLock&) = delete;
  ~ReadLock() ABSL_UNLOCK_FUNCTION() { stripe_.mutex.unlock(); }

  Stripe& stripe() const { return stripe_; }

 private:
  Stripe& stripe_;
};

BlockTable::Claim::Claim(BlockTable& table, File& file,
                         std::span<const uint64_t> wanted)
    : Claim(table, file) {
  assert(std::is_sorted(wanted.begin(), wanted.end()));
  const Environment::Time now = table.environment_->RoughNow();
  expires_ = now + table.limits_.age;
  blocks_.reserve(wanted.size());
  const MutexLock lock(table.mutex_);
  for (const uint64_t block : wanted) {
    const auto found = file.slots.find(block);
    if (found != file.slots.end()) {
      const Slot& slot = found->second;
      if (slot.fetch ? !slot.fetch->inherited() : now < slot.expires) {
        if (slot.fetch) rival_ = slot.fetch;
        continue;
      }
      table.Drop(file, block);
    }
    file.slots[block].fetch = fetch_;
    blocks_.push_back(block);
  }
}

BlockTable::Claim::~Claim() {
  if (blocks_.empty()) return;
  {
    const MutexLock lock(table_.mutex_);
    for (const uint64_t block : blocks_) {
      const auto found = file_.slots.find(block);
      if (found != file_.slots.end() && found->second.fetch == fetch_) {
        table_.Drop(file_, block);
      }
    }
  }
  fetch_->Finish();
}

void BlockTable::Claim::Fill(uint64_t block, std::string bytes) {
  assert(std::binary_search(blocks_.begin(), blocks_.end(), block));
  const Environment::Time now = table_.environment_->RoughNow();
  int64_t evicted = 0;
  {
    const MutexLock lock(table_.mutex_);
    const auto found = file_.slots.find(block);
    // The file has been changed since the claim, so these bytes may be old.
    if (found == file_.slots.end() || found->second.fetch != fetch_) return;
    Slot& slot = found->second;
    const int64_t moment = table_.Moment(now) + 1;  // After every hit so far.
    slot.queued = table_.queue_.insert({moment, {&file_, block}});
    ++table_.fills_;
    slot.fetch = nullptr;
    slot.bytes = std::move(bytes);
    slot.expires = expires_;
    slot.used = moment;
    table_.bytes_ += Cost(slot.bytes);
    evicted = table_.EvictToFit(file_.KeyOf(block));
  }
  if (evicted) table_.environment_->Count("blocks.evictions", evicted);
}

BlockTable::BlockTable(BlockLimits limits,
                       std::shared_ptr<Environment> environment)
    : limits_(limits),
      environment_(std::move(environment)),
      mutex_{std::vector<Stripe>(std::bit_ceil(
          std::clamp(std::thread::hardware_concurrency(), 1U, 16U)))} {
  assert(std::has_single_bit(limits.block_size));
}

BlockTable::~BlockTable() = default;

BlockTable::File& BlockTable::Open(std::string_view path,
                                   std::string identity) {
  const MutexLock lock(mutex_);
  const auto [first, last] = files_.equal_range(path);
  auto place = std::find_if(first, last, [&](const auto& other) {
    return !identity.empty() && other.second->identity == identity;
  });
  if (place == last) {
    place = files_.emplace(path, std::make_unique<File>());
    place->second->identity = std::move(identity);
    place->second->place = place;
  }
  ++place->second->readers;
  return *place->second;
}

void BlockTable::Close(File& file) {
  int64_t hits = 0;
  {
    const MutexLock lock(mutex_);
    assert(file.readers > 0);
    --file.readers;
    // Without an identity, no later reader could find these blocks.
    while (file.identity.empty() && !file.readers && !file.slots.empty()) {
      Drop(file, file.slots.begin()->first);
    }
    DropIfUnused(file);
    for (Stripe& stripe : mutex_.stripes) hits += std::exchange(stripe.hits, 0);
  }
  if (hits) environment_->Count("blocks.hits", hits);
}

uint64_t BlockTable::Read(File& file, uint64_t block, uint64_t offset,
                          std::span<char> data) {
  const Environment::Time now = environment_->RoughNow();
  uint64_t count = 0;
  int64_t hits_to_report = 0;
  {
    const ReadLock lock(mutex_);
    const auto found = file.slots.find(block);
    if (found == file.slots.end()) return kNotCached;
    Slot& slot = found->second;
    if (slot.fetch || now >= slot.expires) return kNotCached;
    const int64_t moment = Moment(now);
    if (slot.used.load(std::memory_order_relaxed) < moment) {
      slot.used.store(moment, std::memory_order_relaxed);
    }
    count = CopyFrom(slot.bytes, offset, data);
    int64_t& hits = lock.stripe().hits;
    if (++hits == kHitsPerReport) hits_to_report = std::exchange(hits, 0);
  }
  if (hits_to_report) environment_->Count("blocks.hits", hits_to_report);
  return count;
}

bool BlockTable::Holds(std::string_view path, uint64_t block) {
  const Environment::Time now = environment_->RoughNow();
  const ReadLock lock(mutex_);
  const auto [first, last] = files_.equal_range(path);
  if (first == last) return false;
  const File& newest = *std::prev(last)->second;
  const auto found = newest.slots.find(block);
  return !newest.identity.empty() && found != newest.slots.end() &&
         now < found->second.expires;
}

void BlockTable::Forget(std::string_view path) {
  const std::string below = Cat(path, path.ends_with('/') ? "" : "/");
  const MutexLock lock(mutex_);
  for (auto next = files_.lower_bound(path);
       next != files_.end() && next->first == path;) {
    ForgetFile(*(next++)->second);
  }
  for (auto next = files_.lower_bound(below);
       next != files_.end() && next->first.starts_with(below);) {
    ForgetFile(*(next++)->second);
  }
}

void BlockTable::ForgetFile(File& file) {
  // Its readers may go on with the old bytes, but no new reader joins them.
  file.identity.clear();
  while (!file.slots.empty()) Drop(file, file.slots.begin()->first);
  DropIfUnused(file);
}

// The moment grows with each tick of the coarse clock, and by two with each
// fill. A new block gets the odd number in between, which puts it after the
// hits before it and before the hits after it. Otherwise the moment stands
// still, so most hits on a busy block need not write to it.
int64_t BlockTable::Moment(Environment::Time now) const {
  return now.time_since_epoch().count() + 2 * fills_;
}

void BlockTable::Drop(File& file, uint64_t block) {
  const auto found = file.slots.find(block);
  assert(found != file.slots.end());
  if (!found->second.fetch) {
    bytes_ -= Cost(found->second.bytes);
    queue_.erase(found->second.queued);
  }
  file.slots.erase(found);
}

void BlockTable::DropIfUnused(File& file) {
  if (file.readers == 0 && file.slots.empty()) files_.erase(file.place);
}

// If the block that comes up has been used since it was queued, it is queued
// again under that later moment, and the next one is tried.
BlockTable::Queue::iterator BlockTable::NextToEvict(bool looping) {
  assert(!queue_.empty());
  while (true) {
    const auto entry =
        looping
            ? std::prev(queue_.end(), LoopDetector::Spared(queue_.size()) + 1)
            : queue_.begin();
    const auto [file, block] = entry->second;
    Slot& slot = file->slots.find(block)->second;
    if (slot.used <= entry->first) return entry;
    auto node = queue_.extract(entry);
    node.key() = slot.used;
    slot.queued = queue_.insert(std::move(node));
  }
}

int64_t BlockTable::EvictToFit(uint64_t newcomer) {
  if (bytes_ <= limits_.bytes) return 0;
  const bool looping = loops_.IsLooping(newcomer, NextToEvict(false)->first);
  int64_t evicted = 0;
  for (; bytes_ > limits_.bytes; ++evicted) {
    const auto entry = NextToEvict(looping);
    const auto [file, block] = entry->second;
    loops_.NoteDropped(file->KeyOf(block), entry->first, queue_.size());
    Drop(*file, block);
    DropIfUnused(*file);
  }
  return evicted;
}

}  // namespace mortise::host
