#include "layers/fetching_reader.h"

#include <algorithm>
#include <cassert>

#include "layers/forwarding.h"
#include "layers/split_read.h"
#include "runtime/exit_gate.h"

namespace mortise::host {
namespace {

// Serves reads from what has been fetched ahead, and reads directly whatever
// that lacks. So an error, or the end of the file, always comes from a call
// that was made for the read that reports it. Thread-safe.
class FetchingReader final : public ForwardingReader {
 public:
  FetchingReader(std::unique_ptr<Reader> inner,
                 std::shared_ptr<FetchedStore> store, std::string_view path,
                 ReadRuns::Rules rules)
      : ForwardingReader(std::move(inner)),
        store_(std::move(store)),
        path_(rules.pinned ? "" : path),
        changes_(store_->ChangesOf(path_)),
        rules_(rules) {}

  // This does not wait for the fetches, which a plugin may be slow to give up.
  // The last of them to return releases the plugin's reader.
  ~FetchingReader() override {
    if (!has_state_) {
      inner_.reset();  // Before its store.
      return;
    }
    State& state = GetState();
    CountUsed(0, /*now=*/true);
    const MutexLock lock(state.pool.mutex);
    state.runs.Clear();
    state.source->released = std::move(inner_);
  }

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    if (verdict() == Slowness::Verdict::kQuick)
      return ReadQuickly(context, offset, data);
    if (data.empty() || data.size() > ReadRuns::kFarthest ||
        offset > ReadRuns::kFarthest - data.size()) {
      return inner_->ReadAt(context, offset, data);
    }
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (verdict() == Slowness::Verdict::kSlow) store_->GuardExit();
    return ReadInRun(context, GetState(), offset, data);
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    return store_->InTurn([&] { return inner_->ReadRanges(context, ranges); });
  }

  absl::StatusOr<Buffer> Map(const Context& context) override {
    return store_->InTurn([&] { return inner_->Map(context); });
  }

 private:
  // What a forked child starts afresh.
  struct State {
    explicit State(const FetchingReader* reader)
        : pool(reader->store_->fetchers().pool),
          memory(reader->store_->fetchers().memory),
          source(std::make_shared<Source>(
              reader->store_, reader->store_->supply(), *reader->inner_)),
          runs(*source, memory, reader->rules_) {}

    FetchPool& pool;  // Its mutex guards the rest.
    ReadMemory& memory;
    const std::shared_ptr<Source> source;
    ReadRuns runs;
    bool may_split = true;
  };

  State& GetState() {
    if (!has_state_) has_state_ = true;
    return state_.Get(this);
  }

  Slowness::Verdict verdict() const { return store_->slowness().verdict(); }
  uint64_t changes() const { return changes_ + store_->changes_of_any_path(); }

  // Reading the clock twice would add much to a read from memory, so only some
  // reads are timed, until one of them is slow.
  absl::StatusOr<uint64_t> ReadQuickly(const Context& context, uint64_t offset,
                                       std::span<char> data) {
    constexpr uint32_t kReadsForOneTimed = 16;
    const uint32_t number = quick_reads_.load(std::memory_order_relaxed);
    quick_reads_.store(number + 1, std::memory_order_relaxed);
    Slowness& slowness = store_->slowness();
    if (number % kReadsForOneTimed != 0 && !slowness.in_doubt())
      return inner_->ReadAt(context, offset, data);
    const Environment::Time start = store_->environment().Now();
    auto count = inner_->ReadAt(context, offset, data);
    if (count.value_or(0) > 0)
      slowness.Record(*count, store_->environment().Now() - start);
    return count;
  }

