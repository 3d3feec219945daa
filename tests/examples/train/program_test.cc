// The program's data, flags, output and checkpoints.

#include "program.h"

#include <csignal>

namespace mortise::train {
namespace {

using ::testing::ContainsRegex;
using ::testing::Key;

class Train : public OnASample {
 protected:
  Words Saving() const {
    return Command() + Words{"--checkpoint=" + checkpoint};
  }

  static void ExpectFailure(const Words& command, int status,
                            const std::string& words) {
    const Outcome outcome = RunProgram(command);
    EXPECT_EQ(outcome.status, status) << words;
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }
};

TEST_F(Train, ReportsProgressInPlainLinesOffATerminal) {
  EXPECT_THAT(
      Succeed(Command() + Words{"--batch=40"}),
      AllOf(HasSubstr("mlp on cpu:0 (1 replica): 6 steps of 40 examples\n"),
            ContainsRegex("\nstep 3/6  loss [0-9.]+  rate 0.00225 "),
            ContainsRegex("\nstep 3: test accuracy [0-9.]+% .[0-9]+ of 51.\n"),
            HasSubstr("\nstep 6: test accuracy"),
            HasSubstr("\nfallback: none\n"), Not(HasSubstr("\r"))));
}

TEST_F(Train, DrawsABarOnATerminalAndWipesIt) {
  // `script` gives its command a terminal.
  const std::string command =
      Cat("stty cols 80; '", Program()[0], "' --batch=50 --data='", data, "'");
  EXPECT_THAT(Succeed({"script", "-qec", command, "/dev/null"}),
              AllOf(HasSubstr("[========        ] step 2/4  loss"),
                    HasSubstr(" s left\r\033[Kstep 2: test accuracy")));
}

TEST_F(Train, EndsWithTheSameBitsHoweverOftenItIsKilled) {
  for (const Words& flags :
       {Words{"--schedule=noisy_linear_cosine:decay_steps=100"},
        Words{"--model=cnn", "--optimizer=sgd:momentum=0.9",
              "--device=parallel(cpu:0,cpu:1)",
              "--schedule=cosine_restarts:first_decay_steps=3"}}) {
    const TempDir runs;
    const Words command =
        Command() + flags + Words{"--batch=30", "--epochs=1000000"};
    const Words interrupted =
        command + Words{"--checkpoint=" + runs / "a", "--checkpoint-every=1"};
    int64_t step = 0;
    for (int kills = 0; kills < 3; ++kills) {
      Background run(interrupted);
      run.Await([&] { return StepIn(runs / "a") > step; });
      ASSERT_EQ(run.Kill().status, 128 + SIGKILL);
      step = StepIn(runs / "a");
    }
    const Words end = {Cat("--steps=", step + 2)};
    EXPECT_THAT(Succeed(interrupted + end),
                HasSubstr(Cat("resumed at step ", step, "\n")));
    Succeed(command + end + Words{"--checkpoint=" + runs / "b"});
    EXPECT_EQ(StepIn(runs / "a"), step + 2);
    EXPECT_TRUE(Get(runs / "a") == Get(runs / "b")) << flags[0];
  }
}

TEST_F(Train, TakesDataAndCheckpointFromAnotherScheme) {
  Succeed(Saving() + Words{"--batch=40", "--steps=4"});
  const Words remote =
      Program() + Words{"--batch=40", "--dso=" + TestPlugin("direct"),
                        "--data=direct://bare" + data,
                        "--checkpoint=direct://renames" + dir / "remote"};
  Succeed(remote + Words{"--steps=2"});
  EXPECT_THAT(Succeed(remote + Words{"--steps=4"}),
              HasSubstr("resumed at step 2\n"));
  EXPECT_TRUE(Get(dir / "remote") == Get(checkpoint));
}

// Stored checkpoints hold these names and texts, so they cannot change.
TEST_F(Train, KeepsTheLayoutOfItsCheckpoints) {
  Succeed(Saving() + Words{"--steps=1", "--optimizer=sgd:momentum=0.5",
                           "--learning-rate=0.25"});
  const training::Checkpoint saved = Open(checkpoint);
  EXPECT_EQ(saved.metadata(),
            (training::Metadata{
                {"batch", "100"},
                {"data", "100 examples, crc32 cc4b4cdd"},
                {"model", "mlp"},
                {"optimizer", "sgd:momentum=0.5,nesterov=false"},
                {"schedule", "cosine:learning_rate=0.25,decay_steps=2,alpha=0"},
                {"seed", "1"},
                {"step", "1"}}));
  EXPECT_THAT(saved.tensors(),
              ElementsAre(Key("hidden.bias"), Key("hidden.kernel"),
                          Key("optimizer.velocity.hidden.bias"),
                          Key("optimizer.velocity.hidden.kernel"),
                          Key("optimizer.velocity.output.bias"),
                          Key("optimizer.velocity.output.kernel"),
                          Key("output.bias"), Key("output.kernel")));
}

TEST_F(Train, RefusesACheckpointOfOtherSettingsAndLeavesIt) {
  Succeed(Saving() + Words{"--steps=1"});
  const std::string before = Get(checkpoint);
  for (const auto& [flag, fault] : training::Metadata{
           {"--model=cnn", "its model is 'mlp', not 'cnn'"},
           {"--batch=50", "its batch is '100', not '50'"},
           {"--seed=2", "its seed is '1', not '2'"},
           {"--optimizer=adam:beta_1=0.8", "its optimizer is 'adam:beta_1=0.9"},
           {"--epochs=3", "its schedule is"}}) {
    ExpectFailure(Saving() + Words{flag}, 1, fault);
  }
  const std::string images = "train-images-idx3-ubyte.gz";
  std::string other = FirstOf(images, 100);
  ++other.back();
  Put(Cat(data, "/", images), Gzip(other));
  ExpectFailure(Saving(), 1, "its data is '100 examples, crc32 ");
  EXPECT_TRUE(Get(checkpoint) == before);

  for (const auto& [content, fault] : training::Metadata{
           {before.substr(0, 5000), "truncated"},
           {Get(InSourceTree("tests/examples/train/foreign.safetensors")),
            "no step"}}) {
    Put(checkpoint, content);
    ExpectFailure(Saving(), 1, fault);
    EXPECT_EQ(Get(checkpoint), content);
  }
}

TEST_F(Train, OnlyEvaluatesACheckpointThatHasReachedTheEnd) {
  const int correct = CorrectIn(Succeed(Saving()));
  const std::string before = Get(checkpoint);
  const std::string again = Succeed(Saving() + Words{"--steps=1"});
  EXPECT_THAT(again, HasSubstr("resumed at step 2\nstep 2: test accuracy"));
  EXPECT_EQ(CorrectIn(again), correct);
  EXPECT_TRUE(Get(checkpoint) == before);
}

TEST_F(Train, StopsWithoutSavingOnceTheLossIsNotFinite) {
  ExpectFailure(Saving() + Words{"--optimizer=sgd", "--learning-rate=1e30"}, 1,
                "try a lower learning rate");
  EXPECT_EQ(StepIn(checkpoint), 0);
}

TEST_F(Train, NamesWhatIsWrongWithTheData) {
  const std::string images = "t10k-images-idx3-ubyte.gz";
  const std::string labels = "t10k-labels-idx1-ubyte.gz";
  const std::string idx = FirstOf(images, 51);
  const std::string zipped = Gzip(idx);
  const auto with = [](std::string content, size_t at, int byte) {
    content[at] = static_cast<char>(byte);
    return content;
  };
  const auto expect = [&](const std::string& file, const std::string& content,
                          const char* fault) {
    Put(Cat(data, "/", file), content);
    const Outcome outcome = RunProgram(Command());
    EXPECT_EQ(outcome.status, 1) << fault;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(file), HasSubstr(fault)));
  };
  expect(images, idx, "not valid gzip");
  expect(images, zipped.substr(0, zipped.size() - 1), "gzip data is truncated");
  expect(images, with(zipped, zipped.size() - 6, ~zipped[zipped.size() - 6]),
         "incorrect data check");
  expect(images, Gzip(idx.substr(0, 10)), "IDX header is truncated");
  expect(images, Gzip(FirstOf(labels, 51)), "starts with 0x801, not 0x803");
  expect(images, Gzip(with(idx, 4, 255)), "must have from 1 to 1000000");
  expect(images, Gzip(with(idx, 15, 32)), "a side of 32, not 28");
  expect(images, Gzip(with(idx, 7, 52)), "less than the 52 examples");
  expect(images, Gzip(idx + "x"), "more than the 51 examples");
  expect(images, Gzip(FirstOf(images, 50)), "has 50 images, but");
  // Good again, in two gzip members.
  Put(Cat(data, "/", images), Gzip(idx.substr(0, 9)) + Gzip(idx.substr(9)));
  expect(labels, Gzip(with(FirstOf(labels, 51), 10, 10)),
         "example 2 has the label 10");
}

TEST_F(Train, RefusesWrongFlags) {
  for (const auto& [flag, fault] :
       training::Metadata{{"--batch=0", "--batch"},
                          {"--model=vit", "vit"},
                          {"--checkpoint=", "--checkpoint= needs a value"},
                          {"--optimizer=lion", "the kinds are sgd and adam"},
                          {"--learning-rate=-1", "learning_rate must be"},
                          {"--option=falback=", "the nearest is 'fallback'"}}) {
    ExpectFailure(Command() + Words{flag}, 2, fault);
  }
  ExpectFailure(Command() + Words{"--device=tpu:0"}, 1, "tpu");
  ExpectFailure(Program() + Words{"--data=" + dir / "none"}, 1, "none/t10k");
  ExpectFailure(Command() + Words{"--checkpoint=" + dir / "none/c"}, 1,
                "save checkpoint");
}

}  // namespace
}  // namespace mortise::train
