#include "layers/block_cache.h"

#include <algorithm>
#include <bit>
#include <deque>

#include "base/block.h"
#include "layers/block_table.h"
#include "layers/changes.h"
#include "layers/forwarding.h"

namespace mortise::host {
namespace {

// Past this, rounding an offset up to a block could overflow.
constexpr uint64_t kFarthest = uint64_t{1} << 62;

// The part of a range that lies in one block.
struct Piece {
  uint64_t block;
  uint64_t offset;  // In the block.
  std::span<char> data;
  Range* range;

  // A range starts out whole, and ends where its first short piece does.
  void Got(uint64_t count) const {
    if (count == data.size()) return;
    range->count = std::min<uint64_t>(range->count,
                                      data.data() - range->data.data() + count);
  }
};

class CachedReader final : public ForwardingReader {
 public:
  CachedReader(std::unique_ptr<Reader> inner, std::shared_ptr<BlockTable> table,
               std::string_view path, uint64_t capabilities)
      : ForwardingReader(std::move(inner)),
        table_(std::move(table)),
        block_size_(table_->limits().block_size),
        shift_(std::countr_zero(block_size_)),
        vectored_(capabilities & MORTISE_FS_READ_RANGES),
        pinned_(capabilities & MORTISE_FS_PINNED_READS),
        end_(pinned_ && info().size >= 0 ? info().size : kFarthest),
        file_(table_->Open(path, Identity())) {}
  ~CachedReader() override { table_->Close(file_); }

  absl::StatusOr<uint64_t> ReadAt(const Context& context, uint64_t offset,
                                  std::span<char> data) override {
    if (!Fits(offset, data.size()))
      return inner_->ReadAt(context, offset, data);
    if (context.CheckCode() != MORTISE_OK) return context.Check();
    data = WithinFile(offset, data);
    uint64_t done = 0;
    while (done < data.size()) {
      const Piece piece = FirstPiece(offset + done, data.subspan(done));
      const auto count =
          table_->Read(file_, piece.block, piece.offset, piece.data);
      if (!count) {
        Range rest{offset + done, data.subspan(done)};
        MORTISE_RETURN_IF_ERROR(Gather(context, Split({&rest, 1})));
        return done + rest.count;
      }
      done += *count;
      if (*count < piece.data.size()) break;
    }
    return done;
  }

  absl::Status ReadRanges(const Context& context,
                          std::span<Range> ranges) override {
    uint64_t total = 0;
    for (const Range& range : ranges) {
      if (!vectored_ || !Fits(range.offset, total += range.data.size())) {
        return inner_->ReadRanges(context, ranges);
      }
    }
    MORTISE_RETURN_IF_ERROR(context.Check());
    std::vector<Piece> pieces = Split(ranges);
    // Small ranges that lie far apart can still need more than the cache holds.
    if (BlocksOf(pieces).size() > table_->limits().bytes >> shift_) {
      return inner_->ReadRanges(context, ranges);
    }
    return Gather(context, std::move(pieces));
  }

 private:
  // A reader that is not pinned could file new bytes under the old version.
  std::string Identity() const {
    if (!pinned_ || info().version.empty()) return "";
    return Cat(info().size, " ", info().version);
  }

  bool Fits(uint64_t offset, uint64_t size) const {
    return size <= table_->limits().bytes && offset < kFarthest - size;
  }

  std::span<char> WithinFile(uint64_t offset, std::span<char> data) const {
    return data.first(std::min(data.size(), end_ - std::min(offset, end_)));
  }

  Piece FirstPiece(uint64_t offset, std::span<char> data) const {
    const uint64_t within = offset & (block_size_ - 1);
    return {offset >> shift_, within,
            data.first(std::min(data.size(), block_size_ - within)), nullptr};
  }

  // In order of block.
  std::vector<Piece> Split(std::span<Range> ranges) const {
    std::vector<Piece> pieces;
    for (Range& range : ranges) {
      const std::span<char> data = WithinFile(range.offset, range.data);
      range.count = data.size();
      for (uint64_t done = 0; done < data.size();
           done += pieces.back().data.size()) {
        pieces.push_back(FirstPiece(range.offset + done, data.subspan(done)));
        pieces.back().range = &range;
      }
    }
    std::sort(pieces.begin(), pieces.end(),
              [](const Piece& a, const Piece& b) { return a.block < b.block; });
    return pieces;
  }

  static std::vector<uint64_t> BlocksOf(const std::vector<Piece>& pieces) {
    std::vector<uint64_t> blocks;
    for (const Piece& piece : pieces) {
      if (blocks.empty() || blocks.back() != piece.block)
        blocks.push_back(piece.block);
    }
    return blocks;
  }

