#include "hardware.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/mutex.h"
#include "kernels/plan.h"
#include "mortise/sdk/fork.h"

namespace mortise::opencl {
namespace {

// Never destroyed: at exit, the drivers may be gone first.
struct Process {
  static Process& Get() {
    static auto* const kProcess = new Process;
    return *kProcess;
  }

  ProcessStamp stamp;
  Mutex mutex;  // Also keeps two threads from starting a driver at once.
  std::map<cl_device_id, std::shared_ptr<Hardware>> hardware
      ABSL_GUARDED_BY(mutex);
};

// These give zero or nothing if the driver does not say.
template <typename T>
T Property(cl_device_id device, cl_device_info name) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle.
  clGetDeviceInfo(device, name, sizeof(T), &value, nullptr);
  return value;
}

template <typename Query, typename Object>
std::string Text(Query query, Object object, cl_uint name) {
  size_t size = 0;
  query(object, name, 0, nullptr, &size);
  std::string text(size, '\0');
  query(object, name, size, text.data(), nullptr);
  return std::string(absl::StripAsciiWhitespace(text.c_str()));
}

size_t MostGroupSize(cl_device_id device) {
  std::vector<size_t> sizes(std::max<cl_uint>(
      Property<cl_uint>(device, CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS), 1));
  clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_ITEM_SIZES,
                  sizes.size() * sizeof(size_t), sizes.data(), nullptr);
  return std::min(sizes[0],
                  Property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
}

const char* KindOf(cl_device_id device) {
  const auto type = Property<cl_device_type>(device, CL_DEVICE_TYPE);
  return type & CL_DEVICE_TYPE_GPU   ? "GPU"
         : type & CL_DEVICE_TYPE_CPU ? "CPU"
                                     : "accelerator";
}

// What the kernels need and the device lacks, if anything.
const char* Lack(cl_device_id device) {
  const auto text = [&](cl_uint name) {
    return Text(clGetDeviceInfo, device, name);
  };
  const std::string version = text(CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    return "OpenCL 1.2";
  }
  if (!Property<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE)) {
    return "a compiler";
  }
  if (text(CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      !absl::StrContains(text(CL_DEVICE_EXTENSIONS), "cles_khr_int64")) {
    return "64-bit integers";
  }
  const bool is_little = Property<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE);
  return is_little == (std::endian::native == std::endian::little)
             ? nullptr
             : "the host's byte order";
}

