// Keeping drawn inputs away from results that the definitions leave open.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_OPEN_RESULTS_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_OPEN_RESULTS_H_

#include "suites/device/oracle.h"

namespace mortise::conformance {

// Replaces the values on which two right kernels may differ. The example must
// be one that its op accepts.
void AvoidOpenResults(Oracle& oracle, Example& example);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_OPEN_RESULTS_H_
