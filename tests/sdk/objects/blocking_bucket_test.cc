// What the kit does for a store of blocking functions.

#include "mortise/objects/blocking_bucket.h"

#include <filesystem>
#include <future>

#include "fault_server.h"
#include "instance.h"

namespace mortise::objects {
namespace {

using namespace std::chrono_literals;

// What a store holds, and what a test has it do.
struct Shelf {
  std::mutex mutex;  // Guards the next four members.
  std::map<std::string, std::pair<std::string, int64_t>>
      objects;  // With times.
  std::map<uint64_t, std::string> parts;
  std::map<std::string, int> calls;
  bool made = false;  // By MakeBucket.

  // These run before a method does its work, and after. A failure is its
  // result.
  using Hook =
      std::function<absl::Status(std::string_view method, const Context&)>;
  Hook before;
  Hook after;
  std::atomic<bool> bucket_exists = true;

  void Set(const std::string& key, std::string content, int64_t time = 1) {
    const std::lock_guard lock(mutex);
    objects[key] = {std::move(content), time};
  }
  std::string Content(const std::string& key) {
    const std::lock_guard lock(mutex);
    return objects.at(key).first;
  }
  int Calls(const std::string& method) {
    const std::lock_guard lock(mutex);
    return calls[method];
  }
};

std::string BytesOf(const Body& body) {
  std::string bytes(body.size(), '\0');
  Must(body.Read(0, bytes));
  return bytes;
}

class ShelfBucket final : public BlockingBucket {
 public:
  ShelfBucket(std::shared_ptr<Shelf> shelf, const Traits& traits)
      : BlockingBucket(traits), shelf_(std::move(shelf)) {}
  ~ShelfBucket() override { shelf_->bucket_exists = false; }

  absl::StatusOr<ObjectInfo> Get(const Context& context,
                                 const ObjectRef& object, uint64_t offset,
                                 uint64_t size, Deliver deliver) override {
    ObjectInfo info;
    MORTISE_RETURN_IF_ERROR(Run("get", context, [&] {
      // An older version is kept under its key and its id.
      const auto found = shelf_->objects.find(object.key + object.version_id);
      if (found == shelf_->objects.end()) return absl::NotFoundError("no key");
      const std::string_view content = found->second.first;
      info.file = {Kind::kFile, std::ssize(content), found->second.second};
      if (traits().capabilities & MORTISE_FS_VERSIONS)
        info.file.version = found->first;
      info.version_id = object.version_id;
      return deliver(content.substr(std::min(offset, content.size()), size));
    }));
    return info;
  }

  absl::StatusOr<std::string> Put(const Context& context, const Target& target,
                                  const Body& body) override {
    MORTISE_RETURN_IF_ERROR(Run("put", context, [&] {
      if (target.create_only() && shelf_->objects.contains(target.key))
        return absl::AlreadyExistsError("it is there");
      shelf_->objects[target.key] = {BytesOf(body), 1};
      return absl::OkStatus();
    }));
    return "";
  }

  // Two keys to a page, from the last to the first.
  absl::StatusOr<Page> List(const Context& context,
                            const ListQuery& query) override {
    Page page;
    MORTISE_RETURN_IF_ERROR(Run("list", context, [&] {
      EXPECT_FALSE(query.delimited);
      for (auto each = shelf_->objects.rbegin(); each != shelf_->objects.rend();
           ++each) {
        const auto& [key, object] = *each;
        if (!key.starts_with(query.prefix) ||
            (!query.token.empty() && key >= query.token))
          continue;
        page.objects.push_back({key, {Kind::kFile, std::ssize(object.first)}});
        if (page.objects.size() < 2) continue;
        page.token = key;
        break;
      }
      return absl::OkStatus();
    }));
    return page;
  }

  absl::Status Remove(const Context& context,
                      const ObjectRef& object) override {
    return Run("remove", context, [&] {
      return shelf_->objects.erase(object.key) ? absl::OkStatus()
                                               : absl::NotFoundError("no key");
    });
  }

