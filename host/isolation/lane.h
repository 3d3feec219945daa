#ifndef MORTISE_HOST_ISOLATION_LANE_H_
#define MORTISE_HOST_ISOLATION_LANE_H_

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "base/descriptor.h"

namespace mortise::host {

// Carries one call at a time between two processes: a socket for the messages,
// and shared memory for bulk data. A caller opens as many as it has threads in
// calls, and the other side gives each a thread, which begins by sending an
// empty message. If it cannot, it closes the lane.
class Lane {
 public:
  // The start of the shared memory, through which the two sides tell each other
  // about the call in progress. The other side may have written anything here.
  struct Signals {
    std::atomic<bool> cancelled;
    std::atomic<int64_t> deadline_ns;
    std::atomic<uint64_t> ready;  // See Window in server.h.
  };

  // A wait calls this now and then, and gives up if it returns false.
  using Patience = absl::FunctionRef<bool()>;

  // Makes a lane, and sends its far end through the control socket.
  static absl::StatusOr<std::unique_ptr<Lane>> Offer(int control);
  // Takes a lane from the control socket, which must be readable. Gives null if
  // the socket has closed. RESOURCE_EXHAUSTED means that this one lane had to
  // be dropped, and that the caller may go on accepting others.
  static absl::StatusOr<std::unique_ptr<Lane>> Accept(int control);
  ~Lane();

  Signals& signals() const { return *static_cast<Signals*>(memory_); }
  // The shared memory for bulk data. It has kWindowSize bytes.
  std::span<char> window() const;

  // Send and Receive give false if the other side has gone, has sent too much,
  // or has outlasted `patience`. The lane is then of no further use.
  bool Send(std::string_view message, Patience patience);
  // Polls for a moment before it sleeps. `busy` does other work meanwhile, and
  // the polling goes on for as long as it returns true.
  bool Receive(std::string& message, Patience patience,
               absl::FunctionRef<bool()> busy);

  // Ends the waits of both sides. Any thread may call it.
  void Shut() const;

 private:
  Lane(Descriptor socket, void* memory)
      : socket_(std::move(socket)), memory_(memory) {}
  static absl::StatusOr<std::unique_ptr<Lane>> Make(Descriptor socket,
                                                    const Descriptor& memory);

  Descriptor socket_;
  void* memory_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_LANE_H_
