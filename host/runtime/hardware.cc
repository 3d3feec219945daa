// A place that is one device of a hardware plugin.

#include "runtime/hardware.h"

#include <cassert>
#include <mutex>

#include "absl/container/fixed_array.h"
#include "base/mutex.h"
#include "internal/tensor_arrays.h"
#include "ops/widening.h"
#include "runtime/exit_gate.h"
#include "runtime/plans.h"

namespace mortise::host {
namespace {

// A tensor of at least this size is shared between places where that is
// possible. For a smaller one, copying is quicker than asking.
constexpr uint64_t kLeastLoan = 64 << 10;
// What [borrow] promises a device.
constexpr uintptr_t kLoanAlignment = 8;

// Runs ops on one device, one call at a time, and remembers its kernels. No
// tensor may be released while `mutex_` is held, since Free takes it.
class HardwarePlace final : public Hardware {
 public:
  HardwarePlace(std::shared_ptr<Core> owner, std::string own_name,
                std::unique_ptr<Device> device, std::string fallback,
                GraphSettings settings)
      : Hardware(std::move(owner), std::move(own_name),
                 device->compiler() != nullptr, std::move(settings)),
        device_(std::move(device)),
        fallback_name_(std::move(fallback)) {
    description = device_->description();
  }

  ~HardwarePlace() override {
    const ExitPass pass;
    plans_ = {};
    device_.reset();
  }

  absl::StatusOr<Tensor> Create(const Context& context, TensorType type,
                                std::string_view bytes) override {
    MORTISE_RETURN_IF_ERROR(CheckSize(type, bytes.size()));
    Tensor tensor = NewTensor(this, type);
    MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
    MORTISE_RETURN_IF_ERROR(Allocate(context, *device_, *tensor.get()));
    MORTISE_RETURN_IF_ERROR(
        device_->Write(context, OperandOf(tensor.get()), bytes));
    return tensor;
  }

  absl::Status Read(const Context& context, const Tensor& tensor,
                    std::span<char> bytes) override {
    MORTISE_RETURN_IF_ERROR(CheckSize(tensor.get()->type, bytes.size()));
    return Await(context, [&](Device& device, const Context& wait) {
      return device.Read(wait, OperandOf(tensor.get()), bytes);
    });
  }

  absl::StatusOr<Tensor> ToHardware(const Context&,
                                    const Tensor& tensor) override {
    return tensor;
  }

  void Free(mortise_tensor& tensor) override {
    // A tensor that stands for a program's bytes has nothing on the device.
    if (tensor.release) return tensor.release(tensor.payload);
    const MutexLock lock(mutex_);
    tensor.memory.reset();
  }

  [[gnu::flatten]] absl::Status Execute(const Context& context,
                                        const Task& task) override {
    for (const mortise_tensor* input : task.inputs) {
      if (input->place.get() != this) return ExecuteOnCopies(context, task);
    }
    if (task.definition.runner == Runner::kKernel) {
      MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
      const Plan* plan = plans_.Find(task);
      if (plan && plan->kernel) return Launch(context, *plan, task);
    }
    return ExecuteUnplanned(context, task);
  }

  absl::Status Synchronize(const Context& context) override {
    return Await(context, [](Device& device, const Context& wait) {
      return device.Synchronize(wait);
    });
  }

  absl::StatusOr<Location> Find(const Context& context,
                                mortise_tensor* tensor) override {
    MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
    return device_->Locate(context, *OperandOf(tensor).memory);
  }

  absl::Status Use(
      const Context& context,
      absl::FunctionRef<absl::Status(Device&, const Context&)> use) override {
    MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
    MORTISE_RETURN_IF_ERROR(ExitGate::CheckOpen());
    return use(*device_, ExitGate::Interruptible(context));
  }

  void Release(std::unique_ptr<Kernel> kernel) override {
    if (stamp.inherited()) {
      // A forked child touches no device of its parent's.
      [[maybe_unused]] const Kernel* left = kernel.release();
      return;
    }
    const MutexLock lock(mutex_);
    kernel.reset();
  }

  absl::StatusOr<bool> HasKernel(const Context& context,
                                 const OpDefinition& definition,
                                 const Signature& signature) override {
    PlanKey key;
    key.Describe(definition, signature.op, signature.inputs);
    const Task task{definition, signature.op, {}, {}, &key};
    MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
    const Plan* plan = plans_.Find(task);
    if (!plan) {
      MORTISE_ASSIGN_OR_RETURN(plan, MakePlan(context, task, signature));
    }
    return plan->kernel != nullptr;
  }

