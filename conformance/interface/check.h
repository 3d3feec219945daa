// `mortise check`: runs the conformance suites on plugins and reports.

#ifndef MORTISE_CONFORMANCE_INTERFACE_CHECK_H_
#define MORTISE_CONFORMANCE_INTERFACE_CHECK_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mortise/host/setup.h"

namespace mortise::conformance {

enum class Format { kText, kJson, kJunit, kHtml };

struct CheckOptions {
  std::string program;  // How to run this tool, for the commands that rerun.
  HostSetup setup;      // --dso, --isolate, -o
  // With neither schemes nor devices: the schemes of the roots, or else all
  // that the plugins of --dso offer.
  std::vector<std::string> schemes;
  std::vector<std::string> devices;
  std::vector<std::string> roots;  // At most one for each scheme.
  // Buckets that the suite may make, use and remove. At most one for each
  // scheme.
  std::vector<std::string> spare_buckets;
  std::string expect;  // A local copy of a read-only store.
  // HOST:PORT of the server that "{relay}" in a root or an option leads to.
  std::string relay;
  std::vector<std::string> hooks;  // Each is NAME=COMMAND.
  std::vector<std::string> filters;
  std::vector<std::string> required;  // Names of capabilities.
  std::optional<uint64_t> seed;
  int jobs = 0;                 // 0 chooses.
  double timeout_seconds = 60;  // For each case.
  bool large = false;
  bool quick = false;  // Try a device's kernels on small samples only.
  bool speed = false;  // Also measure, after the cases.
  bool list = false;   // Print the cases and run none.
  bool rules = false;  // Print the rules and run nothing.
  bool verbose = false;
  Format format = Format::kText;
};

// Prints to the standard streams and returns the exit status: 0, 1 for a
// failure, 2 for wrong usage. It forks, so call it before starting any thread.
int RunCheck(const CheckOptions& options);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_INTERFACE_CHECK_H_
