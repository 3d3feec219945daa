// Attention, and products that transpose their own inputs.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/patterns.h"

namespace mortise::host {
namespace {

// Adding a score to a float32 below this leaves that number as it is. So
// choosing it for a hidden score is the same as adding it.
constexpr double kAbsorbing = -1e38;
constexpr size_t kMostMasks = 3;

// The permutation that swaps the last two of `rank` axes.
Integers SwapOfLastTwo(size_t rank) {
  Integers perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return perm;
}

// The number of matrices in a shape of at least two dimensions.
int64_t MatrixCount(const Shape& shape) {
  return ElementCount({shape.begin(), shape.end() - 2});
}

// Something that is done to the scores before the softmax.
struct Mask {
  size_t value;
  // If `value` is a bool: what a score becomes where the bool is `hides`.
  std::optional<double> hidden{};
  bool hides = false;
};

// Follows the second product's left input back to the first product.
class AttentionReader {
 public:
  explicit AttentionReader(const Reader& graph) : graph_(graph) {}

  std::optional<Match> Read(const Reader::Node& root) {
    if (root.op.name != "MatMul" || *root.op.Find<int64_t>("transpose_a")) {
      return std::nullopt;
    }
    const Reader::Node* softmax =
        graph_.MadeBy("Softmax", Unguarded(Regrouped(root.inputs[0])));
    if (!softmax) return std::nullopt;
    size_t scores = Regrouped(softmax->inputs[0]);
    frame_ = ShapeOf(scores);
    while (masks_.size() < kMostMasks && PeelMask(scores)) {
    }
    const Reader::Node* first = ProductBehind(scores, scale_);
    if (!first || frame_.size() > 4 || ElementCount(frame_) == 0) return {};
    Ids inputs = {first->inputs[0], first->inputs[1], root.inputs[1]};
    for (const size_t input : inputs) {
      if (MatrixCount(ShapeOf(input)) != MatrixCount(frame_)) return {};
    }
    // Neither product may broadcast its matrices.
    if (MatrixCount(ShapeOf(root.outputs[0])) != MatrixCount(frame_)) return {};
    for (size_t& input : std::span(inputs).first(2)) {
      if (graph_.uses[input] != 1) continue;
      const size_t plain = graph_.Unscaled(input, scale_);
      if (plain != kNoId) input = plain;
    }
    for (const Mask& mask : masks_) inputs.push_back(mask.value);
    frame_.insert(frame_.begin(), 4 - frame_.size(), 1);
    return Match{
        {"Attention", {{"scale", scale_}}},
        std::move(inputs),
        [*this, is_k_transposed = !*first->op.Find<int64_t>("transpose_b"),
         is_v_transposed = !!*root.op.Find<int64_t>("transpose_b")](
            const Formula& f) -> std::vector<Term> {
          return {AsHeads(f.In(0), false), AsHeads(f.In(1), is_k_transposed),
                  AsHeads(f.In(2), is_v_transposed), JoinMasks(f), f.Index(0)};
        }};
  }

 private:
  const Shape& ShapeOf(size_t value) const {
    return graph_.flow.type(value).shape;
  }

  // Looks through a Reshape that leaves each matrix as it is.
  size_t Regrouped(size_t value) const {
    const Reader::Node* node = graph_.MadeBy("Reshape", value);
    if (!node) return value;
    const Shape &to = ShapeOf(value), &from = ShapeOf(node->inputs[0]);
    return std::min(to.size(), from.size()) >= 2 &&
                   std::equal(to.end() - 2, to.end(), from.end() - 2)
               ? node->inputs[0]
               : value;
  }

  // Looks through Select(p != p, 0, p), by which PyTorch's exporters make a
  // query that sees nothing give zeros, as Attention does.
  size_t Unguarded(size_t value) {
    const Reader::Node* select = graph_.MadeBy("Select", value);
    if (!select || graph_.Number(select->inputs[1]) != 0) return value;
    const size_t weights = select->inputs[2];
    const Reader::Node* test = graph_.MadeBy("NotEqual", select->inputs[0]);
    is_guarded_ = test && test->inputs == Ids{weights, weights} &&
                  ShapeOf(weights) == ShapeOf(value);
    return is_guarded_ ? weights : value;
  }

