#include "blocking/workers.h"

#include <algorithm>
#include <csignal>
#include <deque>

#include "base/allowance.h"
#include "base/exception.h"
#include "base/thread.h"

namespace mortise::objects {
namespace {

constexpr size_t kThreadsForEachTurn = 4;
constexpr std::chrono::seconds kLongestIdle{5};
constexpr std::chrono::seconds kRetirementPatience{1};

// Signals are the host's, and SIGPIPE must not end it. A crash still reaches
// its handler.
void BlockSignals() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

absl::Status RunCatching(const Job::Work& work, const Context& context,
                         Job& job) {
  try {
    return work(context, job);
  } catch (const std::exception& exception) {
    return ErrorForException(exception);
  } catch (...) {
    return Error(MORTISE_INTERNAL, "the bucket threw an unknown exception");
  }
}

}  // namespace

bool Job::WhileWanted(absl::FunctionRef<void()> touch) {
  const MutexLock lock(mutex_);
  if (abandoned_) return false;
  touch();
  return true;
}

std::optional<absl::Status> Job::WaitUntil(Context::Clock::time_point limit) {
  const MutexLock lock(mutex_);
  for (auto now = Context::Clock::now(); !result_ && now < limit;
       now = Context::Clock::now()) {
    mutex_.WaitFor(ended_, limit - now);
  }
  return std::exchange(result_, std::nullopt);
}

struct Workers::Pool {
  Pool(size_t wanted_turns, const Allowance& allowance)
      : turns(allowance.Threads(wanted_turns, 1)),
        most_threads(allowance.Threads(kThreadsForEachTurn * turns, 1)) {}

  // How many of the jobs that wait could start now.
  size_t startable() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    return std::min(queue.size(), turns - turns_taken);
  }

  const size_t turns;
  const size_t most_threads;

  Mutex mutex;
  std::condition_variable has_work;
  std::condition_variable thread_ended;
  std::deque<std::shared_ptr<Job>> queue ABSL_GUARDED_BY(mutex);
  size_t turns_taken ABSL_GUARDED_BY(mutex) = 0;
  size_t threads ABSL_GUARDED_BY(mutex) = 0;
  size_t idle_threads ABSL_GUARDED_BY(mutex) = 0;
  bool retired ABSL_GUARDED_BY(mutex) = false;
  // What the last thread is to destroy.
  std::shared_ptr<void> owner ABSL_GUARDED_BY(mutex);
};

Workers::Workers(int64_t turns)
    : pool_(std::make_shared<Pool>(turns, Allowance::Now())) {}

// Sees that each job that could start has a thread to start it.
void Workers::Hire(const std::shared_ptr<Pool>& pool) {
  const MutexLock lock(pool->mutex);
  while (pool->idle_threads < pool->startable() &&
         pool->threads < pool->most_threads) {
    std::thread thread = TryThread([pool] { Serve(pool); });
    if (!thread.joinable()) break;
    thread.detach();
    ++pool->threads;
    ++pool->idle_threads;
  }
  pool->has_work.notify_one();
}

absl::Status Workers::Add(const std::shared_ptr<Job>& job) {
  {
    const MutexLock lock(pool_->mutex);
    pool_->queue.push_back(job);
  }
  Hire(pool_);
  const MutexLock lock(pool_->mutex);
  if (pool_->threads > 0 || std::erase(pool_->queue, job) == 0)
    return absl::OkStatus();
  return NoThreadError();
}

void Workers::Abandon(Job& job) {
  {
    const MutexLock lock(pool_->mutex);
    const MutexLock job_lock(job.mutex_);
    job.abandoned_ = true;
    if (!job.running_) {
      std::erase_if(pool_->queue,
                    [&](const auto& each) { return each.get() == &job; });
      return;
    }
    --pool_->turns_taken;
  }
  Hire(pool_);
}

void Workers::Serve(const std::shared_ptr<Pool>& pool) {
  BlockSignals();
  std::shared_ptr<void> owner;  // It is destroyed after the lock.
  const MutexLock lock(pool->mutex);
  while (!pool->retired) {
    if (pool->startable() == 0) {
      if (!pool->mutex.WaitFor(pool->has_work, kLongestIdle) &&
          pool->startable() == 0) {
        break;
      }
      continue;
    }
    const std::shared_ptr<Job> job = std::move(pool->queue.front());
    pool->queue.pop_front();
    job->running_ = true;
    ++pool->turns_taken;
    --pool->idle_threads;
    absl::Status result;
    {
      const MutexUnlock unlock(pool->mutex);
      // The work is destroyed here, so that the memory of a body has gone back
      // to the budget by the time that the caller hears.
      result = RunCatching(
          std::exchange(job->work_, nullptr),
          Context(&job->abandoned_).WithDeadline(job->deadline_), *job);
    }
    job->running_ = false;
    if (!job->abandoned_) --pool->turns_taken;
    ++pool->idle_threads;
    const MutexLock job_lock(job->mutex_);
    job->result_ = std::move(result);
    job->ended_.notify_all();
  }
  --pool->idle_threads;
  if (--pool->threads == 0) owner = std::move(pool->owner);
  pool->thread_ended.notify_all();
}

void Workers::Retire(std::shared_ptr<void> owner) {
  const std::shared_ptr<Pool> pool = pool_;
  const auto limit = Context::Clock::now() + kRetirementPatience;
  const MutexLock lock(pool->mutex);
  pool->retired = true;
  pool->has_work.notify_all();
  while (
      pool->threads > 0 &&
      pool->mutex.WaitFor(pool->thread_ended, limit - Context::Clock::now())) {
  }
  if (pool->threads > 0) pool->owner = std::move(owner);
}

}  // namespace mortise::objects
