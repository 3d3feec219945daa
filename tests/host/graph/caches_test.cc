// What is kept of a compiled graph: in memory under a budget, and on disk.

#include <filesystem>

#include "graph_fixture.h"

namespace mortise {
namespace {

const TensorType kAnyVector{kFloat32, {MORTISE_UNKNOWN_DIMENSION}};

Function Doubling(const GraphBench& bench) {
  return Must(Function::Trace(kForever, bench.host, "", {kAnyVector}, 1,
                              [](OpChain& ops, const Tensors& x) {
                                return Tensors{ops("Add", {x[0], x[0]})};
                              }));
}

void ExpectDoubles(const GraphBench& bench, const Function& function,
                   int64_t size) {
  EXPECT_EQ(ValuesOf(bench.Call(function, {bench.Of({size}, {4})})[0]),
            std::vector<double>(size, 8));
}

TEST(GraphBudget, DropsTheGraphThatWasUsedLongestAgo) {
  const GraphBench bench(
      {{"held_bytes", "1000000"}, {"graph_bytes", "2500000"}});
  const Function a = Doubling(bench), b = Doubling(bench);
  ExpectDoubles(bench, a, 1);
  ExpectDoubles(bench, b, 2);
  ExpectDoubles(bench, a, 1);
  ExpectDoubles(bench, a, 3);
  EXPECT_EQ(bench.Count("evicted"), 1);
  ExpectDoubles(bench, a, 1);
  EXPECT_EQ(bench.Count("compiled"), 3);
  ExpectDoubles(bench, b, 2);
  EXPECT_EQ(bench.Count("compiled"), 4);
}

TEST(GraphBudget, KeepsOneGraphThatIsTooLargeByItself) {
  const GraphBench bench({{"held_bytes", "1000"}, {"graph_bytes", "0"}});
  const Function function = Doubling(bench);
  for (int round = 0; round < 3; ++round) ExpectDoubles(bench, function, 1);
  EXPECT_EQ(bench.Count("compiled"), 1);
  EXPECT_THROW(GraphBench(DeviceOptions{{"graph_bytes", "-1"}}),
               std::runtime_error);
}

TEST(GraphBudget, KeepsSixtyFourShapesOfAFunction) {
  const GraphBench bench;
  const Function function = Doubling(bench);
  for (int64_t size = 1; size <= 70; ++size)
    ExpectDoubles(bench, function, size);
  EXPECT_EQ(bench.Count("evicted"), 6);
}

TEST(GraphBudget, EvictsWhileOtherThreadsRun) {
  const GraphBench bench(
      {{"held_bytes", "1000000"}, {"graph_bytes", "2500000"}});
  const Function shared = Doubling(bench);
  const Tensor weights = bench.Of({40}, {3});
  OnThreads(4, [&](int index) {
    for (int round = 0; round < 20; ++round) {
      ExpectDoubles(bench, shared, 1 + (index + round) % 3);
      const Tensors y = bench.Run({bench.Of({}, {1})}, [&](auto& ops, auto& x) {
        return Terms{x[0] + -Captured(ops, weights)};
      });
      EXPECT_EQ(ValuesOf(y[0])[0], -2);
    }
  });
  EXPECT_GT(bench.Count("evicted"), 0);
}

TEST(GraphBudget, AForkedChildDropsAFunctionWithoutTouchingItsKernels) {
  const GraphBench bench({}, MORTISE_LOAD_ISOLATED);
  std::optional function = Doubling(bench);
  ExpectDoubles(bench, *function, 1);
  EXPECT_TRUE(InChild([&] { function.reset(); }));
  ExpectDoubles(bench, *function, 1);
  EXPECT_EQ(bench.Count("compiled"), 1);
}

class GraphsOnDisk : public ::testing::Test {
 protected:
  // Runs a graph in a new host. Gives whether it was loaded, and not compiled.
  bool Loads(DeviceOptions options = {}, double weight = 3,
             uint64_t flags = 0) {
    options.insert(
        {{"graph_cache", folder_.path()}, {"graph_cache_bytes", "100000"}});
    GraphBench bench(options, flags);
    const Tensor weights = bench.Of({20}, {1, weight});
    const Tensors y = bench.Run({bench.Of({}, {2})}, [&](auto& ops, auto& x) {
      return Terms{x[0] * Captured(ops, weights)};
    });
    EXPECT_EQ(ValuesOf(y[0]).back(), 2 * weight);
    EXPECT_EQ(bench.Count("loaded") + bench.Count("compiled"), 1);
    warnings_ = bench.log.lines();
    return bench.Count("loaded") == 1;
  }

