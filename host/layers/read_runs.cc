#include "layers/read_runs.h"

#include <algorithm>
#include <cassert>

#include "base/allowance.h"

namespace mortise::host {
namespace {

constexpr size_t kMostRuns = 64;
constexpr uint64_t kLargestWindow = 64 << 20;
constexpr uint64_t kLargestChunk = 8 << 20;

// For how long fetched bytes stand for a file that may change.
constexpr std::chrono::seconds kFreshFor(1);

// A few adjacent reads are common in random access, and a fetch that follows
// them would keep the store from the next read. So the first reads of a run are
// left as they are, the next may be made a little larger, and only then does
// the run get calls of its own.
constexpr int64_t kPlainReads = 2;
constexpr int64_t kReadsBeforeFetching = 4;
constexpr int64_t kLongestShortRun = 32;
constexpr uint64_t kMostEarlyExtra = 128 << 10;

// What a byte earns in a run that the program has promised.
constexpr uint64_t kPromisedGain = 3;

uint64_t Less(uint64_t value, uint64_t amount) {
  return value - std::min(value, amount);
}

}  // namespace

uint64_t ReadMemory::ShareOf(Supply& supply, const ReadRun* run,
                             uint64_t wanted, Environment::Time now) {
  if (affordable_ == 0) affordable_ = Allowance::Now().BufferBytes();
  account_.budget =
      std::max(account_.budget, std::min(supply.account.budget, affordable_));
  while (true) {
    const size_t newcomer = !run || run->chunks.empty();
    const uint64_t share =
        std::min(account_.budget / (account_.holders + newcomer),
                 supply.account.budget / (supply.account.holders + newcomer));
    if (share >= wanted || holders_.empty() ||
        now - holders_.back()->last_used < kFreshFor) {
      return share;
    }
    DropAll(*holders_.back());
  }
}

std::shared_ptr<WantedFetch> ReadMemory::NewFetch(Source& source,
                                                  uint64_t offset,
                                                  uint64_t size,
                                                  uint64_t share) {
  Account& store = source.supply.account;
  const auto fits = [&] {
    return account_.Affords(size) && store.Affords(size);
  };
  const uint64_t others_share =
      std::max(share, account_.budget / (account_.holders + 1));
  for (auto place = holders_.begin(); !fits() && place != holders_.end();) {
    ReadRun& other = **place++;  // It may leave the list.
    const bool own_store = &other.supply == &source.supply;
    if (!own_store && !store.Affords(size)) continue;
    while (!fits() && other.held > (own_store ? share : others_share))
      DropLast(other);
  }
  if (!fits()) return nullptr;
  try {
    auto wanted = std::make_shared<WantedFetch>(source, offset);
    Fetch& fetch = *wanted->fetch();
    fetch.data = fetch.memory.emplace(size, account_, store).bytes();
    return wanted;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void ReadMemory::Append(ReadRun& run, std::shared_ptr<WantedFetch> wanted) {
  const uint64_t size = wanted->fetch()->data.size();
  run.chunks.push_back({std::move(wanted), size});
  run.held += size;
  if (run.chunks.size() > 1) return;
  run.place = holders_.insert(holders_.begin(), &run);
  ++account_.holders;
  ++run.supply.account.holders;
}

void ReadMemory::DropFirst(ReadRun& run) {
  const uint64_t size = run.chunks.front().fetch().data.size();
  run.chunks.pop_front();
  Deduct(run, size);
}

void ReadMemory::DropLast(ReadRun& run) {
  const uint64_t size = run.chunks.back().fetch().data.size();
  run.earned = Less(run.earned, run.chunks.back().unread);
  run.chunks.pop_back();
  Deduct(run, size);
}

void ReadMemory::DropAll(ReadRun& run) {
  while (!run.chunks.empty()) DropLast(run);
}

void ReadMemory::MarkUsed(ReadRun& run, Environment::Time now) {
  run.last_used = now;
  if (!run.chunks.empty())
    holders_.splice(holders_.begin(), holders_, run.place);
}

void ReadMemory::Deduct(ReadRun& run, uint64_t bytes) {
  run.held -= bytes;
  if (!run.chunks.empty()) return;
  holders_.erase(run.place);
  --account_.holders;
  --run.supply.account.holders;
}

ReadRuns::ReadRuns(Source& source, ReadMemory& memory, Rules rules)
    : source_(source),
      memory_(memory),
      rules_(rules),
      likely_end_(std::min<uint64_t>(source.reader.info().size, kFarthest)),
      reads_before_fetching_(kReadsBeforeFetching) {}

ReadRuns::Plan ReadRuns::Follow(uint64_t offset, uint64_t size,
                                uint64_t changes) {
  assert(size > 0 && size <= kFarthest && offset <= kFarthest - size);
  const Environment::Time now = source_.supply.environment.Now();
  if (const auto found = Find(offset, size); found == runs_.end()) {
    Seek(offset);
  } else if (found != runs_.begin()) {
    (*found)->resumed = true;
    runs_.splice(runs_.begin(), runs_, found);
  }
  Plan plan{runs_.front(), {}, {}};
  ReadRun& run = *plan.run;
  const uint64_t stop = offset + size;
  if (IsStale(run, stop, changes, now)) Restart(run);
  run.changes = changes;

  const uint64_t missing = std::max(run.frontier(), offset);
  Earn(run, offset, size, now);
  memory_.MarkUsed(run, now);
  if (rules_.access != MORTISE_ACCESS_RANDOM && stop == run.next &&
      source_.supply.slowness.verdict() == Slowness::Verdict::kSlow) {
    Extend(plan, missing, stop, size, now);
  }
  TakeParts(plan, offset, size);
  return plan;
}

ReadRuns::Runs::iterator ReadRuns::Find(uint64_t offset, uint64_t size) {
  const auto continued = std::ranges::find_if(
      runs_, [&](const auto& run) { return run->next == offset; });
  if (continued != runs_.end()) return continued;
  return std::ranges::find_if(runs_, [&](const auto& run) {
    if (run->chunks.empty() || offset < run->chunks.front().fetch().offset ||
        offset >= run->chunks.back().fetch().end()) {
      return false;
    }
    // A program that reads bytes again may be watching for them to change.
    return rules_.pinned ||
           std::min(size, Less(run->next, offset)) <= run->skipped;
  });
}

void ReadRuns::Seek(uint64_t offset) {
  // The run that is left loses its fetches, unless the reader has come back to
  // it before, as one does that reads several parts of a file in turn.
  if (!runs_.empty() && !runs_.front()->resumed) {
    ReadRun& left = *runs_.front();
    // A program that has left one short run is likely to leave more like it.
    if (!left.chunks.empty() && left.reads <= kLongestShortRun)
      reads_before_fetching_ = std::max(reads_before_fetching_, left.reads);
    const auto unfinished = [](const ReadRun::Chunk& chunk) {
      return chunk.fetch().state != Fetch::State::kEnded;
    };
    while (std::ranges::any_of(left.chunks, unfinished)) memory_.DropLast(left);
  }
  if (runs_.size() == kMostRuns) {
    // Scattered reads each leave a run, and must not push out one with bytes.
    auto oldest = std::prev(runs_.end());
    for (auto each = std::next(runs_.begin(), kMostRuns / 2);
         each != runs_.end(); ++each) {
      if ((*each)->chunks.empty()) oldest = each;
    }
    memory_.DropAll(**oldest);
    runs_.erase(oldest);
  }
  // A promise is about the first run, or about the one after a header.
  const bool promised =
      rules_.access == MORTISE_ACCESS_SEQUENTIAL && runs_.size() < 2;
  runs_.push_front(std::make_shared<ReadRun>(
      ReadRun{.supply = source_.supply, .next = offset, .promised = promised}));
}

bool ReadRuns::IsStale(const ReadRun& run, uint64_t stop, uint64_t changes,
                       Environment::Time now) const {
  if (rules_.pinned || run.reads == 0) return false;
  // What is fetched for so slow a reader would be too old at its next read.
  if (run.changes != changes || now - run.last_used >= kFreshFor) return true;
  for (const ReadRun::Chunk& chunk : run.chunks) {
    const Fetch& fetch = chunk.fetch();
    if (fetch.offset >= stop) break;
    if (fetch.state == Fetch::State::kEnded && now - fetch.arrived >= kFreshFor)
      return true;
  }
  return false;
}

void ReadRuns::Earn(ReadRun& run, uint64_t offset, uint64_t size,
                    Environment::Time now) const {
  const uint64_t gain = run.promised ? kPromisedGain : 1;
  // Earnings fade with the time that the program spends between its reads. The
  // window then settles at what it reads in half of kFreshFor, so a slow reader
  // holds little, and uses its bytes before they are too old.
  if (run.reads++ > 0) {
    const std::chrono::duration<double> away = now - run.last_used;
    const double faded = 2 * static_cast<double>(gain) * (away / kFreshFor);
    run.earned -= static_cast<uint64_t>(static_cast<double>(run.earned) *
                                        std::clamp(faded, 0.0, 1.0));
  }
  const uint64_t jump = Less(offset, run.next);
  run.earned =
      std::min(Less(run.earned, jump) + gain * std::min(size, kLargestWindow),
               kLargestWindow);
  run.skipped =
      Less(run.skipped + jump, std::min(size, Less(run.next, offset)));
  run.next = std::max(run.next, offset + size);
}

void ReadRuns::Extend(Plan& plan, uint64_t missing, uint64_t stop,
                      uint64_t size, Environment::Time now) {
  ReadRun& run = *plan.run;
  if (stop > likely_end_ || (!run.promised && run.reads <= kPlainReads)) return;
  const bool established = run.promised || run.reads > reads_before_fetching_;
  // The read that meets the end of the file needs a call of its own, which may
  // as well bring all its bytes.
  const uint64_t horizon = likely_end_ - (likely_end_ - stop) % size;

  const Pace& pace = source_.supply.pace;
  const uint64_t width = pace.width();
  const uint64_t largest = std::min(pace.request_size(), kLargestChunk);
  // A fetch is no smaller than the reads that it stands for, or there would be
  // more calls than without it. Only very large reads are divided.
  const uint64_t smallest = std::max(
      Pace::kSmallestRequest,
      size <= kLargestChunk ? size : std::max(size / width, kLargestChunk));
  // More than two rounds of calls would only wait in line.
  uint64_t window =
      std::min(run.earned, 2 * (width + 1) * std::max(largest, smallest));
  const uint64_t share = memory_.ShareOf(source_.supply, &run, 2 * window, now);
  window = std::min(window, share * 3 / 4);

  const auto add = [&](uint64_t offset, uint64_t bytes) {
    if (run.held + bytes > share) return false;
    auto wanted = memory_.NewFetch(source_, offset, bytes, share);
    if (!wanted) return false;
    plan.to_queue.push_back(wanted->fetch());
    memory_.Append(run, std::move(wanted));
    return true;
  };
  if (missing < stop) {
    // The call that this read needs anyway brings more, if that spares a call.
    const uint64_t needed = stop - missing;
    const uint64_t extra =
        std::min({window, Less(largest, needed), Less(share, run.held + needed),
                  horizon - stop, established ? window : kMostEarlyExtra});
    if (extra >= size) add(missing, needed + extra);
  }
  if (!established) return;
  // The runs of a store also share the calls that it serves side by side.
  const uint64_t calls = std::clamp<uint64_t>(
      width / std::max<size_t>(source_.supply.account.holders, 1), 2, 16);
  const uint64_t request =
      std::max(std::min(window / calls, largest), smallest);
  for (uint64_t at = run.frontier(); at < horizon; at = run.frontier()) {
    const uint64_t bytes = std::min(request, horizon - at);
    if (at + bytes > stop + window || !add(at, bytes)) break;
  }
}

void ReadRuns::TakeParts(Plan& plan, uint64_t offset, uint64_t size) {
  // Threads that share a run may come this many reads late.
  constexpr uint64_t kMostLateReads = 32;
  ReadRun& run = *plan.run;
  const uint64_t stop = offset + size;
  for (ReadRun::Chunk& chunk : run.chunks) {
    const Fetch& fetch = chunk.fetch();
    if (offset == stop || fetch.offset > offset) break;
    if (fetch.end() <= offset) continue;
    const uint64_t taken = std::min(fetch.end(), stop) - offset;
    chunk.unread = Less(chunk.unread, taken);
    offset += taken;
    plan.parts.push_back(chunk.wanted);
  }
  while (!run.chunks.empty()) {
    const ReadRun::Chunk& first = run.chunks.front();
    const uint64_t end = first.fetch().end();
    if (end > run.next) break;
    if (first.unread > 0 && (run.next - end) / kMostLateReads < size) break;
    memory_.DropFirst(run);
  }
  if (run.chunks.empty()) run.skipped = 0;
}

void ReadRuns::Finish(ReadRun& run, uint64_t offset, uint64_t size,
                      uint64_t count) {
  const uint64_t reached = offset + count;
  if (count < size) {
    likely_end_ = count > 0 ? reached : std::min(likely_end_, reached);
    // Other threads may still be on their way to the end.
    if (run.next == offset + size) run.next = reached;
    while (!run.chunks.empty() && run.chunks.back().fetch().offset >= reached)
      memory_.DropLast(run);
    run.earned = 0;
  } else if (reached > likely_end_) {
    likely_end_ = kFarthest;  // The file has grown, by an amount unknown.
  }
  memory_.MarkUsed(run, source_.supply.environment.Now());
}

void ReadRuns::Restart(ReadRun& run) {
  memory_.DropAll(run);
  run.reads = 0;
  run.earned = run.skipped = 0;
  run.promised = false;
}

void ReadRuns::Clear() {
  for (const auto& run : runs_) memory_.DropAll(*run);
  runs_.clear();
}

}  // namespace mortise::host
