#ifndef MORTISE_HOST_ISOLATION_ISOLATED_H_
#define MORTISE_HOST_ISOLATION_ISOLATED_H_

#include <memory>
#include <string>

#include "loader/provider.h"

namespace mortise::host {

// Loads a plugin in a process of its own, which runs the program `helper`.
absl::StatusOr<std::shared_ptr<Provider>> LoadIsolated(
    const Context& context, const std::string& path, const std::string& helper,
    Surroundings surroundings);

}  // namespace mortise::host

#endif  // MORTISE_HOST_ISOLATION_ISOLATED_H_
