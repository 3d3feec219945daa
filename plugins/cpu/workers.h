// The threads that the devices of one instance share.

#ifndef MORTISE_PLUGINS_CPU_WORKERS_H_
#define MORTISE_PLUGINS_CPU_WORKERS_H_

#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "mortise/sdk/fork.h"

namespace mortise::cpu {

using RangeTask = absl::FunctionRef<void(int64_t begin, int64_t end)>;
// No two calls that run at once have the same seat.
using SeatedTask =
    absl::FunctionRef<void(int seat, int64_t begin, int64_t end)>;

// Thread-safe. It starts its threads when there is first work for them. A
// forked child may use or destroy it, and works alone.
class Workers {
 public:
  // `threads` counts callers too: while that many threads are at work, no
  // worker joins in.
  explicit Workers(int threads);
  ~Workers();

  int threads() const { return threads_; }

  // Runs `task` on [0, count) in pieces of `grain`, which are the same whoever
  // runs them. After each it asks whether to `stop`. What a piece throws is
  // thrown here.
  void Share(int64_t count, int64_t grain, RangeTask task,
             absl::FunctionRef<bool()> stop);

  // The same on at most `seats` threads, for a task that needs working memory
  // for each. A thread takes adjacent pieces in order for as long as it can.
  void ShareAmong(int seats, int64_t count, int64_t grain, SeatedTask task,
                  absl::FunctionRef<bool()> stop);

 private:
  struct Job;
  class Pool;

  int threads_;
  ProcessStamp stamp_;
  std::unique_ptr<Pool> pool_;
};

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_WORKERS_H_
