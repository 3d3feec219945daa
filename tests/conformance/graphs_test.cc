// What `mortise check` says of a device's graph compiler.

#include "expect.h"
#include "runner/op_table.h"
#include "suites/graph/bounds.h"
#include "suites/graph/shrinking.h"
#include "tool.h"

namespace mortise::testing {
namespace {

Words Stepwise(const Words& flags) {
  return CheckCommand() + Words{"--dso=" + TestPlugin("stepwise")} + flags;
}

// Under a sanitizer, one case stands for the others.
Words RandomGraphs() {
  if (kSanitized) return {"--quick", "--filter=graph/random/products"};
  return {"--quick", "--filter=graph/random/*", "--filter=graph/nans"};
}

void ExpectAllToPass(const Outcome& run) {
  EXPECT_THAT(run.out, ContainsRegex("total: [1-9][0-9]* pass, 0 fail, "
                                     "0 crash, 0 timeout, 0 skip"))
      << run.err;
}

TEST(GraphSuite, SkipsADeviceWithoutACompilerAndSaysSo) {
  const Words flags = {"--device=reference", "--filter=graph/*"};
  EXPECT_THAT(Check(flags).out,
              ContainsRegex("\nreference:0: [0-9]+ skip\n +compiler: +none\n"
                            " +skipped: +has no compiler \\([0-9]+\\)\n"));
  EXPECT_THAT(Check(flags + Words{"--format=json"}).out,
              ContainsRegex(R"("compiler": \{\s+"reference:0": \{\s+)"
                            R"("present": false,\s+"graphs": 0,)"));
}

TEST(GraphSuite, CountsWhatWasCompiled) {
  const Words flags = {"--quick", "--filter=graph/launches"};
  EXPECT_THAT(RunProgram(Stepwise(flags)).out,
              ContainsRegex("compiler: +yes; it compiled 8 graphs of "
                            "[1-9][0-9]+ nodes in all\n"));
  EXPECT_THAT(RunProgram(Stepwise(flags + Words{"--format=json"})).out,
              ContainsRegex(R"("present": true,\s+"graphs": 8,)"));
}

TEST(GraphSuite, DoesNotVouchForACompilerThatMarksNothing) {
  const Outcome run = RunProgram(
      Stepwise({"--quick", "--filter=graph/launches", "-o", "only=None"}));
  EXPECT_THAT(run.out, HasSubstr("yes, but these cases compiled nothing"));
  EXPECT_THAT(run.out, HasSubstr("marks nothing in such graphs (1)"));
}

TEST(GraphSuite, PassesARightCompilerInProcessAndIsolated) {
  const Words cases =
      kSanitized ? Words{"--filter=graph/saving/*"} : Words{"--filter=graph/*"};
  ExpectAllToPass(RunProgram(Stepwise(cases + Words{"--quick"})));
  const Outcome isolated =
      RunProgram(Stepwise(cases + Words{"--quick", "--isolate"}));
  EXPECT_EQ(isolated.status, 0) << isolated.out << isolated.err;
  EXPECT_THAT(isolated.out, HasSubstr("yes; it compiled"));
}

TEST(GraphSuite, PassesACompilerOfAFewOps) {
  ExpectAllToPass(RunProgram(Stepwise(
      RandomGraphs() + Words{"--filter=graph/function", "-o",
                             "only=MatMul,Add,Sub,Mul,Relu,Transpose"})));
}

TEST(GraphSuite, PassesACompilerWhoseKernelsRunAndFailLate) {
  ExpectAllToPass(RunProgram(Stepwise(
      {"--quick", "--filter=graph/bad-data", "--filter=graph/donation",
       "--filter=graph/release/queued", "-o", "base=" + TestPlugin("async")})));
}

TEST(GraphSuite, AllowsValuesToBeKeptMoreExactly) {
  ExpectAllToPass(
      Broken{"reference", broken::HonestFloat64Compiler().name}.Check(
          RandomGraphs()));
}

TEST(GraphSuite, AllowsWhatTheOpsAndADeclaredPrecisionAllow) {
  for (const char* name :
       {broken::HonestKernels().name, broken::HonestTf32().name}) {
    ExpectAllToPass(
        RunProgram(Broken{"reference", name}.Environment() +
                   Stepwise(RandomGraphs() +
                            Words{"-o", "base=" + TestPlugin("broken")})));
  }
}

// A Cast may go either way, and so spoil all of a product of integers.
TEST(GraphBounds, LeaveAProductOfUncertainIntegersOpen) {
  const TensorType real{kFloat32, {1, 1}};
  const TensorType whole{kInt32, {1, 1}};
  const Graph graph{
      {{real, Graph::kInput}, {real}, {whole}, {whole}},
      {{{"Sqrt"}, {0}, {1}},
       {{"Cast", {{"dtype", "int32"}}}, {1}, {2}},
       {{"MatMul", {{"transpose_a", 0}, {"transpose_b", 0}}}, {2, 2}, {3}}},
      {0},
      {3}};
  conformance::Oracle oracle;
  const auto bounds_at = [&](double x) {
    conformance::Round round(graph.values.size(), Array::Of(real));
    round[0].Set(0, x);
    EXPECT_TRUE(conformance::Compute(oracle, graph, round).ok());
    return BoundValues(oracle, graph, round, conformance::kFloat32Bits);
  };
  EXPECT_EQ(bounds_at(9)[2][0], 1);
  EXPECT_TRUE(conformance::HasOpen(bounds_at(9)[3]));
  EXPECT_EQ(bounds_at(10)[3][0], 0);
}

TEST(GraphBounds, LetASoftmaxFlushWhatIsBarelyNormal) {
  const TensorType pair{kFloat32, {2}};
  const Graph graph{
      {{pair, Graph::kInput}, {pair}}, {{{"Softmax"}, {0}, {1}}}, {0}, {1}};
  conformance::Oracle oracle;
  conformance::Round round(2, Array::Of(pair));
  round[0].Set(0, -87);
  ASSERT_TRUE(conformance::Compute(oracle, graph, round).ok());
  ASSERT_GT(round[1].Get(0), 0x1p-126);
  EXPECT_GT(BoundValues(oracle, graph, round, conformance::kFloat32Bits)[1][0],
            round[1].Get(0));
}

TEST(GraphShrinking, CopesWithOutputsThatAreViewsOfOneValue) {
  const TensorType type{kFloat32, {1}};
  const Op view{"Reshape", {{"shape", Integers{1}}}};
  conformance::Problem problem{
      {{{type, Graph::kInput}, {type}}, {{{"Neg"}, {0}, {1}}}, {0}, {1}}};
  Graph& graph = problem.graph;
  for (uint64_t id = 2; id < 6; ++id) {
    graph.values.push_back({type});
    graph.nodes.push_back({view, {1}, {id}});
    graph.outputs.push_back(id);
  }
  problem.rounds.emplace_back(graph.values.size(), Array::Of(type));
  std::string step;
  try {
    CheckAndShrink(problem, [](const conformance::Problem&) {
      conformance::Fail("a launch", "one thing", "another");
    });
  } catch (const conformance::Breach& breach) {
    step = breach.step;
  }
  EXPECT_THAT(step, ContainsRegex("graph of 1 node:.* and gives %1$"));
}

TEST(GraphSuite, FailsAFunctionThatOnlyTheFallbackSaved) {
  const Outcome run = RunProgram(
      Stepwise({"--quick", "--filter=graph/function", "-o", "failing=MatMul"}));
  EXPECT_THAT(run.out, ContainsRegex("rule: +\\[graph-compile\\]"));
  EXPECT_THAT(run.out, ContainsRegex("groups that failed to compile in call 1 "
                                     "of a function, on this graph of 1 node"));
}

TEST(GraphSuite, ListsTheGraphAndSaysHowToRepeatTheFailure) {
  const Broken plugin{"reference", "fusion_cancels_casts"};
  const std::string first = plugin.Check({"--filter=graph/random/chains"}).out;
  ASSERT_THAT(
      first,
      ContainsRegex("step: +element \\[[0-9,]*\\] of %2 after launch 1, on "
                    "this graph of 2 nodes:\n +%0 = (input|constant) [^\n]+\n"
                    " +%1 = Cast\\(dtype=[^\n]+\\) of %0 -> b?float[^\n]+\n"
                    " +%2 = Cast\\(dtype=[^\n]+\\) of %1 -> [^\n]+\n"
                    " +a launch takes (%0|nothing) and gives %2\n +expected:"));
  const size_t start = first.find("rerun: ") + sizeof "rerun:";
  const std::string command =
      first.substr(start, first.find('\n', start) - start);
  const std::string again =
      RunProgram(plugin.Environment() + Words{"sh", "-c", command}).out;
  EXPECT_EQ(again.substr(0, start), first.substr(0, start));
}

// These are the variants that only some random graphs show.
std::vector<broken::Variant> RareVariants() {
  std::vector<broken::Variant> variants = broken::FusionVariants();
  for (const broken::Variant& variant : broken::AllVariants()) {
    const std::string_view name = variant.name;
    if (name == "buffer_reused_early" || name == "constant_stale" ||
        name == "donation_overwritten_early" || name == "needs_neighbours") {
      variants.push_back(variant);
    }
  }
  return variants;
}

using BrokenCompiler = ::testing::TestWithParam<broken::Variant>;

TEST_P(BrokenCompiler, IsCaughtWithEachSeedAndShrunkToAFewNodes) {
  if (kSanitized) GTEST_SKIP() << "BrokenVariant shrinks each of these once";
  const Broken plugin{GetParam().base, GetParam().name};
  for (int seed = 2; seed < 6; ++seed) {
    const Outcome run = plugin.Check(
        {Cat("--filter=", GetParam().caught_by), Cat("--seed=", seed)});
    EXPECT_THAT(run.out, ContainsRegex("^FAIL .*this graph of [1-6] node"));
  }
}

INSTANTIATE_TEST_SUITE_P(GraphSuite, BrokenCompiler,
                         ::testing::ValuesIn(RareVariants()),
                         [](const auto& info) { return Cat(info.param.name); });

}  // namespace
}  // namespace mortise::testing
