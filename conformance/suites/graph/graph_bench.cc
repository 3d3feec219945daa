#include "suites/graph/graph_bench.h"

#include <algorithm>
#include <chrono>

#include "suites/graph/bounds.h"

namespace mortise::conformance {
namespace {

// A case gives up on a compiler that marks less than one graph in so many.
constexpr int kDrawsPerGraph = 12;
constexpr int kGraphsPerLargeOne = 16;

}  // namespace

GraphBench::GraphBench(Trial& trial) : bench_(trial) {
  const bool has_compiler = bench_.device().compiler() != nullptr;
  trial.NoteCompiler(has_compiler);
  if (!has_compiler) Skip("has no compiler");
  factor_bits_ = bench_.FactorBits();
}

const Repertoire& GraphBench::repertoire() {
  if (!repertoire_) {
    trial().BlameCrashOn(Rule::kGraphSelect, "select, with a node of each op");
    repertoire_.emplace(compiler());
  }
  return *repertoire_;
}

Round GraphBench::DrawRound(const Recipe& recipe, const Demand& demand,
                            const Round* first) {
  std::mt19937_64& random = trial().random();
  const Flavor flavor = random() % 8 == 0 ? Flavor::kTied : Flavor::kPlain;
  Round round(recipe.graph.values.size());
  for (ValueId id = 0; id < round.size(); ++id) {
    const Graph::Kind kind = recipe.graph.values[id].kind;
    if (kind == Graph::kComputed) continue;
    if (kind == Graph::kConstant && first && !demand.new_constants) {
      round[id] = (*first)[id];
      continue;
    }
    Array& array = round[id] = recipe.Draw(id, flavor, random);
    if (demand.nans && kind != Graph::kConstant && IsFloat(array.type.dtype) &&
        array.count() > 1 && recipe.sources[id].domain == SampleInput::kAny) {
      array.Set(static_cast<int64_t>(random() % array.count()), NAN);
    }
  }
  return round;
}

void GraphBench::ForEachDraft(const Demand& demand,
                              absl::FunctionRef<void(const Draft&)> visit) {
  const bool quick = trial().options().quick;
  const int count = demand.count * (quick ? 1 : demand.full_times);
  const auto deadline =
      std::chrono::steady_clock::now() +
      std::chrono::duration<double>(trial().options().timeout_seconds / 3);
  int done = 0;
  for (int draw = 0; done < count && draw < count * kDrawsPerGraph; ++draw) {
    const bool large = demand.large && !quick &&
                       done % kGraphsPerLargeOne == kGraphsPerLargeOne - 1;
    const Recipe recipe =
        DrawRecipe(demand.families[draw % demand.families.size()], repertoire(),
                   large, trial().random());
    Draft draft{{recipe.graph, {}, trial().random()() % 2 == 0}, {}};
    Problem& whole = draft.whole;
    for (int i = 0; i < demand.rounds; ++i) {
      whole.rounds.push_back(
          DrawRound(recipe, demand, i > 0 ? whole.rounds.data() : nullptr));
    }
    draft.marks = Select(whole);
    if (Cut({whole.graph}, draft.marks).graph.nodes.empty()) continue;
    for (Round& round : whole.rounds) {
      Must(Compute(oracle_, whole.graph, round),
           Cat("the reference's run of ", Describe(whole)));
    }
    visit(draft);
    ++done;
    if (std::chrono::steady_clock::now() > deadline) break;
  }
  if (done == 0) Skip("the compiler marks nothing in such graphs");
}

std::vector<bool> GraphBench::Select(const Problem& problem) {
  const std::string step = Cat("select, on ", Describe(problem));
  trial().BlameCrashOn(Rule::kGraphSelect, step);
  Constants constants(bench_, problem.unaligned);
  std::vector<bool> marks(problem.graph.nodes.size(), true);
  for (const Round& round : problem.rounds) {
    const std::vector<bool> now =
        Must(compiler().Select({}, constants.Bind(problem.graph, round)), step,
             Rule::kGraphSelect);
    for (size_t i = 0; i < marks.size(); ++i) marks[i] = marks[i] && now[i];
  }
  return marks;
}

Compiled GraphBench::Compile(const Problem& problem, Constants& constants,
                             size_t round) {
  const Graph graph = constants.Bind(problem.graph, problem.rounds[round]);
  trial().BlameCrashOn(Rule::kGraphCompile,
                       Cat("compile, on ", Describe(problem)));
  Compiled compiled =
      Must(compiler().Compile({}, graph), "compile", Rule::kGraphCompile);
  trial().NoteCompiled(graph.nodes.size());
  return compiled;
}

Launched GraphBench::Launch(const Compiled& compiled, const Problem& problem,
                            size_t round, std::string_view step,
                            bool out_of_memory) {
  const Graph& graph = problem.graph;
  const Graph::Node all{{}, graph.inputs, graph.outputs};
  trial().BlameCrashOn(Rule::kGraphValues,
                       Cat(step, ", on ", Describe(problem)));
  return LaunchGuarded(bench_, *compiled.kernel,
                       ExampleOf(graph, all, problem.rounds[round]),
                       {.unaligned = problem.unaligned != (round % 2 == 1),
                        .out_of_memory = out_of_memory,
                        .overwritten = compiled.overwritten},
                       step);
}

void GraphBench::ExpectRight(const Problem& problem, size_t round,
                             std::vector<Array> outputs,
                             std::string_view step) {
  const Graph& graph = problem.graph;
  const Round& values = problem.rounds[round];
  // Equal results need no bounds, which take most of the time.
  const auto is_equal = [&](const Array& output, ValueId id) {
    return output.type == values[id].type && output.bytes == values[id].bytes;
  };
  if (std::ranges::equal(outputs, graph.outputs, is_equal)) return;
  ExpectResults(graph, values,
                BoundValues(oracle_, graph, values, factor_bits_),
                std::move(outputs), Cat("after ", step));
}

void GraphBench::ExpectLaunch(const Compiled& compiled, const Problem& problem,
                              const Constants& constants, size_t round,
                              std::string_view step) {
  std::string full(step);
  for (size_t i = 0; i < compiled.overwritten.size(); ++i) {
    if (compiled.overwritten[i] == Compiled::kNoInput) continue;
    full += Cat(", with %", problem.graph.outputs[i], " over %",
                problem.graph.inputs[compiled.overwritten[i]]);
  }
  Launched launched = Launch(compiled, problem, round, full);
  Must(launched.status, full);
  constants.ExpectUntouched(full);
  ExpectRight(problem, round, std::move(launched.outputs), full);
}

}  // namespace mortise::conformance
