// The parts of the suite for a device's graph compiler.

#ifndef MORTISE_CONFORMANCE_SUITES_GRAPH_SUITE_H_
#define MORTISE_CONFORMANCE_SUITES_GRAPH_SUITE_H_

#include <functional>
#include <string>
#include <vector>

#include "suites/graph/graph_bench.h"

namespace mortise::conformance {

// Adds a case under "graph/" that runs on a bench.
void AddGraphCase(std::vector<Case>& cases, std::string_view name, Rule rule,
                  std::string sentence, std::function<void(GraphBench&)> run);

// Runs the check on the marked part of each graph, and shrinks a failure.
void CheckMarkedParts(GraphBench& bench, const Demand& demand,
                      absl::FunctionRef<void(const Problem&)> check);

void AddSelectCases(std::vector<Case>& cases);
void AddValueCases(std::vector<Case>& cases);
void AddRefusalCase(std::vector<Case>& cases);
void AddLifetimeCases(std::vector<Case>& cases);
void AddSavingCases(std::vector<Case>& cases);
void AddFunctionCase(std::vector<Case>& cases);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_GRAPH_SUITE_H_
