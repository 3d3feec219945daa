// Threads that run a vendor's blocking functions.

#ifndef MORTISE_SDK_OBJECTS_BLOCKING_WORKERS_H_
#define MORTISE_SDK_OBJECTS_BLOCKING_WORKERS_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>

#include "absl/functional/function_ref.h"
#include "base/mutex.h"
#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise::objects {

// One run of a blocking function, shared by its thread and by the caller who
// waits for it. Thread-safe.
class Job {
 public:
  // It owns all that it uses, since it may outlast its caller.
  using Work = std::function<absl::Status(const Context&, Job&)>;

  Job(Work work, Context::Clock::time_point deadline)
      : deadline_(deadline), work_(std::move(work)) {}

  // For the work: runs `touch`, which may use the caller's memory, unless the
  // caller has gone. Gives whether it has run.
  bool WhileWanted(absl::FunctionRef<void()> touch);

  // For the caller: gives the result, once, or nothing if there is none by
  // `limit`.
  std::optional<absl::Status> WaitUntil(Context::Clock::time_point limit);

 private:
  friend class Workers;

  const Context::Clock::time_point deadline_;
  // These two belong to the thread that runs the job, once it has one.
  Work work_;
  bool running_ = false;  // Guarded by the mutex of its Workers.
  // Set under both that mutex and `mutex_`.
  std::atomic<bool> abandoned_ = false;

  Mutex mutex_;
  std::condition_variable ended_;
  std::optional<absl::Status> result_ ABSL_GUARDED_BY(mutex_);
};

// The threads of one instance in one process. They start when there is work and
// end when they have been idle for a moment. A job that is abandoned gives up
// its turn at once, so a store that has stalled does not hold up later calls,
// though there are never more than four threads for each turn. Thread-safe.
class Workers {
 public:
  // So many jobs may run at once, or as many as the process's limits allow.
  explicit Workers(int64_t turns);

  // Queues a job. It fails only if no thread at all can be had.
  absl::Status Add(const std::shared_ptr<Job>& job);
  // Ends the job's context, or takes it from the queue. Once this returns, its
  // WhileWanted runs nothing.
  void Abandon(Job& job);

  // Destroys `owner`, which holds these workers and what their jobs use. If an
  // abandoned job does not return within a moment, that is left to its thread.
  void Retire(std::shared_ptr<void> owner);

 private:
  struct Pool;

  static void Serve(const std::shared_ptr<Pool>& pool);
  static void Hire(const std::shared_ptr<Pool>& pool);

  const std::shared_ptr<Pool> pool_;  // The threads share it.
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_BLOCKING_WORKERS_H_
