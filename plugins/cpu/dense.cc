#include "dense.h"

#include "blocks.h"
#include "product.h"

namespace mortise::cpu {
namespace {

// The most columns in a tile. If they are dense, also the most elements of b.
constexpr int64_t kStreamedWidth = 8192;
constexpr int64_t kStreamedElements = 1 << 19;

// A product of so few rows that its time is that of reading b, or one of no
// terms. Each task reads one stretch of b from end to end: some of its columns
// if those are dense, and otherwise a slice of its rows.
class StreamedProduct {
 public:
  static bool Suits(const DenseProduct& p) {
    return p.k == 0 || (p.m <= kThinRows && (p.a.column == 1 || p.k == 1) &&
                        (p.b.grid.row == 1 || p.b.grid.column == 1));
  }

  StreamedProduct(const Loops& loops, const DenseProduct& p, int threads)
      : loops_(loops),
        p_(p),
        thin_(p.b.dtype == kFloat32 ? loops.thin
                                    : loops.OfNarrow(p.b.dtype).thin),
        height_(std::min(p.m, kThinRows)) {
    const int64_t matrices = p.batch ? p.batch->count() : 1;
    const auto shares = static_cast<int64_t>(std::clamp<double>(
        static_cast<double>(p.n) * static_cast<double>(p.m * p.k) / kLarge, 1,
        static_cast<double>(DivideUp(threads, matrices))));
    const bool by_columns = p.b.grid.row == 1;
    int64_t across = DivideUp(
        p.n, by_columns ? std::clamp<int64_t>(kStreamedElements / (p.k + 1), 1,
                                              kStreamedWidth)
                        : kStreamedWidth);
    if (!by_columns && across == 1 && p.k >= 32 * shares) {
      slices_ = {p.k, shares};
    } else {
      slices_ = {p.k, 1};
      across = DivideUp(across, shares) * shares;
    }
    width_ = DivideUp(p.n, across * loops.panel_width) * loops.panel_width;
    across_ = DivideUp(p.n, width_);
    down_ = DivideUp(p.m, height_);
    tiles_ = matrices * down_ * across_;
  }

  absl::Status Share(const Run& run) const {
    const int64_t slices = slices_.count();
    const int64_t cost = width_ * std::min(p_.k + height_, kLarge);
    if (slices == 1) {
      return run.For(tiles_, cost, [&](int64_t begin, int64_t end) {
        Buffer room;
        SumTiles(run, begin, end, room);
      });
    }
    MORTISE_ASSIGN_OR_RETURN(
        const auto block,
        run.scratch.Allocate(tiles_ * slices * room_floats() * sizeof(float)));
    auto* rooms = block->data<float>();
    MORTISE_RETURN_IF_ERROR(
        run.For(tiles_ * slices, cost, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            SumSlice(run, PlaceOf(i / slices), i % slices,
                     rooms + i * room_floats());
          }
        }));
    for (int64_t i = 0; i < tiles_; ++i) {
      const Place place = PlaceOf(i);
      float* sums = rooms + i * slices * room_floats();
      for (int64_t slice = 1; slice < slices; ++slice) {
        Add(place, sums + slice * room_floats(), sums);
      }
      Finish(place, sums);
    }
    return absl::OkStatus();
  }

  // There must be one slice, as there is for one thread.
  void SumHere(const Run& run, Buffer& room) const {
    SumTiles(run, 0, tiles_, room);
  }

 private:
  // Of a tile.
  struct Place {
    int64_t matrix, row, column, rows, columns;
    Offsets offsets;
  };

  // A slice's sums, and as many again for those of its latest terms.
  int64_t room_floats() const { return 2 * height_ * width_; }

  Place PlaceOf(int64_t tile) const {
    const int64_t matrix = tile / (down_ * across_);
    const int64_t row = tile / across_ % down_ * height_;
    const int64_t column = tile % across_ * width_;
    return {matrix,
            row,
            column,
            std::min(height_, p_.m - row),
            std::min(width_, p_.n - column),
            p_.batch ? p_.batch->At(matrix) : Offsets{}};
  }

  static const float* From(const float* values, int64_t index) {
    return values ? values + index : nullptr;
  }

  void SumTiles(const Run& run, int64_t begin, int64_t end,
                Buffer& room) const {
    auto* sums =
        reinterpret_cast<float*>(room.Reserve(room_floats() * sizeof(float)));
    for (int64_t tile = begin; tile < end; ++tile) {
      const Place place = PlaceOf(tile);
      SumSlice(run, place, 0, sums);
      Finish(place, sums);
    }
  }

