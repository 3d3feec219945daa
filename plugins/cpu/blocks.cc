#include "blocks.h"

#include <cstring>
#include <numeric>

#include "onednn.h"

namespace mortise::cpu {
namespace {

// The floats of a packed block, and its greatest sizes. The block, the one that
// is prefetched and a tile's sums share the second cache.
constexpr int64_t kBlockFloats = 36 << 10;
constexpr int64_t kBlockDepth = 384;
constexpr int64_t kBlockWidth = 256;
constexpr int64_t kBlockRuns = 32;
// A product of few rows spends much of its time on packing. Its blocks are
// shallow and wide, so that they come from few pages and spread over the cache.
// So are those whose a is copied, so that the copy stays in the first cache.
constexpr int64_t kShallowRows = 96;
constexpr int64_t kShallowDepth = 128;
// The most rows in a tile, and enough of them to hide its packing.
constexpr int64_t kTileRows = 576;
constexpr int64_t kManyRows = 256;
constexpr int64_t kBandStrips = kBandRows / kStripRows;
constexpr int64_t kFloat = sizeof(float);

}  // namespace

// A tile, with its matrix's operands.
struct BlockedProduct::Part {
  int64_t matrix;
  int64_t row, rows;
  int64_t column, columns;
  Offsets offsets;
};

struct BlockedProduct::Room {
  float* panels;
  float* sums;  // For a tile, if it takes more than one block.
  float* a;     // For a band of it, if it needs a copy.
};

BlockedProduct::BlockedProduct(const Loops& loops, const DenseProduct& product,
                               int threads, const ScatteredRows* scattered,
                               bool workers_awake)
    : loops_(loops),
      p_(product),
      scattered_(scattered),
      pack_(p_.b.dtype == kFloat32 ? loops.pack
                                   : loops.OfNarrow(p_.b.dtype).pack),
      copies_a_(!scattered && p_.a.row == 1 && p_.a.column > kBandRows &&
                p_.n > 2 * loops.panel_width),
      run_length_(scattered ? scattered->run_length : p_.k),
      least_share_(kLeastShare / (workers_awake ? kAwakeGain : 1)) {
  CutTerms();
  CutResult(threads);
}

void BlockedProduct::CutTerms() {
  const int64_t runs = p_.k / run_length_;
  const int64_t deepest =
      copies_a_ || p_.m <= kShallowRows ? kShallowDepth : kBlockDepth;
  const int64_t together =
      std::clamp<int64_t>(deepest / run_length_, 1, kBlockRuns);
  runs_ = {runs, DivideUp(runs, together)};
  within_ = {run_length_, DivideUp(run_length_, deepest)};
  depth_ = runs_.longest() * within_.longest();
}

void BlockedProduct::CutResult(int threads) {
  const int64_t matrices = p_.batch ? p_.batch->count() : 1;
  const double work =
      static_cast<double>(matrices * p_.m * p_.n) * static_cast<double>(p_.k);
  seats_ = static_cast<int>(
      std::clamp<double>(work / static_cast<double>(least_share_), 1, threads));
  const int64_t panels = DivideUp(p_.n, loops_.panel_width);
  const int64_t widest = std::min(kBlockFloats / depth_, kBlockWidth);
  int64_t across = DivideUp(panels, widest / loops_.panel_width);
  int64_t down = DivideUp(p_.m, kTileRows);
  // Unless the batch does it, one side is cut so that the threads get equal
  // shares. Rows are best, since a thread then keeps to its own lines of a and
  // c. But each thread then packs all of b, which only many rows repay.
  const int64_t shares =
      matrices >= 8 * int64_t{seats_}
          ? 1
          : seats_ / std::gcd<int64_t, int64_t>(seats_, matrices);
  const bool columns_are_uneven = panels % shares != 0 && panels < 8 * shares;
  by_rows_ = p_.m > p_.n || p_.m >= kManyRows * shares ||
             (columns_are_uneven && p_.m >= 4 * kStripRows * shares);
  if (by_rows_) {
    down =
        std::min(DivideUp(down, shares) * shares, DivideUp(p_.m, kStripRows));
  } else {
    across = std::min(DivideUp(across, shares) * shares, panels);
  }
  parts_ = matrices * down * across;
  down_ = {p_.m, down};
  across_ = {panels, across};
  seats_ = static_cast<int>(std::min<int64_t>(seats_, parts_));
}

int64_t BlockedProduct::room_bytes() const {
  const int64_t rows = copies_a_ ? kBandStrips : scattered_ ? 1 : 0;
  const int64_t floats = depth_ * (width() + rows * kStripRows) + kept_sums();
  return DivideUp(floats * kFloat, Block::kAlignment) * Block::kAlignment;
}

absl::Status BlockedProduct::Share(const Run& run) const {
  const int64_t bytes = room_bytes();
  MORTISE_ASSIGN_OR_RETURN(const auto rooms,
                           run.scratch.Allocate(seats_ * bytes));
  const int64_t work = down_.longest() * across_.longest() *
                       loops_.panel_width * std::min(p_.k, kLeastShare);
  run.workers.ShareAmong(
      seats_, parts_, std::max<int64_t>(least_share_ / 4 / work, 1),
      [&](int seat, int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) {
          SumPart(run, index, rooms->data() + seat * bytes);
        }
      },
      [&] { return run.Ended(); });
  return run.ended == MORTISE_OK ? absl::OkStatus() : run.Ending();
}

