// Export: the C table through which a Driver and its devices are called.

#include <algorithm>

#include "internal/crossing.h"
#include "mortise/sdk/buffer.h"
#include "mortise/sdk/graph.h"

namespace mortise {
namespace {

using Instance = std::shared_ptr<Driver>;

// What a mortise_device handle points to. It keeps its driver alive.
struct OpenDevice {
  Instance driver;
  std::unique_ptr<Device> device;
};

Instance& Of(mortise_driver* driver) {
  return *reinterpret_cast<Instance*>(driver);
}
Device& Of(mortise_device* device) {
  return *reinterpret_cast<OpenDevice*>(device)->device;
}
Memory* Of(mortise_memory* memory) { return reinterpret_cast<Memory*>(memory); }
Kernel* Of(mortise_kernel* kernel) { return reinterpret_cast<Kernel*>(kernel); }
Operand Of(mortise_operand operand) {
  return {Of(operand.memory), operand.offset};
}

std::span<const Operand> Of(const mortise_operand* operands, uint64_t count) {
  static_assert(sizeof(Operand) == sizeof(mortise_operand) &&
                offsetof(Operand, offset) == offsetof(mortise_operand, offset));
  return {reinterpret_cast<const Operand*>(operands), count};
}

std::vector<TensorType> Of(const mortise_tensor_type* types, uint64_t count) {
  std::vector<TensorType> result;
  for (uint64_t i = 0; i < count; ++i) result.push_back(FromC(types[i]));
  return result;
}

// Lets a C++ kernel allocate memory through the callbacks of its launch.
class HostAllocator final : public LaunchAllocator {
 public:
  explicit HostAllocator(const mortise_launch& launch) : launch_(launch) {}

  absl::StatusOr<Operand> AllocateScratch(const Context& context,
                                          uint64_t size) override {
    return Allocate(context, launch_.allocate_scratch, size);
  }
  absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t index,
                                         const Shape& shape) override {
    return Allocate(context, launch_.allocate_output, index, shape.data());
  }

 private:
  template <typename Slot, typename... Arguments>
  absl::StatusOr<Operand> Allocate(const Context& context, Slot slot,
                                   Arguments... arguments) {
    mortise_operand operand{};
    MORTISE_RETURN_IF_ERROR(Invoke(context, [&](mortise_call* call) {
      return slot(call, launch_.self, arguments..., &operand);
    }));
    return Of(operand);
  }

  const mortise_launch& launch_;
};

void Release(mortise_driver* driver) { delete &Of(driver); }

const void* FindInterface(mortise_driver* driver, mortise_string id,
                          void** self) noexcept {
  const Interface found = Of(driver)->FindInterface(View(id));
  *self = found.self;
  return found.table;
}

mortise_code Enumerate(mortise_call* call, mortise_driver* driver,
                       uint64_t* count) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(*count, Of(driver)->Enumerate(context));
    return absl::OkStatus();
  });
}

mortise_code Open(mortise_call* call, mortise_driver* driver, uint64_t index,
                  mortise_device** device, mortise_buffer* description) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(auto opened, Of(driver)->Open(context, index));
    Buffer text = Buffer::Of(opened->description());
    *device = reinterpret_cast<mortise_device*>(
        new OpenDevice{Of(driver), std::move(opened)});
    *description = text.Detach();
    return absl::OkStatus();
  });
}

void Close(mortise_device* device) {
  delete reinterpret_cast<OpenDevice*>(device);
}

[[gnu::flatten]] mortise_code Allocate(mortise_call* call,
                                       mortise_device* device, uint64_t size,
                                       mortise_memory** memory) {
  return ServeInline(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(auto made, Of(device).Allocate(context, size));
    *memory = reinterpret_cast<mortise_memory*>(made.release());
    return absl::OkStatus();
  });
}

void Free(mortise_device*, mortise_memory* memory) { delete Of(memory); }

mortise_code Write(mortise_call* call, mortise_device* device,
                   mortise_operand to, const void* data, uint64_t size) {
  return Serve(call, [&](const Context& context) {
    return Of(device).Write(context, Of(to),
                            {static_cast<const char*>(data), size});
  });
}

mortise_code Read(mortise_call* call, mortise_device* device,
                  mortise_operand from, void* data, uint64_t size) {
  return Serve(call, [&](const Context& context) {
    return Of(device).Read(context, Of(from), {static_cast<char*>(data), size});
  });
}

mortise_code Copy(mortise_call* call, mortise_device* device,
                  mortise_operand from, mortise_operand to, uint64_t size) {
  return Serve(call, [&](const Context& context) {
    return Of(device).Copy(context, Of(from), Of(to), size);
  });
}

