// Element-wise ops and reductions on views, as instructions of chains.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_MAPS_H_
#define MORTISE_PLUGINS_CPU_GRAPH_MAPS_H_

#include "graph/schedule.h"

namespace mortise::cpu::graph {

// A vector loop, and the dtype of its result.
struct Mapping {
  std::string_view name;  // It lasts as long as the plugin.
  MapLoop loop;
  DType result;
  int64_t cost = 1;
};

// Applies a loop to inputs of the dtypes that it takes, which are broadcast to
// `shape`. That is not empty. The result lies in the order that saves the most
// copies, where `row_major` says that it would be copied unless it is in that.
View Map(Schedule& schedule, const Mapping& mapping, std::vector<View> inputs,
         const Shape& shape, bool row_major = false);

// Applies an op without attributes to inputs of a dtype that it computes in.
View MapNamed(Schedule& schedule, std::string_view name,
              const std::vector<View>& inputs, const Shape& shape);

// Gives x in another dtype, or x itself. It is not empty.
View Cast(Schedule& schedule, const View& x, DType dtype);

// Adds a Sum, Mean, Max or Min to a chain, if x is dense float32 and the op's
// axes are the innermost in memory, or for a Sum or Mean the outermost.
// Otherwise it gives nothing.
std::optional<View> FoldInChain(Schedule& schedule, const Op& op, const View& x,
                                const TensorType& output);

// The order in which a reduction leaves its output, if it goes through x in
// `order`.
Order OrderAfterReduction(const Op& op, const Order& order);

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_MAPS_H_
