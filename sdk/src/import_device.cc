// Import: the Driver that calls a C table. Each object keeps its parent alive,
// so that the plugin sees children released before their parents.

#include <deque>
#include <optional>

#include "internal/conversions.h"
#include "internal/crossing.h"
#include "internal/donation.h"
#include "mortise/sdk/buffer.h"
#include "mortise/sdk/graph.h"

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

  mortise_kernel* get() const { return kernel_; }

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

// The C form of a graph. It points into the graph, which must outlive it.
class GraphInC {
 public:
  explicit GraphInC(const Graph& graph) {
    values_.reserve(graph.values.size());
    for (const Graph::Value& value : graph.values) {
      values_.push_back({sizeof(mortise_value), ToC(value.type), value.kind,
                         Lower(value.constant)});
    }
    nodes_.reserve(graph.nodes.size());
    for (const Graph::Node& node : graph.nodes) {
      nodes_.push_back({sizeof(mortise_node), ops_.emplace_back(node.op).get(),
                        node.inputs.data(), node.inputs.size(),
                        node.outputs.data(), node.outputs.size()});
    }
    graph_ = {sizeof graph_,       values_.data(),       values_.size(),
              nodes_.data(),       nodes_.size(),        graph.inputs.data(),
              graph.inputs.size(), graph.outputs.data(), graph.outputs.size()};
  }
  GraphInC(const GraphInC&) = delete;
  GraphInC& operator=(const GraphInC&) = delete;
  const mortise_graph* get() const { return &graph_; }

 private:
  std::vector<mortise_value> values_;
  std::deque<OpInC> ops_;
  std::vector<mortise_node> nodes_;
  mortise_graph graph_;
};

// A Compiler that calls the plugin's graph table.
class ImportedCompiler final : public Compiler {
 public:
  ImportedCompiler(const SharedQueue& queue, const mortise_graph_table& table)
      : queue_(queue), table_(table) {}

  absl::StatusOr<std::vector<bool>> Select(const Context& context,
                                           const Graph& graph) override {
    std::vector<uint8_t> marks(graph.nodes.size());
    MORTISE_RETURN_IF_ERROR(Call(context, "select", table_.select,
                                 GraphInC(graph).get(), marks.data()));
    return std::vector<bool>(marks.begin(), marks.end());
  }

  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    return Make(context, "compile", table_.compile, graph);
  }

  absl::StatusOr<std::string> Identify(const Context& context) override {
    if (!table_.identify) return std::string();
    mortise_buffer identity{};
    MORTISE_RETURN_IF_ERROR(
        Call(context, "identify", table_.identify, &identity));
    return std::string(Buffer(identity).view());
  }

  absl::StatusOr<std::string> Save(const Context& context,
                                   Kernel& kernel) override {
    mortise_buffer saved{};
    MORTISE_RETURN_IF_ERROR(Call(context, "save", table_.save,
                                 static_cast<ImportedKernel&>(kernel).get(),
                                 &saved));
    return std::string(Buffer(saved).view());
  }

  absl::StatusOr<Compiled> Load(const Context& context, const Graph& graph,
                                std::string_view saved) override {
    return Make(context, "load", table_.load, graph, saved.data(),
                saved.size());
  }

 private:
  template <typename Slot, typename... Arguments>
  absl::Status Call(const Context& context, std::string_view name, Slot slot,
                    Arguments... arguments) const {
    if (!slot) {
      return Error(MORTISE_UNIMPLEMENTED, "the graph table has no `", name,
                   "`");
    }
    return Invoke(context, [&](mortise_call* call) {
      return slot(call, queue_->device.get(), arguments...);
    });
  }

  // Calls `compile` or `load`, and refuses a result that the host could not
  // launch safely.
  template <typename Slot, typename... Arguments>
  absl::StatusOr<Compiled> Make(const Context& context, std::string_view name,
                                Slot slot, const Graph& graph,
                                Arguments... arguments) const {
    Compiled compiled;
    compiled.overwritten.assign(graph.outputs.size(), Compiled::kNoInput);
    auto made = NewStruct<mortise_compiled>();
    made.overwritten = compiled.overwritten.data();
    MORTISE_RETURN_IF_ERROR(
        Call(context, name, slot, GraphInC(graph).get(), arguments..., &made));
    std::vector<TensorType> outputs;
    outputs.reserve(graph.outputs.size());
    for (const uint64_t value : graph.outputs) {
      outputs.push_back(graph.values[value].type);
    }
    compiled.kernel =
        std::make_unique<ImportedKernel>(queue_, made.kernel, outputs);
    compiled.held_bytes = made.held_bytes;
    MORTISE_RETURN_IF_ERROR(WithPrefix(
        CheckOverwritten(graph, compiled.overwritten), "[graph-donation]"));
    return compiled;
  }

  SharedQueue queue_;
  mortise_graph_table table_;
};

// A Device that calls the plugin's table.
class ImportedDevice final : public Device {
 public:
  ImportedDevice(Queue queue, std::string_view description)
      : queue_(std::move(queue)), description_(description) {
    const auto find = queue_->table().find_extension;
    if (const void* table =
            find ? find(queue_->device.get(), ToC(MORTISE_GRAPH_INTERFACE))
                 : nullptr) {
      compiler_.emplace(
          queue_, ReadStruct(static_cast<const mortise_graph_table*>(table)));
    }
  }

  std::string description() const override { return description_; }
  Compiler* compiler() override { return compiler_ ? &*compiler_ : nullptr; }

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
  std::optional<ImportedCompiler> compiler_;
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