  absl::StatusOr<std::string> BeginUpload(const Context&,
                                          const Target&) override {
    return "upload";
  }

  absl::StatusOr<std::string> PutPart(const Context& context, const Target&,
                                      const std::string&, uint64_t index,
                                      const Body& part) override {
    MORTISE_RETURN_IF_ERROR(Run("part", context, [&] {
      shelf_->parts[index] = BytesOf(part);
      return absl::OkStatus();
    }));
    return Cat(index);
  }

  absl::StatusOr<std::string> CompleteUpload(
      const Context& context, const Target& target, const std::string&,
      std::span<const std::string> receipts) override {
    MORTISE_RETURN_IF_ERROR(Run("complete", context, [&] {
      std::string whole;
      for (const std::string& receipt : receipts)
        whole += shelf_->parts.at(std::stoi(receipt));
      shelf_->objects[target.key] = {whole, 1};
      return absl::OkStatus();
    }));
    return "";
  }

  absl::Status AbortUpload(const Context& context, const Target&,
                           const std::string&) override {
    return Run("abort", context, [&] { return absl::OkStatus(); });
  }

  absl::Status MakeBucket(const Context& context) override {
    return Run("make bucket", context, [&] {
      return std::exchange(shelf_->made, true)
                 ? absl::AlreadyExistsError("it is there")
                 : absl::OkStatus();
    });
  }

  absl::Status RemoveBucket(const Context& context) override {
    return Run("remove bucket", context, [&] {
      return std::exchange(shelf_->made, false)
                 ? absl::OkStatus()
                 : absl::NotFoundError("no bucket");
    });
  }

  absl::StatusOr<std::string> SignUrl(const Context&, std::string_view key,
                                      const SignOptions& options) override {
    return Cat("https://shelf.invalid/", key, "?", options.method,
               options.lifetime_s);
  }

 private:
  absl::Status Run(const std::string& method, const Context& context,
                   absl::FunctionRef<absl::Status()> work) {
    {
      const std::lock_guard lock(shelf_->mutex);
      ++shelf_->calls[method];
    }
    if (shelf_->before)
      MORTISE_RETURN_IF_ERROR(shelf_->before(method, context));
    {
      const std::lock_guard lock(shelf_->mutex);
      MORTISE_RETURN_IF_ERROR(work());
    }
    return shelf_->after ? shelf_->after(method, context) : absl::OkStatus();
  }

  const std::shared_ptr<Shelf> shelf_;
};

// Fails so many calls of one method.
Shelf::Hook Failing(std::string_view failing, int times,
                    mortise_code code = MORTISE_UNAVAILABLE) {
  return [=, left = std::make_shared<std::atomic<int>>(times)](
             std::string_view method, const Context&) {
    return method == failing && --*left >= 0 ? Error(code, "the line is down")
                                             : absl::OkStatus();
  };
}

// Holds the calls of one method, after the first `skipped`, until `count` of
// them are in flight together.
Shelf::Hook Meeting(std::string_view meeting, Rendezvous& rendezvous,
                    int skipped = 0) {
  return [=, &rendezvous, left = std::make_shared<std::atomic<int>>(skipped)](
             std::string_view method, const Context&) {
    if (method == meeting && --*left < 0) rendezvous.Arrive();
    return absl::OkStatus();
  };
}

void WaitUntil(const std::function<bool()>& condition) {
  const Context patience = kForever.WithTimeout(120s);
  while (!condition() && patience.Check().ok())
    std::this_thread::sleep_for(1ms);
  EXPECT_TRUE(condition());
}

// The bytes in the temporary files of the kit's that this process has open.
uint64_t BytesOnDisk() {
  uint64_t bytes = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    const std::string target = std::filesystem::read_symlink(entry, ignored);
    if (target.find("/mortise-") != target.npos &&
        target.ends_with("(deleted)"))
      bytes += std::filesystem::file_size(entry);
  }
  return bytes;
}

class BlockingThreads : public ::testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<FileSystem>> TryStart(
      const Traits& traits,
      const std::map<std::string, std::string>& options = {}) {
    return NewFileSystem(
        Configuration(BlockingBucket::Options({}), options).config(),
        std::make_unique<ShelfBucket>(shelf_, traits));
  }
  void Start(const Traits& traits = {},
             const std::map<std::string, std::string>& options = {}) {
    files_ = Must(TryStart(traits, options));
  }
  std::unique_ptr<Reader> Open(std::string_view path,
                               const ReadHints& hints = {}) {
    return Must(files_->OpenReader(kForever, path, hints));
  }

