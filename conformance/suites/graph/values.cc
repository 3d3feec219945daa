// What the kernels of random graphs compute.

#include "suites/graph/shrinking.h"
#include "suites/graph/suite.h"

namespace mortise::conformance {
namespace {

void CompileAndLaunch(GraphBench& bench, const Problem& problem) {
  Constants constants(bench.bench(), problem.unaligned);
  const Compiled compiled = bench.Compile(problem, constants);
  for (size_t round = 0; round < problem.rounds.size(); ++round) {
    bench.ExpectLaunch(compiled, problem, constants, round,
                       Cat("launch ", round + 1));
  }
}

void CheckRandomGraphs(GraphBench& bench, const Demand& demand) {
  CheckMarkedParts(bench, demand,
                   [&](const Problem& part) { CompileAndLaunch(bench, part); });
}

// The host may cut a group anywhere: to avoid a cycle, or to fold constants.
void AnyPartCompiles(GraphBench& bench) {
  std::mt19937_64& random = bench.trial().random();
  bench.ForEachDraft({16}, [&](const Draft& draft) {
    for (const uint64_t kept_of_four : {1, 2, 3}) {
      std::vector<bool> keep = draft.marks;
      for (auto&& kept : keep) kept = kept && random() % 4 < kept_of_four;
      CheckAndShrink(Cut(draft.whole, keep), [&](const Problem& part) {
        CompileAndLaunch(bench, part);
      });
    }
  });
}

// A kernel may also do without the memory that it asks for.
void SurvivesWithoutMemory(GraphBench& bench, const Problem& problem) {
  constexpr std::string_view kStep = "a launch with no memory to be had";
  Constants constants(bench.bench(), problem.unaligned);
  const Compiled compiled = bench.Compile(problem, constants);
  Launched launched =
      bench.Launch(compiled, problem, 0, kStep, /*out_of_memory=*/true);
  if (launched.status.ok()) {
    return bench.ExpectRight(problem, 0, std::move(launched.outputs), kStep);
  }
  ExpectRefusal(launched.status, {MORTISE_RESOURCE_EXHAUSTED}, kStep);
  bench.ExpectLaunch(compiled, problem, constants, 0,
                     "a launch once memory is back");
}

void WithEveryInputDonated(GraphBench& bench) {
  bench.ForEachDraft({32}, [&](const Draft& draft) {
    Problem donated = Cut(draft.whole, draft.marks);
    for (const ValueId id : donated.graph.inputs) {
      donated.graph.values[id].kind = Graph::kDonated;
    }
    CheckAndShrink(donated,
                   [&](const Problem& part) { CompileAndLaunch(bench, part); });
  });
}

}  // namespace

void AddValueCases(std::vector<Case>& cases) {
  for (const Family& family : Families()) {
    AddGraphCase(cases, Cat("random/", family.name), Rule::kGraphValues,
                 Cat("Random graphs of ", family.contents,
                     " give the reference's values, and write nothing else."),
                 [&family](GraphBench& bench) {
                   CheckRandomGraphs(bench, {.count = 24,
                                             .full_times = 10,
                                             .families = {&family, 1},
                                             .large = true});
                 });
  }
  AddGraphCase(cases, "nans", Rule::kGraphValues,
               "A NaN in an input spreads as it would node by node.",
               [](GraphBench& bench) {
                 CheckRandomGraphs(bench, {.count = 32, .nans = true});
               });
  AddGraphCase(cases, "launches", Rule::kGraphValues,
               "A kernel is right at each launch, with new inputs elsewhere.",
               [](GraphBench& bench) {
                 CheckRandomGraphs(bench, {.count = 8, .rounds = 3});
               });
  AddGraphCase(cases, "parts", Rule::kGraphCompile,
               "Any part of the marked nodes compiles, and is right.",
               AnyPartCompiles);
  AddGraphCase(cases, "donation", Rule::kGraphDonation,
               "Outputs that overwrite inputs are as if they were apart, and "
               "no other input changes.",
               WithEveryInputDonated);
  AddGraphCase(cases, "no-memory", Rule::kAllocate,
               "A kernel that is denied memory says so, and works afterwards.",
               [](GraphBench& bench) {
                 CheckMarkedParts(bench, {8}, [&](const Problem& part) {
                   SurvivesWithoutMemory(bench, part);
                 });
               });
}

}  // namespace mortise::conformance
