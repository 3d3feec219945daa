// cpu:N, logical devices on the host's own processor and memory. Work is done
// by the time its call returns, which is the simplest queue there is.

#include <algorithm>

#include "base/allowance.h"
#include "graph/compiler.h"
#include "kernels.h"
#include "mortise/sdk/plugin.h"

namespace mortise::cpu {
namespace {

struct Settings {
  int64_t devices;
  int64_t threads;
  int64_t memory_bytes;
  int64_t cache_bytes;
  Loops loops;
  std::optional<Services> explain;
};

class CpuKernel final : public Kernel {
 public:
  CpuKernel(Computation computation, Allocator& allocator, Workers& workers)
      : computation_(std::move(computation)),
        allocator_(allocator),
        workers_(workers) {}

  absl::Status Launch(const Context& context, std::span<const Operand> inputs,
                      std::span<const Operand> outputs,
                      LaunchAllocator& host) override {
    // Copied whole, `outputs` would be one load of two fresh stores: a stall.
    return computation_({context,
                         inputs,
                         {outputs.data(), outputs.size()},
                         host,
                         allocator_,
                         workers_});
  }

 private:
  Computation computation_;
  Allocator& allocator_;
  Workers& workers_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(const Settings& settings, Workers& workers)
      : loops_(settings.loops),
        workers_(workers),
        allocator_(settings.memory_bytes, settings.cache_bytes),
        compiler_(loops_, allocator_, workers_, settings.explain) {}

  std::string description() const override {
    return Cat("The host's processor and memory (vectors=", loops_.target,
               ", threads=", workers_.threads(), ")");
  }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context& /*context*/,
                                                   uint64_t size) override {
    return allocator_.Allocate(size);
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
    MORTISE_ASSIGN_OR_RETURN(
        Computation computation,
        PlanKernel({signature, loops_, workers_.threads()}));
    return std::make_unique<CpuKernel>(std::move(computation), allocator_,
                                       workers_);
  }

  absl::Status Synchronize(const Context& /*context*/) override {
    return absl::OkStatus();
  }

  absl::StatusOr<MemoryStats> GetMemoryStats(
      const Context& /*context*/) override {
    return allocator_.stats();
  }

  absl::StatusOr<Location> Locate(const Context& /*context*/,
                                  Memory& memory) override {
    return Location{Address({&memory, 0}), Location::kHostMemory, 0};
  }

  absl::StatusOr<std::unique_ptr<Memory>> Borrow(
      const Context& /*context*/, std::string_view data) override {
    return allocator_.Borrow(data.data());
  }

  Compiler* compiler() override { return &compiler_; }

 private:
  const Loops& loops_;
  Workers& workers_;
  Allocator allocator_;
  GraphCompiler compiler_;
};

absl::StatusOr<Settings> ReadSettings(const Config& config) {
  MORTISE_ASSIGN_OR_RETURN(const Loops loops,
                           ChooseLoops(config.Text("vectors")));
  Settings settings{};
  settings.loops = loops;
  if (config.Bool("explain")) settings.explain = config.services();
  MORTISE_ASSIGN_OR_RETURN(settings.devices,
                           config.IntegerIn("devices", 1, 1024));
  MORTISE_ASSIGN_OR_RETURN(settings.threads,
                           config.IntegerIn("threads", 0, 1024));
  MORTISE_ASSIGN_OR_RETURN(settings.memory_bytes,
                           config.IntegerIn("memory_bytes", 0));
  MORTISE_ASSIGN_OR_RETURN(settings.cache_bytes,
                           config.IntegerIn("cache_bytes", 0));
  const Allowance allowance = Allowance::Now();
  if (settings.threads == 0) {
    settings.threads =
        static_cast<int64_t>(allowance.Threads(allowance.processors));
  }
  if (settings.memory_bytes == 0)
    settings.memory_bytes = allowance.memory_bytes;
  settings.cache_bytes =
      std::min(settings.cache_bytes, allowance.BufferBytes());
  return settings;
}

class CpuDriver final : public Driver {
 public:
  static absl::StatusOr<std::unique_ptr<CpuDriver>> Create(
      const Context& /*context*/, const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(const Settings settings, ReadSettings(config));
    return std::make_unique<CpuDriver>(settings);
  }

  explicit CpuDriver(const Settings& settings)
      : settings_(settings), workers_(static_cast<int>(settings.threads)) {}

  absl::StatusOr<uint64_t> Enumerate(const Context& /*context*/) override {
    return settings_.devices;
  }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context& /*context*/,
                                               uint64_t /*index*/) override {
    return std::make_unique<CpuDevice>(settings_, workers_);
  }

 private:
  Settings settings_;
  Workers workers_;
};

std::vector<Option> Options() {
  return {
      {"devices", MORTISE_OPTION_INTEGER, "4", "The number of logical devices"},
      {"threads", MORTISE_OPTION_INTEGER, "0",
       "The threads that the devices share; 0 is one for each processor"},
      {"vectors", MORTISE_OPTION_TEXT, "best",
       "The instructions of the vector loops: best, or a Highway target such "
       "as AVX2"},
      {"memory_bytes", MORTISE_OPTION_INTEGER, "0",
       "The bytes that a device may hold; 0 is all that the process may"},
      {"cache_bytes", MORTISE_OPTION_INTEGER, "268435456",
       "The bytes of freed memory that a device keeps for reuse"},
      {"explain", MORTISE_OPTION_BOOL, "false",
       "Log the steps to which each graph is compiled, and their times"}};
}

}  // namespace
}  // namespace mortise::cpu

MORTISE_PLUGIN(
    "org.mortise.cpu", MORTISE_VERSION, "The host's processor",
    mortise::Offer::Of<mortise::cpu::CpuDriver>("cpu", mortise::cpu::Options()))