  const std::shared_ptr<Shelf> shelf_ = std::make_shared<Shelf>();
  std::unique_ptr<FileSystem> files_;
};

TEST_F(BlockingThreads, ClaimsNoMoreThanTheStoreGives) {
  constexpr uint64_t kLeast =
      MORTISE_FS_LIST | MORTISE_FS_LIST_RECURSIVE | MORTISE_FS_LIST_PREFIX |
      MORTISE_FS_READ_RANGES | MORTISE_FS_READS_AHEAD | MORTISE_FS_WRITE |
      MORTISE_FS_ATOMIC_COMMIT | MORTISE_FS_DIRECTORIES | MORTISE_FS_REMOVE |
      MORTISE_FS_REMOVE_MANY | MORTISE_FS_SHARED | MORTISE_FS_INTERRUPTIBLE;
  EXPECT_EQ(Must(TryStart({}))->capabilities(), kLeast | MORTISE_FS_SYNC);
  EXPECT_EQ(Must(TryStart({.upload = {.part_size = kMib}}))->capabilities(),
            kLeast);
  EXPECT_ERROR(TryStart({.capabilities = MORTISE_FS_IF_VERSION}),
               FAILED_PRECONDITION, "claim if-version, which needs versions");
  EXPECT_ERROR(TryStart({.capabilities = MORTISE_FS_MAP}), FAILED_PRECONDITION,
               "claim map, which is not for a store");
  EXPECT_ERROR(TryStart({.upload = {.part_size = 1000}}), FAILED_PRECONDITION,
               "whole MiB");
  EXPECT_ERROR(TryStart({}, {{"connections", "0"}}), INVALID_ARGUMENT,
               "connections");
}

TEST_F(BlockingThreads, WhatMayPassIsRetriedAndNothingElse) {
  Start({}, {{"retries", "4"}});
  shelf_->Set("a", "content");
  // Until the store has answered once, it is more likely the wrong address.
  shelf_->before = Failing("get", 100);
  EXPECT_ERROR(files_->Stat(kForever, "/a", 0), UNAVAILABLE, "(3 attempts)");
  shelf_->before = Failing("get", 2);
  EXPECT_EQ(Must(Read(*Open("/a"), 0, 100)), "content");
  shelf_->before = Failing("get", 100);
  EXPECT_ERROR(files_->Stat(kForever, "/a", 0), UNAVAILABLE, "(5 attempts)");
  shelf_->before = Failing("put", 1, MORTISE_RESOURCE_EXHAUSTED);
  EXPECT_ERROR(Write(*files_, "/b", "x"), RESOURCE_EXHAUSTED,
               "the line is down");
  EXPECT_EQ(shelf_->Calls("put"), 1);
  shelf_->before = [](std::string_view, const Context&) -> absl::Status {
    throw std::runtime_error("a bug");
  };
  EXPECT_ERROR(files_->Stat(kForever, "/a", 0), INTERNAL, "a bug");
}

