// What the posix plugin does beyond the contract, which `mortise check` covers.

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "disk_fixture.h"

namespace mortise {
namespace {

namespace fs = std::filesystem;
const WriteOptions kAppend{MORTISE_WRITE_APPEND};

mode_t ModeOf(const std::string& path) {
  return static_cast<mode_t>(fs::status(path).permissions());
}

class Posix : public DiskTest {
 protected:
  absl::Status Write(std::string_view name, std::string_view content,
                     const WriteOptions& options = {}) {
    return host_.WriteFile(kForever, disk_ / name, content, options);
  }
  static void MountSmallVolume(const std::string& path) {
    ASSERT_TRUE(EnterMountNamespace());
    ASSERT_EQ(mount("small", path.c_str(), "tmpfs", 0, "size=256k"), 0);
  }
};

TEST_F(Posix, ReplacingKeepsTheModeAndANewFileFollowsTheUmask) {
  Put(disk_ / "script", "old");
  chmod((disk_ / "script").c_str(), 0751);
  const mode_t before = umask(027);
  Must(Write("script", "new"));
  Must(Write("fresh", ""));
  Must(host_.Copy(kForever, disk_ / "script", disk_ / "copy"));
  umask(before);
  EXPECT_EQ(ModeOf(disk_ / "script"), 0751U);
  EXPECT_EQ(ModeOf(disk_ / "fresh"), 0640U);
  EXPECT_EQ(ModeOf(disk_ / "copy"), 0750U);
}

TEST_F(Posix, WritesGoThroughSymlinks) {
  Put(disk_ / "real/file", "old");
  fs::create_symlink("file", disk_ / "real/near");
  fs::create_symlink("real/near", disk_ / "far");
  fs::create_symlink("real/made", disk_ / "dangling");
  fs::create_symlink("loop", disk_ / "loop");
  Must(Write("far", "new"));
  EXPECT_ERROR(Write("dangling", "", {MORTISE_WRITE_CREATE_ONLY}),
               ALREADY_EXISTS);
  Must(Write("dangling", "made"));
  EXPECT_EQ(Get(disk_ / "real/file") + Get(disk_ / "real/made"), "newmade");
  EXPECT_TRUE(fs::is_symlink(disk_ / "far") &&
              fs::is_symlink(disk_ / "dangling"));
  EXPECT_EQ(ReasonOf(Write("loop", "")), MORTISE_REASON_LINK_LOOP);
}

TEST_F(Posix, DevicesAndOpenDescriptorsAreWrittenInPlace) {
  Must(host_.WriteFile(kForever, "/dev/null", "x"));
  EXPECT_TRUE(fs::is_character_file("/dev/null"));
  EXPECT_ERROR(host_.WriteFile(kForever, "/dev/full", "x"), RESOURCE_EXHAUSTED);
  Put(disk_ / "log", "older");
  const int fd = open((disk_ / "log").c_str(), O_RDONLY);
  Must(host_.WriteFile(kForever, Cat("/dev/fd/", fd), "new"));
  char text[9];
  EXPECT_EQ(std::string(text, read(fd, text, sizeof text)), "new");
  close(fd);
}

TEST_F(Posix, AFifoJoinsTwoThreadsAndItsWaitsCanBeStopped) {
  ASSERT_EQ(mkfifo((disk_ / "fifo").c_str(), 0600), 0);
  const auto brief = [] {
    return kForever.WithTimeout(std::chrono::milliseconds(5));
  };
  EXPECT_ERROR(host_.WriteFile(brief(), disk_ / "fifo", "x"),
               DEADLINE_EXCEEDED);
  EXPECT_ERROR(host_.ReadFile(brief(), disk_ / "fifo"), DEADLINE_EXCEEDED);
  const std::string content = Noise(300'000);
  OnThreads(2, [&](int index) {
    if (index == 0) return Must(Write("fifo", content));
    EXPECT_TRUE(Must(host_.ReadFile(kForever, disk_ / "fifo")) == content);
  });
  auto reader = Must(host_.files().OpenReader(kForever, disk_ / "fifo", {}));
  const auto writer =
      Must(host_.files().OpenWriter(kForever, disk_ / "fifo", {}));
  EXPECT_ERROR(reader->ReadAt(kForever, 5, {}), FAILED_PRECONDITION,
               "in order");
  reader.reset();
  EXPECT_ERROR(writer->Write(kForever, "x"), FAILED_PRECONDITION,
               "Broken pipe");
}

TEST_F(Posix, FilesOfTheKernelAreReadWholeThoughTheyHaveNoSize) {
  EXPECT_EQ(Must(host_.ReadFile(kForever, "/proc/version")),
            Get("/proc/version"));
  Must(host_.Copy(kForever, "/proc/version", disk_ / "copy"));
  EXPECT_EQ(Get(disk_ / "copy"), Get("/proc/version"));
}

TEST_F(Posix, MappingCopiesNothing) {
  Put(disk_ / "file", "content");
  const Buffer mapped =
      Must(Must(host_.files().OpenReader(kForever, disk_ / "file", {}))
               ->Map(kForever));
  EXPECT_EQ(mapped.view(), "content");
  EXPECT_THAT(Get("/proc/self/maps"), HasSubstr(disk_ / "file"));
}

TEST_F(Posix, TruncationUnderAReaderIsNotTakenForTheEnd) {
  Put(disk_ / "file", "content");
  const auto reader =
      Must(host_.files().OpenReader(kForever, disk_ / "file", {}));
  fs::resize_file(disk_ / "file", 2);
  char text[9];
  EXPECT_ERROR(reader->ReadAt(kForever, 0, text), FAILED_PRECONDITION,
               "truncated");
}

TEST_F(Posix, AppendersOnManyThreadsLoseNothing) {
  OnThreads(4, [&](int index) {
    for (int i = 0; i < 10; ++i) EXPECT_OK(Write("log", Cat(index), kAppend));
  });
  std::string log = Get(disk_ / "log");
  std::sort(log.begin(), log.end());
  EXPECT_EQ(log, "0000000000111111111122222222223333333333");
}

TEST_F(Posix, AFullDiskLeavesTheOldContent) {
  NEEDS(CanMount(), "this test mounts a small volume: allow user namespaces");
  const TempDir other;
  const std::string big = Noise(1 << 20);
  Put(other / "big", big);
  EXPECT_TRUE(InChild([&] {
    MountSmallVolume(disk_.path());
    Must(Write("file", "old"));
    EXPECT_EQ(ReasonOf(Write("file", big)), MORTISE_REASON_NO_SPACE);
    EXPECT_ERROR(host_.Copy(kForever, other / "big", disk_ / "file"),
                 RESOURCE_EXHAUSTED, "No space");
    EXPECT_ERROR(host_.Move(kForever, other / "big", disk_ / "file"),
                 RESOURCE_EXHAUSTED);
    // This much can be staged, and then does not fit the file.
    EXPECT_ERROR(Write("file", big.substr(0, 200'000), kAppend),
                 RESOURCE_EXHAUSTED, "commit");
    EXPECT_EQ(Get(disk_ / "file"), "old");
    EXPECT_THAT(Names(disk_.path()), ElementsAre("file"));
    Must(host_.Move(kForever, disk_ / "file", other / "moved"));
  }));
  EXPECT_THAT(Names(other.path()), ElementsAre("big", "moved"));
}

TEST_F(Posix, WithoutUnnamedFilesItStagesUnderAName) {
  NEEDS(CanMount(), "this test hides /proc: allow user namespaces");
  EXPECT_TRUE(InChild([&] {
    MountSmallVolume("/proc");
    auto writer = Must(host_.files().OpenWriter(kForever, disk_ / "file", {}));
    EXPECT_THAT(Names(disk_.path()), ElementsAre(HasSubstr(".mortise-")));
    EXPECT_TRUE(InChild([&] { writer.reset(); }));
    auto loser = Must(host_.files().OpenWriter(kForever, disk_ / "file",
                                               {MORTISE_WRITE_CREATE_ONLY}));
    Must(writer->Write(kForever, "whole"));
    Must(writer->Commit(kForever));
    EXPECT_ERROR(loser->Commit(kForever), ALREADY_EXISTS);
    loser.reset();
    EXPECT_THAT(Names(disk_.path()), ElementsAre("file"));
    EXPECT_EQ(Get(disk_ / "file"), "whole");
  }));
}

TEST_F(Posix, PermissionsAreThoseOfTheShell) {
  Put(disk_ / "open/locked", "old");
  Put(disk_ / "closed/log", "old");
  for (const auto& [name, mode] : {std::pair{"", 0755},
                                   {"open", 0777},
                                   {"open/locked", 0444},
                                   {"closed/log", 0666},
                                   {"closed", 0555}}) {
    chmod((disk_ / name).c_str(), mode);
  }
  EXPECT_TRUE(InChild([&] {
    ASSERT_TRUE(geteuid() != 0 || setuid(65534) == 0);
    EXPECT_ERROR(Write("open/locked", "new"), PERMISSION_DENIED);
    EXPECT_ERROR(Write("closed/log", "new"), PERMISSION_DENIED,
                 "its directory");
    EXPECT_OK(Write("closed/log", "er", kAppend));
  }));
  chmod((disk_ / "closed").c_str(), 0755);
  EXPECT_EQ(Get(disk_ / "open/locked") + Get(disk_ / "closed/log"), "oldolder");
}

// The order of the system calls is all that a test can see of durability.
TEST_F(Posix, AReplacementIsSyncedBeforeAndAfterItsRename) {
  Put(disk_ / "from", "new");
  Put(disk_ / "to", "old");
  const auto calls = [&](const char* option) {
    return RunProgram({"strace", "-f", "-e",
                       "trace=fsync,renameat,renameat2,copy_file_range", Tool(),
                       "cp", "-o", option, disk_ / "from", disk_ / "to"},
                      {.environment = {"ASAN_OPTIONS=detect_leaks=0"}})
        .err;
  };
  EXPECT_THAT(
      calls("durable=true"),
      ::testing::ContainsRegex("copy_file_range.*fsync.*renameat.*fsync"));
  EXPECT_THAT(calls("durable=false"),
              AllOf(HasSubstr("renameat"), Not(HasSubstr("fsync"))));
}

}  // namespace
}  // namespace mortise
