// The ops, each defined once. The runtime, the gradient tape, the conformance
// suite and docs/ops.md all come from these definitions.
//
// An op is "complete" once its attributes have been checked, put in the order
// of the definition, and given their defaults. The shape rule then puts them in
// their "canonical form": for example, it turns a negative axis into a positive
// one. Devices see only that form.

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
struct Sizes;

// One attribute that an op takes.
struct AttributeDefinition {
  // What happens if the attribute is not given.
  enum Default {
    kStandard,  // It has the value of `standard`.
    kRequired,  // The op is refused.
    // The shape rule works it out. An op may have only one such attribute,
    // which the runtime's PlanKey relies on.
    kFromInputs
  };
  Attribute standard;  // The name, the type and perhaps the default.
  Default absent = kStandard;
  std::vector<std::string> choices{};  // For text.
  bool is_boolean = false;
};

// Special values of input_count and output_count. The first means one for each
// component of a composite device.
inline constexpr int kPerComponent = -1;
inline constexpr int kOneOrMore = -2;

// Who computes an op on hardware.
enum class Runner {
  // The device; or if it has no kernel, `expand`. An op that has no expansion
  // is a "primitive", and then runs on the fallback device.
  kKernel,
  kView,       // Nobody: the output shares the input's memory.
  kHost,       // `expand`.
  kCollective  // `expand`, as on one replica. Without it, only composites do.
};

// Which data an op's kernel may refuse. A graph drops an op whose results
// nothing uses only if it can refuse none.
enum class Checks {
  kNothing,
  kIntegers,  // Only if T is an integer.
  kAnyDType,
  kUnknown  // A vendor's op. A graph neither folds it nor merges two uses.
};

// How far a kernel's floats may be from the true values.
enum class Accuracy {
  kExact,        // Moved, chosen, or rounded once.
  kRounded,      // A few steps of rounding, for each element.
  kSeries,       // A long series or a chain of functions, for each element.
  kCancelling,   // The same, but the error is in proportion to the input too.
  kSummed,       // Terms are added in any order.
  kDistribution  // Any values, if they repeat and are rightly distributed.
};

// Computes an op by running simpler ops. The attributes in `signature` are in
// canonical form.
using Expansion =
    std::function<std::vector<Tensor>(OpChain& ops, const Signature& signature,
                                      const std::vector<Tensor>& inputs)>;

// All that the host knows about one op.
struct OpDefinition {
  std::string name;
  std::string_view operands{};  // For people: "a, b".
  int input_count = 1;
  int output_count = 1;
  // The dtypes that the op takes, for which `meaning` writes T. T is the dtype
  // of the first input, unless `meaning` says otherwise.
  std::vector<DType> dtypes{};
  std::vector<AttributeDefinition> attributes{};
  std::string_view meaning{};  // Markdown.
  Runner runner = Runner::kKernel;
  Accuracy accuracy = Accuracy::kExact;
  // The expansion and the gradient only move elements around one product, so
  // they round a 16-bit float no more often than a kernel does.
  bool is_one_product = false;
  // Checks the inputs, puts the attributes in canonical form, and sets the
  // types of the outputs.
  std::function<void(Inference&)> shape_rule{};
  Expansion expand{};
  // Gives what one output adds to the gradient of one float input. A null
  // tensor means that it adds nothing.
  std::function<Tensor(Backward&)> gradient{};
  // Small uses, which reach every attribute and edge.
  std::function<std::vector<Sample>()> samples{};
  // Uses with the shapes of real models.
  std::function<std::vector<Sample>()> model_samples{};
  // Gives a use of any size, from `size_count` positive numbers. The work grows
  // with their product.
  std::function<Sample(const Sizes&)> sized{};
  int size_count = 0;
  // Only OpGroups and a vendor's op set this.
  Checks checks = Checks::kNothing;
  // The complete op for a use that gives no attribute, which saves completing
  // it each time. Only OpGroups sets this.
  std::optional<Op> by_default{};
};

// The ops of one section of docs/ops.md.
struct OpGroup {
  std::string_view title;
  std::string_view preface;  // Markdown.
  std::vector<OpDefinition> ops;
};

// Gives all the host's own ops. They last as long as the process.
const std::vector<const OpGroup*>& OpGroups();

// Null if the host has no such op of its own.
const OpDefinition* FindOp(std::string_view name);

// Gives the complete op, or INVALID_ARGUMENT for an attribute that is unknown,
// repeated, missing or of the wrong type.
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

inline bool IsShortFloat(DType dtype) {
  return IsFloat(dtype) && dtype.bits == 16;
}

// Whether a device that is to run every op by itself needs this one's kernel.
inline bool IsPrimitive(const OpDefinition& definition) {
  return definition.runner == Runner::kKernel && !definition.expand;
}

std::vector<TensorType> TypesOf(const std::vector<Tensor>& tensors);
// Whether every dimension of the shape is known.
bool IsKnown(const Shape& shape);
// Refuses what ByteSize refuses, except that dimensions may be unknown.
absl::Status CheckType(TensorType type);
// Whether the two could turn out to be one type, once their unknown dimensions
// are known.
bool MayBeEqual(const TensorType& a, const TensorType& b);

}  // namespace mortise

#endif  // MORTISE_HOST_OPS_DEFINITIONS_H_
