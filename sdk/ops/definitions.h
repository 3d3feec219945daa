// The ops, each defined once. mortise/op.h and mortise/composite.h give their
// meanings.

#ifndef MORTISE_SDK_OPS_DEFINITIONS_H_
#define MORTISE_SDK_OPS_DEFINITIONS_H_

#include <span>
#include <string_view>
#include <vector>

#include "mortise/sdk/device.h"
#include "mortise/sdk/op.h"

namespace mortise {

struct AttributeDefinition {
  Attribute standard;  // The name, the type and the default.
  // Whether the default is the shape rule's to fill in.
  bool default_depends_on_inputs = false;
  std::vector<std::string_view> choices{};  // For text.
  bool is_boolean = false;
};

// A count of inputs or outputs: one for each component of the device.
inline constexpr int kPerComponent = -1;

struct OpDefinition {
  std::string_view name;
  int input_count;
  int output_count;
  std::vector<AttributeDefinition> attributes;
  // Checks the inputs, puts attributes in their one form, and sets the outputs.
  // Null for an op that only composite devices run.
  absl::Status (*shape_rule)(Signature& signature);
};

// INVALID_ARGUMENT if there is none.
absl::StatusOr<const OpDefinition*> FindOp(std::string_view name);

// The op with its attributes checked, in order, and with defaults filled in.
absl::StatusOr<Op> CompleteAttributes(const OpDefinition& definition,
                                      const Op& op);

}  // namespace mortise

#endif  // MORTISE_SDK_OPS_DEFINITIONS_H_
