#ifndef MORTISE_SDK_OBJECTS_HTTP_EVENT_LOOP_H_
#define MORTISE_SDK_OBJECTS_HTTP_EVENT_LOOP_H_

#include <array>
#include <atomic>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "http/transfer.h"

namespace mortise::objects {

// One thread that drives transfers over one pool of connections. It starts with
// the first transfer. The instances of a plugin share a few loops, so that an
// instance has no thread or descriptor of its own, and together they keep
// within what the process is allowed. Thread-safe.
class EventLoop {
 public:
  // The transfers of one instance.
  struct Queue;

  struct Limits {
    int64_t sockets;       // Apart from those of streams.
    int64_t idle_sockets;  // It keeps more if more have been in use at once.
    int64_t lookups;       // Each takes a thread of libcurl's.
  };

  // Gives the loop that has the fewest users. It ends with the last of them.
  static std::shared_ptr<EventLoop> Join();
  static std::shared_ptr<Queue> NewQueue(TransportSettings settings);

  explicit EventLoop(const Limits& limits);
  ~EventLoop();

  // A queue is used with one loop only.
  absl::Status Add(const std::shared_ptr<Queue>& queue,
                   std::shared_ptr<Transfer> transfer);
  // Has it look at its transfers, of which one is abandoned or can resume.
  void Wake();

 private:
  struct Job;

  absl::Status Open();
  void Interrupt() const;

  // These run on the loop's thread.
  void Run();
  void Watch(curl_socket_t socket, int wanted) const;
  int TimeToWait() const;
  std::unique_ptr<Job> TakeNext();
  void Start(std::unique_ptr<Job> job);
  void Prepare(Job& job);
  void SetResolving(Job& job, bool resolving);
  void Collect(const Job* just_started = nullptr);
  bool MakeRoomFor(Job& job);
  void Tend();
  void SetStreamsAside();
  std::unique_ptr<Job> Remove(Job& job);
  void Requeue(Job& job);
  void End(Job& job, CURLcode code);

  const Limits limits_;
  CURLM* multi_ = nullptr;
  Descriptor sockets_;  // An epoll set.
  Descriptor bell_;     // Ends the wait on it.
  std::atomic<bool> must_tend_ = false;
  std::atomic<bool> stopping_ = false;

  // The thread's own.
  std::vector<std::unique_ptr<Job>> running_;
  int64_t streams_ = 0;    // Of those that run.
  int64_t resolving_ = 0;  // Likewise.
  int64_t most_sockets_;   // The limit, or less while descriptors are short.
  int64_t busiest_ = 0;    // The most transfers that have run at once.
  Context::Clock::time_point next_tending_;

  // Guards the following, and what waits in each queue.
  std::mutex mutex_;
  std::list<std::shared_ptr<Queue>> backlog_;  // Those where something waits.
  std::thread thread_;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_HTTP_EVENT_LOOP_H_
