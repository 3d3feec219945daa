// Running an ordinary kernel on a tensor in the order in which it lies, by
// permuting the op instead of the tensor.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_LAYOUTS_H_
#define MORTISE_PLUGINS_CPU_GRAPH_LAYOUTS_H_

#include "graph/schedule.h"

namespace mortise::cpu::graph {

// The order of an NCHW image whose channels are last in memory.
Order ChannelsLastOrder();

// The same op on images whose data_format is NHWC.
Op WithChannelsLast(Op op);

// As Call, but a convolution, pool or Resize of NCHW images may run as NHWC,
// and a Pad or a reduction goes through its input as that lies. No operand is
// empty.
std::vector<View> CallAsLaidOut(Schedule& schedule, Op op,
                                std::vector<View> inputs,
                                std::vector<TensorType> outputs);

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_LAYOUTS_H_
