// Removing the folder that a case has worked in, and who is at fault if that
// fails.

#ifndef MORTISE_CONFORMANCE_RUNNER_SCRATCH_H_
#define MORTISE_CONFORMANCE_RUNNER_SCRATCH_H_

#include <optional>
#include <string>

#include "runner/result.h"

namespace mortise::conformance {

// Removes the folder with all that it holds, and looks whether it has gone. If
// it has not, gives a breach that names the folder, the rule and the cause.
std::optional<Breach> RemoveFolder(const Host& host, const std::string& folder);

// Whether a folder that the case's own process cannot remove fails the case at
// once. A second process gets another try only where it sees the same content.
bool FirstRemovalCounts(const Subject& subject);

// Turns the result of a case into a failure, given the ending of a second
// process that could not remove the case's folder. Changes nothing if the case
// has failed already, or if the store does not claim all that removal takes.
void BlameForLeftover(const Subject& subject, const std::string& folder,
                      const Ending& removal, Result& result);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_SCRATCH_H_