mortise_code Prepare(mortise_call* call, mortise_device* device,
                     const mortise_signature* signature,
                     mortise_kernel** kernel) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    const mortise_signature given = ReadStruct(signature);
    MORTISE_ASSIGN_OR_RETURN(Op op, FromC(given.op));
    MORTISE_ASSIGN_OR_RETURN(
        auto made,
        Of(device).Prepare(context,
                           {std::move(op), Of(given.inputs, given.input_count),
                            Of(given.outputs, given.output_count)}));
    *kernel = reinterpret_cast<mortise_kernel*>(made.release());
    return absl::OkStatus();
  });
}

[[gnu::flatten]] mortise_code Launch(mortise_call* call, mortise_device*,
                                     mortise_kernel* kernel,
                                     const mortise_launch* launch) {
  // Every revision of the struct has the fields that are used.
  return ServeInline(call, [&](const Context& context) {
    HostAllocator allocator(*launch);
    return Of(kernel)->Launch(context, Of(launch->inputs, launch->input_count),
                              Of(launch->outputs, launch->output_count),
                              allocator);
  });
}

void ReleaseKernel(mortise_device*, mortise_kernel* kernel) {
  delete Of(kernel);
}

mortise_code Synchronize(mortise_call* call, mortise_device* device) {
  return Serve(call, [&](const Context& context) {
    return Of(device).Synchronize(context);
  });
}

mortise_code GetMemoryStats(mortise_call* call, mortise_device* device,
                            mortise_memory_stats* stats) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const MemoryStats found,
                             Of(device).GetMemoryStats(context));
    stats->bytes_in_use = found.bytes_in_use;
    stats->peak_bytes_in_use = found.peak_bytes_in_use;
    stats->bytes_limit = found.bytes_limit;
    return absl::OkStatus();
  });
}

mortise_code Locate(mortise_call* call, mortise_device* device,
                    mortise_memory* memory, mortise_dlpack_location* location) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const Location found,
                             Of(device).Locate(context, *Of(memory)));
    location->data = found.data;
    location->device_type = found.device_type;
    location->device_id = found.device_id;
    return absl::OkStatus();
  });
}

mortise_code Borrow(mortise_call* call, mortise_device* device,
                    const void* data, uint64_t size, mortise_memory** memory) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(
        auto made,
        Of(device).Borrow(context, {static_cast<const char*>(data), size}));
    *memory = reinterpret_cast<mortise_memory*>(made.release());
    return absl::OkStatus();
  });
}

mortise_code GetPrecision(mortise_call* call, mortise_device* device,
                          mortise_precision* precision) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const Precision found,
                             Of(device).GetPrecision(context));
    precision->float32_factor_bits = found.float32_factor_bits;
    return absl::OkStatus();
  });
}

// The graph table is given out only for a device that has a compiler.
Compiler& CompilerOf(mortise_device* device) { return *Of(device).compiler(); }

absl::StatusOr<Graph> Of(const mortise_graph* c_graph) {
  const mortise_graph given = ReadStruct(c_graph);
  Graph graph{.inputs = {given.inputs, given.inputs + given.input_count},
              .outputs = {given.outputs, given.outputs + given.output_count}};
  graph.values.reserve(given.value_count);
  for (uint64_t i = 0; i < given.value_count; ++i) {
    const mortise_value value = ReadStruct(given.values, i);
    if (value.kind < Graph::kComputed || value.kind > Graph::kConstant) {
      return Error(MORTISE_UNIMPLEMENTED, "value ", i, " is of unknown kind ",
                   value.kind);
    }
    graph.values.push_back({FromC(value.type),
                            static_cast<Graph::Kind>(value.kind),
                            Of(value.constant)});
  }
  graph.nodes.reserve(given.node_count);
  for (uint64_t i = 0; i < given.node_count; ++i) {
    const mortise_node node = ReadStruct(given.nodes, i);
    MORTISE_ASSIGN_OR_RETURN(Op op, FromC(node.op));
    graph.nodes.push_back({std::move(op),
                           {node.inputs, node.inputs + node.input_count},
                           {node.outputs, node.outputs + node.output_count}});
  }
  return graph;
}

