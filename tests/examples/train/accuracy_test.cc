// The program with its defaults, on all of Fashion-MNIST.

#include <unistd.h>

#include "program.h"

namespace mortise::train {
namespace {

class FashionMnist : public testing::Test {
 protected:
  void SetUp() override {
    NEEDS(access(kFashionMnist, F_OK) == 0, "install dataset-fashion-mnist");
  }
};

TEST_F(FashionMnist, TheMlpReaches85PercentAndTheSameBitsIfKilled) {
  const TempDir dir;
  const std::string output =
      Succeed(Program() + Words{"--checkpoint=" + dir / "whole"});
  EXPECT_THAT(output, HasSubstr(" of 10000)"));
  EXPECT_GE(CorrectIn(output), 8500) << output;

  const Words command = Program() + Words{"--checkpoint=" + dir / "killed"};
  Background run(command + Words{"--checkpoint-every=1"});
  run.Await([&] { return StepIn(dir / "killed") > 20; });
  run.Kill();
  ASSERT_LT(StepIn(dir / "killed"), StepIn(dir / "whole"));
  EXPECT_THAT(Succeed(command), HasSubstr("resumed at step"));
  EXPECT_TRUE(Get(dir / "killed") == Get(dir / "whole"));
}

TEST_F(FashionMnist, TheCnnReaches88Percent) {
  const std::string output = Succeed(Program() + Words{"--model=cnn"});
  EXPECT_GE(CorrectIn(output), 8800) << output;
}

}  // namespace
}  // namespace mortise::train
