// The validating table for drivers. Each function checks the caller's side of
// one slot, calls the plugin, and checks its answer.

#include "layers/validate_device.h"

#include <span>
#include <tuple>

#include "mortise/sdk/op.h"

namespace mortise::host {
namespace validate {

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

namespace {

using Table = mortise_device_table;

// Like Lower, for a range that the callee is to write to. Only a donated input
// that a compiled kernel overwrites may be borrowed.
mortise_code LowerTarget(const Visit& visit, mortise_operand& operand,
                         uint64_t size, bool is_donated = false) {
  const Tracked* memory = Of(operand.memory);
  const mortise_code code = Lower(visit, operand, size);
  if (code || size == 0) return code;
  if (memory->borrowed && !is_donated) {
    return visit.Breach(Rule::kBorrow, "was told to write to borrowed memory");
  }
  for (const auto& [start, length] : memory->constant_ranges) {
    if (start >= operand.offset + size) break;
    if (length > 0 && start + length > operand.offset) {
      return visit.Breach(Rule::kGraphConstants,
                          "was told to write to a constant of a kernel");
    }
  }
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
  Visit visit(nullptr, "release", handle, Threads::kOneAtATime);
  if (!visit.refused() && !visit.tracked().constant_ranges.empty()) {
    visit.Breach(Rule::kGraphConstants,
                 "was given memory that holds a constant of a kernel");
    return;
  }
  visit.Release([&](void* own) {
    ReleaseConstants(visit.tracked());
    if (const auto release = queue.target().device.*Slot) {
      release(static_cast<mortise_device*>(queue.tracked().handle),
              static_cast<CHandle*>(own));
    }
  });
}

mortise_code Write(mortise_call* call, mortise_device* device,
                   mortise_operand to, const void* data, uint64_t size) {
  const Visit visit(call, "write", device, Threads::kOneAtATime);
  const mortise_code code = LowerTarget(visit, to, size);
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
  if (!code) code = LowerTarget(visit, to, size);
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

// Checks that each output is the very input that the kernel was compiled to
// overwrite, if any, and overlaps nothing else. The operands are in bounds, and
// the inputs come first.
mortise_code CheckOverlaps(const Visit& visit, const Tracked& kernel,
                           std::span<const mortise_operand> operands,
                           size_t input_count) {
  const Rule rule =
      kernel.overwritten.empty() ? Rule::kInBounds : Rule::kGraphDonation;
  std::vector<uint64_t> sizes = kernel.sizes;
  for (size_t i = 0; i < kernel.overwritten.size(); ++i) {
    const int64_t input = kernel.overwritten[i];
    if (input < 0) continue;
    const mortise_operand output = operands[input_count + i];
    if (output.memory != operands[input].memory ||
        output.offset != operands[input].offset) {
      return visit.Breach(
          rule, Cat("was given output ", i, " apart from input ", input,
                    ", which it is to overwrite"));
    }
    sizes[input] = 0;  // From here on, the output stands for both.
  }
  std::vector<std::tuple<uintptr_t, uint64_t, size_t>> starts;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].memory || sizes[i] == 0) continue;
    starts.emplace_back(reinterpret_cast<uintptr_t>(operands[i].memory),
                        operands[i].offset, i);
  }
  std::sort(starts.begin(), starts.end());
  uintptr_t current = 0;
  // How far in the current memory any operand so far reaches, and any output.
  uint64_t reach = 0;
  uint64_t output_reach = 0;
  for (const auto& [memory, start, i] : starts) {
    if (std::exchange(current, memory) != memory) reach = output_reach = 0;
    const bool output = i >= input_count;
    if (start < (output ? reach : output_reach)) {
      return visit.Breach(
          rule, output ? Cat("was given output ", i - input_count,
                             " in memory that another operand overlaps")
                       : Cat("was given input ", i,
                             " in memory that an output overlaps"));
    }
    reach = std::max(reach, start + sizes[i]);
    if (output) output_reach = start + sizes[i];
  }
  return MORTISE_OK;
}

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
  const size_t compiled_outputs = prepared.tracked().overwritten.size();
  if (operands.size() != sizes.size() ||
      (compiled_outputs && compiled_outputs != lowered.output_count)) {
    return visit.Breach(Rule::kInBounds,
                        "was given the wrong number of operands");
  }
  // A callee may give one handle for two allocations, as when it borrows the
  // same bytes twice, so overlaps are found among the tracked handles.
  const std::vector tracked = operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool output = i >= lowered.input_count;
    const bool to_be_allocated =
        output && !operands[i].memory && !compiled_outputs;
    if (to_be_allocated) continue;
    const bool is_donated =
        output && compiled_outputs &&
        prepared.tracked().overwritten[i - lowered.input_count] >= 0;
    if (const mortise_code code =
            output ? LowerTarget(visit, operands[i], sizes[i], is_donated)
                   : Lower(visit, operands[i], sizes[i]))
      return code;
  }
  if (const mortise_code code = CheckOverlaps(visit, prepared.tracked(),
                                              tracked, lowered.input_count))
    return code;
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
  if (code) return code;
  Of(*out)->sizes = {size};
  Of(*out)->borrowed = true;
  return MORTISE_OK;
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
    .find_extension = FindExtension,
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
