#ifndef MORTISE_HOST_LAYERS_FETCH_POOL_H_
#define MORTISE_HOST_LAYERS_FETCH_POOL_H_

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>

#include "base/mutex.h"
#include "layers/fetch.h"

namespace mortise::host {

// The threads on which one host fetches, in one process. A thread starts when
// it is needed, and ends after a second without work.
//
// A fetch that a caller waits for never waits for a thread or for its turn. So
// a plugin may call back into the host from a fetch, and threads cannot run out
// in a way that stops a read.
class FetchPool {
 public:
  // Counts a call that the program itself makes to a store, for as long as it
  // lasts. Fetches give way to such calls.
  class Turn {
   public:
    Turn(FetchPool& pool, Supply& supply) ABSL_LOCKS_EXCLUDED(pool.mutex);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Says that the call was a read, and has just given this many bytes.
    void Gave(uint64_t bytes) { bytes_ = bytes; }

   private:
    FetchPool& pool_;
    Supply& supply_;
    const Environment::Time start_;
    Pace::Ticket ticket_;
    uint64_t bytes_ = 0;
  };

  // Reads on this thread, as a call of the program's, and times that.
  absl::StatusOr<uint64_t> ReadDirectly(const Context& context, Source& source,
                                        uint64_t offset, std::span<char> data)
      ABSL_LOCKS_EXCLUDED(mutex);

  // Puts a fetch in line. It starts at a later Dispatch, unless it has been
  // cancelled by then.
  void Queue(const std::shared_ptr<Fetch>& fetch)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Starts the fetches for which there is a thread, and room in their store.
  void Dispatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Waits until the fetch has ended, and fails only if the context ends first.
  // A fetch that is still in line starts at once: on this thread, if there is
  // no other.
  absl::Status Await(const Context& context,
                     const std::shared_ptr<Fetch>& fetch)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

  // Cancels the fetches, waits up to `patience` for the threads, and gives
  // whether they have all ended. No thread starts afterwards. The pool must not
  // be destroyed while it has one.
  bool Close(std::chrono::nanoseconds patience) ABSL_LOCKS_EXCLUDED(mutex);
  // Has the last thread of a closed pool call `action` as it ends, or calls it
  // now if there is none. `action` may destroy the pool.
  void AfterLastThread(std::function<void()> action) ABSL_LOCKS_EXCLUDED(mutex);

  // Whether this thread runs a fetch that the plugin need not hurry to end.
  static bool ThisThreadMayLinger();

  // Guards all of the host's read-ahead: the runs, the paces and the fetches.
  // No plugin is called under it, and no Context is checked.
  Mutex mutex;

 private:
  // A fetch that has started.
  struct Job {
    std::shared_ptr<Source> source;
    std::shared_ptr<Fetch> fetch;  // Its memory goes before the source's store.
    Pace::Ticket ticket;
  };
  using Jobs = std::list<Job>;

  // Whether a thread is free for one more job. It starts one if it must.
  bool FindThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  static Job Start(const std::shared_ptr<Fetch>& fetch);
  void HandOver(Job job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Calls the plugin, without the mutex, and ends the fetch.
  void Run(const Context& context, const Job& job)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  // Does the job that has been ready longest.
  void TakeJob() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);
  void Work();

  std::list<std::weak_ptr<Fetch>> queue_ ABSL_GUARDED_BY(mutex);
  Jobs ready_ ABSL_GUARDED_BY(mutex);  // An idle thread is due to take each.
  Jobs taken_ ABSL_GUARDED_BY(mutex);
  std::condition_variable has_work_;
  std::condition_variable thread_ended_;
  size_t threads_ ABSL_GUARDED_BY(mutex) = 0;
  size_t idle_threads_ ABSL_GUARDED_BY(mutex) = 0;
  size_t most_threads_ ABSL_GUARDED_BY(mutex) = 0;  // 0 until it is known.
  bool closed_ ABSL_GUARDED_BY(mutex) = false;
  std::function<void()> last_action_ ABSL_GUARDED_BY(mutex);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_FETCH_POOL_H_
