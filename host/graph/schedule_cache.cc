#include "graph/schedule_cache.h"

#include <algorithm>

#include "graph/schedule.h"
#include "runtime/hardware.h"

namespace mortise::host {
namespace {

constexpr size_t kMostForAFunction = 64;
constexpr size_t kMostForADevice = 1024;

// A clock that orders the uses of schedules.
uint64_t NextUse() {
  static std::atomic<uint64_t> uses = 0;
  return uses.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace

struct CachedSchedule {
  // The schedule, or null once it has been evicted.
  std::shared_ptr<const Schedule> Get() {
    last_use.store(NextUse(), std::memory_order_relaxed);
    const MutexLock lock(mutex);
    return schedule;
  }

  // A call that is running the schedule keeps it until that call ends.
  void Evict() {
    std::shared_ptr<const Schedule> dropped;
    {
      const MutexLock lock(mutex);
      dropped.swap(schedule);
    }
    if (!dropped || dropped->group_count == 0) return;
    const mortise_place& own = *dropped->place.get();
    own.core->Count(Cat(own.name, ".graph.evicted"),
                    static_cast<int64_t>(dropped->group_count));
  }

  const mortise_place* const place;
  const std::vector<TensorType> inputs;
  const std::vector<bool> donated;
  const uint64_t bytes;
  std::shared_ptr<const Schedule> schedule ABSL_GUARDED_BY(mutex);
  std::atomic<uint64_t> last_use = NextUse();
  // A forked child never takes it, since it cannot use its parent's places.
  Mutex mutex{};
};

absl::StatusOr<std::shared_ptr<const Schedule>> ScheduleCache::For(
    const Context& context, Hardware& place, const Program& program,
    const std::vector<Tensor>& inputs, const std::vector<bool>& donated) {
  const auto fits = [&](const std::shared_ptr<CachedSchedule>& entry) {
    return entry->place == &place && entry->donated == donated &&
           std::equal(inputs.begin(), inputs.end(), entry->inputs.begin(),
                      [](const Tensor& input, const TensorType& type) {
                        return input.get()->type == type;
                      });
  };
  // Releasing an entry calls the device, so these outlive the locks below.
  std::shared_ptr<CachedSchedule> found, replaced;
  {
    const MutexLock lock(mutex_);
    const auto entry = std::find_if(entries_.begin(), entries_.end(), fits);
    if (entry != entries_.end()) {
      std::rotate(entries_.begin(), entry, entry + 1);
      found = entries_.front();
    }
  }
  if (auto schedule = found ? found->Get() : nullptr) return schedule;

  std::vector<TensorType> types = TypesOf(inputs);
  MORTISE_ASSIGN_OR_RETURN(
      Schedule made, MakeSchedule(context, place, program, types, donated));
  auto schedule = std::make_shared<const Schedule>(std::move(made));
  const std::shared_ptr<CachedSchedule> entry(new CachedSchedule{
      &place, std::move(types), donated, schedule->held_bytes, schedule});
  {
    const MutexLock lock(mutex_);
    auto old = std::find_if(entries_.begin(), entries_.end(), fits);
    if (old == entries_.end() && entries_.size() == kMostForAFunction) --old;
    if (old != entries_.end()) {
      replaced = std::move(*old);
      entries_.erase(old);
    }
    entries_.insert(entries_.begin(), entry);
  }
  if (replaced && replaced->place == &place) replaced->Evict();
  replaced.reset();
  place.budget.Admit(entry);
  return schedule;
}

void Budget::Admit(const std::shared_ptr<CachedSchedule>& entry) {
  // By last use. The entries are evicted and released after the lock.
  std::vector<std::pair<uint64_t, std::shared_ptr<CachedSchedule>>> others;
  size_t evicted = 0;
  {
    const MutexLock lock(mutex_);
    uint64_t bytes = entry->bytes;
    for (const std::weak_ptr<CachedSchedule>& each : entries_) {
      if (auto other = each.lock()) {
        bytes += other->bytes;
        const uint64_t use = other->last_use.load(std::memory_order_relaxed);
        others.emplace_back(use, std::move(other));
      }
    }
    std::sort(others.begin(), others.end());
    while (
        evicted < others.size() &&
        (bytes > most_bytes_ || others.size() - evicted >= kMostForADevice)) {
      bytes -= others[evicted++].second->bytes;
    }
    entries_ = {entry};
    for (size_t i = evicted; i < others.size(); ++i) {
      entries_.push_back(others[i].second);
    }
  }
  for (size_t i = 0; i < evicted; ++i) others[i].second->Evict();
}

void Budget::EvictAll() {
  std::vector<std::weak_ptr<CachedSchedule>> all;
  {
    const MutexLock lock(mutex_);
    all.swap(entries_);
  }
  for (const std::weak_ptr<CachedSchedule>& each : all) {
    if (const auto entry = each.lock()) entry->Evict();
  }
}

}  // namespace mortise::host
