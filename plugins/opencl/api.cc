#include "api.h"

#include <chrono>
#include <condition_variable>

#include "base/mutex.h"

namespace mortise::opencl {
namespace {

constexpr std::chrono::milliseconds kPollInterval{20};

struct Meaning {
  cl_int code;
  const char* name;
  mortise_code canonical;
};

// UNAVAILABLE stands for a lost device. No call is made with a handle that is
// not valid, so a driver that says so has dropped it.
#define MEANING(code, canonical) \
  { code, #code, MORTISE_##canonical }
constexpr Meaning kMeanings[] = {
    MEANING(CL_DEVICE_NOT_AVAILABLE, UNAVAILABLE),
    MEANING(CL_INVALID_COMMAND_QUEUE, UNAVAILABLE),
    MEANING(CL_INVALID_CONTEXT, UNAVAILABLE),
    MEANING(CL_INVALID_DEVICE, UNAVAILABLE),
    MEANING(CL_INVALID_BUFFER_SIZE, RESOURCE_EXHAUSTED),
    MEANING(CL_MEM_OBJECT_ALLOCATION_FAILURE, RESOURCE_EXHAUSTED),
    MEANING(CL_OUT_OF_HOST_MEMORY, RESOURCE_EXHAUSTED),
    MEANING(CL_OUT_OF_RESOURCES, RESOURCE_EXHAUSTED),
    MEANING(CL_COMPILER_NOT_AVAILABLE, FAILED_PRECONDITION),
    MEANING(CL_BUILD_PROGRAM_FAILURE, INTERNAL),
    MEANING(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, INTERNAL),
    MEANING(CL_INVALID_OPERATION, INTERNAL),
    MEANING(CL_INVALID_VALUE, INTERNAL),
    MEANING(CL_INVALID_WORK_GROUP_SIZE, INTERNAL)};
#undef MEANING

// Rings when any awaited command ends. There is one, never destroyed, because a
// driver may call back after the waiter has left, or not at all.
struct Bell {
  static Bell& Get() {
    static auto* const kBell = new Bell;
    return *kBell;
  }

  static void CL_CALLBACK Ring(cl_event, cl_int, void*) {
    Bell& bell = Get();
    const MutexLock lock(bell.mutex);
    ++bell.rings;
    bell.rung.notify_all();
  }

  Mutex mutex;
  std::condition_variable rung;
  uint64_t rings ABSL_GUARDED_BY(mutex) = 0;
};

}  // namespace

absl::Status Checked(cl_int code, std::string_view what) {
  if (code == CL_SUCCESS) return absl::OkStatus();
  for (const Meaning& meaning : kMeanings) {
    if (meaning.code != code) continue;
    const absl::Status status =
        Error(meaning.canonical, what, " failed with ", meaning.name);
    if (meaning.canonical != MORTISE_UNAVAILABLE) return status;
    return WithReason(status, MORTISE_REASON_DEVICE_LOST);
  }
  return Error(MORTISE_INTERNAL, what, " failed with error ", code);
}

cl_int StateOf(cl_event event) {
  cl_int state = CL_COMPLETE;
  const cl_int code = clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                                     sizeof state, &state, nullptr);
  return code == CL_SUCCESS ? state : code;
}

absl::Status Await(const Context& context, cl_event event) {
  if (StateOf(event) <= CL_COMPLETE) return absl::OkStatus();
  Bell& bell = Bell::Get();
  // If this fails, polling still sees the end.
  clSetEventCallback(event, CL_COMPLETE, Bell::Ring, nullptr);
  for (uint64_t heard = 0; StateOf(event) > CL_COMPLETE;) {
    MORTISE_RETURN_IF_ERROR(context.Check());
    const MutexLock lock(bell.mutex);
    if (bell.rings == heard) bell.mutex.WaitFor(bell.rung, kPollInterval);
    heard = bell.rings;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_lock<std::timed_mutex>> Lock(
    const Context& context, std::timed_mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  // GCC 12's TSan does not know the call that waits by the steady clock.
  while (
      !lock.try_lock_until(std::chrono::system_clock::now() + kPollInterval)) {
    MORTISE_RETURN_IF_ERROR(context.Check());
  }
  return lock;
}

}  // namespace mortise::opencl
