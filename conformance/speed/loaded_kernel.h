// A kernel with its operands on the device, ready to be launched many times.

#ifndef MORTISE_CONFORMANCE_SPEED_LOADED_KERNEL_H_
#define MORTISE_CONFORMANCE_SPEED_LOADED_KERNEL_H_

#include <memory>
#include <vector>

#include "ops/samples.h"
#include "speed/sampling.h"

namespace mortise::conformance {

// It must not outlive its device.
class LoadedKernel final : private LaunchAllocator {
 public:
  // Prepares the kernel, writes the inputs and launches it once, since a driver
  // may compile it only then. UNIMPLEMENTED if the device has no such kernel.
  static absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(
      Device& device, const Example& example);

  explicit LoadedKernel(Device& device) : device_(device) {}

  // Queues `count` launches and waits for them. Gives the seconds of one.
  absl::StatusOr<double> Launch(int count);

  // Warms up, and then gives the times of one launch.
  absl::StatusOr<Measurement> Time(double patience);

 private:
  absl::StatusOr<Operand> Allocate(const Context& context, uint64_t size);
  absl::StatusOr<Operand> AllocateScratch(const Context& context,
                                          uint64_t size) override;
  absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t index,
                                         const Shape& shape) override;

  Device& device_;
  std::vector<std::unique_ptr<Memory>> memory_;
  std::unique_ptr<Kernel> kernel_;
  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::vector<TensorType> output_types_;
  // What launches have asked for, with its size, in the order of asking. The
  // next launch gets the same, so that no time goes into allocating.
  std::vector<std::pair<Operand, uint64_t>> lent_;
  size_t next_lent_ = 0;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SPEED_LOADED_KERNEL_H_
