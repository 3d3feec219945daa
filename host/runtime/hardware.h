// What the graph code needs of a place that is one device of a hardware plugin.

#ifndef MORTISE_HOST_RUNTIME_HARDWARE_H_
#define MORTISE_HOST_RUNTIME_HARDWARE_H_

#include <memory>
#include <span>
#include <string>

#include "base/disk_cache.h"
#include "graph/constants.h"
#include "graph/schedule_cache.h"
#include "runtime/place.h"
#include "scratch_allocator.h"

namespace mortise::host {

// Every mortise_place that is_hardware() is one of these. Thread-safe.
class Hardware : public mortise_place {
 public:
  // What the host's options say about this device's graphs.
  struct GraphSettings {
    bool may_compile;
    uint64_t most_bytes;
    DiskCache disk;
    std::string plugin;  // It differs for each build of each plugin.
  };

  Hardware(std::shared_ptr<Core> owner, std::string own_name, bool has_compiler,
           GraphSettings settings)
      : mortise_place(std::move(owner), std::move(own_name)),
        graphs(std::move(settings)),
        compiles(has_compiler && graphs.may_compile),
        budget(graphs.most_bytes) {}

  Place self() { return Place::Share(Runtime(), this); }

  // Calls `use` when it is this thread's turn on the device. That must pass on
  // the context that it is given, and must release no tensor.
  virtual absl::Status Use(
      const Context& context,
      absl::FunctionRef<absl::Status(Device&, const Context&)> use) = 0;
  virtual void Release(std::unique_ptr<Kernel> kernel) = 0;

  // Prepares the kernel, if there is one, and keeps it for Execute.
  virtual absl::StatusOr<bool> HasKernel(const Context& context,
                                         const OpDefinition& definition,
                                         const Signature& signature) = 0;

  // Asks where the tensor is, without waiting for it.
  virtual absl::StatusOr<Location> Find(const Context& context,
                                        mortise_tensor* tensor) = 0;

  // Waits until the tensor is ready. Unlike Synchronize, this also tells of a
  // failure that was reported before.
  virtual absl::Status WaitFor(const Context& context,
                               mortise_tensor* tensor) = 0;

  const GraphSettings graphs;
  const bool compiles;  // Whether its compiler is to be used.
  Constants constants{*this};
  Budget budget;
};

inline bool IsDeviceLost(const absl::Status& status) {
  return !status.ok() && ReasonOf(status) == MORTISE_REASON_DEVICE_LOST;
}

// The functions below are for tensors on hardware.

// The tensor that owns the memory.
inline mortise_tensor* OwnerOf(mortise_tensor* tensor) {
  return tensor->base.get() ? tensor->base.get() : tensor;
}

inline Operand OperandOf(mortise_tensor* tensor) {
  return {OwnerOf(tensor)->memory.get(), 0};
}

// A tensor of another type, over the same memory.
inline Tensor NewView(mortise_tensor* tensor, const TensorType& type) {
  Tensor view = NewTensor(PlaceOf(tensor), type);
  view.get()->base = Tensor::Share(Runtime(), OwnerOf(tensor));
  return view;
}

// Whether one reference to the tensor is the only way to its memory, apart from
// so many `others` to the memory's owner. The memory may still be borrowed.
inline bool IsExclusive(mortise_tensor& tensor, int64_t others = 0) {
  const mortise_tensor& owner = *OwnerOf(&tensor);
  return (&owner == &tensor ||
          tensor.references.load(std::memory_order_acquire) == 1) &&
         owner.references.load(std::memory_order_acquire) == 1 + others;
}

// Gives a new tensor its memory. The caller has its turn on the device.
inline absl::Status Allocate(const Context& context, Device& device,
                             mortise_tensor& tensor) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(tensor.type));
  MORTISE_ASSIGN_OR_RETURN(tensor.memory, device.Allocate(context, size));
  return absl::OkStatus();
}

// Allocates the outputs whose shapes a kernel learns only as it runs. It must
// be used and destroyed under the place's lock.
class OutputAllocator final : public ScratchAllocator {
 public:
  OutputAllocator(Device& device, std::span<const Tensor> outputs)
      : ScratchAllocator(device), outputs_(outputs) {}

  absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t index,
                                         const Shape& shape) override {
    if (index >= outputs_.size() || outputs_[index].get()->memory) {
      return Error(MORTISE_INVALID_ARGUMENT, "output ", index,
                   " is not waiting for memory");
    }
    mortise_tensor& output = *outputs_[index].get();
    const TensorType given{output.type.dtype, shape};
    if (!MayBeEqual(given, output.type)) {
      return Error(MORTISE_INTERNAL, "the kernel made output ", index, " ",
                   ToString(given), ", not ", ToString(output.type));
    }
    output.type = given;
    MORTISE_RETURN_IF_ERROR(Allocate(context, device_, output));
    return Operand{output.memory.get(), 0};
  }

 private:
  std::span<const Tensor> outputs_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_RUNTIME_HARDWARE_H_
