// Attention, a block of queries at a time. The block's scores stay in the cache
// between the two products, and are never all in memory at once. Keys that
// `causal` hides from the whole block are not read.

#include <cmath>
#include <cstring>

#include "elements.h"
#include "kernels.h"
#include "product.h"

namespace mortise::cpu {
namespace {

// The heads that share keys and values are adjacent, so their queries are the
// rows of one matrix. T is the type of the arithmetic.
template <typename T>
class Attention {
 public:
  explicit Attention(const Plan& plan)
      : loops_(plan.loops),
        widening_(loops_, plan.dtype(0)),
        add_(loops_.Map("Add", kDTypeOf<T>)),
        mul_(loops_.Map("Mul", kDTypeOf<T>)),
        groups_(Extent(plan.shape(1), 0, 2)),
        queries_(plan.shape(0)[2]),
        rows_(plan.shape(0)[1] / plan.shape(1)[1] * queries_),
        keys_(plan.shape(1)[2]),
        key_size_(plan.shape(1)[3]),
        value_size_(plan.shape(2)[3]),
        height_(
            std::min(rows_, std::clamp<int64_t>((1 << 17) / keys_, 16, 64))),
        scale_(static_cast<T>(plan.Get<double>("scale"))),
        causal_(plan.Get<int64_t>("causal") != 0),
        mask_selects_(plan.dtype(3) == kBool),
        position_dtype_(plan.dtype(4)) {
    std::vector<Axis> axes = Broadcast(
        {plan.shape(3)}, {plan.shape(0)[0], plan.shape(0)[1], queries_, keys_});
    mask_stride_ = axes.back().strides[0];
    axes.pop_back();
    mask_rows_ = Walk(axes);
  }

  absl::Status operator()(const Run& run) const {
    const int64_t blocks = DivideUp(rows_, height_);
    const int64_t cost = std::min(keys_, kLarge) *
                         std::min(key_size_ + value_size_ + 32, kLarge) *
                         (8 + height_) / 16;
    return run.For(groups_ * blocks, cost, [&](int64_t begin, int64_t end) {
      Buffers buffers;
      for (int64_t i = begin; i < end; ++i) {
        Attend(run, i / blocks, i % blocks * height_, buffers);
      }
    });
  }

 private:
  struct Buffers {
    Buffer queries, panel, scores, results;
  };

  // A block of adjacent rows.
  struct Queries {
    int64_t group;
    int64_t height;
    int64_t seen;  // The keys that any of them sees.
    T* scores;     // [height, seen]. They become the weights.
  };

  // So many keys or values are converted and multiplied at once.
  static constexpr int64_t kPanel = 1024;

  // How many keys, from the first on, `causal` lets a row see.
  int64_t Visible(const Run& run, int64_t row) const {
    if (!causal_) return keys_;
    const int64_t position =
        std::clamp(Indices(run.in(4), position_dtype_)[0], -queries_, keys_);
    return std::clamp<int64_t>(row % queries_ + position + 1, 0, keys_);
  }

  void Attend(const Run& run, int64_t group, int64_t top,
              Buffers& buffers) const {
    const int64_t first = group * rows_ + top;
    Queries block{group, std::min(height_, rows_ - top), 0, nullptr};
    for (int64_t i = 0; i < block.height; ++i) {
      block.seen = std::max(block.seen, Visible(run, top + i));
    }
    block.scores = reinterpret_cast<T*>(
        buffers.scores.Reserve(block.height * block.seen * sizeof(T)));
    const char* q =
        widening_.up.Read(run.in(0), first * key_size_,
                          block.height * key_size_, buffers.queries);
    if (!Score(run, block, q, buffers.panel)) return;

    for (int64_t i = 0; i < block.height; ++i) {
      T* row = block.scores + i * block.seen;
      const int64_t visible = Visible(run, top + i);
      const int64_t weighed = Weigh(run, first + i, row, visible) ? visible : 0;
      std::fill(row + weighed, row + block.seen, 0);
    }

    const int64_t size = block.height * value_size_;
    widening_.down.Write(run.out(), first * value_size_, size,
                         buffers.results.Reserve(size * sizeof(T)),
                         [&](char* y) { Mix(run, block, y, buffers.panel); });
  }

