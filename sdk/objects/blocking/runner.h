#ifndef MORTISE_SDK_OBJECTS_BLOCKING_RUNNER_H_
#define MORTISE_SDK_OBJECTS_BLOCKING_RUNNER_H_

#include <functional>
#include <memory>

#include "blocking/workers.h"
#include "calls/attempts.h"

namespace mortise::objects {

// Makes calls of blocking functions, as a Client does of HTTP requests. A
// forked child starts with threads of its own. Thread-safe.
class Runner {
 public:
  // Judges an attempt by its result, on the thread that waits for the call.
  using Conclude = std::function<absl::Status(const absl::Status&)>;
  // Whether an attempt changes what readers of the store see.
  enum class Effect { kNone, kPublishes };

  explicit Runner(std::unique_ptr<Resources> resources)
      : resources_(std::move(resources)) {}

  Resources& resources() { return *resources_; }
  Workers& workers() { return workers_.Get(resources_->connections()); }

  // An attempt begins only after the one before has returned and been judged,
  // so `work` and `conclude` may share state without a lock.
  Call Start(Effect effect, Job::Work work, Conclude conclude = {});

  // For a function of a Context that gives a StatusOr<T>. `result` outlives the
  // call, and is set when that succeeds.
  template <typename T, typename Function>
  Call StartInto(T& result, Effect effect, Function function) {
    const auto found = std::make_shared<T>();
    return Start(
        effect,
        [found, function = std::move(function)](const Context& context, Job&) {
          MORTISE_ASSIGN_OR_RETURN(*found, function(context));
          return absl::OkStatus();
        },
        [found, &result](const absl::Status& status) {
          if (status.ok()) result = std::move(*found);
          return status;
        });
  }

 private:
  const std::unique_ptr<Resources> resources_;
  PerProcess<Workers> workers_;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_BLOCKING_RUNNER_H_
