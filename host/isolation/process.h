#ifndef MORTISE_HOST_ISOLATION_PROCESS_H_
#define MORTISE_HOST_ISOLATION_PROCESS_H_

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.h"

namespace mortise::host {

// Where a helper finds its end of the control socket.
inline constexpr int kControlDescriptor = 3;

// A helper, as its host sees it. Thread-safe.
class Process {
 public:
  // Starts `helper PLUGIN`, and sets `control` to the host's end of its socket.
  static absl::StatusOr<std::unique_ptr<Process>> Spawn(
      const std::string& helper, const std::string& plugin,
      Descriptor& control);
  explicit Process(pid_t pid) : pid_(pid) {}

  bool HasEnded();
  // Waits up to `grace` for it to end, then kills it. Says how it ended: "was
  // killed by SIGSEGV".
  std::string End(std::chrono::milliseconds grace);

 private:
  bool Reap();

  pid_t pid_;
  std::mutex mutex_;
  std::optional<std::string> fate_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_PROCESS_H_