  void SumSlice(const Run& run, const Place& at, int64_t slice,
                float* sums) const {
    const Weights& b = p_.b;
    const int64_t begin = slices_.Start(slice);
    const int64_t end = slices_.Start(slice + 1);
    std::fill_n(sums, at.rows * width_, 0);
    for (int64_t k = begin; k < end; k += kLongSum) {
      // The loop adds term after term, which loses them once a sum is large.
      float* part = k == begin ? sums : sums + height_ * width_;
      if (k > begin) {
        if (run.Ended()) return;
        std::fill_n(part, at.rows * width_, 0);
      }
      const int64_t corner =
          at.offsets[1] + k * b.grid.row + at.column * b.grid.column;
      thin_({at.rows,
             at.columns,
             std::min(kLongSum, end - k),
             {p_.a.Row<float>(at.row) + at.offsets[0] + k, p_.a.row, 1},
             {b.grid.Row<char>(0) + corner * SizeOf(b.dtype), b.grid.row,
              b.grid.column},
             part,
             width_,
             1,
             From(b.zero_points, at.column)});
      if (k > begin) Add(at, part, sums);
    }
  }

  void Add(const Place& at, const float* terms, float* sums) const {
    loops_.finish_sums(
        {at.rows, at.columns, sums, width_, nullptr, nullptr, sums, false}, 0,
        terms, width_);
  }

  void Finish(const Place& at, float* sums) const {
    if (p_.b.scales) {
      loops_.finish_sums({at.rows, at.columns, sums, width_,
                          p_.b.scales + at.column, nullptr, nullptr, false},
                         0, sums, width_);
    }
    const Epilogue& epilogue = p_.epilogue;
    const int64_t corner = at.offsets[2] + at.row * p_.c_row + at.column;
    loops_.finish_sums(
        {at.rows, at.columns, p_.c + corner, p_.c_row,
         From(epilogue.scale, at.column), From(epilogue.bias, at.column),
         From(epilogue.residual, corner), epilogue.relu},
        0, sums, width_);
    if (epilogue.then) {
      (*epilogue.then)({at.matrix, at.row, at.column, at.rows, at.columns,
                        p_.c + corner, p_.c_row});
    }
  }

  const Loops& loops_;
  const DenseProduct& p_;
  ThinLoop thin_;
  int64_t height_, width_ = 0;     // Of a tile. The width is of whole panels.
  int64_t down_ = 0, across_ = 0;  // The tiles of a matrix.
  int64_t tiles_ = 0;              // Of the whole batch.
  EvenParts slices_;               // The terms.
};

// A matrix times one column is streamed as its transpose is, unless an epilogue
// needs to know the columns.
std::optional<DenseProduct> AsOneRow(const DenseProduct& p) {
  const Epilogue& e = p.epilogue;
  if (p.n != 1 || p.m <= kThinRows || p.c_row != 1 || p.batch ||
      p.b.dtype != kFloat32 || e.scale || e.bias || e.then) {
    return std::nullopt;
  }
  return DenseProduct{1,
                      p.m,
                      p.k,
                      {p.b.grid.data, 0, p.b.grid.row},
                      {{p.a.data, p.a.column, p.a.row}},
                      p.c,
                      p.m,
                      nullptr,
                      e};
}

bool HasNoResult(const DenseProduct& p) {
  return p.m == 0 || p.n == 0 || (p.batch && p.batch->count() == 0);
}

}  // namespace

absl::Status Multiply(const Run& run, const Loops& loops,
                      const DenseProduct& product) {
  if (HasNoResult(product)) return absl::OkStatus();
  if (const auto row = AsOneRow(product)) return Multiply(run, loops, *row);
  const int threads = run.workers.threads();
  if (StreamedProduct::Suits(product)) {
    return StreamedProduct(loops, product, threads).Share(run);
  }
  return BlockedProduct(loops, product, threads, nullptr, run.workers_awake)
      .Share(run);
}

void MultiplyHere(const Run& run, const Loops& loops,
                  const DenseProduct& product, Buffer& room) {
  if (HasNoResult(product)) return;
  if (StreamedProduct::Suits(product)) {
    return StreamedProduct(loops, product, 1).SumHere(run, room);
  }
  BlockedProduct(loops, product, 1).SumHere(run, room);
}

}  // namespace mortise::cpu