  // It never waits while it holds a claim, so threads cannot wait in a ring.
  // What a rival fails to bring, for whatever reason, the next round claims.
  absl::Status Gather(const Context& context, std::vector<Piece> pieces) {
    while (true) {
      std::erase_if(pieces, [&](const Piece& piece) {
        const auto count =
            table_->Read(file_, piece.block, piece.offset, piece.data);
        if (count) piece.Got(*count);
        return count.has_value();
      });
      if (pieces.empty()) return absl::OkStatus();
      BlockTable::Claim claim(*table_, file_, BlocksOf(pieces));
      if (!claim.blocks().empty()) {
        MORTISE_RETURN_IF_ERROR(FetchClaimed(context, claim, pieces));
      } else if (claim.rival()) {
        table_->environment().Count("blocks.waits", 1);
        MORTISE_RETURN_IF_ERROR(claim.rival()->Wait(context));
      }
    }
  }

  // Serves the pieces of the claimed blocks and takes them out. It does so from
  // its own buffers, since the table may have dropped a block again.
  absl::Status FetchClaimed(const Context& context, BlockTable::Claim& claim,
                            std::vector<Piece>& pieces) {
    const std::vector<uint64_t>& blocks = claim.blocks();
    table_->environment().Count("blocks.misses", std::ssize(blocks));
    std::deque<Block> buffers;
    std::vector<Range> runs;
    for (size_t first = 0, last = 0; first < blocks.size(); first = ++last) {
      while (last + 1 < blocks.size() && blocks[last + 1] == blocks[last] + 1)
        ++last;
      const uint64_t start = blocks[first] << shift_;
      const uint64_t end = std::min((blocks[last] + 1) << shift_, end_);
      runs.push_back({start, buffers.emplace_back(end - start).bytes()});
    }
    MORTISE_RETURN_IF_ERROR(vectored_ && runs.size() > 1
                                ? inner_->ReadRanges(context, runs)
                                : ReadEachRange(context, *inner_, runs));

    for (const Range& run : runs) {
      const std::string_view bytes(run.data.data(), run.count);
      // An empty block marks the end as well as a short one does.
      for (uint64_t at = 0; at < run.data.size() && at <= run.count;
           at += block_size_) {
        claim.Fill((run.offset + at) >> shift_,
                   std::string(bytes.substr(at, block_size_)));
      }
    }
    std::erase_if(pieces, [&](const Piece& piece) {
      if (!std::binary_search(blocks.begin(), blocks.end(), piece.block))
        return false;
      const uint64_t offset = (piece.block << shift_) + piece.offset;
      const Range& run = *std::prev(std::partition_point(
          runs.begin(), runs.end(),
          [&](const Range& each) { return each.offset <= offset; }));
      piece.Got(CopyFrom({run.data.data(), run.count}, offset - run.offset,
                         piece.data));
      return true;
    });
    return absl::OkStatus();
  }

  const std::shared_ptr<BlockTable> table_;
  const uint64_t block_size_;
  const int shift_;
  const bool vectored_;
  const bool pinned_;
  const uint64_t end_;  // No byte lies at or past it.
  BlockTable::File& file_;
};

class BlockCache final : public ForwardingFileSystem {
 public:
  BlockCache(std::shared_ptr<FileSystem> inner,
             std::shared_ptr<BlockTable> table)
      : ForwardingFileSystem(std::move(inner)), table_(std::move(table)) {}

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    MORTISE_ASSIGN_OR_RETURN(
        auto reader, inner_->OpenReader(context, path, InBlocks(path, hints)));
    // A pipe has no blocks, and a file in /proc states no size and changes
    // under one version.
    if (reader->info().kind != Kind::kFile || reader->info().size == 0) {
      return reader;
    }
    return std::make_unique<CachedReader>(std::move(reader), table_, path,
                                          capabilities());
  }

 private:
  // The store should fetch at opening what the cache will ask it for.
  ReadHints InBlocks(std::string_view path, ReadHints hints) const {
    const uint64_t size = table_->limits().block_size;
    if (hints.first_size == 0 || hints.first_size > table_->limits().bytes ||
        hints.first_offset >= kFarthest) {
      return hints;
    }
    const uint64_t first = hints.first_offset / size;
    const uint64_t last = (hints.first_offset + hints.first_size - 1) / size;
    hints.first_offset = first * size;
    hints.first_size =
        table_->Holds(path, first) ? 0 : (last - first + 1) * size;
    return hints;
  }

  std::shared_ptr<BlockTable> table_;
};

}  // namespace

std::shared_ptr<FileSystem> AddBlockCache(
    std::shared_ptr<FileSystem> inner, BlockLimits limits,
    std::shared_ptr<Environment> environment) {
  if (limits.bytes == 0) return inner;
  const auto table =
      std::make_shared<BlockTable>(limits, std::move(environment));
  return std::make_shared<BlockCache>(
      WatchChanges(std::move(inner),
                   [table](std::string_view path) { table->Forget(path); }),
      table);
}

}  // namespace mortise::host