  absl::StatusOr<uint64_t> ReadInRun(const Context& context, State& state,
                                     uint64_t offset, std::span<char> data) {
    ReadRuns::Plan plan;
    uint64_t done = 0;
    absl::Status status;
    {
      const MutexLock lock(state.pool.mutex);
      plan = state.runs.Follow(offset, data.size(), changes());
      for (const auto& fetch : plan.to_queue) state.pool.Queue(fetch);
      const bool has_queued = !plan.to_queue.empty();
      plan.to_queue.clear();
      for (const auto& part : plan.parts) {
        const Fetch& fetch = *part->fetch();
        // The read's own call goes first, so Await or a Turn dispatches then.
        if (has_queued && fetch.state != Fetch::State::kQueued)
          state.pool.Dispatch();
        status = state.pool.Await(context, part->fetch());
        if (status.ok() && fetch.count) {
          const MutexUnlock unlock(state.pool.mutex);
          done += CopyFrom({fetch.data.data(), *fetch.count},
                           offset + done - fetch.offset, data.subspan(done));
        }
        if (done < data.size() && offset + done < fetch.end()) {
          state.runs.Restart(*plan.run);
          break;
        }
      }
      plan.parts.clear();
    }
    MORTISE_RETURN_IF_ERROR(status);
    CountUsed(done, /*now=*/false);

    absl::StatusOr<uint64_t> rest = 0;
    if (done < data.size())
      rest = ReadMissing(context, state, offset + done, data.subspan(done));
    const MutexLock lock(state.pool.mutex);
    if (!rest.ok()) {
      state.runs.Restart(*plan.run);
      return rest;
    }
    state.runs.Finish(*plan.run, offset, data.size(), done + *rest);
    return done + *rest;
  }

  absl::StatusOr<uint64_t> ReadMissing(const Context& context, State& state,
                                       uint64_t offset, std::span<char> data) {
    uint64_t likely = 0;
    if (data.size() >= SplitRead::kLeastBytes) {
      const MutexLock lock(state.pool.mutex);
      const uint64_t end = std::max(state.runs.likely_end(), offset);
      if (state.may_split) likely = std::min(data.size(), end - offset);
    }
    if (likely < SplitRead::kLeastBytes)
      return state.pool.ReadDirectly(context, *state.source, offset, data);

    // A program may read nothing but one whole file, so a store that is not yet
    // known is tried with a small read.
    if (verdict() == Slowness::Verdict::kUnknown) {
      MORTISE_RETURN_IF_ERROR(
          state.pool
              .ReadDirectly(context, *state.source, offset,
                            data.first(Pace::kSmallestRequest))
              .status());
      if (verdict() == Slowness::Verdict::kQuick)
        return inner_->ReadAt(context, offset, data);
    }
    const uint64_t changes_before = changes();
    SplitRead split(context, state.pool, state.memory, *state.source,
                    store_->fs().capabilities());
    MORTISE_ASSIGN_OR_RETURN(const uint64_t count,
                             split.Run(offset, data, likely));
    if (split.calls() == 1) return count;
    CountUsed(split.fetched(), /*now=*/false);
    store_->environment().Count("read_ahead.splits", 1);
    if (rules_.pinned || (IsAsOpened(context) && changes() == changes_before))
      return count;
    // One call might have given one version of the file, and pieces may not.
    {
      const MutexLock lock(state.pool.mutex);
      state.may_split = false;
    }
    return state.pool.ReadDirectly(context, *state.source, offset, data);
  }

  bool IsAsOpened(const Context& context) const {
    const auto now =
        store_->InTurn([&] { return store_->fs().Stat(context, path_, 0); });
    return now.ok() && now->size == info().size &&
           now->modified_ns == info().modified_ns &&
           now->version == info().version;
  }

  // Counting takes one of the host's locks, so it is done in batches.
  void CountUsed(uint64_t bytes, bool now) {
    constexpr uint64_t kBatch = 1 << 20;
    if ((used_ += bytes) < (now ? 1 : kBatch)) return;
    store_->environment().Count("read_ahead.used",
                                static_cast<int64_t>(used_.exchange(0)));
  }

  const std::shared_ptr<FetchedStore> store_;
  const std::string path_;  // Empty for a pinned reader, which needs none.
  const std::atomic<uint64_t>& changes_;
  const ReadRuns::Rules rules_;
  std::atomic<uint32_t> quick_reads_ = 0;
  std::atomic<uint64_t> used_ = 0;
  std::atomic<bool> has_state_ = false;
  PerProcess<State> state_;
};

}  // namespace

void FetchedStore::GuardExit() {
  if (guards_exit_ || guards_exit_.exchange(true)) return;
  ExitGate::CoverNewObjects(Cat("fetches from ", environment_->name()));
}

std::unique_ptr<Reader> NewFetchingReader(std::unique_ptr<Reader> inner,
                                          std::shared_ptr<FetchedStore> store,
                                          std::string_view path,
                                          ReadRuns::Rules rules) {
  assert(inner->info().kind == Kind::kFile && inner->info().size >= 0);
  return std::make_unique<FetchingReader>(std::move(inner), std::move(store),
                                          path, rules);
}

}  // namespace mortise::host
