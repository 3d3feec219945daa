#ifndef MORTISE_SDK_SRC_UNSUPPORTED_H_
#define MORTISE_SDK_SRC_UNSUPPORTED_H_

#include <string_view>

#include "mortise/sdk/status.h"

namespace mortise {

inline absl::Status Unsupported(std::string_view what) {
  return Error(MORTISE_UNIMPLEMENTED, "the plugin does not support ", what);
}

}  // namespace mortise

#endif  // MORTISE_SDK_SRC_UNSUPPORTED_H_
