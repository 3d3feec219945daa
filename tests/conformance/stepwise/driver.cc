// Gives another driver's devices a compiler, and passes all else on to them.

#include "compiler.h"

namespace mortise::stepwise {
namespace {

class CompilingDevice final : public Device {
 public:
  CompilingDevice(std::unique_ptr<Device> base, const CompilerFactory& make)
      : base_(std::move(base)), compiler_(make(*base_)) {}

  Compiler* compiler() override { return compiler_.get(); }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context& context,
                                                   uint64_t size) override {
    return base_->Allocate(context, size);
  }
  absl::Status Write(const Context& context, Operand to,
                     std::string_view data) override {
    return base_->Write(context, to, data);
  }
  absl::Status Read(const Context& context, Operand from,
                    std::span<char> data) override {
    return base_->Read(context, from, data);
  }
  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return base_->Copy(context, from, to, size);
  }
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context& context, const Signature& signature) override {
    return base_->Prepare(context, signature);
  }
  absl::Status Synchronize(const Context& context) override {
    return base_->Synchronize(context);
  }
  absl::StatusOr<MemoryStats> GetMemoryStats(const Context& context) override {
    return base_->GetMemoryStats(context);
  }
  absl::StatusOr<Location> Locate(const Context& context,
                                  Memory& memory) override {
    return base_->Locate(context, memory);
  }
  absl::StatusOr<std::unique_ptr<Memory>> Borrow(
      const Context& context, std::string_view data) override {
    return base_->Borrow(context, data);
  }
  absl::StatusOr<Precision> GetPrecision(const Context& context) override {
    return base_->GetPrecision(context);
  }

 private:
  std::unique_ptr<Device> base_;
  std::unique_ptr<StepCompiler> compiler_;
};

class CompilingDriver final : public Driver {
 public:
  CompilingDriver(std::unique_ptr<Driver> base, CompilerFactory make)
      : base_(std::move(base)), make_(std::move(make)) {}

  absl::StatusOr<uint64_t> Enumerate(const Context& context) override {
    return base_->Enumerate(context);
  }
  absl::StatusOr<std::unique_ptr<Device>> Open(const Context& context,
                                               uint64_t index) override {
    MORTISE_ASSIGN_OR_RETURN(auto device, base_->Open(context, index));
    return std::make_unique<CompilingDevice>(std::move(device), make_);
  }

 private:
  std::unique_ptr<Driver> base_;
  CompilerFactory make_;
};

}  // namespace

std::unique_ptr<Driver> WithCompiler(std::unique_ptr<Driver> base,
                                     CompilerFactory make) {
  return std::make_unique<CompilingDriver>(std::move(base), std::move(make));
}

}  // namespace mortise::stepwise
