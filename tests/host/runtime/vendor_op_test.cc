#include "support/tensors.h"

namespace mortise {
namespace {

class VendorOps : public OnCpu {
 protected:
  VendorOps() { Must(host_.Load(TestPlugin("odd_ops"))); }

  const Tape tape_ = Must(Tape::Create());
  const Tensor x_ = Must(tape_.Watch(Vector({1, -2})));
};

TEST_F(VendorOps, HaveDefaultsAndAGradientForEachOutput) {
  const auto scales = [](OpChain& ops, const Tensors& x) {
    return ops.Execute({"test.odd.Scales", {{"second", 10}}}, x, 2);
  };
  const Function traced = Must(
      Function::Trace(kForever, host_, "f", {{kFloat64, {-1}}}, 2, scales));
  const Tensors y = Must(cpu_.Execute(kForever, {"f"}, {&x_, 1}, 2));
  EXPECT_THAT(ValuesOf(y[0]), ElementsAre(2, -4));
  EXPECT_THAT(ValuesOf(y[1]), ElementsAre(10, -20));
  EXPECT_THAT(ValuesOf(Must(tape_.Gradient(kForever, Do("Add", y), {x_}))[0]),
              ElementsAre(12, 12));
  EXPECT_OK(CheckGradient(kForever, cpu_, {x_}, 2, scales));
}

TEST_F(VendorOps, FailWithTheCause) {
  const auto run = [&](const char* op) {
    return cpu_.Run(kForever, {op}, {x_});
  };
  EXPECT_ERROR(run("test.odd.Frob"), INVALID_ARGUMENT, "no op named");
  EXPECT_ERROR(run("test.even.Frob"), UNIMPLEMENTED, "'test.even'", "test.odd");
  EXPECT_ERROR(run("test.odd.KernelOnly"), UNIMPLEMENTED, "no kernel");
  EXPECT_ERROR(run("test.odd.BadRule"), INVALID_ARGUMENT, "not 99");
  EXPECT_ERROR(run("test.odd.BadExpansion"), INTERNAL, "no float64[2]");
  EXPECT_ERROR(cpu_.Run(kForever, {"test.odd.NoGradient"},
                        {Do("Reshape", {x_}, {{"shape", Integers{1, 2}}})}),
               INVALID_ARGUMENT, "vectors only", "float64[1,2]");
  EXPECT_ERROR(tape_.Gradient(kForever, Must(run("test.odd.NoGradient")), {x_}),
               UNIMPLEMENTED, "test.odd.NoGradient", "no gradient");
  EXPECT_ERROR(
      tape_.Gradient(kForever, Must(run("test.odd.BadGradient")), {x_}),
      INTERNAL, "float64[] for an input of float64[2]");
}

TEST(VendorOpTables, AreCheckedWhenThePluginIsLoaded) {
  for (const auto& [defect, cause] :
       {std::pair("name", "with a capital"), std::pair("twice", "twice"),
        std::pair("rule", "slot infer"), std::pair("outputs", "no output"),
        std::pair("attribute", "'first'"),
        std::pair("samples", "samples is NULL"),
        std::pair("sample_inputs", "'Scales' has no inputs"),
        std::pair("sample_shape", "bad type for input 0"),
        std::pair("sample_range", "no finite range")}) {
    const Outcome outcome =
        RunProgram({Tool(), "plugins", "--dso=" + TestPlugin("odd_ops")},
                   {.environment = {Cat("ODD_OPS_DEFECT=", defect)}});
    EXPECT_EQ(outcome.status, 1) << defect;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace mortise
