// Attributes and symlinks on the local disk, as the system's own tools see
// them.

#include <sys/mount.h>
#include <sys/stat.h>

#include <set>

#include "disk_fixture.h"

namespace mortise {
namespace {

class DiskAttributes : public DiskTest {
 protected:
  using Pairs = FileAttributes::Pairs;

  DiskAttributes() { Must(host_.SetOption("", "durable", "false")); }
  ~DiskAttributes() override { umask(umask_); }

  FileSystem& files() { return host_.files(); }
  absl::Status Write(std::string_view name, const FileAttributes& given,
                     int64_t mode = MORTISE_WRITE_REPLACE) {
    return host_.WriteFile(kForever, disk_ / name, "new",
                           {.mode = mode, .attributes = given});
  }
  absl::Status Set(std::string_view name, const FileAttributes& given,
                   uint64_t flags = 0) {
    return files().SetAttributes(kForever, disk_ / name, given, flags);
  }
  absl::Status CopyKeeping(std::string_view from, std::string_view to) {
    return files().Copy(kForever, disk_ / from, disk_ / to,
                        MORTISE_KEEP_ATTRIBUTES);
  }
  FileAttributes Read(std::string_view name) {
    return *Must(files().Stat(kForever, disk_ / name,
                              uint64_t{MORTISE_STAT_NO_FOLLOW} |
                                  MORTISE_FILE_ALL_ATTRIBUTES))
                .attributes;
  }
  // All that the tools say about a file, but for its name.
  std::string Describe(const std::string& name) {
    return Shell(Cat("stat -c '%a %u:%g %x %y' ", name,
                     "; getfattr -d -m - -e hex ", name, " | tail -n +2"));
  }

