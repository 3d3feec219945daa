#include "calls/resources.h"

#include "calls/text.h"

namespace mortise::objects {

Resources::Resources(const Config& config)
    : services_(config.services()),
      scheme_(config.name()),
      authority_(config.authority()) {}

absl::StatusOr<std::unique_ptr<Resources>> Resources::Create(
    const Config& config) {
  std::unique_ptr<Resources> made(new Resources(config));
  MORTISE_ASSIGN_OR_RETURN(const int64_t memory_mib,
                           config.IntegerIn(kMemoryOption.name, 1, 1 << 24));
  made->memory_ = memory_mib * kMiB;
  MORTISE_ASSIGN_OR_RETURN(made->policy_.retries,
                           config.IntegerIn(kRetriesOption.name, 0, 1000));
  MORTISE_ASSIGN_OR_RETURN(const int64_t wait_ms,
                           config.IntegerIn(kRetryWaitOption.name, 0, 10'000));
  made->policy_.first = std::chrono::milliseconds(wait_ms);
  MORTISE_ASSIGN_OR_RETURN(made->connections_,
                           config.IntegerIn("connections", 1, 1024));
  return made;
}

Backoff Resources::NewBackoff() const {
  return {policy_, static_cast<uint64_t>(NowNs())};
}

void Resources::Count(std::string_view name, uint64_t amount) const {
  services_.Count(Cat(scheme_, ".", name), static_cast<int64_t>(amount));
}

}  // namespace mortise::objects
