#ifndef MORTISE_PLUGINS_CLOUD_CLIENT_LOCK_H_
#define MORTISE_PLUGINS_CLOUD_CLIENT_LOCK_H_

#include "mortise/sdk/fork.h"

namespace mortise::cloud {

// Holds a ForkSafeMutex until the end of the scope. Unlike std::lock_guard, it
// can be followed by clang's thread-safety analysis.
class ABSL_SCOPED_LOCKABLE Lock {
 public:
  explicit Lock(ForkSafeMutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.lock();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  ForkSafeMutex& mutex_;
};

}  // namespace mortise::cloud

#endif  // MORTISE_PLUGINS_CLOUD_CLIENT_LOCK_H_
