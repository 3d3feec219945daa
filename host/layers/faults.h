#ifndef MORTISE_HOST_LAYERS_FAULTS_H_
#define MORTISE_HOST_LAYERS_FAULTS_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "layers/intercept.h"

namespace mortise::host {

// Fails a share of operations with UNAVAILABLE before they reach the plugin.
// Whether the n-th of them fails depends only on the seed and on n.
// `operations` has names of slots separated by commas; none means all.
absl::StatusOr<std::shared_ptr<Interceptor>> NewFaultInjector(
    double rate, uint64_t seed, std::string_view operations);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_FAULTS_H_
