#ifndef MORTISE_HOST_LAYERS_THROTTLE_H_
#define MORTISE_HOST_LAYERS_THROTTLE_H_

#include <cstdint>
#include <memory>

#include "layers/environment.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

// The most that may pass in one second. 0 means no limit.
struct Rates {
  int64_t requests = 0;
  int64_t bytes = 0;
};

// Makes calls wait, so that they keep to the rates.
std::shared_ptr<FileSystem> AddThrottle(
    std::shared_ptr<FileSystem> inner, Rates rates,
    std::shared_ptr<Environment> environment);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_THROTTLE_H_
