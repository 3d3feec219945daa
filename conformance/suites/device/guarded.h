// Launching a kernel with guard bytes around all the memory that it is given.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_GUARDED_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_GUARDED_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ops/samples.h"
#include "suites/device/bench.h"

namespace mortise::conformance {

// An allocation, with an operand in its middle and guards around that.
struct Frame {
  Operand operand() const { return {memory.get(), start}; }

  std::string name;
  std::unique_ptr<Memory> memory;
  size_t start;
  size_t size;
  std::string written{};  // All of the allocation; empty if it has no guards.
};

// Uploads an operand that kernels may only read. It starts `skew` bytes past
// an offset that suits any alignment. `skew` is at most an element's size.
Frame StageInput(Bench& bench, std::string name, std::string_view bytes,
                 size_t skew);

// Fails the case if a byte of the frame is not as it was written.
void ExpectUntouched(Bench& bench, const Frame& frame, std::string_view step);

struct Staging {
  // Operands start at a multiple of their element size and of nothing more.
  bool unaligned = false;
  // The first two inputs, which are equal, are one operand.
  bool shared_input = false;
  // allocate_scratch and allocate_output give RESOURCE_EXHAUSTED.
  bool out_of_memory = false;
  // As in Compiled: the input that each output overwrites. It may be empty.
  std::vector<int64_t> overwritten{};
};

struct Launched {
  absl::Status status;  // Of the launch, or else of synchronize.
  std::vector<Array> outputs{};
  bool asked_for_memory = false;
};

// Fails the case if the kernel changes an input or a guard, or misuses
// allocate_output. Outputs and scratch start as garbage.
Launched LaunchGuarded(Bench& bench, Kernel& kernel, const Example& example,
                       const Staging& staging, std::string_view step);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_GUARDED_H_
