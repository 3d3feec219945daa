// The suites pass correct plugins, and catch each broken one.

#include <filesystem>
#include <fstream>
#include <set>

#include "absl/strings/ascii.h"
#include "broken/outages.h"
#include "tool.h"

namespace mortise::testing {
namespace {

struct Correct {
  std::string name;
  Words flags;
};

Words Filters(std::initializer_list<const char*> globs) {
  Words flags;
  for (const char* glob : globs) flags.push_back(Cat("--filter=", glob));
  return flags;
}

// Every case starts several helpers, so only one store runs all of its cases.
Words IsolatedStore(bool whole = false) {
  if (whole && !kSanitized) return {"--isolate"};
  return Words{"--isolate"} +
         Filters({"binary/*", "content/*", "*/file", "*/file-to-file", "race/*",
                  "kill/*", "exit/*", "threads/*", "fork/*", "unclaimed/*"});
}

// The proxy knows no op. These have each form of launch that it must carry:
// no input, two outputs, scratch, an output that the kernel sizes, a refusal.
Words IsolatedDevice() {
  return Words{"--isolate", "--quick"} +
         Filters({"binary/*", "precision/*", "allocate/*", "transfer/*",
                  "queue/*", "memory/*", "threads/*", "prepare/*", "exit/*",
                  "op/Fill", "op/Sum", "op/Div", "op/Sparse*", "op/BooleanMask",
                  "gradient/Sum", "graph/random/updates", "graph/constants/*"});
}

// Under a sanitizer, the gradients would run the op cases' kernels once more.
Words HardwareCases(const char* ops_when_sanitized) {
  if (!kSanitized) return {};
  return Words{"--quick"} +
         Filters({"binary/*", "allocate/*", "transfer/*", "queue/*", "memory/*",
                  "threads/*", "prepare/*", "precision/*", "exit/*", "leaks/*",
                  "release/*", "gradient/MatMul", ops_when_sanitized});
}

// With small budgets, so that the caches evict, and faults for retry to hide.
Words AllLayers() {
  Words flags;
  for (const char* option :
       {"block_cache_mib=1", "block_size_kib=16", "metadata_age_ms=600000",
        "metadata_entries=100", "attempts=30", "backoff_ms=0", "fault_rate=0.1",
        "fault_operations=stat,open_reader,read_at,read_ranges,open_cursor",
        "requests_per_second=1000000000", "bytes_per_second=100000000000"}) {
    flags.insert(flags.end(), {"-o", option});
  }
  return flags;
}

std::vector<Correct> CorrectPlugins() {
  const std::string flat = "--dso=" + TestPlugin("flat");
  const Words service = {flat, "-o", "service=true",
                         "--spare-bucket=flat://spare"};
  const std::string expect = "--expect=" MORTISE_HELLO_CONTENT;
  const std::string async = "--dso=" + TestPlugin("async");
  return {
      {"posix", {"--scheme=file"}},
      {"memory", {"--scheme=mem"}},
      {"memory_with_old_versions",
       Words{"--scheme=mem", "-o", "old_versions=2"} +
           Filters({"old-versions/*", "attributes-*", "leaks/*"})},
      {"cpu", Words{"--device=cpu:1"} + HardwareCases("op/*") +
                  (kSanitized ? Filters({"graph/*"}) : Words{})},
      // As the oracle, it has run every kernel under the sanitizer already.
      {"reference",
       Words{"--device=reference", "--quick"} + HardwareCases("op/Sum")},
      {"parallel", {"--device=parallel"}},
      {"three_way", {"--device=parallel(cpu:0,cpu:1,cpu:0)"}},
      {"nested",
       {"--device=parallel(parallel(cpu:0,cpu:1),parallel(cpu:1,cpu:0))"}},
      {"async", Words{async, "--quick"} + HardwareCases("op/Sum")},
      {"flat", {flat}},
      {"flat_with_markers", {flat, "-o", "markers=true"}},
      {"memory_with_layers", Words{"--scheme=mem"} + AllLayers()},
      {"flat_with_layers", service + Words{"-o", "markers=true"} + AllLayers()},
      {"hello_c", {"--dso=" MORTISE_HELLO_C, expect}},
      {"hello_cpp", {"--dso=" MORTISE_HELLO_CPP, expect}},
      {"posix_isolated", Words{"--scheme=file"} + IsolatedStore(true)},
      {"memory_isolated", Words{"--scheme=mem"} + IsolatedStore()},
      {"flat_isolated", service + IsolatedStore() +
                            Filters({"buckets/*", "copy-between/*",
                                     "old-versions/*", "sign/get"})},
      {"hello_c_isolated",
       Words{"--dso=" MORTISE_HELLO_C, expect} + IsolatedStore(true)},
      {"cpu_isolated", Words{"--device=cpu:1"} + IsolatedDevice()},
      {"async_isolated", Words{async} + IsolatedDevice()},
      {"parallel_isolated",
       Words{"--device=parallel", "--isolate"} +
           (kSanitized ? Filters({"binary/*", "pack/*", "threads/*", "exit/*"})
                       : Words{})},
  };
}

const auto kNameOf = [](const auto& info) { return Cat(info.param.name); };

using CorrectPlugin = ::testing::TestWithParam<Correct>;

TEST_P(CorrectPlugin, PassesAndLeavesNothingBehind) {
  const TempDir temporary;
  const Outcome run = RunProgram(Words{"env", "TMPDIR=" + temporary.path()} +
                                 CheckCommand() + GetParam().flags);
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out, ContainsRegex("total: [0-9]{2,} pass"));
  EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
}

INSTANTIATE_TEST_SUITE_P(Suites, CorrectPlugin,
                         ::testing::ValuesIn(CorrectPlugins()), kNameOf);

TEST(Suites, PassLocalPathsUnderARelativeRoot) {
  const TempDir root;
  const Outcome run =
      RunProgram(Words{"env", "-C", root.path()} + CheckCommand() +
                 Words{"--root=.", "--filter=rename/*", "--filter=content/*"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, HasSubstr("local: "));
}

TEST(Suites, CatchContentThatDiffersFromTheLocalCopy) {
  const TempDir copy;
  std::ofstream(copy / "hello.txt") << "Hello from a plugin?\n";
  const Outcome run =
      Check({"--dso=" MORTISE_HELLO_C, "--expect=" + copy.path(),
             "--filter=content/tree"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, HasSubstr("a file holding 'Hello from a plugin!"));
}

TEST(Suites, CatchAFileThatTheLocalCopyLacks) {
  const TempDir root;
  const TempDir copy;
  std::ofstream(root / "extra") << "extra";
  const Outcome run = Check({"--root=" + root.path(), "--expect=" + copy.path(),
                             "--filter=content/tree"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out, HasSubstr("'extra'"));
}

TEST(Suites, NeitherMakeNorRemoveABucketThatExists) {
  const Outcome run = RunProgram(
      Broken{"flat", "forbids_bucket_calls"}.Environment() + CheckCommand() +
      Words{"--dso=" + TestPlugin("broken"), "-o", "service=true", "--verbose",
            "--spare-bucket=broken://existing"});
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_EQ(run.err, "");
  EXPECT_THAT(run.out,
              HasSubstr("skip broken/buckets/life: the spare bucket exists"));
  EXPECT_THAT(run.out, HasSubstr("pass broken/copy-between/other-bucket"));
}

using BrokenVariant = ::testing::TestWithParam<broken::Variant>;

TEST_P(BrokenVariant, IsCaughtByItsCaseUnderItsRule) {
  const broken::Variant& variant = GetParam();
  const std::string name = variant.name;
#ifdef __SANITIZE_ADDRESS__
  if (name == "holds_lock_across_fork") {
    GTEST_SKIP() << "under a sanitizer, the suite forks between calls";
  }
  if (name == "graph_leaks") {
    GTEST_SKIP() << "under a sanitizer, a thousand graphs take too long";
  }
#endif
  const Broken plugin{variant.base, name};
  Words flags = {Cat("--filter=", variant.caught_by), "--seed=1"};
  const std::string outcome = absl::AsciiStrToUpper(variant.outcome);
  if (outcome == "TIMEOUT") flags.emplace_back("--timeout=2");
  Outcome run = plugin.Check(flags + Words{"--quick"});
  if (variant.needs_real_sizes) {
    EXPECT_EQ(run.status, 0) << run.out << run.err;
    run = plugin.Check(flags);
  }
  EXPECT_EQ(run.status, 1) << run.err;
  EXPECT_THAT(run.out,
              ContainsRegex(Cat("^", outcome, " [^ ]*/", variant.caught_by)));
  EXPECT_THAT(run.out, ContainsRegex(Cat("rule: +\\[",
                                         StatementOf(variant.rule).id, "\\]")));
}

INSTANTIATE_TEST_SUITE_P(Suites, BrokenVariant,
                         ::testing::ValuesIn(broken::AllVariants()), kNameOf);

// So it is the defect that each case catches, and not the wrapper.
TEST(Suites, PassTheWrapperWithNoDefect) {
  for (const char* base :
       {"posix", "memory", "flat", "reference", "async", "parallel"}) {
    Words flags = {"--quick", "--filter=binary/*"};
    for (const broken::Variant& variant : broken::AllVariants()) {
      if (std::string_view(variant.base) == base) {
        flags.push_back(Cat("--filter=", variant.caught_by));
      }
    }
    const Outcome run = Broken{base, ""}.Check(flags);
    EXPECT_EQ(run.status, 0) << base << "\n" << run.out << run.err;
  }
}

struct BrokenBuild {
  const char* name;
  const char* caught_by;
  Rule rule;
};

constexpr BrokenBuild kBrokenBuilds[] = {
    {"extra_export", "binary/one-export", Rule::kOneExport},
    {"host_import", "binary/no-imports", Rule::kNoImports},
    {"new_descriptor", "binary/constant-descriptor", Rule::kDescriptor},
};

TEST(Suites, CatchEachBrokenBuild) {
  for (const BrokenBuild& build : kBrokenBuilds) {
    const Outcome run = Check({"--dso=" + TestPlugin(build.name)});
    EXPECT_EQ(run.status, 1);
    EXPECT_THAT(run.out,
                HasSubstr(Cat("FAIL ", build.name, ".so/", build.caught_by)));
    EXPECT_THAT(run.out, HasSubstr(Cat("[", StatementOf(build.rule).id, "]")));
  }
}

TEST(Suites, HaveAVariantForEveryRuleThatAPluginCanBreak) {
  // Only a host can break these.
  std::set<Rule> covered = {Rule::kReleaseOnce, Rule::kOneAtATime,
                            Rule::kWriterFinished, Rule::kInBounds};
  for (const auto& variant : broken::AllVariants())
    covered.insert(variant.rule);
  for (const auto& variant : broken::kOutageVariants)
    covered.insert(variant.rule);
  for (const BrokenBuild& build : kBrokenBuilds) covered.insert(build.rule);
  for (size_t i = 0; i < std::size(kRules); ++i) {
    EXPECT_TRUE(covered.contains(static_cast<Rule>(i))) << kRules[i].id;
  }
}

TEST(Suites, ShrinkARandomSequenceToTheStepsThatMatter) {
  const Outcome run = Broken{"memory", "append_forgets_rename"}.Check(
      {"--filter=random/*", "--seed=1"});
  EXPECT_THAT(run.out, ContainsRegex("in an empty folder, [3-5] steps:\n.*"
                                     " rename[^\n]*\n +append "));
}

}  // namespace
}  // namespace mortise::testing
