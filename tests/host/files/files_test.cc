// URIs, routing and the derived file operations.

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "mortise/host/uri.h"
#include "support/testing.h"

namespace mortise {
namespace {

namespace fs = std::filesystem;

TEST(Uri, IsLiteral) {
  const auto parts = [](std::string_view text) {
    const Uri uri = ParseUri(text);
    return Cat(uri.scheme, "|", uri.authority, "|", uri.path);
  };
  EXPECT_EQ(parts("S3://b/a%20b?c#d/../e//"), "S3|b|/a%20b?c#d/../e//");
  EXPECT_EQ(parts("git+ssh://u@h:22"), "git+ssh|u@h:22|/");
  EXPECT_EQ(parts("file:///etc"), "file||/etc");
  for (const char* local :
       {"a:b", "/x/s3://b", "./s3://b", "3s://b", "://b", "a b://c", ""}) {
    EXPECT_EQ(parts(local), Cat("file||", local));
  }
}

TEST(Uri, JoinsAndSplitsNames) {
  EXPECT_EQ(Join("mem://", "a"), "mem:///a");
  EXPECT_EQ(Join("mem:///", "a"), "mem:///a");
  EXPECT_EQ(Join("s3://b/a", ""), "s3://b/a//");
  EXPECT_EQ(Join("s3://b/a//", "c"), "s3://b/a//c");
  EXPECT_EQ(BaseName("s3://bucket"), "");
  EXPECT_EQ(BaseName("a/b//"), "b");
}

class Files : public ::testing::Test {
 protected:
  Files() { Must(host_.SetOption("file", "durable", "false")); }

  std::vector<std::string> Walked(const std::string& uri) {
    std::vector<std::string> names;
    Must(host_.Walk(kForever, uri, [&](const Entry& entry) {
      names.push_back(entry.name);
      return absl::OkStatus();
    }));
    return names;
  }

  std::vector<std::string> Matches(std::string_view pattern) {
    std::vector<std::string> names =
        NamesOf(Must(host_.Glob(kForever, disk_ / pattern)));
    for (std::string& name : names) name.erase(0, disk_.path().size() + 1);
    return names;
  }

