// How far the outputs of one node can move when its inputs are a little off.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_PROPAGATION_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_PROPAGATION_H_

#include <string_view>
#include <vector>

#include "suites/device/oracle.h"
#include "suites/graph/errors.h"

namespace mortise::conformance {

// Whether Propagate knows what the op makes of an error in that input. If not,
// such an error leaves the outputs open.
bool CarriesErrors(std::string_view op, size_t input);

// Gives the errors of each output that come from those of the inputs, without
// the op's own. `outputs` are the reference's for the example.
std::vector<Errors> Propagate(Oracle& oracle, const Example& example,
                              std::vector<Errors> errors,
                              const std::vector<Array>& outputs);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_PROPAGATION_H_
