// The derived operations on a store with no real directories, and the calls
// that they make there, each of which would be a round trip.

#include <filesystem>
#include <random>

#include "support/testing.h"

namespace mortise {
namespace {

using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;
using Words = std::vector<std::string>;

class ObjectStoreThreads : public ::testing::Test {
 protected:
  explicit ObjectStoreThreads(uint64_t flags = 0)
      : host_(NewHost({"flat"}, flags)) {
    Must(host_.SetOption("file", "durable", "false"));
    Must(host_.SetOption("flat", "markers", "true"));
    Must(host_.SetOption("flat", "locked", ".locked"));
    Must(host_.SetOption("flat", "stats", "true"));
    Must(host_.SetOption("flat", "validate", "true"));
  }

  // A name that ends in '/' is a marker. A file holds its name.
  void Fill(const std::string& prefix, const Words& names) {
    for (const std::string& name : names) {
      Must(name.ends_with('/')
               ? host_.files().MakeDirectory(kForever, prefix + name)
               : host_.WriteFile(kForever, prefix + name, name));
    }
    before_ = host_.Counters();
  }

  // The files and the empty directories.
  Words Keys(const std::string& uri) {
    const auto cursor =
        Must(host_.files().OpenCursor(kForever, uri, MORTISE_LIST_RECURSIVE));
    Words keys;
    for (std::vector<Entry> page;
         !(page = Must(cursor->Next(kForever))).empty();) {
      for (const Entry& entry : page) {
        keys.push_back(entry.name +
                       (entry.info.kind == Kind::kDirectory ? "/" : ""));
      }
    }
    return keys;
  }

  // Since the last Fill.
  int64_t Counted(const std::string& name) {
    return host_.Counters()[name] - before_[name];
  }
  int64_t Calls(const char* slot) {
    return Counted(Cat("flat.", slot, ".calls"));
  }

  Words Matches(const std::string& prefix, const std::string& pattern) {
    Words names = NamesOf(Must(host_.Glob(kForever, prefix + pattern)));
    for (std::string& name : names) name.erase(0, prefix.size());
    return names;
  }

  static Words Numbered(int count) {
    Words names;
    for (int i = 0; i < count; ++i)
      names.push_back(Cat(i % 7, "/", i % 3, "/", i));
    return names;
  }

