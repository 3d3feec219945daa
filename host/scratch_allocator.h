#ifndef MORTISE_HOST_SCRATCH_ALLOCATOR_H_
#define MORTISE_HOST_SCRATCH_ALLOCATOR_H_

#include <memory>
#include <vector>

#include "mortise/sdk/device.h"

namespace mortise::host {

// The base of an allocator for one launch of a kernel. It gives the kernel its
// scratch memory, and frees that when it is destroyed. Using or destroying it
// counts as a call on the device.
class ScratchAllocator : public LaunchAllocator {
 public:
  absl::StatusOr<Operand> AllocateScratch(const Context& context,
                                          uint64_t size) final {
    MORTISE_ASSIGN_OR_RETURN(auto memory, device_.Allocate(context, size));
    return Operand{scratch_.emplace_back(std::move(memory)).get(), 0};
  }

 protected:
  explicit ScratchAllocator(Device& device) : device_(device) {}
  ~ScratchAllocator() = default;

  Device& device_;

 private:
  std::vector<std::unique_ptr<Memory>> scratch_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_SCRATCH_ALLOCATOR_H_
