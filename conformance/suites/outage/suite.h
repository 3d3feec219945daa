// The cases in which a relay breaks the connections between a plugin and its
// server. docs/outages.md describes them.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_SUITE_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_SUITE_H_

#include <vector>

#include "case.h"

namespace mortise::conformance {

std::vector<Case> OutageCases(const Subject& subject,
                              const CheckOptions& options);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_SUITE_H_
