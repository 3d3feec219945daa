// What only an isolated plugin does. Tests named InAndOut cover the rest.

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>

#include "support/rounds.h"
#include "support/testing.h"

namespace mortise {
namespace {

using namespace std::chrono_literals;

// The helper that this process has started for a plugin, or 0.
pid_t HelperOf(const std::string& plugin) {
  std::error_code ignored;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc", ignored)) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    siginfo_t info{};
    const bool ours =
        pid > 0 && waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
    if (!ours || info.si_pid != 0) continue;
    std::string command;
    try {
      std::ifstream file(entry.path() / "cmdline");
      std::getline(file, command);
    } catch (const std::exception&) {  // It has just gone.
    }
    if (command.find(plugin) != std::string::npos) return pid;
  }
  return 0;
}

// Returns once it is dead; the host may not know yet.
void Kill(pid_t helper) {
  ASSERT_GT(helper, 0);
  kill(helper, SIGKILL);
  siginfo_t info{};
  waitid(P_PID, helper, &info, WEXITED | WNOWAIT);
}

class Isolation : public ::testing::Test {
 protected:
  // A call that races with the death may fail; the one after it may not.
  void KillAndSettle(const std::string& plugin,
                     const std::function<absl::Status()>& call) {
    Kill(HelperOf(plugin));
    const absl::Status status = call();
    if (absl::IsUnavailable(status)) {
      EXPECT_ERROR(status, UNAVAILABLE, plugin, "SIGKILL");
    }
  }
  void KillPosix() {
    KillAndSettle(BundledPlugin("posix"),
                  [&] { return host_.Exists(kForever, disk_.path()); });
  }

