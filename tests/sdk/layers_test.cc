// The trace and fault layers, as a host switches them on.

#include <nlohmann/json.hpp>

#include "support/testing.h"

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

TEST(Faults, RefuseBadSettings) {
  const Host host = NewHost();
  Must(host.SetOption("", "fault_rate", "2"));
  EXPECT_ERROR(host.Exists(kForever, "mem:///"), INVALID_ARGUMENT,
               "from 0 to 1");
  Must(host.SetOption("", "fault_rate", "1"));
  Must(host.SetOption("", "fault_operations", "reed"));
  EXPECT_ERROR(host.Exists(kForever, "mem:///"), INVALID_ARGUMENT, "'reed'");
}

}  // namespace
}  // namespace mortise
