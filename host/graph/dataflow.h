// The host's one form of graph: a function on one device, at given shapes.
//
// Traced functions, torch.compile and the ONNX Runtime provider all arrive as a
// Program. The Rewriter makes a Dataflow of that, the passes of passes.h
// improve it, and a Schedule runs it. A device is shown parts of it as a
// mortise::Graph.

#ifndef MORTISE_HOST_GRAPH_DATAFLOW_H_
#define MORTISE_HOST_GRAPH_DATAFLOW_H_

#include <span>
#include <vector>

#include "graph/constants.h"
#include "mortise/sdk/graph.h"
#include "ops/definitions.h"

namespace mortise::host {

// Indices of values, or of nodes.
using Ids = absl::InlinedVector<size_t, 2>;
inline constexpr size_t kNoId = SIZE_MAX;

struct Dataflow {
  struct Value {
    TensorType type;
    // Whether the type is final. It is not if the data decides a dimension of
    // this value, or of one that went into it.
    bool is_settled = true;
    size_t producer = kNoId;  // An input or a constant has none.
    SharedConstant constant{};
  };
  struct Node {
    const OpDefinition* definition;
    Op op;  // It is canonical, unless the node is opaque.
    Ids inputs{};
    Ids outputs{};
    // The op that the program asked for, if this node is a part of it.
    const OpDefinition* origin = nullptr;
    // The passes leave an opaque node alone, and it runs as an eager op would.
    // Its types are not settled, or its expansion cannot be traced.
    bool is_opaque = false;
  };

  const TensorType& type(size_t value) const { return values[value].type; }
  // The value must be settled.
  uint64_t size(size_t value) const { return *ByteSize(type(value)); }
  std::vector<TensorType> TypesOf(const Ids& ids) const;
  Signature SignatureOf(const Node& node) const;

  // Whether the node must run even if nothing uses its results, because it may
  // refuse its data.
  bool MustRun(const Node& node) const;
  // For each value, how often a node takes it or the graph gives it.
  std::vector<size_t> CountUses() const;

  // Drops the nodes and constants that nothing needs.
  void DropDead();

  // The first values are the inputs. A value that nothing names any more keeps
  // its place, so that ids never change.
  std::vector<Value> values;
  size_t input_count = 0;
  std::vector<Node> nodes;  // Each is after those that compute its inputs.
  std::vector<size_t> outputs;
};

// Some nodes of a Dataflow, as a device sees them.
struct Excerpt {
  Graph graph;
  std::vector<size_t> ids;  // In the Dataflow, of each value of `graph`.
};

// Makes excerpts of one Dataflow, each in time that is linear in its own size.
class Excerpter {
 public:
  explicit Excerpter(const Dataflow& flow)
      : flow_(flow), local_(flow.values.size(), kNoId) {}

  // None of `nodes` is opaque. A value that they compute is an output if
  // `is_wanted` holds for it.
  Excerpt Of(std::span<const size_t> nodes, const std::vector<bool>& is_wanted);

 private:
  const Dataflow& flow_;
  std::vector<size_t> local_;  // Each value's index in the excerpt at hand.
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_DATAFLOW_H_
