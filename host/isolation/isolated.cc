#include "isolation/isolated.h"

namespace mortise::host {

absl::StatusOr<std::shared_ptr<Provider>> LoadIsolated(const Context&,
                                                       const std::string&,
                                                       const std::string&,
                                                       Surroundings) {
  return Error(MORTISE_UNIMPLEMENTED, "this build cannot isolate plugins");
}

}  // namespace mortise::host
