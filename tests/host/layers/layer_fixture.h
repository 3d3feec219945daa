// What a layer is tested between: a store that can be watched and made to fail,
// and a clock that moves only when it is told to.

#ifndef MORTISE_TESTS_SDK_LAYER_FIXTURE_H_
#define MORTISE_TESTS_SDK_LAYER_FIXTURE_H_

#include "layers/environment.h"
#include "layers/forwarding.h"
#include "layers/intercept.h"
#include "mortise/sdk/fork.h"
#include "support/testing.h"

namespace mortise::host {

using namespace std::chrono_literals;

class FakeEnvironment final : public Environment {
 public:
  // It starts at the real time, so that a Context's deadline can be set by it.
  Time Now() override { return now_; }
  absl::Status SleepUntil(const Context& context, Time time) override {
    if (on_sleep) on_sleep();
    MORTISE_RETURN_IF_ERROR(context.Check());
    sleeps.push_back(time - Now());
    now_ = time;
    return absl::OkStatus();
  }
  uint64_t Random() override { return ++draws_ * 7919; }
  void Count(std::string_view counter, int64_t amount) override {
    const std::lock_guard lock(mutex_);
    counters_[Cat(counter)] += amount;
  }

  void Advance(std::chrono::nanoseconds time) { now_ = Now() + time; }
  int64_t Counted(const std::string& counter) {
    const std::lock_guard lock(mutex_);
    return counters_[counter];
  }
  void AwaitCount(const std::string& counter, int64_t amount) {
    while (Counted(counter) < amount) std::this_thread::yield();
  }

  std::vector<std::chrono::nanoseconds> sleeps;
  std::function<void()> on_sleep;

 private:
  std::atomic<Time> now_ = Context::Clock::now();
  std::atomic<uint64_t> draws_ = 0;
  ForkSafeMutex mutex_;
  std::map<std::string, int64_t> counters_;
};

// Counts the calls that reach the store, as "SLOT" and "SLOT.bytes".
class Watcher final : public Interceptor {
 public:
  using Hook = std::function<absl::Status(const Invocation&)>;

  explicit Watcher(std::shared_ptr<FakeEnvironment> counters)
      : counters_(std::move(counters)) {}

  absl::Status Around(const Invocation& invocation,
                      absl::FunctionRef<absl::Status()> next) override {
    counters_->Count(invocation.operation.name, 1);
    MORTISE_RETURN_IF_ERROR(next());
    counters_->Count(Cat(invocation.operation.name, ".bytes"),
                     static_cast<int64_t>(invocation.bytes));
    return after ? after(invocation) : absl::OkStatus();
  }

  Hook after;  // Runs once the store has answered, and may fail the call.

 private:
  std::shared_ptr<FakeEnvironment> counters_;
};

class LayerTest : public ::testing::Test {
 protected:
  // Makes a store, which `store_` reaches unseen, and gives it watched.
  std::shared_ptr<FileSystem> Watched(const char* uri = "mem://",
                                      uint64_t unclaimed = 0) {
    store_ = Must(host_.CreateFileSystem(kForever, uri));
    return Intercept(std::make_shared<Modest>(store_, unclaimed), watcher_);
  }

  int64_t Counted(const std::string& name) { return time_->Counted(name); }

  static absl::Status Write(FileSystem& fs, std::string_view path,
                            std::string_view content,
                            const Context& context = kForever) {
    MORTISE_ASSIGN_OR_RETURN(const auto writer,
                             fs.OpenWriter(context, path, {}));
    MORTISE_RETURN_IF_ERROR(writer->Write(context, content));
    return writer->Commit(context).status();
  }

  static absl::StatusOr<std::string> Read(Reader& reader, uint64_t offset,
                                          size_t size,
                                          const Context& context = kForever) {
    std::string bytes(size, '\0');
    MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                             reader.ReadAt(context, offset, bytes));
    return bytes.substr(0, count);
  }

  static absl::StatusOr<std::vector<std::string>> List(FileSystem& fs,
                                                       std::string_view path,
                                                       uint64_t flags = 0) {
    MORTISE_ASSIGN_OR_RETURN(const auto cursor,
                             fs.OpenCursor(kForever, path, flags));
    std::vector<std::string> names;
    while (true) {
      MORTISE_ASSIGN_OR_RETURN(const auto batch, cursor->Next(kForever));
      if (batch.empty()) return names;
      for (const Entry& entry : batch) names.push_back(entry.name);
    }
  }

  const Host host_ = NewHost({"flat", "signed_urls"});
  const std::shared_ptr<FakeEnvironment> time_ =
      std::make_shared<FakeEnvironment>();
  const std::shared_ptr<Watcher> watcher_ = std::make_shared<Watcher>(time_);
  std::shared_ptr<FileSystem> store_;
  std::shared_ptr<FileSystem> fs_;  // The layer under test.

 private:
  class Modest final : public ForwardingFileSystem {
   public:
    Modest(std::shared_ptr<FileSystem> inner, uint64_t unclaimed)
        : ForwardingFileSystem(std::move(inner)), unclaimed_(unclaimed) {}
    uint64_t capabilities() const override {
      return inner_->capabilities() & ~unclaimed_;
    }

   private:
    uint64_t unclaimed_;
  };
};

}  // namespace mortise::host

#endif  // MORTISE_TESTS_SDK_LAYER_FIXTURE_H_
