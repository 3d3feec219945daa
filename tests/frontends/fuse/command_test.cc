// How a mount starts and ends, and what it says when it cannot start.

#include <sys/mount.h>

#include <filesystem>

#include "mounted.h"

namespace mortise {
namespace {

void ExpectRefusal(const Words& argv, std::string_view words) {
  const Outcome outcome = RunProgram(argv);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr(std::string(words)));
}

TEST_F(LocalMount, EachSignalUnmountsEvenWhileItIsInUse) {
  Put(store_ / "f", "content");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    Start(store_.path(), {"--stats"});
    const Descriptor file = OpenAt(At("f"), O_RDONLY);
    EXPECT_EQ(mount_->Stop(signal), 0);
    EXPECT_THAT(mount_->log(), HasSubstr("open_reader"));
  }
}

TEST_F(LocalMount, AnUnmountEndsTheTool) {
  ASSERT_EQ(RunProgram({"fusermount3", "-u", mount_->path()}).status, 0);
  EXPECT_EQ(mount_->Stop(0), 0);
}

TEST_F(LocalMount, ASignalAbandonsWhatWasNotClosedAndSaysSo) {
  Put(store_ / "replaced", "old");
  Descriptor replaced = OpenAt(At("replaced"), O_WRONLY | O_TRUNC);
  Descriptor synced = OpenAt(At("synced"), O_WRONLY | O_CREAT);
  ASSERT_EQ(WriteTo(replaced, "half"), 0);
  ASSERT_EQ(WriteTo(synced, "whole"), 0);
  ASSERT_EQ(fsync(synced.get()), 0);
  EXPECT_EQ(mount_->Stop(SIGTERM), 1);
  EXPECT_THAT(mount_->log(), AllOf(HasSubstr("/replaced' was being written"),
                                   Not(HasSubstr("synced"))));
  EXPECT_EQ(Close(replaced), ENOTCONN);
  EXPECT_THAT(Names(store_.path()), ElementsAre("replaced", "synced"));
  EXPECT_EQ(Get(store_ / "replaced") + Get(store_ / "synced"), "oldwhole");
}

TEST_F(LocalMount, ReadOnlyRefusesEveryChange) {
  Put(store_ / "f", "content");
  Start(store_.path(), {"--read-only"});
  EXPECT_EQ(OpenError(At("f"), O_RDONLY | O_TRUNC), EROFS);
  EXPECT_EQ(OpenError(At("g"), O_WRONLY | O_CREAT), EROFS);
  EXPECT_EQ(ErrnoAfter(unlink(At("f").c_str())), EROFS);
  EXPECT_EQ(ErrnoAfter(mkdir(At("d").c_str(), 0777)), EROFS);
  EXPECT_EQ(Get(At("f")), "content");
}

TEST(MountCommand, NamesWhatIsWrongWithItsOperands) {
  NEEDS_FUSE();
  const TempDir store;
  const TempDir empty;
  Put(store / "f", "");
  std::filesystem::create_directory(store / "inner");
  const auto refused = [](const std::string& uri, const std::string& directory,
                          std::string_view words) {
    ExpectRefusal({"timeout", "20", Tool(), "mount", uri, directory}, words);
  };
  refused(store / "missing", empty.path(), "No such file");
  refused(store / "f", empty.path(), "Not a directory");
  refused("nope://x", empty.path(), "nope");
  refused("mem:///", empty / "missing", "No such file");
  refused("mem:///", store / "f", "Not a directory");
  refused("mem:///", store.path(), "not empty");
  refused(store.path(), store / "inner", "lies within");
  refused(empty.path(), empty.path(), "lies within");
  EXPECT_EQ(RunProgram({Tool(), "mount", "mem:///"}).status, 2);
}

TEST(MountCommand, SaysWhatTheMachineLacks) {
  NEEDS_FUSE();
  NEEDS(InChild([] { ASSERT_TRUE(EnterMountNamespace()); }),
        "needs a mount namespace");
  const TempDir directory;
  const Words command = {"timeout", "20",      Tool(),
                         "mount",   "mem:///", directory.path()};
  EXPECT_TRUE(InChild([&] {
    ASSERT_TRUE(EnterMountNamespace());
    const auto cover = [](const std::string& path, const std::string& with) {
      ASSERT_EQ(mount(with.c_str(), path.c_str(), nullptr, MS_BIND, nullptr),
                0);
    };
    const TempDir nothing;
    Words powerless = {"setpriv", "--bounding-set=-sys_admin"};
    powerless.insert(powerless.end(), command.begin(), command.end());
    ExpectRefusal(powerless, "not allowed. It takes either CAP_SYS_ADMIN");
    cover("/dev", nothing.path());
    ExpectRefusal(command, "FUSE is unavailable: cannot open /dev/fuse");

    const TempDir libraries;
    Put(libraries / "libfuse3.so.3", "");
    setenv("LD_LIBRARY_PATH", libraries.path().c_str(), 1);
    ExpectRefusal(command, "install libfuse3");
    EXPECT_EQ(RunProgram({Tool(), "ls", directory.path()}).status, 0);
    cover(Built("lib/mortise"), nothing.path());
    ExpectRefusal(command, "built without it");
  }));
}

}  // namespace
}  // namespace mortise
