#ifndef MORTISE_SDK_BASE_EXCEPTION_H_
#define MORTISE_SDK_BASE_EXCEPTION_H_

#include <new>

#include "mortise/sdk/status.h"

namespace mortise {

// Running out of memory is no bug, so it is not INTERNAL as the others are.
inline absl::Status ErrorForException(const std::exception& exception) {
  if (dynamic_cast<const std::bad_alloc*>(&exception))
    return Error(MORTISE_RESOURCE_EXHAUSTED, "out of memory");
  return Error(MORTISE_INTERNAL, exception.what());
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_EXCEPTION_H_
