// Finding out what there is to check. That takes loading the plugins, so it is
// done in a process of its own.

#ifndef MORTISE_CONFORMANCE_RUNNER_PROBE_H_
#define MORTISE_CONFORMANCE_RUNNER_PROBE_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runner/plugin_facts.h"
#include "runner/result.h"

namespace mortise::conformance {

// Ends a run that cannot be made as it was asked for.
struct RunError {
  int exit_status;
  std::string message;
};

struct Findings {
  // A store whose address has no path is to get a temporary folder.
  std::vector<Subject> subjects;
  std::vector<PluginFacts> plugins;
  // Any other option is taken for a secret.
  std::set<std::string> public_options;
  // Set if a plugin broke the contract already. Only its library is then left
  // among the subjects.
  std::optional<Result> failure;
};

bool NeedsTemporaryRoot(const Subject& subject);

// Throws RunError.
Findings Probe(const CheckOptions& options, Processes& processes);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_RUNNER_PROBE_H_
