// The ops, each defined once. The runtime, the gradient tape, the conformance
// suite and docs/ops.md all come from these definitions.

#ifndef MORTISE_HOST_OPS_DEFINITIONS_H_
#define MORTISE_HOST_OPS_DEFINITIONS_H_

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mortise/sdk/device.h"
#include "mortise/sdk/tensor.h"

namespace mortise {

class Inference;
struct Backward;
struct Sample;

struct AttributeDefinition {
  enum Default {
    kStandard,
    kRequired,
    kFromInputs  // The shape rule fills it in.
  };
  Attribute standard;  // The name, the type and perhaps the default.
  Default absent = kStandard;
  std::vector<std::string> choices{};  // For text.
  bool is_boolean = false;
};

// Counts of inputs or outputs.
inline constexpr int kPerComponent = -1;
inline constexpr int kOneOrMore = -2;

// Who computes an op on hardware.
enum class Runner {
  kKernel,     // The device; or if it has no kernel, `expand`, or the fallback.
  kView,       // Nobody: the output shares the input's memory.
  kHost,       // `expand`.
  kCollective  // `expand`, as on one replica. Without it, only composites do.
};

// How far a kernel's floats may be from the true values.
enum class Accuracy {
  kExact,        // Moved, chosen, or rounded once.
  kRounded,      // A few steps of rounding, for each element.
  kSummed,       // Terms are added in any order.
  kDistribution  // Any values, if they repeat and are rightly distributed.
};

// The op has its attributes in their one form.
using Expansion =
    std::function<std::vector<Tensor>(OpChain& ops, const Signature& signature,
                                      const std::vector<Tensor>& inputs)>;

struct OpDefinition {
  std::string name;
  std::string_view operands{};  // For people: "a, b".
  int input_count = 1;
  int output_count = 1;
  // What T may be, in `meaning`. It is the dtype of the first input, unless the
  // meaning says otherwise.
  std::vector<DType> dtypes{};
  std::vector<AttributeDefinition> attributes{};
  std::string_view meaning{};  // Markdown.
  Runner runner = Runner::kKernel;
  Accuracy accuracy = Accuracy::kExact;
  // Checks the inputs, puts attributes in their one form, and sets the outputs.
  std::function<void(Inference&)> shape_rule{};
  Expansion expand{};
  // What one output adds to the gradient of one float input. Null for nothing.
  std::function<Tensor(Backward&)> gradient{};
  std::vector<Sample> (*samples)() = nullptr;
  // The complete op, if it is given no attribute. Only OpGroups sets this.
  std::optional<Op> by_default{};
};

struct OpGroup {
  std::string_view title;
  std::string_view preface;  // Markdown.
  std::vector<OpDefinition> ops;
};

const std::vector<const OpGroup*>& OpGroups();

// Null if the host has no such op of its own.
const OpDefinition* FindOp(std::string_view name);

// The op with its attributes checked, in order, and with defaults filled in.
absl::StatusOr<Op> CompleteAttributes(const OpDefinition& definition,
                                      const Op& op);

// Runs the shape rule on an op that is complete, with the right number of
// inputs. Unknown dimensions in the inputs give unknown ones in the outputs.
absl::StatusOr<Signature> Infer(const OpDefinition& definition, Op op,
                                std::vector<TensorType> inputs);

// Every dtype that some op takes.
const std::vector<DType>& AllDTypes();

inline bool IsFloat(DType dtype) {
  return dtype.code == MORTISE_DTYPE_FLOAT ||
         dtype.code == MORTISE_DTYPE_BFLOAT;
}

std::vector<TensorType> TypesOf(const std::vector<Tensor>& tensors);
bool IsKnown(const Shape& shape);
// As ByteSize, but it allows unknown dimensions.
absl::Status CheckType(TensorType type);
// Whether they could be one type, were all their dimensions known.
bool MayBeEqual(const TensorType& a, const TensorType& b);

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_DEFINITIONS_H_
