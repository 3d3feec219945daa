// Turns the nodes of a graph into the steps of a schedule.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_LOWERING_H_
#define MORTISE_PLUGINS_CPU_GRAPH_LOWERING_H_

#include "graph/products.h"
#include "graph/schedule.h"
#include "mortise/sdk/graph.h"

namespace mortise::cpu::graph {

// It goes through the nodes once, in order, and gives each value a view.
class Lowering {
 public:
  // Every node has a kernel, or is a Reshape or a Bitcast.
  static void Lower(const Graph& graph, Schedule& schedule);

 private:
  using Node = Graph::Node;

  struct Value {
    View view{};
    // If the value is a Cast or a Dequantize of something narrower, that. The
    // chain that widens it is pruned if every reader can do without.
    std::unique_ptr<Stored> stored{};
    int64_t uses = 0;  // As a node's input, or as an output.
    // No other value has the same region, but those that were used up in
    // making this one.
    bool unshared = true;
    std::optional<size_t> output{};  // Its position among the graph's.
    Order
        wanted{};  // The order that spares its reader a copy, if one is known.
  };

  Lowering(const Graph& graph, Schedule& schedule);

  // lowering.cc
  void AddNode(const Node& node);
  void BindOutput(Value& value);
  std::vector<View> InputsOf(const Node& node) const;
  const TensorType& OutputOf(const Node& node) const {
    return graph_.values[node.outputs[0]].type;
  }
  Value& Input(const Node& node, size_t i) { return values_[node.inputs[i]]; }
  Value& Result(const Node& node) { return values_[node.outputs[0]]; }
  Order WantedOf(const Node& node);
  // The value of a constant of which all elements are the same one.
  std::optional<double> ScalarOf(const View& view) const;
  // A scalar, in the dtype that it is converted to.
  View Literal(double value, DType dtype);

  // Each of the rest gives false, and adds nothing, for a node that it does not
  // take. No operand is empty, except in a Concat.

  // rearrangements.cc
  bool AddView(const Node& node);
  bool AddBitcast(const Node& node);
  bool AddStoredGather(const Node& node);

  // arithmetic.cc
  bool AddElementwise(const Node& node);
  bool AddMap(const Node& node, const MapOp& op, std::vector<View> inputs);
  bool Absorb(const Node& node, std::string_view op,
              const std::vector<View>& inputs);
  void AddBatchNorm(const Node& node);
  bool AddMatMul(const Node& node);
  bool AddConv2D(const Node& node);
  View Widen(const Stored& stored, DType dtype);

  const Graph& graph_;
  Schedule& schedule_;
  std::vector<Value> values_;
};

}  // namespace mortise::cpu::graph

#endif  // MORTISE_PLUGINS_CPU_GRAPH_LOWERING_H_
