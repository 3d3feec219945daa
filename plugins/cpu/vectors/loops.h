// The inner loops, compiled once for each kind of vector. They touch no memory
// beyond what they are given, and know nothing of shapes or threads.

#ifndef MORTISE_PLUGINS_CPU_VECTORS_LOOPS_H_
#define MORTISE_PLUGINS_CPU_VECTORS_LOOPS_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "mortise/sdk/op.h"

namespace mortise::cpu {

// Elements in rows and columns. The strides count elements.
struct Grid {
  template <typename T>
  const T* Row(int64_t index) const {
    return static_cast<const T*>(data) + index * row;
  }

  const void* data;
  int64_t row;
  int64_t column;
};

// Computes dense rows, element by element, from inputs whose `column` is 1 or,
// to broadcast, 0. An input may be the output itself.
using MapLoop = void (*)(const Grid* inputs, void* output, int64_t rows,
                         int64_t columns);

// What else there is to know of an element-wise op.
struct MapTraits {
  // The steps that one element takes; see run.h.
  int64_t cost = 1;
  // If the op has an integer attribute: its name, and the value that this entry
  // serves.
  std::string_view attribute{};
  int64_t value = 0;
  // Whether the kernel must refuse an integer zero in the second input.
  bool divides = false;
};

// The loop of an element-wise op, and the dtype of its inputs. Tensors of
// another dtype are converted, piece by piece.
struct TypedLoop {
  MapLoop loop = nullptr;
  DType dtype{};
};

// An entry of the table in elementwise-inl.h.
struct MapOp {
  // The loop is null if the entry does not take the dtype.
  TypedLoop For(DType dtype) const;

  std::string_view name;
  size_t inputs;
  bool compares;  // The output is bool, whatever the inputs are.
  MapTraits traits;
  TypedLoop float32{}, float64{}, int32{}, int64{}, bools{};
};

template <typename T>
using WideOf = std::conditional_t<std::is_integral_v<T>, int64_t, double>;

// Results are of the wide type. No length is 0.
struct FoldLoops {
  // One result for each of `count` dense rows of `length`.
  void (*rows)(const void* x, int64_t count, int64_t length, void* results);
  // One for each of `count` columns, of `length` rows that are `stride` apart.
  void (*columns)(const void* x, int64_t count, int64_t length, int64_t stride,
                  void* results);
};

// The part of a pool's window that is no padding, in an image whose channels
// come last. It is not empty.
struct Patch {
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t row;  // The stride.
};

// `x` and `dx` point at the patch's corner, `y` and `dy` at one pixel.
struct PoolLoops {
  void (*forward)(const Patch& patch, const void* x, void* y);
  // Adds to dx. The mean does not read x.
  void (*backward)(const Patch& patch, const void* x, const void* dy, void* dx);
};

// c += a b, for a of [m, k] and b of [k, n], with any strides.
struct Product {
  int64_t m, n, k;
  Grid a, b;
  void* c;
  int64_t c_row, c_column;
  // For a thin loop on an 8-bit b: what to subtract from each of its columns.
  const float* zero_points = nullptr;
};

// c += a b, for a float32 `a` of a few rows, each of which is dense. b is read
// where it lies, once, and its rows or its columns are dense. So are the rows
// of c, which is float32.
using ThinLoop = void (*)(const Product& product);

// A block of the second factor of a float32 product.
struct Unpacked {
  int64_t depth, columns;
  Grid grid;
  // Null, or one for each column: an element w stands for (w - zero) * scale.
  const float* scales;
  const float* zero_points;
};

// Converts a block to float32 panels. A panel is `depth` dense rows of
// Loops::panel_width columns, and the last one is filled up with zeros.
using PackLoop = void (*)(const Unpacked& block, float* panels);

// Memory to prefetch, a line of the cache at a time. It is in pieces of equal
// length, at equal distances.
struct Lookahead {
  static constexpr int64_t kLine = 64;

  Lookahead() = default;
  Lookahead(const void* start, int64_t pieces, int64_t piece_bytes,
            int64_t stride_bytes)
      : at(reinterpret_cast<uintptr_t>(start) & -kLine),
        length((reinterpret_cast<uintptr_t>(start) - at + piece_bytes + kLine -
                1) &
               -kLine),
        end(at + length),
        stride(stride_bytes),
        lines(pieces * static_cast<int64_t>(length / kLine)) {}

  [[gnu::always_inline]] void FetchLine() {
    __builtin_prefetch(reinterpret_cast<const void*>(at), 0, 2);
    at += kLine;
    if (at == end) {
      end += stride;
      at = end - length;
    }
  }

