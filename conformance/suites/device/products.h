// The ops that multiply matrices, in one form or another. They are the ones
// whose work outgrows their operands, and that a lower precision applies to.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_PRODUCTS_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_PRODUCTS_H_

#include <optional>

#include "mortise/sdk/device.h"

namespace mortise::conformance {

// Gives nothing for an op that is no such product.
std::optional<double> MultiplyAdds(const Signature& signature);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_PRODUCTS_H_
