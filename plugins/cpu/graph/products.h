// MatMul and Conv2D on views.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_PRODUCTS_H_
#define MORTISE_PLUGINS_CPU_GRAPH_PRODUCTS_H_

#include "graph/schedule.h"

namespace mortise::cpu::graph {

// A factor as it is stored, before a Cast or a Dequantize widens it. A product
// widens it a block at a time, so that it is never in memory as float32.
struct Stored {
  View elements;
  // For Dequantize: its scale and its zero point, in the shape of `elements`.
  std::vector<View> quantization{};
};

// Whether a product can read such a second factor, or a convolution such a
// filter.
bool SuitsProduct(const Stored& b);

// Adds a step for the float32 product of a and b, with their batches broadcast.
// The result is in `order` if a product can write it so. No operand is empty.
View AddProduct(Schedule& schedule, View a, Stored b, const Shape& shape,
                const Order& order);

// Adds a step for a float32 Conv2D whose data_format is NHWC. No operand is
// empty.
View AddConvolution(Schedule& schedule, const Op& op, const View& x,
                    const Stored& filter, const Shape& shape);

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_PRODUCTS_H_
