// What isolation costs: reads against the same reads in process, and a small
// call against a bare round trip over a socket. Each pair takes turns, so that
// a ratio is of two measurements made moments apart.

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <random>

#include "mortise/host/host.h"

namespace mortise {
namespace {

constexpr size_t kRead = 1 << 20;
constexpr int kRounds = 15;

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}
void Verify(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

Host NewHost(uint64_t flags) {
  Host host = Must(Host::Create());
  Must(host.Discover(flags));
  Must(host.SetOption("file", "durable", "false"));
  return host;
}

using Step = std::function<void(int index)>;

double MicrosecondsEach(int count, const Step& step) {
  const auto start = Context::Clock::now();
  for (int i = 0; i < count; ++i) step(i);
  return std::chrono::duration<double, std::micro>(Context::Clock::now() -
                                                   start)
             .count() /
         count;
}

// Prints medians, and the ratio of `over`'s time to `under`'s with its range.
void Compare(const char* title, int count, const char* over_name,
             const Step& over, const char* under_name, const Step& under) {
  std::vector<double> overs, unders, ratios;
  for (int round = 0; round < kRounds; ++round) {
    overs.push_back(MicrosecondsEach(count, over));
    unders.push_back(MicrosecondsEach(count, under));
    ratios.push_back(overs.back() / unders.back());
  }
  for (auto* samples : {&overs, &unders, &ratios})
    std::sort(samples->begin(), samples->end());
  std::printf("%s\n  %s %.1f us, %s %.1f us: ratio %.2f (%.2f to %.2f)\n",
              title, over_name, overs[kRounds / 2], under_name,
              unders[kRounds / 2], ratios[kRounds / 2], ratios.front(),
              ratios.back());
}

void CompareReads(const Host& near, const Host& far, const std::string& path,
                  size_t blocks) {
  std::string content(blocks * kRead, '\0');
  std::generate(content.begin(), content.end(), std::minstd_rand());
  Must(near.WriteFile({}, path, content));
  std::string block(kRead, '\0');
  const auto reading = [&](const Host& host) -> Step {
    const std::shared_ptr<Reader> reader =
        Must(host.files().OpenReader({}, path, {}));
    Step step = [&block, blocks, reader](int index) {
      Verify(Must(reader->ReadAt({}, index % blocks * kRead, block)) == kRead,
             "a short read");
    };
    for (size_t i = 0; i < blocks; ++i) {
      step(static_cast<int>(i));
      Verify(content.compare(i * kRead, kRead, block) == 0, "wrong bytes");
    }
    return step;
  };
  Compare(Cat("1 MiB reads of a cached ", blocks,
              " MiB file (target: at least 0.60)")
              .c_str(),
          1024, "in process", reading(near), "isolated", reading(far));
}

void CompareCalls(const Host& far, int socket) {
  char message[64] = {};
  Compare(
      "stat of mem:/// (target: at most 1.50)", 5000, "isolated",
      [&](int) {
        Verify(
            Must(far.files().Stat({}, "mem:///", 0)).kind == Kind::kDirectory,
            "wrong kind");
      },
      "socket round trip",
      [&](int) {
        Verify(write(socket, message, sizeof message) > 0 &&
                   read(socket, message, sizeof message) > 0,
               "the echo failed");
      });
}

void Run(const std::string& path) {
  int ends[2];
  Verify(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0,
         "no socket");
  if (fork() == 0) {
    close(ends[0]);
    char message[64];
    while (read(ends[1], message, sizeof message) > 0 &&
           write(ends[1], message, sizeof message) > 0) {
    }
    _exit(0);
  }
  const Host near = NewHost(0);
  const Host far = NewHost(MORTISE_LOAD_ISOLATED);
  for (const size_t blocks : {256, 8}) CompareReads(near, far, path, blocks);
  CompareCalls(far, ends[0]);
  close(ends[0]);
}

}  // namespace
}  // namespace mortise

int main() {
  const std::string path = std::filesystem::temp_directory_path() /
                           mortise::Cat("mortise-bench-", getpid());
  int status = 0;
  try {
    mortise::Run(path);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    status = 1;
  }
  unlink(path.c_str());
  return status;
}
