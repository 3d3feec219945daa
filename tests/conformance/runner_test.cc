// The runner, its reports and the GoogleTest adapter, as a user meets them.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <pugixml.hpp>

#include "mortise/conformance/gtest.h"
#include "tool.h"

namespace mortise::testing {
namespace {

namespace fs = std::filesystem;

// One case each that passes, is skipped, and fails for this plugin.
Outcome Mixed(const Words& flags) {
  return Broken{"memory", "decodes_percent"}.Check(
      flags + Words{"--filter=stat/file", "--filter=size/above-2-gib",
                    "--filter=names/percent"});
}

std::string LineAfter(const std::string& text, const std::string& heading) {
  const size_t start = text.find(heading) + heading.size();
  return text.substr(start, text.find('\n', start) - start);
}

TEST(Runner, ShowsTheRuleWhatWasExpectedAndWhatHappened) {
  const Outcome run = Mixed({});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, ContainsRegex("\\[literal-names\\] mortise/filesystem.h:"
                                     "[0-9]+\n +A path is bytes"));
  EXPECT_THAT(run.out, ContainsRegex("expected: +a file holding 'file 0'\n"
                                     " +actual: +nothing"));
  EXPECT_THAT(run.out, HasSubstr("needs --large (1)"));
  EXPECT_THAT(run.out, HasSubstr("1 pass, 1 fail, 0 crash, 0 timeout, 1 skip"));
}

TEST(Runner, GivesACommandThatRerunsTheFailureInAShell) {
  const Broken plugin{"posix", "loses_last_byte"};
  const std::string root = plugin.root / "it's $a (root)\t";
  fs::create_directory(root);
  const Outcome first =
      RunProgram(plugin.Environment() + CheckCommand() +
                 Words{"--dso=" + TestPlugin("broken"),
                       "--root=broken://" + root, "--filter=size/6553?"});
  const Outcome again =
      RunProgram(plugin.Environment() +
                 Words{"bash", "-c", LineAfter(first.out, "rerun:")});
  EXPECT_THAT(again.out, HasSubstr("FAIL broken/size/65537")) << again.err;
  EXPECT_THAT(again.out, HasSubstr("total: 0 pass, 1 fail"));
  EXPECT_EQ(LineAfter(again.out, ", seed "), LineAfter(first.out, ", seed "));
}

TEST(Runner, KeepsSecretsOutOfTheCommand) {
  const Outcome run =
      Check({"--dso=" + TestPlugin("flat"), "-o", "token=hunter2", "-o",
             "flat:markers=true", "--require=map", "--filter=stat/file"});
  EXPECT_THAT(run.out, HasSubstr("-o 'token=<secret>' -o flat:markers=true"));
  EXPECT_THAT(run.out + run.err, Not(HasSubstr("hunter2")));
}

TEST(Runner, KeepsThePasswordOfARootOutOfReports) {
  const Words flags = {"--dso=" + TestPlugin("flat"),
                       "--root=flat://me:hunter2@host/", "--require=map",
                       "--filter=stat/file"};
  const Outcome run = Check(flags);
  EXPECT_THAT(run.out, HasSubstr("flat://me:(secret)@host/"));
  const Outcome misused = Check(flags + Words{"--scheme=mem"});
  EXPECT_THAT(misused.err, HasSubstr("flat://me:(secret)@host/"));
  EXPECT_THAT(run.out + run.err + misused.err, Not(HasSubstr("hunter2")));
}

TEST(Runner, LoadsInEachCaseOnlyWhatItUses) {
  const TempDir logs;
  const Outcome run = RunProgram(
      Words{"env", "LD_DEBUG=files", "LD_DEBUG_OUTPUT=" + logs / "ld"} +
      CheckCommand() +
      Words{"--scheme=mem", "--filter=stat/*", "-o", "file:durable=false"});
  EXPECT_EQ(run.status, 0) << run.out;
  std::string log;
  for (const std::string& name : Names(logs.path())) log += Get(logs / name);
  const auto loads = [&](const char* plugin) {
    const std::string line = Cat("/", plugin, ".so [0];  generating link map");
    int count = 0;
    for (size_t at = 0; (at = log.find(line, at + 1)) != log.npos;) ++count;
    return count;
  };
  EXPECT_GT(loads("memory"), 5);
  EXPECT_EQ(loads("posix"), loads("memory"));
  EXPECT_EQ(loads("cpu"), 1);  // To find out what there is.
}

TEST(Runner, WritesJson) {
  const std::string json = Mixed({"--format=json"}).out;
  EXPECT_THAT(json,
              ContainsRegex(R"("name": "broken/names/percent",\s+)"
                            R"("outcome": "fail",\s+"message": ".literal)"));
  EXPECT_THAT(json,
              ContainsRegex(R"("summary": \{\s+"pass": 1,\s+"fail": 1,)"
                            R"(\s+"crash": 0,\s+"timeout": 0,\s+"skip": 1)"));
}

TEST(Runner, WritesJunit) {
  pugi::xml_document xml;
  ASSERT_TRUE(xml.load_string(Mixed({"--format=junit"}).out.c_str()));
  for (const char* query :
       {"/testsuites[@tests=3 and @failures=1 and @skipped=1 and @errors=0]",
        "//testcase[@name='broken/stat/file' and not(*)]",
        "//testcase[@name='broken/size/above-2-gib']/skipped",
        "//testcase/failure[contains(., 'rerun:')]"}) {
    EXPECT_TRUE(xml.select_node(query)) << query;
  }
}

TEST(Runner, EscapesBytesThatAReportCannotHold) {
  const Broken plugin{"posix", "cuts_at_nul"};
  for (const char* format :
       {"--format=text", "--format=json", "--format=junit"}) {
    const Outcome run = plugin.Check({"--filter=names/nul", format});
    EXPECT_THAT(run.out, HasSubstr("\\x00"));
    EXPECT_EQ(run.out.find('\0'), std::string::npos);
  }
}

TEST(Runner, OutlivesACrashAndRemovesOnlyItsOwnFolders) {
  const Broken plugin{"posix", "crashes"};
  std::ofstream(plugin.root / "precious") << "data";
  const Outcome run =
      plugin.Check({"--filter=copy/file-to-file", "--filter=stat/file"});
  EXPECT_THAT(run.out,
              ContainsRegex("killed by SIGABRT\n +output: +last words"));
  EXPECT_THAT(run.out, HasSubstr("1 pass, 0 fail, 1 crash"));
  EXPECT_TRUE(fs::remove(plugin.root / "precious"));
  EXPECT_TRUE(fs::is_empty(plugin.root.path()));
}

TEST(Runner, FailsACaseWhoseIsolatedPluginCrashes) {
  const Broken plugin{"posix", "crashes"};
  const Outcome run = plugin.Check({"--filter=copy/file-to-file", "--isolate"});
  EXPECT_THAT(run.out, ContainsRegex("actual: +UNAVAILABLE"));
  EXPECT_TRUE(fs::is_empty(plugin.root.path()));
}

TEST(Runner, CleansUpWhenItIsStopped) {
  const Broken plugin{"posix", "hangs"};
  const char* script =
      R"("$@" & until [ -e "$0"/*/other/file ]; do sleep 0.02; done;)"
      R"( kill $!; wait $!)";
  const Outcome run =
      RunProgram(Words{"sh", "-c", script, plugin.root.path()} +
                 plugin.Command() + Words{"--filter=copy/file-to-file"});
  EXPECT_EQ(run.status, 128 + SIGTERM);
  EXPECT_TRUE(fs::is_empty(plugin.root.path()));
}

TEST(Runner, TakesARunOfNoCaseForAnError) {
  for (const char* filter : {"--filter=nothing", "--filter=size/above-2-gib"}) {
    const Outcome run = Check({"--scheme=mem", filter});
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.err, HasSubstr("no case was run"));
  }
}

TEST(Runner, NamesWhatIsNotClaimedAndFailsItIfRequired) {
  const Words flags = {"--dso=" + TestPlugin("flat"), "--require=list",
                       "--filter=*/file", "--verbose"};
  const Outcome lenient = Check(flags);
  EXPECT_EQ(lenient.status, 0);
  EXPECT_THAT(lenient.out,
              HasSubstr("skip flat/append/file: does not claim append"));
  EXPECT_THAT(lenient.out,
              ContainsRegex("unclaimed: +read-ranges, map, append"));
  const Outcome strict = Check(flags + Words{"--require=append"});
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.out, HasSubstr("FAIL flat/require/append"));
}

