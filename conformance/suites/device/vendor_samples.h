// Finding uses of a vendor's op, beyond the samples that it declares.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_VENDOR_SAMPLES_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_VENDOR_SAMPLES_H_

#include <random>
#include <vector>

#include "suites/device/sizes.h"
#include "suites/device/vendor_op.h"

namespace mortise::conformance {

// The dtype under which the table shows a use: that of the first input, or
// with none, of the first output.
DType ColumnOf(const Signature& signature);

// Draws values from the input's range, or small ones if it states none.
Array DrawInput(const VendorSample::Input& input, std::mt19937_64& random);

// Gives the declared samples, the same in other dtypes, and small shapes of the
// suite's own. The shape rule accepts all but perhaps the declared ones.
std::vector<VendorSample> FindSamples(const Host& host, const VendorOp& op);

// Gives the sample at other sizes that the shape rule accepts. Dimensions that
// are equal in the sample stay equal, and those of 1 stay 1.
std::vector<VendorSample> AtRealSizes(const Host& host, const VendorOp& op,
                                      const VendorSample& sample,
                                      const Effort& effort,
                                      std::mt19937_64& random);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_VENDOR_SAMPLES_H_