TEST_F(BlockingThreads, ALostReplyIsNeverTakenForARefusal) {
  Start({.capabilities = MORTISE_FS_CREATE_ONLY});
  shelf_->after = Failing("put", 1);
  EXPECT_OK(Write(*files_, "/a", "once"));
  EXPECT_EQ(shelf_->Content("a"), "once");
  shelf_->after = Failing("remove", 1);
  EXPECT_OK(files_->RemoveFile(kForever, "/a"));
  EXPECT_EQ(shelf_->Calls("remove"), 2);

  // With no metadata for a token, nothing shows whose object the retry has met.
  const WriteOptions create_only{.mode = MORTISE_WRITE_CREATE_ONLY};
  shelf_->after = Failing("put", 1);
  EXPECT_EQ(ReasonOf(Write(*files_, "/a", "mine", create_only).status()),
            MORTISE_REASON_OUTCOME_UNKNOWN);
  EXPECT_ERROR(Write(*files_, "/a", "yours", create_only), ALREADY_EXISTS);
  shelf_->after = Failing("put", 100);
  EXPECT_EQ(ReasonOf(Write(*files_, "/b", "x").status()),
            MORTISE_REASON_OUTCOME_UNKNOWN);
}

TEST_F(BlockingThreads, ACreateOnlyWriterIsNotRefusedByWhatItHasSynced) {
  Start({.capabilities = MORTISE_FS_CREATE_ONLY});
  const auto writer = Must(
      files_->OpenWriter(kForever, "/a", {.mode = MORTISE_WRITE_CREATE_ONLY}));
  EXPECT_OK(writer->Write(kForever, "one "));
  EXPECT_OK(writer->Sync(kForever));
  EXPECT_OK(writer->Write(kForever, "two"));
  EXPECT_OK(writer->Commit(kForever));
  EXPECT_EQ(shelf_->Content("a"), "one two");
}

TEST_F(BlockingThreads, MakesAndRemovesItsBucket) {
  Start({.capabilities = MORTISE_FS_BUCKETS});
  EXPECT_ERROR(files_->MakeBucket(kForever, "/a"), INVALID_ARGUMENT);
  EXPECT_OK(files_->MakeBucket(kForever, "/"));
  EXPECT_ERROR(files_->MakeBucket(kForever, "/"), ALREADY_EXISTS);
  EXPECT_OK(files_->RemoveBucket(kForever, "/"));
  EXPECT_ERROR(files_->RemoveBucket(kForever, "/"), NOT_FOUND);
  shelf_->after = Failing("make bucket", 1);
  EXPECT_EQ(ReasonOf(files_->MakeBucket(kForever, "/")),
            MORTISE_REASON_OUTCOME_UNKNOWN);
}

