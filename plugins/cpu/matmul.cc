// MatMul, IntegerMatMul and BlockQuantizedMatMul.

#include "dense.h"
#include "kernels.h"
#include "onednn.h"
#include "product.h"

namespace mortise::cpu {
namespace {

// (a - a_zero) (b - b_zero) is (a - a_zero) b, less b_zero times the sums of
// the rows of a - a_zero. So b, the weights, can be used as it is.
class IntegerMatMul {
 public:
  IntegerMatMul(const Plan& plan, const Matrices& matrices)
      : of_(matrices),
        product_(plan, matrices, {kFloat32, plan.dtype(1), kInt32, kFloat32}),
        read_a_(plan.loops, plan.dtype(0), kFloat32),
        read_b_zero_(plan.loops, plan.dtype(1), kInt32),
        sub_(plan.loops.Map("Sub", kFloat32)),
        sum_(plan.loops.float32.sum),
        a_count_(ElementCount(plan.shape(0))),
        b_zero_count_(ElementCount(plan.shape(3))) {}

  absl::Status operator()(const Run& run) const {
    MORTISE_ASSIGN_OR_RETURN(const auto centred,
                             read_a_.ToScratch(run, run.in(0), a_count_));
    auto* a = centred->data<float>();
    float a_zero;
    read_a_(run.in(2), &a_zero, 1);
    MORTISE_RETURN_IF_ERROR(
        run.For(a_count_, 1, [&](int64_t begin, int64_t end) {
          CombineWithOne(sub_, a + begin, &a_zero, a + begin, end - begin);
        }));
    MORTISE_RETURN_IF_ERROR(product_(run, centred->data(), run.in(1)));
    return SubtractBZero(run, a);
  }

 private:
  absl::Status SubtractBZero(const Run& run, const float* a) const {
    MORTISE_ASSIGN_OR_RETURN(
        const auto block,
        read_b_zero_.ToScratch(run, run.in(3), b_zero_count_));
    const auto* zeros = block->data<uint32_t>();
    if (std::count(zeros, zeros + b_zero_count_, 0) == b_zero_count_) {
      return absl::OkStatus();
    }
    const int64_t stride = b_zero_count_ == 1 ? 0 : 1;
    return run.For(of_.batch.count() * of_.m, of_.k + of_.n,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t row = begin; row < end; ++row) {
                       const int64_t source =
                           of_.batch.At(row / of_.m)[0] * of_.m + row % of_.m;
                       double sum;
                       sum_.rows(a + source * of_.k, 1, of_.k, &sum);
                       const auto factor =
                           static_cast<uint32_t>(static_cast<int64_t>(sum));
                       uint32_t* c = run.out<uint32_t>() + row * of_.n;
                       for (int64_t j = 0; j < of_.n; ++j)
                         c[j] -= factor * zeros[j * stride];
                     }
                   });
  }

  Matrices of_;
  TiledProduct product_;
  Conversion read_a_, read_b_zero_;
  MapLoop sub_;
  FoldLoops sum_;
  int64_t a_count_, b_zero_count_;
};

// A task takes a band of the weights' rows. For a few rows of x it unpacks them
// in registers. Otherwise it unpacks the band, and multiplies by that.
class BlockQuantizedMatMul {
 public:
  explicit BlockQuantizedMatMul(const Plan& plan)
      : loops_(plan.loops),
        sums_(ArithmeticOf(plan.dtype(0))),
        widening_(loops_, plan.dtype(0)),
        read_zeros_(loops_, plan.dtype(1), kFloat32),
        packed_(plan.Get<int64_t>("bits") == 4 ? loops_.packed_uint4
                : plan.dtype(1) == kInt8       ? loops_.packed_int8
                                               : loops_.packed_uint8),
        mul_(loops_.Map("Mul", sums_)),
        k_(plan.shape(0).back()),
        m_(ElementCount(plan.shape(0)) / k_),
        n_(plan.shape(1)[0]),
        blocks_(plan.shape(1)[1]),
        block_bytes_(plan.shape(1)[2]),
        block_(block_bytes_ * 8 / plan.Get<int64_t>("bits")),
        in_registers_(sums_ == kFloat32 && m_ <= 2),
        width_(std::min(n_, m_ <= kThinRows ? 16
                                            : std::clamp<int64_t>(
                                                  (1 << 18) / k_, 16, 256))),
        height_(std::min(
            m_, std::clamp<int64_t>(kMostAtOnce / 4 / width_ / k_, 1, 1024))) {}

  absl::Status operator()(const Run& run) const {
    std::unique_ptr<Block> wide;
    if (widening_.up.changes()) {
      MORTISE_ASSIGN_OR_RETURN(wide,
                               widening_.up.ToScratch(run, run.in(0), m_ * k_));
    }
    const char* x = wide ? wide->data() : run.in(0);
    const int64_t bands = DivideUp(n_, width_);
    return run.For(DivideUp(m_, height_) * bands,
                   width_ * std::min(k_, kLarge) * (8 + height_) / 16,
                   [&](int64_t begin, int64_t end) {
                     Buffers buffers;
                     for (int64_t i = begin; i < end; ++i) {
                       SumTile(run, x, i / bands * height_, i % bands * width_,
                               buffers);
                     }
                   });
  }

 private:
  struct Buffers {
    Buffer scales, zeros, weights, sums, ones, whole, product;
  };

