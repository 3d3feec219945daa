// How far the results of a whole graph may be from the reference's.
//
// Each element of each value gets a bound. It is the error that the node's
// inputs may bring with them, and the node's own tolerance on top. So it grows
// where terms cancel, and a step such as Less or Floor may go either way just
// where its input is within its bound of the edge.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_BOUNDS_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_BOUNDS_H_

#include <string_view>
#include <vector>

#include "suites/graph/errors.h"
#include "suites/graph/problem.h"

namespace mortise::conformance {

// Whether a right device may give other floats than the reference does, even
// for the same inputs.
bool MayRound(const OpDefinition& definition);

// Gives the bounds of every value. `factor_bits` is the declared precision.
std::vector<Errors> BoundValues(Oracle& oracle, const Graph& graph,
                                const Round& round, int factor_bits);

// Fails at the first element of the graph's outputs that is out of its bound.
void ExpectResults(const Graph& graph, const Round& round,
                   const std::vector<Errors>& bounds, std::vector<Array> actual,
                   std::string_view step);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_BOUNDS_H_
