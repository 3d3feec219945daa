// What `mortise check` says of a hardware device's ops.

#include <filesystem>

#include "ops/definitions.h"
#include "tool.h"

namespace mortise::testing {
namespace {

namespace fs = std::filesystem;

// Under a sanitizer the reference is too slow for real sizes of products.
Words QuickIfSanitized() { return kSanitized ? Words{"--quick"} : Words{}; }

TEST(DeviceSuite, HasACaseForEachKernelAndEachOfTheirGradients) {
  const std::string list = Check({"--device=reference", "--list"}).out;
  for (const OpGroup* group : OpGroups()) {
    for (const OpDefinition& op : group->ops) {
      const bool kernel = op.runner == Runner::kKernel;
      const auto has = [&](const char* kind) {
        return list.find(Cat(kind, op.name, "\t")) != list.npos;
      };
      EXPECT_EQ(has("/op/"), kernel) << op.name;
      EXPECT_EQ(has("/gradient/"), kernel && op.gradient) << op.name;
    }
  }
}

TEST(DeviceSuite, NamesTheOpTheElementAndBothValues) {
  const Outcome run = Broken{"reference", "tail_unwritten"}.Check(
      {"--filter=op/Relu", "--seed=1", "--quick"});
  EXPECT_THAT(run.out,
              ContainsRegex("step: +element \\[65536\\] of output 0 of Relu of "
                            "float32\\[65537\\]; at that index the inputs hold "
                            "3\n +expected: +3\n +actual: +[-a-z0-9]"));
}

TEST(DeviceSuite, TabulatesAWrongDTypeAndGoesOnToTheOthers) {
  const Broken plugin{"reference", "coarse_exp"};
  const Words flags = {"--filter=op/Exp", "--filter=op/Sigmoid", "--quick"};
  EXPECT_THAT(plugin.Check(flags).out,
              ContainsRegex("the ops of broken:0, on small samples only:\n"
                            " +op +float32 +float64 +int32 .* int8 +int16\n"
                            " +Exp +wrong +native +- .* primitive\n"
                            " +Sigmoid +native +native +- .* -\n"
                            " +7 native, 0 fallback, 1 wrong\ntotal: "));
  const std::string json = plugin.Check(flags + Words{"--format=json"}).out;
  EXPECT_THAT(json,
              ContainsRegex(R"("ops": \{\s+"broken:0": \{\s+"Exp": \{[^}]+)"
                            R"("float32": "wrong",\s+"float64": "native")"));
  EXPECT_THAT(json, ContainsRegex(R"("primitives": \[\s+"Exp"\s+\])"));
}

TEST(DeviceSuite, SaysHowToRepeatAFailureAtASizeThatTheSeedChose) {
  const Broken plugin{"reference", "columns_past_512"};
  const Outcome first = plugin.Check({"--filter=op/MatMul"});
  const auto line = [](const Outcome& run, const std::string& heading) {
    const size_t start = run.out.find(heading) + heading.size();
    return run.out.substr(start, run.out.find('\n', start) - start);
  };
  ASSERT_THAT(first.out, HasSubstr("rerun: "));
  const Outcome again = RunProgram(plugin.Environment() +
                                   Words{"sh", "-c", line(first, "rerun: ")});
  EXPECT_THAT(line(first, "step: "), HasSubstr(",512] of output 0 of MatMul"));
  EXPECT_EQ(line(again, "step: "), line(first, "step: "));
  EXPECT_EQ(line(again, "expected: "), line(first, "expected: "));
}

TEST(DeviceSuite, NamesTheSignatureThatCrashed) {
  const Outcome run = Broken{"reference", "empty_tensor_crashes"}.Check(
      {"--filter=op/Softmax"});
  EXPECT_THAT(run.out, ContainsRegex("step: +Softmax of float32\\[0,3\\]\n"));
  EXPECT_THAT(run.out, ContainsRegex("Softmax +wrong +untested"));
}

TEST(DeviceSuite, TabulatesWhatFallsBackUnderOneReason) {
  const Outcome run = Check({"--dso=" + TestPlugin("async"), "--filter=op/Add",
                             "--filter=op/Exp", "--filter=op/Log"});
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_THAT(run.out, ContainsRegex("skipped: +the op falls back \\(2\\)\n"));
  EXPECT_THAT(run.out, ContainsRegex("Add +partial +fallback +fallback"));
  EXPECT_THAT(run.out, ContainsRegex("Exp +fallback +fallback +-"));
}

TEST(DeviceSuite, PassesOverTheSizesThatADeviceHasNoRoomFor) {
  const Outcome run =
      Check({"--device=cpu", "--filter=op/Exp", "-o", "memory_bytes=2000000"});
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_THAT(run.out, ContainsRegex("Exp +partial +native"));
}

TEST(DeviceSuite, AllowsWhatTheDefinitionsAllow) {
  const Outcome run = Broken{"reference", broken::HonestKernels().name}.Check(
      QuickIfSanitized() + Words{"--filter=op/Sum", "--filter=op/Softmax",
                                 "--filter=op/Relu", "--filter=op/Tanh",
                                 "--filter=op/StatelessTruncatedNormal",
                                 "--seed=1"});
  EXPECT_THAT(run.out, HasSubstr("total: 5 pass, 0 fail"));
}

TEST(DeviceSuite, ChecksTheQueueOfADeviceWithOneKernel) {
  const Outcome run = Broken{"reference", broken::OnlyMatMul().name}.Check(
      {"--quick", "--filter=queue/kernels", "--filter=threads/*",
       "--filter=prepare/*", "--filter=*/MatMul"});
  EXPECT_THAT(run.out,
              HasSubstr("total: 9 pass, 0 fail, 0 crash, 0 timeout, 0 skip"));
  EXPECT_THAT(run.out, ContainsRegex("MatMul +native +fallback"));
}

TEST(DeviceSuite, WidensTheBoundsOfProductsForADeclaredPrecision) {
  const Broken plugin{"reference", broken::HonestTf32().name};
  Outcome run =
      plugin.Check({"--quick", "--filter=precision/*", "--filter=*MatMul",
                    "--filter=*Conv2D*", "--filter=*/Attention"});
  EXPECT_EQ(run.status, 0) << run.out;
  run = plugin.Check(QuickIfSanitized() + Words{"--filter=op/MatMul"});
  EXPECT_EQ(run.status, 0) << run.out;
  EXPECT_THAT(run.out,
              ContainsRegex("precision: +float32 products keep 11 bits "
                            "of each factor, as in TF32\n"));
}

TEST(DeviceSuite, ReportsThePrecisionThroughEveryLayerAndIsolation) {
  const TempDir folder;
  const Outcome run = Broken{"reference", broken::HonestTf32().name}.Check(
      {"--filter=precision/*", "--format=json", "--isolate", "-o",
       "requests_per_second=1000000", "-o", "trace=" + (folder / "trace")});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, ContainsRegex(R"("precision": \{\s+"broken:0": \{\s+)"
                                     R"("float32_factor_bits": 11\s)"));
}

TEST(DeviceSuite, TakesADeviceWithoutTheSlotForOneOfFullPrecision) {
  for (const char* validate : {"validate=true", "validate=false"}) {
    const Outcome run = Check({"--dso=" + Built("examples/matmul.so"),
                               "--filter=precision/*", "-o", validate});
    EXPECT_THAT(run.out, ContainsRegex("2 pass\n +precision: +full\n"));
  }
}

TEST(DeviceSuite, RefusesAnImpossiblePrecisionWithoutTheValidator) {
  const Outcome run = Broken{"reference", "precision_is_nonsense"}.Check(
      {"--filter=precision/declaration", "-o", "validate=false"});
  EXPECT_THAT(run.out, ContainsRegex("from 8 to 24\n +actual: +32\n"));
}

TEST(DeviceSuite, TabulatesAVendorsOpInProcessAndIsolated) {
  for (const Words& more : {Words{}, Words{"--isolate", "--quick"}}) {
    const Outcome run = Check(
        Words{"--dso=" + Built("examples/swish.so"), "--filter=op/com.*"} +
        more);
    EXPECT_EQ(run.status, 0) << run.out << run.err;
    EXPECT_THAT(run.out,
                ContainsRegex("com.example.Swish +native +fallback( +-)+\n"));
  }
}

TEST(DeviceSuite, FindsShapesForAVendorsOpThatHasNoSamples) {
  const Outcome run = Broken{"reference", "own_op_of_revision_1"}.Check(
      QuickIfSanitized() + Words{"--filter=op/test.*"});
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, ContainsRegex("test.fused.MatMul +native +fallback"));
}

