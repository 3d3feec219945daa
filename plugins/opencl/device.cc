// opencl:N, every device of every OpenCL platform.

#include <algorithm>

#include "kernel.h"
#include "mortise/sdk/plugin.h"

namespace mortise::opencl {
namespace {

// Of all the programs that are kept on disk.
constexpr uint64_t kMostProgramBytes = 1 << 30;

struct Settings {
  Services services;
  std::string cache_folder;
  uint64_t memory_bytes;  // 0 for all that the device has.
  uint64_t staging_bytes;
};

uint64_t MemoryLimit(const Settings& settings, const Traits& traits) {
  return settings.memory_bytes
             ? std::min(settings.memory_bytes, traits.memory_bytes)
             : traits.memory_bytes;
}

class OpenCLDevice final : public Device {
 public:
  OpenCLDevice(const Settings& settings, Traits traits,
               std::shared_ptr<Hardware> hardware,
               Owned<cl_command_queue> queue)
      : staging_bytes_(settings.staging_bytes),
        traits_(std::move(traits)),
        hardware_(std::move(hardware)),
        queue_(*hardware_, std::move(queue)),
        pool_(*hardware_, queue_, MemoryLimit(settings, traits_),
              traits_.most_buffer_bytes, settings.services),
        programs_(*hardware_, traits_,
                  DiskCache(settings.cache_folder, kMostProgramBytes),
                  settings.services) {}

  std::string description() const override { return traits_.description; }

  absl::StatusOr<std::unique_ptr<Memory>> Allocate(const Context& context,
                                                   uint64_t size) override {
    return pool_.Allocate(context, size);
  }

  // A blocking write would wait for all that is before it in the queue.
  absl::Status Write(const Context& context, Operand to,
                     std::string_view data) override {
    // In pieces, so that one is staged while the one before it is sent.
    const uint64_t most = std::max<uint64_t>(staging_bytes_ / 4, 1);
    for (Region region = RegionOf(to); !data.empty();) {
      const std::string_view piece = data.substr(0, most);
      MORTISE_RETURN_IF_ERROR(
          queue_.AwaitStagedAtMost(context, staging_bytes_ - piece.size()));
      MORTISE_RETURN_IF_ERROR(queue_.Submit(
          {.name = "write", .outputs = {HealthOf(to)}}, [&](Work& work) {
            work.staged.assign(piece.begin(), piece.end());
            return work.Add([&](cl_event* event) {
              return clEnqueueWriteBuffer(
                  queue_.get(), region.buffer, CL_FALSE, region.offset,
                  piece.size(), work.staged.data(), 0, nullptr, event);
            });
          }));
      region.offset += piece.size();
      data.remove_prefix(piece.size());
    }
    return queue_.CheckAlive();
  }

  // Only an idle queue is given the caller's memory: a read that is queued
  // could not be taken back when the call is cancelled.
  absl::Status Read(const Context& context, Operand from,
                    std::span<char> data) override {
    constexpr size_t kMostAtOnce = 64 << 20;
    MORTISE_RETURN_IF_ERROR(queue_.Synchronize(context));
    MORTISE_RETURN_IF_ERROR(Queue::CheckHealth(*HealthOf(from)));
    const Region region = RegionOf(from);
    for (size_t done = 0; done < data.size(); done += kMostAtOnce) {
      if (done > 0) MORTISE_RETURN_IF_ERROR(context.Check());
      const cl_int code = clEnqueueReadBuffer(
          queue_.get(), region.buffer, CL_TRUE, region.offset + done,
          std::min(kMostAtOnce, data.size() - done), &data[done], 0, nullptr,
          nullptr);
      MORTISE_RETURN_IF_ERROR(queue_.Diagnose(Checked(code, "reading")));
    }
    return absl::OkStatus();
  }

