// Names, attributes and reading through a mount.

#include <dirent.h>
#include <sys/statvfs.h>

#include "mounted.h"

namespace mortise {
namespace {

TEST_F(LocalMount, ModesOwnersAndTimesAreAcceptedAndNotKept) {
  Put(store_ / "f", "x");
  const timespec times[2] = {{1234567890, 5}, {1234567890, 5}};
  ASSERT_EQ(utimensat(AT_FDCWD, (store_ / "f").c_str(), times, 0), 0);
  EXPECT_EQ(mount_->Shell("chmod 700 f; chown 12:34 f; touch f; test ! -x f;"
                          "stat -c '%a %u %.9Y %s' f; stat -c %a ."),
            Cat("644 ", getuid(), " 1234567890.000000005 1\n755\n"));
  struct statvfs volume {};
  ASSERT_EQ(statvfs(At("f").c_str(), &volume), 0);
  EXPECT_EQ(volume.f_bavail * volume.f_frsize, uint64_t{1} << 50);
}

TEST_F(LocalMount, RemovingATreeNeverGoesThroughALink) {
  Put(store_ / "precious/f", "precious");
  ASSERT_EQ(mkdir((store_ / "d").c_str(), 0777), 0);
  ASSERT_EQ(symlink("../precious", (store_ / "d/to-dir").c_str()), 0);
  ASSERT_EQ(symlink("../precious/f", (store_ / "d/to-file").c_str()), 0);
  ASSERT_EQ(symlink("nowhere", (store_ / "d/dangling").c_str()), 0);
  ASSERT_EQ(mkfifo((store_ / "d/fifo").c_str(), 0600), 0);
  EXPECT_EQ(mount_->Shell("find d -mindepth 1 -printf '%y %f\n' | sort"),
            "f to-file\nl dangling\nl to-dir\ns fifo\n");
  EXPECT_EQ(Get(At("d/to-file")), "precious");
  EXPECT_EQ(OpenError(At("d/to-dir/f"), O_RDONLY), EOPNOTSUPP);
  EXPECT_EQ(OpenError(At("d/fifo"), O_RDONLY), ENXIO);
  EXPECT_EQ(ErrnoAfter(symlink("x", At("d/new").c_str())), EPERM);
  EXPECT_EQ(ErrnoAfter(link(At("d/to-file").c_str(), At("d/new").c_str())),
            EPERM);
  EXPECT_EQ(ErrnoAfter(mkfifo(At("d/new").c_str(), 0600)), EPERM);
  mount_->Shell("rm -r d");
  EXPECT_THAT(Names(store_.path()), ElementsAre("precious", "precious/f"));
}

TEST_F(LocalMount, ALinkIsNotMovedOntoItsOwnFile) {
  Put(store_ / "real", "precious");
  Put(store_ / "other", "other");
  ASSERT_EQ(symlink("real", (store_ / "link").c_str()), 0);
  EXPECT_EQ(ErrnoAfter(rename(At("link").c_str(), At("real").c_str())), EINVAL);
  EXPECT_THAT(mount_->log(), HasSubstr("it is a link to that very file"));
  mount_->Shell("mv link other");
  EXPECT_EQ(Get(store_ / "real"), "precious");
  EXPECT_EQ(Get(store_ / "other"), "precious");
}

TEST_F(LocalMount, EachOpenReadsOneWholeVersion) {
  const auto replace = [&](const std::string& content) {
    Put(store_ / "new", content);
    ASSERT_EQ(rename((store_ / "new").c_str(), (store_ / "f").c_str()), 0);
  };
  // The same size, then longer, then shorter; while nothing has it open.
  uint64_t seed = 0;
  for (const size_t size : {5000, 5000, 9000, 10}) {
    replace(Noise(size, ++seed));
    EXPECT_TRUE(SameBytes(Get(At("f")), Noise(size, seed)));
  }
  const std::string first = Noise(kMib, 10);
  const std::string second = Noise(2 * kMib, 11);
  replace(first);
  const Descriptor early = OpenAt(At("f"), O_RDONLY);
  EXPECT_EQ(ReadFrom(early, 0, 10), first.substr(0, 10));
  replace(second);
  EXPECT_TRUE(SameBytes(Get(At("f")), second));
  EXPECT_TRUE(SameBytes(ReadFrom(early, 0, 2 * kMib), first));

  ASSERT_EQ(unlink((store_ / "f").c_str()), 0);
  EXPECT_EQ(OpenError(At("f"), O_RDONLY), ENOENT);
  EXPECT_TRUE(SameBytes(ReadFrom(early, 0, 2 * kMib), first));
}

TEST_F(LocalMount, AnAppendToAFileThatHasGoneMakesIt) {
  Put(store_ / "f", "old");
  ASSERT_EQ(SizeAt(At("f")), 3);
  ASSERT_EQ(unlink((store_ / "f").c_str()), 0);
  mount_->Shell("echo new >> f");
  EXPECT_EQ(Get(store_ / "f"), "new\n");
}

TEST_F(LocalMount, SizesAreRememberedForAsLongAsAsked) {
  const Mounted forgetful(store_.path(), {"--cache-seconds=0"});
  Put(store_ / "f", "1");
  ASSERT_EQ(SizeAt(At("f")), 1);
  ASSERT_EQ(SizeAt(forgetful / "f"), 1);
  Put(store_ / "f", "123");
  EXPECT_EQ(SizeAt(At("f")), 1);
  EXPECT_EQ(SizeAt(forgetful / "f"), 3);
}

TEST_F(LocalMount, AnOldListingBringsNothingBack) {
  for (int i = 1000; i < 2000; ++i) Put(store_ / Cat(i), "");
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(At("").c_str()),
                                                      closedir);
  ASSERT_TRUE(readdir(directory.get()));
  ASSERT_EQ(unlink(At("1999").c_str()), 0);
  Put(At("1998"), "grown");
  int count = 1;
  while (readdir(directory.get())) ++count;
  EXPECT_EQ(count, 1002);
  EXPECT_EQ(SizeAt(At("1999")), -1);
  EXPECT_EQ(SizeAt(At("1998")), 5);
}

TEST_F(LocalMount, AFileOfUnknownSizeIsReadToItsEnd) {
  Start("/proc/sys/kernel", {"--read-only"});
  EXPECT_EQ(Get(At("ostype")), "Linux\n");
}

TEST_F(LocalMount, ARenameThatMustNotReplaceDoesNot) {
  Put(store_ / "a", "a");
  Put(store_ / "b", "b");
  const auto move = [&](const char* to, unsigned flags) {
    return ErrnoAfter(
        renameat2(AT_FDCWD, At("a").c_str(), AT_FDCWD, At(to).c_str(), flags));
  };
  EXPECT_EQ(move("b", RENAME_NOREPLACE), EEXIST);
  EXPECT_EQ(move("b", RENAME_EXCHANGE), EINVAL);
  EXPECT_EQ(move("c", RENAME_NOREPLACE), 0);
  EXPECT_EQ(Get(store_ / "b") + Get(store_ / "c"), "ba");
}

TEST_F(LocalMount, WhatAStoreLacksHasItsErrno) {
  Put(store_ / "f", "f");
  StartWithout(MORTISE_FS_LIST | MORTISE_FS_DIRECTORIES | MORTISE_FS_REMOVE |
               MORTISE_FS_RENAME | MORTISE_FS_RENAME_NO_REPLACE |
               MORTISE_FS_REAL_DIRECTORIES);
  EXPECT_THAT(RunProgram({"ls", At("")}, {.environment = {"LC_ALL=C"}}).err,
              HasSubstr("Operation not supported"));
  EXPECT_EQ(ErrnoAfter(mkdir(At("d").c_str(), 0777)), EOPNOTSUPP);
  EXPECT_EQ(ErrnoAfter(unlink(At("f").c_str())), EOPNOTSUPP);
  EXPECT_EQ(ErrnoAfter(rename(At("f").c_str(), At("g").c_str())), EXDEV);
  EXPECT_EQ(Get(At("f")), "f");
}

TEST_F(LocalMount, AStoreWithoutRenameOrAppendStillTakesMvAndGroups) {
  Start("flat:///", {"--dso", TestPlugin("flat"), "-o", "markers=true"});
  EXPECT_EQ(mount_->Shell("mkdir d; { echo a; /bin/echo b; echo c; } > d/f;"
                          "mv d/f d/g; mv d e; find .; cat e/g"),
            ".\n./e\n./e/g\na\nb\nc\n");
}

TEST_F(LocalMount, NamesThatPosixCannotHoldAreLeftOutAndReported) {
  Start("probe:///", {"--dso", TestPlugin("probe")});
  EXPECT_EQ(mount_->Shell("find dots slash empty"), "dots\nslash\nempty\n");
  EXPECT_THAT(mount_->log(), HasSubstr("'../pid' cannot be a file's name"));
}

TEST_F(LocalMount, TheUsualToolsWorkInMemoryAndIsolated) {
  PlantTree(store_ / "tree");
  Start("mem:///", {"--isolate", "-o", "validate=true"});
  mount_->Shell(Cat("t=", store_ / "tree", R"(
    cp -a $t a; mv a b; diff -r $t b
    tar -C b -c . | (mkdir c; tar -C c -x); diff -r $t c
    sed -i s/a/A/ 'c/names/a b'; grep -qx 'A b' 'c/names/a b'
    rm -r b c)"));
  EXPECT_THAT(Names(At("")), IsEmpty());
  EXPECT_EQ(mount_->log(), "");
}

TEST_F(LocalMount, TheUsualToolsReadABundle) {
  PlantTree(store_ / "tree");
  ASSERT_EQ(
      RunProgram({Tool(), "pack", store_ / "tree", store_ / "aligned.zip"})
          .status,
      0);
  ASSERT_EQ(RunProgram({"zip", "-qr", "../deflated.zip", "."},
                       {.directory = store_ / "tree"})
                .status,
            0);
  for (const char* bundle : {"aligned.zip", "deflated.zip"}) {
    Start(Cat("bundle://", store_ / bundle, "!/"), {});
    const TempDir out;
    mount_->Shell(Cat("t=", store_ / "tree", " o=", out.path(), R"(
      diff -r $t .
      diff <(cd $t; find . -printf '%y %p\n' | sort) <(find . -printf '%y %p\n' | sort)
      cp -r . $o/cp; diff -r $t $o/cp
      mkdir $o/tar; tar -c . | tar -C $o/tar -x; diff -r $t $o/tar
      rsync -a ./ $o/rsync; diff -r $t $o/rsync)"));
    EXPECT_EQ(OpenError(At("new"), O_WRONLY | O_CREAT), EROFS);
  }
}

}  // namespace
}  // namespace mortise
