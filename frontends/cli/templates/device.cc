// The device scaffold:0. As generated its memory is the host's, and each call
// finishes its work before it returns: put calls to your driver in their place.
// The host expands an op that has no kernel here into simpler ones, and runs on
// the CPU the primitives that are left. The contract is in mortise/device.h.

#include <algorithm>
#include <cmath>
#include <new>

#include "mortise/sdk/plugin.h"

namespace {

using namespace mortise;

constexpr uint64_t kLargestAllocation = uint64_t{1} << 30;

struct Bytes final : Memory {
  std::unique_ptr<char[]> data;
};

template <typename T = char>
T* At(Operand operand) {
  return reinterpret_cast<T*>(static_cast<Bytes*>(operand.memory)->data.get() +
                              operand.offset);
}

// Applies a function to each element of a float32 tensor.
class MapKernel final : public Kernel {
 public:
  MapKernel(const Signature& signature, float (*function)(float))
      : count_(ElementCount(signature.inputs[0].shape)), function_(function) {}

  absl::Status Launch(const Context&, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator&) override {
    const float* x = At<float>(inputs[0]);
    std::transform(x, x + count_, At<float>(outputs[0]), function_);
    return absl::OkStatus();
  }

 private:
  int64_t count_;
  float (*function_)(float);
};

// The host makes one call at a time, so there is no lock.
class Hardware final : public Device {
 public:
  std::string description() const override { return "The scaffold device"; }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context&,
                                                   uint64_t size) override {
    auto memory = std::make_unique<Bytes>();
    if (size <= kLargestAllocation) {
      memory->data.reset(new (std::nothrow) char[size]);
    }
    if (memory->data) return memory;
    return Error(MORTISE_RESOURCE_EXHAUSTED, "no memory for ", size,
                 " bytes; a tensor may have 1 GiB at most");
  }

  absl::Status Write(const Context&, Operand to,
                     std::string_view data) override {
    std::copy(data.begin(), data.end(), At(to));
    return absl::OkStatus();
  }

  absl::Status Read(const Context&, Operand from,
                    std::span<char> data) override {
    std::copy_n(At(from), data.size(), data.begin());
    return absl::OkStatus();
  }

  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return Write(context, to, {At(from), size});
  }

  // Takes only what it knows. The host has checked that the shapes fit.
  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context&, const Signature& signature) override {
    const auto is = [&](const char* name) {
      return signature.op == Op{name} && signature.inputs[0].dtype == kFloat32;
    };
    if (is("Neg")) {
      return std::make_unique<MapKernel>(signature, [](float x) { return -x; });
    }
    if (is("Exp")) return std::make_unique<MapKernel>(signature, expf);
    return Error(MORTISE_UNIMPLEMENTED, "no kernel for ",
                 ToString(signature.op));
  }

  absl::Status Synchronize(const Context&) override { return absl::OkStatus(); }
};

class HardwareDriver final : public Driver {
 public:
  absl::StatusOr<uint64_t> Enumerate(const Context&) override { return 1; }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context&,
                                               uint64_t /*index*/) override {
    return std::make_unique<Hardware>();
  }
};

}  // namespace

MORTISE_PLUGIN("com.example.scaffold", "0.1.0", "The scaffold device",
               Offer::Of<HardwareDriver>("scaffold"))
