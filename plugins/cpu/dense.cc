#include "dense.h"

#include "blocks.h"
#include "product.h"

#ifndef TUNE
#define TUNE(name, value) constexpr int64_t name = value
#endif
namespace mortise::cpu {
namespace {

TUNE(kStreamedRows, 4);
TUNE(kStreamedWidth, 4096);
TUNE(kStreamedColumns, 64);

// A product of so few rows that its time is that of reading b, or one of no
// terms. A task sums some columns in a buffer, and then applies the epilogue.
class StreamedProduct {
 public:
  static bool Suits(const DenseProduct& p) {
    return p.k == 0 || (p.m <= kStreamedRows && (p.a.column == 1 || p.k == 1) &&
                        (p.b.grid.row == 1 || p.b.grid.column == 1));
  }

  StreamedProduct(const Loops& loops, const DenseProduct& p, int threads)
      : loops_(loops),
        p_(p),
        thin_(p.b.dtype == kFloat32 ? loops.thin
                                    : loops.OfNarrow(p.b.dtype).thin),
        height_(std::min(p.m, kStreamedRows)),
        matrices_(p.batch ? p.batch->count() : 1) {
    const auto shares = static_cast<int64_t>(std::clamp<double>(
        static_cast<double>(p.n) * static_cast<double>(p.m * p.k) / kLarge, 1,
        static_cast<double>(DivideUp(threads, matrices_))));
    // If the columns of b are dense, a narrow tile reads it from end to end.
    const int64_t widest =
        p.b.grid.row == 1 ? kStreamedColumns : kStreamedWidth;
    const int64_t across = DivideUp(p.n, widest * shares) * shares;
    width_ = DivideUp(p.n, across * loops.panel_width) * loops.panel_width;
  }

  absl::Status Share(const Run& run) const {
    return run.For(count(), width_ * std::min(p_.k + height_, kLarge),
                   [&](int64_t begin, int64_t end) {
                     Buffer room;
                     SumTiles(run, begin, end, room);
                   });
  }

  // The tiles of the whole batch.
  int64_t count() const {
    return matrices_ * DivideUp(p_.m, height_) * DivideUp(p_.n, width_);
  }

  void SumTiles(const Run& run, int64_t begin, int64_t end,
                Buffer& room) const {
    const int64_t across = DivideUp(p_.n, width_);
    const int64_t tiles = DivideUp(p_.m, height_) * across;
    auto* sums = reinterpret_cast<float*>(
        room.Reserve(2 * height_ * width_ * sizeof(float)));
    for (int64_t item = begin; item < end; ++item) {
      SumTile(run, item / tiles, item % tiles / across * height_,
              item % across * width_, sums);
    }
  }

 private:
  // `sums` has room for two tiles.
  void SumTile(const Run& run, int64_t matrix, int64_t i, int64_t j,
               float* sums) const {
    const Offsets offsets = p_.batch ? p_.batch->At(matrix) : Offsets{};
    const int64_t rows = std::min(height_, p_.m - i);
    const int64_t columns = std::min(width_, p_.n - j);
    const Weights& b = p_.b;
    const auto from_column = [j](const float* each) {
      return each ? each + j : nullptr;
    };
    std::fill_n(sums, rows * width_, 0);
    float* part = sums + height_ * width_;
    for (int64_t k = 0; k < p_.k; k += kLongSum) {
      if (k > 0 && run.Ended()) return;
      std::fill_n(part, rows * width_, 0);
      const int64_t at = offsets[1] + k * b.grid.row + j * b.grid.column;
      thin_({rows,
             columns,
             std::min(kLongSum, p_.k - k),
             {p_.a.Row<float>(i) + offsets[0] + k, p_.a.row, 1},
             {b.grid.Row<char>(0) + at * SizeOf(b.dtype), b.grid.row,
              b.grid.column},
             part,
             width_,
             1,
             from_column(b.zero_points)});
      loops_.finish_sums({rows, columns, sums, width_, from_column(b.scales),
                          nullptr, sums, false},
                         0, part, width_);
    }
    const Epilogue& epilogue = p_.epilogue;
    const int64_t corner = offsets[2] + i * p_.c_row + j;
    loops_.finish_sums(
        {rows, columns, p_.c + corner, p_.c_row, from_column(epilogue.scale),
         from_column(epilogue.bias),
         epilogue.residual ? epilogue.residual + corner : nullptr,
         epilogue.relu},
        0, sums, width_);
    if (epilogue.then) {
      (*epilogue.then)({matrix, i, j, rows, columns, p_.c + corner, p_.c_row});
    }
  }

  const Loops& loops_;
  const DenseProduct& p_;
  ThinLoop thin_;
  int64_t height_, width_ = 0;  // Of a tile. The width is of whole panels.
  int64_t matrices_;
};

bool HasNoResult(const DenseProduct& p) {
  return p.m == 0 || p.n == 0 || (p.batch && p.batch->count() == 0);
}

}  // namespace

absl::Status Multiply(const Run& run, const Loops& loops,
                      const DenseProduct& product) {
  if (HasNoResult(product)) return absl::OkStatus();
  const int threads = run.workers.threads();
  if (StreamedProduct::Suits(product)) {
    return StreamedProduct(loops, product, threads).Share(run);
  }
  return BlockedProduct(loops, product, threads).Share(run);
}

void MultiplyHere(const Run& run, const Loops& loops,
                  const DenseProduct& product, Buffer& room) {
  if (HasNoResult(product)) return;
  if (StreamedProduct::Suits(product)) {
    const StreamedProduct streamed(loops, product, 1);
    return streamed.SumTiles(run, 0, streamed.count(), room);
  }
  BlockedProduct(loops, product, 1).SumHere(run, room);
}

}  // namespace mortise::cpu
