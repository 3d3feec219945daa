#ifndef MORTISE_HOST_LAYERS_FETCHING_READER_H_
#define MORTISE_HOST_LAYERS_FETCHING_READER_H_

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "layers/read_ahead.h"

namespace mortise::host {

// A store under the read-ahead layer, as its readers share it. Thread-safe.
class FetchedStore {
 public:
  FetchedStore(std::shared_ptr<FileSystem> inner, uint64_t budget_bytes,
               PerProcess<Fetchers>& fetchers,
               std::shared_ptr<Environment> environment)
      : fs_(std::move(inner)),
        budget_bytes_(budget_bytes),
        fetchers_(fetchers),
        environment_(std::move(environment)) {}

  FileSystem& fs() const { return *fs_; }
  Environment& environment() const { return *environment_; }
  Slowness& slowness() { return slowness_; }
  Fetchers& fetchers() const { return fetchers_.Get(); }
  Supply& supply() {
    return supply_.Get(environment_.get(), &slowness_, budget_bytes_);
  }

  // Makes a call of the program's, to which fetches give way.
  template <typename Function>
  auto InTurn(Function call) {
    std::optional<FetchPool::Turn> turn;
    if (slowness_.verdict() == Slowness::Verdict::kSlow)
      turn.emplace(fetchers().pool, supply());
    return call();
  }

  // These count what the host changes. Paths share the counters, so a change
  // may now and then cost another file its fetched bytes, and nothing more.
  std::atomic<uint64_t>& ChangesOf(std::string_view path) {
    return changes_[std::hash<std::string_view>()(path) % changes_.size()];
  }
  std::atomic<uint64_t>& changes_of_any_path() { return changes_of_any_path_; }

  // Has the process wait for fetches before it destroys the static objects that
  // the plugin has made so far.
  void GuardExit();

 private:
  const std::shared_ptr<FileSystem> fs_;
  const uint64_t budget_bytes_;
  PerProcess<Fetchers>& fetchers_;
  const std::shared_ptr<Environment> environment_;
  Slowness slowness_;
  PerProcess<Supply> supply_;
  std::array<std::atomic<uint64_t>, 251> changes_{};
  std::atomic<uint64_t> changes_of_any_path_ = 0;
  std::atomic<bool> guards_exit_ = false;
};

// Wraps a reader of a plain file whose size is known.
std::unique_ptr<Reader> NewFetchingReader(std::unique_ptr<Reader> inner,
                                          std::shared_ptr<FetchedStore> store,
                                          std::string_view path,
                                          ReadRuns::Rules rules);

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_FETCHING_READER_H_
