// Intercept, for a driver. Each class wraps one kind of object, and describes
// its calls to the interceptor. Calls that only ask for a fact, and Borrow, are
// passed straight on.

#include "layers/intercept.h"

namespace mortise::host {
namespace {

class InterceptedKernel final : public Kernel {
 public:
  InterceptedKernel(std::unique_ptr<Kernel> inner, std::string op,
                    std::shared_ptr<Interceptor> interceptor)
      : inner_(std::move(inner)),
        op_(std::move(op)),
        interceptor_(std::move(interceptor)) {}

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    return interceptor_->Around({kLaunch, op_}, [&] {
      return inner_->Launch(context, inputs, outputs, allocator);
    });
  }

 private:
  std::unique_ptr<Kernel> inner_;
  std::string op_;
  std::shared_ptr<Interceptor> interceptor_;
};

class InterceptedDevice final : public Device {
 public:
  InterceptedDevice(std::unique_ptr<Device> inner,
                    std::shared_ptr<Interceptor> interceptor)
      : inner_(std::move(inner)), interceptor_(std::move(interceptor)) {}

  std::string description() const override { return inner_->description(); }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context& context,
                                                   uint64_t size) override {
    return interceptor_->AroundValue(
        {kAllocate, {}, size}, [&] { return inner_->Allocate(context, size); });
  }
  absl::Status Write(const Context& context, Operand to,
                     std::string_view data) override {
    return interceptor_->Around({kWriteMemory, {}, data.size()}, [&] {
      return inner_->Write(context, to, data);
    });
  }
  absl::Status Read(const Context& context, Operand from,
                    std::span<char> data) override {
    return interceptor_->Around({kReadMemory, {}, data.size()}, [&] {
      return inner_->Read(context, from, data);
    });
  }
  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return interceptor_->Around({kCopyMemory, {}, size}, [&] {
      return inner_->Copy(context, from, to, size);
    });
  }
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context& context, const Signature& signature) override {
    MORTISE_ASSIGN_OR_RETURN(
        auto kernel,
        interceptor_->AroundValue({kPrepare, signature.op.name}, [&] {
          return inner_->Prepare(context, signature);
        }));
    return std::make_unique<InterceptedKernel>(std::move(kernel),
                                               signature.op.name, interceptor_);
  }
  absl::Status Synchronize(const Context& context) override {
    return interceptor_->Around({kSynchronize},
                                [&] { return inner_->Synchronize(context); });
  }
  absl::StatusOr<MemoryStats> GetMemoryStats(const Context& context) override {
    return inner_->GetMemoryStats(context);
  }
  absl::StatusOr<Location> Locate(const Context& context,
                                  Memory& memory) override {
    return inner_->Locate(context, memory);
  }
  absl::StatusOr<std::unique_ptr<Memory>> Borrow(
      const Context& context, std::string_view data) override {
    return inner_->Borrow(context, data);
  }
  absl::StatusOr<Precision> GetPrecision(const Context& context) override {
    return inner_->GetPrecision(context);
  }

 private:
  std::unique_ptr<Device> inner_;
  std::shared_ptr<Interceptor> interceptor_;
};

class InterceptedDriver final : public Driver {
 public:
  InterceptedDriver(std::shared_ptr<Driver> inner,
                    std::shared_ptr<Interceptor> interceptor)
      : inner_(std::move(inner)), interceptor_(std::move(interceptor)) {}

  Interface FindInterface(std::string_view id) override {
    return inner_->FindInterface(id);
  }
  absl::StatusOr<uint64_t> Enumerate(const Context& context) override {
    return inner_->Enumerate(context);
  }
  absl::StatusOr<std::unique_ptr<Device>> Open(const Context& context,
                                               uint64_t index) override {
    MORTISE_ASSIGN_OR_RETURN(auto device, inner_->Open(context, index));
    return std::make_unique<InterceptedDevice>(std::move(device), interceptor_);
  }

 private:
  std::shared_ptr<Driver> inner_;
  std::shared_ptr<Interceptor> interceptor_;
};

}  // namespace

std::shared_ptr<Driver> Intercept(std::shared_ptr<Driver> inner,
                                  std::shared_ptr<Interceptor> interceptor) {
  return std::make_shared<InterceptedDriver>(std::move(inner),
                                             std::move(interceptor));
}

}  // namespace mortise::host
