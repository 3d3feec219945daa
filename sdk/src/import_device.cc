// Import: the Driver that calls a C table. Each object keeps its parent alive,
// so that the plugin sees children released before their parents.

#include "internal/conversions.h"
#include "internal/crossing.h"
#include "mortise/sdk/buffer.h"
#include "mortise/sdk/device.h"

namespace mortise {
namespace {

// A plugin's driver, with a copy of the table that serves it.
struct Instance {
  mortise_device_table table;
  Handle<mortise_driver> driver;
};

// One open device of the driver.
struct Queue {
  std::shared_ptr<const Instance> instance;
  Handle<mortise_device> device;

  const mortise_device_table& table() const { return instance->table; }

  template <typename Slot, typename... Arguments>
  absl::Status Call(const Context& context, Slot mortise_device_table::*slot,
                    Arguments... arguments) const {
    return InvokeInline(context, [&](mortise_call* call) {
      return (table().*slot)(call, device.get(), arguments...);
    });
  }
};

// A shared pointer to a Queue, held by the device, its memory and its kernels.
// Those are all used one call at a time, so the count need not be atomic, which
// saves time on every op.
class SharedQueue {
 public:
  explicit SharedQueue(Queue queue) : shared_(new Shared{std::move(queue)}) {}
  SharedQueue(const SharedQueue& other) : shared_(other.shared_) {
    ++shared_->owners;
  }
  SharedQueue& operator=(const SharedQueue&) = delete;
  ~SharedQueue() {
    if (--shared_->owners == 0) delete shared_;
  }
  const Queue* operator->() const { return &shared_->queue; }

 private:
  struct Shared {
    Queue queue;
    int64_t owners = 1;
  };
  Shared* shared_;
};

// Memory that the plugin has allocated. Destroying this frees it.
class ImportedMemory final : public Memory {
 public:
  ImportedMemory(const SharedQueue& queue, mortise_memory* memory)
      : queue_(queue), memory_(memory) {}
  ~ImportedMemory() override {
    queue_->table().free(queue_->device.get(), memory_);
  }
  mortise_memory* get() const { return memory_; }

 private:
  SharedQueue queue_;
  mortise_memory* memory_;
};

// The memory must be null, or come from an ImportedDevice.
mortise_operand Lower(Operand operand) {
  if (!operand.memory) return {};
  return {static_cast<ImportedMemory*>(operand.memory)->get(), operand.offset};
}

std::vector<mortise_tensor_type> Lower(const std::vector<TensorType>& types) {
  std::vector<mortise_tensor_type> result;
  result.reserve(types.size());
  for (const TensorType& type : types) result.push_back(ToC(type));
  return result;
}

// A kernel that the plugin has prepared. Destroying this releases it.
class ImportedKernel final : public Kernel {
 public:
  ImportedKernel(const SharedQueue& queue, mortise_kernel* kernel,
                 std::vector<TensorType> outputs)
      : queue_(queue), kernel_(kernel), outputs_(std::move(outputs)) {}

  ~ImportedKernel() override {
    if (const auto release = queue_->table().release_kernel) {
      release(queue_->device.get(), kernel_);
    }
  }

  [[gnu::flatten]] absl::Status Launch(const Context& context,
                                       std::span<const Operand> inputs,
                                       std::span<const Operand> outputs,
                                       LaunchAllocator& allocator) override {
    operands_.resize(inputs.size() + outputs.size());
    mortise_operand* next = operands_.data();
    for (const Operand& input : inputs) *next++ = Lower(input);
    for (const Operand& output : outputs) *next++ = Lower(output);
    Run run{outputs_, allocator};
    const mortise_launch launch{sizeof launch,   operands_.data(),
                                inputs.size(),   next - outputs.size(),
                                outputs.size(),  &run,
                                AllocateScratch, AllocateOutput};
    return queue_->Call(context, &mortise_device_table::launch, kernel_,
                        &launch);
  }

 private:
  struct Run {
    const std::vector<TensorType>& outputs;
    LaunchAllocator& allocator;
  };

  static mortise_code AllocateScratch(mortise_call* call, void* self,
                                      uint64_t size, mortise_operand* scratch) {
    return Serve(call, [&](const Context& context) -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(
          const Operand operand,
          static_cast<Run*>(self)->allocator.AllocateScratch(context, size));
      *scratch = Lower(operand);
      return absl::OkStatus();
    });
  }

  static mortise_code AllocateOutput(mortise_call* call, void* self,
                                     uint64_t index, const int64_t* shape,
                                     mortise_operand* output) {
    return Serve(call, [&](const Context& context) -> absl::Status {
      const Run& run = *static_cast<Run*>(self);
      if (index >= run.outputs.size()) {
        return Error(MORTISE_INVALID_ARGUMENT, "there is no output ", index);
      }
      const Shape whole(shape, shape + run.outputs[index].shape.size());
      MORTISE_ASSIGN_OR_RETURN(
          const Operand operand,
          run.allocator.AllocateOutput(context, index, whole));
      *output = Lower(operand);
      return absl::OkStatus();
    });
  }

