#include "layers/metadata_cache.h"

#include <filesystem>
#include <random>

#include "layer_fixture.h"

namespace mortise::host {
namespace {

class MetadataCache : public LayerTest {
 protected:
  MetadataCache() { Start("flat://"); }
  void Start(const char* uri, uint64_t entries = 4) {
    fs_ = AddMetadataCache(Watched(uri), {1min, entries}, time_);
  }
  static int64_t Size(FileSystem& fs, std::string_view path) {
    return fs.Stat(kForever, path, 0).value_or(FileInfo{.size = -2}).size;
  }
  int64_t Stats(std::initializer_list<const char*> paths) {
    const int64_t before = Counted("stat");
    for (const char* path : paths) Size(*fs_, path);
    return Counted("stat") - before;
  }
};

TEST_F(MetadataCache, MissesTheChangesOfOthersUntilItsAge) {
  Must(Write(*store_, "/a", "1"));
  for (const bool first : {true, false}) {
    EXPECT_EQ(Size(*fs_, "/a"), 1);
    EXPECT_ERROR(fs_->Stat(kForever, "/b", 0), NOT_FOUND, "no such key");
    EXPECT_THAT(Must(List(*fs_, "/")), ElementsAre("a"));
    Must(Write(*store_, "/a", "22"));
    Must(Write(*store_, "/b", ""));
    time_->Advance(first ? 59s : 1s);
  }
  EXPECT_EQ(Counted("metadata.hits"), 3);
  EXPECT_EQ(Size(*fs_, "/a"), 2);
  EXPECT_EQ(Size(*fs_, "/b"), 0);
  EXPECT_THAT(Must(List(*fs_, "/")), ElementsAre("a", "b"));
  EXPECT_EQ(Counted("metadata.misses"), 6);
}

TEST_F(MetadataCache, EvictsTheLeastRecentlyUsed) {
  EXPECT_EQ(Stats({"/0", "/1", "/2", "/3", "/0", "/4"}), 5);
  EXPECT_EQ(Stats({"/0", "/2", "/3", "/4"}), 0);
  EXPECT_EQ(Stats({"/1"}), 1);
}

TEST_F(MetadataCache, KeepsMostOfALoopAndThenMakesWayForOtherWork) {
  Start("flat://", 1000);
  const auto pass = [&](const char* prefix, int count) {
    int64_t stats = 0;
    for (int i = 0; i < count; ++i) {
      stats += Stats({"/busy", Cat(prefix, i).c_str()});
    }
    return stats;
  };
  pass("/a", 1010);
  for (int i = 0; i < 5; ++i) EXPECT_LT(pass("/a", 1010), 100);
  for (const char* prefix : {"/b", "/a", "/b"}) {
    for (int i = 0; i < 3; ++i) pass(prefix, 900);
    EXPECT_EQ(pass(prefix, 900), 0) << prefix;
  }
}

TEST_F(MetadataCache, KeepsNoListingThatIsTooLongUnfinishedOrFailed) {
  for (int i = 0; i < 5; ++i) Must(Write(*store_, Cat("/", i, "/f"), ""));
  EXPECT_EQ(Must(List(*fs_, "/")), Must(List(*fs_, "/")));
  Must(Must(fs_->OpenCursor(kForever, "/0", 0))->Next(kForever));
  const auto cursor = Must(fs_->OpenCursor(kForever, "/0", 0));
  watcher_->after = [](const Invocation&) {
    return absl::UnavailableError("");
  };
  EXPECT_ERROR(cursor->Next(kForever), UNAVAILABLE);
  EXPECT_ERROR(fs_->Stat(kForever, "/0/f", 0), UNAVAILABLE);
  watcher_->after = nullptr;
  Must(cursor->Next(kForever));
  EXPECT_THAT(Must(List(*fs_, "/0")), ElementsAre("f"));
  EXPECT_EQ(Size(*fs_, "/0/f"), 0);
  EXPECT_EQ(Counted("metadata.hits"), 0);
}

TEST_F(MetadataCache, AWriteToAnObjectStoreLeavesOtherKeysKnown) {
  Stats({"/d/a", "/d/b", "/d", "/e"});
  Must(Write(*fs_, "/d/a", ""));
  EXPECT_EQ(Stats({"/d/b", "/e"}), 0);
  EXPECT_EQ(Stats({"/d/a", "/d"}), 2);
}

TEST_F(MetadataCache, SeesAWriteThroughASymlink) {
  const TempDir disk;
  Put(disk / "file", "1");
  std::filesystem::create_symlink("file", disk / "link");
  Start("/");
  EXPECT_EQ(Size(*fs_, disk / "file"), 1);
  Must(Write(*fs_, disk / "link", "22"));
  EXPECT_EQ(Size(*fs_, disk / "file"), 2);
}

TEST_F(MetadataCache, KeepsNoAnswerThatAWriteHasOvertaken) {
  Must(Write(*store_, "/a", "1"));
  watcher_->after = [&](const Invocation& call) {
    return call.operation.name == "stat" ? Write(*fs_, "/a", "22")
                                         : absl::OkStatus();
  };
  EXPECT_EQ(Size(*fs_, "/a"), 1);
  EXPECT_EQ(Size(*fs_, "/a"), 2);
}

TEST_F(MetadataCache, AlwaysAgreesWithTheStoreAboutItsOwnChanges) {
  Must(host_.SetOption("flat", "markers", "true"));
  for (const char* uri : {"flat://", "mem://"}) {
    Start(uri, 200);
    std::mt19937 random(3);
    const auto path = [&] {
      const char* paths[] = {"/a",    "/ab",    "/a/",   "/a/b", "/a/bc",
                             "/a//b", "/a/b/c", "/a/b/", "/a//", "/"};
      return paths[random() % std::size(paths)];
    };
    for (int i = 0; i < 500; ++i) {
      const std::string_view at = path();
      mortise_code code = MORTISE_OK;
      const std::function<absl::Status()> changes[] = {
          [&] { return Write(*fs_, at, std::string(i, 'x')); },
          [&] { return fs_->RemoveFile(kForever, at); },
          [&] {
            return fs_->RemoveFiles(kForever, {&at, 1}, {&code, 1});
          },
          [&] { return fs_->MakeDirectory(kForever, at); },
          [&] { return fs_->RemoveDirectory(kForever, at); },
          [&] { return fs_->Copy(kForever, at, path(), 0); },
          [&] { return fs_->Rename(kForever, at, path(), 0); }};
      changes[random() % std::size(changes)]().IgnoreError();
      for (int look = 0; look < 5; ++look) {
        const char* seen = path();
        const uint64_t flags = random() % 5;
        ASSERT_EQ(Size(*fs_, seen), Size(*store_, seen)) << uri << seen;
        ASSERT_EQ(List(*fs_, seen, flags), List(*store_, seen, flags)) << seen;
      }
    }
  }
  EXPECT_GT(Counted("metadata.hits"), 500);
}

TEST_F(MetadataCache, EachThreadSeesItsOwnWrites) {
  OnThreads(4, [&](int thread) {
    for (int i = 0; i < 200; ++i) {
      Size(*fs_, Cat("/", (thread + 1) % 4));
      Must(Write(*fs_, Cat("/", thread), std::string(i, 'x')));
      ASSERT_EQ(Size(*fs_, Cat("/", thread)), i);
    }
  });
}

}  // namespace
}  // namespace mortise::host
