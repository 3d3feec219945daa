// Making a graph on which a check fails as small as it can be.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_SHRINKING_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_SHRINKING_H_

#include "absl/functional/function_ref.h"
#include "suites/graph/problem.h"

namespace mortise::conformance {

// Runs the check, unless the problem has no nodes. If it fails, this takes away
// nodes, outputs and donations for as long as it still fails. It then fails the
// case with the last of those failures, and lists its graph.
void CheckAndShrink(const Problem& problem,
                    absl::FunctionRef<void(const Problem&)> check);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_SHRINKING_H_
