// The ops that a compiler marks when they stand alone. Random graphs favour
// them, so that a compiler of a few ops still gets long runs of its own nodes.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_REPERTOIRE_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_REPERTOIRE_H_

#include <string_view>
#include <vector>

#include "mortise/sdk/graph.h"
#include "ops/definitions.h"

namespace mortise::conformance {

class Repertoire {
 public:
  struct Use {
    const OpDefinition* definition;
    DType dtype;
  };

  // Shows the compiler one graph, with a node for each op in each dtype.
  explicit Repertoire(Compiler& compiler);

  bool Has(std::string_view op, DType dtype) const;

  // These are in the order of the definitions. They leave out the ops whose
  // shapes depend on data, and those whose values may differ between devices.
  const std::vector<Use>& all() const { return all_; }
  const std::vector<Use>& marked() const { return marked_; }
  // Gives the graph that the compiler was shown.
  const Graph& lone_nodes() const { return lone_nodes_; }

 private:
  Graph lone_nodes_;
  std::vector<Use> all_;
  std::vector<Use> marked_;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_REPERTOIRE_H_
