// What bundle:// asks of a store for which each request is dear.

#include <dlfcn.h>

#include <future>

#include "mortise/services.h"
#include "support/testing.h"

namespace mortise {
namespace {

// A bundle of `small` files named 0, 1 ..., which hold `text`; and "large".
std::string Packed(int small, const std::string& text) {
  const TempDir disk;
  Put(disk / "large", Noise(3 << 20));
  // Long names make a long directory of few files.
  const std::string folder = disk / (std::string(250, 'd') + "/");
  for (int i = 1; i < small; ++i) Put(Cat(folder, i), text);
  Put(disk / "0", text);
  return RunProgram({Tool(), "pack", disk.path(), "-"}).out;
}

// One object, at any URI, with the costs of S3: a request for a stat, for an
// open with its first range, for a read outside that, and for a vectored read.
struct ObjectStore final : FileSystem {
  struct Download final : Reader {
    Download(ObjectStore& from, const ReadHints& given)
        : Reader(from.Info()),
          store(from),
          content(from.content),
          hints(given) {}
    absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t offset,
                                    std::span<char> data) override {
      const uint64_t count = CopyFrom(content, offset, data);
      store.requests += offset < hints.first_offset ||
                        offset + count > hints.first_offset + hints.first_size;
      return count;
    }
    absl::Status ReadRanges(const Context&, std::span<Range> ranges) override {
      ++store.requests;
      for (Range& range : ranges) {
        range.count = CopyFrom(content, range.offset, range.data);
      }
      return absl::OkStatus();
    }
    ObjectStore& store;
    const std::string content;
    const ReadHints hints;
  };

  FileInfo Info() const {
    return {Kind::kFile, std::ssize(content), 0, version};
  }
  uint64_t capabilities() const override { return MORTISE_FS_READ_RANGES; }
  absl::StatusOr<FileInfo> Stat(const Context&, std::string_view,
                                uint64_t) override {
    ++requests;
    return Info();
  }
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context&, std::string_view, const ReadHints& hints) override {
    ++requests;
    access = hints.access;
    on_open();
    return std::make_unique<Download>(*this, hints);
  }

  std::string content;
  std::string version = "1";
  std::function<void()> on_open = [] {};
  std::atomic<int> requests = 0;
  std::atomic<int64_t> access = 0;  // Of the last open.
};

// Stands in for the host, in order to be the plugin's files service.
class RemoteBundle : public ::testing::Test {
 protected:
  void Start(int small, std::string_view max_age_ms = "3600000") {
    store_->content = Packed(small, "old");
    void* library = dlopen(BundledPlugin("bundle").c_str(), RTLD_NOW);
    const mortise_offer& offer =
        *reinterpret_cast<decltype(&mortise_plugin_v1)>(
             dlsym(library, "mortise_plugin_v1"))()
             ->offers;
    std::vector<mortise_pair> options = {{ToC("max_age_ms"), ToC(max_age_ms)}};
    for (const auto& option : std::span(offer.options, offer.option_count)) {
      options.push_back({option.name, option.default_value});
    }
    const mortise_config config{sizeof config, &services_,     offer.name,
                                ToC("s3:"),    options.data(), options.size()};
    const auto* table = static_cast<const mortise_fs_table*>(offer.table);
    mortise_fs* fs = nullptr;
    Must(Invoke(kForever, [&](mortise_call* call) {
      return table->create(call, &config, &fs);
    }));
    bundle_ = Import(table, Handle<mortise_fs>(fs, {table->release}));
  }

  absl::StatusOr<FileInfo> Stat(std::string_view name,
                                const Context& context = kForever) {
    return bundle_->Stat(context, Cat("//b/k!/", name), 0);
  }
  std::unique_ptr<Reader> Open(std::string_view name,
                               const ReadHints& hints = {}) {
    return Must(bundle_->OpenReader(kForever, Cat("//b/k!/", name), hints));
  }
  std::string Read(std::string_view name) {
    return Cat(Must(Open(name)->Map(kForever)).view());
  }
  int NewRequests() { return store_->requests.exchange(0); }

  static const void* FindService(const mortise_services* services,
                                 mortise_string id) {
    return View(id) == MORTISE_FILES_SERVICE ? services->self : nullptr;
  }

  const std::shared_ptr<ObjectStore> store_ = std::make_shared<ObjectStore>();
  const Handle<mortise_fs> exported_{Export(store_),
                                     {ExportedFileSystemTable()->release}};
  mortise_files_service files_{sizeof files_, ExportedFileSystemTable(),
                               exported_.get()};
  const mortise_services services_{sizeof services_, &files_, FindService};
  std::unique_ptr<FileSystem> bundle_;
};