void BlockedProduct::SumHere(const Run& run, Buffer& room) const {
  char* bytes = room.Reserve(room_bytes());
  for (int64_t index = 0; index < parts_; ++index) SumPart(run, index, bytes);
}

// Adjacent tiles go to the same thread.
BlockedProduct::Part BlockedProduct::PartAt(int64_t index) const {
  const int64_t tiles = down_.count() * across_.count();
  const int64_t matrix = index / tiles;
  const int64_t tile = index % tiles;
  const int64_t i = by_rows_ ? tile / across_.count() : tile % down_.count();
  const int64_t j = by_rows_ ? tile % across_.count() : tile / down_.count();
  const int64_t column = across_.Start(j) * loops_.panel_width;
  return {matrix,
          down_.Start(i),
          down_.Length(i),
          column,
          std::min(across_.Length(j) * loops_.panel_width, p_.n - column),
          p_.batch ? p_.batch->At(matrix) : Offsets{}};
}

Terms BlockedProduct::TermsAt(int64_t block) const {
  const int64_t group = block / within_.count();
  const int64_t part = block % within_.count();
  return {runs_.Start(group), runs_.Length(group), within_.Start(part),
          within_.Length(part)};
}

Unpacked BlockedProduct::BlockOf(const Part& part, const Terms& terms) const {
  const Weights& b = p_.b;
  const int64_t term = terms.first_run * run_length_ + terms.offset;
  const int64_t at =
      part.offsets[1] + term * b.grid.row + part.column * b.grid.column;
  return {
      terms.runs * terms.depth,
      part.columns,
      {b.grid.Row<char>(0) + at * SizeOf(b.dtype), b.grid.row, b.grid.column},
      b.scales ? b.scales + part.column : nullptr,
      b.zero_points ? b.zero_points + part.column : nullptr};
}

Lookahead BlockedProduct::Foresee(const Unpacked& block) const {
  const Grid& grid = block.grid;
  const int64_t size = SizeOf(p_.b.dtype);
  if (grid.column == 1) {
    return {grid.data, block.depth, block.columns * size, grid.row * size};
  }
  if (grid.row != 1) return {};
  return {grid.data, block.columns, block.depth * size, grid.column * size};
}

void BlockedProduct::SumPart(const Run& run, int64_t index, char* room) const {
  auto* panels = reinterpret_cast<float*>(room);
  float* sums = panels + depth_ * width();
  const Room rooms{panels, sums, sums + kept_sums()};
  const Part part = PartAt(index);
  const int64_t blocks = runs_.count() * within_.count();
  for (int64_t block = 0; block < blocks; ++block) {
    if (block > 0 && run.Ended()) return;
    Lookahead ahead;
    if (block + 1 < blocks) {
      ahead = Foresee(BlockOf(part, TermsAt(block + 1)));
    } else if (index + 1 < parts_) {
      ahead = Foresee(BlockOf(PartAt(index + 1), TermsAt(0)));
    }
    SumBlock(part, block, ahead, rooms);
  }
}

