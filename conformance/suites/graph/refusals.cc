// A compiled graph refuses the data that the kernel of one of its nodes would.

#include <algorithm>
#include <numeric>

#include "suites/graph/suite.h"

namespace mortise::conformance {
namespace {

// The rounds of such a problem. The bad one has the good one's computed values,
// which are not used.
constexpr size_t kGoodRound = 0;
constexpr size_t kBadRound = 1;

// Gives a graph whose first node is the sample. Its listed inputs, which hold
// the bad data, are of the kind `listed`. The last node stands apart from it.
Recipe RecipeAround(GraphBench& bench, const Sample& sample,
                    const Signature& signature, Graph::Kind listed) {
  Sketch s(bench.repertoire(), bench.trial().random(), 1);
  std::vector<ValueId> inputs;
  for (const SampleInput& input : sample.inputs) {
    inputs.push_back(
        s.Leaf(input.domain == SampleInput::kListed ? listed : Graph::kDonated,
               signature.inputs[inputs.size()], {input.domain, input.values}));
  }
  const ValueId y = s.RunAll(signature.op, inputs)[0];
  if (s.OneIn(2) && s.dtype(y) != kBool) s.Run("Maximum", {y, y});
  const ValueId apart = s.Input({s.FloatFor("Add"), {3}});
  s.Run(s.OpOf({"Add", "Mul"}, s.dtype(apart)), {apart, apart});
  return s.Finish();
}

// Gives a round with other listed inputs, which the reference accepts.
std::optional<Round> Mended(Oracle& oracle, const Recipe& recipe, Round round) {
  for (const auto& [first, step] : {std::pair{0, 0}, {1, 0}, {0, 1}}) {
    for (ValueId id = 0; id < round.size(); ++id) {
      if (recipe.sources[id].domain != SampleInput::kListed) continue;
      for (int64_t i = 0; i < round[id].count(); ++i) {
        round[id].Set(i, static_cast<double>(first + step * i));
      }
    }
    if (Compute(oracle, recipe.graph, round).ok()) return round;
  }
  return std::nullopt;
}

// Gives the marked part of the recipe, if the sample's node is marked.
std::optional<Problem> GoodAndBad(GraphBench& bench, const Recipe& recipe) {
  const Graph& graph = recipe.graph;
  std::vector<ValueId> leaves = graph.nodes[0].inputs;
  leaves.push_back(graph.nodes.back().inputs[0]);
  Round drawn(graph.values.size());
  for (const ValueId id : leaves) {
    drawn[id] = recipe.Draw(id, Flavor::kPlain, bench.trial().random());
  }
  const std::optional<Round> good = Mended(bench.oracle(), recipe, drawn);
  if (!good) return std::nullopt;
  Problem whole{graph, {*good, *good}};
  for (const ValueId id : leaves) whole.rounds[kBadRound][id] = drawn[id];
  const std::vector<bool> marks = bench.Select(whole);
  if (!marks[0]) return std::nullopt;
  return Cut(whole, marks);
}

// A bad constant may also be refused by `compile`.
void ExpectRefused(GraphBench& bench, const Problem& problem) {
  const Round& bad = problem.rounds[kBadRound];
  const std::string graph = Describe({problem.graph, {bad}});
  const std::string step = Cat("a launch with bad data, on ", graph);
  Constants constants(bench.bench(), problem.unaligned);
  const bool has_constants = std::ranges::count(
      problem.graph.values, Graph::kConstant, &Graph::Value::kind);
  bench.trial().BlameCrashOn(Rule::kGraphCompile, Cat("compile, on ", graph));
  auto made = bench.compiler().Compile({}, constants.Bind(problem.graph, bad));
  if (has_constants && kInvalid.Matches(made.status())) return;
  const Compiled compiled =
      Must(std::move(made), Cat("compile, on ", graph), Rule::kGraphCompile);
  bench.trial().NoteCompiled(problem.graph.nodes.size());
  ExpectRefusal(bench.Launch(compiled, problem, kBadRound, step).status,
                kInvalid, step);
  Must(bench.bench().device().Synchronize({}),
       Cat("synchronize again after ", step), Rule::kLateFailure);
  if (has_constants) return;
  bench.ExpectLaunch(compiled, problem, constants, kGoodRound,
                     Cat("good data that follows ", step));
}

// The host keeps a node that may refuse its data, even if nothing uses it.
void ExpectRefusedThoughUnused(GraphBench& bench, Problem problem) {
  Graph& graph = problem.graph;
  if (graph.nodes.size() != 2 || graph.outputs.size() != 2) return;
  graph.outputs = graph.nodes.back().outputs;
  if (bench.Select(problem)[0]) ExpectRefused(bench, problem);
}

void RefusesBadData(GraphBench& bench) {
  const std::vector<Repertoire::Use>& marked = bench.repertoire().marked();
  bool any = false;
  const OpDefinition* done = nullptr;
  // Each op is tried in the first marked dtype that has bad data.
  for (const auto& [definition, dtype] : marked) {
    if (definition == done) continue;
    for (const Sample& sample : SamplesOf(*definition, dtype)) {
      if (!sample.refused) continue;
      done = definition;
      const Signature signature =
          Must(SignatureOf(*definition, sample, dtype), definition->name);
      for (const Graph::Kind kind : {Graph::kInput, Graph::kConstant}) {
        const std::optional<Problem> problem =
            GoodAndBad(bench, RecipeAround(bench, sample, signature, kind));
        if (!problem) continue;
        ExpectRefused(bench, *problem);
        ExpectRefusedThoughUnused(bench, *problem);
        any = true;
      }
    }
  }
  if (!any) Skip("the compiler marks no op that refuses data");
}

}  // namespace

void AddRefusalCase(std::vector<Case>& cases) {
  AddGraphCase(cases, "bad-data", Rule::kGraphValues,
               "A bad index or divisor is refused once, and the kernel works "
               "afterwards.",
               RefusesBadData);
}

}  // namespace mortise::conformance
