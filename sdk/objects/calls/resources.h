#ifndef MORTISE_SDK_OBJECTS_CALLS_RESOURCES_H_
#define MORTISE_SDK_OBJECTS_CALLS_RESOURCES_H_

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/backoff.h"
#include "base/per_process.h"
#include "calls/memory.h"
#include "mortise/sdk/plugin.h"

namespace mortise::objects {

// What all the handles of an instance share, however it reaches its store: its
// part of the plugin's memory, the policy on retries, and its counters. A
// forked child starts with memory of its own. Thread-safe.
class Resources {
 public:
  // The declarations of the options that Create reads. Each kind of bucket also
  // declares `connections`, with a default that suits it.
  static constexpr Option kMemoryOption = {
      "memory_mib", MORTISE_OPTION_INTEGER, "256",
      "The memory for the bytes of all open files"};
  static constexpr Option kRetriesOption = {
      "retries", MORTISE_OPTION_INTEGER, "10",
      "How often a request that makes no progress is repeated"};
  static constexpr Option kRetryWaitOption = {
      "retry_wait_ms", MORTISE_OPTION_INTEGER, "50",
      "The first wait before a repeat; it doubles up to 10 s"};

  static absl::StatusOr<std::unique_ptr<Resources>> Create(
      const Config& config);

  Budget& budget() { return budget_.Get(memory_, &Budget::OfPlugin()); }
  // The most requests that may be in flight.
  int64_t connections() const { return connections_; }
  Backoff NewBackoff() const;
  const Services& services() const { return services_; }
  const std::string& authority() const { return authority_; }
  // Adds to the counter "SCHEME.name".
  void Count(std::string_view name, uint64_t amount = 1) const;

  // Whether the store has ever been reached. Until then, a failure to reach it
  // is more likely a wrong address than a passing fault.
  std::atomic<bool> has_connected = false;

 private:
  explicit Resources(const Config& config);

  const Services services_;
  const std::string scheme_;
  const std::string authority_;
  uint64_t memory_ = 0;
  int64_t connections_ = 0;
  BackoffPolicy policy_;
  PerProcess<Budget> budget_;
};

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_CALLS_RESOURCES_H_
