#include "product.h"

#include <cstring>

#include "dense.h"
#include "onednn.h"

namespace mortise::cpu {
namespace {

// So many products of two bytes add up to less than 2^24, so float32 holds
// their sum exactly. oneDNN's own 8-bit product saturates on AVX2.
constexpr int64_t kExactSum = 256;

Shape BatchOf(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

// The strides of a matrix as the product sees it. That of a lone row is never
// used, and must not count as long.
Grid GridOf(const Shape& shape, bool transposed) {
  const int64_t row = shape.end()[-2] == 1 ? 0 : shape.back();
  return transposed ? Grid{nullptr, 1, row} : Grid{nullptr, row, 1};
}

bool IsThin(int64_t m, const Grid& a) {
  return m <= kThinRows && a.column == 1;
}

bool SuitsOneDnn(const Grid& a, const Grid& b, int64_t c_row) {
  return std::max({a.row, a.column, b.row, b.column, c_row}) <=
         kLongestGemmStride;
}

void ClearResult(const Product& p, int64_t size) {
  for (int64_t row = 0; row < p.m; ++row) {
    std::memset(static_cast<char*>(p.c) + row * p.c_row * size, 0, p.n * size);
  }
}

// Gives a part of a matrix in the dtype of the sums, with the same side dense.
Grid ReadPanel(const Conversion& convert, const Grid& grid, int64_t rows,
               int64_t columns, Buffer& buffer) {
  if (!convert.changes()) return grid;
  const bool by_rows = grid.column == 1;
  const int64_t lines = by_rows ? rows : columns;
  const int64_t length = by_rows ? columns : rows;
  const int64_t stride = by_rows ? grid.row : grid.column;
  char* panel = buffer.Reserve(lines * length * convert.to_size());
  for (int64_t line = 0; line < lines; ++line) {
    convert.Read(grid.data, line * stride, length,
                 panel + line * length * convert.to_size());
  }
  return by_rows ? Grid{panel, length, 1} : Grid{panel, 1, length};
}

Grid Moved(Grid grid, int64_t elements, int64_t size) {
  grid.data = static_cast<const char*>(grid.data) + elements * size;
  return grid;
}

}  // namespace

void MultiplyHere(const Run& run, const Loops& loops, DType dtype,
                  const Product& p, bool add, Buffer& room) {
  if (ArithmeticOf(dtype) != kFloat32) {
    if (!add) ClearResult(p, SizeOf(dtype));
    return loops.Of(dtype).multiply(p);
  }
  auto* c = static_cast<float*>(p.c);
  MultiplyHere(run, loops,
               {p.m,
                p.n,
                p.k,
                p.a,
                {p.b, dtype},
                c,
                p.c_row,
                nullptr,
                {.residual = add ? c : nullptr}},
               room);
}

Matrices::Matrices(const Plan& plan, bool transpose_a, bool transpose_b)
    : batch(Broadcast({BatchOf(plan.shape(0)), BatchOf(plan.shape(1))},
                      BatchOf(plan.output().shape))),
      m(plan.output().shape.end()[-2]),
      n(plan.output().shape.back()),
      k(plan.shape(0).end()[transpose_a ? -2 : -1]),
      a(GridOf(plan.shape(0), transpose_a)),
      b(GridOf(plan.shape(1), transpose_b)) {
  // A batch against one matrix is one tall product.
  if (ElementCount(BatchOf(plan.shape(1))) == 1 && !transpose_a) {
    m *= batch.count();
    a.row = m == 1 ? 0 : k;
    batch = Walk(std::vector<Axis>());
  }
}

struct TiledProduct::Buffers {
  Buffer a, b, c, part;
};

TiledProduct::TiledProduct(const Plan& plan, const Matrices& matrices,
                           DTypes dtypes)
    : loops_(plan.loops),
      of_(matrices),
      sums_(dtypes.sums),
      exact_(sums_ == kFloat32 && dtypes.c == kInt32),
      thin_(sums_ != kFloat32 || !IsThin(of_.m, of_.a) ? nullptr
            : dtypes.b == kFloat32                     ? loops_.thin
                                   : loops_.OfNarrow(dtypes.b).thin),
      by_onednn_(!thin_ && sums_ == kFloat32 &&
                 SuitsOneDnn(of_.a, of_.b, of_.n)),
      read_a_(loops_, dtypes.a, sums_),
      read_b_(loops_, dtypes.b, thin_ ? dtypes.b : sums_),
      write_c_(loops_, ArithmeticOf(dtypes.c), dtypes.c),
      add_(loops_.Map("Add", ArithmeticOf(dtypes.c))) {
  ChooseTiles(plan.threads);
}

void TiledProduct::ChooseTiles(int threads) {
  const int64_t m = of_.m;
  const int64_t n = of_.n;
  // A thin product waits for memory, so less of it is worth a thread.
  const double shares = static_cast<double>(m * n) *
                        static_cast<double>(of_.k) /
                        (thin_ ? kLarge : kLeastShare);
  const auto parts = static_cast<int64_t>(std::clamp<double>(
      shares, 1, static_cast<double>(DivideUp(threads, of_.batch.count()))));
  // Each tile copies its part of both inputs, so the squarest is the best.
  height_ = m;
  width_ = n;
  for (int64_t down = 1; down <= (thin_ ? 1 : parts); ++down) {
    if (parts % down != 0) continue;
    const int64_t height = DivideUp(m, down);
    const int64_t width = std::min(n, DivideUp(n, parts / down * 16) * 16);
    if (height + width <= height_ + width_) {
      height_ = height;
      width_ = width;
    }
  }
  if (thin_) {
    // If the columns of b are dense, a narrow tile reads it from end to end.
    width_ = std::min<int64_t>(width_, of_.b.row == 1 ? 64 : 4096);
    depth_ = exact_ ? kExactSum : kLongSum;
    return;
  }
  // Converted panels are to stay in the caches until they are used.
  const bool converts = read_b_.changes();
  const int64_t longest = !by_onednn_ ? 256 : converts ? 512 : 2048;
  height_ = DivideUp(height_, DivideUp(height_, longest));
  width_ = DivideUp(width_, DivideUp(width_, longest));
  if (converts) {
    depth_ = kExactSum;
  } else if (by_onednn_) {
    depth_ = std::min(kMostAtOnce / (height_ * width_), kLongSum);
  } else {
    depth_ = 1024;  // The own loop cuts a sum at the same terms in any tile.
  }
}

absl::Status TiledProduct::operator()(const Run& run, const char* a,
                                      const char* b) const {
  const int64_t across = DivideUp(of_.n, width_);
  const int64_t tiles = DivideUp(of_.m, height_) * across;
  // A step is worth so many multiplications.
  const int64_t per_step = thin_ ? height_ : by_onednn_ ? 16 : 4;
  const int64_t cost =
      height_ * width_ * std::min(of_.k, kLeastShare) / per_step;
  return run.For(
      of_.batch.count() * tiles, cost + 256, [&](int64_t begin, int64_t end) {
        Buffers buffers;
        for (int64_t item = begin; item < end; ++item) {
          const int64_t matrix = item / tiles;
          const int64_t i = item % tiles / across * height_;
          const int64_t j = item % across * width_;
          const Offsets from = of_.batch.At(matrix);
          SumTile(
              run,
              {std::min(height_, of_.m - i), std::min(width_, of_.n - j), of_.k,
               Moved({a, of_.a.row, of_.a.column},
                     from[0] * of_.m * of_.k + i * of_.a.row,
                     read_a_.from_size()),
               Moved({b, of_.b.row, of_.b.column},
                     from[1] * of_.k * of_.n + j * of_.b.column,
                     read_b_.from_size()),
               run.out() +
                   ((matrix * of_.m + i) * of_.n + j) * write_c_.to_size(),
               of_.n, 1},
              buffers);
        }
      });
}

void TiledProduct::SumTile(const Run& run, Product tile,
                           Buffers& buffers) const {
  Product p = tile;
  if (write_c_.changes()) {
    p.c = buffers.c.Reserve(p.m * p.n * write_c_.from_size());
    p.c_row = p.n;
  }
  for (int64_t k = 0; k < tile.k; k += depth_) {
    if (k > 0 && run.Ended()) return;
    p.k = std::min(depth_, tile.k - k);
    p.a = ReadPanel(read_a_,
                    Moved(tile.a, k * tile.a.column, read_a_.from_size()), p.m,
                    p.k, buffers.a);
    p.b = ReadPanel(read_b_, Moved(tile.b, k * tile.b.row, read_b_.from_size()),
                    p.k, p.n, buffers.b);
    // A loop may add term after term to c, which loses them once c is large.
    if (exact_ || (sums_ == kFloat32 && k >= kLongSum)) {
      AddApart(p, k > 0, buffers.part);
    } else {
      AddPanels(p, k > 0);
    }
  }
  for (int64_t row = 0; write_c_.changes() && row < p.m; ++row) {
    write_c_.Read(
        p.c, row * p.n, p.n,
        static_cast<char*>(tile.c) + row * tile.c_row * write_c_.to_size());
  }
}

void TiledProduct::AddPanels(const Product& p, bool add) const {
  if (by_onednn_) return Gemm(p, add);
  if (!add) ClearResult(p, SizeOf(sums_));
  (thin_ ? thin_ : loops_.Of(sums_).multiply)(p);
}

// The sums are float32, and c is that or int32.
void TiledProduct::AddApart(const Product& p, bool add, Buffer& buffer) const {
  auto* part =
      reinterpret_cast<float*>(buffer.Reserve(p.m * p.n * sizeof(float)));
  AddPanels({p.m, p.n, p.k, p.a, p.b, part, p.n, 1}, false);
  if (exact_) loops_.float32_to_int32(part, part, p.m * p.n);
  if (!add) ClearResult(p, sizeof(float));
  for (int64_t row = 0; row < p.m; ++row) {
    float* c = static_cast<float*>(p.c) + row * p.c_row;
    Combine(add_, c, part + row * p.n, c, p.n);
  }
}

}  // namespace mortise::cpu
