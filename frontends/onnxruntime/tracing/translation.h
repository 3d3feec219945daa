// What the provider needs to know of an ONNX op. translations/ has the table.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_TRANSLATION_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_TRANSLATION_H_

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tracing/call.h"

namespace mortise::onnx {

// Puts one input of a node into the form that our op takes, as a convolution's
// filter goes from OIHW to HWIO. For a constant this runs once, when the
// session is made, and the original is not kept. So it may use the call's node
// and ops, but none of the call's inputs.
struct Rearrangement {
  size_t input;  // It is passed over if the node leaves that input out.
  std::function<Value(Call& call, const Value& input)> apply;
};

struct Translation {
  std::string_view op;

  // Gives the outputs in order, each of its Operand's dtype. It may give more
  // than the node has, and no value for one that the node leaves out.
  std::function<Values(Call& call)> translate;

  // Says why the node must stay with ONNX Runtime, in a phrase for the user
  // such as "it has three spatial dimensions"; or gives an empty string to
  // claim it. A claim cannot be taken back: what `translate` then cannot do
  // fails the run. With no function, every node of the op is claimed.
  std::function<std::string(const Node& node)> decline{};

  // `translate` gets the results of these in place of the inputs.
  std::vector<Rearrangement> rearrangements{};

  // Unless this is set, the provider declines a node that has an input or an
  // output with no NativeDType, and does not ask `decline`. It always declines
  // one with no CarryingDType.
  bool takes_carried_types = false;

  std::string_view domain{};  // Empty for ONNX's own ops.
};

// Null if there is none. If, Loop and Scan are not in the table, since the
// provider runs their bodies itself. Thread-safe.
const Translation* FindTranslation(std::string_view domain,
                                   std::string_view op);

// Changes nodes that are better translated in the light of their neighbours,
// such as the last of a spelt-out LogSoftmax. It adds and removes none.
void RecogniseOps(Graph& graph);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_TRANSLATION_H_
