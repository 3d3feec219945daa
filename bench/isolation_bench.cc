// What isolation costs: reads against the same reads in process, and a small
// call against a bare round trip over a socket. Each pair takes turns, so that
// a ratio is of two measurements made moments apart.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <random>

#include "mortise/host/host.h"

namespace mortise {
namespace {

constexpr size_t kRead = 1 << 20;
constexpr int kReads = 2048;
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

// The least that two processes can do with shared memory, with nothing of
// Mortise's in it: one reads pieces in, the other copies them out, both spin.
void BareReads(int file, size_t blocks, int count, char* block) {
  constexpr size_t kPiece = 128 << 10;
  struct Shared {
    alignas(4096) std::atomic<size_t> wanted;
    alignas(4096) std::atomic<size_t> ready;
    alignas(4096) char window[kRead];
  };
  auto* shared =
      static_cast<Shared*>(mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Verify(shared != MAP_FAILED, "no shared memory");
  const pid_t child = fork();
  Verify(child >= 0, "no process");
  if (child == 0) alarm(60);
  for (size_t at = 0; at < count * kRead; at += kPiece) {
    char* piece = shared->window + at % kRead;
    if (child == 0) {
      while (shared->wanted <= at) continue;
      const auto offset = static_cast<off_t>(at % (blocks * kRead));
      if (pread(file, piece, kPiece, offset) < 0) std::perror("pread");
      shared->ready = at + kPiece;
    } else {
      if (at % kRead == 0) shared->wanted = at + kRead;
      while (shared->ready <= at) continue;
      std::memcpy(block + at % kRead, piece, kPiece);
    }
  }
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  munmap(shared, sizeof(Shared));
}

void CompareReads(const Host& near, const Host& far, const std::string& path,
                  size_t blocks) {
  std::string content(blocks * kRead, '\0');
  std::generate(content.begin(), content.end(), std::minstd_rand());
  Must(near.WriteFile({}, path, content));
  // On some processors the kernel copies several times slower to an address
  // that is not aligned, which would flatter isolation.
  alignas(4096) static char block[kRead];
  const auto reading = [&](const Host& host) -> Step {
    const std::shared_ptr<Reader> reader =
        Must(host.files().OpenReader({}, path, {}));
    Step step = [blocks, reader](int index) {
      Verify(Must(reader->ReadAt({}, index % blocks * kRead, block)) == kRead,
             "a short read");
    };
    for (size_t i = 0; i < blocks; ++i) {
      step(static_cast<int>(i));
      Verify(content.compare(i * kRead, kRead, block, kRead) == 0,
             "wrong bytes");
    }
    return step;
  };
  Compare(Cat("1 MiB reads of a cached ", blocks,
              " MiB file (target: at least 0.60)")
              .c_str(),
          kReads, "in process", reading(near), "isolated", reading(far));

  // Its first step does the work of all, and the division shares that out.
  const int file = open(path.c_str(), O_RDONLY);
  const Step bare = [&](int index) {
    if (index > 0) return;
    BareReads(file, blocks, kReads, block);
    Verify(content.compare((kReads - 1) % blocks * kRead, kRead, block,
                           kRead) == 0,
           "wrong bytes");
  };
  Compare("  against the limit for shared memory", kReads, "bare pipeline",
          bare, "isolated", reading(far));
  close(file);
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
