// Keeps schedules between calls.
//
// A function owns its schedules, so they go when it is released. A device could
// not own them, since their constants keep the device open. It has only a
// Budget, which empties those that were used longest ago.

#ifndef MORTISE_HOST_GRAPH_SCHEDULE_CACHE_H_
#define MORTISE_HOST_GRAPH_SCHEDULE_CACHE_H_

#include <memory>
#include <vector>

#include "base/mutex.h"
#include "mortise/sdk/fork.h"
#include "runtime/place.h"

namespace mortise::host {

class Hardware;
struct CachedSchedule;
struct Program;
struct Schedule;

// The schedules of one function. Thread-safe.
class ScheduleCache {
 public:
  // Finds or makes the schedule for inputs of these types.
  absl::StatusOr<std::shared_ptr<const Schedule>> For(
      const Context& context, Hardware& place, const Program& program,
      const std::vector<Tensor>& inputs, const std::vector<bool>& donated);

 private:
  ForkSafeMutex mutex_;
  // The one that was used last comes first.
  std::vector<std::shared_ptr<CachedSchedule>> entries_ ABSL_GUARDED_BY(mutex_);
};

// Limits the schedules of all functions on one device. Thread-safe.
class Budget {
 public:
  explicit Budget(uint64_t most_bytes) : most_bytes_(most_bytes) {}

  // Takes a new entry into account, and evicts others until all fit. The new
  // one stays even if it is too large by itself, or each call would compile.
  void Admit(const std::shared_ptr<CachedSchedule>& entry);
  void EvictAll();

 private:
  const uint64_t most_bytes_;
  Mutex mutex_;
  std::vector<std::weak_ptr<CachedSchedule>> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_SCHEDULE_CACHE_H_
