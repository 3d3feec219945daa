// A read that the read-ahead layer makes by itself, and what it refers to.

#ifndef MORTISE_HOST_LAYERS_FETCH_H_
#define MORTISE_HOST_LAYERS_FETCH_H_

#include <atomic>
#include <condition_variable>
#include <memory>
#include <optional>
#include <span>

#include "layers/environment.h"
#include "layers/pace.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

// The memory that a host, or one of its stores, has for fetched bytes.
struct Account {
  uint64_t budget = 0;
  std::atomic<uint64_t> used = 0;
  size_t holders = 0;  // The runs of reads that hold some of it.

  bool Affords(uint64_t bytes) const { return used + bytes <= budget; }
};

// What fetches need of their store. Each process has its own, and the mutex of
// the FetchPool guards it.
struct Supply {
  Supply(Environment* surroundings, Slowness* judge, uint64_t budget)
      : environment(*surroundings), slowness(*judge), account{budget} {}

  Environment& environment;
  Slowness& slowness;
  Pace pace;
  Account account;
};

// The plugin's reader, as fetches see it. Those that are running share it, and
// so put off the release of the reader and its store until they have returned.
struct Source : std::enable_shared_from_this<Source> {
  Source(std::shared_ptr<void> owner, Supply& its_supply, Reader& its_reader)
      : store(std::move(owner)), supply(its_supply), reader(its_reader) {}

  const std::shared_ptr<void> store;  // It owns `supply`.
  Supply& supply;
  Reader& reader;
  // Owns `reader` once the program has released it.
  std::unique_ptr<Reader> released;
};

// A buffer that counts against a host's budget and a store's while it lasts. It
// has pages of its own, since the heap would keep those that are freed, and the
// process would then hold more than the budget.
class CountedBuffer {
 public:
  // Throws std::bad_alloc if there is no memory.
  CountedBuffer(size_t size, Account& host, Account& store);
  CountedBuffer(const CountedBuffer&) = delete;
  CountedBuffer& operator=(const CountedBuffer&) = delete;
  ~CountedBuffer();

  std::span<char> bytes() const { return bytes_; }

 private:
  std::span<char> bytes_;
  Account& host_;
  Account& store_;
};

// One call of read_at. The mutex of the FetchPool guards the fields that
// change, and `data` may be read once the state is kEnded.
struct Fetch {
  enum class State { kQueued, kRunning, kEnded };

  Fetch(Source& file, uint64_t start) : source(file), offset(start) {}

  uint64_t end() const { return offset + data.size(); }

  Source& source;  // Valid while the fetch is running or is not cancelled.
  const uint64_t offset;
  std::optional<CountedBuffer> memory;  // None if `data` is a caller's buffer.
  std::span<char> data;

  std::atomic<bool> cancelled = false;
  // Whether the plugin may take its time to obey a cancellation, because nobody
  // waits for the call to return.
  std::atomic<bool> may_linger = true;
  Environment::Time deadline = Environment::Time::max();

  State state = State::kQueued;
  std::condition_variable ended;
  std::optional<uint64_t> count;  // None if the call failed.
  Environment::Time arrived;
};

// Owns a fetch on behalf of all who want its bytes, and who share this object.
// When the last of them lets go, the fetch is cancelled.
class WantedFetch {
 public:
  WantedFetch(Source& source, uint64_t offset)
      : fetch_(std::make_shared<Fetch>(source, offset)) {}
  WantedFetch(const WantedFetch&) = delete;
  WantedFetch& operator=(const WantedFetch&) = delete;
  ~WantedFetch() { fetch_->cancelled = true; }

  const std::shared_ptr<Fetch>& fetch() const { return fetch_; }

 private:
  const std::shared_ptr<Fetch> fetch_;
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_FETCH_H_
