// The program with only its device changed, against a run on one CPU.

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "program.h"

namespace mortise::train {
namespace {

using ::testing::ContainsRegex;

std::vector<float> Floats(std::string_view bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

// Relative to the largest of the wanted values. NaN counts as infinite.
float Difference(const std::vector<float>& wanted,
                 const std::vector<float>& found) {
  float largest = 0;
  float furthest = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::isnan(found.at(i))) return INFINITY;
    largest = std::max(largest, std::abs(wanted[i]));
    furthest = std::max(furthest, std::abs(wanted[i] - found[i]));
  }
  return furthest / largest;
}

class TrainOn : public OnASample {
 protected:
  // An epoch is batches of 49, 49 and 2, and the test set has 51. So two or
  // three replicas get unequal shares, or none. SGD, unlike Adam, would show a
  // gradient that is N times too large.
  Words Course(const std::string& path) const {
    return Command() + flags +
           Words{"--batch=49", "--steps=4", "--checkpoint=" + path};
  }

  // Gives the output of the run on the device.
  std::string ExpectSameAsOneCpu(const Words& device,
                                 const Words& launcher = {}) const {
    const TempDir runs;
    const std::string alone = Succeed(Course(runs / "alone"));
    std::string output = Succeed(launcher + Course(runs / "device") + device);
    EXPECT_EQ(CorrectIn(output), CorrectIn(alone));
    EXPECT_NEAR(FirstLoss(output), FirstLoss(alone), 0.002);

    const training::Checkpoint wanted = Open(runs / "alone");
    const training::Checkpoint found = Open(runs / "device");
    EXPECT_EQ(found.metadata(), wanted.metadata());
    for (const auto& [name, tensor] : wanted.tensors()) {
      EXPECT_LT(Difference(Floats(tensor.bytes),
                           Floats(found.tensors().at(name).bytes)),
                1e-4)
          << name;
    }
    return output;
  }

  static double FirstLoss(const std::string& output) {
    return std::stod(output.substr(output.find("  loss ")).substr(7));
  }

  Words flags = {"--optimizer=sgd:momentum=0.9"};
};

TEST_F(TrainOn, TwoCpusOnThreads) {
  EXPECT_THAT(ExpectSameAsOneCpu({"--device=parallel(cpu:0,cpu:1)"}),
              HasSubstr("(2 replicas)"));
}

TEST_F(TrainOn, ThreeCpusWithTheCnn) {
  flags.emplace_back("--model=cnn");
  EXPECT_THAT(
      ExpectSameAsOneCpu({"--device=parallel(cpu:0,parallel(cpu:1,cpu:2))"}),
      HasSubstr("(3 replicas)"));
}

TEST_F(TrainOn, IsolatedCpus) {
  ExpectSameAsOneCpu({"--device=parallel(cpu:0,cpu:1)", "--isolate"});
}

TEST_F(TrainOn, TheLoggingAndShadowExamples) {
  ExpectSameAsOneCpu({"--dso=" + Built("examples/logging.so"),
                      "--dso=" + Built("examples/shadow.so"),
                      "--device=logging(shadow(cpu:0,cpu:1))"});
}

TEST_F(TrainOn, TheOneKernelExampleThroughFallback) {
  const Words device = {"--dso=" + Built("examples/matmul.so"),
                        "--device=matmul:0"};
  EXPECT_THAT(ExpectSameAsOneCpu(device),
              AllOf(ContainsRegex("matmul:0.fallback.Add [1-9]"),
                    Not(HasSubstr("fallback.BiasAdd")),
                    Not(HasSubstr("fallback.MatMul"))));
  const Outcome forbidden =
      RunProgram(Command() + device + Words{"-o", "fallback="});
  EXPECT_EQ(forbidden.status, 1);
  EXPECT_THAT(forbidden.err, HasSubstr("fallback is forbidden"));
}

// The child of `parent` that has loaded a plugin, or 0.
pid_t HelperFor(pid_t parent, const std::string& plugin) {
  const std::string tasks = Cat("/proc/", parent, "/task");
  for (const auto& task : std::filesystem::directory_iterator(tasks)) {
    std::istringstream children(Get(task.path() / "children"));
    for (pid_t child = 0; children >> child;) {
      if (Get(Cat("/proc/", child, "/maps")).find(plugin) !=
          std::string::npos) {
        return child;
      }
    }
  }
  return 0;
}

TEST_F(TrainOn, AComponentWhoseProcessIsKilledFailsAndNamesIt) {
  Background run(Command() +
                 Words{"--isolate", "--device=parallel(cpu:0,reference:0)",
                       "--batch=4", "--epochs=1000000", "--checkpoint-every=2",
                       "--checkpoint=" + checkpoint});
  run.Await([&] { return StepIn(checkpoint) > 0; });
  const pid_t helper = HelperFor(run.pid(), BundledPlugin("reference"));
  ASSERT_GT(helper, 0);
  ASSERT_EQ(kill(helper, SIGKILL), 0);
  const Outcome outcome = run.Finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("on reference:0"));
  EXPECT_GT(StepIn(checkpoint), 0);
}

#ifdef MORTISE_BUILD_OPENCL
TEST_F(TrainOn, OpenClWithFallbackForbidden) {
  // With a tiny epsilon, Adam would magnify the rounding of gradients near 0.
  for (const char* optimizer : {"sgd:momentum=0.9", "adam:epsilon=0.001"}) {
    flags = {"--optimizer", optimizer};
    EXPECT_THAT(ExpectSameAsOneCpu({"--device=opencl:0", "-o", "fallback="}),
                HasSubstr("fallback: none"));
  }
}

TEST_F(TrainOn, ACpuAndOpenCl) {
  ExpectSameAsOneCpu({"--device=parallel(cpu:0,opencl:0)", "-o", "fallback="});
}
#endif

#ifdef MORTISE_BUILD_MPI
Words TwoRanks() { return {InSourceTree("tests/plugins/mpi/mpirun.sh"), "2"}; }

TEST_F(TrainOn, TwoMpiRanksOfWhichOnePrints) {
  const std::string output =
      ExpectSameAsOneCpu({"--device=mpi(cpu:0)"}, TwoRanks());
  EXPECT_THAT(output, AllOf(HasSubstr("(2 replicas)"), Not(HasSubstr("\033"))));
  EXPECT_EQ(output.find("(2 replicas)"), output.rfind("(2 replicas)"));
}

TEST_F(TrainOn, MpiRanksThatSeeDifferentCheckpointsIsRefused) {
  Succeed(Command() + Words{"--steps=1", "--checkpoint=" + checkpoint + "0"});
  const Outcome outcome = RunProgram(
      TwoRanks() +
      Words{"sh", "-c", R"(exec "$@" --checkpoint="$0$OMPI_COMM_WORLD_RANK")",
            checkpoint} +
      Command() + Words{"--device=mpi(cpu:0)"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("the processes differ"));
}

TEST_F(TrainOn, MpiRanksEndsWhenTheFirstCannotSave) {
  const Outcome outcome = RunProgram(TwoRanks() + Course(dir / "none/c") +
                                     Words{"--device=mpi(cpu:0)"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("save checkpoint"));
}
#endif

}  // namespace
}  // namespace mortise::train
