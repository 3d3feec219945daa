#include "layers/stack.h"

#include <bit>

#include "base/option_range.h"
#include "layers/block_cache.h"
#include "layers/metadata_cache.h"
#include "layers/read_ahead.h"
#include "layers/retry.h"
#include "layers/throttle.h"

namespace mortise::host {
namespace {

using std::chrono::milliseconds;

constexpr int64_t kYearMs = int64_t{365} * 24 * 3600 * 1000;

absl::Status Check(const StackSettings& settings) {
  const struct {
    const char* name;
    int64_t value;
    int64_t least;
    int64_t most;
  } ranges[] = {
      {"block_cache_mib", settings.block_cache_mib, 0, 1 << 20},
      {"block_size_kib", settings.block_size_kib, 4, 16 << 10},
      {"block_age_ms", settings.block_age_ms, 1, kYearMs},
      {"metadata_age_ms", settings.metadata_age_ms, 0, kYearMs},
      {"metadata_entries", settings.metadata_entries, 1, 1'000'000'000},
      {"attempts", settings.attempts, 1, 1000},
      {"backoff_ms", settings.backoff_ms, 0, 10'000},
      {"requests_per_second", settings.requests_per_second, 0, 1'000'000'000},
      {"bytes_per_second", settings.bytes_per_second, 0, 1'000'000'000'000},
      {"host_read_ahead_mib", settings.host_read_ahead_mib, 0, 1 << 20},
  };
  for (const auto& range : ranges) {
    MORTISE_RETURN_IF_ERROR(
        CheckRange(range.name, range.value, range.least, range.most));
  }
  if (!std::has_single_bit(static_cast<uint64_t>(settings.block_size_kib))) {
    return Error(MORTISE_INVALID_ARGUMENT, "block_size_kib is ",
                 settings.block_size_kib, "; it must be a power of two");
  }
  if (settings.block_cache_mib &&
      settings.block_size_kib > settings.block_cache_mib << 10) {
    return Error(MORTISE_INVALID_ARGUMENT, "block_cache_mib is ",
                 settings.block_cache_mib, ", which holds no block of ",
                 settings.block_size_kib,
                 " KiB; raise it, or lower block_size_kib");
  }
  return absl::OkStatus();
}

}  // namespace

// The throttle is innermost, so that a repeated call or a fetch waits for it
// like any other. Faults and retries come before read-ahead, so that they apply
// to the program's reads: a seed then gives the same faults whatever is
// fetched, and a fetch that nobody wants is not repeated. The caches are
// outermost, so that a hit neither waits nor is repeated.
absl::StatusOr<std::shared_ptr<FileSystem>> AddStack(
    std::shared_ptr<FileSystem> fs, const StackSettings& settings,
    std::shared_ptr<Interceptor> faults, PerProcess<Fetchers>& fetchers,
    const std::shared_ptr<Environment>& environment) {
  MORTISE_RETURN_IF_ERROR(Check(settings));
  if (settings.requests_per_second || settings.bytes_per_second) {
    fs = AddThrottle(std::move(fs),
                     {settings.requests_per_second, settings.bytes_per_second},
                     environment);
  }
  fs = AddReadAhead(std::move(fs),
                    static_cast<uint64_t>(settings.host_read_ahead_mib) << 20,
                    fetchers, environment);
  if (faults) fs = Intercept(std::move(fs), std::move(faults));
  if (settings.attempts > 1) {
    fs = AddRetries(std::move(fs),
                    {settings.attempts - 1, milliseconds(settings.backoff_ms)},
                    environment);
  }
  if (settings.metadata_age_ms) {
    fs = AddMetadataCache(std::move(fs),
                          {milliseconds(settings.metadata_age_ms),
                           static_cast<uint64_t>(settings.metadata_entries)},
                          environment);
  }
  return AddBlockCache(std::move(fs),
                       {static_cast<uint64_t>(settings.block_cache_mib) << 20,
                        static_cast<uint64_t>(settings.block_size_kib) << 10,
                        milliseconds(settings.block_age_ms)},
                       environment);
}

}  // namespace mortise::host
