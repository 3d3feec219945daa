// Intercept, for a driver. Each class wraps one kind of object, and describes
// its calls to the interceptor. Calls that only ask for a fact, and Borrow, are
// passed straight on.

#include "layers/intercept.h"
#include "mortise/sdk/graph.h"

namespace mortise::host {
namespace {

class InterceptedKernel final : public Kernel {
 public:
  InterceptedKernel(std::unique_ptr<Kernel> inner, std::string subject,
                    std::shared_ptr<Interceptor> interceptor)
      : inner_(std::move(inner)),
        subject_(std::move(subject)),
        interceptor_(std::move(interceptor)) {}

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    return interceptor_->Around({kLaunch, subject_}, [&] {
      return inner_->Launch(context, inputs, outputs, allocator);
    });
  }

  Kernel& inner() const { return *inner_; }
  const std::string& subject() const { return subject_; }

 private:
  std::unique_ptr<Kernel> inner_;
  std::string subject_;
  std::shared_ptr<Interceptor> interceptor_;
};

class InterceptedCompiler final : public Compiler {
 public:
  InterceptedCompiler(Compiler& inner, std::shared_ptr<Interceptor> interceptor)
      : inner_(inner), interceptor_(std::move(interceptor)) {}

  absl::StatusOr<std::vector<bool>> Select(const Context& context,
                                           const Graph& graph) override {
    return interceptor_->AroundValue({kSelectNodes, SubjectOf(graph)}, [&] {
      return inner_.Select(context, graph);
    });
  }
  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override {
    return Make({kCompileGraph, SubjectOf(graph)},
                [&] { return inner_.Compile(context, graph); });
  }
  absl::StatusOr<std::string> Identify(const Context& context) override {
    return inner_.Identify(context);
  }
  absl::StatusOr<std::string> Save(const Context& context,
                                   Kernel& kernel) override {
    const auto& wrapped = static_cast<InterceptedKernel&>(kernel);
    Invocation invocation{kSaveKernel, wrapped.subject()};
    return interceptor_->AroundValue(invocation, [&] {
      absl::StatusOr<std::string> saved = inner_.Save(context, wrapped.inner());
      if (saved.ok()) invocation.bytes = saved->size();
      return saved;
    });
  }
  absl::StatusOr<Compiled> Load(const Context& context, const Graph& graph,
                                std::string_view saved) override {
    return Make({kLoadKernel, SubjectOf(graph), saved.size()},
                [&] { return inner_.Load(context, graph, saved); });
  }

 private:
  static std::string SubjectOf(const Graph& graph) {
    const size_t count = graph.nodes.size();
    return Cat("graph of ", count, count == 1 ? " node" : " nodes");
  }

  absl::StatusOr<Compiled> Make(
      const Invocation& invocation,
      absl::FunctionRef<absl::StatusOr<Compiled>()> make) {
    MORTISE_ASSIGN_OR_RETURN(Compiled compiled,
                             interceptor_->AroundValue(invocation, make));
    compiled.kernel = std::make_unique<InterceptedKernel>(
        std::move(compiled.kernel), std::string(invocation.subject),
        interceptor_);
    return compiled;
  }

  Compiler& inner_;
  std::shared_ptr<Interceptor> interceptor_;
};

class InterceptedDevice final : public Device {
 public:
  InterceptedDevice(std::unique_ptr<Device> inner,
                    std::shared_ptr<Interceptor> interceptor)
      : inner_(std::move(inner)), interceptor_(std::move(interceptor)) {
    if (Compiler* compiler = inner_->compiler())
      compiler_.emplace(*compiler, interceptor_);
  }

  std::string description() const override { return inner_->description(); }
  Compiler* compiler() override { return compiler_ ? &*compiler_ : nullptr; }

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
  std::optional<InterceptedCompiler> compiler_;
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
