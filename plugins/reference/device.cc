// reference:0, the device that others are compared with. It has a kernel for
// every op and dtype, written to be read and not to be fast.

#include <sys/sysinfo.h>

#include <algorithm>
#include <new>

#include "kernels.h"
#include "mortise/sdk/plugin.h"
#include "ops/definitions.h"

namespace mortise::reference {
namespace {

struct Bytes final : Memory {
  ~Bytes() override { stats->bytes_in_use -= size; }

  std::unique_ptr<char[]> data;
  uint64_t size = 0;
  MemoryStats* stats = nullptr;
};

char* Start(const Operand& operand) {
  return &static_cast<Bytes*>(operand.memory)->data[operand.offset];
}

Computation FindKernel(std::string_view op) {
  for (const auto group :
       {ElementwiseKernels, ReductionKernels, ProductKernels, LayerKernels,
        AttentionKernels, NormalisationKernels, ConvolutionKernels, PoolKernels,
        ResizingKernels, RearrangingKernels, IndexingKernels, RandomKernels}) {
    for (const NamedKernel& kernel : group()) {
      if (kernel.op == op) return kernel.compute;
    }
  }
  return nullptr;
}

// Whether the op's definition gives exactly this signature. That rules out the
// dtypes and attributes of a newer host.
bool IsDefined(const OpDefinition& definition, const Signature& signature) {
  const int64_t count = std::ssize(signature.inputs);
  if (definition.input_count == kOneOrMore ? count == 0
                                           : count != definition.input_count) {
    return false;
  }
  for (const TensorType& input : signature.inputs) {
    if (!ByteSize(input).ok()) return false;
  }
  const absl::StatusOr<Op> op = CompleteAttributes(definition, signature.op);
  if (!op.ok()) return false;
  const absl::StatusOr<Signature> defined =
      Infer(definition, *op, signature.inputs);
  return defined.ok() && defined->op == signature.op &&
         defined->outputs == signature.outputs;
}

class ReferenceKernel final : public Kernel {
 public:
  ReferenceKernel(Signature signature, Computation compute)
      : signature_(std::move(signature)), compute_(compute) {}

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& allocator) override {
    Run run{context, signature_, allocator};
    for (size_t i = 0; i < inputs.size(); ++i) {
      run.x.emplace_back(signature_.inputs[i], Start(inputs[i]));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!IsKnown(signature_.outputs[i].shape)) continue;
      run.y.emplace_back(signature_.outputs[i], Start(outputs[i]));
    }
    return compute_(run);
  }

 private:
  Signature signature_;
  Computation compute_;
};

// Each call has done its work by the time it returns.
class ReferenceDevice final : public Device {
 public:
  explicit ReferenceDevice(uint64_t capacity)
      : stats_{.bytes_limit = capacity} {}

  std::string description() const override {
    return "Plain, slow kernels to compare others with";
  }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context&,
                                                   uint64_t size) override {
    std::unique_ptr<char[]> data;
    if (size <= stats_.bytes_limit - stats_.bytes_in_use) {
      data.reset(new (std::nothrow) char[size]);
    }
    if (!data) {
      return Error(MORTISE_RESOURCE_EXHAUSTED, "there is no room for ", size,
                   " bytes beside the ", stats_.bytes_in_use, " in use");
    }
    auto bytes = std::make_unique<Bytes>();
    bytes->data = std::move(data);
    bytes->size = size;
    bytes->stats = &stats_;
    stats_.bytes_in_use += size;
    stats_.peak_bytes_in_use =
        std::max(stats_.bytes_in_use, stats_.peak_bytes_in_use);
    return bytes;
  }

  absl::Status Write(const Context&, Operand to,
                     std::string_view data) override {
    data.copy(Start(to), data.size());
    return absl::OkStatus();
  }

  absl::Status Read(const Context&, Operand from,
                    std::span<char> data) override {
    std::copy_n(Start(from), data.size(), data.begin());
    return absl::OkStatus();
  }

  absl::Status Copy(const Context&, Operand from, Operand to,
                    uint64_t size) override {
    std::copy_n(Start(from), size, Start(to));
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context&, const Signature& signature) override {
    const Computation compute = FindKernel(signature.op.name);
    if (!compute || !IsDefined(*FindOp(signature.op.name), signature)) {
      return Error(MORTISE_UNIMPLEMENTED, "no kernel for ",
                   ToString(signature.op), " with these types");
    }
    return std::make_unique<ReferenceKernel>(signature, compute);
  }

  absl::Status Synchronize(const Context&) override { return absl::OkStatus(); }

  absl::StatusOr<MemoryStats> GetMemoryStats(const Context&) override {
    return stats_;
  }

  absl::StatusOr<Location> Locate(const Context&, Memory& memory) override {
    return Location{.data = Start({&memory}),
                    .device_type = Location::kHostMemory};
  }

 private:
  MemoryStats stats_;
};

class ReferenceDriver final : public Driver {
 public:
  absl::StatusOr<uint64_t> Enumerate(const Context&) override { return 1; }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context&,
                                               uint64_t) override {
    struct sysinfo system = {};
    if (sysinfo(&system) != 0) return ErrorForErrno(errno);
    return std::make_unique<ReferenceDevice>(uint64_t{system.totalram} *
                                             system.mem_unit);
  }
};

}  // namespace

absl::StatusOr<View> Run::AllocateOutput(const Shape& shape) const {
  const TensorType type{signature.outputs[0].dtype, shape};
  MORTISE_RETURN_IF_ERROR(ByteSize(type).status());
  MORTISE_ASSIGN_OR_RETURN(const Operand output,
                           allocator.AllocateOutput(context, 0, shape));
  return View(type, Start(output));
}

}  // namespace mortise::reference

MORTISE_PLUGIN(
    "org.mortise.reference", MORTISE_VERSION,
    "The kernels that other devices are compared with",
    mortise::Offer::Of<mortise::reference::ReferenceDriver>("reference"))
