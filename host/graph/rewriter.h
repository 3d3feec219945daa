// Builds a Dataflow from a Program, and replaces nodes of one. Every node that
// it adds is simplified first, and merged with an equal one if there is any.

#ifndef MORTISE_HOST_GRAPH_REWRITER_H_
#define MORTISE_HOST_GRAPH_REWRITER_H_

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/dataflow.h"
#include "runtime/function.h"

namespace mortise::host {

// What takes the place of a node: a program that gives the node's outputs.
struct Replacement {
  Ids inputs;
  Program program;
};
using Replacements = std::map<size_t, Replacement>;  // By the node's index.

// The graph's inputs are the program's and then its variables' values, which
// have these types. Its outputs are the program's and then its assignments.
absl::StatusOr<Dataflow> Build(const Context& context, Hardware& place,
                               const Program& program,
                               const std::vector<TensorType>& inputs);

// Also drops what has become dead.
absl::Status Rewrite(const Context& context, Hardware& place,
                     const Replacements& replacements, Dataflow& flow);

// Records what `expansion` runs for a signature. It gives nothing if that
// fails, as when the expansion reads a tensor, or if the outputs have other
// types.
std::optional<Program> TraceExpansion(const Context& context, Hardware& place,
                                      const Expansion& expansion,
                                      const Signature& signature);

}  // namespace mortise::host

#endif  // MORTISE_HOST_GRAPH_REWRITER_H_
