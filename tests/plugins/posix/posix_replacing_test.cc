// What a local file keeps when it is replaced or copied, beside its bytes.

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "disk_fixture.h"

namespace mortise {
namespace {

class Replacing : public DiskTest {
 protected:
  std::string Attributes() { return Shell("getfacl -n f; getfattr -d f"); }

  // What the kernel lets each of some users, in each of some groups, do.
  std::vector<int> Rights() {
    std::vector<int> rights;
    for (const uid_t user : {1001, 1003, 1004}) {
      for (const gid_t group : {2001, 2002, 2003, 2004}) {
        const pid_t child = fork();
        if (child == 0) {
          if (setgroups(0, nullptr) || setgid(group) || setuid(user)) _exit(99);
          _exit((access(file_.c_str(), R_OK) ? 0 : R_OK) |
                (access(file_.c_str(), W_OK) ? 0 : W_OK));
        }
        rights.push_back(WaitForExit(child));
      }
    }
    return rights;
  }
};

TEST_F(Replacing, KeepsTheAclAndExtendedAttributes) {
  Shell(
      "echo old > f; echo copied > source; chmod 600 f; setfacl -m u:65534:rw "
      "f; setfattr -n user.origin -v here f; setfattr -n user.empty f");
  const std::string before = Attributes();
  EXPECT_THAT(before, AllOf(HasSubstr("group::---"), HasSubstr("here")));
  Must(host_.WriteFile(kForever, file_, "new"));
  EXPECT_EQ(Attributes(), before);
  const FileInfo info = Must(host_.files().Stat(kForever, file_, 0));
  Must(host_.WriteFile(kForever, file_, "newer",
                       {MORTISE_WRITE_IF_VERSION, info.version}));
  EXPECT_EQ(Attributes(), before);
  Must(host_.Copy(kForever, disk_ / "source", file_));
  EXPECT_EQ(Attributes(), before);
  EXPECT_EQ(Get(file_), "copied\n");
}

TEST_F(Replacing, TakesNoAclFromTheDirectoryThoughANewFileDoes) {
  Shell("echo old > f; chmod 640 f; setfacl -dm u:65534:rw .");
  const std::string before = Attributes();
  Must(host_.WriteFile(kForever, file_, "new"));
  EXPECT_EQ(Attributes(), before);
  Must(host_.WriteFile(kForever, disk_ / "new", ""));
  EXPECT_THAT(Shell("getfacl -n new"), HasSubstr("user:65534:rw-"));
}

TEST_F(Replacing, ANewCopyGivesItsGroupNoRightThatAnAclGaveToOthers) {
  Shell("echo x > f; chmod 600 f; setfacl -m u:65534:rw f");
  Must(host_.Copy(kForever, file_, disk_ / "copy"));
  EXPECT_EQ(Shell("stat -c %a f copy"), "660\n600\n");
}

TEST_F(Replacing, KeepsWhatWasMadePrivateWhileItWasWritten) {
  for (const char* start : {"echo old > f; chmod 644 f", "rm f"}) {
    Shell(start);
    const auto writer = Must(host_.files().OpenWriter(kForever, file_, {}));
    Shell("touch f; chmod 600 f");
    Must(writer->Commit(kForever));
    EXPECT_EQ(Shell("stat -c %a f"), "600\n") << start;
  }
}

TEST_F(Replacing, ByAnotherUserOpensItToNobodyAndLocksNoOwnerOut) {
  NEEDS(geteuid() == 0, "this test acts as several users: run it as root");
  chmod(disk_.path().c_str(), 0777);
  std::mt19937 random(12);
  const auto some = [&] { return std::array{"-", "r", "rw"}[random() % 3]; };
  for (int round = 0; round < 12; ++round) {
    // User 1002 may write as one of the others, of the group, or by name.
    const int way = round % 3;
    const std::string acl = Cat(
        "u::rw,g::", way == 1 ? "rw" : some(), ",o::", way == 0 ? "rw" : some(),
        way == 2 ? Cat(",u:1002:rw,u:1003:", some(), ",g:2003:", some()) : "");
    SCOPED_TRACE(acl);
    Shell("rm -f f; echo old > f; chown 1001:2001 f; setfacl --set " + acl +
          " f");
    const std::vector<int> before = Rights();
    EXPECT_TRUE(As(1002, way == 1 ? 2001 : 2002, [&] {
      EXPECT_OK(host_.WriteFile(kForever, file_, "new"));
    }));
    const std::vector<int> after = Rights();
    for (size_t i = 0; i < before.size(); ++i) {
      EXPECT_EQ(after[i] & ~before[i], 0) << i;
      // Only members of the writer's group, who are not the owner, may lose
      // any.
      EXPECT_TRUE(after[i] == before[i] || (i > 3 && i % 4 == 1)) << i;
    }
  }
}

TEST_F(Replacing, ASparseFileStaysSparseInACopyAndInAMove) {
  const std::string far = Cat("/dev/shm/mortise-sparse-", getpid());
  const auto blocks = [](const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 ? status.st_blocks : -1;
  };
  for (const char* data : {"", "0", "5000", "0 4096 8191"}) {
    Shell(Cat("rm -f f; truncate -s 8M f; for at in ", data,
              "; do echo x | dd of=f bs=1K seek=$at conv=notrunc; done"));
    Must(host_.Copy(kForever, file_, disk_ / "near"));
    Must(host_.Copy(kForever, disk_ / "near", "file://localhost" + far));
    const int64_t far_blocks = blocks(far);
    Must(host_.Move(kForever, far, disk_ / "back"));
    Shell("cmp f near; cmp f back");
    EXPECT_THAT((std::array{blocks(disk_ / "near"), far_blocks,
                            blocks(disk_ / "back")}),
                ::testing::Each(AllOf(::testing::Ge(0), ::testing::Le(256))))
        << data;
  }
}

}  // namespace
}  // namespace mortise