  const TempDir disk_;
  const Host host_ = NewHost({"probe"}, MORTISE_LOAD_ISOLATED);
};

TEST_F(Isolation, ACrashIsAnErrorAndTheNextCallWorks) {
  const std::pair<const char*, const char*> ends[] = {
      {"crash", "killed by SIGSEGV"},
      {"exit", "exited with status 7"},
      {"babble", "malformed reply"}};
  for (const auto& [command, cause] : ends) {
    const std::string pid = Must(host_.ReadFile(kForever, "probe:///pid"));
    EXPECT_NE(pid, Cat(getpid()));
    EXPECT_ERROR(host_.ReadFile(kForever, Cat("probe:///", command)),
                 UNAVAILABLE, TestPlugin("probe"), cause);
    EXPECT_NE(Must(host_.ReadFile(kForever, "probe:///pid")), pid);
    EXPECT_EQ(kill(std::stoi(pid), 0), -1);  // Not even a zombie is left.
  }
}

TEST_F(Isolation, ACrashAtLoadIsAnError) {
  EXPECT_ERROR(host_.Load(TestPlugin("dies_at_load"), MORTISE_LOAD_ISOLATED),
               UNAVAILABLE, "dies_at_load.so", "SIGABRT");
}

TEST_F(Isolation, APluginInThisProcessIsNotPassedOffAsIsolated) {
  EXPECT_ERROR(NewHost().Load(BundledPlugin("posix"), MORTISE_LOAD_ISOLATED),
               FAILED_PRECONDITION, "already");
}

TEST_F(Isolation, AHangEndsAtTheDeadlineOrTheTimeLimit) {
  Must(host_.SetOption("probe://limited", "hang_timeout_ms", "1500"));
  Must(host_.Exists(kForever, "probe:///"));
  EXPECT_ERROR(host_.ReadFile(kForever.WithTimeout(300ms), "probe:///hang"),
               DEADLINE_EXCEEDED, TestPlugin("probe"), "did not answer",
               "SIGKILL");
  EXPECT_ERROR(host_.ReadFile(kForever, "probe://limited/hang"),
               DEADLINE_EXCEEDED, "did not answer");
  EXPECT_OK(host_.Exists(kForever, "probe:///"));
}

TEST_F(Isolation, OneCallDoesNotWaitForAnotherThreads) {
  std::atomic<bool> cancelled = false;
  OnThreads(2, [&](int index) {
    if (index == 0) {
      EXPECT_ERROR(host_.ReadFile(Context(&cancelled), "probe:///wait"),
                   CANCELLED);
      return;
    }
    while (!host_.Counters().contains("probe.waits")) std::this_thread::yield();
    EXPECT_EQ(Must(host_.Children(kForever, "probe:///many")).size(), 2000U);
    cancelled = true;
  });
}

TEST_F(Isolation, AnOpenWriterOrCursorFailsForGood) {
  Put(disk_ / "file", "old");
  const auto writer =
      Must(host_.files().OpenWriter(kForever, disk_ / "file", {}));
  const auto cursor = Must(host_.files().OpenCursor(kForever, disk_.path(), 0));
  Must(writer->Write(kForever, "new"));
  KillPosix();
  EXPECT_ERROR(writer->Commit(kForever), UNAVAILABLE, "posix.so", "SIGKILL");
  EXPECT_ERROR(cursor->Next(kForever), UNAVAILABLE, "SIGKILL");
  EXPECT_EQ(Must(host_.ReadFile(kForever, disk_ / "file")), "old");
  EXPECT_THAT(Names(disk_.path()), ElementsAre("file"));
}

TEST_F(Isolation, AReaderReopensOnlyAtItsVersion) {
  Put(disk_ / "file", "old");
  const auto reader =
      Must(host_.files().OpenReader(kForever, disk_ / "file", {}));
  char text[9];
  KillPosix();
  EXPECT_EQ(std::string(text, Must(reader->ReadAt(kForever, 0, text))), "old");
  Must(host_.WriteFile(kForever, disk_ / "file", "new"));
  KillPosix();
  EXPECT_EQ(ReasonOf(reader->ReadAt(kForever, 0, text).status()),
            MORTISE_REASON_VERSION_CHANGED);
}

TEST_F(Isolation, AStoreThatLivedInTheHelperReportsItsLoss) {
  Must(host_.WriteFile(kForever, "mem:///file", "x"));
  const auto reader =
      Must(host_.files().OpenReader(kForever, "mem:///file", {}));
  KillAndSettle(BundledPlugin("memory"),
                [&] { return reader->ReadAt(kForever, 0, {}).status(); });
  EXPECT_ERROR(host_.Exists(kForever, "mem:///file"), DATA_LOSS, "mem://",
               "now empty");
  Must(host_.WriteFile(kForever, "mem:///file", "y"));
  EXPECT_ERROR(reader->ReadAt(kForever, 0, {}), DATA_LOSS);
}

TEST_F(Isolation, DeviceMemoryIsLostAndTheDeviceComesBack) {
  const Place cpu = Must(host_.OpenPlace(kForever, "cpu:0"));
  const Tensor old = Must(cpu.Create<float>(kForever, {}, {1}));
  Must(cpu.Run(kForever, {"Add"}, {old, old}));
  KillAndSettle(BundledPlugin("cpu"),
                [&] { return host_.CountDevices(kForever, "cpu").status(); });
  EXPECT_EQ(ReasonOf(old.Read<float>(kForever).status()),
            MORTISE_REASON_DEVICE_LOST);
  EXPECT_ERROR(cpu.Run(kForever, {"Add"}, {old, old}), UNAVAILABLE, "cpu:0",
               "lost");
  EXPECT_ERROR(cpu.Synchronize(kForever), UNAVAILABLE, "queued");
  const std::vector<float> twos(3 << 20, 2);  // Several windows.
  const Tensor fresh =
      Must(cpu.Create<float>(kForever, {std::ssize(twos)}, twos));
  const Tensor sum = Must(cpu.Run(kForever, {"Sum"}, {fresh}));
  EXPECT_THAT(
      Must(Must(cpu.Run(kForever, {"Add"}, {sum, sum})).Read<float>(kForever)),
      ElementsAre(12 << 20));
  EXPECT_TRUE(Must(fresh.Read<float>(kForever)) == twos);
}

TEST_F(Isolation, RelativePathsFollowTheHost) {
  Put(disk_ / "sub/file", "x");
  EXPECT_TRUE(InChild([&] {
    Must(host_.Exists(kForever, "."));
    ASSERT_EQ(chdir((disk_ / "sub").c_str()), 0);
    EXPECT_EQ(Must(host_.ReadFile(kForever, "file")), "x");
  }));
}

TEST(DiscoveredInIsolation, APluginHasAHelperOnlyOnceItIsUsed) {
  const Host host = Must(Host::Create());
  Must(host.Discover(MORTISE_LOAD_ISOLATED));
  EXPECT_EQ(HelperOf(Built("lib/mortise")), 0);
  Must(host.WriteFile(kForever, "mem://a/f", "x"));
  EXPECT_GT(HelperOf(BundledPlugin("memory")), 0);
  EXPECT_EQ(HelperOf(BundledPlugin("posix")), 0);
}

TEST_F(Isolation, NewFilesHaveTheUmaskThatTheHostHasNow) {
  FileSystem& files = host_.files();
  const auto mode_of = [&](const char* name) {
    return static_cast<int>(
        std::filesystem::status(disk_ / name).permissions());
  };
  // A helper keeps the last mask that it took, so each call gets another.
  const mode_t before = umask(077);
  Must(host_.WriteFile(kForever, disk_ / "secret", "x"));
  umask(027);
  Must(files.MakeDirectory(kForever, disk_ / "shared"));
  umask(077);
  Must(files.MakeDirectoryWith(kForever, disk_ / "private",
                               {.initial_mode = 0777}));
  umask(0);
  Must(host_.WriteFile(kForever, disk_ / "open", "x"));
  umask(027);
  Must(files.Copy(kForever, disk_ / "open", disk_ / "copy", 0));
  umask(before);
  EXPECT_EQ(mode_of("secret"), 0600);
  EXPECT_EQ(mode_of("shared"), 0750);
  EXPECT_EQ(mode_of("private"), 0700);
  EXPECT_EQ(mode_of("open"), 0666);
  EXPECT_EQ(mode_of("copy"), 0640);
}

TEST_F(Isolation, StandardInputIsWhatTheHostHasNow) {
  Put(disk_ / "file", "redirected");
  EXPECT_TRUE(InChild([&] {
    Must(host_.Exists(kForever, "."));
    ASSERT_TRUE(std::freopen((disk_ / "file").c_str(), "r", stdin));
    EXPECT_EQ(Must(host_.ReadFile(kForever, "/dev/stdin")), "redirected");
  }));
}

// The host is a grandchild's parent, so that this process can wait for orphans.
TEST_F(Isolation, TheHelperDiesWithItsHostThoughItHangsAndAForkHoldsItsSocket) {
  EXPECT_TRUE(InChild([&] {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int hold[2];
    ASSERT_EQ(pipe(hold), 0);
    const pid_t host = fork();
    if (host == 0) {
      // The thread that starts the helper ends long before the process does.
      OnThreads(1, [&](int) {
        Put(disk_ / "pid", Must(host_.ReadFile(kForever, "probe:///pid")));
      });
      close(hold[1]);
      if (fork() == 0) _exit(static_cast<int>(read(hold[0], hold, 1)));
      if (Must(host_.ReadFile(kForever, "probe:///pid")) != Get(disk_ / "pid"))
        _exit(1);
      ualarm(100'000, 0);
      host_.ReadFile(kForever, "probe:///hang").IgnoreError();
      _exit(2);
    }
    EXPECT_EQ(WaitForExit(host), 128 + SIGALRM);
    EXPECT_EQ(WaitForExit(std::stoi(Get(disk_ / "pid"))), 128 + SIGALRM);
  }));
}

// Two threads read and two write, while the helper is killed again and again.
class Storm {
 public:
  Storm(const Host& host, const TempDir& disk) : host_(host), disk_(disk) {
    for (int i = 0; i < 4; ++i)
      contents_.push_back(Noise(150'000 + 70'001 * i, i));
    Put(disk_ / "fixed", contents_[3]);
    for (const char* name : {"0", "1"}) Put(disk_ / name, contents_[0]);
  }

  void Write(const std::string& name, std::mt19937& random) {
    const std::string before = Get(disk_ / name);
    const std::string& content = contents_[random() % 4];
    const absl::Status status = [&]() -> absl::Status {
      MORTISE_ASSIGN_OR_RETURN(
          const auto writer,
          host_.files().OpenWriter(kForever, disk_ / name, {}));
      MORTISE_RETURN_IF_ERROR(writer->Write(kForever, content.substr(0, 1000)));
      MORTISE_RETURN_IF_ERROR(writer->Write(kForever, content.substr(1000)));
      return writer->Commit(kForever).status();
    }();
    const std::string after = Get(disk_ / name);
    const bool unknown = ReasonOf(status) == MORTISE_REASON_OUTCOME_UNKNOWN;
    EXPECT_TRUE(status.ok() ? after == content
                            : after == before || (unknown && after == content))
        << status;
    Note(status);
  }

  void Read(std::unique_ptr<Reader>& kept, std::mt19937& random) {
    const auto whole = host_.ReadFile(kForever, disk_ / Cat(random() % 2));
    EXPECT_TRUE(!whole.ok() || IsWhole(*whole));
    Note(whole.status());
    if (!kept)
      kept = host_.files()
                 .OpenReader(kForever, disk_ / "fixed", {})
                 .value_or(nullptr);
    if (!kept) return;
    std::string part(random() % 300'000, '\0');
    const size_t offset = random() % 100'000;
    const auto count = kept->ReadAt(kForever, offset, part);
    EXPECT_TRUE(!count.ok() || part.substr(0, *count) ==
                                   contents_[3].substr(offset, part.size()));
    Note(count.status());
  }

  bool IsWhole(const std::string& bytes) const {
    return std::count(contents_.begin(), contents_.end(), bytes) == 1;
  }

  std::atomic<int> successes = 0;
  std::atomic<int> failures = 0;

 private:
  void Note(const absl::Status& status) {
    // A file may be replaced before its reader reopens it in the next helper.
    EXPECT_TRUE(status.ok() || absl::IsUnavailable(status) ||
                ReasonOf(status) == MORTISE_REASON_VERSION_CHANGED)
        << status;
    ++(status.ok() ? successes : failures);
  }

  const Host& host_;
  const TempDir& disk_;
  std::vector<std::string> contents_;
};

TEST(IsolationStorm, KillsOnManyThreadsGiveNoWrongByteNoPartialFileAndNoHang) {
  // A sanitized helper is slow to start.
  constexpr int kKills = kSanitized ? 60 : 1000;
  const TempDir disk;
  const Host host = Must(Host::Create());
  Must(host.Load(BundledPlugin("posix"), MORTISE_LOAD_ISOLATED));
  Must(host.SetOption("", "durable", "false"));
  Storm storm(host, disk);
  std::atomic<int> kills = 0;
  OnThreads(5, [&](int index) {
    std::mt19937 random(index);
    std::unique_ptr<Reader> kept;
    while (kills < kKills && !::testing::Test::HasFailure()) {
      if (index < 2) {
        storm.Write(Cat(index), random);
      } else if (index < 4) {
        storm.Read(kept, random);
      } else {
        // Most kills land amid work; some while the helper is starting.
        const int goal = storm.successes + static_cast<int>(random() % 24);
        while (storm.successes < goal && !::testing::Test::HasFailure())
          std::this_thread::sleep_for(100us);
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 500));
        if (const pid_t helper = HelperOf(BundledPlugin("posix"))) {
          Kill(helper);
          ++kills;
        }
      }
    }
  });
  for (const std::string& name : Names(disk.path()))
    EXPECT_TRUE(storm.IsWhole(Get(disk / name))) << name;
  EXPECT_GT(storm.failures, kKills / 2);
  std::printf("%d kills: %d calls succeeded and %d failed cleanly\n",
              kills.load(), storm.successes.load(), storm.failures.load());
}

}  // namespace
}  // namespace mortise
