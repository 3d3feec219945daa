// Running examples/train, and looking at what it leaves.

#ifndef MORTISE_TESTS_TRAIN_PROGRAM_H_
#define MORTISE_TESTS_TRAIN_PROGRAM_H_

#include <functional>
#include <future>

#include "support/testing.h"
#include "training/checkpoint.h"

namespace mortise::train {

using Words = std::vector<std::string>;

inline constexpr char kFashionMnist[] = "/usr/share/datasets/fashion-mnist";

Words operator+(Words first, const Words& second);
// The program's path, as the start of a command.
Words Program();

// Throws unless the command succeeds. Gives its standard output.
std::string Succeed(const Words& command, const RunOptions& options = {});

training::Checkpoint Open(const std::string& path);
// -1 if the checkpoint is not there yet.
int64_t StepIn(const std::string& path);
// The test examples that were right in the last evaluation.
int CorrectIn(const std::string& output);

std::string Gzip(std::string_view content);
// The first examples of a file of Fashion-MNIST, as IDX and not compressed.
std::string FirstOf(const std::string& file, uint32_t count);

// Has the first 100 training examples and 51 test examples.
class OnASample : public testing::Test {
 protected:
  void SetUp() override;
  Words Command() const;

  const TempDir dir;
  const std::string data = dir / "data";
  const std::string checkpoint = dir / "checkpoint";
};

// A command in the background, which is killed if it is left running.
class Background {
 public:
  explicit Background(const Words& command);
  ~Background() { Kill(); }

  pid_t pid() const { return pid_; }
  // Throws if the command ends first.
  void Await(const std::function<bool()>& condition);
  Outcome Kill();
  // Kills it only if it hangs.
  Outcome Finish();

 private:
  bool EndsWithin(std::chrono::milliseconds time) const;

  const TempDir dir_;
  std::shared_future<Outcome> outcome_;
  pid_t pid_ = 0;
};

}  // namespace mortise::train

#endif  // MORTISE_TESTS_TRAIN_PROGRAM_H_