TEST(Runner, ListsCasesAndRules) {
  EXPECT_EQ(Check({"--scheme=mem", "--list", "--filter=stat/missing"}).out,
            "mem/stat/missing\tstat of a missing path gives NOT_FOUND, and "
            "changes nothing.\n");
  EXPECT_THAT(Check({"--rules"}).out,
              ContainsRegex("\nno-leak\tmortise/core.h:[0-9]+\tReleasing"));
}

TEST(Runner, ExplainsWhatItCannotRun) {
  const struct {
    Words flags;
    int status;
    const char* message;
  } runs[] = {
      {{}, 2, "say what to check"},
      {{"--scheme=mem", "--require=magic"}, 2, "no capability is named"},
      {{"--device=cpu", "--require=list"}, 2, "about filesystems"},
      {{"--scheme=mem", "--root=/tmp"}, 2, "goes with no --scheme"},
      {{"--scheme=mem", "--spare-bucket=s3://spare"}, 2, "goes with no store"},
      {{"--scheme=mem", "--spare-bucket=mem://spare/folder"},
       2,
       "SCHEME://BUCKET"},
      {{"--root=mem://data", "--spare-bucket=mem://DATA"},
       2,
       "the root is in that bucket"},
      {{"--scheme=mem", "--expect=/no/such"}, 2, "not a directory"},
      {{"--scheme=mem", "-o", "unheard_of=1"}, 2, "unheard_of"},
      {{"--scheme=tape"}, 1, "tape"},
      {{"--device=cpu:999"}, 1, "cpu:999"},
      {{"--dso=/no/such.so"}, 1, "/no/such.so"},
      {{"--root=/no/such"}, 1, "/no/such"},
  };
  for (const auto& expected : runs) {
    const Outcome run = Check(expected.flags);
    EXPECT_EQ(run.status, expected.status) << expected.message;
    EXPECT_THAT(run.err, HasSubstr(expected.message));
  }
}