  const TempDir disk_;
  const Host host_;
  std::map<std::string, int64_t> before_;
};

TEST_F(ObjectStoreThreads, ACopyFromItListsOnce) {
  Fill("flat:///t/", Numbered(210));
  Fill("flat:///t/", {"hollow/deep/"});
  Must(host_.Copy(kForever, "flat:///t", disk_ / "to", kRecursive));
  EXPECT_EQ(Calls("open_cursor"), 1);
  EXPECT_EQ(Calls("stat"), 1);
  EXPECT_EQ(Calls("open_reader"), 210);
  EXPECT_EQ(Get(disk_ / "to/6/2/209"), "6/2/209");
  EXPECT_EQ(Names(disk_ / "to").size(), 7 + 21 + 210 + 2);
}

TEST_F(ObjectStoreThreads, KeysThatADiskCannotHoldAreRefusedAndNotRemoved) {
  const std::pair<Words, const char*> cases[] = {
      {{"../escape"}, "outside"},
      {{"a/../../escape"}, "outside"},
      {{"a/./b"}, "outside"},
      {{"a//b"}, "outside"},
      {{"/b"}, "outside"},
      {{".."}, "outside"},
      {{"a", "a-", "a/b"}, "a file and a directory"},
      {{"a", "a/"}, "a file and a directory"}};
  int round = 0;
  for (const auto& [keys, cause] : cases) {
    const std::string from = Cat("flat:///", ++round, "/");
    const TempDir outer;
    Fill(from, keys);
    EXPECT_ERROR(
        host_.Move(kForever, from, outer / "to", {MORTISE_COPY_SKIP_EXISTING}),
        FAILED_PRECONDITION, cause);
    EXPECT_THAT(Names(outer.path()), ::testing::Each(HasSubstr("to")));
    EXPECT_THAT(Keys(from), UnorderedElementsAreArray(keys));
  }
}

TEST_F(ObjectStoreThreads, OddKeysAreCarriedLiterallyToAnother) {
  const Words keys = {"../up", "./b", "/c", "a", "a/b", "d//e", "f//", ".."};
  Fill("flat:///t/", keys);
  Must(host_.Copy(kForever, "flat:///t", "flat:///u", kRecursive));
  Must(host_.Move(kForever, "flat:///u", "flat://other/v"));
  EXPECT_THAT(Keys("flat://other/v"), UnorderedElementsAreArray(keys));
  EXPECT_EQ(Must(host_.ReadFile(kForever, "flat://other/v/d//e")), "d//e");
  Must(host_.RemoveTree(kForever, "flat:///t"));
  EXPECT_THAT(Keys("flat:///"), IsEmpty());
}

TEST_F(ObjectStoreThreads, ATrailingSlashChoosesTheDirectoryOverTheFile) {
  Fill("flat:///", {"a", "a/b", "c", "c/d"});
  Must(host_.Move(kForever, "flat:///a/", "flat:///e"));
  Must(host_.RemoveTree(kForever, "flat:///c/"));
  EXPECT_THAT(Keys("flat:///"), ElementsAre("a", "c", "e/b"));
}

TEST_F(ObjectStoreThreads, ADirectoryIsNotMovedBehindAFile) {
  Fill("flat:///", {"a", "d/b"});
  EXPECT_ERROR(host_.Move(kForever, "flat:///d", "flat:///a"),
               FAILED_PRECONDITION, "not a directory");
  EXPECT_THAT(Keys("flat:///"), ElementsAre("a", "d/b"));
}

TEST_F(ObjectStoreThreads, RemoveTreeSaysThatADirectoryWasBehindTheFile) {
  Fill("flat:///", {"a", "a/b"});
  EXPECT_ERROR(host_.RemoveTree(kForever, "flat:///a"), FAILED_PRECONDITION,
               "a directory of the same name remains");
  EXPECT_THAT(Keys("flat:///"), ElementsAre("a/b"));
}

TEST_F(ObjectStoreThreads, ACopyNeverFeedsItsOwnListing) {
  Fill("flat:///", {"a/a/x"});
  EXPECT_ERROR(host_.Copy(kForever, "flat:///a", "flat:///", kRecursive),
               FAILED_PRECONDITION, "inside the source");
}

TEST_F(ObjectStoreThreads, ACopyToItMarksOnlyEmptyDirectories) {
  Put(disk_ / "a/b/file", "");
  std::filesystem::create_directories(disk_ / "a/c/hollow");
  Must(host_.Copy(kForever, disk_.path(), "flat:///t", kRecursive));
  EXPECT_EQ(Calls("make_directory"), 1);
  EXPECT_EQ(Calls("open_cursor"), 0);
  Must(host_.Copy(kForever, disk_ / "a/c/hollow", "flat:///u", kRecursive));
  EXPECT_THAT(Keys("flat:///"),
              ElementsAre("t/a/b/file", "t/a/c/hollow/", "u/"));
}

TEST_F(ObjectStoreThreads, RemoveTreeListsTwiceAndRemovesInBatches) {
  Fill("flat:///", {"t/", "t/0/", "t/x/", "t/x/y/", "t-sibling"});
  Fill("flat:///t/", Numbered(2500));
  Must(host_.RemoveTree(kForever, "flat:///t"));
  EXPECT_EQ(Calls("open_cursor"), 2);
  EXPECT_EQ(Calls("remove_files"), 3);
  EXPECT_EQ(Calls("remove_file"), 0);
  EXPECT_EQ(Calls("remove_directory"), 4);
  EXPECT_THAT(Keys("flat:///"), ElementsAre("t-sibling"));
}

TEST_F(ObjectStoreThreads, RemoveTreeNamesWhatItCouldNotRemove) {
  Fill("flat:///t/", {"a/1.locked", "a/2", "b/3.locked", "c/", "d/4.locked"});
  EXPECT_ERROR(host_.RemoveTree(kForever, "flat:///t"), PERMISSION_DENIED,
               "t/a/1.locked': it is locked", "2 more", "t/b/3.locked'",
               "t/d/4.locked'");
  EXPECT_THAT(Keys("flat:///t"),
              ElementsAre("a/1.locked", "b/3.locked", "d/4.locked"));
}

TEST_F(ObjectStoreThreads, AMoveRemovesInBatchesAndLeavesNoMarker) {
  Fill("flat:///", {"t/", "t/0/"});
  Fill("flat:///t/", Numbered(1001));
  Must(host_.Move(kForever, "flat:///t", "mem:///to"));
  // One listing to copy, one to see that nothing has changed, one for markers.
  EXPECT_EQ(Calls("open_cursor"), 3);
  EXPECT_EQ(Calls("remove_files"), 2);
  EXPECT_EQ(Calls("remove_directory"), 2);
  EXPECT_THAT(Keys("flat:///"), IsEmpty());
}

TEST_F(ObjectStoreThreads, AMoveRemovesOnlyWhatItCopied) {
  Fill("flat:///t/", {"old"});
  const CopyOptions options{0, 1, [&](const mortise_copy_progress& progress) {
                              // Both sort before what has been listed.
                              if (progress.files_done == 1)
                                Fill("flat:///t/", {"late", "made/"});
                            }};
  EXPECT_ERROR(host_.Move(kForever, "flat:///t", "mem:///to", options),
               FAILED_PRECONDITION, "'late' has appeared");
  EXPECT_THAT(Keys("flat:///t"), ElementsAre("late", "made/"));
}

TEST_F(ObjectStoreThreads, AGlobListsOnlyUnderItsFixedPrefix) {
  Fill("flat:///t/", Numbered(300));
  Fill("flat:///t/", {"log-1", "log-2", "log*3", "logs/a"});
  EXPECT_THAT(Matches("flat:///t/", "log-*"), ElementsAre("log-1", "log-2"));
  EXPECT_THAT(Matches("flat:///t/", "log\\*?"), ElementsAre("log*3"));
  EXPECT_EQ(Counted("flat.keys_listed"), 3);
  EXPECT_THAT(Matches("flat:///t/", "**/2/29?"),
              ElementsAre("2/2/296", "3/2/290", "5/2/299", "6/2/293"));
  EXPECT_EQ(Calls("open_cursor"), 3);
  EXPECT_EQ(Calls("stat"), 0);
}

TEST_F(ObjectStoreThreads, AGlobSeesADirectoryBehindAFile) {
  Fill("flat:///", {"d/a", "d/a/b"});
  for (const char* pattern : {"*/a/b", "*/a*/b", "**/a/b"})
    EXPECT_THAT(Matches("flat:///", pattern), ElementsAre("d/a/b")) << pattern;
  for (const char* pattern : {"*/a/", "d/*/", "**/a/"})
    EXPECT_THAT(Matches("flat:///", pattern), ElementsAre("d/a")) << pattern;
}

TEST_F(ObjectStoreThreads, GlobsMatchAsOnDisk) {
  std::mt19937 random(7);
  const auto pick = [&](Words from) { return from[random() % from.size()]; };
  for (int i = 0; i < 40; ++i) {
    Put(disk_ / (pick({"", "a/", "ab/", "a/b/", "b/a/ab/", "a-/", ".a/"}) +
                 pick({"x", "y", "xy", ".x", "é", "x*"})),
        "");
  }
  std::filesystem::create_directories(disk_ / "a/ax");
  Must(host_.Copy(kForever, disk_.path(), "flat:///", kRecursive));
  Must(host_.Copy(kForever, disk_.path(), "mem:///", kRecursive));
  size_t matches = 0;
  for (int round = 0; round < 400; ++round) {
    std::string pattern;
    for (size_t depth = random() % 4; depth > 0; --depth)
      pattern += pick({"*/", "a/", "b/", "?/", "a*/", "**/", ".*/", "x/"});
    pattern += pick({"*", "x*", "x", "?", "a[xb]", "**", "x\\**", "é*", "a"});
    pattern += pick({"", "", "", "/"});
    const Words expected = Matches(disk_ / "", pattern);
    EXPECT_EQ(Matches("flat:///", pattern), expected) << pattern;
    EXPECT_EQ(Matches("mem:///", pattern), expected) << pattern;
    matches += expected.size();
  }
  EXPECT_GT(matches, 400U);
}

struct IsolatedObjectStore : ObjectStoreThreads {
  IsolatedObjectStore() : ObjectStoreThreads(MORTISE_LOAD_ISOLATED) {}
};

TEST_F(IsolatedObjectStore, ListsByPrefix) {
  Fill("flat:///", {"a1", "a2/x", "b"});
  EXPECT_THAT(Matches("flat:///", "a*"), UnorderedElementsAre("a1", "a2"));
  EXPECT_EQ(Counted("flat.keys_listed"), 2);
}

}  // namespace
}  // namespace mortise
