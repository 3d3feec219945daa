// The processes in which all plugin code runs. Each leads a process group of
// its own, which is killed as a whole, and has a time limit.

#ifndef MORTISE_CONFORMANCE_RUNNER_PROCESSES_H_
#define MORTISE_CONFORMANCE_RUNNER_PROCESSES_H_

#include <chrono>
#include <csignal>
#include <functional>
#include <list>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runner/journal.h"

namespace mortise::conformance {

struct Ending {
  int status = 0;  // From waitpid.
  bool timed_out = false;
  double seconds = 0;
  std::string output;  // The last of its standard output and error.
  std::vector<Note> notes;
};

// For a process with one thread. While this exists, SIGINT, SIGTERM and SIGHUP
// kill the running children instead of the process. Failures of the system are
// thrown as std::system_error.
class Processes {
 public:
  explicit Processes(double limit_seconds);
  Processes(const Processes&) = delete;
  Processes& operator=(const Processes&) = delete;
  ~Processes();

  // `on_end` is called from Wait, and may start another.
  void Start(absl::FunctionRef<void(const Journal&)> body,
             std::function<void(const Ending&)> on_end);

  // Returns once at most `count` are running.
  void Wait(size_t count = 0);

  // The signal that asked to stop, or 0.
  int interruption() const { return interruption_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Child {
    pid_t pid = 0;
    int output = -1;
    Clock::time_point start;
    Journal journal;
    Ending ending;
    std::function<void(const Ending&)> on_end;
  };

  void AwaitEvent();
  static void ReadOutput(Child& child);
  bool Reap(Child& child) const;

  std::chrono::duration<double> limit_;
  sigset_t old_mask_{};
  int signals_ = -1;
  int interruption_ = 0;
  Clock::time_point interrupted_at_;
  std::list<Child> children_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_PROCESSES_H_
