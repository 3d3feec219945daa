// bundle:// on what `mortise pack` writes.

#include <filesystem>
#include <random>

#include "support/testing.h"

namespace mortise {
namespace {

using ::testing::UnorderedElementsAre;

class Bundle : public ::testing::Test {
 protected:
  Bundle() {
    Must(host_.Load(BundledPlugin("bundle")));
    Must(host_.SetOption("file", "durable", "false"));
    Put(disk_ / "tree/a.txt", "alpha");
    Put(disk_ / "tree/sub/b.txt", "beta");
    Put(disk_ / "tree/sub/deep/empty", "");
    Put(disk_ / "tree/sub.x", "sorts between 'sub' and 'sub/'");
    Put(disk_ / "tree/wow!/c %20#?", "gamma");
    std::filesystem::create_directory(disk_ / "tree/hollow");
  }

  // Gives the URI of the bundle's root.
  std::string Pack(const std::string& folder = "tree",
                   const std::string& name = "b.zip") {
    const Outcome outcome = RunProgram(
        {Tool(), "pack", "-o", "durable=false", disk_ / folder, disk_ / name});
    EXPECT_EQ(outcome.err, "");
    return Cat("bundle://", disk_ / name, "!/");
  }
  std::string PackWithWeights() {
    Put(disk_ / "tree/weights", weights_);
    return Pack();
  }
  void DamageWeights() {
    std::string bytes = Get(disk_ / "b.zip");
    bytes[bytes.find(weights_.substr(700'000, 16))] ^= 1;
    Put(disk_ / "b.zip", bytes);
  }

  absl::StatusOr<std::string> Read(const std::string& uri) {
    return host_.ReadFile(kForever, uri);
  }
  std::unique_ptr<Reader> Open(const std::string& uri) {
    return Must(host_.files().OpenReader(kForever, uri, {}));
  }
  absl::Status Stat(const std::string& uri) {
    return host_.files().Stat(kForever, uri, 0).status();
  }
  int64_t DirectoriesRead() {
    return host_.Counters()["bundle.directories_read"];
  }

  const TempDir disk_;
  const Host host_ = NewHost({"flat"});
  const std::string weights_ = Noise(1'200'001);
};

bool IsAligned(const Buffer& buffer) {
  return reinterpret_cast<uintptr_t>(buffer.view().data()) % 64 == 0;
}

TEST_F(Bundle, PassesCheckInProcessAndIsolated) {
  const std::string root = PackWithWeights();
  std::vector<std::string> command = {Tool(), "check", "--root=" + root,
                                      "--expect=" + disk_ / "tree"};
  for (const char* claim :
       {"list-recursive", "read-ranges", "map", "versions", "pinned-reads",
        "fork-safe", "interruptible", "reads-ahead"}) {
    command.push_back(Cat("--require=", claim));
  }
  for (int run = 0; run < 2; ++run, command.emplace_back("--isolate")) {
    const Outcome outcome = RunProgram(command);
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  }
}

TEST_F(Bundle, TheArchiveIsNamedByAnyUri) {
  Pack();
  const std::string bytes = Get(disk_ / "b.zip");
  for (const std::string& uri :
       {Cat("mem:///b"), Cat("mem://store/b"), Cat("flat://bucket/x/b?v=1"),
        Cat("file://", disk_ / "c.zip")}) {
    Must(host_.WriteFile(kForever, uri, bytes));
    EXPECT_EQ(Must(Read(Cat("bundle://", uri, "!/wow!/c %20#?"))), "gamma");
  }
  const Outcome relative = RunProgram(
      {Tool(), "cat", "bundle://../b.zip!/a.txt", "bundle://./../b.zip!/a.txt"},
      {.directory = disk_ / "tree"});
  EXPECT_EQ(relative.out, "alphaalpha") << relative.err;
}

TEST_F(Bundle, AMarkThatEndsANameOnTheWayToTheArchiveIsDoubled) {
  std::filesystem::create_directories(disk_ / "outer/in!");
  Pack("tree", "outer/in!/b!");
  EXPECT_EQ(Must(Read(Cat("bundle://", disk_ / "outer/in!!/b!!!/a.txt"))),
            "alpha");
  Pack("outer", "o!");
  EXPECT_EQ(Must(Read(Cat("bundle://BUNDLE://",
                          disk_ / "o!!!/in!!/b!!!/wow!/c %20#?"))),
            "gamma");
}

TEST_F(Bundle, AMalformedUriIsToldHowToBeRight) {
  const std::string root = Pack();
  EXPECT_ERROR(Stat("bundle://b.zip!/a"), INVALID_ARGUMENT,
               "bundle://./b.zip!");
  EXPECT_ERROR(Stat("bundle://" + disk_ / "b.zip"), NOT_FOUND, "put '!/'");
  EXPECT_ERROR(Stat("bundle://" + disk_ / "no.zip!/"), NOT_FOUND, "no.zip'");
  EXPECT_ERROR(Stat(root + "../tree/a.txt"), INVALID_ARGUMENT, "'..'");
  std::string deep = root;
  for (int i = 0; i < 8; ++i) deep = Cat("bundle://", deep, "x!/");
  EXPECT_ERROR(Stat(deep), INVALID_ARGUMENT, "at most 8 deep");
  Must(host_.SetOption("bundle://.", "cache_mib", "-1"));
  EXPECT_ERROR(Stat("bundle://./b.zip!/"), INVALID_ARGUMENT, "cache_mib");
}

TEST_F(Bundle, GlobAndRecursiveCopyWork) {
  const std::string root = Pack();
  EXPECT_THAT(NamesOf(Must(host_.Glob(kForever, root + "**/*.txt"))),
              ElementsAre(root + "a.txt", root + "sub/b.txt"));
  Must(host_.Copy(kForever, root, disk_ / "copy", {MORTISE_COPY_RECURSIVE}));
  EXPECT_EQ(RunProgram({"diff", "-r", disk_ / "tree", disk_ / "copy"}).status,
            0);
}

TEST_F(Bundle, ListsByPrefix) {
  const std::string root = Pack();
  const auto list = [&](const char* start) {
    return NamesOf(Must(Must(host_.files().OpenCursor(kForever, root + start,
                                                      MORTISE_LIST_PREFIX))
                            ->Next(kForever)));
  };
  EXPECT_THAT(list("su"), UnorderedElementsAre("sub", "sub.x"));
  EXPECT_THAT(list("sub/"), UnorderedElementsAre("b.txt", "deep"));
  for (const char* nothing : {".", "z", "absent/a", "a.txt/a"}) {
    EXPECT_THAT(list(nothing), IsEmpty()) << nothing;
  }
}

TEST_F(Bundle, MappedEntriesAreAlignedPartsOfOneMapping) {
  const std::string root = PackWithWeights();
  const Buffer first = Must(Open(root + "a.txt")->Map(kForever));
  const Buffer second = Must(Open(root + "weights")->Map(kForever));
  EXPECT_TRUE(IsAligned(first) && IsAligned(second));
  EXPECT_TRUE(second.view() == weights_);
  const std::string bytes = Get(disk_ / "b.zip");
  EXPECT_EQ(second.view().data() - first.view().data(),
            bytes.find(weights_.substr(0, 16)) - bytes.find("alpha"));
}

TEST_F(Bundle, AnEntryOfAnInnerBundleIsMappedWithoutACopy) {
  Must(host_.SetOption("bundle", "max_copy_mib", "0"));
  std::filesystem::create_directory(disk_ / "outer");
  Pack("tree", "outer/in.zip");
  const std::string inner = Cat("bundle://", Pack("outer"), "in.zip!/");
  const Buffer mapped = Must(Open(inner + "sub/b.txt")->Map(kForever));
  EXPECT_EQ(mapped.view(), "beta");
  EXPECT_TRUE(IsAligned(mapped));
}

TEST_F(Bundle, WhereTheStoreCannotMapAnEntryIsCopiedUpToALimit) {
  PackWithWeights();
  Must(host_.SetOption("bundle", "max_copy_mib", "1"));
  for (const std::string archive : {"flat://b/b.zip", "mem:///b.zip"}) {
    Must(host_.Copy(kForever, disk_ / "b.zip", archive));
    const Buffer mapped =
        Must(Open("bundle://" + archive + "!/a.txt")->Map(kForever));
    EXPECT_EQ(mapped.view(), "alpha");
    EXPECT_TRUE(IsAligned(mapped));
  }
  EXPECT_ERROR(Open("bundle://flat://b/b.zip!/weights")->Map(kForever),
               RESOURCE_EXHAUSTED, "max_copy_mib");
}

TEST_F(Bundle, ALocalReplacementIsSeenAtOnceAndOpenHandlesKeepTheOld) {
  const std::string root = PackWithWeights();
  const auto reader = Open(root + "weights");
  const auto cursor = Must(host_.files().OpenCursor(kForever, root + "sub", 0));
  EXPECT_EQ(Must(Read(root + "a.txt")), "alpha");
  EXPECT_EQ(DirectoriesRead(), 1);

  Put(disk_ / "next/weights", "lighter");
  Pack("next");
  EXPECT_EQ(Must(Read(root + "weights")), "lighter");
  EXPECT_NE(Open(root + "weights")->info().version, reader->info().version);
  EXPECT_TRUE(Must(reader->Map(kForever)).view() == weights_);
  EXPECT_EQ(Must(cursor->Next(kForever)).size(), 2U);
  Pack();
  EXPECT_OK(Stat(root + "a.txt"));
  std::filesystem::remove(disk_ / "b.zip");
  EXPECT_ERROR(Stat(root + "a.txt"), NOT_FOUND);
}

TEST_F(Bundle, TheCacheDropsWhatWasUsedLongestAgo) {
  Must(host_.SetOption("bundle", "cache_mib", "1"));
  Pack();
  const std::string bytes = Get(disk_ / "b.zip");
  const auto root = [](int i) { return Cat("bundle://mem:///", i, "!/"); };
  for (int i = 0; i < 1000; ++i) {
    Must(host_.WriteFile(kForever, Cat("mem:///", i), bytes));
    Must(Stat(root(i)));
    Must(Stat(root(0)));
  }
  EXPECT_EQ(DirectoriesRead(), 1000);
  Must(Stat(root(1)));
  EXPECT_EQ(DirectoriesRead(), 1001);
}

TEST_F(Bundle, ALoopOverMoreArchivesThanFitReadsFewDirectoriesAgain) {
  Must(host_.SetOption("bundle", "cache_mib", "1"));
  for (int i = 0; i < 250; ++i) {
    Put(disk_ / Cat("tree/", std::string(200, 'n'), i), "");
  }
  Pack();
  // Each directory takes 80 KiB, so that 12 fit.
  constexpr int kArchives = 14;
  for (int i = 0; i < kArchives; ++i) {
    Must(host_.Copy(kForever, disk_ / "b.zip", Cat("mem:///", i)));
  }
  for (int i = 0; i < 10 * kArchives; ++i) {
    Must(Stat(Cat("bundle://mem:///", i % kArchives, "!/")));
  }
  EXPECT_GT(DirectoriesRead(), kArchives);
  EXPECT_LT(DirectoriesRead(), 5 * kArchives);
}

TEST_F(Bundle, KeepsTheBytesOfANameThatIsNotUtf8) {
  Put(disk_ / "tree/latin\xe9", "raw");
  EXPECT_EQ(Must(Read(Pack() + "latin\xe9")), "raw");
}

TEST_F(Bundle, AWrongCrcShowsHoweverThreadsDivideTheReading) {
  const std::string uri = PackWithWeights() + "weights";
  std::mt19937 random(1);
  const auto failures = [&] {
    std::vector<uint64_t> offsets;
    for (uint64_t at = 0; at < weights_.size(); at += 1 + random() % 9000) {
      offsets.push_back(at);
    }
    std::shuffle(offsets.begin(), offsets.end(), random);
    const auto reader = Open(uri);
    std::atomic<int> count = 0;
    OnThreads(3, [&](int thread) {
      std::string block(9000, '\0');
      for (size_t i = thread; i < offsets.size(); i += 3) {
        Range range{offsets[i], block};
        count += absl::IsDataLoss(
            i % 2 ? reader->ReadRanges(kForever, {&range, 1})
                  : reader->ReadAt(kForever, offsets[i], block).status());
      }
    });
    return count.load();
  };
  for (int round = 0; round < 5; ++round) EXPECT_EQ(failures(), 0);
  DamageWeights();
  for (int round = 0; round < 5; ++round) EXPECT_GT(failures(), 0);
}

TEST_F(Bundle, MappingChecksTheCrcUnlessToldNotTo) {
  const std::string root = PackWithWeights();
  DamageWeights();
  EXPECT_ERROR(Open(root + "weights")->Map(kForever), DATA_LOSS, "CRC-32");
  Must(host_.SetOption("bundle://file:", "verify_maps", "false"));
  EXPECT_OK(
      Open(Cat("bundle://file://", disk_ / "b.zip!/weights"))->Map(kForever));
}

TEST_F(Bundle, EveryTruncationIsDataLoss) {
  // The inner archive gives the outer one a false end.
  Pack("tree/sub", "tree/inner.zip");
  Pack();
  const std::string bytes = Get(disk_ / "b.zip");
  for (size_t size = 0; size < bytes.size(); ++size) {
    Must(host_.WriteFile(kForever, "mem:///cut", bytes.substr(0, size)));
    EXPECT_ERROR(Stat("bundle://mem:///cut!/"), DATA_LOSS) << size;
  }
}

TEST_F(Bundle, AChangedByteIsDataLossOrChangesNothing) {
  Pack("tree/sub");
  const std::string bytes = Get(disk_ / "b.zip");
  std::mt19937 random(1);
  for (size_t at = 0; at < bytes.size(); ++at) {
    std::string damaged = bytes;
    damaged[at] = static_cast<char>(damaged[at] ^ (1 + random() % 255));
    Must(host_.WriteFile(kForever, "mem:///bad", damaged));
    for (const char* name : {"b.txt", "deep/empty"}) {
      const auto content = Read(Cat("bundle://mem:///bad!/", name));
      if (absl::IsDataLoss(content.status())) continue;
      EXPECT_EQ(content.value_or(content.status().ToString()),
                Get(disk_ / "tree/sub/" + name))
          << at;
    }
  }
}

}  // namespace
}  // namespace mortise
