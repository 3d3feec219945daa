#include "runtime/exit_gate.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <set>

#include "base/mutex.h"
#include "base/per_process.h"

namespace mortise::host {
namespace {

// The longest wait for calls to end. A compiler cannot be cancelled.
constexpr std::chrono::seconds kExitPatience{30};
constexpr std::chrono::seconds kErrandPatience{2};
constexpr std::chrono::seconds kExitHold{2};
constexpr std::chrono::milliseconds kExitPoll{1};
// Each watched thread that ends leaves an exit handler of a few bytes behind.
constexpr int64_t kMostThreadHandlers = 4096;

// What the gate must wait for: the devices, whose mutexes show whether a call
// is under way, and the threads that hold a pass. A forked child starts with an
// empty one.
struct Occupancy {
  Mutex mutex;
  std::set<DeviceMutex*> devices ABSL_GUARDED_BY(mutex);
  std::set<std::thread::id> passes ABSL_GUARDED_BY(mutex);
  std::set<std::string> covered_kinds ABSL_GUARDED_BY(mutex);
  std::atomic<int64_t> errands = 0;
};

// These two are made at load, so that no fork finds them half made, and are
// never destroyed.
PerProcess<Occupancy>& occupancies = *new PerProcess<Occupancy>;
// A forked child must not find the C library's list of handlers locked.
ForkSafeMutex& exit_handlers_mutex = *new ForkSafeMutex;

constinit std::atomic<int64_t> thread_handlers = 0;
constinit std::atomic<Context::Clock::time_point> hold_until{};
constinit thread_local bool is_exiting_thread = false;
constinit thread_local int exit_passes = 0;

void AddExitHandler(void (*handler)()) {
  const MutexLock lock(exit_handlers_mutex);
  std::atexit(handler);
}

bool OthersAreInside() {
  Occupancy& occupancy = occupancies.Get();
  const MutexLock lock(occupancy.mutex);
  return occupancy.passes.size() >
             occupancy.passes.count(std::this_thread::get_id()) ||
         std::any_of(occupancy.devices.begin(), occupancy.devices.end(),
                     [](DeviceMutex* device) { return device->IsBusy(); });
}

}  // namespace

// Exit handlers run in the reverse of the order in which they were added, and a
// library adds one whenever it makes a static object, perhaps a moment ago. The
// only code that exit() runs before them is the destructors of its own thread's
// variables. One of those adds our handler, which is then the first to run. If
// the thread is merely ending, that does no harm.
void ExitGate::WatchThisThread() {
  struct Watch {
    ~Watch() {
      if (gettid() == getpid() ||
          (!is_closed() && thread_handlers++ < kMostThreadHandlers)) {
        AddExitHandler(Close);
      }
    }
  };
  [[maybe_unused]] thread_local const Watch watch;
}

void ExitGate::CoverNewObjects(std::string kind) {
  {
    Occupancy& occupancy = occupancies.Get();
    const MutexLock lock(occupancy.mutex);
    if (!occupancy.covered_kinds.insert(std::move(kind)).second) return;
  }
  if (!is_closed()) AddExitHandler(Close);
}

void ExitGate::Close() {
  is_exiting_thread = true;
  if (closed_) return;
  hold_until = Context::Clock::time_point::max();
  closed_ = true;
  closing_ = true;
  const auto start = Context::Clock::now();
  const auto within = [&](std::chrono::seconds patience) {
    return Context::Clock::now() - start < patience;
  };
  while ((OthersAreInside() && within(kExitPatience)) ||
         (occupancies.Get().errands > 0 && within(kErrandPatience))) {
    std::this_thread::sleep_for(kExitPoll);
  }
  closing_ = false;
  hold_until = Context::Clock::now() + kExitHold;
}

void ExitGate::Reopen() {
  if (!is_exiting_thread) return;
  closed_ = false;
  AddExitHandler(Close);
}

absl::Status ExitGate::Refusal() {
  if (is_exiting_thread) return absl::OkStatus();
  return Error(MORTISE_CANCELLED, "the process is exiting");
}

// A thread that has a pass is never held, since the gate is waiting for it.
bool ExitGate::HoldsThisThread() {
  return !is_exiting_thread && exit_passes == 0 &&
         Context::Clock::now() < hold_until.load();
}

void ExitGate::Hold() {
  while (HoldsThisThread()) std::this_thread::sleep_for(kExitPoll);
}

ExitPass::ExitPass() {
  ExitGate::WatchThisThread();
  Occupancy& occupancy = occupancies.Get();
  const MutexLock lock(occupancy.mutex);
  while (ExitGate::is_closed() && ExitGate::HoldsThisThread()) {
    const MutexUnlock unlock(occupancy.mutex);
    ExitGate::Hold();
  }
  occupancy.passes.insert(std::this_thread::get_id());
  ++exit_passes;
}

ExitPass::~ExitPass() {
  if (--exit_passes > 0) return;
  {
    Occupancy& occupancy = occupancies.Get();
    const MutexLock lock(occupancy.mutex);
    occupancy.passes.erase(std::this_thread::get_id());
  }
  if (ExitGate::is_closed()) ExitGate::Hold();
}

ExitErrand::ExitErrand() { ++occupancies.Get().errands; }
ExitErrand::~ExitErrand() { --occupancies.Get().errands; }

DeviceMutex::DeviceMutex() {
  Occupancy& occupancy = occupancies.Get();
  const MutexLock lock(occupancy.mutex);
  occupancy.devices.insert(this);
}

DeviceMutex::~DeviceMutex() {
  Occupancy& occupancy = occupancies.Get();
  const MutexLock lock(occupancy.mutex);
  occupancy.devices.erase(this);
}

// Whoever takes the mutex after this has found it free sees the closed gate.
bool DeviceMutex::IsBusy() {
  if (holder_ == std::this_thread::get_id()) return false;
  return !std::unique_lock(mutex_, std::try_to_lock).owns_lock();
}

[[gnu::noinline]] absl::Status DeviceMutex::Wait(const Context& context) {
  // GCC 12's TSan does not see a lock that is taken by the steady clock.
  while (!mutex_.try_lock_until(std::chrono::system_clock::now() +
                                std::chrono::milliseconds(20))) {
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
  return absl::OkStatus();
}

[[gnu::noinline]] void DeviceMutex::StandAside() {
  while (ExitGate::HoldsThisThread()) {
    mutex_.unlock();
    ExitGate::Hold();
    mutex_.lock();
  }
}

}  // namespace mortise::host
