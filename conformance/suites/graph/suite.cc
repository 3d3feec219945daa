#include "suites/graph/suite.h"

#include "suites/graph/shrinking.h"

namespace mortise::conformance {

void AddGraphCase(std::vector<Case>& cases, std::string_view name, Rule rule,
                  std::string sentence, std::function<void(GraphBench&)> run) {
  cases.push_back({Cat("graph/", name), rule, std::move(sentence),
                   [run = std::move(run)](Trial& trial) {
                     GraphBench bench(trial);
                     run(bench);
                   }});
}

void CheckMarkedParts(GraphBench& bench, const Demand& demand,
                      absl::FunctionRef<void(const Problem&)> check) {
  bench.ForEachDraft(demand, [&](const Draft& draft) {
    CheckAndShrink(Cut(draft.whole, draft.marks), check);
  });
}

std::vector<Case> GraphCases() {
  std::vector<Case> cases;
  AddSelectCases(cases);
  AddValueCases(cases);
  AddRefusalCase(cases);
  AddLifetimeCases(cases);
  AddSavingCases(cases);
  AddFunctionCase(cases);
  return cases;
}

}  // namespace mortise::conformance
