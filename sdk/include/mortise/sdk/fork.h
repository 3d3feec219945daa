// What a plugin needs in order to claim MORTISE_FS_FORK_SAFE.

#ifndef MORTISE_SDK_FORK_H_
#define MORTISE_SDK_FORK_H_

#include <cstdint>
#include <mutex>

#include "absl/base/thread_annotations.h"

namespace mortise {

// Remembers the process in which it was made, at no system call.
class ProcessStamp {
 public:
  ProcessStamp();
  // Whether this is a copy in a forked child.
  bool inherited() const;

 private:
  uint64_t generation_;
};

// A mutex that fork() waits for, so that a child finds it unlocked and what it
// guards whole. Hold it briefly, and never across a call into another library
// or a wait: that could stall a fork for ever.
class ABSL_LOCKABLE ForkSafeMutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  friend class ForkHandlers;
  std::mutex mutex_;
  ForkSafeMutex* previous_ = nullptr;
  ForkSafeMutex* next_ = nullptr;
};

}  // namespace mortise

#endif  // MORTISE_SDK_FORK_H_