  const TempDir disk_;
  const Host host_ = NewHost({"probe"});
};

TEST_F(Files, ErrorsNameTheOperationTheUriAndTheCause) {
  EXPECT_ERROR(host_.ReadFile(kForever, "mem:///a\x1b"), NOT_FOUND,
               "open 'mem:///a\\x1b': no such file");
  EXPECT_ERROR(host_.Exists(kForever, ""), INVALID_ARGUMENT);
  EXPECT_ERROR(host_.Exists(kForever, std::string(70'000, 'x')),
               INVALID_ARGUMENT, "65536");
  EXPECT_ERROR(host_.Exists(kForever, "file://tmp/a"), INVALID_ARGUMENT,
               "three slashes");
  EXPECT_ERROR(host_.WriteFile(kForever, "mem:///a", "", {.mode = 9}),
               UNIMPLEMENTED, "mode 9");
  EXPECT_ERROR(host_.files().RemoveFile(kForever, "probe:///a"), UNIMPLEMENTED,
               "support remove");
}

TEST_F(Files, ExistsTellsAbsentFromUnknown) {
  Put(disk_ / "file", "");
  fs::create_symlink("loop", disk_ / "loop");
  EXPECT_OK(host_.Exists(kForever, "FILE://" + disk_ / "file"));
  EXPECT_ERROR(host_.Exists(kForever, disk_ / "file/below"), NOT_FOUND);
  EXPECT_ERROR(host_.Exists(kForever, disk_ / "loop"), FAILED_PRECONDITION);
}

TEST_F(Files, AWriterThatFailedNeverCommits) {
  const std::atomic<bool> cancelled = true;
  const auto writer = Must(host_.files().OpenWriter(kForever, "mem:///a", {}));
  EXPECT_ERROR(writer->Write(Context(&cancelled), "lost"), CANCELLED);
  EXPECT_ERROR(writer->Commit(kForever), FAILED_PRECONDITION, "has failed");
  EXPECT_ERROR(host_.Exists(kForever, "mem:///a"), NOT_FOUND);
}

TEST_F(Files, AFalseSizeExhaustsNoMemoryAndPassesForNoCopy) {
  EXPECT_EQ(Must(host_.ReadFile(kForever, "probe:///boastful/pid")),
            Cat(getpid()));
  EXPECT_ERROR(host_.Copy(kForever, "probe:///boastful/pid", disk_ / "to"),
               DATA_LOSS, "ended after");
  EXPECT_THAT(Names(disk_.path()), IsEmpty());
}

TEST_F(Files, VectoredReadsWorkWithoutTheSlot) {
  char first[2];
  char second[99];
  Range ranges[] = {{3, first}, {14, second}};
  Must(Must(host_.files().OpenReader(kForever, "probe:///options", {}))
           ->ReadRanges(kForever, ranges));
  EXPECT_EQ(std::string(first, ranges[0].count) +
                std::string(second, ranges[1].count),
            "th0.5");
}

TEST_F(Files, MakeDirectoriesFromManyThreads) {
  for (const std::string& root : {disk_.path(), std::string("mem://")}) {
    OnThreads(8, [&](int i) {
      EXPECT_OK(
          host_.MakeDirectories(kForever, Cat(root, "/a/b/c/", i % 2, "/")));
    });
    EXPECT_THAT(Walked(root + "/a/b"),
                ::testing::UnorderedElementsAre("c", "c/0", "c/1"));
    Must(host_.WriteFile(kForever, root + "/file", ""));
    EXPECT_ERROR(host_.MakeDirectories(kForever, root + "/file"),
                 FAILED_PRECONDITION);
    EXPECT_ERROR(host_.MakeDirectories(kForever, root + "/file/a/b"),
                 FAILED_PRECONDITION);
  }
}

TEST_F(Files, WalkAndRemoveTreeFollowNoSymlink) {
  Put(disk_ / "kept/precious", "x");
  Put(disk_ / "tree/sub/file", "x");
  fs::create_directory_symlink(disk_ / "kept", disk_ / "tree/sub/link");
  fs::create_directory_symlink(disk_ / "kept", disk_ / "top");
  EXPECT_THAT(Walked(disk_ / "tree"),
              ::testing::UnorderedElementsAre("sub", "sub/file", "sub/link"));
  EXPECT_ERROR(host_.RemoveTree(kForever, disk_ / "top/"), FAILED_PRECONDITION);
  Must(host_.RemoveTree(kForever, disk_ / "top"));
  Must(host_.RemoveTree(kForever, disk_ / "tree/"));
  EXPECT_THAT(Names(disk_.path()), ElementsAre("kept", "kept/precious"));
}

TEST_F(Files, RemoveTreeRefusesRootsAndDots) {
  Put(disk_ / "a/b", "");
  for (const std::string& uri :
       {std::string("mem://"), disk_ / "a/.", disk_ / "a/../"}) {
    EXPECT_ERROR(host_.RemoveTree(kForever, uri), INVALID_ARGUMENT,
                 "never removed");
  }
  EXPECT_ERROR(host_.RemoveTree(kForever, disk_ / "none"), NOT_FOUND);
  EXPECT_EQ(Names(disk_.path()).size(), 2U);
}

TEST_F(Files, RemoveTreeGoesOnPastFailures) {
  for (const char* name : {"t/a/x", "t/b/y", "t/c"}) Put(disk_ / name, "");
  Must(host_.SetOption("file", "fault_rate", "1"));
  Must(host_.SetOption("file", "fault_operations", "remove_directory"));
  EXPECT_ERROR(host_.RemoveTree(kForever, disk_ / "t"), UNAVAILABLE, "t/a'",
               "1 more");
  EXPECT_THAT(Names(disk_.path()), ElementsAre("t", "t/a", "t/b"));
}

TEST_F(Files, WalksEndOnOddStores) {
  EXPECT_THAT(Walked("probe:///empty"), ElementsAre("", "/pid"));
  EXPECT_ERROR(host_.Walk(kForever, "probe:///endless",
                          [](const Entry&) { return absl::OkStatus(); }),
               RESOURCE_EXHAUSTED, "1024");
  EXPECT_ERROR(
      host_.Walk(kForever, "probe:///many",
                 [](const Entry&) { return absl::AbortedError("enough"); }),
      ABORTED, "enough");
}

TEST_F(Files, Glob) {
  for (const char* name : {"a.txt", "b.txt", ".hidden", "é.txt", "[x].txt",
                           "d/c.txt", "d/e/f.txt"}) {
    Put(disk_ / name, "");
  }
  fs::create_directory_symlink("d", disk_ / "link");
  EXPECT_THAT(Matches("?.txt"), ElementsAre("a.txt", "b.txt", "é.txt"));
  EXPECT_THAT(Matches("[!a].txt"), ElementsAre("b.txt", "é.txt"));
  EXPECT_THAT(Matches("\\[x].txt"), ElementsAre("[x].txt"));
  EXPECT_THAT(Matches("*den"), ElementsAre(".hidden"));
  EXPECT_THAT(Matches("*/"), ElementsAre("d", "link"));
  EXPECT_THAT(Matches("*/c.txt"), ElementsAre("d/c.txt", "link/c.txt"));
  EXPECT_THAT(Matches("**/**/[acf].txt"),
              ElementsAre("a.txt", "d/c.txt", "d/e/f.txt"));
  EXPECT_THAT(Matches("d/**"), ElementsAre("d/c.txt", "d/e", "d/e/f.txt"));
  for (const char* none : {"none/*", "a.txt/*", "*.csv", "none", "[a"})
    EXPECT_THAT(Matches(none), IsEmpty());
  EXPECT_ERROR(host_.Glob(kForever, "a\\"), INVALID_ARGUMENT, "backslash");
  EXPECT_ERROR(host_.Glob(kForever, "nope://*/*"), UNIMPLEMENTED);
}

TEST_F(Files, GlobListsOnlyBelowItsFixedPrefix) {
  Must(host_.SetOption("", "stats", "true"));
  for (const char* name : {"a/b/1", "a/c/2", "z/3"}) Put(disk_ / name, "");
  EXPECT_THAT(Matches("a/b/*"), ElementsAre("a/b/1"));
  EXPECT_EQ(host_.Counters().at("file.open_cursor.calls"), 1);
}

TEST_F(Files, GlobAgreesWithTheShell) {
  std::mt19937 random(5);
  const auto pick = [&](std::vector<std::string> from) {
    return from[random() % from.size()];
  };
  for (int i = 0; i < 40; ++i) {
    Put(disk_ / (pick({"", "a/", "ab/", "a/b/", "b/a/ab/"}) +
                 pick({"x", "y", "xy", ".x"})),
        "");
  }
  for (int round = 0; round < 40; ++round) {
    std::string pattern;
    for (size_t depth = random() % 3; depth > 0; --depth)
      pattern += pick({"*/", "a/", "?/", "a*/", "**/"});
    pattern += pick({"*", "x*", "?", "[xa]*", "*[!y]"});
    const Outcome shell = RunProgram(
        {"bash", "-O", "dotglob", "-O", "nullglob", "-O", "globstar", "-c",
         "for m in " + pattern + "; do echo $m; done | LC_ALL=C sort -u"},
        {.directory = disk_.path()});
    std::string ours;
    for (const std::string& name : Matches(pattern)) ours += name + "\n";
    EXPECT_EQ(ours, shell.out) << pattern;
  }
}

TEST_F(Files, CopiesATreeAcrossStoresAndBackOnThreads) {
  uint64_t bytes = 0;
  for (const size_t size : {0, 1, 65'536, 1 << 20, (1 << 20) + 1}) {
    for (const char* name : {"a +%20?#/", "b/日本/", ""}) {
      Put(disk_ / Cat("from/", name, size), Noise(size, bytes += size));
    }
  }
  fs::create_directory(disk_ / "from/empty");
  mortise_copy_progress last{};
  Must(host_.Copy(
      kForever, disk_ / "from", "mem:///t",
      {MORTISE_COPY_RECURSIVE, 4, [&](const auto& now) { last = now; }}));
  EXPECT_EQ(std::tuple(last.files_found, last.files_done, last.bytes_done),
            std::tuple(15, 15, bytes));
  Must(host_.Move(kForever, "mem:///t", disk_ / "to"));
  EXPECT_EQ(RunProgram({"diff", "-r", disk_ / "from", disk_ / "to"}).status, 0);
  EXPECT_ERROR(host_.Exists(kForever, "mem:///t"), NOT_FOUND);
}

TEST_F(Files, ACopyThatFailsOnSomeThreadsLeavesOnlyWholeFilesAndAllSources) {
  const std::string content = Noise(3 << 20);
  for (int i = 0; i < 12; ++i) Put(disk_ / Cat("from/", i), content);
  Must(host_.SetOption("mem", "fault_rate", "0.1"));
  Must(host_.SetOption("mem", "fault_operations", "write"));
  EXPECT_ERROR(host_.Move(kForever, disk_ / "from", "mem:///to", {0, 3}),
               UNAVAILABLE, "injected");
  for (const Entry& entry : Must(host_.Children(kForever, "mem:///to"))) {
    EXPECT_EQ(entry.info.size, std::ssize(content));
  }
  EXPECT_EQ(Names(disk_ / "from").size(), 12U);
}

TEST_F(Files, CopyFollowsSymlinksAndReportsLoops) {
  Put(disk_ / "other/file", "x");
  fs::create_directories(disk_ / "from/sub");
  fs::create_directory_symlink("../other", disk_ / "from/link");
  Must(host_.Copy(kForever, disk_ / "from", "mem:///a", kRecursive));
  EXPECT_EQ(Must(host_.ReadFile(kForever, "mem:///a/link/file")), "x");
  fs::create_directory_symlink("..", disk_ / "from/sub/up");
  const absl::Status status =
      host_.Copy(kForever, disk_ / "from", "mem:///b", kRecursive);
  EXPECT_ERROR(status, FAILED_PRECONDITION, "from/sub/up'", "loop");
  EXPECT_EQ(ReasonOf(status), MORTISE_REASON_LINK_LOOP);
}

TEST_F(Files, ACopyOfATreeGoesOnPastEachEntryThatFailsOnThreads) {
  for (int i = 0; i < 30; ++i) Put(disk_ / Cat("from/", i % 3, "/", i), "x");
  Put(disk_ / "from/blocked/below/file", "x");
  Put(disk_ / "to/blocked", "a file");
  Put(disk_ / "to/1/1/in the way", "");
  fs::create_symlink("nowhere", disk_ / "from/0/dangling");
  fs::create_directory_symlink("..", disk_ / "from/1/up");
  ASSERT_EQ(mkfifo((disk_ / "from/2/fifo").c_str(), 0600), 0);
  EXPECT_ERROR(host_.Copy(kForever, disk_ / "from", "mem:///to", kRecursive),
               NOT_FOUND, "0/dangling'", "2 more were not copied", "1/up'",
               "2/fifo'");
  EXPECT_EQ(Must(host_.Glob(kForever, "mem:///to/?/*")).size(), 30U);

  std::vector<std::string> told;
  CopyOptions options = kRecursive;
  options.failed = [&](const absl::Status& failure) {
    told.emplace_back(failure.message());
  };
  EXPECT_ERROR(host_.Copy(kForever, disk_ / "from", disk_ / "to", options),
               NOT_FOUND, "5 entries were not copied");
  EXPECT_THAT(told, ::testing::UnorderedElementsAre(
                        HasSubstr("0/dangling'"), HasSubstr("1/up'"),
                        HasSubstr("2/fifo'"), HasSubstr("to/1/1'"),
                        HasSubstr("to/blocked'")));
  EXPECT_EQ(Get(disk_ / "to/2/29"), "x");
}

TEST_F(Files, ACopyOfATreeGivesUpOnAStoreThatIsDown) {
  for (int i = 0; i < 300; ++i) Put(disk_ / Cat("from/", i), "");
  Must(host_.SetOption("mem", "fault_rate", "1"));
  Must(host_.SetOption("mem", "fault_operations", "open_writer"));
  Must(host_.SetOption("mem", "stats", "true"));
  EXPECT_ERROR(host_.Copy(kForever, disk_ / "from", "mem:///to",
                          {MORTISE_COPY_RECURSIVE, 1}),
               UNAVAILABLE, "stopped after 100 failures in a row");
  EXPECT_EQ(host_.Counters().at("mem.open_writer.calls"), 100);
}

TEST_F(Files, AMoveRemovesNothingIfTheTargetHasKeptFewerFiles) {
  Put(disk_ / "from/README", "one");
  Put(disk_ / "from/readme", "other");
  // This is what a volume that ignores case would be left with.
  const CopyOptions options{
      0, 1, [&](const mortise_copy_progress& progress) {
        if (progress.files_done < 2) return;
        Must(host_.RemoveTree(kForever, "mem:///to/README"));
      }};
  EXPECT_ERROR(host_.Move(kForever, disk_ / "from", "mem:///to", options),
               FAILED_PRECONDITION, "only 1 of the 2 files");
  EXPECT_THAT(Names(disk_ / "from"), ElementsAre("README", "readme"));
}

TEST_F(Files, NothingIsCopiedOntoOrIntoItself) {
  Put(disk_ / "d/file", "x");
  fs::create_directory_symlink("d", disk_ / "alias");
  EXPECT_ERROR(host_.Copy(kForever, disk_ / "d/file",
                          "file://localhost" + disk_ / "alias/file"),
               FAILED_PRECONDITION, "same file");
  EXPECT_ERROR(host_.Move(kForever, disk_ / "d/file",
                          "file://localhost" + disk_ / "d/file"),
               FAILED_PRECONDITION, "same file");
  EXPECT_ERROR(
      host_.Copy(kForever, disk_ / "d", disk_ / "alias/in", kRecursive),
      INVALID_ARGUMENT, "itself");
  EXPECT_ERROR(host_.Copy(kForever, disk_ / "d", disk_ / "e"),
               FAILED_PRECONDITION, "not recursive");
  EXPECT_THAT(Names(disk_.path()), ElementsAre("alias", "d", "d/file"));
  Must(host_.MakeDirectories(kForever, "mem:///d"));
  EXPECT_ERROR(host_.Copy(kForever, "mem:///d", "mem:///d/in", kRecursive),
               INVALID_ARGUMENT, "itself");
  EXPECT_OK(host_.Copy(kForever, "mem:///d", "mem:///dd", kRecursive));
}

TEST_F(Files, ARemoteNameWritesNothingOutsideTheDestination) {
  EXPECT_ERROR(host_.Copy(kForever, "probe:///dots", disk_ / "to", kRecursive),
               FAILED_PRECONDITION, "outside");
  EXPECT_ERROR(host_.Copy(kForever, "probe:///slash", disk_ / "to", kRecursive),
               INTERNAL, "not a name");
  Put(disk_ / "victim", "old");
  fs::create_symlink("../victim", disk_ / "to/name");
  Must(host_.WriteFile(kForever, "mem:///name", "new"));
  EXPECT_ERROR(host_.Copy(kForever, "mem:///", disk_ / "to", kRecursive),
               FAILED_PRECONDITION, "symlink");
  EXPECT_THAT(Names(disk_.path()), ElementsAre("to", "to/name", "victim"));
  EXPECT_EQ(Get(disk_ / "victim"), "old");
}

TEST_F(Files, AMoveKeepsWhatItSkips) {
  Put(disk_ / "from/clash", "new");
  Put(disk_ / "from/sub/fresh", "new");
  Must(host_.MakeDirectories(kForever, "mem:///to"));
  Must(host_.WriteFile(kForever, "mem:///to/clash", "old"));
  EXPECT_ERROR(host_.Move(kForever, disk_ / "from", "mem:///to"),
               FAILED_PRECONDITION, "not empty");
  Must(host_.Move(kForever, disk_ / "from", "mem:///to",
                  {MORTISE_COPY_SKIP_EXISTING}));
  EXPECT_THAT(Names(disk_ / "from"), ElementsAre("clash"));
  EXPECT_EQ(Must(host_.ReadFile(kForever, "mem:///to/clash")), "old");
  EXPECT_EQ(Must(host_.ReadFile(kForever, "mem:///to/sub/fresh")), "new");
}

TEST_F(Files, AMoveBetweenStoresRefusesWhatItWouldLose) {
  Put(disk_ / "from/file", "x");
  ASSERT_EQ(mkfifo((disk_ / "from/fifo").c_str(), 0600), 0);
  EXPECT_ERROR(host_.Move(kForever, disk_ / "from", "mem:///to"),
               FAILED_PRECONDITION, "'fifo' is a special file");
  EXPECT_ERROR(host_.Move(kForever, "probe:///pid", "mem:///to"), UNIMPLEMENTED,
               "remove");
  EXPECT_ERROR(host_.Exists(kForever, "mem:///to"), NOT_FOUND);
}

}  // namespace
}  // namespace mortise
