// The layers, as a host switches them on.

#include <nlohmann/json.hpp>

#include "support/adder.h"

namespace mortise {
namespace {

TEST(Trace, CountsCallsErrorsAndBytes) {
  const Host host = NewHost();
  Must(host.SetOption("mem", "stats", "true"));
  Must(host.WriteFile(kForever, "mem:///a", "12345"));
  Must(host.ReadFile(kForever, "mem:///a"));
  EXPECT_ERROR(host.ReadFile(kForever, "mem:///b"), NOT_FOUND);
  Must(host.Exists(kForever, "/"));
  auto counters = host.Counters();
  EXPECT_EQ(counters["mem.open_reader.calls"], 2);
  EXPECT_EQ(counters["mem.open_reader.errors"], 1);
  EXPECT_EQ(counters["mem.read_at.bytes"], 5);
  EXPECT_EQ(counters["mem.write.bytes"], 5);
  EXPECT_FALSE(counters.contains("file.stat.calls"));
}

TEST(Trace, WritesChromeJsonFromManyThreads) {
  const TempDir scratch;
  {
    const Host host = NewHost();
    Must(host.SetOption("", "trace", scratch / "trace.json"));
    OnThreads(4, [&](int) {
      EXPECT_ERROR(host.Exists(kForever, "mem:///\"\\\n\xff é"), NOT_FOUND);
    });
    const Place cpu = Must(host.OpenPlace(kForever, "cpu:0"));
    const Tensor x = Must(cpu.Create<float>(kForever, {}, {1}));
    Must(cpu.Run(kForever, {"Add"}, {x, x}));
  }
  const auto events = nlohmann::json::parse(Get(scratch / "trace.json"));
  for (int i = 1; i <= 4; ++i) {
    EXPECT_EQ(events[i]["name"], "stat");
    EXPECT_EQ(events[i]["ph"], "X");
    EXPECT_EQ(events[i]["args"]["subject"], "/\"\\\\x0a\\xff é");
    EXPECT_EQ(events[i]["args"]["code"], "NOT_FOUND");
    EXPECT_GT(events[i]["dur"].get<double>(), 0);
  }
  EXPECT_EQ(events.back()["name"], "launch");
  EXPECT_EQ(events.back()["args"]["subject"], "Add");
}

TEST(Trace, CoversACompilerAndItsKernels) {
  const TempDir scratch;
  {
    const Host host = NewHost({"adder"});
    Must(host.SetOption("", "trace", scratch / "trace.json"));
    AdderDevice adder(host);
    Compiler& compiler = adder.compiler();
    const Graph graph = AdderDevice::SumOfThree(adder.Put(100));
    const Operand sum = adder.Put(1);
    const Operand addend = adder.Put(20);
    Must(compiler.Select(kForever, graph));
    const std::string saved = Must(compiler.Save(
        kForever, *Must(compiler.Compile(kForever, graph)).kernel));
    Must(adder.Launch(Must(compiler.Load(kForever, graph, saved)),
                      {sum, addend}, {sum}));
    EXPECT_EQ(adder.Get(sum), 121);
    EXPECT_EQ(host.Counters()["adder.save.bytes"], 4);
    EXPECT_EQ(host.Counters()["adder.load.bytes"], 4);
  }
  std::vector<std::string> names;
  for (auto event : nlohmann::json::parse(Get(scratch / "trace.json"))) {
    if (event["args"]["subject"] == "graph of 2 nodes")
      names.push_back(event["name"]);
  }
  EXPECT_THAT(names,
              ElementsAre("select", "compile", "save", "load", "launch"));
}

std::string Outcomes(const char* seed) {
  const Host host = NewHost();
  Must(host.SetOption("", "fault_rate", "0.25"));
  Must(host.SetOption("", "fault_seed", seed));
  std::string outcomes;
  for (int i = 0; i < 1000; ++i)
    outcomes += host.Exists(kForever, "mem:///").ok() ? '.' : 'F';
  return outcomes;
}

TEST(Faults, FollowTheSeedAndTheRate) {
  const std::string outcomes = Outcomes("7");
  EXPECT_EQ(outcomes, Outcomes("7"));
  EXPECT_NE(outcomes, Outcomes("8"));
  EXPECT_NEAR(std::count(outcomes.begin(), outcomes.end(), 'F'), 250, 50);
}

TEST(Faults, HitOnlyTheNamedOperationsAndChangeNothing) {
  const Host host = NewHost();
  Must(host.SetOption("", "fault_rate", "1"));
  Must(host.SetOption("", "fault_operations", "commit, launch"));
  EXPECT_ERROR(host.WriteFile(kForever, "mem:///a", "x"), UNAVAILABLE,
               "injected into commit");
  EXPECT_ERROR(host.Exists(kForever, "mem:///a"), NOT_FOUND);
  const Place cpu = Must(host.OpenPlace(kForever, "cpu:0"));
  const Tensor x = Must(cpu.Create<float>(kForever, {}, {1}));
  EXPECT_ERROR(cpu.Run(kForever, {"Add"}, {x, x}), UNAVAILABLE,
               "injected into launch");
}

TEST(Faults, HitACompiler) {
  const Host host = NewHost({"adder"});
  Must(host.SetOption("", "fault_rate", "1"));
  Must(host.SetOption("", "fault_operations", "select,save,load"));
  AdderDevice adder(host);
  Compiler& compiler = adder.compiler();
  const Graph graph = AdderDevice::SumOfThree(adder.Put(100));
  EXPECT_ERROR(compiler.Select(kForever, graph), UNAVAILABLE, "into select");
  EXPECT_ERROR(
      compiler.Save(kForever, *Must(compiler.Compile(kForever, graph)).kernel),
      UNAVAILABLE, "into save");
  EXPECT_ERROR(compiler.Load(kForever, graph, ""), UNAVAILABLE, "into load");
}

TEST(Faults, RefuseBadSettings) {
  const Host host = NewHost();
  Must(host.SetOption("", "fault_rate", "2"));
  EXPECT_ERROR(host.Exists(kForever, "mem:///"), INVALID_ARGUMENT,
               "from 0 to 1");
  Must(host.SetOption("", "fault_rate", "1"));
  Must(host.SetOption("", "fault_operations", "reed"));
  EXPECT_ERROR(host.Exists(kForever, "mem:///"), INVALID_ARGUMENT, "'reed'");
}

TEST(Layers, AreOffByDefault) {
  const Host host = NewHost();
  Must(host.WriteFile(kForever, "mem:///a", "x"));
  Must(host.ReadFile(kForever, "mem:///a"));
  Must(host.Exists(kForever, "mem:///a"));
  EXPECT_THAT(host.Counters(), IsEmpty());
}

TEST(Layers, RetryHidesInjectedFaultsAndEachLayerCounts) {
  const Host host = NewHost();
  for (const auto& [name, value] : std::map<std::string, std::string>{
           {"fault_rate", "0.5"},
           {"fault_operations", "stat,open_reader,read_at,next_entries"},
           {"attempts", "100"},
           {"backoff_ms", "0"},
           {"block_cache_mib", "1"},
           {"metadata_age_ms", "3600000"}}) {
    Must(host.SetOption("mem", name, value));
  }
  Must(host.WriteFile(kForever, "mem:///a", "content"));
  for (int i = 0; i < 10; ++i) {
    EXPECT_EQ(Must(host.ReadFile(kForever, "mem:///a")), "content");
    EXPECT_THAT(NamesOf(Must(host.Children(kForever, "mem:///"))),
                ElementsAre("a"));
  }
  auto counters = host.Counters();
  EXPECT_GT(counters["mem.retry.repeats"], 0);
  EXPECT_EQ(counters["mem.blocks.misses"], 1);
  EXPECT_EQ(counters["mem.blocks.hits"], 9);
  EXPECT_EQ(counters["mem.metadata.hits"], 9);
}

TEST(Layers, TheThrottleHeedsADeadlineAndAnotherThreadsCancellation) {
  const Host host = NewHost();
  Must(host.SetOption("mem", "bytes_per_second", "1"));
  const std::string day(86'400, 'x');
  EXPECT_ERROR(host.WriteFile(kForever.WithTimeout(std::chrono::hours(1)),
                              "mem:///a", day),
               DEADLINE_EXCEEDED, "bytes_per_second");
  std::atomic<bool> cancelled = false;
  const std::jthread canceller([&] {
    while (!host.Counters().contains("mem.throttle.waits"))
      std::this_thread::yield();
    cancelled = true;
  });
  EXPECT_ERROR(host.WriteFile(Context(&cancelled), "mem:///a", day), CANCELLED);
}

TEST(Layers, OnlyTheMetadataCacheGivesUpACapability) {
  const auto claims = [](const char* name, const char* value) {
    const Host host = NewHost();
    Must(host.SetOption("file", name, value));
    return Must(host.Capabilities(kForever, "/"));
  };
  const uint64_t own = claims("stats", "false");
  for (const char* name : {"block_cache_mib", "attempts", "bytes_per_second"})
    EXPECT_EQ(claims(name, "2"), own) << name;
  EXPECT_EQ(claims("metadata_age_ms", "2") ^ own, MORTISE_FS_SHARED);
}

TEST(Layers, RefuseSettingsOutOfRange) {
  const char* const cases[][3] = {
      {"block_cache_mib", "-1", "from 0 to"},
      {"block_size_kib", "0", "from 4 to"},
      {"block_size_kib", "100", "power of two"},
      {"block_size_kib", "2048", "holds no block"},
      {"block_age_ms", "9223372036854775807", "from 1 to"},
      {"metadata_age_ms", "-1", "from 0 to"},
      {"metadata_entries", "0", "from 1 to"},
      {"attempts", "0", "from 1 to"},
      {"backoff_ms", "10001", "to 10000"},
      {"requests_per_second", "-1", "from 0 to"},
      {"bytes_per_second", "-1", "from 0 to"},
      {"host_read_ahead_mib", "-1", "from 0 to"}};
  for (const auto& [name, value, cause] : cases) {
    const Host host = NewHost();
    Must(host.SetOption("", "block_cache_mib", "1"));
    Must(host.SetOption("", name, value));
    EXPECT_ERROR(host.Exists(kForever, "mem:///"), INVALID_ARGUMENT, name,
                 cause);
  }
}

}  // namespace
}  // namespace mortise