  // The product of which `value` is a multiple, if there is one.
  const Reader::Node* ProductBehind(size_t value, double& factor) const {
    value = Regrouped(value);
    const size_t plain = graph_.Unscaled(value, factor);
    const Reader::Node* product =
        graph_.MadeBy("MatMul", plain == kNoId ? value : Regrouped(plain));
    return product && !*product->op.Find<int64_t>("transpose_a") ? product
                                                                 : nullptr;
  }

  // Whether a value may be the scores, with or without masks.
  bool MayBeScores(size_t value) const {
    double unused = 1;
    return ShapeOf(value) == frame_ && graph_.uses[value] == 1 &&
           (ProductBehind(value, unused) || graph_.MadeBy("Add", value) ||
            graph_.MadeBy("Select", value));
  }

  bool PeelMask(size_t& scores) {
    if (const Reader::Node* add = graph_.MadeBy("Add", scores)) {
      double unused = 1;
      const size_t side = !MayBeScores(add->inputs[0]) ||
                          (MayBeScores(add->inputs[1]) &&
                           ProductBehind(add->inputs[1], unused));
      if (!MayBeScores(add->inputs[side])) return false;
      masks_.push_back({add->inputs[1 - side]});
      scores = add->inputs[side];
      return true;
    }
    const Reader::Node* select = graph_.MadeBy("Select", scores);
    for (size_t side = 1; select && side < 3; ++side) {
      const std::optional<double> hidden = graph_.Number(select->inputs[side]);
      if (hidden && *hidden <= kAbsorbing &&
          MayBeScores(select->inputs[3 - side])) {
        masks_.push_back({select->inputs[0], hidden, side == 1});
        scores = select->inputs[3 - side];
        return true;
      }
    }
    return false;
  }

  Term AsHeads(Term term, bool is_transposed) const {
    if (is_transposed) term = term.Transpose(SwapOfLastTwo(term.rank()));
    return term.Reshape({frame_[0], frame_[1], term.size(-2), term.size(-1)});
  }

  // Makes one mask to add, by doing to zero what was done to the scores.
  Term JoinMasks(const Formula& f) const {
    if (masks_.empty()) return f.Fill({kBool, {}}, 1);
    std::optional<Term> joined;
    for (size_t i = masks_.size(); i-- > 0;) {
      const Mask& mask = masks_[i];
      const Term given = f.In(3 + i);
      if (!mask.hidden) {
        joined = joined ? *joined + given : given;
        continue;
      }
      const Term seen = joined ? *joined : f.In(0).Scalar(0);
      joined = mask.hides ? given.Select(*mask.hidden, seen)
                          : given.Select(seen, *mask.hidden);
    }
    if (is_guarded_) return *joined;
    // Softmax makes NaN of a row that is all minus infinity, where Attention
    // gives zeros. So such a row of the mask is made NaN.
    const Term rows = joined->rank() ? *joined : joined->Reshape({1});
    return rows + rows.Reduce("Max", {-1}) * 0;
  }

  const Reader& graph_;
  Shape frame_;              // Of the scores, to which the masks are broadcast.
  std::vector<Mask> masks_;  // The one that is applied last comes first.
  double scale_ = 1;
  bool is_guarded_ = false;
};

}  // namespace

std::optional<Match> MatchAttention(const Reader& graph,
                                    const Reader::Node& root) {
  return AttentionReader(graph).Read(root);
}

std::optional<Match> MatchTransposedProduct(const Reader& graph,
                                            const Reader::Node& root) {
  if (root.op.name != "MatMul") return std::nullopt;
  Match match{root.op, root.inputs};
  for (size_t side = 0; side < 2; ++side) {
    const Reader::Node* transpose =
        graph.MadeBy("Transpose", root.inputs[side]);
    if (!transpose) continue;
    const Integers& perm = *transpose->op.Find<Integers>("perm");
    if (perm != SwapOfLastTwo(perm.size())) continue;
    match.inputs[side] = transpose->inputs[0];
    // The attributes are transpose_a and transpose_b, in that order.
    std::get<int64_t>(match.op.attributes[side].value) ^= 1;
  }
  if (match.inputs == root.inputs) return std::nullopt;
  return match;
}

}  // namespace mortise::host
