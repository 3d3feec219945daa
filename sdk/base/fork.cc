#include "mortise/sdk/fork.h"

#include <pthread.h>

#include <atomic>
#include <thread>

#include "base/mutex.h"

namespace mortise {

// Keeps the list of all ForkSafeMutexes, and holds every one of them while the
// process forks. It also counts the forks that led to this process, which is
// what a ProcessStamp records.
//
// Each library that links the SDK has one instance, which registers itself with
// pthread_atfork at first use. Thread-safe.
class ForkHandlers {
 public:
  static ForkHandlers& Get() {
    // pthread_once, unlike a function's static, recovers in a forked child.
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { pthread_atfork(Before, InParent, InChild); });
    return instance;
  }

  static uint64_t generation() {
    return instance.generation_.load(std::memory_order_relaxed);
  }

  void Add(ForkSafeMutex* mutex) {
    const MutexLock lock(list_mutex_);
    mutex->next_ = first_;
    if (first_) first_->previous_ = mutex;
    first_ = mutex;
  }

  void Remove(ForkSafeMutex* mutex) {
    const MutexLock lock(list_mutex_);
    (mutex->previous_ ? mutex->previous_->next_ : first_) = mutex->next_;
    if (mutex->next_) mutex->next_->previous_ = mutex->previous_;
  }

 private:
  // The three handlers pass locks to each other, which the thread-safety
  // analysis cannot follow.
  //
  // A mutex that stays busy may be held by a thread that is waiting for one
  // that we have taken. So we release them all and start again, and no order of
  // locking can cause a deadlock.
  static void Before() {
    while (!instance.TryLockAll()) std::this_thread::yield();
  }
  static void InParent() { instance.UnlockUpTo(nullptr); }
  static void InChild() {
    ++instance.generation_;
    instance.UnlockUpTo(nullptr);
  }

  static bool TryLock(ForkSafeMutex* mutex) {
    for (int attempt = 0; attempt < 100; ++attempt) {
      if (mutex->mutex_.try_lock()) return true;
      std::this_thread::yield();
    }
    return false;
  }

  // Takes `list_mutex_` and every listed mutex, or else takes none.
  bool TryLockAll() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    list_mutex_.lock();
    for (ForkSafeMutex* mutex = first_; mutex; mutex = mutex->next_) {
      if (!TryLock(mutex)) {
        UnlockUpTo(mutex);
        return false;
      }
    }
    return true;
  }

  // Releases the listed mutexes that come before `end`, and `list_mutex_`.
  void UnlockUpTo(const ForkSafeMutex* end) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    for (ForkSafeMutex* mutex = first_; mutex != end; mutex = mutex->next_) {
      mutex->mutex_.unlock();
    }
    list_mutex_.unlock();
  }

  static ForkHandlers instance;

  Mutex list_mutex_;
  ForkSafeMutex* first_ ABSL_GUARDED_BY(list_mutex_) = nullptr;
  std::atomic<uint64_t> generation_ = 0;
};

constinit ForkHandlers ForkHandlers::instance;

ProcessStamp::ProcessStamp() {
  ForkHandlers::Get();
  generation_ = ForkHandlers::generation();
}

bool ProcessStamp::inherited() const {
  return generation_ != ForkHandlers::generation();
}

ForkSafeMutex::ForkSafeMutex() { ForkHandlers::Get().Add(this); }
ForkSafeMutex::~ForkSafeMutex() { ForkHandlers::Get().Remove(this); }

}  // namespace mortise
