#ifndef MORTISE_HOST_LAYERS_RETRY_H_
#define MORTISE_HOST_LAYERS_RETRY_H_

#include <memory>

#include "base/backoff.h"
#include "layers/environment.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

// Repeats a call that changes nothing, if it fails for a reason that may pass.
std::shared_ptr<FileSystem> AddRetries(
    std::shared_ptr<FileSystem> inner, const BackoffPolicy& policy,
    std::shared_ptr<Environment> environment);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_RETRY_H_
