// What the process may use of the machine, and how much concurrency fits in it.

#ifndef MORTISE_SDK_BASE_ALLOWANCE_H_
#define MORTISE_SDK_BASE_ALLOWANCE_H_

#include <cstddef>
#include <cstdint>
#include <string>

namespace mortise {

// What the process may use at one moment. Each figure is the tightest of the
// process's resource limits (ulimit), its control groups (a container's quotas)
// and the machine's size.
//
// A pool takes only a part of what is spare, since the program and the other
// plugins need some too. They may take it first, so code that starts a thread
// must still cope with a refusal.
struct Allowance {
  static constexpr int64_t kUnlimited = INT64_MAX;

  // Reads several files of the kernel's, so keep the answer rather than asking
  // on each call. `proc` is where /proc is, which a test may imitate.
  static Allowance Now(const std::string& proc = "/proc");

  // How many threads one pool may run, from 1 to `wanted`, if the work of each
  // keeps up to `descriptors_each` files open.
  size_t Threads(size_t wanted, int64_t descriptors_each = 0) const;
  // How many sockets one plugin may keep open. At least 1.
  int64_t Sockets() const;
  // How much memory one plugin may spend on buffers that it can do without.
  int64_t BufferBytes() const;

  int64_t processors = 1;  // A quota of 1.5 counts as 2.
  int64_t memory_bytes = kUnlimited;
  int64_t spare_address_bytes = kUnlimited;
  int64_t spare_descriptors = kUnlimited;
  int64_t spare_tasks = kUnlimited;  // Threads and processes.
};

// Raises the soft limit on descriptors to the hard one. This is for programs of
// our own that hold files open for others. A library must not do it, because
// its program may use select().
void RaiseDescriptorLimit();

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_ALLOWANCE_H_
