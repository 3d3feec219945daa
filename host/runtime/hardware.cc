// A place that is one device of a hardware plugin.

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "runtime/place.h"

namespace mortise::host {
namespace {

constexpr size_t kMostKernels = 1024;

bool IsKnown(const Shape& shape) {
  return std::count(shape.begin(), shape.end(), MORTISE_UNKNOWN_DIMENSION) == 0;
}

// Tells signatures apart. The attributes are complete and in order.
std::string KeyOf(const Signature& signature) {
  std::string key = signature.op.name;
  const auto add = [&](const auto* items, size_t count) {
    key.append(reinterpret_cast<const char*>(&count), sizeof count);
    if (count)
      key.append(reinterpret_cast<const char*>(items), count * sizeof *items);
  };
  for (const Attribute& attribute : signature.op.attributes) {
    std::visit(
        [&](const auto& value) {
          if constexpr (requires { value.size(); }) {
            add(value.data(), value.size());
          } else {
            add(&value, 1);
          }
        },
        attribute.value);
  }
  for (const TensorType& type : signature.inputs) {
    add(&type.dtype, 1);
    add(type.shape.data(), type.shape.size());
  }
  return key;
}

absl::Status Allocate(const Context& context, Device& device,
                      mortise_tensor& tensor) {
  MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(tensor.type));
  MORTISE_ASSIGN_OR_RETURN(tensor.memory, device.Allocate(context, size));
  return absl::OkStatus();
}

// It is used, and destroyed, under the place's lock.
class OutputAllocator final : public LaunchAllocator {
 public:
  OutputAllocator(Device& device, std::span<const Tensor> outputs)
      : device_(device), outputs_(outputs) {}

  absl::StatusOr<Operand> AllocateScratch(const Context& context,
                                          uint64_t size) override {
    MORTISE_ASSIGN_OR_RETURN(auto memory, device_.Allocate(context, size));
    return Operand{scratch_.emplace_back(std::move(memory)).get(), 0};
  }

  absl::StatusOr<Operand> AllocateOutput(const Context& context, uint64_t index,
                                         const Shape& shape) override {
    if (index >= outputs_.size() || outputs_[index].get()->memory) {
      return Error(MORTISE_INVALID_ARGUMENT, "output ", index,
                   " is not waiting for memory");
    }
    mortise_tensor& output = *outputs_[index].get();
    output.type.shape = shape;
    MORTISE_RETURN_IF_ERROR(Allocate(context, device_, output));
    return Operand{output.memory.get(), 0};
  }

 private:
  Device& device_;
  std::span<const Tensor> outputs_;
  std::vector<std::unique_ptr<Memory>> scratch_;
};

// No tensor may be released under `mutex_`, since Free takes it.
class HardwarePlace final : public mortise_place {
 public:
  HardwarePlace(std::shared_ptr<Core> owner, std::string own_name,
                std::unique_ptr<Device> device, std::string fallback)
      : mortise_place(std::move(owner), std::move(own_name)),
        device_(std::move(device)),
        fallback_name_(std::move(fallback)) {
    description = device_->description();
  }

  absl::StatusOr<Tensor> Create(const Context& context, TensorType type,
                                std::string_view bytes) override {
    MORTISE_RETURN_IF_ERROR(CheckSize(type, bytes.size()));
    Tensor tensor = NewTensor(this, std::move(type));
    const std::lock_guard lock(mutex_);
    MORTISE_RETURN_IF_ERROR(Allocate(context, *device_, *tensor.get()));
    MORTISE_RETURN_IF_ERROR(
        device_->Write(context, {tensor.get()->memory.get(), 0}, bytes));
    return tensor;
  }

  absl::Status Read(const Context& context, const Tensor& tensor,
                    std::span<char> bytes) override {
    MORTISE_RETURN_IF_ERROR(CheckSize(tensor.get()->type, bytes.size()));
    const std::lock_guard lock(mutex_);
    return device_->Read(context, {tensor.get()->memory.get(), 0}, bytes);
  }

  absl::StatusOr<Tensor> ToHardware(const Context&,
                                    const Tensor& tensor) override {
    return tensor;
  }

  void Free(mortise_tensor& tensor) override {
    const std::lock_guard lock(mutex_);
    tensor.memory.reset();
  }

