#include "check.h"

#include <cstdio>

namespace mortise::conformance {

int RunCheck(const CheckOptions&) {
  std::fputs("mortise: this build has no conformance suite\n", stderr);
  return 1;
}

}  // namespace mortise::conformance