absl::Status AddDevices(cl_platform_id platform,
                        std::vector<cl_device_id>& all) {
  cl_uint count = 0;
  const cl_int code =
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  if (code == CL_DEVICE_NOT_FOUND) return absl::OkStatus();
  MORTISE_RETURN_IF_ERROR(Checked(code, "counting its devices"));
  std::vector<cl_device_id> devices(count);
  MORTISE_RETURN_IF_ERROR(
      Checked(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count,
                             devices.data(), nullptr),
              "listing its devices"));
  all.insert(all.end(), devices.begin(), devices.end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Owned<cl_command_queue>> Hardware::NewQueue() const {
  cl_int code = CL_SUCCESS;
  Owned<cl_command_queue> queue(
      clCreateCommandQueue(context.get(), device, 0, &code));
  MORTISE_RETURN_IF_ERROR(Checked(code, "making a queue"));
  return queue;
}

absl::StatusOr<Owned<cl_mem>> Hardware::NewBuffer(const void* bytes,
                                                  size_t size) const {
  cl_int code = CL_SUCCESS;
  Owned<cl_mem> buffer(clCreateBuffer(context.get(),
                                      CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                      size, const_cast<void*>(bytes), &code));
  MORTISE_RETURN_IF_ERROR(Checked(code, "making a kernel's buffer"));
  return buffer;
}

absl::Status Hardware::Rehearse(
    const Context& call, const std::string& name,
    absl::FunctionRef<absl::Status(cl_command_queue, cl_mem)> run) {
  MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(call, mutex));
  if (rehearsed.contains(name)) return absl::OkStatus();
  const Plan nothing{};
  MORTISE_ASSIGN_OR_RETURN(const auto zeros,
                           NewBuffer(&nothing, sizeof nothing));
  MORTISE_ASSIGN_OR_RETURN(const auto queue, NewQueue());
  MORTISE_RETURN_IF_ERROR(run(queue.get(), zeros.get()));
  MORTISE_RETURN_IF_ERROR(Checked(clFinish(queue.get()), "a first run"));
  rehearsed.insert(name);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<cl_device_id>> ListDevices(
    const Services& services) {
  Process& process = Process::Get();
  if (process.stamp.inherited()) {
    return Error(MORTISE_FAILED_PRECONDITION,
                 "OpenCL was started before a fork, and cannot follow it");
  }
  const MutexLock lock(process.mutex);
  std::vector<cl_device_id> devices;
  cl_uint count = 0;
  const cl_int code = clGetPlatformIDs(0, nullptr, &count);
  if (code == CL_PLATFORM_NOT_FOUND_KHR) return devices;
  MORTISE_RETURN_IF_ERROR(Checked(code, "counting the OpenCL platforms"));
  if (count == 0) return devices;
  std::vector<cl_platform_id> platforms(count);
  MORTISE_RETURN_IF_ERROR(
      Checked(clGetPlatformIDs(count, platforms.data(), nullptr),
              "listing the OpenCL platforms"));
  for (cl_platform_id platform : platforms) {
    const absl::Status status = AddDevices(platform, devices);
    if (status.ok()) continue;
    services.Log(MORTISE_LOG_WARNING,
                 Cat("passing over the OpenCL platform ",
                     Quote(Text(clGetPlatformInfo, platform, CL_PLATFORM_NAME)),
                     ": ", MessageOf(status)));
  }
  return devices;
}

absl::StatusOr<Traits> TraitsOf(cl_device_id device) {
  const auto text = [&](cl_uint name) {
    return Text(clGetDeviceInfo, device, name);
  };
  const auto platform_text = [&](cl_uint name) {
    return Text(clGetPlatformInfo,
                Property<cl_platform_id>(device, CL_DEVICE_PLATFORM), name);
  };
  if (const char* lack = Lack(device)) {
    return Error(MORTISE_FAILED_PRECONDITION, Quote(text(CL_DEVICE_NAME)),
                 " lacks ", lack);
  }
  const auto memory = Property<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE);
  return Traits{
      .description = Printable(Cat(text(CL_DEVICE_NAME), " (", KindOf(device),
                                   ", ", memory >> 20, " MiB, ",
                                   platform_text(CL_PLATFORM_NAME), ")")),
      .identity = Cat(platform_text(CL_PLATFORM_VERSION), "\n",
                      text(CL_DEVICE_VENDOR), "\n", text(CL_DEVICE_NAME), "\n",
                      text(CL_DEVICE_VERSION), "\n", text(CL_DRIVER_VERSION)),
      .memory_bytes = memory,
      .most_buffer_bytes =
          Property<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .most_group_size = MostGroupSize(device),
      .has_doubles = Property<cl_device_fp_config>(
                         device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
      .rounds_quotients =
          (Property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
           CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
}

absl::StatusOr<std::shared_ptr<Hardware>> HardwareOf(cl_device_id device) {
  Process& process = Process::Get();
  const MutexLock lock(process.mutex);
  std::shared_ptr<Hardware>& known = process.hardware[device];
  if (known && !known->lost) return known;
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM,
      reinterpret_cast<cl_context_properties>(
          Property<cl_platform_id>(device, CL_DEVICE_PLATFORM)),
      0};
  auto hardware = std::make_shared<Hardware>();
  hardware->device = device;
  cl_int code = CL_SUCCESS;
  hardware->context.reset(
      clCreateContext(properties, 1, &device, nullptr, nullptr, &code));
  MORTISE_RETURN_IF_ERROR(Checked(code, "making a context"));
  return known = hardware;
}

}  // namespace mortise::opencl