  absl::Status WaitFor(const Context& context,
                       mortise_tensor* tensor) override {
    char first = 0;
    const size_t size = *ByteSize(tensor->type) ? 1 : 0;
    return Await(context, [&](Device& device, const Context& wait) {
      return device.Read(wait, OperandOf(tensor), {&first, size});
    });
  }

  absl::StatusOr<Tensor> Borrow(const Context& context, const TensorType& type,
                                std::string_view bytes, Tensor lender) {
    MORTISE_RETURN_IF_ERROR(CheckSize(type, bytes.size()));
    if (bytes.data() &&
        reinterpret_cast<uintptr_t>(bytes.data()) % kLoanAlignment == 0) {
      Tensor tensor = NewTensor(this, type);
      MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
      auto memory = device_->Borrow(context, bytes);
      if (!absl::IsUnimplemented(memory.status())) {
        MORTISE_ASSIGN_OR_RETURN(tensor.get()->memory, std::move(memory));
        tensor.get()->lender = std::move(lender);
        return tensor;
      }
    }
    return Create(context, type, bytes);
  }

 private:
  // Takes the mutex, or fails if the context ends first. The thread-safety
  // analysis cannot follow a lock inside a StatusOr, so it is told that the
  // mutex is held from here on.
  absl::StatusOr<std::unique_lock<DeviceMutex>> Lock(const Context& context)
      ABSL_ASSERT_EXCLUSIVE_LOCK(mutex_) {
    MORTISE_RETURN_IF_ERROR(mutex_.Lock(context));
    return std::unique_lock(mutex_, std::adopt_lock);
  }

  // Makes a call that may wait for the device's queue. An exit breaks off the
  // wait, which is taken up again if the process lasts.
  template <typename Call>
  absl::Status Await(const Context& context, const Call& call) {
    while (true) {
      MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
      const Context wait = ExitGate::Interruptible(context);
      absl::Status status = call(*device_, wait);
      if (!absl::IsCancelled(status) || wait.Check().ok()) return status;
      MORTISE_RETURN_IF_ERROR(context.Check());
    }
  }

  [[gnu::noinline]] absl::Status ExecuteOnCopies(const Context& context,
                                                 const Task& task) {
    std::vector<Tensor> copies = ReferencesTo(task.inputs);
    for (Tensor& copy : copies) {
      MORTISE_ASSIGN_OR_RETURN(copy, copy.CopyTo(context, self()));
    }
    return Execute(context,
                   {task.definition, task.op, HandlesOf(copies), task.outputs});
  }

  [[gnu::noinline]] absl::Status ExecuteUnplanned(const Context& context,
                                                  const Task& task) {
    const auto& [definition, op, inputs, outputs, key] = task;
    std::fill(outputs.begin(), outputs.end(), Tensor());
    const std::vector<Tensor> tensors = ReferencesTo(inputs);
    MORTISE_ASSIGN_OR_RETURN(const Signature signature,
                             Infer(definition, op, TypesOf(tensors)));
    if (definition.runner == Runner::kView) {
      outputs[0] = NewView(inputs[0], signature.outputs[0]);
      return absl::OkStatus();
    }
    bool widens = false;
    if (definition.runner == Runner::kKernel) {
      MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context));
      const Plan* plan = plans_.Find(task);
      if (!plan) {
        MORTISE_ASSIGN_OR_RETURN(plan, MakePlan(context, task, signature));
      }
      widens = plan->widens;
      if (plan->kernel) return Launch(context, *plan, task);
    }
    const Expansion expansion =
        widens ? ThroughWider(*Widened(definition, signature))
               : definition.expand;
    MORTISE_ASSIGN_OR_RETURN(
        std::vector<Tensor> results,
        expansion ? Expand(context, expansion, signature, tensors)
                  : FallBack(context, signature, tensors));
    std::move(results.begin(), results.end(), outputs.begin());
    return absl::OkStatus();
  }

