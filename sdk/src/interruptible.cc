#include "mortise/sdk/interruptible.h"

#include <exception>

#include "base/mutex.h"
#include "base/thread.h"

namespace mortise {

// It is the work that moves to another thread, and not the watching, because a
// host may notice Ctrl-C only on the thread that made the call.
absl::Status RunInterruptibly(const Context& context,
                              absl::FunctionRef<absl::Status()> work,
                              absl::FunctionRef<void()> interrupt) {
  MORTISE_RETURN_IF_ERROR(context.Check());
  Mutex mutex;
  std::condition_variable finished;
  bool done = false;  // Guarded by `mutex`.
  absl::Status result;
  std::exception_ptr thrown;
  std::thread worker = TryThread([&] {
    try {
      result = work();
    } catch (...) {
      thrown = std::current_exception();
    }
    const MutexLock lock(mutex);
    done = true;
    finished.notify_one();
  });
  if (!worker.joinable()) return NoThreadError();

  const auto finishes_soon = [&] {
    const MutexLock lock(mutex);
    if (!done) mutex.WaitFor(finished, std::chrono::milliseconds(20));
    return done;
  };
  absl::Status ended;
  while (!finishes_soon()) {
    if (ended.ok()) ended = context.Check();
    if (!ended.ok()) interrupt();
  }
  worker.join();
  MORTISE_RETURN_IF_ERROR(ended);
  if (thrown) std::rethrow_exception(thrown);
  return result;
}

}  // namespace mortise
