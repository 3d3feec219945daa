// Writing through a mount, on stores with more capabilities and with fewer.

#include <sys/mman.h>

#include "mounted.h"

namespace mortise {
namespace {

constexpr int kReplace = O_WRONLY | O_CREAT | O_TRUNC;
constexpr uint64_t kNoWayOn = MORTISE_FS_SYNC | MORTISE_FS_APPEND;

// Each is a different way for a file to go on after a close.
class MountWriting : public LocalMount,
                     public ::testing::WithParamInterface<uint64_t> {
 protected:
  void SetUp() override {
    NEEDS_FUSE();
    StartWithout(GetParam());
  }
};

INSTANTIATE_TEST_SUITE_P(Lacking, MountWriting,
                         ::testing::Values(0, MORTISE_FS_SYNC,
                                           MORTISE_FS_APPEND, kNoWayOn,
                                           kNoWayOn | MORTISE_FS_IF_VERSION));

TEST_P(MountWriting, ShellRedirectionStoresEveryByte) {
  Put(store_ / "echo", "much longer than what replaces it");
  Put(store_ / "emptied", "old");
  Put(store_ / "touched", "kept");
  mount_->Shell(R"(
    echo x > echo
    { echo a; /bin/echo b; echo c | cat; (echo d); } > group
    exec 3> held; echo 1 >&3; /bin/true; echo 2 >&3; exec 3>&-
    echo new >> appended
    : > emptied
    touch touched made)");
  const Settings expected = {{"echo", "x\n"},     {"group", "a\nb\nc\nd\n"},
                             {"held", "1\n2\n"},  {"appended", "new\n"},
                             {"touched", "kept"}, {"emptied", ""},
                             {"made", ""}};
  for (const auto& [name, content] : expected) {
    EXPECT_EQ(Get(store_ / name), content) << name;
    EXPECT_EQ(Get(At(name)), content) << name;
  }
  EXPECT_EQ(mount_->log(), "");
}

TEST_P(MountWriting, EachCloseStoresAndTheRestWaits) {
  Put(store_ / "f", "old");
  Descriptor file = OpenAt(At("f"), kReplace);
  ASSERT_EQ(WriteTo(file, "first"), 0);
  EXPECT_EQ(SizeAt(At("f")), 5);
  EXPECT_EQ(Get(store_ / "f"), "old");
  EXPECT_EQ(CloseCopy(file), 0);
  EXPECT_EQ(Get(store_ / "f"), "first");
  ASSERT_EQ(WriteTo(file, " second"), 0);
  EXPECT_EQ(fsync(file.get()), 0);
  EXPECT_EQ(Get(store_ / "f"), "first second");
  ASSERT_EQ(WriteTo(file, " third"), 0);
  EXPECT_EQ(Close(file), 0);
  EXPECT_EQ(Get(store_ / "f"), "first second third");
}

TEST_P(MountWriting, AFileGoesOnUnderItsNewName) {
  ASSERT_EQ(mkdir(At("d").c_str(), 0777), 0);
  Descriptor file = OpenAt(At("d/a"), kReplace);
  ASSERT_EQ(WriteTo(file, "1"), 0);
  ASSERT_EQ(rename(At("d/a").c_str(), At("d/b").c_str()), 0);
  ASSERT_EQ(WriteTo(file, "2"), 0);
  ASSERT_EQ(rename(At("d").c_str(), At("e").c_str()), 0);
  ASSERT_EQ(WriteTo(file, "3"), 0);
  EXPECT_EQ(Close(file), 0);
  EXPECT_THAT(Names(store_.path()), ElementsAre("e", "e/b"));
  EXPECT_EQ(Get(store_ / "e/b"), "123");
}

TEST_P(MountWriting, GoingOnNeverDamagesAnotherClientsFile) {
  Descriptor file = OpenAt(At("f"), kReplace);
  ASSERT_EQ(WriteTo(file, "ours"), 0);
  ASSERT_EQ(CloseCopy(file), 0);
  Put(store_ / "new", "theirs");
  ASSERT_EQ(rename((store_ / "new").c_str(), (store_ / "f").c_str()), 0);
  WriteTo(file, " more");
  // With sync it goes to the file that was replaced, as on a disk.
  EXPECT_EQ(Close(file), GetParam() & MORTISE_FS_SYNC ? ESTALE : 0);
  EXPECT_EQ(Get(store_ / "f"), "theirs");
}

TEST_F(LocalMount, AppendsFollowThoseOfOtherClients) {
  Put(store_ / "f", "a\n");
  Descriptor file = OpenAt(At("f"), O_WRONLY | O_APPEND);
  ASSERT_EQ(WriteTo(OpenAt(store_ / "f", O_WRONLY | O_APPEND), "b\n"), 0);
  ASSERT_EQ(WriteTo(file, "c\n"), 0);
  ASSERT_EQ(Close(file), 0);
  mount_->Shell("echo d >> f");
  EXPECT_EQ(Get(store_ / "f"), "a\nb\nc\nd\n");
  EXPECT_EQ(Get(At("f")), "a\nb\nc\nd\n");
}

TEST_F(LocalMount, ThreadsAppendToOneFileWhileOthersReadAndRename) {
  Put(store_ / "d/log", "");
  OnThreads(6, [&](int index) {
    const std::string own = At(Cat("d/", index));
    for (int turn = 0; turn < 20; ++turn) {
      Descriptor log = OpenAt(At("d/log"), O_WRONLY | O_APPEND);
      EXPECT_EQ(WriteTo(log, Cat(index)), 0);
      EXPECT_EQ(Close(log), 0);
      EXPECT_THAT(Get(At("d/log")), HasSubstr(Cat(index)));
      Put(own + ".new", Cat(turn));
      EXPECT_EQ(rename((own + ".new").c_str(), own.c_str()), 0);
      EXPECT_EQ(Get(own), Cat(turn));
      EXPECT_THAT(Names(At("d")), Contains(Cat(index)));
    }
  });
  const std::string log = Get(store_ / "d/log");
  for (const char index : std::string("012345"))
    EXPECT_EQ(std::count(log.begin(), log.end(), index), 20);
}

TEST_F(LocalMount, AFileBeingWrittenIsListedAndHoldsItsDirectory) {
  ASSERT_EQ(mkdir(At("d").c_str(), 0777), 0);
  ASSERT_EQ(mkdir(At("other").c_str(), 0777), 0);
  Descriptor file = OpenAt(At("d/f"), kReplace);
  ASSERT_EQ(WriteTo(file, "abc"), 0);
  EXPECT_THAT(Names(At("d")), ElementsAre("f"));
  EXPECT_EQ(ErrnoAfter(rmdir(At("d").c_str())), ENOTEMPTY);
  EXPECT_EQ(ErrnoAfter(rename(At("other").c_str(), At("d").c_str())),
            ENOTEMPTY);
  EXPECT_EQ(OpenError(At("d/f"), O_WRONLY | O_CREAT | O_EXCL), EEXIST);
  EXPECT_THAT(Names(store_ / "d"), IsEmpty());
  EXPECT_EQ(Close(file), 0);
  EXPECT_EQ(Get(store_ / "d/f"), "abc");
}

TEST_F(LocalMount, WhatIsBeingWrittenCanBeRead) {
  Descriptor file = OpenAt(At("f"), O_RDWR | O_CREAT);
  ASSERT_EQ(WriteTo(file, "abc"), 0);
  const Descriptor follower = OpenAt(At("f"), O_RDONLY);
  EXPECT_EQ(ReadFrom(follower, 0, 99), "abc");
  ASSERT_EQ(WriteTo(file, "def"), 0);
  EXPECT_EQ(ReadFrom(file, 1, 99), "bcdef");
  ASSERT_EQ(WriteTo(file, "ghi"), 0);
  EXPECT_EQ(ReadFrom(follower, 0, 99), "abcdefghi");
  ASSERT_EQ(Close(file), 0);
  Put(At("f"), "123456789");
  EXPECT_EQ(ReadFrom(follower, 0, 99), "123456789");
}

TEST_F(LocalMount, OpeningToWriteChangesNothingByItself) {
  Put(store_ / "f", "content");
  Descriptor file = OpenAt(At("f"), O_RDWR);
  EXPECT_EQ(ReadFrom(file, 0, 99), "content");
  EXPECT_EQ(mmap(nullptr, 7, PROT_WRITE, MAP_SHARED, file.get(), 0),
            MAP_FAILED);
  EXPECT_EQ(Close(file), 0);
  EXPECT_EQ(Get(store_ / "f"), "content");

  file = OpenAt(At("f"), O_WRONLY);
  EXPECT_EQ(WriteTo(file, "C"), EOPNOTSUPP);
  EXPECT_EQ(Close(file), EOPNOTSUPP);
  EXPECT_EQ(Get(store_ / "f"), "content");
  EXPECT_THAT(mount_->log(), HasSubstr("offset 0 is before its end at 7"));
}

TEST_F(LocalMount, AWriteThatGoesBackLeavesTheOldFile) {
  Put(store_ / "f", "old");
  Descriptor file = OpenAt(At("f"), kReplace);
  ASSERT_EQ(WriteTo(file, "????body"), 0);
  EXPECT_EQ(ErrnoAfter(pwrite(file.get(), "head", 4, 0)), EOPNOTSUPP);
  EXPECT_EQ(WriteTo(file, "tail"), EOPNOTSUPP);
  EXPECT_EQ(Get(At("f")), "old");
  EXPECT_EQ(Close(file), EOPNOTSUPP);
  EXPECT_EQ(Get(store_ / "f"), "old");
}

TEST_F(LocalMount, HolesAndExtensionsAreZeros) {
  Descriptor file = OpenAt(At("f"), kReplace);
  ASSERT_EQ(ftruncate(file.get(), 8), 0);
  ASSERT_EQ(WriteTo(file, "a"), 0);
  ASSERT_EQ(pwrite(file.get(), "b", 1, 3), 1);
  EXPECT_EQ(SizeAt(At("f")), 8);
  ASSERT_EQ(Close(file), 0);
  EXPECT_EQ(Get(store_ / "f"), std::string("a\0\0b\0\0\0\0", 8));
  EXPECT_EQ(truncate(At("f").c_str(), 9), 0);
  EXPECT_EQ(ErrnoAfter(truncate(At("f").c_str(), 2)), EOPNOTSUPP);
  EXPECT_EQ(Get(store_ / "f"), std::string("a\0\0b\0\0\0\0\0", 9));
  EXPECT_EQ(truncate(At("f").c_str(), 0), 0);
  EXPECT_EQ(Get(store_ / "f"), "");
}

TEST_F(LocalMount, OnlyTruncationReplacesAFileThatAppearsMeanwhile) {
  for (const auto& [flags, error, content] :
       {std::tuple(O_EXCL | O_TRUNC, EEXIST, "theirs"),
        std::tuple(0, EEXIST, "theirs"), std::tuple(O_APPEND, 0, "theirsours"),
        std::tuple(O_TRUNC, 0, "ours")}) {
    Descriptor file = OpenAt(At(Cat(flags)), O_WRONLY | O_CREAT | flags);
    if (flags & O_EXCL) {
      ASSERT_EQ(ftruncate(file.get(), 0), 0);
    }
    ASSERT_EQ(WriteTo(file, "ours"), 0);
    Put(store_ / Cat(flags), "theirs");
    EXPECT_EQ(Close(file), error) << flags;
    EXPECT_EQ(Get(store_ / Cat(flags)), content);
    EXPECT_EQ(Get(At(Cat(flags))), content);
  }
}

TEST_F(LocalMount, AFileThatLosesItsNameDoesNotComeBack) {
  Descriptor removed = OpenAt(At("removed"), kReplace);
  Descriptor replaced = OpenAt(At("replaced"), kReplace);
  ASSERT_EQ(WriteTo(removed, "gone"), 0);
  ASSERT_EQ(WriteTo(replaced, "gone"), 0);
  Put(At("winner"), "winner");
  ASSERT_EQ(unlink(At("removed").c_str()), 0);
  ASSERT_EQ(rename(At("winner").c_str(), At("replaced").c_str()), 0);
  EXPECT_EQ(Close(replaced), 0);
  EXPECT_EQ(WriteTo(removed, "more"), ESTALE);
  EXPECT_EQ(Close(removed), ESTALE);
  EXPECT_THAT(Names(store_.path()), ElementsAre("replaced"));
  EXPECT_EQ(Get(store_ / "replaced"), "winner");
}

TEST_F(LocalMount, AStoresFailureComesFromClose) {
  Put(store_ / "f", "old");
  Start(store_.path(), {"-o", "fault_rate=1", "-o", "fault_operations=sync"});
  Descriptor file = OpenAt(At("f"), kReplace);
  ASSERT_EQ(WriteTo(file, "newer"), 0);
  EXPECT_EQ(CloseCopy(file), EIO);
  EXPECT_EQ(Close(file), EIO);
  EXPECT_EQ(SizeAt(At("f")), 3);
  EXPECT_EQ(Get(At("f")), "old");
  EXPECT_THAT(mount_->log(), HasSubstr("a fault injected into sync"));
}

TEST_F(LocalMount, AStoreThatCannotGoOnSafelySaysSo) {
  StartWithout(kNoWayOn | MORTISE_FS_ATOMIC_COMMIT);
  mount_->Shell("echo x > f");
  EXPECT_EQ(OpenError(At("f"), O_WRONLY | O_APPEND), EOPNOTSUPP);
  EXPECT_EQ(Get(store_ / "f"), "x\n");

  Descriptor file = OpenAt(At("f"), kReplace);
  ASSERT_EQ(WriteTo(file, "first"), 0);
  ASSERT_EQ(CloseCopy(file), 0);
  EXPECT_EQ(WriteTo(file, "second"), EOPNOTSUPP);
  EXPECT_EQ(Close(file), EOPNOTSUPP);
  EXPECT_EQ(Get(store_ / "f"), "first");
}

TEST_F(LocalMount, ExclusionIsRefusedWhereOthersCouldBreakIt) {
  constexpr uint64_t kConditions =
      MORTISE_FS_CREATE_ONLY | MORTISE_FS_RENAME_NO_REPLACE;
  for (const bool shared : {true, false}) {
    StartWithout(kConditions | (shared ? 0 : MORTISE_FS_SHARED));
    Put(At("a"), "a");
    EXPECT_EQ(OpenError(At("lock"), O_WRONLY | O_CREAT | O_EXCL),
              shared ? EOPNOTSUPP : 0);
    EXPECT_EQ(ErrnoAfter(renameat2(AT_FDCWD, At("a").c_str(), AT_FDCWD,
                                   At("b").c_str(), RENAME_NOREPLACE)),
              shared ? EINVAL : 0);
  }
  EXPECT_THAT(Names(store_.path()), ElementsAre("b", "lock"));
}

}  // namespace
}  // namespace mortise
