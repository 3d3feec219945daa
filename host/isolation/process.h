#ifndef MORTISE_HOST_ISOLATION_PROCESS_H_
#define MORTISE_HOST_ISOLATION_PROCESS_H_

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/mutex.h"

namespace mortise::host {

// Where a helper finds its end of the control socket.
inline constexpr int kControlDescriptor = 3;

// A helper process, which its host can watch and end. Thread-safe.
class Process {
 public:
  // Starts `helper PLUGIN`, and sets `control` to the host's end of its socket.
  static absl::StatusOr<std::unique_ptr<Process>> Spawn(
      const std::string& helper, const std::string& plugin,
      Descriptor& control);
  explicit Process(pid_t pid) : pid_(pid) {}

  bool HasEnded();
  // Waits up to `grace` for it to end, and then kills it. Gives how it ended,
  // as in "was killed by SIGSEGV". Later calls give the same text.
  std::string End(std::chrono::milliseconds grace);

 private:
  // Collects the exit status if there is one. Gives whether it has ended.
  bool Reap() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // The same, but waits up to `limit`.
  bool ReapWithin(std::chrono::milliseconds limit)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const pid_t pid_;
  Mutex mutex_;
  // How it ended. Once this is set, the pid may be another process's.
  std::optional<std::string> fate_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_PROCESS_H_
