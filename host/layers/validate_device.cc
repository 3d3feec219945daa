// The validating table for drivers. Each function checks the caller's side of
// one slot, calls the plugin, and checks its answer.

#include <span>

#include "layers/validate_call.h"
#include "mortise/sdk/op.h"

namespace mortise::host {
namespace validate {
namespace {

using Table = mortise_device_table;

// Replaces tracked memory with the callee's, if the caller may name the range.
mortise_code Lower(const Visit& visit, mortise_operand& operand,
                   uint64_t size) {
  if (visit.refused()) return MORTISE_INTERNAL;
  const Tracked* memory = Of(operand.memory);
  if (!memory) return visit.Breach(Rule::kInBounds, "was given no memory");
  if (memory->released) {
    return visit.Breach(Rule::kReleaseOnce, "was given memory that is freed");
  }
  if (memory->parent != &visit.tracked()) {
    return visit.Breach(Rule::kInBounds, "was given another device's memory");
  }
  const uint64_t allocated = memory->sizes[0];
  if (operand.offset > allocated || size > allocated - operand.offset) {
    return visit.Breach(Rule::kInBounds,
                        Cat("was given ", size, " bytes at ", operand.offset,
                            " in memory of ", allocated));
  }
  operand.memory = static_cast<mortise_memory*>(memory->handle);
  return MORTISE_OK;
}

mortise_code Enumerate(mortise_call* call, mortise_driver* driver,
                       uint64_t* count) {
  const Visit visit(call, "enumerate", driver, Threads::kAny);
  *count = ~uint64_t{0};
  const mortise_code code = visit.Call(&Table::enumerate, count);
  if (code || *count != ~uint64_t{0}) return code;
  return visit.Breach(Rule::kOutputSet, "gave OK and no count");
}

mortise_code Open(mortise_call* call, mortise_driver* driver, uint64_t index,
                  mortise_device** out, mortise_buffer* description) {
  const Visit visit(call, "open", driver, Threads::kAny);
  mortise_device* device = nullptr;
  const mortise_code code =
      visit.Call(&Table::open, index, &device, description);
  return code ? code : visit.Adopt(device, out);
}

mortise_code Allocate(mortise_call* call, mortise_device* device, uint64_t size,
                      mortise_memory** out) {
  const Visit visit(call, "allocate", device, Threads::kOneAtATime);
  mortise_memory* memory = nullptr;
  mortise_code code = visit.Call(&Table::allocate, size, &memory);
  if (!code) code = visit.Adopt(memory, out);
  if (!code) Of(*out)->sizes = {size};
  return code;
}

template <auto Slot, typename CHandle>
void ReleaseOnDevice(mortise_device* device, CHandle* handle) {
  const Visit queue(nullptr, "release", device, Threads::kOneAtATime);
  if (queue.refused()) return;
  Visit(nullptr, "release", handle, Threads::kOneAtATime)
      .Release([&](void* own) {
        if (const auto release = queue.target().device.*Slot) {
          release(static_cast<mortise_device*>(queue.tracked().handle),
                  static_cast<CHandle*>(own));
        }
      });
}

mortise_code Write(mortise_call* call, mortise_device* device,
                   mortise_operand to, const void* data, uint64_t size) {
  const Visit visit(call, "write", device, Threads::kOneAtATime);
  const mortise_code code = Lower(visit, to, size);
  return code ? code : visit.Call(&Table::write, to, data, size);
}

mortise_code Read(mortise_call* call, mortise_device* device,
                  mortise_operand from, void* data, uint64_t size) {
  const Visit visit(call, "read", device, Threads::kOneAtATime);
  GuardedBytes bytes(data, size);
  mortise_code code = Lower(visit, from, size);
  if (!code) code = visit.Call(&Table::read, from, bytes.data(), size);
  if (code || bytes.Deliver(size)) return code;
  return visit.Breach(Rule::kTransfer, "wrote beyond the end of the buffer");
}

mortise_code Copy(mortise_call* call, mortise_device* device,
                  mortise_operand from, mortise_operand to, uint64_t size) {
  const Visit visit(call, "copy", device, Threads::kOneAtATime);
  mortise_code code = Lower(visit, from, size);
  if (!code) code = Lower(visit, to, size);
  return code ? code : visit.Call(&Table::copy, from, to, size);
}

mortise_code Prepare(mortise_call* call, mortise_device* device,
                     const mortise_signature* signature, mortise_kernel** out) {
  const Visit visit(call, "prepare", device, Threads::kOneAtATime);
  mortise_kernel* kernel = nullptr;
  mortise_code code = visit.Call(&Table::prepare, signature, &kernel);
  if (!code) code = visit.Adopt(kernel, out);
  if (code) return code;
  for (const auto types :
       {std::span(signature->inputs, signature->input_count),
        std::span(signature->outputs, signature->output_count)}) {
    for (const mortise_tensor_type& type : types) {
      Of(*out)->sizes.push_back(ByteSize(FromC(type)).value_or(0));
    }
  }
  return MORTISE_OK;
}

// Passes a kernel's allocations on to the caller's launch callbacks, and
// replaces the tracked memory that they give with the callee's own.
struct Callbacks {
  const Visit& visit;
  mortise_launch launch;

