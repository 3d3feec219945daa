// cpu:N, logical devices on the host's own processor and memory. Work is done
// by the time its call returns, which is the simplest queue there is.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "kernels.h"
#include "mortise/sdk/plugin.h"

namespace mortise::cpu {
namespace {

class HostMemory final : public Memory {
 public:
  HostMemory(void* bytes, uint64_t size, MemoryStats& stats)
      : bytes_(bytes), size_(size), stats_(stats) {
    stats_.bytes_in_use += size_;
    stats_.peak_bytes_in_use =
        std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
  }
  ~HostMemory() override {
    stats_.bytes_in_use -= size_;
    std::free(bytes_);
  }
  char* bytes() const { return static_cast<char*>(bytes_); }

 private:
  void* bytes_;
  uint64_t size_;
  MemoryStats& stats_;
};

char* Address(Operand operand) {
  return static_cast<HostMemory*>(operand.memory)->bytes() + operand.offset;
}

class CpuKernel final : public Kernel {
 public:
  explicit CpuKernel(Computation computation)
      : computation_(std::move(computation)) {}

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& /*allocator*/) override {
    absl::InlinedVector<const void*, 4> addresses;
    for (const Operand input : inputs) addresses.push_back(Address(input));
    return computation_(context, addresses, Address(outputs[0]));
  }

 private:
  Computation computation_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice() {
    stats_.bytes_limit = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }

  std::string description() const override {
    return "The host's processor and memory";
  }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context& /*context*/,
                                                   uint64_t size) override {
    constexpr size_t kCacheLine = 64;
    void* bytes = nullptr;
    // Linux would promise more than it has, and kill the process later.
    if (size > stats_.bytes_limit - stats_.bytes_in_use ||
        posix_memalign(&bytes, kCacheLine, std::max<uint64_t>(size, 1)) != 0) {
      return Error(MORTISE_RESOURCE_EXHAUSTED, "cannot allocate ", size,
                   " bytes, with ", stats_.bytes_in_use, " of ",
                   stats_.bytes_limit, " in use");
    }
    return std::make_unique<HostMemory>(bytes, size, stats_);
  }

  absl::Status Write(const Context& /*context*/, Operand to,
                     std::string_view data) override {
    std::copy(data.begin(), data.end(), Address(to));
    return absl::OkStatus();
  }

  absl::Status Read(const Context& /*context*/, Operand from,
                    std::span<char> data) override {
    std::copy_n(Address(from), data.size(), data.data());
    return absl::OkStatus();
  }

  absl::Status Copy(const Context& context, Operand from, Operand to,
                    uint64_t size) override {
    return Write(context, to, {Address(from), size});
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context& /*context*/, const Signature& signature) override {
    MORTISE_ASSIGN_OR_RETURN(Computation computation, Plan(signature));
    return std::make_unique<CpuKernel>(std::move(computation));
  }

  absl::Status Synchronize(const Context& /*context*/) override {
    return absl::OkStatus();
  }

  absl::StatusOr<MemoryStats> GetMemoryStats(
      const Context& /*context*/) override {
    return stats_;
  }

  absl::StatusOr<Location> Locate(const Context& /*context*/,
                                  Memory& memory) override {
    constexpr int32_t kDLCPU = 1;
    return Location{Address({&memory, 0}), kDLCPU, 0};
  }

 private:
  MemoryStats stats_;
};

class CpuDriver final : public Driver {
 public:
  static absl::StatusOr<std::unique_ptr<CpuDriver>> Create(
      const Context& /*context*/, const Config& config) {
    constexpr int64_t kMost = 1024;
    const int64_t count = config.Integer("devices");
    if (count < 1 || count > kMost) {
      return Error(MORTISE_INVALID_ARGUMENT, "option devices is ", count,
                   "; it must be from 1 to ", kMost);
    }
    return std::make_unique<CpuDriver>(count);
  }

  explicit CpuDriver(uint64_t count) : count_(count) {}

  absl::StatusOr<uint64_t> Enumerate(const Context& /*context*/) override {
    return count_;
  }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context& /*context*/,
                                               uint64_t /*index*/) override {
    return std::make_unique<CpuDevice>();
  }

 private:
  uint64_t count_;
};

}  // namespace
}  // namespace mortise::cpu

MORTISE_PLUGIN("org.mortise.cpu", MORTISE_VERSION, "The host's processor",
               mortise::Offer::Of<mortise::cpu::CpuDriver>(
                   "cpu", {{"devices", MORTISE_OPTION_INTEGER, "4",
                            "The number of logical devices"}}))
