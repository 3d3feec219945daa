// Matrix products of any dtype: one on the calling thread, or a batch shared
// out in tiles. dense.h has the float32 product that graphs use.

#ifndef MORTISE_PLUGINS_CPU_PRODUCT_H_
#define MORTISE_PLUGINS_CPU_PRODUCT_H_

#include "conversion.h"
#include "run.h"
#include "walk.h"

namespace mortise::cpu {

// A product of at most so many rows reads b where it lies.
inline constexpr int64_t kThinRows = 8;
// So many terms are summed in one float32 before a new sum is started.
inline constexpr int64_t kLongSum = 1 << 14;

// Sets c to a b, or adds that to it, on this thread. b is of `dtype`, and a and
// c are of its arithmetic. The rows of c are dense.
void MultiplyHere(const Run& run, const Loops& loops, DType dtype,
                  const Product& product, bool add, Buffer& room);

// The geometry of a product of an op's first two inputs, as MatMul defines it.
struct Matrices {
  Matrices(const Plan& plan, bool transpose_a, bool transpose_b);

  Walk batch;  // Its offsets count the matrices of a and of b.
  int64_t m, n, k;
  Grid a, b;  // But for their data.
};

// Each matrix of the output is cut into tiles, and one thread sums a tile. It
// converts the panels of a and b that it needs, one at a time.
class TiledProduct {
 public:
  struct DTypes {
    DType a, b, c;
    // That of the arithmetic. If it is float32 and c is int32, the factors must
    // be whole and at most 255 in size, and the product is exact.
    DType sums;
  };

  // k is not 0.
  TiledProduct(const Plan& plan, const Matrices& matrices, DTypes dtypes);

  absl::Status operator()(const Run& run, const char* a, const char* b) const;

 private:
  struct Buffers;

  void ChooseTiles(int threads);
  void SumTile(const Run& run, Product tile, Buffers& buffers) const;
  void AddPanels(const Product& panels, bool add) const;
  void AddApart(const Product& panels, bool add, Buffer& buffer) const;

  const Loops& loops_;
  Matrices of_;
  DType sums_;
  bool exact_;
  ThinLoop thin_;  // Null unless the product is thin.
  bool by_onednn_;
  Conversion read_a_, read_b_, write_c_;
  MapLoop add_;
  int64_t height_ = 0, width_ = 0, depth_ = 0;
};

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_PRODUCT_H_
