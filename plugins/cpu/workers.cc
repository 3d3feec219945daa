#include "workers.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <optional>
#include <system_error>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/container/fixed_array.h"
#include "base/mutex.h"

namespace mortise::cpu {
namespace {

// Tells the processor that this thread is only waiting.
void Relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Waking a thread costs tens of microseconds, so it pays to stay awake between
// the ops of a graph. Yielding now and then leaves the core to any thread that
// has real work.
template <typename Condition>
void SpinBriefly(const Condition& done) {
  using Clock = std::chrono::steady_clock;
  std::optional<Clock::time_point> end;
  for (;;) {
    for (int i = 0; i < 128; ++i) {
      if (done()) return;
      Relax();
    }
    const Clock::time_point now = Clock::now();
    if (!end) end = now + std::chrono::microseconds(500);
    if (now >= *end) return;
    std::this_thread::yield();
  }
}

// Holds a mutex as MutexLock does. It is for one that is held for less time
// than it takes to fall asleep on it, so it tries for a moment before it waits.
class ABSL_SCOPED_LOCKABLE EagerLock {
 public:
  explicit EagerLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    Take(mutex_);
  }
  EagerLock(const EagerLock&) = delete;
  EagerLock& operator=(const EagerLock&) = delete;
  ~EagerLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

  static void Take(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) {
    for (int i = 0; i < 128; ++i) {
      if (mutex.try_lock()) return;
      Relax();
    }
    mutex.lock();
  }

 private:
  Mutex& mutex_;
};

}  // namespace

// Each seat has an equal run of the pieces, so that from op to op a thread
// finds its part of a tensor in its own cache. A thread that has finished its
// run takes pieces from the far ends of the others.
struct Workers::Job {
  struct alignas(64) Seat {
    std::atomic<int64_t> left = 0;  // The pieces that nobody has claimed.
    int64_t front = 0;              // Only the seat's thread uses it.
    std::atomic<int64_t> back = 0;
    bool taken = false;  // Changes under the pool's lock.
  };

  Job(int seat_count, int64_t items, int64_t piece_size, SeatedTask work,
      absl::FunctionRef<bool()> should_stop)
      : count(items),
        grain(piece_size),
        task(work),
        stop(should_stop),
        seats(seat_count) {
    const int64_t pieces = count / grain + (count % grain != 0);
    int64_t start = 0;
    for (int i = 0; i < seat_count; ++i) {
      const int64_t length = pieces / seat_count + (i < pieces % seat_count);
      seats[i].front = start;
      start += length;
      seats[i].left.store(length, std::memory_order_relaxed);
      seats[i].back.store(start, std::memory_order_relaxed);
    }
    seats[0].taken = true;  // It is the caller's.
  }

  bool HasWork() const {
    return !stopped && std::ranges::any_of(seats, [](const Seat& seat) {
      return seat.left > 0;
    });
  }

  // Gives `wanted` or another free seat, or 0 if there is none.
  int FindSeat(int wanted) const {
    const int all = static_cast<int>(seats.size());
    for (int i = 0; i < all; ++i) {
      if (!seats[(wanted + i) % all].taken) return (wanted + i) % all;
    }
    return 0;
  }

  // False if there was no piece left to run.
  bool RunPiece(int own) noexcept {
    const int all = static_cast<int>(seats.size());
    for (int i = 0; i < all && !stopped; ++i) {
      Seat& seat = seats[own + i < all ? own + i : own + i - all];
      if (seat.left <= 0 || seat.left-- <= 0) continue;
      const int64_t begin = grain * (i == 0 ? seat.front++ : --seat.back);
      try {
        task(own, begin, std::min(begin + grain, count));
      } catch (...) {
        if (!stopped.exchange(true)) thrown = std::current_exception();
      }
      if (stop()) stopped = true;
      return true;
    }
    return false;
  }

  int64_t count;
  int64_t grain;
  SeatedTask task;
  absl::FunctionRef<bool()> stop;
  std::atomic<bool> stopped = false;
  std::atomic<int> workers = 0;  // Changes under the pool's lock.
  std::exception_ptr thrown;
  absl::FixedArray<Seat, 16> seats;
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
    const int64_t wanted = Post(job);
    // These are outside the lock, so that a thread that sees them can take it
    // at once.
    ++changes_;
    for (int64_t i = 0; i < wanted; ++i) changed_.notify_one();
    while (job.RunPiece(0)) {
    }
    SpinBriefly([&] { return job.workers == 0; });
    const EagerLock lock(mutex_);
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
    const EagerLock lock(mutex_);
    const int64_t wanted =
        std::min<int64_t>(std::ssize(job.seats) - 1, most_ - busy_ - 1);
    try {
      while (std::ssize(threads_) < wanted) {
        const int seat = static_cast<int>(threads_.size()) + 1;
        threads_.emplace_back([this, seat] { Work(seat); });
      }
    } catch (const std::system_error&) {
      // The system has no more threads. Those that there are do the work.
    }
    jobs_.push_back(&job);
    ++busy_;
    return wanted;
  }

  Job* FindWork() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (busy_ >= most_) return nullptr;
    for (Job* job : jobs_) {
      if (job->HasWork() && job->FindSeat(0) != 0) return job;
    }
    return nullptr;
  }

  void Work(int usual_seat) {
    const MutexLock lock(mutex_);
    while (!closing_) {
      const uint64_t seen = changes_;
      if (Job* job = FindWork()) {
        const int seat = job->FindSeat(usual_seat);
        job->seats[seat].taken = true;
        ++job->workers;
        ++busy_;
        mutex_.unlock();
        // It gives way to another device's caller.
        while (busy_ <= most_ && job->RunPiece(seat)) {
        }
        EagerLock::Take(mutex_);
        job->seats[seat].taken = false;
        --busy_;
        if (--job->workers == 0) left_.notify_all();
        continue;
      }
      if (busy_ < most_) {
        mutex_.unlock();
        SpinBriefly([&] { return changes_ != seen; });
        EagerLock::Take(mutex_);
      }
      // A job that was posted meanwhile may not be counted in changes_ yet.
      if (changes_ == seen && !FindWork()) mutex_.Wait(changed_);
    }
  }

  const int most_;
  Mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable left_;
  std::vector<std::thread> threads_ ABSL_GUARDED_BY(mutex_);
  std::vector<Job*> jobs_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::atomic<int> busy_ = 0;  // It changes under the lock.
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
  ShareAmong(
      threads_, count, grain,
      [task](int, int64_t begin, int64_t end) { task(begin, end); }, stop);
}

void Workers::ShareAmong(int seats, int64_t count, int64_t grain,
                         SeatedTask task, absl::FunctionRef<bool()> stop) {
  const int64_t pieces = count / grain + (count % grain != 0);
  seats = static_cast<int>(std::min<int64_t>({seats, threads_, pieces}));
  if (seats <= 1 || stamp_.inherited()) {
    for (int64_t begin = 0; begin < count; begin += grain) {
      task(0, begin, std::min(begin + grain, count));
      if (stop()) return;
    }
    return;
  }
  Job job(seats, count, grain, task, stop);
  pool_->Run(job);
  if (job.thrown) std::rethrow_exception(job.thrown);
}

}  // namespace mortise::cpu
