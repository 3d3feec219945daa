// The calling side of a driver that lives in the peer. When the peer ends, the
// device's memory is lost. Devices and prepared kernels are made again in the
// next peer.

#include <algorithm>

#include "isolation/remote_compiler.h"
#include "isolation/remote_memory.h"

namespace mortise::host {
namespace {

// What the peer says of a device that it has opened.
struct DeviceFacts {
  std::string description;
  bool has_compiler = false;
};

// Forwards a driver's calls to the peer. Thread-safe.
class RemoteDriver final : public Driver,
                           public std::enable_shared_from_this<RemoteDriver> {
 public:
  RemoteDriver(Connect connect, InstanceSpec spec, SharedObject object)
      : connect_(std::move(connect)),
        spec_(std::move(spec)),
        object_(std::move(object)) {}

  absl::StatusOr<uint64_t> Enumerate(const Context& context) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject driver, Get(context));
    uint64_t count = 0;
    MORTISE_RETURN_IF_ERROR(
        driver->Call(context, Verb::kEnumerate, std::tie(), std::tie(count)));
    return count;
  }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context& context,
                                               uint64_t index) override;

  absl::StatusOr<SharedObject> OpenObject(const Context& context,
                                          uint64_t index, DeviceFacts& facts) {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject driver, Get(context));
    return driver->Make(context, Verb::kOpenDevice, std::tie(index),
                        facts.description, facts.has_compiler);
  }

 private:
  absl::StatusOr<SharedObject> Get(const Context& context) {
    return object_.Get([&]() -> absl::StatusOr<SharedObject> {
      MORTISE_ASSIGN_OR_RETURN(const SharedObject peer, connect_(context));
      return peer->Make(context, Verb::kCreateDriver, std::tie(spec_));
    });
  }

  Connect connect_;
  InstanceSpec spec_;
  Renewable object_;
};

// Forwards a device's calls to the peer. A device and its kernels are used one
// call at a time, so they need no lock.
class RemoteDevice final : public Device {
 public:
  RemoteDevice(std::shared_ptr<RemoteDriver> driver, uint64_t index,
               SharedObject object, DeviceFacts facts)
      : driver_(std::move(driver)),
        index_(index),
        object_(std::move(object)),
        facts_(std::move(facts)),
        compiler_([this](const Context& context) { return Get(context); }) {}

  absl::StatusOr<SharedObject> Get(const Context& context) {
    if (!object_->peer().usable()) {
      MORTISE_ASSIGN_OR_RETURN(object_,
                               driver_->OpenObject(context, index_, facts_));
      work_lost_ = true;
    }
    return object_;
  }

  std::string description() const override { return facts_.description; }
  Compiler* compiler() override {
    return facts_.has_compiler ? &compiler_ : nullptr;
  }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context& context,
                                                   uint64_t size) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, Get(context));
    MORTISE_ASSIGN_OR_RETURN(
        auto memory, device->Make(context, Verb::kAllocate, std::tie(size)));
    return std::make_unique<RemoteMemory>(std::move(memory));
  }

  absl::Status Write(const Context& context, Operand to,
                     std::string_view data) override {
    return InWindows(context, to, data.size(),
                     [&](WireOperand at, size_t start, size_t size) {
                       Bulk bulk{.upload = data.substr(start, size)};
                       return object_->Call(context, Verb::kWriteMemory,
                                            std::tie(at, size), std::tie(),
                                            &bulk);
                     });
  }

  absl::Status Read(const Context& context, Operand from,
                    std::span<char> data) override {
    return InWindows(context, from, data.size(),
                     [&](WireOperand at, size_t start, size_t size) {
                       Bulk bulk{.download = data.subspan(start, size)};
                       MORTISE_RETURN_IF_ERROR(object_->Call(
                           context, Verb::kReadMemory, std::tie(at, size),
                           std::tie(), &bulk));
                       return bulk.downloaded == size
                                  ? absl::OkStatus()
                                  : object_->peer().Reject();
                     });
  }

  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, Get(context));
    MORTISE_ASSIGN_OR_RETURN(const WireOperand source, Lower(*device, from));
    MORTISE_ASSIGN_OR_RETURN(const WireOperand target, Lower(*device, to));
    return device->Call(context, Verb::kCopyMemory,
                        std::tie(source, target, size));
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context& context, const Signature& signature) override;

  absl::Status Synchronize(const Context& context) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, Get(context));
    if (std::exchange(work_lost_, false))
      return Lost("the work that was queued");
    return device->Call(context, Verb::kSynchronize, std::tie());
  }

  absl::StatusOr<MemoryStats> GetMemoryStats(const Context& context) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, Get(context));
    MemoryStats stats;
    MORTISE_RETURN_IF_ERROR(
        device->Call(context, Verb::kMemoryStats, std::tie(), std::tie(stats)));
    return stats;
  }

  absl::StatusOr<Precision> GetPrecision(const Context& context) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, Get(context));
    Precision precision;
    MORTISE_RETURN_IF_ERROR(device->Call(context, Verb::kPrecision, std::tie(),
                                         std::tie(precision)));
    return precision;
  }

 private:
  // Splits a transfer into pieces that fit the window. For each it calls
  // transfer(where on the device, offset in the caller's bytes, size).
  absl::Status InWindows(
      const Context& context, Operand operand, size_t size,
      absl::FunctionRef<absl::Status(WireOperand, size_t, size_t)> transfer) {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, Get(context));
    MORTISE_ASSIGN_OR_RETURN(const WireOperand base, Lower(*device, operand));
    size_t start = 0;
    do {
      MORTISE_RETURN_IF_ERROR(transfer({base.first, base.second + start}, start,
                                       std::min(size - start, kWindowSize)));
      start += kWindowSize;
    } while (start < size);
    return absl::OkStatus();
  }

  std::shared_ptr<RemoteDriver> driver_;
  uint64_t index_;
  SharedObject object_;
  DeviceFacts facts_;
  RemoteCompiler compiler_;
  // The peer has been replaced, and no Synchronize has reported that yet.
  bool work_lost_ = false;
};

