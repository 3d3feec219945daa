// Scaled dot-product attention, with grouped heads and a cache position.

#include <cmath>

#include "groups.h"

namespace mortise::ops {
namespace {

enum AttentionInput { kQuery, kKey, kValue, kMask, kPosition };

void AttentionRule(Inference& in) {
  const DType dtype = in.T({kQuery, kKey, kValue});
  for (const size_t input : {kQuery, kKey, kValue}) in.RequireRank(input, 4);
  const Shape &q = in.shape(kQuery), &v = in.shape(kValue);
  const Shape keys = in.Merge(Part(in.shape(kKey), 0, 3), Part(v, 0, 3),
                              "the first three dimensions of k and v");
  const int64_t batch = in.Merge(q[0], keys[0], "the batch sizes");
  const int64_t width =
      in.Merge(q[3], in.shape(kKey)[3], "the last dimensions of q and k");
  in.Require(keys[1] != 0 && (q[1] == kUnknown || q[1] % keys[1] == 0),
             "the number of heads in k must divide the number in q");
  in.Require(in.dtype(kMask) == kBool || in.dtype(kMask) == dtype,
             "the mask must be bool, or have the dtype of q");
  in.RequireBroadcast(kMask, {batch, q[1], q[2], keys[2]});
  in.RequireIndices(kPosition);
  in.RequireRank(kPosition, 0);
  const double standard = width > 0 ? 1 / std::sqrt(width) : 1.0;
  in.Require(std::isfinite(in.GetOr("scale", standard)),
             "scale must be finite");
  in.Output(dtype, {batch, q[1], q[2], v[3]});
}

// Reshapes [batch, heads, queries, size] so that the queries of all the heads
// that share a key are the rows of one matrix. No key is then copied.
Term ByGroup(const Formula& f, const Term& term) {
  const Shape shape = term.shape();
  const int64_t groups = f.shape(kKey)[1];
  return term.Reshape(
      {shape[0], groups, shape[1] / groups * shape[2], shape[3]});
}

Term ByHead(const Formula& f, const Term& term) {
  return term.Reshape(Joined({Part(f.shape(kQuery), 0, 3), {term.size(3)}}));
}

// The weight of each key for each query, as [batch, heads, queries, keys].
Term AttentionWeights(const Formula& f) {
  const Term queries = ByGroup(f, f.In(kQuery) * f.Get<double>("scale"));
  Term scores = ByHead(f, queries.MatMul(f.x[kKey], false, true));
  const Term mask = f.In(kMask);
  scores =
      mask.dtype() == kBool ? mask.Select(scores, -HUGE_VAL) : scores + mask;
  if (f.Get<int64_t>("causal")) {
    const int64_t rows = scores.size(2);
    const Term ahead = f.Iota(scores.size(3)) - f.Iota(rows).Reshape({rows, 1});
    scores =
        f.In(kPosition).Cast(kInt64).Below(ahead).Select(-HUGE_VAL, scores);
  }
  // A row that sees nothing must give no NaN, in its gradient either.
  const Term blind = scores.Reduce("Max", {3}).Equals(-HUGE_VAL);
  return blind.Select(0, blind.Select(0, scores).Apply("Softmax"));
}

Tensor AttentionGradient(Backward& b) {
  const Term weights = ByGroup(b, AttentionWeights(b));
  const Term dy = ByGroup(b, b.Dy());
  if (b.input == kValue) return weights.MatMul(dy, true, false);
  const Term of_weights = dy.MatMul(b.x[kValue], false, true);
  const Term of_scores =
      weights * (of_weights - (of_weights * weights).Reduce("Sum", {3}));
  if (b.input == kMask) return b.Unbroadcast(ByHead(b, of_scores));
  const Term product =
      b.input == kQuery
          ? ByHead(b, of_scores.MatMul(b.x[kKey]))
          : of_scores.MatMul(ByGroup(b, b.In(kQuery)), true, false);
  return product * b.Get<double>("scale");
}

struct AttentionShape {
  int64_t batch, heads, groups, queries, keys, width;
  int64_t value_width = width;
};

SampleInput NoMask() { return Listed({}, {1}, kBool); }

Sample Attending(const AttentionShape& s, SampleInput mask = NoMask(),
                 std::optional<double> position = {}) {
  return With(
      {Any({s.batch, s.heads, s.queries, s.width}),
       Any({s.batch, s.groups, s.keys, s.width}),
       Any({s.batch, s.groups, s.keys, s.value_width}), std::move(mask),
       Listed({}, {position.value_or(0)}, s.keys % 2 ? kInt32 : kInt64)},
      {{"causal", int64_t{position.has_value()}}});
}

Samples AttentionSamples() {
  Sample scaled = Attending({1, 2, 2, 3, 4, 2});
  scaled.attributes.push_back({"scale", -0.3});
  // Exp alone would overflow on these scores.
  Sample steep = Rough(Attending({1, 1, 1, 2, 3, 2}));
  steep.inputs[kQuery] = Listed({1, 1, 2, 2}, {32, 32, -32, -32});
  steep.inputs[kKey] = Listed({1, 1, 3, 2}, {16, 16, 8, 8, 4, 4});
  return {
      Attending({1, 1, 1, 2, 3, 4}),
      Attending({2, 4, 2, 2, 3, 2, 3}, Any({2, 1, 2, 3}, kBool)),
      Attending({1, 2, 1, 3, 3, 2}, Any({2, 3, 3})),
      Attending({1, 2, 2, 3, 3, 2}, NoMask(), 0),
      Attending({2, 2, 1, 2, 5, 2}, Any({2, 1, 1, 5}), 2),
      Attending({1, 1, 1, 3, 4, 2}, Any({3, 1}, kBool), -1),
      Attending({1, 1, 1, 2, 4, 2}, NoMask(), HUGE_VAL),
      Rough(Attending({1, 1, 1, 2, 2, 3},
                      Listed({2, 2}, {0.5, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL}))),
      scaled,
      steep,
      Attending({0, 2, 1, 2, 3, 2}),
      Attending({1, 2, 1, 0, 3, 2}),
      Attending({1, 2, 1, 2, 0, 2}),
      Attending({1, 1, 1, 2, 3, 0, 2}),
      Attending({2, 3, 3, 19, 37, 17}, Any({19, 37}, kBool), 18),
      Attending({1, 1, 1, 1, kLong, 1})};
}

Sample SizedAttention(const Sizes& n) {
  // Heads share their keys in every third variant.
  const int64_t sharing = n.Choose(3) == 2 ? 2 : 1;
  const AttentionShape shape{n[0], n[1] * sharing, n[1], n[2], n[3], n[4]};
  switch (n.Choose(4)) {
    case 0:
      return Attending(shape);
    case 1:
      return Attending(shape, NoMask(), std::max<int64_t>(n[3] - n[2], 0));
    case 2:
      return Attending(shape, Any({n[0], 1, n[2], n[3]}, kBool));
    default:
      return Attending(shape, Any({n[0], 1, 1, n[3]}));
  }
}

}  // namespace

Definitions Attention() {
  return {{
      .name = "Attention",
      .operands = "q, k, v, mask, position",
      .input_count = 5,
      .dtypes = Floats(),
      .attributes = {FromInputs({"scale", 0.0}), Boolean("causal")},
      .meaning =
          "Softmax(`scale` * q kᵀ + mask) v. q is [batch, heads, queries, "
          "width], k is [batch, groups, keys, width], and v is like k with a "
          "width of its own. Head h uses group h / (heads / groups). `scale` "
          "is 1 / √width by default. The mask is broadcast to [batch, heads, "
          "queries, keys]; it is of T, or else bool and true for a key that is "
          "seen, so a true scalar hides nothing. With `causal`, query i also "
          "sees no key past i + `position`, an int32 or int64 scalar. A query "
          "that sees nothing gives zeros. The result of a NaN or an infinity "
          "is left open, but for minus infinity in the mask.",
      .accuracy = Accuracy::kSummed,
      .shape_rule = AttentionRule,
      .expand = By([](const Expanding& f) {
        return ByHead(f, ByGroup(f, AttentionWeights(f)).MatMul(f.x[kValue]));
      }),
      .gradient = AttentionGradient,
      .samples = AttentionSamples,
      // GPT-2 reads a prompt, Llama makes a token with a cache that is not full
      // yet, and Whisper's decoder listens to its encoder.
      .model_samples = []() -> Samples {
        return {Attending({1, 12, 12, 96, 96, 64}, NoMask(), 0),
                Attending({1, 32, 8, 1, 512, 128}, NoMask(), 300),
                Attending({1, 6, 6, 4, 1500, 64})};
      },
      .sized = SizedAttention,
      .size_count = 5,
  }};
}

}  // namespace mortise::ops
