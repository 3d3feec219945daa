// One file above 4 GiB, which shows a size or an offset that is cut to 32 bits.
// It is written once, and only a few MiB of it are read.

#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

constexpr uint64_t k2Gib = uint64_t{1} << 31;
constexpr uint64_t k4Gib = uint64_t{1} << 32;
// So much lies above 4 GiB that a store which uploads in parts starts one
// there.
constexpr uint64_t kHugeSize = k4Gib + (64 << 20) + 4097;
constexpr uint64_t kStripeSize = 128 << 10;

// Zeros that take no memory until they are written.
class ZeroPages {
 public:
  explicit ZeroPages(size_t size)
      : size_(size),
        data_(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (data_ == MAP_FAILED) Skip("the process may not map 4 GiB of zeros");
  }
  ZeroPages(const ZeroPages&) = delete;
  ZeroPages& operator=(const ZeroPages&) = delete;
  ~ZeroPages() { munmap(data_, size_); }

  std::span<char> bytes() const { return {static_cast<char*>(data_), size_}; }

 private:
  size_t size_;
  void* data_;
};

// Where the content is not zero. Each stripe above 4 GiB has one with other
// bytes 4 GiB below it. One lies across 2 GiB, one across 4 GiB and one across
// the end of the file.
std::vector<uint64_t> StripeOffsets() {
  std::vector<uint64_t> offsets = {0, k2Gib - kStripeSize / 2,
                                   k2Gib + (16 << 20), k4Gib - kStripeSize / 2};
  for (const uint64_t mib : {16, 40, 64}) {
    const uint64_t low = (mib << 20) - kStripeSize / 2;
    offsets.insert(offsets.end(), {low, k4Gib + low});
  }
  std::ranges::sort(offsets);
  return offsets;
}

// The file, and what it should hold.
class HugeFile {
 public:
  explicit HugeFile(Store& store) : store_(store) {
    const std::span<char> bytes = pages_.bytes();
    for (const uint64_t offset : StripeOffsets()) {
      std::ranges::copy(Pattern(kStripeSize, offset), &bytes[offset]);
    }
    // Reading the zeros then takes a page fault for every 2 MiB, not 4 KiB.
    madvise(bytes.data(), bytes.size(), MADV_HUGEPAGE);
  }

  // The size of the first write does not fit 32 bits, nor the offsets of the
  // others.
  void Write() {
    constexpr uint64_t kPiece = (1 << 20) + 1;
    const auto writer = store_.Begin(kName, "", {.size_hint = kHugeSize});
    for (uint64_t at = 0, size = k4Gib + 4097; at < kHugeSize;
         at += std::exchange(size, kPiece)) {
      const std::string_view piece = Part(at, size, kHugeSize);
      Must(writer->Write({}, piece),
           Cat("write of ", piece.size(), " bytes at ", at));
    }
    Must(writer->Commit({}), "commit");
    size_ = kHugeSize;
  }

  // The rest of the last stripe is what is appended.
  void Append() {
    const uint64_t longer = kHugeSize + kStripeSize / 4;
    store_.Write(kName, Part(size_, longer, longer), {MORTISE_WRITE_APPEND});
    size_ = longer;
  }

  // Blames `rule` if the writer, and not the way of looking, must be at fault:
  // the start of the file has been overwritten, or two ways of looking agree
  // that its end is missing.
  void ExpectStored(Rule rule) const {
    const auto reader = Open();
    ExpectBytes(ReadRange(*reader, 0, kStripeSize), Part(0, kStripeSize),
                Cat("the start of ", Name()), rule);
    const int64_t size = store_.Stat(kName).size;
    if (size != static_cast<int64_t>(size_) &&
        ReadRange(*reader, size_ - 1, 1).empty()) {
      Fail(Cat("the end of ", Name()), "it is there",
           Cat("read_at finds nothing there, and stat gives the size ", size),
           rule);
    }
  }

  void ExpectSizes() const {
    const auto expect = [&](int64_t size, const char* source, Rule rule) {
      if (size == MORTISE_UNKNOWN_SIZE) return;
      ExpectNumber(size, static_cast<int64_t>(size_),
                   Cat("the size from ", source), rule);
    };
    expect(store_.Stat(kName).size, "stat", Rule::kStat);
    expect(Open()->info().size, "open_reader", Rule::kStat);
    const auto list = [&](uint64_t needs, uint64_t flags) {
      if (!store_.claims(needs)) return;
      for (const Entry& entry :
           Must(store_.TryList("", flags), "listing", Rule::kListing)) {
        expect(entry.info.size, "a listing", Rule::kListing);
      }
    };
    list(MORTISE_FS_LIST, 0);
    list(MORTISE_FS_LIST_RECURSIVE, MORTISE_LIST_RECURSIVE);
  }

  void ExpectStripes(Rule rule) const {
    const auto reader = Open();
    for (const uint64_t offset : StripeOffsets()) {
      ExpectStripe(*reader, offset, rule);
    }
    // This one starts above 4 GiB, where the last one across it ended.
    ExpectStripe(*reader, k4Gib, rule);
  }

