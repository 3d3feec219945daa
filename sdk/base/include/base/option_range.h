#ifndef MORTISE_SDK_BASE_OPTION_RANGE_H_
#define MORTISE_SDK_BASE_OPTION_RANGE_H_

#include "mortise/sdk/status.h"

namespace mortise {

// Gives INVALID_ARGUMENT, naming the option, unless `value` is from `least` to
// `most`. Pass INT64_MAX if there is no upper limit.
inline absl::Status CheckRange(std::string_view option, int64_t value,
                               int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT, option, " is ", value, "; it must be ",
               most == INT64_MAX ? Cat("at least ", least)
                                 : Cat("from ", least, " to ", most));
}

}  // namespace mortise

#endif  // MORTISE_SDK_BASE_OPTION_RANGE_H_
