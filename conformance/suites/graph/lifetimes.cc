// What a compiler keeps of constants and of kernels, and for how long.

#include "suites/graph/shrinking.h"
#include "suites/graph/suite.h"
#include "suites/resources.h"

namespace mortise::conformance {
namespace {

Demand TwoSetsOfConstants() {
  return {.count = 8, .rounds = 2, .new_constants = true};
}

void ReplaceConstants(GraphBench& bench, const Problem& problem) {
  Constants constants(bench.bench(), problem.unaligned);
  bench.ExpectLaunch(bench.Compile(problem, constants), problem, constants, 0,
                     "a launch with the first constants");
  constants.Replace(problem.graph, problem.rounds[0], problem.rounds[1]);
  bench.ExpectLaunch(bench.Compile(problem, constants, 1), problem, constants,
                     1,
                     "a launch of a new kernel, with other constants in the "
                     "memory of a released one's");
}

void KeepTwoSetsOfConstants(GraphBench& bench, const Problem& problem) {
  Constants constants(bench.bench(), problem.unaligned);
  const Compiled kernels[] = {bench.Compile(problem, constants, 0),
                              bench.Compile(problem, constants, 1)};
  for (const size_t round : {0, 1}) {
    bench.ExpectLaunch(kernels[round], problem, constants, round,
                       Cat("a launch of kernel ", round + 1,
                           " of two that differ only in their constants"));
  }
}

// Releases one of two kernels that have the same constants, and launches the
// other. A kernel of other constants may take the memory that was given back.
void ShareConstants(GraphBench& bench, const Problem& problem) {
  for (const size_t released : {0, 1}) {
    Constants constants(bench.bench(), problem.unaligned);
    Compiled kernels[2];
    for (Compiled& kernel : kernels) {
      kernel = bench.Compile(problem, constants);
      // A kernel may make its form of a constant at its first launch.
      Must(bench.Launch(kernel, problem, 0, "a launch").status, "a launch");
    }
    kernels[released] = {};
    const Compiled other = bench.Compile(problem, constants, 1);
    Must(bench.Launch(other, problem, 1, "a launch").status, "a launch");
    bench.ExpectLaunch(kernels[1 - released], problem, constants, 0,
                       Cat("a launch of a kernel whose constants a ",
                           released == 0 ? "former" : "later",
                           " one shared, which has been released"));
  }
}

// One constant serves as a matrix of either shape, and either way round.
void ShareAcrossUses(GraphBench& bench) {
  constexpr int64_t kShort = 24;
  constexpr int64_t kWide = 65;
  std::mt19937_64& random = bench.trial().random();
  const DType dtype = Sketch(bench.repertoire(), random, 1).FloatFor("MatMul");
  Constants constants(bench.bench(), /*unaligned=*/false);
  std::vector<std::pair<Problem, Compiled>> live;
  std::string bytes;
  for (const int64_t use : {0, 1, 2, 3}) {
    const int64_t flipped = use % 2;
    const Shape shape = use < 2 ? Shape{kShort, kWide} : Shape{kWide, kShort};
    Sketch s(bench.repertoire(), random, 1);
    const ValueId x = s.Leaf(Graph::kInput, {dtype, {9, shape[flipped]}});
    const ValueId weights = s.Leaf(Graph::kConstant, {dtype, shape});
    s.Run("MatMul", {x, weights}, {{"transpose_b", flipped}});
    const Recipe recipe = s.Finish();
    Problem problem{recipe.graph, {Round(recipe.graph.values.size())}};
    Round& round = problem.rounds[0];
    for (const ValueId id : {x, weights}) {
      round[id] = recipe.Draw(id, Flavor::kPlain, random);
    }
    if (bytes.empty()) bytes = round[weights].bytes;
    round[weights].bytes = bytes;
    Must(Compute(bench.oracle(), problem.graph, round), "the reference");
    if (!bench.Select(problem)[0]) continue;
    live.emplace_back(problem, bench.Compile(problem, constants));
  }
  if (live.empty()) Skip("the compiler marks no lone MatMul");
  for (const auto& [problem, compiled] : live) {
    bench.ExpectLaunch(compiled, problem, constants, 0,
                       Cat("a launch beside kernels that use the same memory "
                           "in other ways, on ",
                           Describe(problem)));
  }
}

// All that the launch reads is freed or overwritten before its result is read.
void ReleaseWithWorkQueued(GraphBench& bench, Problem problem) {
  constexpr std::string_view kStep =
      "a launch whose kernel, inputs and constants were at once given up";
  Graph& graph = problem.graph;
  graph.outputs.resize(1);
  for (const ValueId id : graph.inputs) graph.values[id].kind = Graph::kInput;
  problem = Cut(problem, std::vector(graph.nodes.size(), true));
  const Round& round = problem.rounds[0];
  Bench& device = bench.bench();
  Constants constants(device, problem.unaligned);
  Compiled compiled = bench.Compile(problem, constants);
  std::vector<std::unique_ptr<Memory>> held;
  std::vector<Operand> inputs;
  for (const ValueId id : graph.inputs) {
    inputs.push_back({held.emplace_back(device.Upload(round[id].bytes)).get()});
  }
  Array result = round[graph.outputs[0]];
  const auto output = device.Upload(Pattern(result.bytes.size()));
  bench.trial().BlameCrashOn(Rule::kQueueOrder,
                             Cat(kStep, ", on ", Describe(problem)));
  Must(device.Launch(*compiled.kernel, inputs, {output.get()}), kStep);
  compiled = {};
  held.clear();
  constants.Replace(graph, round, problem.rounds[1]);
  result.bytes = device.Read({output.get()}, result.bytes.size());
  bench.ExpectRight(problem, 0, {result}, kStep);
}

std::vector<Problem> OneOfEachFamily(GraphBench& bench) {
  std::vector<Problem> problems;
  const int count = static_cast<int>(Families().size());
  bench.ForEachDraft({.count = count, .full_times = 1},
                     [&](const Draft& draft) {
                       problems.push_back(Cut(draft.whole, draft.marks));
                     });
  return problems;
}

void UseAndRelease(GraphBench& bench, const Problem& problem) {
  Constants constants(bench.bench(), problem.unaligned);
  const Compiled compiled = bench.Compile(problem, constants);
  Must(bench.Launch(compiled, problem, 0, "a launch").status, "a launch");
}

// A pool or a cache that fills and then stays as it is does not count.
void GivesMemoryBack(GraphBench& bench) {
  constexpr int kTurns = 12;
  Device& device = bench.bench().device();
  if (absl::IsUnimplemented(device.GetMemoryStats({}).status())) {
    Skip("has no memory_stats");
  }
  const std::vector<Problem> problems = OneOfEachFamily(bench);
  const auto use_all = [&] {
    for (const Problem& problem : problems) UseAndRelease(bench, problem);
    Must(device.Synchronize({}), "synchronize");
    return Must(device.GetMemoryStats({}), "memory_stats").bytes_in_use;
  };
  const uint64_t first = use_all();
  uint64_t last = first;
  for (int turn = 0; turn < kTurns; ++turn) {
    const uint64_t before = std::exchange(last, use_all());
    if (last <= before) return;
  }
  Fail(Cat("bytes_in_use, over ", kTurns, " turns of compiling, launching and ",
           "releasing the same graphs"),
       "no growth", Cat("more after each, from ", first, " to ", last));
}

void CompilesWithoutLeaks(Trial& trial) {
  PrepareForLeakCheck(trial);
  GraphBench bench(trial);
  const std::vector<Problem> problems = OneOfEachFamily(bench);
  size_t turn = 0;
  ExpectNoLeak([&] {
    const Problem& problem = problems[turn++ % problems.size()];
    bench.Select(problem);
    UseAndRelease(bench, problem);
  });
}

template <auto Check>
void WithTwoSetsOfConstants(GraphBench& bench) {
  CheckMarkedParts(bench, TwoSetsOfConstants(),
                   [&](const Problem& part) { Check(bench, part); });
}

}  // namespace

void AddLifetimeCases(std::vector<Case>& cases) {
  AddGraphCase(cases, "constants/replaced", Rule::kGraphConstants,
               "Once its kernel is released, a constant's memory may hold "
               "other values for the next.",
               WithTwoSetsOfConstants<ReplaceConstants>);
  AddGraphCase(cases, "constants/alike", Rule::kGraphConstants,
               "Two kernels of one graph each keep to their own constants.",
               WithTwoSetsOfConstants<KeepTwoSetsOfConstants>);
  AddGraphCase(cases, "constants/shared", Rule::kGraphConstants,
               "Kernels that share constants may be released in any order.",
               WithTwoSetsOfConstants<ShareConstants>);
  AddGraphCase(cases, "constants/uses", Rule::kGraphConstants,
               "Kernels may take one constant's memory for different matrices.",
               ShareAcrossUses);
  AddGraphCase(cases, "release/queued", Rule::kQueueOrder,
               "A kernel and its operands may be given up with work queued.",
               WithTwoSetsOfConstants<ReleaseWithWorkQueued>);
  AddGraphCase(cases, "release/memory", Rule::kNoLeak,
               "A released kernel gives the device's memory back.",
               GivesMemoryBack);
  cases.push_back({"graph/release/leaks", Rule::kNoLeak,
                   "Selecting, compiling and launching leave nothing behind in "
                   "the process.",
                   CompilesWithoutLeaks});
}

}  // namespace mortise::conformance
