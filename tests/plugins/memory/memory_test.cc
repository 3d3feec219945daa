// What mem:// does beyond the contract, which `mortise check` covers.

#include "support/testing.h"

namespace mortise {
namespace {

class InMemory : public ::testing::Test {
 protected:
  static std::string Uri(std::string_view path) {
    return Cat("mem://m/", path);
  }
  void Write(std::string_view path, std::string_view content,
             const WriteOptions& options = {}) {
    Must(host_.WriteFile(kForever, Uri(path), content, options));
  }
  void Link(std::string_view path, std::string_view target) {
    Must(host_.files().MakeLink(kForever, Uri(path), target, {}, 0));
  }
  absl::StatusOr<std::string> Read(std::string_view path) {
    return host_.ReadFile(kForever, Uri(path));
  }
  FileAttributes Attributes(std::string_view path) {
    return *Must(host_.files().Stat(kForever, Uri(path),
                                    MORTISE_FILE_ALL_ATTRIBUTES))
                .attributes;
  }
  // Gives "gone" for a version that is not found.
  std::string ReadVersion(std::string_view path, std::string_view id) {
    auto reader = host_.files().OpenVersion(kForever, Uri(path), id, {});
    if (absl::IsNotFound(reader.status())) return "gone";
    return Cat(Must(Must(std::move(reader))->Map(kForever)).view());
  }

  const Host host_ = NewHost();
};

TEST_F(InMemory, LinksAreFollowedAsOnADisk) {
  Must(host_.files().MakeDirectory(kForever, Uri("a")));
  Must(host_.files().MakeDirectory(kForever, Uri("a/b")));
  Write("a/file", "old");
  Link("deep", "/a//b/");
  Link("a/b/up", "./../file");
  Link("through", "../deep/../file");  // ".." leaves where the link led.
  Link("dangling", "a/made");
  Link("wrong", "a/file/");
  Write("deep/up", "new");
  Write("dangling", "made");
  EXPECT_EQ(Must(Read("through")) + Must(Read("a/made")), "newmade");
  EXPECT_EQ(ReasonOf(Read("wrong").status()), MORTISE_REASON_NOT_A_DIRECTORY);
  const auto cursor = Must(
      host_.files().OpenCursor(kForever, Uri("deep/u"), MORTISE_LIST_PREFIX));
  EXPECT_THAT(NamesOf(Must(cursor->Next(kForever))), ElementsAre("up"));
  EXPECT_EQ(ReasonOf(host_.files().RemoveDirectory(kForever, Uri("deep/"))),
            MORTISE_REASON_NOT_A_DIRECTORY);
  EXPECT_ERROR(host_.files().Rename(kForever, Uri("a"), Uri("deep/in"), 0),
               INVALID_ARGUMENT, "into itself");
  EXPECT_ERROR(host_.files().Copy(kForever, Uri("a/file"), Uri("through"), 0),
               FAILED_PRECONDITION, "same file");
  Must(host_.files().RemoveFile(kForever, Uri("through")));
  EXPECT_EQ(Must(Read("a/file")), "new");
}

TEST_F(InMemory, FortyLinksAreFollowedAndALoopIsRefused) {
  Write("0", "end");
  for (int i = 1; i <= 41; ++i) Link(Cat(i), Cat(i - 1));
  Link("loop", "loop/loop");
  EXPECT_EQ(Must(Read("40")), "end");
  for (const char* path : {"41", "loop"})
    EXPECT_EQ(ReasonOf(Read(path).status()), MORTISE_REASON_LINK_LOOP);
}

TEST_F(InMemory, ReplacingKeepsTheModeAndAppendingKeepsAll) {
  const mortise_pair hints[] = {{{"Content-Type", 12}, {"a/b", 3}},
                                {{"k", 1}, {"v", 1}}};
  Write("f", "1", {.metadata = hints, .attributes = {.initial_mode = 0600}});
  Write("f", "2", {MORTISE_WRITE_APPEND});
  EXPECT_EQ(Attributes("f").Only(~uint64_t{MORTISE_FILE_TIME}),
            (FileAttributes{
                .mode = 0600,
                .properties = FileAttributes::Pairs{{"content-type", "a/b"}},
                .metadata = FileAttributes::Pairs{{"k", "v"}}}));
  Write("f", "3", {.attributes = {.initial_mode = 0666}});
  EXPECT_EQ(Attributes("f").Only(~uint64_t{MORTISE_FILE_TIME}),
            FileAttributes{.mode = 0600});
}

TEST_F(InMemory, ACopyHasTheOwnerTheTimeAndSetuidOnlyIfAsked) {
  Write("f", "",
        {.attributes = {.mode = 04750, .modified_ns = -5, .owner = {{1, 2}}}});
  Must(host_.files().Copy(kForever, Uri("f"), Uri("plain"), 0));
  Must(host_.files().Copy(kForever, Uri("f"), Uri("kept"),
                          MORTISE_KEEP_ATTRIBUTES));
  EXPECT_EQ(Attributes("kept"), Attributes("f"));
  EXPECT_EQ(Attributes("plain").mode, 0750U);
  EXPECT_EQ(Attributes("plain").owner, std::nullopt);
  EXPECT_GT(Attributes("plain").modified_ns, 0);
}

TEST_F(InMemory, KeepsAsManyOldVersionsAsTheOptionSays) {
  EXPECT_FALSE(Must(host_.Capabilities(kForever, "mem://other/")) &
               MORTISE_FS_OLD_VERSIONS);
  Must(host_.SetOption("mem://m", "old_versions", "2"));
  Must(host_.files().MakeDirectory(kForever, Uri("d")));
  std::vector<std::string> ids;
  for (const char* content : {"a", "b", "c", "d"}) {
    Write("d/f", content);
    ids.push_back(Attributes("d/f").version_id.value());
  }
  const auto all = [&] {
    std::string contents;
    for (const std::string& id : ids) contents += ReadVersion("d/f", id) + " ";
    return contents;
  };
  EXPECT_EQ(all(), "gone b c d ");
  Must(host_.files().Rename(kForever, Uri("d"), Uri("e"), 0));
  EXPECT_EQ(all(), "gone gone c d ");
  EXPECT_EQ(ReadVersion("e/f", ids[2]), "gone");
}

}  // namespace
}  // namespace mortise
