#include "layers/block_cache.h"

#include <algorithm>
#include <bit>
#include <cassert>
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

  // Records that `count` bytes were copied. The range's count starts out as its
  // whole size, and a short piece cuts it off there.
  void Got(uint64_t count) const {
    assert(range && count <= data.size());
    if (count == data.size()) return;
    range->count = std::min<uint64_t>(range->count,
                                      data.data() - range->data.data() + count);
  }
};

// A reader that serves reads from the block table, and fetches the missing
// blocks whole. A read that is too large for the cache goes past it.
// Thread-safe.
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
      const uint64_t count =
          table_->Read(file_, piece.block, piece.offset, piece.data);
      if (count == BlockTable::kNotCached) {
        Range rest{offset + done, data.subspan(done)};
        MORTISE_RETURN_IF_ERROR(Gather(context, Split({&rest, 1})));
        return done + rest.count;
      }
      done += count;
      if (count < piece.data.size()) break;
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
  // Gives the text by which readers of the same content recognise each other,
  // or "" if this reader's blocks must not be shared. A reader that is not
  // pinned to its version could store new bytes under the old version.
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

  // Cuts the ranges at the block boundaries, and sorts the pieces by block.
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

  // Fills every piece. Each round copies the blocks that are in the table, and
  // then either fetches those that it can claim, or waits for another thread's
  // fetch. If that thread fails, the next round claims its blocks.
  //
  // A thread never waits while it holds a claim, so threads cannot deadlock.
  absl::Status Gather(const Context& context, std::vector<Piece> pieces) {
    while (true) {
      std::erase_if(pieces, [&](const Piece& piece) {
        const uint64_t count =
            table_->Read(file_, piece.block, piece.offset, piece.data);
        if (count == BlockTable::kNotCached) return false;
        piece.Got(count);
        return true;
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

  // Fetches the claimed blocks, with one range for each run of neighbours. It
  // then fills their pieces and removes those from `pieces`. It copies from its
  // own buffers, since the table may already have dropped a block again.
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
      // A short block marks the end of the file. If the file ends exactly at a
      // boundary, an empty block is stored to mark that.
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
  const int shift_;      // The block size is 2 to this power.
  const bool vectored_;  // Whether the store reads several ranges in one call.
  const bool pinned_;
  const uint64_t end_;  // No byte lies at or past it.
  BlockTable::File& file_;
};

// The layer itself, which gives each reader of a plain file a CachedReader.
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
  // Widens the hint about the first read to whole blocks, since those are what
  // the cache will ask for. If the first block is cached, it drops that hint.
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