// Sets what all strips of a block have in common.
Strip BlockedProduct::StripOf(const Part& part, int64_t block,
                              const Terms& terms) const {
  const Epilogue& epilogue = p_.epilogue;
  Strip strip{};
  strip.columns = part.columns;
  strip.c_row = p_.c_row;
  if (epilogue.scale) strip.scale = epilogue.scale + part.column;
  if (epilogue.bias) strip.bias = epilogue.bias + part.column;
  strip.relu = epilogue.relu;
  strip.runs = terms.runs;
  strip.depth = terms.depth;
  strip.a_column = scattered_ ? 1 : copies_a_ ? kBandRows : p_.a.column;
  if (!copies_a_) {
    strip.a_ahead =
        kStripRows * (scattered_ ? scattered_->usual_stride : p_.a.row);
  }
  strip.resumes = block > 0;
  strip.finishes = block + 1 == runs_.count() * within_.count();
  return strip;
}

void BlockedProduct::SumBlock(const Part& part, int64_t block, Lookahead ahead,
                              const Room& room) const {
  const Terms terms = TermsAt(block);
  const Unpacked b = BlockOf(part, terms);
  const EvenParts strips(part.rows, DivideUp(part.rows, kStripRows));
  const float* starts[kBlockRuns * kStripRows];
  Strip strip = StripOf(part, block, terms);
  strip.a = starts;
  strip.panels = room.panels;
  ahead.pace = DivideUp(
      ahead.lines, strips.count() * DivideUp(part.columns, loops_.panel_width));
  if (p_.b.dtype == kFloat32 && b.grid.column == 1 &&
      part.columns % loops_.panel_width == 0 &&
      strips.longest() == kStripRows) {
    strip.unpacked = b.grid.Row<float>(0);
    strip.b_row = b.grid.row;
  } else {
    pack_(b, room.panels);
  }

  const int64_t corner = part.offsets[2] + part.column;
  int64_t row = part.row;
  for (int64_t band = 0; band < strips.count(); band += kBandStrips) {
    const int64_t end = std::min(band + kBandStrips, strips.count());
    const int64_t top = row;
    const int64_t height = part.row + strips.Start(end) - top;
    // Where the band's first row of a is, unless that is scattered.
    Grid a{};
    if (!scattered_) {
      a = {p_.a.Row<float>(top) + part.offsets[0] + terms.offset * p_.a.column,
           p_.a.row, p_.a.column};
    }
    Lookahead next_band;
    if (copies_a_) {
      loops_.copy_band(a.Row<float>(0), a.column, terms.depth, height, room.a);
      if (end < strips.count()) {
        next_band = {a.Row<float>(height), terms.depth, kBandRows * kFloat,
                     a.column * kFloat};
        next_band.pace = terms.depth / 8;
      }
      a.data = room.a;
    }
    for (int64_t index = band; index < end; ++index) {
      strip.rows = part.row + strips.Start(index + 1) - row;
      if (scattered_) {
        scattered_->locate(row, strip.rows, terms, starts, room.a);
      } else {
        for (int64_t i = 0; i < strip.rows; ++i) {
          starts[i] = a.Row<float>(row - top + i);
        }
      }
      const int64_t at = corner + row * p_.c_row;
      strip.c = p_.c + at;
      if (p_.epilogue.residual) strip.addend = p_.epilogue.residual + at;
      if (depth_ < p_.k) strip.sums = room.sums + index * kStripRows * width();
      // The next band of a is needed before the next block of b.
      strip.ahead = next_band.lines > 0 && index > band ? &next_band : &ahead;
      loops_.sum_strip(strip);
      strip.unpacked = nullptr;
      row += strip.rows;
    }
    if (strip.finishes && p_.epilogue.then) {
      (*p_.epilogue.then)({part.matrix, top, part.column, height, part.columns,
                           p_.c + corner + top * p_.c_row, p_.c_row});
    }
  }
}

}  // namespace mortise::cpu
