#include "program.h"

#include <arpa/inet.h>
#include <unistd.h>
#include <zlib.h>

#include <csignal>
#include <cstring>

namespace mortise::train {
namespace {

constexpr std::chrono::minutes kPatience(2);

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words Program() { return {MORTISE_TRAIN_PROGRAM}; }

std::string Succeed(const Words& command, const RunOptions& options) {
  const Outcome outcome = RunProgram(command, options);
  if (outcome.status == 0) return outcome.out;
  throw std::runtime_error(
      Cat("exit status ", outcome.status, "\n", outcome.out, outcome.err));
}

training::Checkpoint Open(const std::string& path) {
  const Host host = Must(Host::Create());
  Must(host.Load(BundledPlugin("posix")));
  return Must(training::Checkpoint::Load(kForever, host, path));
}

int64_t StepIn(const std::string& path) {
  return Exists(path) ? std::stoll(Open(path).metadata().at("step")) : -1;
}

int CorrectIn(const std::string& output) {
  return std::stoi(output.substr(output.rfind("% (")).substr(3));
}

std::string Gzip(std::string_view content) {
  const TempDir dir;
  gzFile file = gzopen((dir / "z").c_str(), "wb1");
  gzwrite(file, content.data(), content.size());
  gzclose(file);
  return Get(dir / "z");
}

std::string FirstOf(const std::string& file, uint32_t count) {
  const bool images = file.find("images") != file.npos;
  std::string content(images ? 16 + 784 * count : 8 + count, '\0');
  gzFile source = gzopen(Cat(kFashionMnist, "/", file).c_str(), "rb");
  EXPECT_EQ(gzread(source, content.data(), content.size()), content.size());
  gzclose(source);
  const uint32_t word = htonl(count);
  std::memcpy(&content[4], &word, sizeof word);
  return content;
}

void OnASample::SetUp() {
  NEEDS(Exists(kFashionMnist), "install dataset-fashion-mnist");
  for (const std::string part : {"train", "t10k"}) {
    for (const char* kind : {"-images-idx3", "-labels-idx1"}) {
      const std::string file = Cat(part, kind, "-ubyte.gz");
      Put(Cat(data, "/", file),
          Gzip(FirstOf(file, part == "train" ? 100 : 51)));
    }
  }
}

Words OnASample::Command() const {
  return Program() + Words{"--data=" + data, "-o", "file:durable=false"};
}

Background::Background(const Words& command) {
  const std::string file = dir_ / "pid";
  const Words shell = {
      "sh", "-c", R"(echo $$ >"$0.new"; mv "$0.new" "$0"; exec "$@")", file};
  outcome_ =
      std::async(std::launch::async, RunProgram, shell + command, RunOptions{});
  Await([&] { return Exists(file); });
  pid_ = std::stoi(Get(file));
}

bool Background::EndsWithin(std::chrono::milliseconds time) const {
  return outcome_.wait_for(time) == std::future_status::ready;
}

void Background::Await(const std::function<bool()>& condition) {
  const Context limit = kForever.WithTimeout(kPatience);
  while (!condition()) {
    Must(limit.Check());
    if (EndsWithin(std::chrono::milliseconds(5))) {
      throw std::runtime_error("it ended early: " + outcome_.get().err);
    }
  }
}

Outcome Background::Kill() {
  if (!EndsWithin({})) kill(pid_, SIGKILL);
  return outcome_.get();
}

Outcome Background::Finish() {
  EndsWithin(kPatience);
  return Kill();
}

}  // namespace mortise::train