  SharedQueue queue_;
  mortise_kernel* kernel_;
  std::vector<TensorType> outputs_;
  std::vector<mortise_operand> operands_;  // Of the launch in progress.
};

// A Device that calls the plugin's table.
class ImportedDevice final : public Device {
 public:
  ImportedDevice(Queue queue, std::string_view description)
      : queue_(std::move(queue)), description_(description) {}

  std::string description() const override { return description_; }

  [[gnu::flatten]] absl::StatusOr<std::unique_ptr<Memory>> Allocate(
      const Context& context, uint64_t size) override {
    mortise_memory* memory = nullptr;
    MORTISE_RETURN_IF_ERROR(
        queue_->Call(context, &mortise_device_table::allocate, size, &memory));
    return std::make_unique<ImportedMemory>(queue_, memory);
  }

  absl::Status Write(const Context& context, Operand to,
                     std::string_view data) override {
    return queue_->Call(context, &mortise_device_table::write, Lower(to),
                        data.data(), data.size());
  }

  absl::Status Read(const Context& context, Operand from,
                    std::span<char> data) override {
    return queue_->Call(context, &mortise_device_table::read, Lower(from),
                        data.data(), data.size());
  }

  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return queue_->Call(context, &mortise_device_table::copy, Lower(from),
                        Lower(to), size);
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context& context, const Signature& signature) override {
    const OpInC op(signature.op);
    const auto inputs = Lower(signature.inputs);
    const auto outputs = Lower(signature.outputs);
    const mortise_signature converted{sizeof converted, op.get(),
                                      inputs.data(),    inputs.size(),
                                      outputs.data(),   outputs.size()};
    mortise_kernel* kernel = nullptr;
    MORTISE_RETURN_IF_ERROR(queue_->Call(
        context, &mortise_device_table::prepare, &converted, &kernel));
    return std::make_unique<ImportedKernel>(queue_, kernel, signature.outputs);
  }

  absl::Status Synchronize(const Context& context) override {
    return queue_->Call(context, &mortise_device_table::synchronize);
  }

  absl::StatusOr<MemoryStats> GetMemoryStats(const Context& context) override {
    if (!queue_->table().memory_stats) return Device::GetMemoryStats(context);
    auto stats = NewStruct<mortise_memory_stats>();
    MORTISE_RETURN_IF_ERROR(
        queue_->Call(context, &mortise_device_table::memory_stats, &stats));
    return MemoryStats{stats.bytes_in_use, stats.peak_bytes_in_use,
                       stats.bytes_limit};
  }

  absl::StatusOr<Location> Locate(const Context& context,
                                  Memory& memory) override {
    if (!queue_->table().locate) return Device::Locate(context, memory);
    auto location = NewStruct<mortise_dlpack_location>();
    MORTISE_RETURN_IF_ERROR(queue_->Call(context, &mortise_device_table::locate,
                                         Lower({&memory, 0}).memory,
                                         &location));
    return Location{location.data, location.device_type, location.device_id};
  }

  absl::StatusOr<std::unique_ptr<Memory>> Borrow(
      const Context& context, std::string_view data) override {
    if (!queue_->table().borrow) return Device::Borrow(context, data);
    mortise_memory* memory = nullptr;
    MORTISE_RETURN_IF_ERROR(queue_->Call(context, &mortise_device_table::borrow,
                                         data.data(), data.size(), &memory));
    return std::make_unique<ImportedMemory>(queue_, memory);
  }

  // A device that lacks the slot, or refuses it, declares nothing.
  absl::StatusOr<Precision> GetPrecision(const Context& context) override {
    if (!queue_->table().precision) return Precision{};
    auto precision = NewStruct<mortise_precision>();
    const absl::Status status =
        queue_->Call(context, &mortise_device_table::precision, &precision);
    if (absl::IsUnimplemented(status)) return Precision{};
    MORTISE_RETURN_IF_ERROR(status);
    return Precision{precision.float32_factor_bits};
  }

 private:
  SharedQueue queue_;
  std::string description_;
};

// A Driver that calls the plugin's table.
class ImportedDriver final : public Driver {
 public:
  explicit ImportedDriver(std::shared_ptr<const Instance> instance)
      : instance_(std::move(instance)),
        table_(instance_->table),
        driver_(instance_->driver.get()) {}

  Interface FindInterface(std::string_view id) override {
    Interface found;
    if (table_.find_interface) {
      found.table = table_.find_interface(driver_, ToC(id), &found.self);
    }
    return found;
  }

  absl::StatusOr<uint64_t> Enumerate(const Context& context) override {
    uint64_t count = 0;
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return table_.enumerate(call, driver_, &count);
    }));
    return count;
  }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context& context,
                                               uint64_t index) override {
    mortise_device* device = nullptr;
    mortise_buffer description{};
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return table_.open(call, driver_, index, &device, &description);
    }));
    const Buffer text(description);
    return std::make_unique<ImportedDevice>(
        Queue{instance_, Handle<mortise_device>(device, {table_.close})},
        text.view());
  }

 private:
  std::shared_ptr<const Instance> instance_;
  const mortise_device_table& table_;
  mortise_driver* driver_;
};

}  // namespace

std::unique_ptr<Driver> Import(const mortise_device_table* table,
                               Handle<mortise_driver> driver) {
  return std::make_unique<ImportedDriver>(std::make_shared<Instance>(
      Instance{ReadStruct(table), std::move(driver)}));
}

}  // namespace mortise
