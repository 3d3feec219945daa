#include "support/testing.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <sstream>

#include "support/rounds.h"

namespace mortise {
namespace {

constexpr bool kForkMayCopyAHeldAllocatorLock = kSanitized;

bool OtherThreadsSleep() {
  std::error_code hidden;  // A test may have mounted over it.
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/self/task", hidden)) {
    if (thread.path().filename() == std::to_string(gettid())) continue;
    std::string line;
    std::getline(std::ifstream(thread.path() / "stat"), line);
    if (line.find(") S ") == std::string::npos) return false;
  }
  return true;
}

// Twice in a row, since one thread may wake another while they are looked at.
void AwaitOtherThreadsAsleep() {
  const Context patience = kForever.WithTimeout(std::chrono::seconds(60));
  for (int quiet = 0; quiet < 2; quiet = OtherThreadsSleep() ? quiet + 1 : 0) {
    Must(patience.Check());
    std::this_thread::sleep_for(std::chrono::microseconds(300));
  }
}

}  // namespace

::testing::AssertionResult FailsWith(
    const absl::Status& status, mortise_code code,
    std::initializer_list<std::string_view> words) {
  if (CodeOf(status) != code)
    return ::testing::AssertionFailure() << "got " << status;
  for (const std::string_view word : words) {
    if (MessageOf(status).find(word) == std::string_view::npos) {
      return ::testing::AssertionFailure()
             << "no \"" << word << "\" in " << status;
    }
  }
  return ::testing::AssertionSuccess();
}

void LogRecorder::Add(void* self, int32_t, mortise_string message) {
  auto& recorder = *static_cast<LogRecorder*>(self);
  const std::lock_guard lock(recorder.mutex_);
  recorder.lines_.emplace_back(View(message));
}

std::vector<std::string> LogRecorder::lines() {
  const std::lock_guard lock(mutex_);
  return lines_;
}

namespace {

// Before any test, in every test program.
[[maybe_unused]] const bool kOffline = [] {
  std::istringstream lines(Get(InSourceTree("tests/support/offline.env")));
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line[0] == '#') continue;
    if (const size_t equals = line.find('='); equals != line.npos) {
      setenv(line.substr(0, equals).c_str(), &line[equals + 1], 1);
      continue;
    }
    for (char** each = environ; *each;) {
      const std::string variable = *each;
      if (!variable.starts_with(line) ||
          unsetenv(variable.substr(0, variable.find('=')).c_str()) != 0) {
        ++each;
      }
    }
  }
  return true;
}();

}  // namespace

Host NewHost(const std::vector<std::string>& test_plugins, uint64_t flags,
             const mortise_host_config* config) {
  Host host = Must(Host::Create(config));
  for (const char* name : {"posix", "memory", "cpu", "parallel"}) {
    Must(host.Load(BundledPlugin(name), flags));
  }
  for (const std::string& name : test_plugins)
    Must(host.Load(TestPlugin(name), flags));
  return host;
}

std::vector<std::string> NamesOf(const std::vector<Entry>& entries) {
  std::vector<std::string> names;
  names.reserve(entries.size());
  for (const Entry& entry : entries) names.push_back(entry.name);
  return names;
}

std::string Noise(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<uint64_t> words(size / 8 + 1);
  std::generate(words.begin(), words.end(), random);
  return {reinterpret_cast<const char*>(words.data()), size};
}

void OnThreads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

bool InChild(const std::function<void()>& work) {
  std::fflush(nullptr);
  if (kForkMayCopyAHeldAllocatorLock) AwaitOtherThreadsAsleep();
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    try {
      work();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  return WaitForExit(child) == 0;
}

}  // namespace mortise
