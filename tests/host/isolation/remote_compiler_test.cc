// A graph compiler in a helper, with every layer switched on.

#include "support/adder.h"
#include "support/rounds.h"

namespace mortise {
namespace {

class IsolatedCompiler : public ::testing::Test {
 protected:
  static Host Layered() {
    Host host = NewHost({"adder"}, MORTISE_LOAD_ISOLATED);
    Must(host.SetOption("", "validate", "true"));
    Must(host.SetOption("", "stats", "true"));
    return host;
  }

  const Host host_ = Layered();
  AdderDevice adder_{host_};
  Compiler& compiler_ = adder_.compiler();
};

TEST_F(IsolatedCompiler, SelectsCompilesAndOverwritesADonatedInput) {
  Graph graph = AdderDevice::SumOfThree(adder_.Put(100));
  const Compiled compiled = Must(compiler_.Compile(kForever, graph));
  EXPECT_EQ(compiled.held_bytes, 2U);
  EXPECT_THAT(compiled.overwritten, ElementsAre(0));
  const Operand sum = adder_.Put(1);
  EXPECT_OK(adder_.Launch(compiled, {sum, adder_.Put(20)}, {sum}));
  EXPECT_EQ(adder_.Get(sum), 121);

  graph.nodes[0].op = {"test.Odd", {{"a", Integers{1, 2}}, {"b", "text"}}};
  EXPECT_THAT(Must(compiler_.Select(kForever, graph)),
              ElementsAre(false, true));
  EXPECT_ERROR(compiler_.Compile(kForever, graph), UNIMPLEMENTED,
               ToString(graph.nodes[0].op));
  EXPECT_EQ(Must(compiler_.Identify(kForever)), "adder 1");
}

TEST_F(IsolatedCompiler, ADeviceWithoutOneHasNone) {
  Must(host_.Load(TestPlugin("async"), MORTISE_LOAD_ISOLATED));
  const auto driver = Must(host_.CreateDriver(kForever, "async"));
  EXPECT_EQ(Must(driver->Open(kForever, 0))->compiler(), nullptr);
}

TEST_F(IsolatedCompiler, TakesAHundredThousandNodesAndThousandsOfOperands) {
  constexpr uint64_t kOperands = 4000;
  constexpr uint64_t kNodes = kSanitized ? 12'000 : 100'000;
  // Each input begins a chain of nodes, which add that input again and again.
  Graph graph;
  graph.values.resize(kOperands, {{kFloat32}, Graph::kInput});
  graph.values.resize(kOperands + kNodes, {{kFloat32}});
  for (uint64_t i = 0; i < kNodes; ++i)
    graph.nodes.push_back({{"Add"}, {i, i % kOperands}, {kOperands + i}});
  // This takes the graph beyond the longest message.
  graph.nodes[0].op.attributes = {{"note", std::string(65 << 20, 'x')}};
  const Operand results = adder_.Put(std::string(kOperands * 4, '\0'));
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  for (uint64_t i = 0; i < kOperands; ++i) {
    graph.inputs.push_back(i);
    graph.outputs.push_back(kNodes + i);
    inputs.push_back(adder_.Put(static_cast<float>(i)));
    outputs.push_back({results.memory, i * 4});
  }
  EXPECT_TRUE(Must(compiler_.Select(kForever, graph)) ==
              std::vector<bool>(kNodes, true));
  const Compiled compiled = Must(compiler_.Compile(kForever, graph));
  EXPECT_OK(adder_.Launch(compiled, inputs, outputs));
  for (const uint64_t i : {uint64_t{1}, kOperands / 2, kOperands - 1})
    EXPECT_EQ(adder_.Get(outputs[i]), i * (kNodes / kOperands + 1));
}

TEST_F(IsolatedCompiler, SavesAndLoadsMoreThanAMessageHolds) {
  constexpr size_t kSize = ((kSanitized ? 68 : 200) << 20) + 4;
  // The period is no divisor of a window, so a misplaced piece shows.
  const std::string period = std::string(4, '\0') + Noise(1'000'003);
  std::string weights;
  while (weights.size() < kSize) weights += period;
  weights.resize(kSize);
  Graph graph = AdderDevice::SumOfThree(adder_.Put(weights));
  graph.values[2].type.shape = {kSize / 4};
  const std::string saved = Must(compiler_.Save(
      kForever, *Must(compiler_.Compile(kForever, graph)).kernel));
  EXPECT_TRUE(saved == weights);
  const Compiled loaded = Must(compiler_.Load(kForever, graph, saved));
  const Operand sum = adder_.Put(1);
  EXPECT_OK(adder_.Launch(loaded, {sum, adder_.Put(2)}, {sum}));
  EXPECT_EQ(adder_.Get(sum), 3);
  EXPECT_ERROR(compiler_.Load(kForever, graph, ""), DATA_LOSS, "were saved");
}

TEST_F(IsolatedCompiler, ACrashInCompileIsAnErrorAndTheNextHelperCompiles) {
  Graph graph = AdderDevice::SumOfThree(adder_.Put(100));
  const Compiled old = Must(compiler_.Compile(kForever, graph));
  Graph fatal = graph;
  fatal.nodes[1].op = {"test.Crash"};
  const absl::Status crash = compiler_.Compile(kForever, fatal).status();
  EXPECT_ERROR(crash, UNAVAILABLE, "`compile` of a graph of 2 nodes",
               TestPlugin("adder"), "SIGABRT");
  EXPECT_EQ(ReasonOf(crash), MORTISE_REASON_DEVICE_LOST);

  const Operand sum = adder_.Put(1);
  const Operand addend = adder_.Put(20);
  for (const absl::Status& status :
       {adder_.Launch(old, {sum, addend}, {sum}),
        compiler_.Save(kForever, *old.kernel).status(),
        compiler_.Compile(kForever, graph).status()}) {
    EXPECT_ERROR(status, UNAVAILABLE, "was lost");
    EXPECT_EQ(ReasonOf(status), MORTISE_REASON_DEVICE_LOST);
  }
  graph.values[2].constant = adder_.Put(300);
  EXPECT_OK(adder_.Launch(Must(compiler_.Compile(kForever, graph)),
                          {sum, addend}, {sum}));
  EXPECT_EQ(adder_.Get(sum), 321);
}

}  // namespace
}  // namespace mortise
