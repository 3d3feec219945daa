// Attention, a block of queries at a time. The block's scores stay in the cache
// between the two products, and are never all in memory at once. Keys that
// `causal` hides from the whole block are not read.

#include "attention.h"

#include "blocks.h"
#include "elements.h"
#include "kernels.h"
#include "product.h"

namespace mortise::cpu {
namespace {

// T is the type of the arithmetic.
template <typename T>
class Attention {
 public:
  Attention(const Plan& plan, const AttentionLayouts& layouts)
      : loops_(plan.loops),
        dtype_(plan.dtype(0)),
        widening_(loops_, dtype_),
        at_(layouts),
        heads_(plan.shape(0)[1]),
        sharing_(heads_ / plan.shape(1)[1]),
        queries_(plan.shape(0)[2]),
        keys_(plan.shape(1)[2]),
        key_size_(plan.shape(1)[3]),
        value_size_(plan.shape(2)[3]),
        scale_(plan.Get<double>("scale")),
        causal_(plan.Get<int64_t>("causal") != 0),
        mask_selects_(plan.dtype(3) == kBool),
        position_dtype_(plan.dtype(4)) {
    std::vector<Axis> axes =
        Broadcast({plan.shape(3)}, {plan.shape(0)[0], heads_, queries_, keys_});
    mask_stride_ = axes.back().strides[0];
    axes.pop_back();
    mask_rows_ = Walk(axes);
    StackHeads();
    stacks_ = plan.shape(0)[0] * heads_ / stacked_;
    CutRows();
  }

  absl::Status operator()(const Run& run) const {
    const int64_t count = blocks_.count();
    const int64_t cost = std::min(keys_, kLarge) *
                         std::min(key_size_ + value_size_ + 32, kLarge) *
                         (8 + blocks_.longest()) / 16;
    return run.For(stacks_ * count, cost, [&](int64_t begin, int64_t end) {
      Buffers buffers;
      for (int64_t i = begin; i < end; ++i) {
        Attend(run, i / count, i % count, buffers);
      }
    });
  }

 private:
  struct Buffers {
    Buffer queries, scores, mask, results, product;
  };

  // A block of adjacent rows of a stack.
  struct Queries {
    int64_t image, head;  // The stack's place in the batch, and its first head.
    int64_t top, height;
    int64_t seen;    // The keys that any of them sees.
    T* scores;       // [height, stride]. They become the weights.
    int64_t stride;  // `seen`, padded to whole vectors.
  };

  // So many keys are multiplied between two looks at the context.
  static constexpr int64_t kKeysAtOnce = 1024;

  // The queries of the heads that share keys and values are stacked into one
  // matrix, if their rows lie at equal distances.
  void StackHeads() {
    if (queries_ == 1) {
      at_.q.row = at_.q.head;
      at_.y.row = at_.y.head;
    }
    const auto is_even = [&](const HeadLayout& layout) {
      return layout.head == queries_ * layout.row;
    };
    stacked_ = is_even(at_.q) && is_even(at_.y) ? sharing_ : 1;
  }

  // Each block packs the keys again, which favours tall ones. Short ones skip
  // more of what `causal` hides, and make more tasks.
  void CutRows() {
    constexpr int64_t kScores = 48 << 10;
    const int64_t tallest = causal_ || stacks_ < 8 ? 72 : 256;
    const int64_t rows = stacked_ * queries_;
    blocks_ = {rows, DivideUp(rows, std::clamp<int64_t>(kScores / keys_, 48,
                                                        tallest))};
  }

  // How many keys, from the first on, `causal` lets a row of a stack see.
  int64_t Visible(const Run& run, int64_t row) const {
    if (!causal_) return keys_;
    const int64_t position =
        std::clamp(Indices(run.in(4), position_dtype_)[0], -queries_, keys_);
    return std::clamp<int64_t>(row % queries_ + position + 1, 0, keys_);
  }

  // The offset of a row in bytes.
  int64_t Find(const HeadLayout& layout, int64_t image, int64_t head,
               int64_t row) const {
    return (layout.start + image * layout.batch + head * layout.head +
            row * layout.row) *
           SizeOf(dtype_);
  }

  void Attend(const Run& run, int64_t stack, int64_t index,
              Buffers& buffers) const {
    Queries block{};
    block.image = stack * stacked_ / heads_;
    block.head = stack * stacked_ % heads_;
    block.top = blocks_.Start(index);
    block.height = blocks_.Length(index);
    for (int64_t i = 0; i < block.height; ++i) {
      block.seen = std::max(block.seen, Visible(run, block.top + i));
    }
    block.stride =
        DivideUp(block.seen, loops_.panel_width) * loops_.panel_width;
    block.scores = reinterpret_cast<T*>(
        buffers.scores.Reserve(block.height * block.stride * sizeof(T)));
    if (!Score(run, block, buffers)) return;
    for (int64_t i = 0; block.seen > 0 && i < block.height; ++i) {
      Weigh(run, block, i, buffers.mask);
    }

    char* y = run.out() + Find(at_.y, block.image, block.head, block.top);
    if (!widening_.down.changes())
      return Mix(run, block, y, at_.y.row, buffers);
    char* wide =
        buffers.results.Reserve(block.height * value_size_ * sizeof(T));
    Mix(run, block, wide, value_size_, buffers);
    for (int64_t i = 0; i < block.height; ++i) {
      widening_.down(wide + i * value_size_ * sizeof(T),
                     y + i * at_.y.row * SizeOf(dtype_), value_size_);
    }
  }

