// ONNX's Attention and RotaryEmbedding.

#include "translations/attention.h"

#include <cmath>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

Expr Masked(const Expr& scores, const Expr& mask) {
  return mask.dtype() == kBool ? Where(mask, scores, -kInfinity)
                               : scores + mask.Cast(scores.dtype());
}

Exprs Attention(const Use& u) {
  const bool is_joined = u[0].rank() == 3;
  const auto heads = [&](size_t input, const char* count) {
    return is_joined ? SplitHeads(u[input], u.Count(count))
                     : u[input].OfRank(4);
  };
  Attending a{heads(0, "q_num_heads"), heads(1, "kv_num_heads"),
              heads(2, "kv_num_heads"),
              u[0].Indices({u.has(4) ? u[4].size(2) : 0})};
  if (u.has(4) || u.has(5)) {
    a.k = Concat({u[4], a.k}, 2);
    a.v = Concat({u[5], a.v}, 2);
  }
  const Expr values = a.v;
  a.v = values.Cast(a.q.dtype());
  const int64_t keys = a.k.size(2);
  if (u.has(3)) {
    const Expr mask = u[3].dtype() == kBool ? u[3] : u[3].Cast(a.q.dtype());
    // A short mask hides the other keys, unless opset 23 broadcasts it.
    const bool is_broadcast =
        mask.rank() == 0 || (u.opset() == 23 && mask.size(-1) == 1);
    const int64_t missing = is_broadcast ? 0 : keys - mask.size(-1);
    u.Require(missing >= 0, "the mask is longer than the keys");
    const double hidden = mask.dtype() == kBool ? 0 : -kInfinity;
    a.Mask(missing > 0 ? mask.Margins(-1, 0, missing, hidden) : mask);
  }
  if (u.has(6)) {
    a.Mask(a.k.Iota(keys) < u[6].Along(0, a.k));
    if (!u.has(4)) a.position = u[6] - static_cast<double>(a.q.size(2));
  }
  a.causal = u.Flag("is_causal");
  a.Limit(u.Integer("left_window_size", -1),
          u.Integer("right_window_size", -1));
  if (const auto* scale = u.node().Find<double>("scale")) a.scale = *scale;
  a.softcap = u.Real("softcap");

  const Exprs steps = u.wants(3) ? a.Steps() : Exprs{a.Result()};
  const Expr& y = steps.back();
  return {is_joined ? JoinHeads(y) : y, a.k, values,
          u.wants(3)
              ? steps[u.Integer("qk_matmul_output_mode")].Cast(a.q.dtype())
              : Expr()};
}

Expr RotaryEmbedding(const Use& u) {
  const bool is_joined = u[0].rank() == 3;
  const Expr x = is_joined ? SplitHeads(u[0], u.Count("num_heads")) : u[0];
  const int64_t stated = u.Integer("rotary_embedding_dim");
  const auto angles = [&](size_t input) {
    const Expr all = u.has(3) ? u[input].Gather(0, u[3]) : u[input];
    return all.Slice(-1, 0, (stated > 0 ? stated : x.size(3)) / 2);
  };
  const Expr y = Rotated(x, angles(1), angles(2), u.Flag("interleaved"));
  return is_joined ? JoinHeads(y) : y;
}

}  // namespace

Expr SplitHeads(const Expr& x, int64_t heads) {
  return x.OfRank(3).Regroup(2, 3, {heads, x.size(2) / heads}).MoveAxis(2, 1);
}

Expr JoinHeads(const Expr& x) {
  return x.MoveAxis(1, 2).Regroup(2, 4, {x.size(1) * x.size(3)});
}

Expr Rotated(const Expr& x, const Expr& cos, const Expr& sin,
             bool interleaved) {
  const int64_t pairs = cos.size(-1), axis = interleaved ? 4 : 3;
  const Expr both =
      x.OfRank(4)
          .Slice(3, 0, 2 * pairs)
          .Widened()
          .Regroup(3, 4, interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  const Expr a = both.At(axis, 0), b = both.At(axis, 1);
  const Expr c = cos.OfRank(3).Unsqueeze(1).Widened();
  const Expr s = sin.OfRank(3).Unsqueeze(1).Widened();
  const Exprs parts = {a * c - b * s, a * s + b * c};
  const Expr y = (interleaved ? Stack(parts, 4).Regroup(3, 5, {2 * pairs})
                              : Concat(parts, 3))
                     .Cast(x.dtype());
  const int64_t rest = x.size(3) - 2 * pairs;
  return rest == 0 ? y : Concat({y, x.Slice(3, 2 * pairs, rest)}, 3);
}

void Attending::Mask(const Expr& more) {
  if (!mask) {
    mask = more;
  } else if (mask.dtype() != kBool) {
    mask = Masked(mask, more);
  } else {
    mask = more.dtype() == kBool ? mask & more : Masked(more, mask);
  }
}

void Attending::Limit(int64_t left, int64_t right) {
  if (left < 0 && right < 0) return;
  const Expr behind =
      position.Along(0, q) + q.Iota(q.size(2)).Unsqueeze(1) - q.Iota(k.size(2));
  if (left >= 0) Mask(behind <= q.Indices({left}));
  if (right >= 0) Mask(q.Indices({-right}) <= behind);
}

Expr Attending::Result() {
  if (softcap > 0) return Steps().back();
  // Mortise's op has one position for the whole batch.
  if (causal && position.count() != 1) {
    Limit(-1, 0);
    causal = false;
  }
  const Value seen = mask ? mask : Call::Scalar(1, kBool);
  return q.With(
      "Attention",
      {k, v, seen, causal ? position.Reshape({}) : position.Scalar(0)},
      {{"scale", scale.value_or(1 / std::sqrt(std::max<double>(q.size(3), 1)))},
       {"causal", int64_t{causal}}});
}

Exprs Attending::Steps() {
  if (std::exchange(causal, false)) Limit(-1, 0);
  // The heads of a group share their keys, so their queries make one matrix.
  const auto times = [&](const Expr& a, const Expr& b, bool transposed) {
    const int64_t groups = std::max<int64_t>(b.size(1), 1);
    return a.Regroup(1, 3, {groups, a.Span(1, 3) / groups})
        .MatMul(b.Widened(), false, transposed)
        .Regroup(1, 3, {a.size(1), a.size(2)});
  };
  const Expr raw =
      times(q.Widened(), k, true) *
      scale.value_or(1 / std::sqrt(std::max<double>(q.size(3), 1)));
  const Expr capped =
      softcap > 0 ? (raw / softcap).Apply("Tanh") * softcap : raw;
  const Expr masked = mask ? Masked(capped, mask) : capped;
  const Expr sees_nothing = masked.Reduce("Max", {3}, true).Equals(-kInfinity);
  const Expr weights = Where(sees_nothing, 0, masked.Apply("Softmax"));
  return {raw, capped, masked, weights,
          times(weights, v, false).Cast(q.dtype())};
}

void AddAttention(Table& table) {
  // The softmax is in float32 at the least, whatever softmax_precision says.
  table.Add("Attention", 23, 25, Attention)
      .Takes("is_causal kv_num_heads q_num_heads scale softcap")
      .Takes("left_window_size right_window_size")
      .Takes("qk_matmul_output_mode=0|1|2|3 softmax_precision=1|10|16");
  table.Add("RotaryEmbedding", 23, 23, RotaryEmbedding)
      .Takes("interleaved num_heads rotary_embedding_dim");
}

}  // namespace mortise::onnx
