// What a copy or a move carries beside content, between a disk and memory.

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <filesystem>

#include "support/testing.h"

namespace mortise {
namespace {

// The parameter has the flags with which the plugins are loaded.
class Carried : public ::testing::TestWithParam<uint64_t> {
 protected:
  static constexpr uint64_t kArchive =
      MORTISE_COPY_RECURSIVE | MORTISE_COPY_PRESERVE | MORTISE_COPY_KEEP_LINKS;
  static constexpr int64_t kThen = 1'234'567'890'123'456'789;

  Carried() { Must(host_.SetOption("file", "durable", "false")); }
  ~Carried() override {
    umask(umask_);
    RunProgram({"chmod", "-R", "u+rwx", disk_.path()});
  }

  // Makes "from", with private, read-only and empty directories, and links.
  void MakeTree() {
    for (const char* name : {"from/keys/key", "from/fixed/text", "from/run"})
      Put(disk_ / name, name);
    const Outcome made = RunProgram(
        {"sh", "-ec",
         "mkdir empty; ln -s keys/key link; ln -s nowhere fixed/dangling;"
         "chmod 600 keys/key; chmod 4775 run; chmod 700 keys; chmod 555 fixed;"
         "chmod 750 .; find . -exec touch -h -d @1234567890.123456789 {} +"},
        {.directory = disk_ / "from"});
    ASSERT_EQ(made.err, "");
  }

  std::string Survey(const std::string& name, const std::string& format) {
    return RunProgram(
               {"sh", "-c", "find . -printf \"$0\\n\" | LC_ALL=C sort", format},
               {.directory = disk_ / name})
        .out;
  }

  FileAttributes AttributesAt(const std::string& uri) {
    return *Must(host_.files().Stat(kForever, uri,
                                    uint64_t{MORTISE_STAT_NO_FOLLOW} |
                                        MORTISE_FILE_ALL_ATTRIBUTES))
                .attributes;
  }

