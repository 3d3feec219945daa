// One of a vendor's own ops, as the suite reads it from the plugin's table.

#ifndef MORTISE_CONFORMANCE_SUITES_DEVICE_VENDOR_OP_H_
#define MORTISE_CONFORMANCE_SUITES_DEVICE_VENDOR_OP_H_

#include <string>
#include <vector>

#include "mortise/host/host.h"
#include "mortise/sdk/device.h"

namespace mortise::conformance {

// One use of a vendor's op. See mortise_op_sample.
struct VendorSample {
  struct Input {
    TensorType type;
    double least = 0;
    double greatest = 0;
  };

  Op op;  // With every attribute, in the order of the definition.
  std::vector<Input> inputs{};
  // The vendor gave it just so. Any other is the suite's own guess.
  bool declared = false;
};

struct VendorOp {
  // Runs the op's shape rule through a host that has the plugin.
  absl::StatusOr<Signature> Infer(const Host& host,
                                  const VendorSample& sample) const;

  Op standard;  // The full name, and each attribute with its default.
  size_t input_count;
  size_t output_count;
  bool has_expansion;
  std::vector<VendorSample> samples{};
};

// Gives the ops that a library defines. It loads the library into this process,
// as a host does for ops even if it isolates the plugin. A host must have taken
// the library before, so that its tables are known to be well formed.
std::vector<VendorOp> ReadVendorOps(const std::string& library);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_DEVICE_VENDOR_OP_H_
