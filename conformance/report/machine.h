// The machine that a run is made on. Its name is left out, since a report is
// for others to read.

#ifndef MORTISE_CONFORMANCE_REPORT_MACHINE_H_
#define MORTISE_CONFORMANCE_REPORT_MACHINE_H_

#include <cstdint>
#include <string>

namespace mortise::conformance {

struct Machine {
  static Machine Here();

  std::string system;        // "Linux 6.1.0"
  std::string distribution;  // Empty if it is not known.
  std::string architecture;  // "x86_64"
  std::string processor;     // Empty if it is not known.
  // What the run may use, which in a container is less than there is.
  int64_t cores = 0;
  int64_t memory_bytes = 0;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_REPORT_MACHINE_H_