  // Multiplies the queries by the keys. False if the run has ended.
  bool Score(const Run& run, const Queries& block, Buffers& buffers) const {
    Grid q{run.in(0) + Find(at_.q, block.image, block.head, block.top),
           at_.q.row, 1};
    if (widening_.up.changes()) {
      char* wide =
          buffers.queries.Reserve(block.height * key_size_ * sizeof(T));
      for (int64_t i = 0; i < block.height; ++i) {
        widening_.up.Read(q.data, i * q.row, key_size_,
                          wide + i * key_size_ * sizeof(T));
      }
      q = {wide, key_size_, 1};
    }
    for (int64_t key = 0; key < block.seen; key += kKeysAtOnce) {
      if (key > 0 && run.Ended()) return false;
      const Grid keys{
          run.in(1) + Find(at_.k, block.image, block.head / sharing_, key), 1,
          at_.k.row};
      MultiplyHere(run, loops_, dtype_,
                   {block.height, std::min(kKeysAtOnce, block.seen - key),
                    key_size_, q, keys, block.scores + key, block.stride, 1},
                   false, buffers.product);
    }
    return true;
  }

  // Turns row i of the products into the weights of its values.
  void Weigh(const Run& run, const Queries& block, int64_t i,
             Buffer& wide_mask) const {
    Scores row{block.scores + i * block.stride, Visible(run, block.top + i),
               block.stride, scale_};
    const int64_t at = mask_rows_.At(
        (block.image * heads_ + block.head) * queries_ + block.top + i)[0];
    if (mask_selects_) {
      const uint8_t* attends = run.in<uint8_t>(3) + at;
      if (mask_stride_ != 0) {
        row.attends = attends;
      } else if (!*attends) {
        row.count = 0;
      }
    } else {
      const char* terms = widening_.up.Read(
          run.in(3), at, mask_stride_ != 0 ? row.count : 1, wide_mask);
      if (mask_stride_ != 0) {
        row.terms = terms;
      } else {
        row.term = *reinterpret_cast<const T*>(terms);
      }
    }
    loops_.Of(kDTypeOf<T>).weigh(row);
  }

  // Sets y to the product of the weights and the values.
  void Mix(const Run& run, const Queries& block, char* y, int64_t y_row,
           Buffers& buffers) const {
    // With no key, one product of no terms makes the zeros.
    for (int64_t key = 0; key == 0 || key < block.seen; key += kKeysAtOnce) {
      if (key > 0 && run.Ended()) return;
      const Grid weights{block.scores + key, block.stride, 1};
      const Grid values{
          run.in(2) + Find(at_.v, block.image, block.head / sharing_, key),
          at_.v.row, 1};
      MultiplyHere(
          run, loops_, dtype_,
          {block.height, value_size_, std::min(kKeysAtOnce, block.seen - key),
           weights, values, y, y_row, 1},
          key > 0, buffers.product);
    }
  }

  const Loops& loops_;
  DType dtype_;
  Widening widening_;
  AttentionLayouts at_;
  int64_t heads_;
  int64_t sharing_;  // The heads that have the same keys and values.
  int64_t queries_;  // Of a head.
  int64_t keys_, key_size_, value_size_;
  double scale_;
  bool causal_;
  bool mask_selects_;
  DType position_dtype_;
  // Where each query's row of the mask starts.
  Walk mask_rows_{std::vector<Axis>()};
  int64_t mask_stride_ = 0;  // From key to key: 1, or 0 if it is broadcast.
  int64_t stacked_ = 1;      // The heads in a stack.
  int64_t stacks_ = 0;       // In all of the batch.
  EvenParts blocks_;         // The rows of a stack.
};

}  // namespace

Computation PlanStridedAttention(const Plan& plan,
                                 const AttentionLayouts& layouts) {
  return WithFloat(ArithmeticOf(plan.dtype(0)), [&]<typename T>(T) {
    return Computation(Attention<T>(plan, layouts));
  });
}

Computation PlanAttention(const Plan& plan) {
  if (plan.shape(1)[2] == 0) return Zeros(plan);
  return PlanStridedAttention(
      plan, {HeadLayout::Dense(plan.shape(0)), HeadLayout::Dense(plan.shape(1)),
             HeadLayout::Dense(plan.shape(2)),
             HeadLayout::Dense(plan.output().shape)});
}

}  // namespace mortise::cpu