  const mode_t umask_ = umask(022);
  const TempDir disk_;
  const Host host_ = NewHost({"flat"}, GetParam());
};
INSTANTIATE_TEST_SUITE_P(Loaded, Carried,
                         ::testing::Values(0, MORTISE_LOAD_ISOLATED),
                         [](const auto& test) {
                           return test.param ? "isolated" : "here";
                         });

TEST_P(Carried, APlainCopyGivesTheSourcesModesUnderTheUmask) {
  MakeTree();
  Must(host_.RemoveTree(kForever, disk_ / "from/link"));
  ASSERT_EQ(chmod((disk_ / "from/fixed").c_str(), 0755), 0);
  Must(host_.RemoveTree(kForever, disk_ / "from/fixed/dangling"));
  ASSERT_EQ(chmod((disk_ / "from/fixed").c_str(), 0555), 0);
  Must(host_.Copy(kForever, disk_ / "from", "mem:///t", kRecursive));
  // The second copy finds a directory that the first has made read-only.
  for (int copy = 0; copy < 2; ++copy) {
    Must(host_.Copy(kForever, "mem:///t", "file://localhost" + disk_ / "to",
                    kRecursive));
    EXPECT_EQ(Survey("to", "%p %m"),
              ". 750\n./empty 755\n./fixed 555\n./fixed/text 644\n./keys 700\n"
              "./keys/key 600\n./run 755\n");
  }
  EXPECT_NE(AttributesAt(disk_ / "to/run").modified_ns, kThen);
}

TEST_P(Carried, AFileThatExistsKeepsItsModeUnlessTheSourcesIsPreserved) {
  Must(host_.WriteFile(kForever, "mem:///a", "new",
                       {.attributes = {.mode = 0666}}));
  Put(disk_ / "a", "old");
  ASSERT_EQ(chmod((disk_ / "a").c_str(), 0600), 0);
  Must(host_.Copy(kForever, "mem:///a", disk_ / "a"));
  Must(host_.WriteFile(kForever, "mem:///modeless", "newer"));
  Must(host_.Move(kForever, "mem:///modeless", disk_ / "a"));
  EXPECT_EQ(AttributesAt(disk_ / "a").mode, 0600U);
  Must(host_.Copy(kForever, "mem:///a", disk_ / "a", {MORTISE_COPY_PRESERVE}));
  EXPECT_EQ(AttributesAt(disk_ / "a").mode, 0666U);
}

TEST_P(Carried, AnArchivingCopyAndAMoveKeepEverything) {
  MakeTree();
  const std::string format = "%p %y %m %U %G %T@ %l";
  Must(host_.Copy(kForever, disk_ / "from", "mem://a/t", {kArchive}));
  Must(host_.Move(kForever, "mem://a/t", "mem://b/t"));
  for (int copy = 0; copy < 2; ++copy) {
    Must(host_.Copy(kForever, "mem://b/t", disk_ / "copied", {kArchive}));
    EXPECT_EQ(Survey("copied", format), Survey("from", format));
  }
  Must(host_.Move(kForever, "mem://b/t", disk_ / "moved"));
  EXPECT_EQ(Survey("moved", format), Survey("from", format));
  EXPECT_ERROR(host_.Exists(kForever, "mem://b/t"), NOT_FOUND);
}

TEST_P(Carried, APrivateDirectoryIsPrivateBeforeItsFirstFileArrives) {
  Put(disk_ / "from/key", "x");
  ASSERT_EQ(chmod((disk_ / "from").c_str(), 0700), 0);
  std::filesystem::create_directory(disk_ / "open");
  for (const auto& [to, flags] :
       {std::pair("new", kRecursive.flags), {"open", kArchive}}) {
    std::vector<std::string> modes;
    const std::string name = to;
    const auto look = [&](const auto&) {
      struct stat status {};
      ASSERT_EQ(stat((disk_ / name).c_str(), &status), 0);
      EXPECT_EQ(status.st_mode & 0777, 0700U) << name;
      modes.push_back(name);
    };
    Must(host_.Copy(kForever, disk_ / "from", disk_ / name, {flags, 1, look}));
    EXPECT_THAT(modes, Not(IsEmpty()));
  }
}

TEST_P(Carried, APlainCopyCarriesMetadataButNoExtendedAttributes) {
  const FileAttributes given{.properties = {{{"content-encoding", "gzip"}}},
                             .metadata = {{{"origin", "lab"}}}};
  Must(host_.WriteFile(kForever, "mem://a/f", "x", {.attributes = given}));
  Must(host_.Copy(kForever, "mem://a/f", "mem://b/f"));
  EXPECT_EQ(AttributesAt("mem://b/f").Only(given.present()), given);
  Must(host_.Copy(kForever, "mem://a/f", disk_ / "plain"));
  EXPECT_EQ(getxattr((disk_ / "plain").c_str(), "user.origin", nullptr, 0), -1);

  NEEDS(setxattr((disk_ / "plain").c_str(), "user.mine", "1", 1, 0) == 0,
        "needs a TMPDIR with extended attributes");
  Must(host_.Copy(kForever, disk_ / "plain", "mem://a/up"));
  EXPECT_THAT(
      AttributesAt("mem://a/up").metadata.value_or(FileAttributes::Pairs()),
      IsEmpty());
  Must(host_.Copy(kForever, "mem://a/f", disk_ / "all", {kArchive}));
  EXPECT_EQ(AttributesAt(disk_ / "all").metadata, given.metadata);
}

TEST_P(Carried, AStoreThatTakesNoAttributesIsStillOfferedTheProperties) {
  Must(host_.Load(TestPlugin("limited"), GetParam()));
  const FileAttributes given{.mode = 0600,
                             .properties = {{{"content-encoding", "gzip"}}}};
  Must(host_.WriteFile(kForever, "mem://a/f", "x", {.attributes = given}));
  Must(host_.Copy(kForever, "mem://a/f", "limited://b/f", {kArchive}));
  EXPECT_EQ(AttributesAt("mem://b/f").properties, given.properties);
}

TEST_P(Carried, ALinkIsNeverMadeIntoAFileForAStoreThatHasNone) {
  Put(disk_ / "from/file", "x");
  std::filesystem::create_symlink("file", disk_ / "from/link");
  EXPECT_ERROR(host_.Move(kForever, disk_ / "from", "flat:///moved"),
               FAILED_PRECONDITION, "'link'", "has none");
  EXPECT_ERROR(host_.Exists(kForever, "flat:///moved"), NOT_FOUND);
  EXPECT_ERROR(host_.Copy(kForever, disk_ / "from", "flat:///t", {kArchive}),
               FAILED_PRECONDITION, "from/link'", "has none");
  EXPECT_THAT(NamesOf(Must(host_.Children(kForever, "flat:///t"))),
              ElementsAre("file"));
  Must(host_.Copy(kForever, "flat:///t/file", disk_ / "back", {kArchive}));
  EXPECT_EQ(Get(disk_ / "back"), "x");
}

TEST_P(Carried, ALinkNeverReplacesTheFileThatItLeadsTo) {
  Put(disk_ / "to/file", "only copy");
  std::filesystem::create_directory(disk_ / "from");
  std::filesystem::create_symlink("../to/file", disk_ / "from/file");
  EXPECT_ERROR(host_.Copy(kForever, disk_ / "from", disk_ / "to", {kArchive}),
               FAILED_PRECONDITION, "same file");
  EXPECT_EQ(Get(disk_ / "to/file"), "only copy");
}

TEST(CarriedOwner, IsPassedOverWithoutTheRightAndTakesSetuidWithIt) {
  const TempDir disk;
  ASSERT_EQ(chmod(disk.path().c_str(), 0777), 0);
  EXPECT_TRUE(InChild([&] {
    const Host host = NewHost();
    constexpr uid_t kNobody = 65534;
    // A relative path needs no right to the folders above the scratch one.
    ASSERT_EQ(chdir(disk.path().c_str()), 0);
    ASSERT_TRUE(geteuid() != 0 || setuid(kNobody) == 0);
    const FileAttributes foreign{.mode = 06755, .owner = {{1234, 5678}}};
    Must(host.files().MakeDirectoryWith(kForever, "mem:///t", foreign));
    Must(
        host.WriteFile(kForever, "mem:///t/run", "x", {.attributes = foreign}));
    Must(host.files().MakeLink(kForever, "mem:///t/link", "run",
                               foreign.Only(MORTISE_FILE_OWNER), 0));
    Must(host.Move(kForever, "mem:///t", "to", {MORTISE_COPY_TRUST_SOURCE}));
    for (const char* path : {"to", "to/run", "to/link"}) {
      struct stat status {};
      ASSERT_EQ(stat(path, &status), 0);
      EXPECT_EQ(std::tuple(status.st_uid, status.st_mode & 07777),
                std::tuple(geteuid(), 0755));
    }
  }));
}

TEST_P(Carried, FlagsThatContradictEachOtherAreRefused) {
  EXPECT_ERROR(host_.Copy(kForever, "mem:///a", "mem:///b",
                          {kArchive | MORTISE_COPY_FOLLOW_LINKS}),
               INVALID_ARGUMENT, "kept and followed");
  EXPECT_ERROR(
      host_.Copy(kForever, "mem:///a", "mem:///b", {MORTISE_COPY_TRUST_SOURCE}),
      INVALID_ARGUMENT, "preserves");
}

}  // namespace
}  // namespace mortise
