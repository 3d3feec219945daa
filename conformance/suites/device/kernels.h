// Checking a device's kernels for one op, in each of its dtypes.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_KERNELS_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_KERNELS_H_

#include <string>
#include <vector>

#include "suites/device/bench.h"
#include "suites/device/examples.h"
#include "suites/device/oracle.h"

namespace mortise::conformance {

// Gives what to try in one dtype. `first` says that the device has claimed the
// op in no dtype so far, so that this one deserves the most effort.
using SpecimenSource =
    absl::FunctionRef<std::vector<Specimen>(DType dtype, bool first)>;

// Fills in the op's row of the table. It skips the case if the device claims
// nothing, and goes on to the next dtype after a failure.
void CheckKernels(Trial& trial, Oracle& oracle, const std::string& op,
                  const std::vector<DType>& dtypes, SpecimenSource specimens);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_KERNELS_H_
