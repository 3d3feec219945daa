// --relay, and the outage cases on a small networked store.

#include "broken/outages.h"

#include <sys/socket.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "relay/sockets.h"
#include "tool.h"

namespace mortise::testing {
namespace {

// The server replaces @PORT@ in the command with its own.
Words OnFerry(const Words& flags) {
  return Words{Built("tests/ferry_server")} + CheckCommand() +
         Words{"--dso=" + TestPlugin("ferry")} + flags;
}

Words ThroughRelay(const Words& flags) {
  return OnFerry(
      Words{"--relay=127.0.0.1:@PORT@", "--root=ferry://{relay}/check"} +
      flags);
}

Outcome CheckFerry(const Words& flags) {
  return RunProgram(ThroughRelay(flags));
}

void ExpectCaught(const broken::OutageVariant& variant, const Words& flags) {
  SCOPED_TRACE(Cat(variant.name, " with ", flags.back()));
  const Outcome run =
      CheckFerry(flags + Words{"-o", Cat("defect=", variant.name),
                               Cat("--filter=outage/", variant.caught_by),
                               Cat("--timeout=", variant.timeout_seconds
                                                     ? variant.timeout_seconds
                                                     : 300)});
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(run.err, "") << "the folder is removed all the same";
  EXPECT_THAT(run.out, ContainsRegex(Cat("^", variant.outcome, " ferry/outage/",
                                         variant.caught_by)));
  EXPECT_THAT(run.out, ContainsRegex(Cat("rule: +\\[",
                                         StatementOf(variant.rule).id, "\\]")));
}

// They mostly wait, so several run at once.
void ExpectEachCaught(int seed) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(10);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = 0; (i = next++) < std::size(broken::kOutageVariants);) {
        ExpectCaught(broken::kOutageVariants[i], {Cat("--seed=", seed)});
      }
    });
  }
}

void ExpectFerryPasses(const Words& flags, int passes) {
  const Outcome run = CheckFerry(Words{"--timeout=300", "--jobs=12"} + flags);
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out, HasSubstr(Cat("total: ", passes, " pass")));
}

// The store lacks what seven more need.
constexpr int kFerryCases = 47;

TEST(Outages, PassAnHonestPluginAndLeaveNothingBehind) {
  ExpectFerryPasses({"--filter=outage/*", "--seed=1"}, kFerryCases);
}

TEST(Outages, PassAnIsolatedPlugin) {
  ExpectFerryPasses({"--isolate", "--seed=2", "--filter=outage/open/*",
                     "--filter=outage/write/stall", "--filter=outage/read/cut",
                     "--filter=outage/threads/stall"},
                    6);
}

// By its name, this one also runs under ThreadSanitizer.
TEST(Outages, EndCallsFromAnotherThread) {
  ExpectFerryPasses({"--seed=3", "--filter=outage/threads/stall",
                     "--filter=outage/stat/lost-reply"},
                    2);
}

TEST(Outages, CatchEachVariantByItsCaseUnderItsRule) {
  if (kSanitized) GTEST_SKIP() << "the honest plugin runs the same code";
  ExpectEachCaught(1);
}

// The host ends such a helper, and returns the right code in its stead.
TEST(Outages, CatchAnIsolatedPluginThatOverrunsOrLeaks) {
  std::jthread beside([] {
    ExpectCaught({"blocks_in_body", "read/stall", Rule::kStopsWaiting},
                 {"--seed=1", "--isolate"});
  });
  ExpectCaught({"leaks_cut_socket", "stat/cut", Rule::kNoLeak},
               {"--seed=1", "--isolate"});
}

// `./dev test outages` runs this.
TEST(Outages, DISABLED_DoNotDependOnTheSeed) {
  for (int seed = 2; seed <= 6; ++seed) {
    ExpectFerryPasses({"--filter=outage/*", Cat("--seed=", seed)}, kFerryCases);
    ExpectEachCaught(seed);
  }
  ExpectFerryPasses({"--filter=outage/*", "--isolate"}, kFerryCases);
}

