#ifndef MORTISE_SDK_BASE_PER_PROCESS_H_
#define MORTISE_SDK_BASE_PER_PROCESS_H_

#include <atomic>
#include <memory>

#include "mortise/sdk/fork.h"

namespace mortise {

// Holds one T for each process, which is made at its first use there. A forked
// child neither touches nor destroys its parent's T, so T may have threads,
// connections and plain mutexes. Thread-safe.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  ~PerProcess() {
    const Slot* slot = slot_.load();
    if (slot && !slot->stamp.inherited()) delete slot;
  }

  // The arguments are for T's constructor. Threads that race each make one, and
  // all but the first drop theirs unused.
  template <typename... Arguments>
  T& Get(const Arguments&... arguments) {
    return GetFrom(slot_, arguments...);
  }

  // Gives the one T that this library has in this process. Use it for a pool
  // that divides up the limits of the process. It is never destroyed, so it may
  // be used during exit.
  static T& Shared() {
    static constinit std::atomic<Slot*> shared = nullptr;
    return GetFrom(shared);
  }

 private:
  struct Slot {
    ProcessStamp stamp;
    T value;
  };

  template <typename... Arguments>
  static T& GetFrom(std::atomic<Slot*>& place, const Arguments&... arguments) {
    Slot* slot = place.load();
    if (slot && !slot->stamp.inherited()) return slot->value;
    std::unique_ptr<Slot> made(new Slot{{}, T(arguments...)});
    if (!place.compare_exchange_strong(slot, made.get())) return slot->value;
    return made.release()->value;
  }

  std::atomic<Slot*> slot_ = nullptr;
};

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_PER_PROCESS_H_