  // Gives null if the device lacks the kernel.
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(const Context& context,
                                                  const Signature& signature)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    MORTISE_RETURN_IF_ERROR(ExitGate::CheckOpen());
    auto kernel = device_->Prepare(ExitGate::Interruptible(context), signature);
    if (absl::IsUnimplemented(kernel.status())) return nullptr;
    return kernel;
  }

  absl::StatusOr<const Plan*> MakePlan(const Context& context, const Task& task,
                                       const Signature& signature)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    MORTISE_ASSIGN_OR_RETURN(auto kernel, Prepare(context, signature));
    bool widens = false;
    if (!kernel) {
      const auto has = [&](const Signature& wide) ABSL_EXCLUSIVE_LOCKS_REQUIRED(
                           mutex_) -> absl::StatusOr<bool> {
        MORTISE_ASSIGN_OR_RETURN(const auto found, Prepare(context, wide));
        return found != nullptr;
      };
      MORTISE_ASSIGN_OR_RETURN(widens,
                               ShouldWiden(task.definition, signature, has));
    }
    return plans_.Add(task, signature, std::move(kernel), widens);
  }

  // Gives an output its type and, if its size is known, its memory. `output`
  // may arrive holding a spare tensor, which is used again.
  absl::Status MakeOutput(const Context& context, const Plan::Output& wanted,
                          Tensor& output)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (mortise_tensor* spare = output.get()) {
      if (spare->type == wanted.type) return absl::OkStatus();
      spare->memory.reset();
      spare->type = wanted.type;
    } else {
      output = NewTensor(this, wanted.type);
    }
    if (wanted.size) {
      MORTISE_ASSIGN_OR_RETURN(output.get()->memory,
                               device_->Allocate(context, *wanted.size));
    }
    return absl::OkStatus();
  }

  [[gnu::noinline]] void CoverFirstRun(const Plan& plan, const Op& op) const {
    ExitGate::CoverNewObjects(
        Cat(name, " ", op.name, " ",
            plan.outputs.empty() ? "" : ToString(plan.outputs[0].type.dtype)));
  }

  absl::Status Launch(const Context& context, const Plan& plan,
                      const Task& task) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    assert(plan.kernel && plan.outputs.size() == task.outputs.size());
    const auto& [definition, op, inputs, outputs, key] = task;
    MORTISE_RETURN_IF_ERROR(ExitGate::CheckOpen());
    operands_.resize(inputs.size() + outputs.size());
    const std::span all(operands_);
    for (size_t i = 0; i < inputs.size(); ++i) all[i] = OperandOf(inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i) {
      MORTISE_RETURN_IF_ERROR(MakeOutput(context, plan.outputs[i], outputs[i]));
      all[inputs.size() + i] = {outputs[i].get()->memory.get(), 0};
    }
    OutputAllocator allocator(*device_, outputs);
    absl::Status status = plan.kernel->Launch(
        ExitGate::Interruptible(context), all.first(inputs.size()),
        all.last(outputs.size()), allocator);
    if (!std::exchange(plan.has_run, true)) CoverFirstRun(plan, op);
    MORTISE_RETURN_IF_ERROR(std::move(status));
    for (const Tensor& output : outputs) {
      if (!output.get()->memory)
        return Error(MORTISE_INTERNAL, "the kernel left an output unset");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Tensor>> Expand(
      const Context& context, const Expansion& expansion,
      const Signature& signature, const std::vector<Tensor>& inputs) {
    OpChain ops(context, self());
    std::vector<Tensor> outputs = expansion(ops, signature, inputs);
    MORTISE_RETURN_IF_ERROR(ops.status());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (PlaceOf(outputs[i].get()) != this ||
          !MayBeEqual(outputs[i].get()->type, signature.outputs[i])) {
        return Error(MORTISE_INTERNAL, "output ", i, " of the expansion is no ",
                     ToString(signature.outputs[i]), " on this device");
      }
    }
    return outputs;
  }

  absl::StatusOr<std::vector<Tensor>> FallBack(const Context& context,
                                               const Signature& signature,
                                               std::span<const Tensor> inputs) {
    const std::string lack = Cat(
        "the device has no kernel for ",
        ToString(inputs.empty() ? signature.outputs[0] : signature.inputs[0]));
    if (fallback_name_.empty()) {
      return Error(MORTISE_UNIMPLEMENTED, lack, ", and fallback is forbidden");
    }
    const auto fallback = OpenPlace(context, core, fallback_name_);
    if (!fallback.ok())
      return WithPrefix(fallback.status(), Cat(lack, ", and cannot fall back"));
    auto* other = dynamic_cast<HardwarePlace*>(fallback->get());
    // A fallback that falls back in turn could go round for ever.
    if (!other || other == this ||
        (!other->fallback_name_.empty() &&
         other->fallback_name_ != fallback_name_)) {
      return Error(MORTISE_UNIMPLEMENTED, lack);
    }
    MORTISE_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                             fallback->Execute(context, signature.op, inputs,
                                               signature.outputs.size()));
    core->Count(Cat(name, ".fallback.", signature.op.name), 1);
    for (Tensor& output : outputs) {
      MORTISE_ASSIGN_OR_RETURN(output, output.CopyTo(context, self()));
    }
    // Keep the fallback open, so that its kernels last. This makes no cycle,
    // since the check above means that it never falls back to this place.
    const MutexLock lock(mutex_);
    if (!fallback_.get()) fallback_ = *fallback;
    return outputs;
  }

  DeviceMutex mutex_;
  std::unique_ptr<Device> device_ ABSL_PT_GUARDED_BY(mutex_);
  Plans plans_ ABSL_GUARDED_BY(mutex_);
  // Those of the launch in progress. It is a member to save an allocation.
  std::vector<Operand> operands_ ABSL_GUARDED_BY(mutex_);
  const std::string fallback_name_;
  Place fallback_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<Tensor> Borrow(const Context& context, mortise_place& hardware,
                              const TensorType& type, std::string_view bytes,
                              Tensor lender) {
  assert(hardware.is_hardware());
  return static_cast<HardwarePlace&>(hardware).Borrow(context, type, bytes,
                                                      std::move(lender));
}