  const TempDir folder_;
  std::vector<std::string> warnings_;
};

TEST_F(GraphsOnDisk, AreLoadedByAnotherHostIsolatedOrNot) {
  EXPECT_FALSE(Loads());
  EXPECT_TRUE(Loads());
  EXPECT_TRUE(Loads({}, 3, MORTISE_LOAD_ISOLATED));
  EXPECT_THAT(warnings_, IsEmpty());
  using std::filesystem::perms;
  EXPECT_EQ(
      std::filesystem::status(folder_ / Names(folder_.path())[0]).permissions(),
      perms::owner_read | perms::owner_write);
}

TEST_F(GraphsOnDisk, AreNotLoadedForOtherWeightsOrAnotherCompiler) {
  Loads();
  EXPECT_FALSE(Loads({}, 4));
  EXPECT_FALSE(Loads({{"identity", "2"}}));
  EXPECT_TRUE(Loads());
}

TEST_F(GraphsOnDisk, AreNotLoadedForARebuiltPlugin) {
  const TempDir build;
  const std::string plugin = build / "stepwise.so";
  std::filesystem::copy(TestPlugin("stepwise"), plugin);
  const auto loads = [&] {
    const Host host = NewHost();
    Must(host.Load(plugin, MORTISE_LOAD_ISOLATED));
    Must(host.SetOption("stepwise", "graph_cache", folder_.path()));
    const Place place = Must(host.OpenPlace(kForever, "stepwise:0"));
    const Function function = Must(Function::Trace(
        kForever, host, "", {{kFloat32, {}}}, 1,
        [](OpChain& ops, const Tensors& x) { return Tensors{ops("Neg", x)}; }));
    Must(function.Call(kForever, place,
                       Tensors{Must(place.Create<float>(kForever, {}, {1}))}));
    return host.Counters()["stepwise:0.graph.loaded"] == 1;
  };
  EXPECT_FALSE(loads());
  EXPECT_TRUE(loads());
  std::filesystem::last_write_time(
      plugin,
      std::filesystem::last_write_time(plugin) + std::chrono::seconds(1));
  EXPECT_FALSE(loads());
}

TEST_F(GraphsOnDisk, AreCompiledAgainIfTheFileIsDamaged) {
  Loads();
  const std::string path = folder_ / Names(folder_.path())[0];
  const std::string whole = Get(path);
  std::string flipped = whole;
  flipped.back() ^= 1;
  for (const std::string& damaged :
       {flipped, whole.substr(0, whole.size() - 1), std::string()}) {
    Put(path, damaged);
    EXPECT_FALSE(Loads());
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("is damaged")));
    EXPECT_TRUE(Loads());
  }
  EXPECT_FALSE(Loads({{"load_fails", "true"}}));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("does not load")));
}

TEST_F(GraphsOnDisk, AreOptional) {
  Loads({{"identity", ""}});
  Loads({{"graph_cache_bytes", "0"}});
  EXPECT_THAT(Names(folder_.path()), IsEmpty());
  Put(folder_ / "file", "");
  Loads({{"graph_cache", folder_ / "file"}});
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("could not save")));
}

}  // namespace
}  // namespace mortise
