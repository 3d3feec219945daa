// The layers that only filesystems have, in their order.

#ifndef MORTISE_HOST_LAYERS_STACK_H_
#define MORTISE_HOST_LAYERS_STACK_H_

#include <cstdint>
#include <memory>

#include "base/per_process.h"
#include "layers/environment.h"
#include "layers/intercept.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

struct Fetchers;

// The values of the host's options that have these names.
struct StackSettings {
  int64_t block_cache_mib = 0;
  int64_t block_size_kib = 0;
  int64_t block_age_ms = 0;
  int64_t metadata_age_ms = 0;
  int64_t metadata_entries = 0;
  int64_t attempts = 0;
  int64_t backoff_ms = 0;
  int64_t requests_per_second = 0;
  int64_t bytes_per_second = 0;
  int64_t host_read_ahead_mib = 0;
};

// Wraps `fs` in the layers that the settings switch on. Gives INVALID_ARGUMENT
// for a setting that is out of range. `faults` may be null, and `fetchers` must
// outlive the result.
absl::StatusOr<std::shared_ptr<FileSystem>> AddStack(
    std::shared_ptr<FileSystem> fs, const StackSettings& settings,
    std::shared_ptr<Interceptor> faults, PerProcess<Fetchers>& fetchers,
    const std::shared_ptr<Environment>& environment);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_STACK_H_