TEST(DeviceSuite, DoesNotVouchForAVendorsOpThatHasNoExpansion) {
  const Outcome run = Broken{"reference", "own_op_without_expansion"}.Check(
      {"--filter=op/test.*"});
  EXPECT_THAT(run.out, HasSubstr("the op has no expansion to compare with"));
  EXPECT_THAT(run.out, ContainsRegex("test.fused.Exp +untested +fallback"));
}

TEST(DeviceSuite, KeepsOptionsFromTheReference) {
  const Outcome run =
      Check({"--device=reference", "--filter=op/Neg", "--quick", "-o",
             "fault_rate=1", "-o", "fault_operations=launch"});
  EXPECT_THAT(run.out, ContainsRegex("step: +Neg of float32"));
  EXPECT_THAT(run.out, Not(HasSubstr("the reference's")));
}

TEST(DeviceSuite, SaysSoIfTheReferenceIsMissing) {
  const TempDir copy;
  for (const char* part : {"bin/mortise", "lib/libmortise.so.1"}) {
    fs::create_directory(fs::path(copy / part).parent_path());
    fs::copy_file(Built(part), copy / part);
  }
  const Outcome run = RunProgram(
      {copy / "bin/mortise", "check", "--dso=" + TestPlugin("async")});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("mortise/reference.so is missing"));
}

}  // namespace
}  // namespace mortise::testing
