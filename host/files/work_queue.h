#ifndef MORTISE_HOST_FILES_WORK_QUEUE_H_
#define MORTISE_HOST_FILES_WORK_QUEUE_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "mortise/sdk/context.h"

namespace mortise::host {

// Runs tasks, in order, on up to `jobs` threads that are started as they are
// needed. The queues of a process together keep within its limits, and one that
// can start no thread runs its tasks in Add. The first failure cancels the
// rest.
class WorkQueue {
 public:
  using Task = std::function<absl::Status(const Context&)>;

  WorkQueue(const Context& context, size_t jobs, size_t longest = 10'000)
      : context_(&failed_, &context), jobs_(jobs), longest_(longest) {}
  ~WorkQueue() { Finish(absl::CancelledError()).IgnoreError(); }

  // Ends with the caller's context, or at the first failure.
  const Context& context() const { return context_; }

  // Waits while `longest` tasks are waiting, so that memory stays bounded. The
  // task counts as `weight` of the jobs, which is no more than there are.
  void Add(Task task, size_t weight = 1);

  // Waits for the tasks. `producer` is how the adding of them ended.
  absl::Status Finish(const absl::Status& producer);

 private:
  void Hire() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool CanStart() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Run(const Task& task) ABSL_LOCKS_EXCLUDED(mutex_);
  void Work();
  void Record(const absl::Status& status);

  std::atomic<bool> failed_ = false;
  Context context_;
  const size_t jobs_;
  const size_t longest_;
  Mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  // How many threads all queues together may have; 0 until that is known.
  size_t allowed_threads_ ABSL_GUARDED_BY(mutex_) = 0;
  // The tasks that wait, each with its weight, and the weight of those that
  // run.
  std::deque<std::pair<Task, size_t>> tasks_ ABSL_GUARDED_BY(mutex_);
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status first_failure_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_WORK_QUEUE_H_