  void ExpectHintsHarmless() const {
    const FileInfo seen = store_.Stat(kName);
    const uint64_t last = StripeOffsets().back();
    const auto reader = store_.OpenReader(kName, {.version = seen.version,
                                                  .size = seen.size,
                                                  .first_offset = last,
                                                  .first_size = kStripeSize});
    ExpectStripe(*reader, last, Rule::kReadBytes);
    ExpectStripe(*reader, last - k4Gib, Rule::kReadBytes);
  }

  // Asks for more than 4 GiB near the end, where little is left to give.
  void ExpectHugeRequestsAnswered() const {
    const ZeroPages buffer(k4Gib + 100);
    const uint64_t last = StripeOffsets().back();
    const std::string what = Cat(k4Gib + 100, " bytes at ", last);
    const auto reader = Open();
    const uint64_t count = Must(reader->ReadAt({}, last, buffer.bytes()),
                                "read_at of " + what, Rule::kReadBytes);
    ExpectBytes({buffer.bytes().data(), count}, Part(last, size_),
                "read_at of " + what, Rule::kReadBytes);
    if (!store_.claims(MORTISE_FS_READ_RANGES)) return;
    std::ranges::fill(buffer.bytes().first(count), 0);
    Range range{last, buffer.bytes()};
    Must(reader->ReadRanges({}, {&range, 1}), "a range of " + what,
         Rule::kReadRanges);
    ExpectBytes({range.data.data(), range.count}, Part(last, size_),
                "a range of " + what, Rule::kReadRanges);
  }

  void ExpectRanges() const {
    const std::vector<uint64_t> offsets = StripeOffsets();
    std::vector<std::string> buffers(offsets.size(),
                                     std::string(kStripeSize, '\0'));
    std::vector<Range> ranges(offsets.size());
    for (size_t i = 0; i < ranges.size(); ++i) {
      ranges[i] = {offsets[i], buffers[i]};
    }
    Must(Open()->ReadRanges({}, ranges), "read_ranges", Rule::kReadRanges);
    for (const Range& range : ranges) {
      ExpectBytes({range.data.data(), range.count},
                  Part(range.offset, kStripeSize),
                  Cat("the range at ", range.offset, " of ", Name()),
                  Rule::kReadRanges);
    }
  }

  void ExpectMapping() const {
    const Buffer mapped = Must(Open()->Map({}), "map", Rule::kMap);
    ExpectNumber(std::ssize(mapped.view()), static_cast<int64_t>(size_),
                 "the size of the mapping", Rule::kMap);
    const uint64_t last = StripeOffsets().back();
    ExpectBytes(mapped.view().substr(last), Part(last, size_),
                "the end of the mapping", Rule::kMap);
  }

 private:
  static constexpr char kName[] = "file";

  std::string Name() const { return Cat("a file of ", size_, " bytes"); }

  std::unique_ptr<Reader> Open() const {
    return store_.OpenReader(kName, {.access = MORTISE_ACCESS_RANDOM});
  }

  // At most `size` bytes of the content, which ends at `end`.
  std::string_view Part(uint64_t offset, uint64_t size, uint64_t end) const {
    return std::string_view(pages_.bytes().data(), end).substr(offset, size);
  }
  std::string_view Part(uint64_t offset, uint64_t size) const {
    return Part(offset, size, size_);
  }

  void ExpectStripe(Reader& reader, uint64_t offset, Rule rule) const {
    const std::string step = Cat("read_at ", offset, " in ", Name());
    std::string bytes(kStripeSize, '\0');
    bytes.resize(Must(reader.ReadAt({}, offset, bytes), step, rule));
    ExpectBytes(bytes, Part(offset, kStripeSize), step, rule);
  }

  Store& store_;
  const ZeroPages pages_{kHugeSize + kStripeSize};
  uint64_t size_ = 0;  // What the store should have by now.
};

void Above4Gib(Store& store) {
  HugeFile file(store);
  file.Write();
  file.ExpectStored(Rule::kCommit);
  file.ExpectSizes();
  file.ExpectStripes(Rule::kReadBytes);
  file.ExpectHintsHarmless();
  if (store.claims(MORTISE_FS_READ_RANGES)) file.ExpectRanges();
  file.ExpectHugeRequestsAnswered();
  // Any other store would fetch the whole file in order to map it.
  if (store.claims(MORTISE_FS_MAP | MORTISE_FS_LOCAL) &&
      !store.trial().options().setup.isolate) {
    file.ExpectMapping();
  }
  if (!store.claims(MORTISE_FS_APPEND)) return;
  file.Append();
  file.ExpectStored(Rule::kAppend);
  file.ExpectStripes(Rule::kAppend);
  file.ExpectSizes();
}

}  // namespace

void AddHugeFileCases(StoreSuite& suite) {
  suite.Add("size/above-4-gib", Rule::kCommit, MORTISE_FS_WRITE | kNeedsLarge,
            "No size or offset is cut to 32 bits in writing, describing, "
            "listing, reading or appending to a file above 4 GiB.",
            Above4Gib);
}

}  // namespace mortise::conformance
