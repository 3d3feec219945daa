// The steps that call one of the plugin's ordinary kernels.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_CALLS_H_
#define MORTISE_PLUGINS_CPU_GRAPH_CALLS_H_

#include "graph/schedule.h"

namespace mortise::cpu::graph {

// Adds a step that runs the op's kernel, which must exist. Inputs that are not
// dense are copied first. Gives the outputs, which are dense.
std::vector<View> Call(Schedule& schedule, const Op& op,
                       std::vector<View> inputs,
                       const std::vector<TensorType>& outputs);

// Adds a step for Attention that reads q, k and v where they lie. The output is
// in `order` if its rows are dense that way. No operand is empty.
View Attend(Schedule& schedule, const Op& op, std::vector<View> inputs,
            const TensorType& output, const Order& order);

// Adds a step that joins the parts along an axis, in the order that the largest
// has in memory. The output is not empty.
View Concatenate(Schedule& schedule, const std::vector<View>& parts,
                 size_t axis, const TensorType& output);

// Adds a step that copies the view to a new region, which it fills in `order`.
View Copy(Schedule& schedule, const View& view, const Order& order);

// The view if it is dense in `order`, and otherwise a copy that is. A copy that
// was made before serves again.
View MakeDense(Schedule& schedule, const View& view, const Order& order);
View MakeDense(Schedule& schedule, const View& view);

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_CALLS_H_