absl::StatusOr<Location> Locate(const Context& context,
                                mortise_tensor& tensor) {
  assert(PlaceOf(&tensor)->is_hardware() && tensor.marks.empty());
  auto& place = static_cast<HardwarePlace&>(*PlaceOf(&tensor));
  MORTISE_ASSIGN_OR_RETURN(const Location location,
                           place.Find(context, &tensor));
  MORTISE_RETURN_IF_ERROR(place.WaitFor(context, &tensor));
  return location;
}

absl::StatusOr<Tensor> Transfer(const Context& context, const Tensor& value,
                                mortise_place& to) {
  auto& from = static_cast<HardwarePlace&>(*PlaceOf(value.get()));
  const Tensor& plain = Unmarked(value);
  const TensorType& type = plain.get()->type;
  const uint64_t size = *ByteSize(type);
  if (size >= kLeastLoan && to.is_hardware()) {
    const auto location = from.Find(context, plain.get());
    if (location.ok() && location->device_type == Location::kHostMemory) {
      MORTISE_RETURN_IF_ERROR(from.WaitFor(context, plain.get()));
      // Refer to the tensor that first owned the bytes, so that copying back
      // and forth does not build a chain of lenders.
      mortise_tensor* owner = OwnerOf(plain.get());
      return Borrow(context, to, type,
                    {static_cast<const char*>(location->data), size},
                    owner->lender.get() ? owner->lender
                                        : Tensor::Share(Runtime(), owner));
    }
  }
  absl::FixedArray<char> bytes(size);
  MORTISE_RETURN_IF_ERROR(from.Read(context, plain, {bytes.data(), size}));
  return to.Create(context, type, {bytes.data(), size});
}

absl::StatusOr<Place> NewHardwarePlace(const Context& context,
                                       const std::shared_ptr<Core>& core,
                                       const std::string& type,
                                       uint64_t index) {
  const ExitPass pass;
  MORTISE_RETURN_IF_ERROR(ExitGate::CheckOpen());
  MORTISE_ASSIGN_OR_RETURN(const auto driver, core->DriverFor(context, type));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count, driver->Enumerate(context));
  if (index >= count) {
    return Error(MORTISE_NOT_FOUND, "there is no ", type, ":", index,
                 "; the plugin has ", count, " devices");
  }
  MORTISE_ASSIGN_OR_RETURN(auto device, driver->Open(context, index));
  ExitGate::CoverNewObjects(Cat(type, ":", index));
  MORTISE_ASSIGN_OR_RETURN(const Claim claim,
                           core->registry().Find(Family::kDevice, type));
  const LayerSettings settings = core->options().LayersFor(*claim.offer, "");
  const auto [may_compile, most_bytes, folder, most_disk_bytes] =
      settings.graph;
  if (most_bytes < 0 || most_disk_bytes < 0) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "graph_bytes and graph_cache_bytes must not be negative");
  }
  Hardware::GraphSettings graphs{
      may_compile, static_cast<uint64_t>(most_bytes),
      DiskCache(folder.empty()
                    ? DiskCache::DefaultFolder("MORTISE_GRAPH_CACHE", "graphs")
                    : folder,
                most_disk_bytes),
      Cat(type, "\n", claim.plugin->edition)};
  return Place(Runtime(),
               new HardwarePlace(core, Cat(type, ":", index), std::move(device),
                                 settings.fallback, std::move(graphs)));
}

}  // namespace mortise::host
