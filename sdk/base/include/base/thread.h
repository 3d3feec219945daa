#ifndef MORTISE_SDK_BASE_THREAD_H_
#define MORTISE_SDK_BASE_THREAD_H_

#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "mortise/sdk/status.h"

namespace mortise {

// Starts a thread. If the process may have no more, the result is not joinable,
// and the caller is to go on with the threads that it has.
template <typename Function>
std::thread TryThread(Function function) {
  try {
    return std::thread(std::move(function));
  } catch (const std::system_error&) {
    return {};
  } catch (const std::bad_alloc&) {
    return {};
  }
}

// For a caller that cannot go on without the thread.
inline absl::Status NoThreadError() {
  return Error(MORTISE_RESOURCE_EXHAUSTED,
               "cannot start a thread: the limit on processes or on memory has "
               "been reached (ulimit -u, ulimit -v, or a container's)");
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_THREAD_H_