TEST(Runner, WritesToASharedStoreOnlyWhereItIsTold) {
  for (const char* option : {"stats=false", "metadata_age_ms=1"}) {
    const Outcome run = RunProgram(
        Broken{"posix", ""}.Environment() + CheckCommand() +
        Words{"--dso=" + TestPlugin("broken"), "--list", "-o", option});
    EXPECT_EQ(run.status, 2) << option;
    EXPECT_THAT(run.err, HasSubstr("--root=broken://"));
  }
}

// The adapter's tests are registered only in a second run of this program.
constexpr char kAdapterVariable[] = "MORTISE_TEST_ADAPTER_DSO";
[[maybe_unused]] const bool kRegistered =
    secure_getenv(kAdapterVariable) &&
    conformance::RegisterTests(
        "Adapted",
        CheckCommand() + Words{Cat("--dso=", secure_getenv(kAdapterVariable))});

Outcome RunAdapted(const std::string& dso, const std::string& filter) {
  return RunProgram(Broken{"memory", "append_truncates"}.Environment() +
                    Words{Cat(kAdapterVariable, "=", dso),
                          fs::read_symlink("/proc/self/exe"),
                          "--gtest_color=no", "--gtest_filter=" + filter});
}

TEST(Adapter, MakesATestOfEachCase) {
  const Outcome run = RunAdapted(
      TestPlugin("broken"), "*/stat/file:*/append/file:*/size/above_2_gib");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, HasSubstr("OK ] Adapted.broken/stat/file"));
  EXPECT_THAT(run.out, HasSubstr("FAILED  ] Adapted.broken/append/file"));
  EXPECT_THAT(run.out, HasSubstr("SKIPPED ] Adapted.broken/size/above_2_gib"));
}

TEST(Adapter, FailsIfTheCasesCannotBeListed) {
  const Outcome run = RunAdapted("/no/such.so", "Adapted.*");
  EXPECT_THAT(run.out, HasSubstr("FAILED  ] Adapted.list"));
}

}  // namespace
}  // namespace mortise::testing
