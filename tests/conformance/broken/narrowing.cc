// Sizes and offsets that are cut to 32 bits. They are planted in a store of its
// own that keeps no zeros, so that a file above 4 GiB costs next to nothing.

#include <algorithm>

#include "mortise/sdk/filesystem.h"
#include "mortise/sdk/status.h"
#include "patching.h"

namespace mortise::broken {
namespace {

// The numbers that pass through the store.
enum class Number {
  kNone,
  kStatSize,
  kReaderSize,
  kEntrySize,
  kReadOffset,
  kReadSize,
  kRangeOffset,
  kRangeSize,
  kWriteOffset,
  kWriteSize,
  kAppendOffset
};

Number narrowed = Number::kNone;
bool narrowed_with_sign = false;

uint64_t Pass(Number number, uint64_t value) {
  if (number != narrowed) return value;
  return narrowed_with_sign ? static_cast<uint64_t>(static_cast<int32_t>(value))
                            : static_cast<uint32_t>(value);
}

struct SparseFile {
  uint64_t size = 0;
  // Offsets with their bytes. A later piece covers an earlier one.
  std::vector<std::pair<uint64_t, std::string>> pieces;

  // A block with zeros at both ends is taken for a hole, which spares a pass
  // over 4 GiB. The suite's stripes are longer than a block.
  void Put(uint64_t offset, std::string_view data) {
    constexpr size_t kBlock = 32 << 10;
    constexpr std::string_view kZeros("\0\0\0\0\0\0\0\0", 8);
    for (size_t at = 0; at < data.size(); at += kBlock) {
      const std::string_view block = data.substr(at, kBlock);
      if (block.starts_with(kZeros) && block.ends_with(kZeros)) continue;
      pieces.emplace_back(offset + at, block);
    }
    size = std::max(size, offset + data.size());
  }

  uint64_t Get(uint64_t offset, std::span<char> data) const {
    if (offset >= size) return 0;
    data = data.first(std::min<uint64_t>(data.size(), size - offset));
    std::ranges::fill(data, 0);
    for (const auto& [start, bytes] : pieces) {
      const uint64_t from = std::max(start, offset);
      if (from - offset >= data.size()) continue;
      CopyFrom(bytes, from - start, data.subspan(from - offset));
    }
    return data.size();
  }

  FileInfo Info(Number number) const {
    return {.size = static_cast<int64_t>(Pass(number, size))};
  }
};

class SparseReader final : public Reader {
 public:
  explicit SparseReader(const SparseFile& file)
      : Reader(file.Info(Number::kReaderSize)), file_(file) {}

  absl::StatusOr<uint64_t> ReadAt(const Context&, uint64_t offset,
                                  std::span<char> data) override {
    return file_.Get(Pass(Number::kReadOffset, offset),
                     data.first(Pass(Number::kReadSize, data.size())));
  }

  absl::Status ReadRanges(const Context&, std::span<Range> ranges) override {
    for (Range& range : ranges) {
      range.count = file_.Get(
          Pass(Number::kRangeOffset, range.offset),
          range.data.first(Pass(Number::kRangeSize, range.data.size())));
    }
    return absl::OkStatus();
  }

 private:
  const SparseFile& file_;
};

class SparseWriter final : public Writer {
 public:
  explicit SparseWriter(SparseFile& file)
      : file_(file), offset_(Pass(Number::kAppendOffset, file.size)) {}

  absl::Status Write(const Context&, std::string_view data) override {
    data = data.substr(0, Pass(Number::kWriteSize, data.size()));
    file_.Put(Pass(Number::kWriteOffset, offset_), data);
    offset_ += data.size();
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> Commit(const Context&) override { return ""; }

 private:
  SparseFile& file_;
  uint64_t offset_;
};

class OneEntry final : public Cursor {
 public:
  explicit OneEntry(Entry entry) : left_{std::move(entry)} {}
  absl::StatusOr<std::vector<Entry>> Next(const Context&) override {
    return std::exchange(left_, {});
  }

 private:
  std::vector<Entry> left_;
};

// It holds one file, and has only what the case of the huge file uses.
class SparseStore final : public FileSystem {
 public:
  uint64_t capabilities() const override {
    return MORTISE_FS_LIST | MORTISE_FS_READ_RANGES | MORTISE_FS_WRITE |
           MORTISE_FS_APPEND;
  }

  absl::StatusOr<FileInfo> Stat(const Context&, std::string_view path,
                                uint64_t) override {
    if (path != path_) return Error(MORTISE_NOT_FOUND, "no such file");
    return file_.Info(Number::kStatSize);
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context&, std::string_view, const ReadHints&) override {
    return std::make_unique<SparseReader>(file_);
  }

  absl::StatusOr<std::unique_ptr<Cursor>> OpenCursor(const Context&,
                                                     std::string_view,
                                                     uint64_t) override {
    return std::make_unique<OneEntry>(Entry{path_.substr(path_.rfind('/') + 1),
                                            file_.Info(Number::kEntrySize)});
  }

  absl::StatusOr<std::unique_ptr<Writer>> OpenWriter(
      const Context&, std::string_view path, const WriteOptions&) override {
    path_ = path;
    return std::make_unique<SparseWriter>(file_);
  }

 private:
  std::string path_;
  SparseFile file_;
};

template <Number Narrowed, bool WithSign = false>
void Narrow() {
  narrowed = Narrowed;
  narrowed_with_sign = WithSign;
  offered.fs = *ExportedFileSystemTable();
  offered.fs.create = [](auto, auto, mortise_fs** fs) -> mortise_code {
    *fs = Export(std::make_shared<SparseStore>());
    return MORTISE_OK;
  };
}

Variant Narrowing(const char* name, Rule rule, void (*patch)()) {
  return {name, "memory", "size/above-4-gib", rule, patch};
}

}  // namespace

std::vector<Variant> HugeFileVariants() {
  using enum Number;
  return {
      Narrowing("stat_size_cut", Rule::kStat, Narrow<kStatSize>),
      Narrowing("reader_size_cut", Rule::kStat, Narrow<kReaderSize, true>),
      Narrowing("entry_size_cut", Rule::kListing, Narrow<kEntrySize>),
      Narrowing("read_offset_cut", Rule::kReadBytes, Narrow<kReadOffset>),
      Narrowing("read_offset_signed", Rule::kReadBytes,
                Narrow<kReadOffset, true>),
      Narrowing("read_size_cut", Rule::kReadBytes, Narrow<kReadSize>),
      Narrowing("range_offset_cut", Rule::kReadRanges, Narrow<kRangeOffset>),
      Narrowing("range_size_cut", Rule::kReadRanges, Narrow<kRangeSize>),
      Narrowing("write_offset_cut", Rule::kCommit, Narrow<kWriteOffset>),
      Narrowing("write_offset_signed", Rule::kCommit,
                Narrow<kWriteOffset, true>),
      Narrowing("write_size_cut", Rule::kCommit, Narrow<kWriteSize>),
      Narrowing("append_offset_cut", Rule::kAppend, Narrow<kAppendOffset>),
  };
}

Variant HonestSparseStore() {
  return Narrowing("honest_sparse_store", Rule::kCommit, Narrow<Number::kNone>);
}

}  // namespace mortise::broken
