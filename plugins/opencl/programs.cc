#include "programs.h"

#include <algorithm>
#include <bit>

#include "elementwise.h"

namespace mortise::opencl {
namespace {

constexpr char kSource[] =
#include "kernels.inc"
    ;

constexpr size_t kPreferredGroupSize = 128;
// PoCL would compile a kernel again for a range with a side of 65,536.
constexpr int64_t kMostColumns = 32'768;
constexpr int64_t kMostRows = 1024;

const char* Definitions(DType dtype) {
  if (dtype == kFloat32) return "-DT=float -DBITS=uint -DFLOATS";
  if (dtype == kFloat64) return "-DT=double -DBITS=ulong -DFLOATS";
  if (dtype == kInt32) return "-DT=int -DBITS=uint -DINTEGERS";
  if (dtype == kInt64) return "-DT=long -DBITS=ulong -DINTEGERS -DLONGS";
  return dtype.bits == 16 ? "-DT=ushort -DBITS=ushort -DHALVES"
                          : "-DT=uchar -DBITS=uchar -DBYTES";
}

std::string BuildLog(cl_program program, cl_device_id device) {
  size_t size = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr,
                        &size);
  std::string log(size, '\0');
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(),
                        nullptr);
  return Printable(log.c_str());
}

absl::Status RunOnNothing(const Function& function, cl_command_queue queue,
                          cl_mem zeros) {
  cl_uint arguments = 0;
  MORTISE_RETURN_IF_ERROR(
      Checked(clGetKernelInfo(function.kernel.get(), CL_KERNEL_NUM_ARGS,
                              sizeof arguments, &arguments, nullptr),
              "counting a kernel's arguments"));
  const std::vector<Region> operands(arguments / 2, Region{zeros});
  return Checked(function.Enqueue(queue, zeros, 1, operands, nullptr),
                 "a first run");
}

}  // namespace

cl_int Function::Enqueue(cl_command_queue queue, cl_mem plan, int64_t items,
                         std::span<const Region> operands,
                         cl_event* event) const {
  cl_uint index = 0;
  cl_int code = clSetKernelArg(kernel.get(), index++, sizeof(cl_mem), &plan);
  for (const Region& operand : operands) {
    if (code != CL_SUCCESS) break;
    code =
        clSetKernelArg(kernel.get(), index++, sizeof(cl_mem), &operand.buffer);
    if (code != CL_SUCCESS) break;
    code = clSetKernelArg(kernel.get(), index++, sizeof(cl_ulong),
                          &operand.offset);
  }
  if (code != CL_SUCCESS) return code;
  const size_t rows = std::min((items - 1) / kMostColumns + 1, kMostRows);
  const size_t columns = std::min<size_t>((items - 1) / rows + 1, kMostColumns);
  const size_t range[] = {((columns - 1) / group_size + 1) * group_size, rows};
  const size_t group[] = {group_size, 1};
  return clEnqueueNDRangeKernel(queue, kernel.get(), 2, nullptr, range, group,
                                0, nullptr, event);
}

absl::StatusOr<const Function*> Programs::Find(const Context& context,
                                               DType dtype, const char* name) {
  std::string key = Cat(name, " ", OptionsFor(dtype));
  if (const auto found = functions_.find(key); found != functions_.end()) {
    return &found->second;
  }
  MORTISE_ASSIGN_OR_RETURN(cl_program program, ProgramFor(context, dtype));
  cl_int code = CL_SUCCESS;
  Function function{Owned<cl_kernel>(clCreateKernel(program, name, &code))};
  MORTISE_RETURN_IF_ERROR(Checked(code, Cat("making the kernel ", name)));
  size_t most = 0;
  MORTISE_RETURN_IF_ERROR(
      Checked(clGetKernelWorkGroupInfo(function.kernel.get(), hardware_.device,
                                       CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                       &most, nullptr),
              "asking for a work-group size"));
  function.group_size = std::bit_floor(std::clamp<size_t>(
      std::min(most, traits_.most_group_size), 1, kPreferredGroupSize));
  MORTISE_RETURN_IF_ERROR(
      hardware_.Rehearse(context, Cat(key, " ", function.group_size),
                         [&](cl_command_queue queue, cl_mem zeros) {
                           return RunOnNothing(function, queue, zeros);
                         }));
  return &(functions_[std::move(key)] = std::move(function));
}

