// onednn:0, a device over somebody else's compiler: oneDNN Graph. Its memory is
// the host's. It has no kernels but those that it compiles, so an op that is
// run by itself, or that the compiler does not mark, falls back to the CPU.

#include <algorithm>

#include "compiler.h"
#include "mortise/sdk/plugin.h"

namespace onednn {
namespace {

class OneDnnDevice final : public Device {
 public:
  std::string description() const override {
    const dnnl_version_t& version = *dnnl_version();
    return Cat("oneDNN Graph ", version.major, ".", version.minor, ".",
               version.patch);
  }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context&,
                                                   uint64_t size) override {
    constexpr size_t kCacheLine = 64;
    auto memory = std::make_unique<Bytes>();
    if (posix_memalign(&memory->data, kCacheLine, size) == 0) return memory;
    return Error(MORTISE_RESOURCE_EXHAUSTED, "no memory for ", size, " bytes");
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
  absl::Status Synchronize(const Context&) override { return absl::OkStatus(); }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(const Context&,
                                                  const Signature&) override {
    return Error(MORTISE_UNIMPLEMENTED, "this device runs only whole graphs");
  }
  Compiler* compiler() override { return &compiler_; }

 private:
  OneDnnCompiler compiler_;
};

class OneDnnDriver final : public Driver {
 public:
  absl::StatusOr<uint64_t> Enumerate(const Context&) override { return 1; }
  absl::StatusOr<std::unique_ptr<Device>> Open(const Context&,
                                               uint64_t /*index*/) override {
    return std::make_unique<OneDnnDevice>();
  }
};

}  // namespace
}  // namespace onednn

MORTISE_PLUGIN("com.example.onednn", "0.1.0", "Graphs on oneDNN's compiler",
               mortise::Offer::Of<onednn::OneDnnDriver>("onednn"))