TEST_F(RemoteBundle, OpeningTakesThreeRequestsAndLookingThenNone) {
  Start(500);
  Must(Stat(""));
  EXPECT_EQ(NewRequests(), 3);
  Must(Stat("large"));
  EXPECT_ERROR(Stat("absent"), NOT_FOUND);
  Must(Must(bundle_->OpenCursor(kForever, "//b/k!", 0))->Next(kForever));
  EXPECT_EQ(NewRequests(), 0);
}

TEST_F(RemoteBundle, ASmallEntryTakesOneRequestEvenWhenTheDirectoryIsOld) {
  Start(1, "0");
  Must(Stat(""));
  EXPECT_EQ(NewRequests(), 2);
  EXPECT_EQ(Read("0"), "old");
  EXPECT_EQ(NewRequests(), 1);
  EXPECT_EQ(store_->access, MORTISE_ACCESS_RANDOM);
}

TEST_F(RemoteBundle, ALargeEntryIsReadAsTheCallerReadsIt) {
  Start(1);
  Must(Stat(""));
  NewRequests();
  std::string block(1 << 20, '\0');
  const auto reader = Open("large", {.access = MORTISE_ACCESS_SEQUENTIAL,
                                     .first_size = block.size()});
  EXPECT_EQ(store_->access, MORTISE_ACCESS_SEQUENTIAL);
  for (uint64_t i = 0; i < 4; ++i)
    Must(reader->ReadAt(kForever, i << 20, block));
  EXPECT_EQ(NewRequests(), 3);
  Range ranges[] = {{2 << 20, {&block[0], 9}}, {1 << 20, {&block[9], 9}}};
  Must(reader->ReadRanges(kForever, ranges));
  EXPECT_EQ(NewRequests(), 1);
}

TEST_F(RemoteBundle, OpeningAnEntrySeesAReplacementAtOnce) {
  Start(1);
  EXPECT_EQ(Read("0"), "old");
  store_->content = Packed(1, "new");
  store_->version = "2";
  EXPECT_EQ(Read("0"), "new");
}

TEST_F(RemoteBundle, WithoutVersionsAReplacementOfTheSameSizeIsStillSeen) {
  store_->version = "";
  Start(1);
  const std::string before = Open("0")->info().version;
  store_->content = Packed(1, "new");
  EXPECT_EQ(Read("0"), "new");
  EXPECT_NE(Must(Stat("0")).version, before);
}

TEST_F(RemoteBundle, PastItsAgeADirectoryIsCheckedByOneRequest) {
  Start(1, "0");
  Must(Stat(""));
  NewRequests();
  EXPECT_EQ(Must(Stat("0")).size, 3);
  EXPECT_EQ(NewRequests(), 1);
  store_->content = Packed(1, "longer");
  store_->version = "2";
  EXPECT_EQ(Must(Stat("0")).size, 6);
}

TEST_F(RemoteBundle, AnArchiveThatNeverStaysTheSameIsReadThroughOneReader) {
  Start(1);
  // Each opening finds other bytes, so that a mixture would fail the CRC.
  std::string other = Packed(1, "a longer one");
  store_->on_open = [&] {
    store_->version += "'";
    store_->content.swap(other);
  };
  EXPECT_THAT(Read("0"), ::testing::AnyOf("old", "a longer one"));
}

TEST_F(RemoteBundle, ThreadsWaitForOneLoadButAForkedChildDoesNot) {
  Start(1);
  std::promise<void> entered;
  std::promise<void> resume;
  std::atomic<bool> first = true;
  store_->on_open = [&] {
    if (!first.exchange(false)) return;
    entered.set_value();
    resume.get_future().wait();
  };
  std::thread loader([&] { EXPECT_OK(Stat("0")); });
  entered.get_future().wait();
  EXPECT_ERROR(Stat("0", kForever.WithTimeout(std::chrono::milliseconds(20))),
               DEADLINE_EXCEEDED);
  EXPECT_TRUE(InChild([&] { EXPECT_EQ(Read("0"), "old"); }));
  resume.set_value();
  OnThreads(4, [&](int) { EXPECT_OK(Stat("0")); });
  loader.join();
  EXPECT_EQ(NewRequests(), 2);
}

TEST(RemoteBundleInAHost, TheCountersShowThreeCallsToOpenIt) {
  const Host host = NewHost({"flat"});
  Must(host.Load(BundledPlugin("bundle")));
  Must(host.SetOption("flat", "stats", "true"));
  Must(host.WriteFile(kForever, "flat://b/k", Packed(500, "text")));
  Must(host.Exists(kForever, "bundle://flat://b/k!/0"));
  auto counters = host.Counters();
  EXPECT_EQ(counters["flat.open_reader.calls"], 1);
  EXPECT_EQ(counters["flat.read_at.calls"], 2);
  EXPECT_EQ(counters["flat.stat.calls"] + counters["flat.map.calls"], 0);
  EXPECT_LT(counters["flat.read_at.bytes"], 200'000);
}

}  // namespace
}  // namespace mortise
