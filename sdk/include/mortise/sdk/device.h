// The interface of hardware devices. The contract is that of mortise/device.h.

#ifndef MORTISE_SDK_DEVICE_H_
#define MORTISE_SDK_DEVICE_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/device.h"
#include "mortise/sdk/abi.h"
#include "mortise/sdk/op.h"

namespace mortise {

class Compiler;

// Destroying it frees it, in queue order. That counts as a call on its device.
class Memory {
 public:
  virtual ~Memory() = default;
};

struct Operand {
  Memory* memory = nullptr;
  uint64_t offset = 0;
};

struct Signature {
  Op op;
  std::vector<TensorType> inputs{};
  std::vector<TensorType> outputs{};
};

// What a kernel may ask of the host while it is being launched.
class LaunchAllocator {
 public:
  virtual absl::StatusOr<Operand> AllocateScratch(const Context& context,
                                                  uint64_t size) = 0;
  virtual absl::StatusOr<Operand> AllocateOutput(const Context& context,
                                                 uint64_t index,
                                                 const Shape& shape) = 0;

 protected:
  ~LaunchAllocator() = default;
};

// Launching or destroying it counts as a call on its device.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual absl::Status Launch(const Context& context,
                              std::span<const Operand> inputs,
                              std::span<const Operand> outputs,
                              LaunchAllocator& allocator) = 0;
};

struct MemoryStats {
  uint64_t bytes_in_use = 0;
  uint64_t peak_bytes_in_use = 0;
  uint64_t bytes_limit = 0;
};

// See mortise_precision. Zero claims the dtype's full precision.
struct Precision {
  static constexpr uint64_t kTf32Bits = 11;

  uint64_t float32_factor_bits = 0;
};

struct Location {
  static constexpr int32_t kHostMemory = 1;  // DLPack's kDLCPU.

  void* data = nullptr;
  int32_t device_type = 0;
  int32_t device_id = 0;
};

// One call at a time. An implementation outlives its memory and kernels.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string description() const { return {}; }

  virtual absl::StatusOr<std::unique_ptr<Memory>> Allocate(
      const Context& context, uint64_t size) = 0;
  virtual absl::Status Write(const Context& context, Operand to,
                             std::string_view data) = 0;
  virtual absl::Status Read(const Context& context, Operand from,
                            std::span<char> data) = 0;
  virtual absl::Status Copy(const Context& context, Operand from, Operand to,
                            uint64_t size) = 0;
  virtual absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context& context, const Signature& signature) = 0;
  virtual absl::Status Synchronize(const Context& context) = 0;

  // These three give UNIMPLEMENTED unless overridden.
  virtual absl::StatusOr<MemoryStats> GetMemoryStats(const Context& context);
  virtual absl::StatusOr<Location> Locate(const Context& context,
                                          Memory& memory);
  virtual absl::StatusOr<std::unique_ptr<Memory>> Borrow(const Context& context,
                                                         std::string_view data);

  // A device has full precision unless it overrides this.
  virtual absl::StatusOr<Precision> GetPrecision(const Context& /*context*/) {
    return Precision{};
  }

  // The graph compiler, which lasts as long as the device. By default there is
  // none. See mortise/sdk/graph.h.
  virtual Compiler* compiler() { return nullptr; }
};

// The instance. Thread-safe. Export keeps it alive for its devices.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual Interface FindInterface(std::string_view id);
  virtual absl::StatusOr<uint64_t> Enumerate(const Context& context) = 0;
  virtual absl::StatusOr<std::unique_ptr<Device>> Open(const Context& context,
                                                       uint64_t index) = 0;
};

// The table for every handle that Export gives. Its `create` is NULL.
const mortise_device_table* ExportedDeviceTable();
mortise_driver* Export(std::shared_ptr<Driver> driver);

// The interface to an instance. Each object that comes from it keeps its parent
// alive. The table must have the required slots.
std::unique_ptr<Driver> Import(const mortise_device_table* table,
                               Handle<mortise_driver> driver);

}  // namespace mortise

#endif  // MORTISE_SDK_DEVICE_H_
