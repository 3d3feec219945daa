// What to fetch ahead of a reader, and whose memory that takes. Nothing here is
// thread-safe: the mutex of the FetchPool guards it all.

#ifndef MORTISE_HOST_LAYERS_READ_RUNS_H_
#define MORTISE_HOST_LAYERS_READ_RUNS_H_

#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "layers/fetch.h"

namespace mortise::host {

// Reads that follow each other in a file, and the fetches ahead of them.
struct ReadRun {
  struct Chunk {
    std::shared_ptr<WantedFetch> wanted;
    uint64_t unread;

    Fetch& fetch() const { return *wanted->fetch(); }
  };

  // Where the next fetch would begin.
  uint64_t frontier() const {
    return chunks.empty() ? next : std::max(next, chunks.back().fetch().end());
  }

  Supply& supply;
  uint64_t next = 0;  // The end of the farthest read.
  int64_t reads = 0;
  // How far ahead of `next` it may fetch. Each byte that is read earns one, and
  // each that is fetched in vain costs one. So no pattern of reads can make the
  // layer fetch more than twice what is asked for.
  uint64_t earned = 0;
  uint64_t skipped = 0;   // Bytes before `next` that a late thread may want.
  bool promised = false;  // Whether the program said that it reads in order.
  bool resumed = false;   // Whether it has gone on after a read elsewhere.
  uint64_t changes = 0;   // The count of the file's changes at the last read.
  Environment::Time last_used{};

  std::deque<Chunk> chunks{};             // In the order of the file.
  uint64_t held = 0;                      // Their size.
  std::list<ReadRun*>::iterator place{};  // Among the holders, if it is one.
};

// Shares a host's budget equally among the runs that hold memory. Nobody waits
// for memory: a run that gets none reads directly.
class ReadMemory {
 public:
  // The most that a run of this store should hold. `run` may be null. If that
  // is less than `wanted`, runs that have gone idle first lose their chunks.
  uint64_t ShareOf(Supply& supply, const ReadRun* run, uint64_t wanted,
                   Environment::Time now);

  // A fetch with a buffer of its own, or null if there is no room. It takes
  // room from runs that hold more than `share`.
  std::shared_ptr<WantedFetch> NewFetch(Source& source, uint64_t offset,
                                        uint64_t size, uint64_t share);

  // All changes to the chunks of a run go through these.
  void Append(ReadRun& run, std::shared_ptr<WantedFetch> wanted);
  void DropFirst(ReadRun& run);
  void DropLast(ReadRun& run);
  void DropAll(ReadRun& run);
  void MarkUsed(ReadRun& run, Environment::Time now);

  // The bytes of all buffers. This alone may be asked without the mutex.
  uint64_t used() const { return account_.used; }

 private:
  void Deduct(ReadRun& run, uint64_t bytes);

  Account account_;  // Its budget is the largest of any store that has used it.
  uint64_t affordable_ = 0;      // What the process's limits allow, once known.
  std::list<ReadRun*> holders_;  // The one used last is first.
};

// The runs of one reader.
class ReadRuns {
 public:
  struct Rules {
    int64_t access;  // The MORTISE_ACCESS_ hint.
    bool pinned;     // Whether the reader's bytes can never change.
  };

  // How one read is to be served.
  struct Plan {
    std::shared_ptr<ReadRun> run;
    // These hold the start of the read, without a gap. The caller reads the
    // rest directly.
    std::vector<std::shared_ptr<WantedFetch>> parts;
    std::vector<std::shared_ptr<Fetch>> to_queue;
  };

  // No read reaches beyond this offset.
  static constexpr uint64_t kFarthest = uint64_t{1} << 62;

  ReadRuns(Source& source, ReadMemory& memory, Rules rules);

  // Takes note of a read, and plans the fetches that it has earned. `changes`
  // counts what the host has done that may have changed the file.
  Plan Follow(uint64_t offset, uint64_t size, uint64_t changes);
  // Takes note that the read has given `count` of its `size` bytes.
  void Finish(ReadRun& run, uint64_t offset, uint64_t size, uint64_t count);
  // Drops all that a run holds and has earned.
  void Restart(ReadRun& run);
  // This must be called before the destructor, which runs without the mutex.
  void Clear();

  // Where the file last seemed to end. This only keeps fetches from going
  // farther: a caller always learns of the end from a read of its own.
  uint64_t likely_end() const { return likely_end_; }

 private:
  using Runs = std::list<std::shared_ptr<ReadRun>>;

  Runs::iterator Find(uint64_t offset, uint64_t size);
  void Seek(uint64_t offset);
  bool IsStale(const ReadRun& run, uint64_t stop, uint64_t changes,
               Environment::Time now) const;
  void Earn(ReadRun& run, uint64_t offset, uint64_t size,
            Environment::Time now) const;
  // `missing` is where the fetched bytes end, or the read begins if later.
  void Extend(Plan& plan, uint64_t missing, uint64_t stop, uint64_t size,
              Environment::Time now);
  void TakeParts(Plan& plan, uint64_t offset, uint64_t size);

  Source& source_;
  ReadMemory& memory_;
  const Rules rules_;
  uint64_t likely_end_;
  int64_t
      reads_before_fetching_;  // It rises if short runs waste their fetches.
  Runs runs_;                  // The one used last is first.
};

}  // namespace mortise::host

#endif  // MORTISE_HOST_LAYERS_READ_RUNS_H_
