// Compiling and starting the kernels of kernels/.

#ifndef MORTISE_PLUGINS_OPENCL_PROGRAMS_H_
#define MORTISE_PLUGINS_OPENCL_PROGRAMS_H_

#include <map>
#include <span>
#include <string>

#include "base/disk_cache.h"
#include "hardware.h"
#include "mortise/sdk/op.h"

namespace mortise::opencl {

// One kernel function, compiled for one type of element.
struct Function {
  cl_int Enqueue(cl_command_queue queue, cl_mem plan, int64_t items,
                 std::span<const Region> operands, cl_event* event) const;

  Owned<cl_kernel> kernel;
  size_t group_size = 1;
};

// The functions of one queue. A cl_kernel holds its arguments, so queues share
// only the programs.
class Programs {
 public:
  Programs(Hardware& hardware, const Traits& traits, DiskCache cache,
           Services services)
      : hardware_(hardware),
        traits_(traits),
        cache_(std::move(cache)),
        services_(services) {}

  // The result lasts as long as this object.
  absl::StatusOr<const Function*> Find(const Context& context, DType dtype,
                                       const char* name);

 private:
  std::string OptionsFor(DType dtype) const;
  absl::StatusOr<cl_program> ProgramFor(const Context& context, DType dtype);
  // Null if the disk has none that the driver takes.
  Owned<cl_program> Load(const std::string& key, const std::string& options);
  absl::StatusOr<Owned<cl_program>> Compile(const std::string& source,
                                            const std::string& options);
  absl::Status Store(const std::string& key, cl_program program);

  Hardware& hardware_;
  const Traits& traits_;
  DiskCache cache_;
  Services services_;
  std::map<std::string, Function> functions_;
};

}  // namespace mortise::opencl

#endif  // MORTISE_PLUGINS_OPENCL_PROGRAMS_H_
