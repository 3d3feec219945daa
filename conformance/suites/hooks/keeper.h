// Runs the hooks for a case, and sees to it that the store is restored.
//
// A case's process may crash or be killed at any moment, so it runs no hook
// itself. It asks a second process, the keeper, over a socket. When that socket
// closes, the keeper undoes what has not been undone. It does so even if the
// whole tool has been killed.

#ifndef MORTISE_CONFORMANCE_SUITES_HOOKS_KEEPER_H_
#define MORTISE_CONFORMANCE_SUITES_HOOKS_KEEPER_H_

#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "runner/result.h"
#include "suites/hooks/commands.h"

namespace mortise::conformance::hooks {

// Fails the case for a fault of the hook's. No rule is blamed for it.
[[noreturn]] void FailSetup(Hook hook, std::string_view expected,
                            std::string_view actual);

// One serves all the cases of a store, which run one at a time.
class Keeper {
 public:
  Keeper(Commands commands, double timeout_seconds);

  // The runner calls these before it starts a case's process, and after that
  // has ended. End returns once the store has been restored, and marks a setup
  // error as such. Begin throws std::system_error.
  void Begin();
  void End(Result& result);

  // Whether an earlier case may have left the store full, closed or down.
  bool spoiled() const { return spoiled_; }

  // For the case's process. Runs the hook about a folder, and gives its
  // standard output. A hook that fails is a setup error.
  std::string Run(Hook hook, std::string_view uri, std::string_view path) const;

 private:
  // The life of the keeper's process. Gives its exit status.
  int Serve(int socket) const;

  Commands commands_;
  std::chrono::duration<double> limit_;
  Descriptor socket_;  // The case's end.
  pid_t process_ = 0;
  bool spoiled_ = false;
};

}  // namespace mortise::conformance::hooks

#endif  // MORTISE_CONFORMANCE_SUITES_HOOKS_KEEPER_H_
