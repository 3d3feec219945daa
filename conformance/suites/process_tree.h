// What a case's process and its descendants hold, as /proc shows it. With
// --isolate, the plugin is in one of those descendants.

#ifndef MORTISE_CONFORMANCE_SUITES_PROCESS_TREE_H_
#define MORTISE_CONFORMANCE_SUITES_PROCESS_TREE_H_

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <vector>

namespace mortise::conformance {

struct ProcessTree {
  std::vector<std::filesystem::path> descriptors;  // Their links in /proc.
  int64_t threads = 0;
};

// Leaves out the process `except`, with its own descendants. A process that
// ends meanwhile may be counted in part.
ProcessTree ReadProcessTree(pid_t except = 0);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_PROCESS_TREE_H_
