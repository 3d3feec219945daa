// Keeps other threads out of device plugins while the process exits.
//
// exit() destroys the static objects of every library, although other threads
// still run. The libraries behind devices, such as oneDNN or a driver's
// compiler, crash if one of those threads is inside them then. So before any
// such object goes, the gate closes: it cancels the calls in progress and waits
// for them, and from then on holds back each thread that comes to a device.
//
// The process has normally ended before they are let go. If it lasts for two
// more seconds, an exit handler must be waiting for them. They may then move
// bytes again, but not compute. The exiting thread itself is never hindered.
//
// Like fork, exit belongs to the process, so all hosts share the gate.

#ifndef MORTISE_HOST_RUNTIME_EXIT_GATE_H_
#define MORTISE_HOST_RUNTIME_EXIT_GATE_H_

#include <atomic>
#include <mutex>
#include <string>
#include <thread>

#include "absl/base/thread_annotations.h"
#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise::host {

// The gate itself. All its functions are thread-safe.
class ExitGate {
 public:
  // Arranges that, if this thread calls exit(), the gate closes before any exit
  // handler runs.
  static void WatchThisThread();

  // For an exit on any other thread: has the gate close before the static
  // objects that exist by now are destroyed. Call it after work that may have
  // been a library's first of its `kind`. An exit handler cannot be taken back,
  // so a kind that has been covered before adds none.
  static void CoverNewObjects(std::string kind);

  // CANCELLED if this thread may start no computation, as the process exits.
  static absl::Status CheckOpen() {
    return is_closed() ? Refusal() : absl::OkStatus();
  }

  // A context that also ends while the gate is closing.
  static Context Interruptible(const Context& context) {
    return Context(&closing_, &context);
  }

  // Call it before work that may be handed to other threads. If an exit handler
  // asks for that work, the gate opens until the handler returns.
  static void AdmitHelpers() {
    if (is_closed()) Reopen();
  }

  static bool is_closed() { return closed_.load(std::memory_order_relaxed); }

 private:
  friend class DeviceMutex;
  friend class ExitErrand;
  friend class ExitPass;

  static void Close();
  [[gnu::cold]] static void Reopen();
  [[gnu::cold]] static absl::Status Refusal();
  [[gnu::cold]] static bool HoldsThisThread();
  [[gnu::cold]] static void Hold();

  static inline std::atomic<bool> closed_ = false;
  static inline std::atomic<bool> closing_ = false;
};

// Held while a thread loads a plugin, or opens or closes a device. Making and
// destroying one may wait at the gate. Passes nest.
class ExitPass {
 public:
  ExitPass();
  ExitPass(const ExitPass&) = delete;
  ExitPass& operator=(const ExitPass&) = delete;
  ~ExitPass();
};

// Held while a thread of the host's own is in a store's plugin, for work that
// the program does not know of and so cannot end before it exits. Such work can
// be dropped, so the gate waits for it only briefly and holds no thread back.
class ExitErrand {
 public:
  ExitErrand();
  ExitErrand(const ExitErrand&) = delete;
  ExitErrand& operator=(const ExitErrand&) = delete;
  ~ExitErrand();

  // If this is false, the work must not begin.
  bool admitted() const { return !ExitGate::closed_; }
};

// The lock that keeps a device to one call at a time. It also serves as the
// pass for those calls, which spares each op a count that threads would share.
class ABSL_LOCKABLE DeviceMutex {
 public:
  DeviceMutex();
  DeviceMutex(const DeviceMutex&) = delete;
  DeviceMutex& operator=(const DeviceMutex&) = delete;
  ~DeviceMutex();

  // Another thread may hold it for as long as the device's queue takes, so this
  // gives up when the context ends.
  absl::Status Lock(const Context& context) {
    if (!mutex_.try_lock()) MORTISE_RETURN_IF_ERROR(Wait(context));
    Enter();
    return absl::OkStatus();
  }

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    mutex_.lock();
    Enter();
  }

  void unlock() ABSL_UNLOCK_FUNCTION() {
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
    // Hold the thread here, so that its caller does not act on a failure that
    // the gate has caused.
    if (ExitGate::is_closed()) ExitGate::Hold();
  }

  // Whether another thread holds it.
  bool IsBusy();

 private:
  void Enter() {
    if (ExitGate::is_closed()) StandAside();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }
  absl::Status Wait(const Context& context);
  [[gnu::cold]] void StandAside();

  std::timed_mutex mutex_;
  // A signal handler may call exit() in the middle of this thread's own call.
  std::atomic<std::thread::id> holder_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_EXIT_GATE_H_
