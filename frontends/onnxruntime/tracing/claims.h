// Which nodes the provider takes, and in what groups.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CLAIMS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CLAIMS_H_

#include <string>
#include <vector>

#include "tracing/node.h"

namespace mortise::onnx {

// It is also the domain of the nodes that the provider has already fused.
inline constexpr char kProviderName[] = "MortiseExecutionProvider";

// Says why the node must stay with ONNX Runtime, or gives an empty string.
std::string WhyDeclined(const Node& node);

// Puts the claimed nodes into few groups, such that no path leaves a group and
// comes back to it. The nodes are in the order of a Graph, and each group lists
// their numbers. The time is linear in the number of operands.
std::vector<std::vector<size_t>> Partition(const std::vector<Node>& nodes,
                                           const std::vector<bool>& claimed);

// The share of the bytes of a group's constants that it keeps only in another
// form, by a Rearrangement. It is from 0 to 1.
double ShareRearranged(const std::vector<Node>& nodes,
                       const std::vector<size_t>& group);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRACING_CLAIMS_H_