  const mode_t umask_ = umask(022);
};

TEST_F(DiskAttributes, ACopyThatKeepsThemIsThatOfGnuCp) {
  Shell(
      R"(mkdir d; setfacl -dm u:65533:rwx d; echo old >d/replaced; setfattr -n user.stale d/replaced
    echo x >plain; echo x >f; setfattr -n user.bytes -v 0x00ff f; setfacl -m u:65534:rw f
    [ "$UID" != 0 ] || chown 1001:2001 f; chmod 6450 f; chmod 640 plain)");
  for (const std::string name : {"f", "plain"}) {
    const std::string touch =
        Cat("touch -md @-1000.25 ", name, "; touch -ad @5000000000.5 ", name);
    Shell(Cat(touch, "; cp -a ", name, " d/gnu-", name, "; ", touch));
    Must(CopyKeeping(name, "d/ours-" + name));
    EXPECT_EQ(Describe("d/ours-" + name), Describe("d/gnu-" + name));
    Shell(touch);
    Must(Write("d/given-" + name, Read(name)));
    EXPECT_EQ(Describe("d/given-" + name), Describe("d/gnu-" + name));
  }
  Must(CopyKeeping("f", "d/replaced"));
  EXPECT_EQ(Read("d/replaced").metadata, (Pairs{{"bytes", {"\0\xff", 2}}}));
}

TEST_F(DiskAttributes, ADirectoryKeepsItsDefaultAclAndTakesNoneOfItsParents) {
  Shell(R"(mkdir parent with without; setfacl -dm u:65533:rwx parent
    setfacl -m u:65534:rx -m d:g:65534:r with; setfattr -n user.k -v v with; chmod 3550 with)");
  for (const std::string name : {"with", "without"}) {
    Must(files().MakeDirectoryWith(kForever, disk_ / ("parent/" + name + "/"),
                                   Read(name)));
    EXPECT_EQ(Describe("parent/" + name), Describe(name));
  }
  EXPECT_ERROR(files().MakeDirectoryWith(kForever, disk_ / "parent/with",
                                         {.mode = 0700}),
               ALREADY_EXISTS);
  EXPECT_ERROR(files().MakeDirectoryWith(kForever, disk_ / "parent/x",
                                         {.native = Pairs{{"what", ""}}}),
               INVALID_ARGUMENT, "what");
  EXPECT_EQ(Shell("ls -A parent"), "with\nwithout\n");
}

TEST_F(DiskAttributes, AnInitialModeIsThatOfOpenAndAModeIsExact) {
  Shell(
      "echo old >wide; chmod 664 wide; mkdir acl; setfacl -dm u:65534:rw,o::- "
      "acl");
  for (const char* name : {"initial", "wide", "acl/initial"})
    Must(Write(name, {.initial_mode = 0666}));
  Must(Write("wide", {.initial_mode = 0600}));
  Must(Write("acl/exact", {.mode = 0666, .initial_mode = 0600}));
  Must(
      files().MakeDirectoryWith(kForever, disk_ / "d", {.initial_mode = 0773}));
  EXPECT_EQ(Shell("stat -c %a initial wide acl/initial acl/exact d; getfacl -s "
                  "acl/exact"),
            "644\n664\n660\n666\n751\n");
}

TEST_F(DiskAttributes, APrivateFileTakesNoRightsFromOneThatAppearsMeanwhile) {
  const auto writer = Must(files().OpenWriter(
      kForever, file_, {.attributes = {.initial_mode = 0600}}));
  Shell("touch f; chmod 666 f");
  Must(writer->Commit(kForever));
  EXPECT_EQ(Read("f").mode, 0600U);
}

TEST_F(DiskAttributes, RemovingAnAclGivesItsRightsToNobody) {
  Shell("touch f; chmod 600 f; setfacl -m u:65534:rw f");
  Must(Set("f", {.native = Pairs()}));
  EXPECT_EQ(Shell("stat -c %a f; getfacl -s f"), "600\n");
}

TEST_F(DiskAttributes, ARefusalNamesTheAttributeAndChangesNothing) {
  Shell("echo old >f; setfattr -n user.old -v 1 f");
  const std::string before = Describe("f");
  const std::pair<const char*, FileAttributes> cases[] = {
      {"metadata",
       {.mode = 0600,
        .metadata = Pairs{{"a", "1"}, {std::string(300, 'n'), ""}}}},
      {"metadata", {.metadata = Pairs{{"big", std::string(70'000, 'v')}}}},
      {"metadata", {.metadata = Pairs{{{"a\0b", 3}, ""}}}},
      {"native", {.native = Pairs{{"atime", "noon"}}}},
      {"native", {.native = Pairs{{"user.k", "00"}}}},
      {"native",
       {.metadata = Pairs(),
        .native = Pairs{{"system.posix_acl_access", "00"}}}}};
  for (const auto& [attribute, given] : cases) {
    for (const absl::Status& status :
         {Set("f", given), Write("f", given, MORTISE_WRITE_APPEND),
          files()
              .OpenWriter(kForever, file_, {.attributes = given})
              .status()}) {
      EXPECT_ERROR(status, INVALID_ARGUMENT);
      EXPECT_EQ(DetailOf(status, "attribute"), attribute) << status;
    }
    EXPECT_EQ(Describe("f"), before);
  }
  EXPECT_EQ(Get(file_), "old\n");
}

TEST_F(DiskAttributes, ATimeIsKeptToTheNanosecondOrRefused) {
  for (const int64_t time :
       {int64_t{-1}, int64_t{0}, -1'500'000'000'000'000'001,
        4'000'000'000'000'000'001, INT64_MIN / 2, INT64_MAX}) {
    const absl::Status status = Write("f", {.modified_ns = time});
    if (status.ok()) {
      EXPECT_EQ(Read("f").modified_ns, time);
    } else {  // ext4 starts in 1901, and some volumes end in 2038.
      EXPECT_ERROR(status, INVALID_ARGUMENT, "outside the range");
      EXPECT_GT(std::abs(time / 1'000'000'000), INT32_MAX);
    }
  }
}

TEST_F(DiskAttributes, FilesOfOneSizeAndTimeStillDifferInVersion) {
  std::set<std::string> versions;
  for (int i = 0; i < 8; ++i) {
    Must(Write("f", {.modified_ns = 1}));
    versions.insert(Must(files().Stat(kForever, file_, 0)).version);
  }
  EXPECT_EQ(versions.size(), 8U);
}

TEST_F(DiskAttributes, AnAppendOrASyncGivesThemToTheWholeFile) {
  Shell("printf old >f");
  const auto writer =
      Must(files().OpenWriter(kForever, file_,
                              {.mode = MORTISE_WRITE_APPEND,
                               .attributes = {.mode = 04500,
                                              .modified_ns = 7'000'000'000,
                                              .metadata = Pairs{{"k", "v"}}}}));
  EXPECT_EQ(Read("f").mode, 0644U);
  for (const char* size : {"4", "5"}) {
    Must(writer->Write(kForever, "+"));
    Must(writer->Sync(kForever));
    EXPECT_EQ(Shell("stat -c '%a %Y %s' f; getfattr --only-values -n user.k f"),
              Cat("4500 7 ", size, "\nv"));
  }
}

TEST_F(DiskAttributes, APipeTakesTheBytesAndKeepsItsOwn) {
  Shell("echo x >f; chmod 600 f; mkfifo -m 666 pipe");
  const auto reader = Must(files().OpenReader(kForever, disk_ / "pipe", {}));
  EXPECT_ERROR(Write("pipe", {.mode = 0600}), UNIMPLEMENTED, "mode");
  Must(Write("pipe", {.initial_mode = 0600}));
  Must(CopyKeeping("f", "pipe"));
  std::string piped(5, '\0');
  Must(reader->ReadAt(kForever, 0, piped));
  EXPECT_EQ(piped, "newx\n");
  EXPECT_EQ(Read("pipe").mode, 0666U);
}

TEST_F(DiskAttributes, TheMetadataHintIsKeptWhereItFits) {
  const mortise_pair hints[] = {{{"content-type", 12}, {"a/b", 3}},
                                {{"", 0}, {"x", 1}},
                                {{"k", 1}, {"v", 1}}};
  Must(host_.WriteFile(kForever, file_, "", {.metadata = hints}));
  EXPECT_EQ(Read("f").metadata, (Pairs{{"k", "v"}}));
}

TEST_F(DiskAttributes, ALinkIsChangedAndWhatItLeadsToIsNot) {
  NEEDS(CanMount(), "this test hides /proc: allow user namespaces");
  const auto check = [&] {
    Shell("rm -f link; echo x >f; touch -d @9 f; ln -s f link");
    const std::string before = Describe("f");
    const FileAttributes::Owner owner{geteuid(), getegid()};
    Must(files().MakeLink(kForever, disk_ / "link", "./f",
                          {.modified_ns = -2'000'000'000}, 0));
    EXPECT_EQ(Read("link"), (FileAttributes{.modified_ns = -2'000'000'000,
                                            .owner = owner,
                                            .link_target = "./f"}));
    Must(Set("link", {.modified_ns = 3'000'000'000, .owner = owner},
             MORTISE_STAT_NO_FOLLOW));
    EXPECT_ERROR(Set("link", {.mode = 0600}, MORTISE_STAT_NO_FOLLOW),
                 INVALID_ARGUMENT, "symlink");
    EXPECT_EQ(Shell("stat -c %Y link; ls -A"), "3\nf\nlink\n");
    EXPECT_EQ(Describe("f"), before);
    Must(Set("link", {.mode = 0600}));
    EXPECT_EQ(Read("f").mode, 0600U);
    Must(Set("f", {.mode = 0644}, MORTISE_STAT_NO_FOLLOW));
    EXPECT_EQ(Read("f").mode, 0644U);
  };
  // The child comes first, since the store looks for /proc when it is made.
  EXPECT_TRUE(InChild([&] {
    ASSERT_TRUE(EnterMountNamespace());
    ASSERT_EQ(mount("none", "/proc", "tmpfs", 0, ""), 0);
    check();
  }));
  check();
}

TEST_F(DiskAttributes, AnOwnerThatMayNotBeGivenIsRefusedOrPassedOver) {
  NEEDS(geteuid() == 0, "this test acts as several users: run it as root");
  Shell(
      "chmod 777 .; echo x >f; setfattr -n user.k -v v f; chown 1001:2001 f; "
      "chmod 6555 f");
  Must(files().MakeLink(kForever, disk_ / "link", "f",
                        {.owner = {{1003, 2003}}}, 0));
  EXPECT_TRUE(As(1002, 2002, [&] {
    const absl::Status refusal = Write("refused", {.owner = {{1001, 2001}}});
    EXPECT_ERROR(refusal, PERMISSION_DENIED, "1001:2001");
    EXPECT_EQ(DetailOf(refusal, "attribute"), "owner");
    Must(CopyKeeping("f", "ours"));
    EXPECT_EQ(Read("ours").metadata, (Pairs{{"k", "v"}}));
    // The owner may change the metadata of a read-only file.
    Must(Set("ours", {.metadata = Pairs{{"l", "w"}}}));
    EXPECT_EQ(Read("ours").metadata, (Pairs{{"l", "w"}}));
  }));
  EXPECT_EQ(Shell("stat -c '%n %a %u:%g' *"),
            "f 6555 1001:2001\nlink 777 1003:2003\nours 555 1002:2002\n");
  Must(Write("f", {.mode = 04700, .owner = {{1004, 2004}}}));
  EXPECT_EQ(Shell("stat -c '%a %u:%g' f"), "4700 1004:2004\n");
}

TEST_F(DiskAttributes, OnAVolumeWithoutAclsACopyIsOpenToNoMorePeople) {
  NEEDS(CanMount(), "this test mounts a ramfs: allow user namespaces");
  Shell(
      "mkdir bare; echo x >f; chmod 600 f; setfacl -m u:65534:rw f; setfattr "
      "-n user.k f; touch -d @9 f");
  EXPECT_TRUE(InChild([&] {
    ASSERT_TRUE(EnterMountNamespace());
    ASSERT_EQ(mount("none", (disk_ / "bare").c_str(), "ramfs", 0, ""), 0);
    Must(CopyKeeping("f", "bare/f"));
    EXPECT_EQ(Shell("stat -c '%a %Y' bare/f"), "600 9\n");
    EXPECT_ERROR(Write("bare/g", {.metadata = Pairs{{"k", "v"}}}),
                 UNIMPLEMENTED, "user.k");
  }));
}

TEST_F(DiskAttributes, APlainCopyMakesNoCallForThemButOneForTheAcl) {
  Shell("echo x >f");
  const std::string calls =
      RunProgram(
          {"strace", "-f", "-qq", "-e", "signal=none", "-e",
           "trace=/xattr|chmod|chown", Tool(), "cp", file_, disk_ / "copy"},
          {.environment = {"ASAN_OPTIONS=detect_leaks=0"}})
          .err;
  EXPECT_THAT(calls, HasSubstr("fgetxattr"));
  EXPECT_EQ(std::ranges::count(calls, '\n'), 1) << calls;
}

}  // namespace
}  // namespace mortise
