// A graph together with the data that it is to be run on.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_PROBLEM_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_PROBLEM_H_

#include <string>
#include <vector>

#include "mortise/sdk/graph.h"
#include "suites/device/oracle.h"

namespace mortise::conformance {

using ValueId = uint64_t;  // An index into a graph's values.

// An array for each value of a graph. Those of computed values are the
// reference's results.
using Round = std::vector<Array>;

struct Problem {
  Graph graph;  // Its constants are in no device's memory yet.
  std::vector<Round> rounds{};
  // Whether operands start at a multiple of their element size and no more.
  bool unaligned = false;
};

// Gives the node's signature and inputs.
Example ExampleOf(const Graph& graph, const Graph::Node& node,
                  const Round& round);

// Sets the computed values from the others. It fails if a node refuses its
// data.
absl::Status Compute(Oracle& oracle, const Graph& graph, Round& round);

// What Cut does with a value that only nodes outside the part use.
enum class LooseEnds { kBecomeOutputs, kAreDropped };

// Gives the part of a problem that has the nodes to `keep`, in a form that may
// be compiled. A value that another node computed becomes an input. An output
// of a view gives way to the view's input, and whatever no output needs is left
// out. So the part may have no nodes at all.
Problem Cut(const Problem& whole, const std::vector<bool>& keep,
            LooseEnds loose_ends = LooseEnds::kBecomeOutputs);

// Gives a heading, and a line for each value or node and for the outputs.
std::string Describe(const Problem& problem);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_PROBLEM_H_