TEST(Outages, SayWhichFaultStruckWhereAndHowToRepeatIt) {
  const Outcome run = CheckFerry(
      {"-o", "defect=pads_cut_reply", "--seed=1", "--filter=outage/read/cut"});
  EXPECT_THAT(run.out,
              ContainsRegex("step: +read_at of [0-9]+ bytes at 0 of [^\n]*the "
                            "fault: in read_at [^\n]*, after [0-9]+ of the "
                            "[0-9]+ bytes of a reply \\(turn 4 of [0-9]+\\), "
                            "open connections are closed, new ones work"));
  EXPECT_THAT(run.out, ContainsRegex("rerun: [^\n]* --root='ferry://\\{relay\\}"
                                     "/check' --relay=127.0.0.1:[0-9]+ "));
}

TEST(Outages, AreSkippedWithoutTheFlag) {
  const Outcome run =
      Check({"--scheme=mem", "--filter=outage/read/*", "--filter=stat/file"});
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, HasSubstr("needs --relay (4)"));
}

TEST(Outages, AreSkippedForAStoreThatIsNotLedThroughTheRelay) {
  const Outcome run =
      CheckFerry({"--root=mem:///", "--filter=outage/stat/cut"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("ferry: 1 pass"));
  EXPECT_THAT(run.out, HasSubstr("nor its options have {relay} (1)"));
}

TEST(Outages, FailUnderNoRuleIfThePluginGoesRoundTheRelay) {
  const Outcome run = RunProgram(OnFerry(
      {"--relay=127.0.0.1:@PORT@", "--root=ferry://127.0.0.1:@PORT@/a", "-o",
       "defect={relay}", "--filter=outage/stat/cut", "--filter=outage/open/*",
       "--filter=outage/release/*", "--filter=outage/threads/stall"}));
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, HasSubstr("total: 0 pass, 8 fail"));
  EXPECT_THAT(run.out, HasSubstr("no byte went through it"));
  EXPECT_THAT(run.out, Not(HasSubstr("rule:")));
}

TEST(RelayFlag, CarriesTheOtherCasesByANameAndAPortAlone) {
  const Outcome run = RunProgram(
      OnFerry({"--relay=localhost:@PORT@", "--root=ferry://any:{relay_port}/a",
               "--filter=content/tree", "--filter=outage/stat/cut"}));
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out, HasSubstr("total: 2 pass"));
}

TEST(RelayFlag, TakesAnIpv6Address) {
  if (!Descriptor(socket(AF_INET6, SOCK_STREAM, 0))) {
    GTEST_SKIP() << "the kernel has no IPv6";
  }
  // This is the IPv6 form of 127.0.0.1, where the server listens.
  const Outcome run = RunProgram(
      OnFerry({"--relay=[::ffff:127.0.0.1]:@PORT@", "--root=ferry://{relay}/a",
               "--filter=outage/stat/cut"}));
  EXPECT_EQ(run.status, 0) << run.out << run.err;
}

TEST(RelayFlag, RemovesTheFolderAfterCtrlC) {
  // The case waits far longer than this, and the signal goes to the relay too.
  Words command = ThroughRelay(
      {"-o", "defect=hangs_in_release", "--filter=outage/release/reader"});
  command.insert(command.begin() + 1,
                 {"timeout", "--preserve-status", "--signal=INT", "1"});
  const Outcome run = RunProgram(command);
  EXPECT_EQ(run.status, 128 + SIGINT);
  EXPECT_EQ(run.err, "");
}

TEST(RelayFlag, NamesWhatIsWrongWithItsUse) {
  // Nothing listens on a port that is only bound.
  const Descriptor bound = *conformance::BindOnLoopback(0);
  const std::string closed = Cat("127.0.0.1:", conformance::PortOf(bound));
  const std::string root = "--root=ferry://{relay}/a";
  std::vector<std::pair<Words, std::string>> mistakes = {
      {{root}, "need --relay=HOST:PORT"},
      {{"-o", "defect={relay_port}"}, "need --relay=HOST:PORT"},
      {{"--relay=127.0.0.1:@PORT@"}, "nothing goes through it"},
      {{root, "--relay=" + closed}, closed + ": cannot reach the server"}};
  for (const char* address :
       {"localhost", "localhost:", ":80", "localhost:0", "localhost:65536",
        "localhost:8x", "::1:80", "[::1]", "http://localhost:80"}) {
    mistakes.push_back({{root, Cat("--relay=", address)}, "write it as HOST"});
  }
  for (const auto& [flags, message] : mistakes) {
    const Outcome run = RunProgram(OnFerry(flags));
    EXPECT_EQ(run.status, 2) << flags.back();
    EXPECT_THAT(run.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace mortise::testing