  uintptr_t at = 0, length = 0, end = 0, stride = 0;
  int64_t lines = 0;  // That are left.
  int64_t pace = 0;   // The lines to fetch while one panel is summed.
};

inline constexpr int64_t kStripRows = 6;
// A band of strips is copied, and given to an epilogue's callback, as one.
inline constexpr int64_t kBandRows = 8 * kStripRows;

// Where sums go: c = sums * scale + bias + addend, and then Relu. Each of the
// three pointers may be null.
struct StripEnd {
  int64_t rows, columns;
  float* c;
  int64_t c_row;
  const float* scale;   // One for each column.
  const float* bias;    // The same.
  const float* addend;  // With the strides of c, which it may be.
  bool relu;
};

// From 1 to kStripRows rows of a, times a block of b. The terms come in runs,
// and each run of a row of a may lie anywhere, as the taps of a convolution do.
struct Strip : StripEnd {
  int64_t runs, depth;    // The depth is that of one run.
  const float* const* a;  // [runs, kStripRows]: where each starts.
  int64_t a_column;       // The stride within a run.
  int64_t a_ahead;        // How far on the next strip's rows are likely to lie.
  float* panels;
  // If this is not null, b is read from these dense rows and is packed on the
  // way. The strip then has kStripRows rows, and whole panels.
  const float* unpacked;
  int64_t b_row;
  Lookahead* ahead;
  // A product of several blocks keeps its sums here meanwhile, kStripRows rows
  // of a panel at a time. The first block does not resume from them, and only
  // the last one finishes.
  float* sums;
  bool resumes, finishes;
};

// A row of BlockQuantizedMatMul's weights.
struct PackedRow {
  const uint8_t* bytes;
  const float* scales;       // One for each block.
  const float* zero_points;  // The same.
  int64_t block;             // The weights in a block.
  int64_t count;             // The weights in all.
};

struct PackedLoops {
  void (*unpack)(const PackedRow& row, float* weights);
  float (*dot)(const PackedRow& row, const float* x);
};

// One query's products with the keys that it may see. They become
// Softmax(scale * products + mask), or zeros if the mask hides every key.
struct Scores {
  void* products;
  int64_t count;
  // The row's length: at least `count`, in whole panels. The rest becomes 0.
  int64_t padded;
  double scale;
  // The mask is one of these: a term for all, a term for each, or a flag for
  // each, which is 0 to hide the key.
  double term = 0;
  const void* terms = nullptr;
  const uint8_t* attends = nullptr;
};

// For float32, float64, int32 or int64.
struct NumberLoops {
  FoldLoops sum, product, max, min;
  void (*multiply)(const Product& product);

  // The rest are for floats alone.
  PoolLoops max_pool, mean_pool;
  // Of five inputs: (x - mean) * rstd * scale + bias.
  MapLoop normalise;
  // The greatest of x. If x has a NaN, it is any value.
  double (*greatest)(const void* x, int64_t count);
  // y = exp(x - shift). Gives the sum of y.
  double (*exp_and_sum)(const void* x, double shift, void* y, int64_t count);
  void (*weigh)(const Scores& scores);
  // The sum of (x - centre)^2, in float64.
  double (*sum_squares)(const void* x, double centre, int64_t count);
  // y = the sum over the taps of rows[tap] * weights[tap].
  void (*blend)(const void* const* rows, const void* weights, int64_t taps,
                void* y, int64_t count);
};

using CastLoop = void (*)(const void* from, void* to, int64_t count);

// Sets `rows` rows of `to`, of `columns` each, to the columns of `from`. There
// are at least 4 of either.
using TransposeLoop = void (*)(const uint32_t* from, int64_t from_stride,
                               uint32_t* to, int64_t to_stride, int64_t rows,
                               int64_t columns);

// For a dtype of 8 or 16 bits. Its arithmetic is that of float32 or int32.
struct NarrowLoops {
  CastLoop widen;  // To the dtype of its arithmetic.
  CastLoop to_float32;
  CastLoop narrow;        // Back. Integers wrap around.
  CastLoop from_float32;  // Integers stop at their ends.
  // For products whose b is of this dtype. int16 has neither.
  ThinLoop thin;
  PackLoop pack;
};

constexpr bool IsNarrow(DType dtype) { return dtype.bits < 32; }
constexpr bool IsReal(DType dtype) {
  return dtype.code == MORTISE_DTYPE_FLOAT ||
         dtype.code == MORTISE_DTYPE_BFLOAT;
}

// The dtype in which arithmetic on `dtype` is done.
constexpr DType ArithmeticOf(DType dtype) {
  if (!IsNarrow(dtype)) return dtype;
  return IsReal(dtype) ? kFloat32 : kInt32;
}

// The dtype of WideOf.
constexpr DType WidestOf(DType dtype) {
  return IsReal(dtype) ? kFloat64 : kInt64;
}

struct Loops {
  // The loops for the arithmetic of a dtype.
  const NumberLoops& Of(DType dtype) const;
  // `dtype` is narrow. A bool is read as a uint8.
  const NarrowLoops& OfNarrow(DType dtype) const;
  // The loop of an op without attributes, on a dtype that it computes in.
  MapLoop Map(std::string_view op, DType dtype) const;
  MapLoop Select(DType dtype) const;

  const char* target;
  // Whether a lone float32 product or convolution should go to oneDNN. Our own
  // loops are known to match it only where AVX2 is the best that a processor
  // has.
  bool prefer_onednn;
  std::span<const MapOp> maps;
  MapLoop select8, select16, select32, select64;
  NumberLoops float32, float64, int32, int64;
  NarrowLoops float16, bfloat16, int8, uint8, int16;
  CastLoop int32_to_float32, float32_to_int32;
  CastLoop float32_to_float64, float64_to_float32;
  ThinLoop thin;  // With b of float32.
  PackLoop pack;  // The same.
  int64_t panel_width;
  void (*sum_strip)(const Strip& strip);
  // Copies `count` floats, at most kBandRows, from each of `lines` lines that
  // are `stride` apart to lines that are kBandRows apart.
  void (*copy_band)(const float* from, int64_t stride, int64_t lines,
                    int64_t count, float* to);
  // Stores the columns from `first` on, of any number of rows, from sums that
  // are in memory.
  void (*finish_sums)(const StripEnd& end, int64_t first, const float* sums,
                      int64_t stride);
  TransposeLoop transpose32;  // Null on a target without vectors.
  PackedLoops packed_uint4, packed_uint8, packed_int8;
};

// `target` is "best", or Highway's name for one that this processor has.
absl::StatusOr<Loops> ChooseLoops(std::string_view target);

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_VECTORS_LOOPS_H_
