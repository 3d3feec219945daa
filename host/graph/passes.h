// The passes over a Dataflow, in the order in which they run. Each takes time
// in proportion to the number of nodes.

#ifndef MORTISE_HOST_GRAPH_PASSES_H_
#define MORTISE_HOST_GRAPH_PASSES_H_

#include <unordered_map>
#include <vector>

#include "graph/dataflow.h"

namespace mortise::host {

// Asks a device which ops it wants, and remembers the answers.
class Claims {
 public:
  Claims(const Context& context, Hardware& place)
      : context_(context), place_(place) {}

  // Whether the device has a kernel for this use of an op, or its compiler
  // marks it in a graph of one node.
  absl::StatusOr<bool> Has(const OpDefinition& definition,
                           const Signature& signature);

  // Says for each node whether the compiler wants it. If that fails, the
  // failure is counted, and it wants none from then on.
  absl::StatusOr<std::vector<bool>> Select(const Graph& graph);

 private:
  const Context& context_;
  Hardware& place_;
  bool has_failed_ = false;
  std::unordered_map<Digest, bool, Digest::Hash> answers_;
};

// Computes, on the device, each node that takes only constants and gives at
// most `most_bytes`. It leaves a node whose large result would outgrow its
// inputs, such as the Cast that widens a weight. folding.cc
absl::Status Fold(const Context& context, Hardware& place, uint64_t most_bytes,
                  Dataflow& flow);

// Replaces the nodes that spell out one of the host's named ops by that op, if
// the device claims it. fusing.cc
absl::Status Fuse(const Context& context, Hardware& place, Claims& claims,
                  Dataflow& flow);

// Widens or expands the nodes that the device neither marks nor has a kernel
// for. Gives for each node that results whether it is marked. selection.cc
absl::StatusOr<std::vector<bool>> SelectAndExpand(const Context& context,
                                                  Hardware& place,
                                                  Claims& claims,
                                                  Dataflow& flow);

// Nodes that run op by op, and then marked ones that are compiled together.
struct Stage {
  std::vector<size_t> singles;
  std::vector<size_t> group;
};

// Puts the nodes in as few stages as can run one after another. partition.cc
std::vector<Stage> Partition(const Dataflow& flow,
                             const std::vector<bool>& marks);

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_PASSES_H_
