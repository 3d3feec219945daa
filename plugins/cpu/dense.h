// The float32 matrix product on the run's threads, with element-wise work fused
// into it. Nothing is planned or kept between calls: the weights are read where
// they lie, and packed a block at a time into each thread's cache.

#ifndef MORTISE_PLUGINS_CPU_DENSE_H_
#define MORTISE_PLUGINS_CPU_DENSE_H_

#include <optional>

#include "conversion.h"
#include "run.h"
#include "walk.h"

namespace mortise::cpu {

// A finished part of a product's result.
struct Tile {
  int64_t matrix;       // Its index in the batch.
  int64_t row, column;  // Of its first element, in that matrix.
  int64_t rows, columns;
  float* data;     // Its first element.
  int64_t stride;  // From row to row. The rows are dense.
};

// What is done to the sums, in this order. Each step may be left out.
struct Epilogue {
  const float* scale = nullptr;  // A factor for each column.
  const float* bias = nullptr;   // A term for each column.
  // A term for each element, laid out as the result is. It may be the result
  // itself, and otherwise does not overlap it.
  const float* residual = nullptr;
  bool relu = false;  // It keeps a NaN.
  // Called once for each tile while that is in the cache, on any of the run's
  // threads. It may change the tile. The tiles cover the result.
  std::optional<absl::FunctionRef<void(const Tile&)>> then{};
};

// The second factor of a product.
struct Weights {
  Grid grid;  // Any strides. It is fastest if one of them is 1.
  // float32, float16, bfloat16, int8 or uint8.
  DType dtype = kFloat32;
  // If these are given, a weight w of column j stands for
  // (w - zero_points[j]) * scales[j]. They are for the 8-bit dtypes.
  const float* scales = nullptr;
  const float* zero_points = nullptr;
};

// c = epilogue(a b), for a of [m, k] and b of [k, n]. Any size may be 0.
// Strides are not negative, and c overlaps neither factor.
struct DenseProduct {
  int64_t m, n, k;
  Grid a;  // Of float32, with any strides.
  Weights b;
  float* c;
  int64_t c_row;  // The stride. The rows of c are dense.
  // If there is a batch, its offsets are those of a, b and c, in elements.
  const Walk* batch = nullptr;
  Epilogue epilogue{};
};

absl::Status Multiply(const Run& run, const Loops& loops,
                      const DenseProduct& product);

// The same on this thread, for a task that is itself a piece of shared work.
void MultiplyHere(const Run& run, const Loops& loops,
                  const DenseProduct& product, Buffer& room);

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_DENSE_H_