// A kernel that is prepared in the peer, and again in each new peer.
class RemoteKernel final : public Kernel {
 public:
  RemoteKernel(RemoteDevice& device, Signature signature)
      : device_(device), signature_(std::move(signature)) {}

  // Makes sure that the kernel is prepared in the current peer, and gives the
  // device there.
  absl::StatusOr<SharedObject> Ready(const Context& context) {
    MORTISE_ASSIGN_OR_RETURN(SharedObject device, device_.Get(context));
    if (!object_ || &object_->peer() != &device->peer()) {
      MORTISE_ASSIGN_OR_RETURN(
          object_, device->Make(context, Verb::kPrepare, std::tie(signature_)));
    }
    return device;
  }

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    MORTISE_ASSIGN_OR_RETURN(const SharedObject device, Ready(context));
    MORTISE_ASSIGN_OR_RETURN(
        const std::vector<LateOutput> late,
        LaunchIn(context, *device, *object_, inputs, outputs));
    // The peer has put the late outputs in memory of its own. Copy each into
    // memory from the caller's allocator.
    std::vector<RemoteMemory> made;
    made.reserve(late.size());
    for (const LateOutput& output : late)
      made.emplace_back(device->Sibling(output.memory));
    for (size_t i = 0; i < late.size(); ++i) {
      const LateOutput& output = late[i];
      if (output.index >= signature_.outputs.size() || !Fits(output))
        return device->peer().Reject();
      MORTISE_ASSIGN_OR_RETURN(
          const uint64_t size,
          ByteSize({signature_.outputs[output.index].dtype, output.shape}));
      MORTISE_ASSIGN_OR_RETURN(
          const Operand target,
          allocator.AllocateOutput(context, output.index, output.shape));
      MORTISE_RETURN_IF_ERROR(
          device_.Copy(context, {&made[i], 0}, target, size));
    }
    return absl::OkStatus();
  }

 private:
  bool Fits(const LateOutput& output) const {
    const Shape& declared = signature_.outputs[output.index].shape;
    return std::equal(declared.begin(), declared.end(), output.shape.begin(),
                      output.shape.end(), [](int64_t wanted, int64_t given) {
                        return wanted == MORTISE_UNKNOWN_DIMENSION ||
                               wanted == given;
                      });
  }

  RemoteDevice& device_;
  Signature signature_;
  SharedObject object_;
};

absl::StatusOr<std::unique_ptr<Kernel>> RemoteDevice::Prepare(
    const Context& context, const Signature& signature) {
  auto kernel = std::make_unique<RemoteKernel>(*this, signature);
  MORTISE_RETURN_IF_ERROR(kernel->Ready(context).status());
  return kernel;
}

absl::StatusOr<std::unique_ptr<Device>> RemoteDriver::Open(
    const Context& context, uint64_t index) {
  DeviceFacts facts;
  MORTISE_ASSIGN_OR_RETURN(auto object, OpenObject(context, index, facts));
  return std::make_unique<RemoteDevice>(shared_from_this(), index,
                                        std::move(object), std::move(facts));
}

}  // namespace

absl::StatusOr<std::shared_ptr<Driver>> CreateRemoteDriver(
    const Context& context, Connect connect, const InstanceSpec& spec) {
  MORTISE_ASSIGN_OR_RETURN(const SharedObject peer, connect(context));
  MORTISE_ASSIGN_OR_RETURN(
      auto object, peer->Make(context, Verb::kCreateDriver, std::tie(spec)));
  return std::make_shared<RemoteDriver>(std::move(connect), spec,
                                        std::move(object));
}

}  // namespace mortise::host