// Passes the result of Compile or Load on to the host.
absl::Status Give(const Graph& graph, absl::StatusOr<Compiled> made,
                  mortise_compiled* compiled) {
  MORTISE_RETURN_IF_ERROR(made.status());
  const std::vector<int64_t>& overwritten = made->overwritten;
  if (!made->kernel) {
    return Error(MORTISE_INTERNAL, "the compiler gave no kernel");
  }
  if (!overwritten.empty() && overwritten.size() != graph.outputs.size()) {
    return Error(MORTISE_INTERNAL, "`overwritten` has ", overwritten.size(),
                 " entries for ", graph.outputs.size(), " outputs");
  }
  std::copy(overwritten.begin(), overwritten.end(), compiled->overwritten);
  compiled->held_bytes = made->held_bytes;
  compiled->kernel = reinterpret_cast<mortise_kernel*>(made->kernel.release());
  return absl::OkStatus();
}

mortise_code Select(mortise_call* call, mortise_device* device,
                    const mortise_graph* c_graph, uint8_t* marks) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const Graph graph, Of(c_graph));
    MORTISE_ASSIGN_OR_RETURN(const std::vector<bool> wanted,
                             CompilerOf(device).Select(context, graph));
    if (wanted.size() != graph.nodes.size()) {
      return Error(MORTISE_INTERNAL, "Select gave ", wanted.size(),
                   " marks for ", graph.nodes.size(), " nodes");
    }
    std::copy(wanted.begin(), wanted.end(), marks);
    return absl::OkStatus();
  });
}

mortise_code Compile(mortise_call* call, mortise_device* device,
                     const mortise_graph* c_graph, mortise_compiled* compiled) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const Graph graph, Of(c_graph));
    return Give(graph, CompilerOf(device).Compile(context, graph), compiled);
  });
}

mortise_code Identify(mortise_call* call, mortise_device* device,
                      mortise_buffer* identity) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(std::string text,
                             CompilerOf(device).Identify(context));
    *identity = Buffer::Of(std::move(text)).Detach();
    return absl::OkStatus();
  });
}

mortise_code Save(mortise_call* call, mortise_device* device,
                  mortise_kernel* kernel, mortise_buffer* saved) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(std::string bytes,
                             CompilerOf(device).Save(context, *Of(kernel)));
    *saved = Buffer::Of(std::move(bytes)).Detach();
    return absl::OkStatus();
  });
}

mortise_code Load(mortise_call* call, mortise_device* device,
                  const mortise_graph* c_graph, const void* saved,
                  uint64_t size, mortise_compiled* compiled) {
  return Serve(call, [&](const Context& context) -> absl::Status {
    MORTISE_ASSIGN_OR_RETURN(const Graph graph, Of(c_graph));
    const std::string_view bytes(static_cast<const char*>(saved), size);
    return Give(graph, CompilerOf(device).Load(context, graph, bytes),
                compiled);
  });
}

constexpr mortise_graph_table kGraphTable = {
    .struct_size = sizeof(mortise_graph_table),
    .select = Select,
    .compile = Compile,
    .identify = Identify,
    .save = Save,
    .load = Load,
};

const void* FindExtension(mortise_device* device, mortise_string id) noexcept {
  return View(id) == MORTISE_GRAPH_INTERFACE && Of(device).compiler()
             ? &kGraphTable
             : nullptr;
}

constexpr mortise_device_table kTable = {
    .struct_size = sizeof(mortise_device_table),
    .create = nullptr,
    .release = Release,
    .find_interface = FindInterface,
    .enumerate = Enumerate,
    .open = Open,
    .close = Close,
    .allocate = Allocate,
    .free = Free,
    .write = Write,
    .read = Read,
    .copy = Copy,
    .prepare = Prepare,
    .launch = Launch,
    .release_kernel = ReleaseKernel,
    .synchronize = Synchronize,
    .memory_stats = GetMemoryStats,
    .locate = Locate,
    .borrow = Borrow,
    .precision = GetPrecision,
    .find_extension = FindExtension,
};

}  // namespace

absl::StatusOr<MemoryStats> Device::GetMemoryStats(const Context&) {
  return internal::Unsupported("memory statistics");
}

absl::StatusOr<Location> Device::Locate(const Context&, Memory&) {
  return internal::Unsupported("DLPack");
}

absl::StatusOr<std::unique_ptr<Memory>> Device::Borrow(const Context&,
                                                       std::string_view) {
  return internal::Unsupported("borrowing memory");
}

Interface Driver::FindInterface(std::string_view) { return {}; }

const mortise_device_table* ExportedDeviceTable() { return &kTable; }

mortise_driver* Export(std::shared_ptr<Driver> driver) {
  return reinterpret_cast<mortise_driver*>(new Instance(std::move(driver)));
}

}  // namespace mortise