  absl::Status Copy(const Context& /*context*/, Operand from, Operand to,
                    uint64_t size) override {
    if (size == 0) return queue_.CheckAlive();
    return queue_.Submit(
        {.name = "copy", .inputs = {HealthOf(from)}, .outputs = {HealthOf(to)}},
        [&](Work& work) {
          return work.Add([&](cl_event* event) {
            return clEnqueueCopyBuffer(queue_.get(), RegionOf(from).buffer,
                                       RegionOf(to).buffer, from.offset,
                                       to.offset, size, 0, nullptr, event);
          });
        });
  }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(
      const Context& context, const Signature& signature) override {
    MORTISE_RETURN_IF_ERROR(queue_.CheckAlive());
    MORTISE_ASSIGN_OR_RETURN(Recipe recipe,
                             RecipeFor(signature, traits_.has_doubles));
    auto kernel = NewKernel(context, std::move(recipe), *hardware_, programs_,
                            pool_, queue_);
    MORTISE_RETURN_IF_ERROR(queue_.Diagnose(kernel.status()));
    return kernel;
  }

  absl::Status Synchronize(const Context& context) override {
    return queue_.Synchronize(context);
  }

  absl::StatusOr<MemoryStats> GetMemoryStats(
      const Context& /*context*/) override {
    MORTISE_RETURN_IF_ERROR(queue_.CheckAlive());
    return pool_.stats();
  }

  // For OpenCL, DLPack's data is the cl_mem.
  absl::StatusOr<Location> Locate(const Context& /*context*/,
                                  Memory& memory) override {
    constexpr int32_t kDLOpenCL = 4;
    MORTISE_RETURN_IF_ERROR(queue_.CheckAlive());
    return Location{RegionOf({&memory}).buffer, kDLOpenCL, traits_.index};
  }

 private:
  const uint64_t staging_bytes_;
  const Traits traits_;
  const std::shared_ptr<Hardware> hardware_;
  Queue queue_;
  Pool pool_;
  Programs programs_;
};

class OpenCLDriver final : public Driver {
 public:
  static absl::StatusOr<std::unique_ptr<OpenCLDriver>> Create(
      const Context& /*context*/, const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(const uint64_t memory,
                             config.IntegerIn("memory_bytes", 0));
    MORTISE_ASSIGN_OR_RETURN(const uint64_t staging,
                             config.IntegerIn("staging_bytes", 4096));
    std::string folder(config.Text("program_folder"));
    if (folder.empty())
      folder = DiskCache::DefaultFolder("MORTISE_OPENCL_CACHE", "opencl");
    if (!config.Bool("keep_programs")) folder.clear();
    return std::make_unique<OpenCLDriver>(
        Settings{config.services(), std::move(folder), memory, staging});
  }

  explicit OpenCLDriver(Settings settings) : settings_(std::move(settings)) {}

  absl::StatusOr<uint64_t> Enumerate(const Context& /*context*/) override {
    MORTISE_ASSIGN_OR_RETURN(const auto all, ListDevices(settings_.services));
    return all.size();
  }

  absl::StatusOr<std::unique_ptr<Device>> Open(const Context& /*context*/,
                                               uint64_t index) override {
    MORTISE_ASSIGN_OR_RETURN(const auto all, ListDevices(settings_.services));
    if (index >= all.size()) {
      return Error(MORTISE_NOT_FOUND, "OpenCL has ", all.size(), " devices");
    }
    MORTISE_ASSIGN_OR_RETURN(Traits traits, TraitsOf(all[index]));
    traits.index = static_cast<int32_t>(index);
    MORTISE_ASSIGN_OR_RETURN(auto hardware, HardwareOf(all[index]));
    MORTISE_ASSIGN_OR_RETURN(auto queue, hardware->NewQueue());
    return std::make_unique<OpenCLDevice>(
        settings_, std::move(traits), std::move(hardware), std::move(queue));
  }

 private:
  const Settings settings_;
};

}  // namespace
}  // namespace mortise::opencl

MORTISE_PLUGIN(
    "org.mortise.opencl", MORTISE_VERSION, "OpenCL 1.2 devices",
    mortise::Offer::Of<mortise::opencl::OpenCLDriver>(
        "opencl",
        {{"keep_programs", MORTISE_OPTION_BOOL, "true",
          "Keep compiled programs on disk, for other processes"},
         {"program_folder", MORTISE_OPTION_TEXT, "",
          "Where to keep them; by default $MORTISE_OPENCL_CACHE, or "
          "mortise/opencl in the user's cache folder"},
         {"memory_bytes", MORTISE_OPTION_INTEGER, "0",
          "The most memory that an open device takes; 0 for all that it has"},
         {"staging_bytes", MORTISE_OPTION_INTEGER, "67108864",
          "The most that queued writes hold of the host's memory"}}))