  absl::StatusOr<std::vector<Tensor>> Execute(
      const Context& context, const OpDefinition& definition, Op op,
      std::vector<Tensor> inputs, size_t /*output_count*/) override {
    Signature signature{std::move(op)};
    for (Tensor& input : inputs) {
      if (input.get()->place.get() != this) {
        MORTISE_ASSIGN_OR_RETURN(
            input, input.CopyTo(context, Place::Share(Runtime(), this)));
      }
      signature.inputs.push_back(input.get()->type);
    }
    MORTISE_RETURN_IF_ERROR(definition.shape_rule(signature));
    std::vector<Tensor> outputs;
    for (const TensorType& type : signature.outputs) {
      if (IsKnown(type.shape)) MORTISE_RETURN_IF_ERROR(ByteSize(type).status());
      outputs.push_back(NewTensor(this, type));
    }
    MORTISE_ASSIGN_OR_RETURN(const bool ran,
                             RunNatively(context, signature, inputs, outputs));
    if (ran) return outputs;
    return FallBack(context, signature, inputs);
  }

  absl::Status Synchronize(const Context& context) override {
    const std::lock_guard lock(mutex_);
    return device_->Synchronize(context);
  }

 private:
  static absl::Status CheckSize(const TensorType& type, uint64_t given) {
    MORTISE_ASSIGN_OR_RETURN(const uint64_t size, ByteSize(type));
    if (size == given) return absl::OkStatus();
    return Error(MORTISE_INVALID_ARGUMENT, ToString(type), " has ", size,
                 " bytes, not ", given);
  }

  // Null if the device lacks the kernel, which is remembered too.
  absl::StatusOr<Kernel*> KernelFor(const Context& context,
                                    const Signature& signature) {
    std::string key = KeyOf(signature);
    if (const auto found = kernels_.find(key); found != kernels_.end()) {
      return found->second.get();
    }
    auto kernel = device_->Prepare(context, signature);
    if (absl::IsUnimplemented(kernel.status())) kernel = nullptr;
    MORTISE_RETURN_IF_ERROR(kernel.status());
    if (kernels_.size() == kMostKernels) kernels_.erase(kernels_.begin());
    return (kernels_[std::move(key)] = *std::move(kernel)).get();
  }

  absl::StatusOr<bool> RunNatively(const Context& context,
                                   const Signature& signature,
                                   std::span<const Tensor> inputs,
                                   std::span<const Tensor> outputs) {
    const std::lock_guard lock(mutex_);
    MORTISE_ASSIGN_OR_RETURN(Kernel * kernel, KernelFor(context, signature));
    if (!kernel) return false;
    absl::InlinedVector<Operand, 4> operands;
    for (const Tensor& input : inputs)
      operands.push_back({input.get()->memory.get(), 0});
    for (const Tensor& output : outputs) {
      if (IsKnown(output.get()->type.shape)) {
        MORTISE_RETURN_IF_ERROR(Allocate(context, *device_, *output.get()));
      }
      operands.push_back({output.get()->memory.get(), 0});
    }
    OutputAllocator allocator(*device_, outputs);
    const std::span<const Operand> all(operands.data(), operands.size());
    MORTISE_RETURN_IF_ERROR(kernel->Launch(context, all.first(inputs.size()),
                                           all.subspan(inputs.size()),
                                           allocator));
    for (const Tensor& output : outputs) {
      if (!output.get()->memory)
        return Error(MORTISE_INTERNAL, "the kernel left an output unset");
    }
    return true;
  }

  absl::StatusOr<std::vector<Tensor>> FallBack(const Context& context,
                                               const Signature& signature,
                                               std::span<const Tensor> inputs) {
    const std::string lack =
        Cat("the device has no kernel for ", ToString(signature.inputs[0]));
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
      MORTISE_ASSIGN_OR_RETURN(
          output, output.CopyTo(context, Place::Share(Runtime(), this)));
    }
    // Keep it open, with its kernels. It never holds this place in turn.
    const std::lock_guard lock(mutex_);
    if (!fallback_.get()) fallback_ = *fallback;
    return outputs;
  }

  std::mutex mutex_;
  std::unique_ptr<Device> device_;
  std::unordered_map<std::string, std::unique_ptr<Kernel>> kernels_;
  const std::string fallback_name_;
  Place fallback_;
};

}  // namespace

absl::StatusOr<Place> NewHardwarePlace(const Context& context,
                                       const std::shared_ptr<Core>& core,
                                       const std::string& type,
                                       uint64_t index) {
  MORTISE_ASSIGN_OR_RETURN(const auto driver, core->DriverFor(context, type));
  MORTISE_ASSIGN_OR_RETURN(const uint64_t count, driver->Enumerate(context));
  if (index >= count) {
    return Error(MORTISE_NOT_FOUND, "there is no ", type, ":", index,
                 "; the plugin has ", count, " devices");
  }
  MORTISE_ASSIGN_OR_RETURN(auto device, driver->Open(context, index));
  MORTISE_ASSIGN_OR_RETURN(const Claim claim,
                           core->registry().Find(Family::kDevice, type));
  return Place(
      Runtime(),
      new HardwarePlace(core, Cat(type, ":", index), std::move(device),
                        core->options().LayersFor(*claim.offer, "").fallback));
}

}  // namespace mortise::host
