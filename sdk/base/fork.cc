#include "mortise/sdk/fork.h"

#include <pthread.h>

#include <atomic>
#include <thread>

namespace mortise {

// The one piece of state that belongs to the process, as fork() does. Each
// library that links the SDK has its own, registered at first use.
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
    const std::lock_guard lock(list_mutex_);
    mutex->next_ = first_;
    if (first_) first_->previous_ = mutex;
    first_ = mutex;
  }

  void Remove(ForkSafeMutex* mutex) {
    const std::lock_guard lock(list_mutex_);
    (mutex->previous_ ? mutex->previous_->next_ : first_) = mutex->next_;
    if (mutex->next_) mutex->next_->previous_ = mutex->previous_;
  }

 private:
  // A mutex that stays busy may be held by a thread that wants one of ours, so
  // let go of all and start again. No order of locking can then deadlock.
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

  bool TryLockAll() {
    list_mutex_.lock();
    for (ForkSafeMutex* mutex = first_; mutex; mutex = mutex->next_) {
      if (!TryLock(mutex)) {
        UnlockUpTo(mutex);
        return false;
      }
    }
    return true;
  }

  void UnlockUpTo(const ForkSafeMutex* end) {
    for (ForkSafeMutex* mutex = first_; mutex != end; mutex = mutex->next_) {
      mutex->mutex_.unlock();
    }
    list_mutex_.unlock();
  }

  static ForkHandlers instance;

  std::mutex list_mutex_;
  ForkSafeMutex* first_ = nullptr;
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
