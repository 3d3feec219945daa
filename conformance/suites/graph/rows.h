// How errors pass through the ops that work on each row of a tensor: Softmax,
// LogSoftmax, LayerNorm and RmsNorm.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_ROWS_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_ROWS_H_

#include <vector>

#include "ops/samples.h"
#include "suites/graph/errors.h"

namespace mortise::conformance {

// Does for those ops what Propagate does.
std::vector<Errors> ThroughRows(const Example& example,
                                const std::vector<Errors>& errors,
                                const std::vector<Array>& outputs);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_ROWS_H_
