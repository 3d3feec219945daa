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
  // Either side may have written anything here.
  struct Signals {
    std::atomic<bool> cancelled;
    std::atomic<int64_t> deadline_ns;
    std::atomic<uint64_t> ready;  // See Window.
  };

  // Asked now and then during a wait; false gives up.
  using Patience = absl::FunctionRef<bool()>;

  // Makes a lane, and sends its far end through the control socket.
  static absl::StatusOr<std::unique_ptr<Lane>> Offer(int control);
  // Takes a lane from the control socket, which is readable. Null at its end.
  // With RESOURCE_EXHAUSTED the lane has been dropped, and others may follow.
  static absl::StatusOr<std::unique_ptr<Lane>> Accept(int control);
  ~Lane();

  Signals& signals() const { return *static_cast<Signals*>(memory_); }
  std::span<char> window() const;

  // False if the other side has gone or sent too much, or patience has run out.
  bool Send(std::string_view message, Patience patience);
  // Before it sleeps it polls briefly, and goes on so while `busy` gives true.
  bool Receive(std::string& message, Patience patience,
               absl::FunctionRef<bool()> busy);

  // Ends the waits of both sides. Any thread.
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
