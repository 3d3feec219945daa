// The map from TensorFlow's ops to Mortise's.

#ifndef MORTISE_FRONTENDS_TENSORFLOW_DEVICE_RULES_H_
#define MORTISE_FRONTENDS_TENSORFLOW_DEVICE_RULES_H_

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "device/call.h"

namespace mortise::tensorflow {

struct Rule {
  // The dtypes that T may be. Floats and integers are of every width.
  enum Types { kFloats, kIntegers, kNumbers, kAny };

  std::string_view op;
  // A letter for each input, and a '*' after one that is repeated:
  //   T  a value of the rule's dtype, which is the same for all;
  //   i  an int32 or int64 value;
  //   b  a bool value;
  //   f  a float32 value;
  //   x  a value of any dtype;
  //   w  the words of a random op's key or counter;
  //   v  a variable, whose dtype counts as T;
  //   ?  a value or a variable.
  std::string_view inputs;
  Types types;
  // Gives the outputs. It gives false instead for a use that means something
  // else than our ops would, or that only TensorFlow would refuse; the op then
  // falls back. What both refuse may be left to the host.
  std::function<bool(Call&)> run;
  // Whether it applies even if its inputs are sizes, since it is no arithmetic
  // on them.
  bool applies_to_sizes = false;

  bool Accepts(std::span<const Content> contents) const;
};

inline constexpr bool kEvenOnSizes = true;

using Rules = std::vector<Rule>;

// For an op that is ours of that name, with the same inputs and no attributes.
std::function<bool(Call&)> Directly(const char* op);

// For an op whose output is a formula of its inputs. A 16-bit float is computed
// in float32, and rounded once.
std::function<bool(Call&)> By(Tensor (*formula)(Call&));
// The same, for an op that does not broadcast.
std::function<bool(Call&)> OnOneShape(Tensor (*formula)(Call&));

// Whether a gather or a scatter is to refuse an index that is out of range.
bool RefusesBadIndices(Call& call);

Rules ElementwiseRules();
Rules ActivationRules();
Rules ReductionRules();
Rules LayerRules();
Rules EinsumRules();
Rules BatchNormRules();
Rules WindowRules();
Rules ImageRules();
Rules ShapeRules();
Rules SlicingRules();
Rules StridedRules();
Rules ScatterRules();
Rules RandomRules();
Rules VariableRules();

// All of the above, by op.
const std::map<std::string_view, Rule>& AllRules();

}  // namespace mortise::tensorflow

#endif  // MORTISE_FRONTENDS_TENSORFLOW_DEVICE_RULES_H_
