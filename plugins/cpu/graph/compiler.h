// mortise.graph/1 for a cpu device.
//
// A graph is compiled in three passes, each of which takes time in proportion
// to its nodes. lowering.h gives each value a view, and makes a step of each
// node that computes something or adds the node to a step that exists.
// epilogues.h then moves chains of element-wise ops into the products that feed
// them, and placement.h plans the memory.
//
// Constants are read where they lie, so kernels have nothing to share or save.

#ifndef MORTISE_PLUGINS_CPU_GRAPH_COMPILER_H_
#define MORTISE_PLUGINS_CPU_GRAPH_COMPILER_H_

#include <optional>

#include "mortise/sdk/config.h"
#include "mortise/sdk/graph.h"
#include "run.h"

namespace mortise::cpu {

class GraphCompiler final : public Compiler {
 public:
  // The references outlive it and its kernels. If there is a `log`, it gets the
  // steps of each graph, and their times.
  GraphCompiler(const Loops& loops, Allocator& allocator, Workers& workers,
                std::optional<Services> log)
      : loops_(loops), allocator_(allocator), workers_(workers), log_(log) {}

  absl::StatusOr<std::vector<bool>> Select(const Context& context,
                                           const Graph& graph) override;
  absl::StatusOr<Compiled> Compile(const Context& context,
                                   const Graph& graph) override;

 private:
  absl::Status CheckNode(const Graph& graph, const Graph::Node& node) const;

  const Loops& loops_;
  Allocator& allocator_;
  Workers& workers_;
  std::optional<Services> log_;
};

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_GRAPH_COMPILER_H_
