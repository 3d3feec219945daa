// A store that seems slow and never sleeps, under the read-ahead layer.

#ifndef MORTISE_TESTS_HOST_LAYERS_READ_AHEAD_FIXTURE_H_
#define MORTISE_TESTS_HOST_LAYERS_READ_AHEAD_FIXTURE_H_

#include "base/block.h"
#include "layer_fixture.h"
#include "layers/read_ahead.h"

namespace mortise::host {

// A clock by which a read takes just the time that it says, whatever other
// threads do meanwhile.
class ReadClock final : public Environment {
 public:
  Time Now() override { return fake.Now() + std::exchange(taken, 0ns); }
  absl::Status SleepUntil(const Context& context, Time time) override {
    return fake.SleepUntil(context, time);
  }
  uint64_t Random() override { return fake.Random(); }
  void Count(std::string_view counter, int64_t amount) override {
    fake.Count(counter, amount);
  }

  FakeEnvironment fake;
  static inline thread_local std::chrono::nanoseconds taken{0};
};

// Every path is one file. It counts "calls", "bytes", "released" and, for calls
// on another thread than the one that made it, "background".
class DistantStore final : public FileCallHandler {
 public:
  struct Call {
    const Context& context;
    uint64_t offset;
    std::span<char> data;
    bool background;

    uint64_t end() const { return offset + data.size(); }
  };

  explicit DistantStore(FakeEnvironment& counters) : counters_(counters) {}

  uint64_t capabilities() const override { return claims; }
  absl::StatusOr<FileInfo> Stat(const Context&, std::string_view,
                                uint64_t) override {
    if (on_stat) on_stat();
    const std::lock_guard lock(mutex_);
    return FileInfo{kind, stated_size.value_or(content_.size()), modified_};
  }
  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view, const ReadHints&) override {
    return std::make_unique<File>(*this, *Stat(context, "", 0));
  }

  // The content must outlive the store.
  void Set(std::string_view content) {
    const std::lock_guard lock(mutex_);
    content_ = content;
    ++modified_;
  }

  uint64_t claims = 0;
  Kind kind = Kind::kFile;
  std::optional<int64_t> stated_size;
  std::chrono::nanoseconds latency = 30ms;
  std::chrono::nanoseconds time_for_byte{0};
  std::function<absl::Status(const Call&)> on_read;  // It may fail the call.
  std::function<void()> on_stat;

 private:
  struct File final : Reader {
    File(DistantStore& owner, FileInfo info)
        : Reader(std::move(info)), store(owner) {}
    ~File() override {
      EXPECT_EQ(calls, 0) << "released during a call";
      store.counters_.Count("released", 1);
    }
    absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                    std::span<char> data) override {
      ++calls;
      auto count = store.Read(
          {context, offset, data, std::this_thread::get_id() != store.maker_});
      --calls;
      return count;
    }
    DistantStore& store;
    std::atomic<int> calls = 0;
  };

  struct Draft final : Writer {
    absl::Status Write(const Context&, std::string_view) override { return {}; }
    absl::StatusOr<std::string> Commit(const Context&) override { return ""; }
  };

  // Changes succeed, and the test makes them with Set.
  absl::Status Perform(const Context&, FileCall& call) override {
    if (call.operation.opens == Operation::Opens::kWriter)
      call.writer = std::make_unique<Draft>();
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> Read(const Call& call) {
    counters_.Count("calls", 1);
    counters_.Count("background", call.background);
    if (on_read) MORTISE_RETURN_IF_ERROR(on_read(call));
    const std::lock_guard lock(mutex_);
    const auto count =
        static_cast<int64_t>(CopyFrom(content_, call.offset, call.data));
    counters_.Count("bytes", count);
    ReadClock::taken = latency + count * time_for_byte;
    return count;
  }

  FakeEnvironment& counters_;
  const std::thread::id maker_ = std::this_thread::get_id();
  ForkSafeMutex mutex_;
  std::string_view content_;
  int64_t modified_ = 1;
};

class ReadAheadTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kKib = 1 << 10;
  static constexpr uint64_t kMib = 1 << 20;
  static constexpr uint64_t kLine = 8 * kKib;

  // Two contents of 24 MiB, which differ everywhere.
  static std::string_view Old() {
    static const std::string* const bytes =
        new std::string(Noise(24 * kMib + 1));
    return std::string_view(*bytes).substr(0, 24 * kMib);
  }
  static std::string_view New() { return {Old().data() + 1, Old().size()}; }

  ReadAheadTest() { store_->Set(Old()); }
  void TearDown() override {
    open_ = true;
    EndThreads();
    ReadClock::taken = 0ns;
  }

  // The first call adds the layer, with the store as it is set up by then.
  std::unique_ptr<Reader> Open(int64_t access = MORTISE_ACCESS_UNKNOWN) {
    if (!fs_) fs_ = AddReadAhead(store_, budget_, fetchers_, clock_);
    return Must(fs_->OpenReader(kForever, "/a", {.access = access}));
  }

  // Reads, and gives whether the bytes are those of `content`.
  bool Gives(Reader& reader, uint64_t offset, uint64_t size,
             std::string_view content = Old()) {
    const Block block(size);
    const uint64_t count = Must(reader.ReadAt(kForever, offset, block.bytes()));
    asked_ += static_cast<int64_t>(size);
    return block.first(count) ==
           content.substr(std::min(offset, content.size()), size);
  }
  bool Streams(Reader& reader, uint64_t from, uint64_t to,
               uint64_t size = kLine, std::string_view content = Old()) {
    for (; from < to; from += size) {
      if (!Gives(reader, from, size, content)) return false;
    }
    return true;
  }

  // Cancels what is in flight. Later reads have no thread to fetch on.
  void EndThreads() { EXPECT_TRUE(fetchers_.Get().pool.Close(1min)); }

  int64_t Counted(const std::string& name) { return time_.Counted(name); }

  // Waits until the counter has reached the amount, and fails after a minute.
  void Await(const std::string& counter, int64_t amount) {
    for (int ms = 0; Counted(counter) < amount; ++ms) {
      if (ms == 60'000) throw std::runtime_error("too few of " + counter);
      std::this_thread::sleep_for(1ms);
    }
  }

  // Holds a call until the test opens the gate, or if it `heeds` that, until
  // the call is cancelled.
  absl::Status Hold(const DistantStore::Call& call, bool heeds) {
    time_.Count("held", 1);
    while (!open_ && (!heeds || call.context.Check().ok()))
      std::this_thread::sleep_for(1ms);
    if (!call.context.Check().ok()) time_.Count("saw cancellation", 1);
    return heeds ? call.context.Check() : absl::OkStatus();
  }

  // Gives a reader that has read the first MiB, and has a fetch of later bytes
  // held in the store.
  std::unique_ptr<Reader> OpenWithHeldFetch(bool heeds) {
    store_->on_read = [this, heeds](const DistantStore::Call& call) {
      return call.background && call.offset >= kMib && call.offset < 8 * kMib
                 ? Hold(call, heeds)
                 : absl::OkStatus();
    };
    auto reader = Open();
    EXPECT_TRUE(Streams(*reader, 0, kMib));
    Await("held", 1);
    return reader;
  }

  const std::shared_ptr<ReadClock> clock_ = std::make_shared<ReadClock>();
  FakeEnvironment& time_ = clock_->fake;
  const std::shared_ptr<DistantStore> store_ =
      std::make_shared<DistantStore>(time_);
  uint64_t budget_ = 128 * kMib;
  std::atomic<int64_t> asked_ = 0;
  std::atomic<bool> open_ = false;
  PerProcess<Fetchers> fetchers_;
  std::shared_ptr<FileSystem> fs_;
};

}  // namespace mortise::host

#endif  // MORTISE_TESTS_HOST_LAYERS_READ_AHEAD_FIXTURE_H_
