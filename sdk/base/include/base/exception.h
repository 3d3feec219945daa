#ifndef MORTISE_SDK_BASE_EXCEPTION_H_
#define MORTISE_SDK_BASE_EXCEPTION_H_

#include <new>

#include "mortise/sdk/status.h"

namespace mortise {

// Turns an exception into a status. Running out of memory is not a bug, so it
// is RESOURCE_EXHAUSTED. Any other exception is INTERNAL.
inline absl::Status ErrorForException(const std::exception& exception) {
  if (dynamic_cast<const std::bad_alloc*>(&exception))
    return Error(MORTISE_RESOURCE_EXHAUSTED, "out of memory");
  return Error(MORTISE_INTERNAL, exception.what());
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_EXCEPTION_H_
