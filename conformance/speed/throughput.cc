// How fast a store moves the bytes of one large file.

#include <algorithm>

#include "speed/timings.h"

namespace mortise::conformance {
namespace {

constexpr int kReadingThreads = 8;
constexpr size_t kMostPasses = 5;

// Bytes are compared only once the clock has stopped. Comparing between reads
// would either count against the store, or give its read-ahead time for free.
class ReadingPass {
 public:
  ReadingPass(TimedStore& store, const KnownFile& file, int threads)
      : store_(store),
        file_(file),
        buffer_(file.size(), '\0'),
        parts_(threads) {}

  // Gives the seconds that it took, from opening to the last byte.
  double Run() {
    std::ranges::fill(buffer_, '\0');
    const Stopwatch watch;
    const int threads = static_cast<int>(parts_.size());
    Concurrently(threads, [&](int part) { ReadPart(part, watch); });
    double seconds = 0;
    bytes_ = 0;
    for (const Part& part : parts_) {
      seconds = std::max(seconds, part.ended);
      for (const Call& call : part.calls) {
        file_.ExpectRead(call.offset, call.asked,
                         {&buffer_[call.offset], call.got});
        bytes_ += call.got;
      }
    }
    return seconds;
  }

  // Of the last pass. It is less than the file if time ran out.
  uint64_t bytes() const { return bytes_; }

 private:
  struct Call {
    uint64_t offset;
    uint64_t asked;
    uint64_t got;
  };
  struct Part {
    std::vector<Call> calls;
    double ended = 0;
  };

  void ReadPart(size_t index, const Stopwatch& watch) {
    Part& part = parts_[index];
    part.calls.clear();
    const uint64_t end = file_.size() * (index + 1) / parts_.size();
    const auto reader = store_.Open(file_, MORTISE_ACCESS_SEQUENTIAL);
    for (uint64_t at = file_.size() * index / parts_.size(); at < end;
         at += kLargeCall) {
      const uint64_t asked = std::min(kLargeCall, end - at);
      const uint64_t got =
          Must(reader->ReadAt({}, at, {&buffer_[at], asked}), "read_at");
      part.calls.push_back({at, asked, std::min(got, asked)});
      if (watch.seconds() > 4 * store_.patience()) break;
    }
    part.ended = watch.seconds();
  }

  TimedStore& store_;
  const KnownFile& file_;
  std::string buffer_;
  std::vector<Part> parts_;  // Each thread has its own.
  uint64_t bytes_ = 0;
};

std::string InCalls(uint64_t size, uint64_t part, const char* calls) {
  return Cat("a file of ", SizeInWords(size),
             part > kLargeCall ? Cat(", in ", calls, " of 1 MiB") : "");
}

Measurement TimeReading(TimedStore& store, int threads) {
  const KnownFile file = store.LargeFile();
  ReadingPass pass(store, file, threads);
  // A pass that is cut short moves fewer bytes, so each gives a time per byte.
  Measurement measured = Summarize(
      Measurement::kThroughput,
      Repeat(kMostPasses, store.patience(), store.patience(), [&](size_t) {
        const double seconds = pass.Run();
        return seconds / static_cast<double>(pass.bytes());
      }));
  measured.bytes = static_cast<int64_t>(pass.bytes());
  measured.median *= static_cast<double>(pass.bytes());
  measured.what = InCalls(file.size(), file.size() / threads, "reads");
  if (threads > 1) measured.what += Cat(", on ", threads, " threads");
  if (pass.bytes() < file.size()) {
    measured.remark = Cat("time ran out after ", SizeInWords(pass.bytes()));
  } else if (file.size() < kLargeCall && !store.trial().subject().writable()) {
    measured.remark = "so small a file shows little but latency";
  }
  return measured;
}

Measurement TimeWriting(TimedStore& store) {
  const auto [file, seconds, filled_store] = store.WriteLargeFile();
  store.ExpectStored(file);
  Measurement measured = Summarize(Measurement::kThroughput, {seconds});
  measured.bytes = static_cast<int64_t>(file.size());
  measured.what =
      Cat(InCalls(file.size(), file.size(), "writes"), ", with its commit");
  if (filled_store) measured.remark = "the store had no room for a larger file";
  return measured;
}

}  // namespace

std::vector<StoreTiming> ThroughputTimings() {
  return {
      {"write/sequential", Rule::kCommit, MORTISE_FS_WRITE,
       "Times writing one large file, and reads it back.", TimeWriting},
      {"read/sequential", Rule::kReadBytes, 0,
       "Times reading one large file from its start to its end.",
       [](TimedStore& store) { return TimeReading(store, 1); }},
      {"read/parallel", Rule::kReadBytes, 0,
       "Times reading one large file, a part on each of 8 threads.",
       [](TimedStore& store) { return TimeReading(store, kReadingThreads); }}};
}

}  // namespace mortise::conformance