TEST_F(BlockingThreads, SignsOnlyWithinTheLimitsOfItsTraits) {
  Start({.capabilities = MORTISE_FS_SIGN, .most_signed_days = 1});
  EXPECT_EQ(Must(files_->SignUrl(kForever, "/a", {"PUT", 60})),
            "https://shelf.invalid/a?PUT60");
  EXPECT_ERROR(files_->SignUrl(kForever, "/a", {"POST", 60}), INVALID_ARGUMENT);
  EXPECT_ERROR(files_->SignUrl(kForever, "/a", {"GET", 86'401}),
               INVALID_ARGUMENT);
}

TEST_F(BlockingThreads, AsksForAnOlderVersionInEveryGet) {
  Start({.capabilities = MORTISE_FS_VERSIONS | MORTISE_FS_OLD_VERSIONS});
  const std::string old = Noise(3 * kMib);
  shelf_->Set("a", "new");
  shelf_->Set("a1", old);
  const auto reader = Must(files_->OpenVersion(kForever, "/a", "1", {}));
  EXPECT_TRUE(Must(Read(*reader, 0, 4 * kMib)) == old);
  EXPECT_GT(shelf_->Calls("get"), 1);
  EXPECT_ERROR(files_->OpenVersion(kForever, "/a", "2", {}), NOT_FOUND);
}

TEST_F(BlockingThreads, SmallReadsInOrderBecomeAFewGetsSideBySide) {
  Start();
  const std::string content = Noise(8 * kMib);
  shelf_->Set("a", content);
  Rendezvous rendezvous(4);
  shelf_->before = Meeting("get", rendezvous, 1);
  const auto reader = Open("/a", {.access = MORTISE_ACCESS_SEQUENTIAL});
  std::string read;
  while (read.size() < content.size())
    read += Must(Read(*reader, read.size(), 8000));
  EXPECT_TRUE(read == content);
  EXPECT_TRUE(rendezvous.met());
  EXPECT_LE(shelf_->Calls("get"), 10);
}

TEST_F(BlockingThreads, ReadingAheadKeepsToHalfTheBudget) {
  Start({}, {{"memory_mib", "2"}});
  shelf_->Set("a", Noise(8 * kMib));
  const auto reader = Open("/a", {.access = MORTISE_ACCESS_SEQUENTIAL});
  EXPECT_OK(Read(*reader, 0, 100));
  // The MiB that came with opening is that half, so nothing more is asked for.
  EXPECT_OK(files_->Stat(kForever, "/a", 0));
  EXPECT_EQ(shelf_->Calls("get"), 2);
}

TEST_F(BlockingThreads, NoMoreFunctionsRunAtOnceThanThereAreConnections) {
  Start({}, {{"connections", "3"}});
  Rendezvous rendezvous(3);
  std::atomic<int> inside = 0;
  shelf_->before = [&](std::string_view, const Context&) {
    EXPECT_LE(++inside, 3);
    rendezvous.Arrive();
    --inside;
    return absl::OkStatus();
  };
  const std::vector<std::string_view> paths(20, "/a");
  std::vector<mortise_code> codes(paths.size());
  EXPECT_OK(files_->RemoveFiles(kForever, paths, codes));
  EXPECT_TRUE(rendezvous.met());
}

TEST_F(BlockingThreads, AnObjectThatIsReplacedIsNotMixedWithTheNewOne) {
  Start();
  for (const auto& [size, time] : {std::pair(kMib + 1, 1), {kMib, 2}}) {
    shelf_->Set("a", Noise(kMib), 1);
    const auto reader = Open("/a");
    shelf_->Set("a", Noise(size, 2), time);
    EXPECT_EQ(ReasonOf(Read(*reader, 0, kMib).status()),
              MORTISE_REASON_VERSION_CHANGED);
  }
}

TEST_F(BlockingThreads, WithoutPartsALargeFileWaitsOnDiskForOnePut) {
  Start({}, {{"memory_mib", "1"}});
  const std::string content = Noise(5 * kMib);
  const auto writer = Must(files_->OpenWriter(kForever, "/a", {}));
  EXPECT_OK(writer->Write(kForever, content));
  EXPECT_EQ(BytesOnDisk(), 4 * kMib);
  shelf_->before = Failing("put", 1);
  EXPECT_OK(writer->Commit(kForever));
  EXPECT_TRUE(shelf_->Content("a") == content);
  EXPECT_EQ(shelf_->Calls("put"), 2);
  EXPECT_EQ(BytesOnDisk(), 0);
}

TEST_F(BlockingThreads, PartsGoUpSideBySideAndOnlyOneThatFailsGoesAgain) {
  Start({.upload = {.part_size = kMib}});
  Rendezvous rendezvous(4);
  shelf_->before = Meeting("part", rendezvous);
  shelf_->after = Failing("part", 1);
  const std::string content = Noise(5 * kMib + 7);
  EXPECT_OK(Write(*files_, "/a", content));
  EXPECT_TRUE(shelf_->Content("a") == content);
  EXPECT_TRUE(rendezvous.met());
  EXPECT_EQ(shelf_->Calls("part"), 6 + 1);
  EXPECT_EQ(shelf_->Calls("put") + shelf_->Calls("abort"), 0);
}

TEST_F(BlockingThreads, PartsInFlightKeepWithinTheBudget) {
  Start({.upload = {.part_size = kMib}}, {{"memory_mib", "4"}});
  std::atomic<int> inside = 0;
  shelf_->before = [&](std::string_view, const Context&) {
    EXPECT_LE(++inside, 3);
    std::this_thread::sleep_for(10ms);
    EXPECT_EQ(BytesOnDisk(), 0);
    --inside;
    return absl::OkStatus();
  };
  EXPECT_OK(Write(*files_, "/a", Noise(10 * kMib)));
  EXPECT_EQ(shelf_->Calls("part"), 10);
}

TEST_F(BlockingThreads,
       ACommitThatIsCancelledLeavesTheAbortToTheWritersRelease) {
  Start({.upload = {.part_size = kMib}});
  std::atomic<bool> cancelled = false;
  shelf_->before = [&](std::string_view method, const Context& context) {
    if (method != "complete") return absl::OkStatus();
    cancelled = true;
    WaitUntil([&] { return !context.Check().ok(); });
    return context.Check();
  };
  auto writer = Must(files_->OpenWriter(kForever, "/a", {}));
  EXPECT_OK(writer->Write(kForever, Noise(2 * kMib)));
  EXPECT_ERROR(writer->Commit(Context(&cancelled)), CANCELLED);
  EXPECT_EQ(shelf_->Calls("abort"), 0);
  writer = nullptr;
  EXPECT_EQ(shelf_->Calls("abort"), 1);
  files_ = nullptr;
  WaitUntil([&] { return !shelf_->bucket_exists; });
}

TEST_F(BlockingThreads, AFunctionThatIgnoresItsContextHoldsUpNobody) {
  Start({}, {{"connections", "1"}});
  shelf_->Set("a", std::string(kMib, 'x'));
  auto reader = Open("/a");
  std::promise<void> release;
  std::atomic<bool> cancelled = false;
  shelf_->before = [&, released = release.get_future().share()](
                       std::string_view, const Context&) {
    if (!cancelled.exchange(true)) released.wait();
    return absl::OkStatus();
  };
  std::string buffer(100, '-');
  EXPECT_ERROR(reader->ReadAt(Context(&cancelled), kMib / 2, buffer),
               CANCELLED);
  EXPECT_EQ(Must(Read(*reader, kMib / 2, 2)), "xx");
  reader = nullptr;
  files_ = nullptr;
  EXPECT_TRUE(shelf_->bucket_exists);

  release.set_value();
  WaitUntil([&] { return !shelf_->bucket_exists; });
  EXPECT_EQ(buffer, std::string(100, '-'));
}

TEST_F(BlockingThreads, AFunctionIsGivenItsCallersDeadline) {
  Start();
  const Context limited = kForever.WithTimeout(1h);
  shelf_->before = [&](std::string_view, const Context& context) {
    EXPECT_EQ(context.deadline(), limited.deadline());
    return absl::OkStatus();
  };
  EXPECT_OK(Write(*files_, "/a", "x", {}, limited));
}

TEST_F(BlockingThreads, DirectoriesComeFromAListingWithNoDelimiterAndNoOrder) {
  Start();
  for (const char* key :
       {"d/a", "d/b/", "d/b/c", "d/b/e/f", "d/g/h", "d/z", "e"})
    shelf_->Set(key, "");
  EXPECT_THAT(Listing(*files_, "/d"), ElementsAre("a", "b/", "g/", "z"));
  EXPECT_THAT(Listing(*files_, "/"), ElementsAre("d/", "e"));
  EXPECT_EQ(Must(files_->Stat(kForever, "/d/b/e", 0)).kind, Kind::kDirectory);
  EXPECT_EQ(ReasonOf(files_->RemoveDirectory(kForever, "/d/b")),
            MORTISE_REASON_NOT_EMPTY);
}

TEST_F(BlockingThreads,
       ARenameWithNoCopyOfTheStoresKeepsASourceThatIsReplaced) {
  Start({.capabilities = MORTISE_FS_COPY});
  shelf_->Set("a", "old");
  EXPECT_OK(files_->Rename(kForever, "/a", "/b", 0));
  EXPECT_THAT(Listing(*files_, "/"), ElementsAre("b"));
  shelf_->after = [&](std::string_view method, const Context&) {
    if (method == "put") shelf_->Set("b", "new", 2);
    return absl::OkStatus();
  };
  EXPECT_OK(files_->Rename(kForever, "/b", "/c", 0));
  EXPECT_EQ(shelf_->Content("b") + shelf_->Content("c"), "newold");
}

}  // namespace
}  // namespace mortise::objects
