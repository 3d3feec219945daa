// Requests that run in the background, and are repeated until they have an
// answer.

#ifndef MORTISE_OBJECTS_CALL_H_
#define MORTISE_OBJECTS_CALL_H_

#include <deque>
#include <memory>
#include <optional>

#include "mortise/sdk/context.h"
#include "mortise/sdk/status.h"

namespace mortise::objects {

namespace internal {
struct Access;
class Attempts;
}  // namespace internal

// A request and its retries. Nothing is sent before the first Poll or Wait. An
// attempt then runs in the background, but is judged, and the next one is made,
// by the thread that calls Poll or Wait. UNAVAILABLE is repeated after a
// back-off, and any other failure ends the call.
//
// One thread at a time. Destroying a call abandons its request. It must not
// outlive the bucket or the client that made it.
class Call {
 public:
  // Makes one that has already ended, with this result.
  explicit Call(absl::Status result);
  Call(Call&& other) noexcept;
  Call& operator=(Call&& other) noexcept;
  ~Call();

  // Starts it or moves it on, without waiting for a reply. Gives whether it has
  // ended.
  bool Poll(const Context& context);
  // Gives its result, as often as that is asked for. If the context ends first,
  // it gives the context's error, and a later Wait may still succeed.
  absl::Status Wait(const Context& context);

 private:
  friend struct internal::Access;
  explicit Call(std::unique_ptr<internal::Attempts> attempts);

  std::unique_ptr<internal::Attempts> attempts_;  // Null if it was born ended.
  absl::Status result_;
};

// Calls that run side by side. Each method gives the first failure that it
// meets, and forgets the calls that have ended. One thread at a time.
// Destroying it abandons those that are left.
class Calls {
 public:
  // How many have not been seen to end.
  size_t size() const { return calls_.size(); }

  // Waits until fewer than `most` are running, and starts `call`.
  absl::Status Add(const Context& context, Call call, size_t most = 64);
  // Moves them all on, without waiting.
  absl::Status Poll(const Context& context);
  // Waits until fewer than `count` are running. `count` is at least 1.
  absl::Status WaitForFewerThan(const Context& context, size_t count);
  // Waits for all of them.
  absl::Status Wait(const Context& context) {
    return WaitForFewerThan(context, 1);
  }

 private:
  std::deque<std::optional<Call>> calls_;
};

// The judge of an attempt may give this to have the call go again at once,
// since `cause` has been mended, as by a new token. `cause` is a failure, and
// the call ends with it if this happens a dozen times in a row.
absl::Status Again(const absl::Status& cause);

// Likewise, since a part of the work has been done. The retries start afresh.
absl::Status Progress();

// Whether a call that failed with this status may have changed the store all
// the same, because the reply to one of its attempts was lost.
bool InDoubt(const absl::Status& status);

}  // namespace mortise::objects

#endif  // MORTISE_OBJECTS_CALL_H_
