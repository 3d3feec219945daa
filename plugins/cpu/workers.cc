#include "workers.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "base/mutex.h"

namespace mortise::cpu {
namespace {

// Waking a thread costs tens of microseconds, so it pays to stay awake for
// about as long. Yielding leaves the core to any thread that has real work.
template <typename Condition>
void SpinBriefly(const Condition& done) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::microseconds(100);
  while (!done() && Clock::now() < end) std::this_thread::yield();
}

}  // namespace

struct Workers::Job {
  bool HasWork() const { return claimed < pieces && !stopped; }

  // The caller starts at the front and the workers at the back, so that from
  // op to op each finds its part of a tensor in its own cache.
  void RunPiece(bool is_caller) noexcept {
    if (claimed++ >= pieces) return;
    const int64_t begin = grain * (is_caller ? front++ : --back);
    try {
      task(begin, std::min(begin + grain, count));
    } catch (...) {
      if (!stopped.exchange(true)) thrown = std::current_exception();
    }
    if (stop()) stopped = true;
  }

  int64_t count;
  int64_t grain;
  RangeTask task;
  absl::FunctionRef<bool()> stop;
  const int64_t pieces = count / grain + (count % grain != 0);
  std::atomic<int64_t> claimed = 0;
  int64_t front = 0;
  std::atomic<int64_t> back = pieces;
  std::atomic<bool> stopped = false;
  std::atomic<int> workers = 0;  // Changes under the pool's lock.
  std::exception_ptr thrown{};
};

class Workers::Pool {
 public:
  explicit Pool(int threads) : most_(threads) {}

  ~Pool() {
    {
      const MutexLock lock(mutex_);
      closing_ = true;
      ++changes_;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void Run(Job& job) {
    // This is outside the lock, so that a thread that wakes can take it at
    // once.
    for (int64_t wanted = Post(job); wanted > 0; --wanted)
      changed_.notify_one();
    while (job.HasWork()) job.RunPiece(true);
    SpinBriefly([&] { return job.workers == 0; });
    const MutexLock lock(mutex_);
    std::erase(jobs_, &job);
    --busy_;
    if (!jobs_.empty()) {
      ++changes_;
      changed_.notify_one();
    }
    while (job.workers != 0) mutex_.Wait(left_);
  }

 private:
  // Offers a job to the threads, and gives how many of them should be woken.
  int64_t Post(Job& job) {
    const MutexLock lock(mutex_);
    const int64_t wanted = std::min<int64_t>(job.pieces - 1, most_ - busy_ - 1);
    try {
      while (std::ssize(threads_) < wanted) {
        threads_.emplace_back([this] { Work(); });
      }
    } catch (const std::system_error&) {
      // The system has no more threads. Those that there are do the work.
    }
    jobs_.push_back(&job);
    ++busy_;
    ++changes_;
    return wanted;
  }

  Job* FindWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (busy_ >= most_) return nullptr;
    for (Job* job : jobs_) {
      if (job->HasWork()) return job;
    }
    return nullptr;
  }

  void Work() {
    const MutexLock lock(mutex_);
    while (!closing_) {
      if (Job* job = FindWork()) {
        ++job->workers;
        ++busy_;
        {
          const MutexUnlock unlock(mutex_);
          // It gives way to another device's caller.
          while (job->HasWork() && busy_ <= most_) job->RunPiece(false);
        }
        --busy_;
        if (--job->workers == 0) left_.notify_all();
        continue;
      }
      const uint64_t seen = changes_;
      const auto changed = [&] { return changes_ != seen; };
      if (busy_ < most_) {
        const MutexUnlock unlock(mutex_);
        SpinBriefly(changed);
      }
      while (!changed()) mutex_.Wait(changed_);
    }
  }

  const int most_;
  Mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable left_;
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
  std::vector<Job*> jobs_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  // These two change under the lock, and are also read without it.
  std::atomic<int> busy_ = 0;
  std::atomic<uint64_t> changes_ = 0;
};

Workers::Workers(int threads)
    : threads_(threads), pool_(std::make_unique<Pool>(threads)) {}

Workers::~Workers() {
  // The threads are the parent's, and one of them may hold the lock.
  if (stamp_.inherited()) std::ignore = pool_.release();
}

void Workers::Share(int64_t count, int64_t grain, RangeTask task,
                    absl::FunctionRef<bool()> stop) {
  Job job{count, grain, task, stop};
  if (threads_ == 1 || count <= grain || stamp_.inherited()) {
    while (job.HasWork()) job.RunPiece(true);
  } else {
    pool_->Run(job);
  }
  if (job.thrown) std::rethrow_exception(job.thrown);
}

}  // namespace mortise::cpu