  void SumTile(const Run& run, const char* x, int64_t i, int64_t j,
               Buffers& buffers) const {
    const int64_t size = SizeOf(sums_);
    const int64_t rows = std::min(height_, m_ - i);
    const int64_t columns = std::min(width_, n_ - j);
    const char* scales = widening_.up.Read(run.in(2), j * blocks_,
                                           columns * blocks_, buffers.scales);
    const auto* zeros = reinterpret_cast<const float*>(read_zeros_.Read(
        run.in(3), j * blocks_, columns * blocks_, buffers.zeros));
    char* sums = buffers.sums.Reserve(rows * columns * size);
    char* weights =
        in_registers_ ? nullptr : buffers.weights.Reserve(columns * k_ * size);
    x += i * k_ * size;
    for (int64_t column = 0; column < columns; ++column) {
      const char* own_scales = scales + column * blocks_ * size;
      const PackedRow packed{
          run.in<uint8_t>(1) + (j + column) * blocks_ * block_bytes_,
          reinterpret_cast<const float*>(own_scales), zeros + column * blocks_,
          block_, k_};
      if (in_registers_) {
        for (int64_t row = 0; row < rows; ++row) {
          reinterpret_cast<float*>(sums)[row * columns + column] =
              packed_.dot(packed, reinterpret_cast<const float*>(x) + row * k_);
        }
      } else if (sums_ == kFloat32) {
        packed_.unpack(packed, reinterpret_cast<float*>(weights) + column * k_);
      } else {
        UnpackDoubles(packed, reinterpret_cast<const double*>(own_scales),
                      reinterpret_cast<double*>(weights) + column * k_,
                      buffers);
      }
    }
    if (!in_registers_) {
      MultiplyHere(
          run, loops_, sums_,
          {rows, columns, k_, {x, k_, 1}, {weights, 1, k_}, sums, columns, 1},
          false, buffers.product);
    }
    for (int64_t row = 0; row < rows; ++row) {
      widening_.down(
          sums + row * columns * size,
          run.out() + ((i + row) * n_ + j) * widening_.down.to_size(), columns);
    }
  }

  // The loops take float32 scales, so they are given ones.
  void UnpackDoubles(PackedRow packed, const double* scales, double* weights,
                     Buffers& buffers) const {
    auto* ones =
        reinterpret_cast<float*>(buffers.ones.Reserve(blocks_ * sizeof(float)));
    auto* whole =
        reinterpret_cast<float*>(buffers.whole.Reserve(k_ * sizeof(float)));
    std::fill_n(ones, blocks_, 1);
    packed.scales = ones;
    packed_.unpack(packed, whole);
    loops_.float32_to_float64(whole, weights, k_);
    for (int64_t at = 0; at < k_; at += block_) {
      CombineWithOne(mul_, weights + at, scales++, weights + at,
                     std::min(block_, k_ - at));
    }
  }

  const Loops& loops_;
  DType sums_;
  Widening widening_;
  Conversion read_zeros_;
  PackedLoops packed_;
  MapLoop mul_;
  int64_t k_, m_, n_;
  int64_t blocks_, block_bytes_, block_;
  bool in_registers_;
  int64_t width_, height_;  // Of a tile of the output.
};

Computation PlanDenseMatMul(const Plan& plan, const Matrices& of) {
  // The batch's offsets count matrices, and DenseProduct's count elements.
  std::vector<Axis> axes = of.batch.axes();
  int64_t results = of.m * of.n;
  for (size_t i = axes.size(); i-- > 0;) {
    Axis& axis = axes[i];
    axis.strides = {axis.strides[0] * of.m * of.k,
                    axis.strides[1] * of.k * of.n, results};
    results *= axis.size;
  }
  return [of, batch = Walk(axes), &loops = plan.loops](const Run& run) {
    return Multiply(run, loops,
                    {of.m,
                     of.n,
                     of.k,
                     {run.in(0), of.a.row, of.a.column},
                     {{run.in(1), of.b.row, of.b.column}},
                     run.out<float>(),
                     of.n,
                     batch.count() > 1 ? &batch : nullptr});
  };
}

}  // namespace

Computation PlanMatMul(const Plan& plan) {
  const Matrices matrices(plan, plan.Get<int64_t>("transpose_a") != 0,
                          plan.Get<int64_t>("transpose_b") != 0);
  if (matrices.k == 0) return Zeros(plan);
  const DType dtype = plan.dtype(0);
  if (dtype == kFloat32 && !plan.loops.prefer_onednn) {
    return PlanDenseMatMul(plan, matrices);
  }
  return [product = TiledProduct(plan, matrices,
                                 {dtype, dtype, dtype, ArithmeticOf(dtype)})](
             const Run& run) { return product(run, run.in(0), run.in(1)); };
}

Computation PlanIntegerMatMul(const Plan& plan) {
  const Matrices matrices(plan, false, plan.Get<int64_t>("transpose_b") != 0);
  if (matrices.k == 0) return Zeros(plan);
  return IntegerMatMul(plan, matrices);
}

Computation PlanBlockQuantizedMatMul(const Plan& plan) {
  if (plan.shape(0).back() == 0) return Zeros(plan);
  return BlockQuantizedMatMul(plan);
}

}  // namespace mortise::cpu