  // Multiplies the queries by the keys. False if the run has ended.
  bool Score(const Run& run, const Queries& block, const char* q,
             Buffer& panel) const {
    const int64_t size = key_size_;
    if (size == 0) std::fill_n(block.scores, block.height * block.seen, 0);
    for (int64_t key = 0; size > 0 && key < block.seen; key += kPanel) {
      if (key > 0 && run.Ended()) return false;
      const int64_t count = std::min(kPanel, block.seen - key);
      const Grid queries{q, size, 1};
      const Grid keys{
          widening_.up.Read(run.in(1), (block.group * keys_ + key) * size,
                            count * size, panel),
          1, size};
      Multiply(loops_, kDTypeOf<T>,
               {block.height, count, size, queries, keys, block.scores + key,
                block.seen, 1},
               false);
    }
    return true;
  }

  // Sets y to the product of the weights and the values.
  void Mix(const Run& run, const Queries& block, char* y, Buffer& panel) const {
    const int64_t size = value_size_;
    if (block.seen == 0) std::memset(y, 0, block.height * size * sizeof(T));
    for (int64_t key = 0; key < block.seen; key += kPanel) {
      if (key > 0 && run.Ended()) return;
      const int64_t count = std::min(kPanel, block.seen - key);
      const Grid weights{block.scores + key, block.seen, 1};
      const Grid values{
          widening_.up.Read(run.in(2), (block.group * keys_ + key) * size,
                            count * size, panel),
          size, 1};
      Multiply(loops_, kDTypeOf<T>,
               {block.height, size, count, weights, values, y, size, 1},
               key > 0);
    }
  }

  // Turns a row's products into the weights of its values. False if the mask
  // leaves it no key.
  bool Weigh(const Run& run, int64_t row, T* scores, int64_t visible) const {
    const NumberLoops& loops = loops_.Of(kDTypeOf<T>);
    const int64_t mask = mask_rows_.At(row)[0];
    double greatest = -HUGE_VAL;
    bool any = false;
    ByStretches(run, 0, visible, [&](int64_t at, int64_t count) {
      CombineWithOne(mul_, scores + at, &scale_, scores + at, count);
      ApplyMask(run, mask + at * mask_stride_, scores + at, count);
      double most = loops.greatest(scores + at, count);
      // That may pass over NaN, which must not be taken for a hidden key.
      if (most == -HUGE_VAL) loops.max.rows(scores + at, 1, count, &most);
      greatest = std::max(greatest, most);
      any |= most != -HUGE_VAL;
    });
    if (!any) return false;
    double sum = 0;
    ByStretches(run, 0, visible, [&](int64_t at, int64_t count) {
      sum += loops.exp_and_sum(scores + at, greatest, scores + at, count);
    });
    const auto share = static_cast<T>(1 / sum);
    CombineWithOne(mul_, scores, &share, scores, visible);
    return true;
  }

  void ApplyMask(const Run& run, int64_t at, T* scores, int64_t count) const {
    if (mask_selects_) {
      const uint8_t* attends = run.in<uint8_t>(3) + at;
      if (mask_stride_ == 0 && *attends) return;
      const T hidden = -HUGE_VAL;
      const Grid inputs[] = {
          {attends, 0, mask_stride_}, {scores, 0, 1}, {&hidden, 0, 0}};
      return loops_.Select(kDTypeOf<T>)(inputs, scores, 1, count);
    }
    Stretch buffer;
    const Grid inputs[] = {
        {scores, 0, 1},
        {widening_.up.Read(run.in(3), at, mask_stride_ ? count : 1, &buffer), 0,
         mask_stride_}};
    add_(inputs, scores, 1, count);
  }

  const Loops& loops_;
  Widening widening_;
  MapLoop add_, mul_;
  int64_t groups_;   // In all of the batch.
  int64_t queries_;  // Of a head.
  int64_t rows_;     // The queries of a group.
  int64_t keys_, key_size_, value_size_;
  int64_t height_;  // The rows of a block.
  T scale_;
  bool causal_;
  bool mask_selects_;
  DType position_dtype_;
  Walk mask_rows_{
      std::vector<Axis>()};  // Where each query's row of the mask starts.
  int64_t mask_stride_ = 0;  // From key to key: 1, or 0 if it is broadcast.
};

}  // namespace

Computation PlanAttention(const Plan& plan) {
  if (plan.shape(1)[2] == 0) return Zeros(plan);
  return WithFloat(ArithmeticOf(plan.dtype(0)), [&]<typename T>(T) {
    return Computation(Attention<T>(plan));
  });
}

}  // namespace mortise::cpu
