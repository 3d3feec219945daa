#ifndef MORTISE_HOST_ISOLATION_CHANNEL_H_
#define MORTISE_HOST_ISOLATION_CHANNEL_H_

#include <condition_variable>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "isolation/lane.h"
#include "isolation/peer.h"
#include "isolation/process.h"
#include "isolation/server.h"

namespace mortise::host {

// One end of the link between a host and a helper. The two ends are alike: each
// calls the other through lanes that it opens, and serves the lanes that the
// other opens. New lanes are passed over one control socket.
//
// Its threads keep it alive, so its owner must call Close. Thread-safe.
class Channel final : public Peer,
                      public std::enable_shared_from_this<Channel> {
 public:
  // `name` is what errors call the other side. `process` is the helper, and is
  // null in the helper itself. `server` answers the other side's requests.
  Channel(Descriptor control, std::string name,
          std::unique_ptr<Process> process, std::unique_ptr<Server> server);

  // Serves the other side until it has gone, or `keep_going` gives false.
  void Listen(absl::FunctionRef<bool()> keep_going);
  // Listens on a new thread, until the helper ends. Only a host may call this.
  absl::Status ListenInBackground();

  // Ends the link, joins the threads, ends the helper, and releases all that
  // the other side has open here. In a forked child it does nothing.
  void Close();

  bool usable() const override { return !stamp_.inherited() && !broken_; }
  absl::Status RoundTrip(const Context& context, const Request& request,
                         Accept accept) override;
  absl::Status Reject() override;

 private:
  // A thread that listens, or that serves one lane.
  struct Worker {
    std::thread thread;
    std::atomic<bool> done = false;
  };

  // Gives an idle lane or a new one. If the limits of either process allow no
  // more, it waits for one to come back. Null if the link has failed.
  absl::StatusOr<std::shared_ptr<Lane>> TakeLane(const Context& context,
                                                 Lane::Patience patience);
  // Offers a new lane, and waits until the other side has a thread for it.
  // Gives null if the link has failed.
  absl::StatusOr<std::shared_ptr<Lane>> OpenLane(Lane::Patience patience);
  void ReturnLane(const std::shared_ptr<Lane>& lane);
  // Starts a thread that serves a lane which the other side has opened.
  void Adopt(std::shared_ptr<Lane> lane);
  void ServeLane(Lane& lane);
  // Joins the threads that have finished, and starts one. Gives false if the
  // process may have no more threads.
  bool StartWorker(std::function<void()> work)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Shuts every socket, which ends every wait on both sides.
  void Break();
  // Breaks the link, ends the helper, and gives an error that says why. If
  // several calls fail, all report the cause that the first one gave.
  absl::Status Fail(mortise_code code, std::string_view cause);

  const Descriptor control_;
  const std::string name_;
  const std::unique_ptr<Process> process_;
  const std::unique_ptr<Server> server_;
  const ProcessStamp stamp_;
  std::atomic<bool> broken_ = false;
  Mutex mutex_;
  std::condition_variable lane_returned_;
  std::string cause_ ABSL_GUARDED_BY(mutex_);
  // Every open lane, whichever side opened it.
  std::set<std::shared_ptr<Lane>> lanes_ ABSL_GUARDED_BY(mutex_);
  // This side's lanes that no call is using.
  std::vector<std::shared_ptr<Lane>> idle_ ABSL_GUARDED_BY(mutex_);
  // How many lanes this side has opened, or is opening.
  size_t own_lanes_ ABSL_GUARDED_BY(mutex_) = 0;
  // With this many lanes, a call waits for one before it opens another.
  size_t enough_lanes_ ABSL_GUARDED_BY(mutex_);
  // When a call last gave a lane back.
  Context::Clock::time_point last_return_ ABSL_GUARDED_BY(mutex_);
  // When a call last gave a lane back or began to open one.
  Context::Clock::time_point last_turn_ ABSL_GUARDED_BY(mutex_);
  std::list<Worker> workers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_CHANNEL_H_
