// A mutex and locks that clang's thread-safety analysis can follow. It cannot
// follow those of libstdc++. `./dev lint` runs the analysis.
//
//   Mutex mutex_;
//   int count_ ABSL_GUARDED_BY(mutex_) = 0;
//   void Add() { const MutexLock lock(mutex_); ++count_; }
//
// Mark a function whose caller holds the mutex with
// ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_).

#ifndef MORTISE_SDK_BASE_MUTEX_H_
#define MORTISE_SDK_BASE_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

// Unlike ABSL_UNLOCK_FUNCTION, this says in which mode the mutex was held. The
// analysis needs that to see that a MutexUnlock takes it again.
#ifdef __clang__
#define MORTISE_EXCLUSIVE_UNLOCK_FUNCTION(mutex) \
  __attribute__((release_capability(mutex)))
#else
#define MORTISE_EXCLUSIVE_UNLOCK_FUNCTION(mutex)
#endif

namespace mortise {

// A std::mutex that the analysis knows about. A forked child may find it locked
// for ever, so an object that a child goes on using needs a ForkSafeMutex.
class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return mutex_.try_lock();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

  // These two release the mutex, wait until `signal` is notified, and take the
  // mutex again. They may also wake for no reason, so call them in a loop.
  void Wait(std::condition_variable& signal)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) {
    std::unique_lock held(mutex_, std::adopt_lock);
    signal.wait(held);
    held.release();
  }
  // Gives false if the time ran out.
  bool WaitFor(std::condition_variable& signal, std::chrono::nanoseconds time)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) {
    std::unique_lock held(mutex_, std::adopt_lock);
    const std::cv_status status = signal.wait_for(held, time);
    held.release();
    return status == std::cv_status::no_timeout;
  }

 private:
  std::mutex mutex_;
};

// Holds a Mutex or a ForkSafeMutex until the end of the scope.
template <typename AnyMutex>
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(AnyMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  AnyMutex& mutex_;
};

// Releases a Mutex that the caller holds, and takes it again at the end of the
// scope.
class ABSL_SCOPED_LOCKABLE MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) MORTISE_EXCLUSIVE_UNLOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.unlock();
  }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;
  ~MutexUnlock() ABSL_UNLOCK_FUNCTION() { mutex_.lock(); }

 private:
  Mutex& mutex_;
};

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_MUTEX_H_
