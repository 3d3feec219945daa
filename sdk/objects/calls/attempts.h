// What is behind a Call: the decision to repeat a request, and when.

#ifndef MORTISE_SDK_OBJECTS_CALLS_ATTEMPTS_H_
#define MORTISE_SDK_OBJECTS_CALLS_ATTEMPTS_H_

#include <optional>

#include "calls/access.h"
#include "calls/resources.h"

namespace mortise::objects {

// Like Again, to follow a redirect. It is for the service to limit their
// number.
absl::Status Redirected();
// Whether a status is Again, Progress or Redirected.
bool GoesAgain(const absl::Status& status);

// Like Call::Poll, but waits for a moment.
bool WaitBriefly(const Context& context, Call& call);

// The attempts at one request. A subclass makes each of them, over HTTP or on a
// thread, and its destructor abandons the one that is under way. One thread at
// a time.
class internal::Attempts {
 public:
  explicit Attempts(Resources& resources)
      : resources_(resources), backoff_(resources.NewBackoff()) {}
  virtual ~Attempts() = default;

  // Moves on, waiting no longer than `limit`. Gives whether the call has ended.
  bool Run(const Context& context, Context::Clock::time_point limit);
  bool RunBriefly(const Context& context);
  absl::Status Wait(const Context& context);

 protected:
  // How far an attempt got.
  enum class Contact {
    kMade,
    kNone,
    kNoneAndFinal,  // The server would have answered if it were there.
  };
  struct Outcome {
    absl::Status status;
    Context::Clock::time_point ended;
    Contact contact;
    bool in_doubt;  // Whether it may have changed the store, if it has failed.
  };

  // Starts an attempt in the background.
  virtual absl::Status Begin(const Context& context) = 0;
  // Judges that attempt. Gives nothing if it has not ended by `limit`.
  virtual std::optional<Outcome> Await(Context::Clock::time_point limit) = 0;
  // Whether the attempt that is under way may change what readers see.
  virtual bool publishes() const = 0;

 private:
  void Judge(const Context& context, const Outcome& outcome);
  absl::Status Doubted(const absl::Status& status) const;

  Resources& resources_;
  Backoff backoff_;
  bool under_way_ = false;
  Context::Clock::time_point next_attempt_;
  int failures_ = 0;
  int hurried_ = 0;  // Times that it has gone again at once, to no avail.
  bool in_doubt_ = false;
  std::optional<absl::Status> result_;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_CALLS_ATTEMPTS_H_