// Without -w, PoCL counts any warnings on the process's standard error.
std::string Programs::OptionsFor(DType dtype) const {
  return Cat("-cl-std=CL1.2 -w ", Definitions(dtype),
             traits_.has_doubles ? " -DFP64" : "",
             traits_.rounds_quotients
                 ? " -cl-fp32-correctly-rounded-divide-sqrt"
                 : "");
}

absl::StatusOr<cl_program> Programs::ProgramFor(const Context& context,
                                                DType dtype) {
  const std::string options = OptionsFor(dtype);
  MORTISE_ASSIGN_OR_RETURN(const auto lock, Lock(context, hardware_.mutex));
  Owned<cl_program>& program = hardware_.programs[options];
  if (program) return program.get();
  MORTISE_RETURN_IF_ERROR(context.Check());
  const std::string source = FormulasSource(dtype) + kSource;
  const std::string key =
      Cat(traits_.identity, "\n", options, "\n", source, "\n");
  if ((program = Load(key, options))) {
    services_.Count("opencl.programs.loaded");
    return program.get();
  }
  MORTISE_ASSIGN_OR_RETURN(program, Compile(source, options));
  services_.Count("opencl.programs.compiled");
  if (const absl::Status stored = Store(key, program.get()); !stored.ok()) {
    services_.Log(MORTISE_LOG_WARNING,
                  Cat("cannot cache an OpenCL program: ", MessageOf(stored)));
  }
  return program.get();
}

Owned<cl_program> Programs::Load(const std::string& key,
                                 const std::string& options) {
  const absl::StatusOr<std::string> binary = cache_.Load(key);
  if (absl::IsNotFound(binary.status())) return nullptr;
  absl::Status status = binary.status();
  if (status.ok()) {
    const size_t size = binary->size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary->data());
    cl_int code = CL_SUCCESS;
    Owned<cl_program> program(
        clCreateProgramWithBinary(hardware_.context.get(), 1, &hardware_.device,
                                  &size, &bytes, nullptr, &code));
    if (code == CL_SUCCESS) {
      code = clBuildProgram(program.get(), 1, &hardware_.device,
                            options.c_str(), nullptr, nullptr);
    }
    if (code == CL_SUCCESS) return program;
    status = Checked(code, "loading it");
  }
  services_.Count("opencl.programs.rejected");
  services_.Log(MORTISE_LOG_INFO, Cat("passing over a cached OpenCL program: ",
                                      MessageOf(status)));
  return nullptr;
}

absl::StatusOr<Owned<cl_program>> Programs::Compile(
    const std::string& source, const std::string& options) {
  const char* text = source.c_str();
  cl_int code = CL_SUCCESS;
  Owned<cl_program> program(clCreateProgramWithSource(
      hardware_.context.get(), 1, &text, nullptr, &code));
  MORTISE_RETURN_IF_ERROR(Checked(code, "making a program"));
  const absl::Status built =
      Checked(clBuildProgram(program.get(), 1, &hardware_.device,
                             options.c_str(), nullptr, nullptr),
              Cat("compiling with ", Quote(options)));
  if (built.ok()) return program;
  return WithMessage(built, Cat(MessageOf(built), ": ",
                                BuildLog(program.get(), hardware_.device)));
}

absl::Status Programs::Store(const std::string& key, cl_program program) {
  if (!cache_.is_on()) return absl::OkStatus();
  size_t size = 0;
  MORTISE_RETURN_IF_ERROR(
      Checked(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size,
                               &size, nullptr),
              "asking for its size"));
  if (size == 0) return absl::OkStatus();  // The driver has no binaries.
  std::string binary(size, '\0');
  char* bytes = binary.data();
  MORTISE_RETURN_IF_ERROR(
      Checked(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes,
                               &bytes, nullptr),
              "asking for its binary"));
  return cache_.Store(key, binary);
}

}  // namespace mortise::opencl
