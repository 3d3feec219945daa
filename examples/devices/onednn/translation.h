#ifndef MORTISE_EXAMPLES_DEVICES_ONEDNN_TRANSLATION_H_
#define MORTISE_EXAMPLES_DEVICES_ONEDNN_TRANSLATION_H_

#include <map>
#include <set>
#include <vector>

#include "bytes.h"
#include "mortise/sdk/graph.h"
#include "oneapi/dnnl/dnnl_graph.hpp"

namespace onednn {

using LogicalTensor = dnnl::graph::logical_tensor;

// Turns a graph's nodes into oneDNN's ops. A value's index is its tensor's id,
// and the tensors that are made on the way have the ids after those. The graph
// must outlive it.
class Translation {
 public:
  explicit Translation(const Graph& graph);

  // Gives false, and adds nothing, if oneDNN cannot give the node's values.
  bool Add(const Graph::Node& node);

  // Has oneDNN group the ops so far. Each partition is after those that it
  // reads.
  std::vector<dnnl::graph::partition> Partition();

  uint64_t tensor_count() const { return types_.size(); }
  // The float32 scalars that the ops read, by id.
  const std::map<uint64_t, float>& numbers() const { return numbers_; }

 private:
  using Id = uint64_t;
  using Ids = std::vector<Id>;
  using Kind = dnnl::graph::op::kind;

  bool AddElementwise(const Op& op, const Ids& x, Id y);
  void LimitBroadcasts(const Ids& x, Id y);
  bool AddLayer(const Op& op, const Ids& x, Id y);
  bool AddWindow(const Op& op, const Ids& x, Id y);
  bool AddShaping(const Op& op, const Ids& x, Id y);
  bool AddAttention(const Op& op, const Ids& x, Id y);

  // Adds an op, and gives it so that its attributes can be set.
  dnnl::graph::op& Emit(Kind kind, const Ids& inputs, Id output);
  // Adds an op whose output is like its first input, and gives that output.
  Id Apply(Kind kind, const Ids& inputs);
  Id NewTensor(Shape shape);
  Id Number(float value);
  LogicalTensor Describe(Id id) const;
  int64_t RankOf(Id id) const { return std::ssize(types_[id].shape); }

  const Graph& graph_;
  std::vector<TensorType> types_;  // By id.
  std::vector<bool> used_;         // Of each value: by a node, or as an output.
  std::set<Id> stored_;            // The tensors that no fusion may leave out.
  // For a product's result, and what element-wise ops make of that: the axis of
  // its columns or channels, counted from the end.
  std::map<Id, int64_t> channel_axes_;
  std::map<Id, float> numbers_;
  std::vector<dnnl::graph::op> ops_;
};

}  // namespace onednn

#endif  // MORTISE_EXAMPLES_DEVICES_ONEDNN_TRANSLATION_H_
