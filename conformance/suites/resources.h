// What a process holds, and whether repeating some work makes that grow.

#ifndef MORTISE_CONFORMANCE_SUITES_RESOURCES_H_
#define MORTISE_CONFORMANCE_SUITES_RESOURCES_H_

#include <cstdint>

#include "case.h"

namespace mortise::conformance {

int64_t CountDescriptors();
int64_t CountThreads();

// Whether the tool was built with a sanitizer that replaces the allocator.
bool Sanitized();

// Call before the trial's host is first used. Skips the case if the plugin is
// in another process.
void PrepareForLeakCheck(Trial& trial);

// Fails if descriptors, threads, mappings or heap memory grow with every round.
// A pool or cache that fills and then stays as it is does not count.
void ExpectNoLeak(absl::FunctionRef<void()> round);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_RESOURCES_H_
