// The vendor's shell commands of --hook, which do to a store what no call and
// no relay can.

#ifndef MORTISE_CONFORMANCE_SUITES_HOOKS_COMMANDS_H_
#define MORTISE_CONFORMANCE_SUITES_HOOKS_COMMANDS_H_

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace mortise::conformance::hooks {

enum class Hook : char { kFill, kUnfill, kDeny, kAllow, kRestart, kHandles };

std::string_view NameOf(Hook hook);
// The hook that must follow this one, if it leaves the store disturbed.
std::optional<Hook> UndoingOf(Hook hook);

using Commands = std::map<Hook, std::string>;

// Reads the values of --hook. Refuses an unknown or repeated name, an empty
// command, and half of a pair.
absl::StatusOr<Commands> ParseCommands(const std::vector<std::string>& flags);

struct Execution {
  std::string failure;  // Such as "exited with status 1". Empty for success.
  // The last of its standard output, and of its standard error.
  std::string out;
  std::string err;
};

// Runs a command with /bin/sh, in a session of its own, and with `variables`
// (NAME=VALUE) added to the environment. At the limit its process group is
// killed. Otherwise what it has started lives on, as a restarted server must.
Execution Execute(const std::string& command,
                  std::vector<std::string> variables,
                  std::chrono::duration<double> limit);

}  // namespace mortise::conformance::hooks

#endif  // MORTISE_CONFORMANCE_SUITES_HOOKS_COMMANDS_H_