  template <auto Slot, typename... Arguments>
  static mortise_code Pass(mortise_call* call, void* self,
                           Arguments... arguments, mortise_operand* operand) {
    const auto& own = *static_cast<Callbacks*>(self);
    // The callback may call `allocate` on this device, which must not count as
    // a second call at the same time.
    --own.visit.tracked().calls;
    const mortise_code code =
        (own.launch.*Slot)(call, own.launch.self, arguments..., operand);
    ++own.visit.tracked().calls;
    return code ? code : Lower(own.visit, *operand, 0);
  }
};

mortise_code Launch(mortise_call* call, mortise_device* device,
                    mortise_kernel* kernel, const mortise_launch* launch) {
  const Visit visit(call, "launch", device, Threads::kOneAtATime);
  const Visit prepared(call, "launch", kernel, Threads::kAny);
  if (visit.refused() || prepared.refused()) return MORTISE_INTERNAL;

  Callbacks callbacks{visit, ReadStruct(launch)};
  mortise_launch lowered = callbacks.launch;
  std::vector operands(lowered.inputs, lowered.inputs + lowered.input_count);
  operands.insert(operands.end(), lowered.outputs,
                  lowered.outputs + lowered.output_count);
  const std::vector<uint64_t>& sizes = prepared.tracked().sizes;
  if (operands.size() != sizes.size()) {
    return visit.Breach(Rule::kInBounds,
                        "was given the wrong number of operands");
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool to_be_allocated =
        i >= lowered.input_count && !operands[i].memory;
    if (to_be_allocated) continue;
    if (const mortise_code code = Lower(visit, operands[i], sizes[i]))
      return code;
  }
  lowered.inputs = operands.data();
  lowered.outputs = operands.data() + lowered.input_count;
  lowered.self = &callbacks;
  lowered.allocate_scratch =
      Callbacks::Pass<&mortise_launch::allocate_scratch, uint64_t>;
  lowered.allocate_output = Callbacks::Pass<&mortise_launch::allocate_output,
                                            uint64_t, const int64_t*>;
  return visit.Call(&Table::launch,
                    static_cast<mortise_kernel*>(prepared.tracked().handle),
                    &lowered);
}

mortise_code Synchronize(mortise_call* call, mortise_device* device) {
  return Visit(call, "synchronize", device, Threads::kOneAtATime)
      .Call(&Table::synchronize);
}

template <typename Struct, typename Slot, typename... Arguments>
mortise_code Query(const Visit& visit, Struct* out, Slot slot,
                   Arguments... arguments) {
  Guarded<Struct> answer;
  mortise_code code = visit.Call(slot, arguments..., &answer.value);
  if (!code) code = answer.Check(visit);
  if (!code) answer.CopyTo(out);
  return code;
}

mortise_code MemoryStats(mortise_call* call, mortise_device* device,
                         mortise_memory_stats* stats) {
  return Query({call, "memory_stats", device, Threads::kOneAtATime}, stats,
               &Table::memory_stats);
}

mortise_code Locate(mortise_call* call, mortise_device* device,
                    mortise_memory* memory, mortise_dlpack_location* location) {
  const Visit visit(call, "locate", device, Threads::kOneAtATime);
  mortise_operand operand{memory, 0};
  const mortise_code code = Lower(visit, operand, 0);
  return code ? code : Query(visit, location, &Table::locate, operand.memory);
}

mortise_code Borrow(mortise_call* call, mortise_device* device,
                    const void* data, uint64_t size, mortise_memory** out) {
  const Visit visit(call, "borrow", device, Threads::kOneAtATime);
  mortise_memory* memory = nullptr;
  mortise_code code = visit.Call(&Table::borrow, data, size, &memory);
  if (!code) code = visit.Adopt(memory, out);
  if (!code) Of(*out)->sizes = {size};
  return code;
}

mortise_code GetPrecision(mortise_call* call, mortise_device* device,
                          mortise_precision* precision) {
  const Visit visit(call, "precision", device, Threads::kOneAtATime);
  const mortise_code code = Query(visit, precision, &Table::precision);
  if (code) return code;
  const uint64_t bits = precision->float32_factor_bits;
  if (bits == 0 || (bits >= 8 && bits <= 24)) return MORTISE_OK;
  return visit.Breach(
      Rule::kPrecision,
      Cat("gave float32_factor_bits of ", bits, ", which is not from 8 to 24"));
}

constexpr Table kTable = {
    .struct_size = sizeof(Table),
    .create = nullptr,
    .release = ReleaseThrough<&Target::device, &Table::release>,
    .find_interface = FindInterface<&Target::device>,
    .enumerate = Enumerate,
    .open = Open,
    .close = ReleaseThrough<&Target::device, &Table::close>,
    .allocate = Allocate,
    .free = ReleaseOnDevice<&Table::free>,
    .write = Write,
    .read = Read,
    .copy = Copy,
    .prepare = Prepare,
    .launch = Launch,
    .release_kernel = ReleaseOnDevice<&Table::release_kernel>,
    .synchronize = Synchronize,
    .memory_stats = MemoryStats,
    .locate = Locate,
    .borrow = Borrow,
    .precision = GetPrecision,
    .find_extension = nullptr,
};

}  // namespace
}  // namespace validate

const mortise_device_table* ValidatingDeviceTable() {
  return &validate::kTable;
}

mortise_driver* Validate(Validation validation,
                         const mortise_device_table* table,
                         mortise_driver* driver) {
  auto target = std::make_shared<validate::Target>();
  target->validation = std::move(validation);
  target->device = ReadStruct(table);
  return reinterpret_cast<mortise_driver*>(
      validate::Track(std::move(target), driver, nullptr));
}

}  // namespace mortise::host
