// The attention ops of com.microsoft, which ONNX Runtime's optimiser and its
// builder of generative models put into transformers.

#include "translations/attention.h"
#include "translations/indexing.h"
#include "translations/table.h"

namespace mortise::onnx {
namespace {

// A scale of 0 stands for the usual one.
std::optional<double> StatedScale(const Use& u) {
  if (u.Real("scale") == 0) return std::nullopt;
  return u.Real("scale");
}

// Gives the positions of `tokens` tokens from each of `starts` on.
Expr PositionsFrom(const Expr& starts, int64_t tokens) {
  return starts.Flat().Unsqueeze(1) + starts.Iota(tokens);
}

// Finishes Attention and MultiHeadAttention. `padding` has each sequence's
// length, and perhaps then each one's start; or is not 0 for each key that is
// seen. Either it or `bias` may have no value.
Expr AttendWithPadding(const Use& u, Attending a, const Expr& padding,
                       const Expr& bias) {
  if (padding) {
    const int64_t batch = a.q.size(0);
    Expr seen;
    if (padding.rank() == 1) {
      u.Require(padding.count() == batch || padding.count() == 2 * batch,
                "a mask of rank 1 needs one or two numbers for each sequence");
      const Expr keys = a.k.Iota(a.k.size(2)), ends = padding.Cast(kInt64);
      seen = keys < ends.Slice(0, 0, batch).Along(0, a.k);
      if (padding.count() > batch) {
        seen = seen & (ends.Slice(0, batch, batch).Along(0, a.k) <= keys);
      }
    } else {
      seen = (padding > 0).Regroup(1, 1, Shape(padding.rank() == 2 ? 2 : 1, 1));
    }
    a.Mask(Where(seen, 0, a.q.Scalar(u.Real("mask_filter_value", -10000))));
  }
  if (bias) a.Mask(bias);
  a.causal = u.Flag("unidirectional") && a.q.size(2) > 1;
  a.scale = StatedScale(u);
  return JoinHeads(a.Result());
}

// Whether the mask has none of the forms that AttendWithPadding knows.
bool HasOtherMask(const Node& node, size_t input) {
  const int64_t rank = StatedRank(node, input);
  return node.has_input(input) && (rank < 1 || rank > 3);
}

Exprs ProjectedAttention(const Use& u) {
  const Expr all = u[0].MatMul(u[1]).Biased(u.Optional(2));
  const Integers sizes =
      u.List("qkv_hidden_sizes", Integers(3, all.size(-1) / 3));
  u.Require(sizes.size() == 3, "qkv_hidden_sizes needs three numbers");
  Exprs parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    parts.push_back(
        SplitHeads(all.Slice(2, begin, size), u.Count("num_heads")));
    begin += size;
  }
  Attending a{parts[0], parts[1], parts[2],
              all.Indices({u.has(4) ? u[4].size(3) : 0})};
  if (u.has(4)) {
    a.k = Concat({u[4].At(0, 0), a.k}, 2);
    a.v = Concat({u[4].At(0, 1), a.v}, 2);
  }
  return {AttendWithPadding(u, a, u.Optional(3), u.Optional(5)),
          u.wants(1) ? Stack({a.k, a.v}, 0) : Expr()};
}

Exprs MultiHeadAttention(const Use& u) {
  // Keys and values whose heads are split already have had their bias added.
  const auto heads = [&](size_t input) {
    const Expr x = u[input];
    if (input > 0 && x.rank() == 4) return x;
    const int64_t begin = static_cast<int64_t>(input) * u[0].size(2);
    return SplitHeads(u.has(3) ? x.Biased(u[3].Slice(0, begin, x.size(2))) : x,
                      u.Count("num_heads"));
  };
  Attending a{heads(0), heads(1), heads(2),
              u[0].Indices({u.has(6) ? u[6].size(2) : 0})};
  if (u.has(6) || u.has(7)) {
    a.k = Concat({u[6], a.k}, 2);
    a.v = Concat({u[7], a.v}, 2);
  }
  return {AttendWithPadding(u, a, u.Optional(4), u.Optional(5)), a.k, a.v};
}

// The cache keeps its length if it has room, and otherwise grows.
Exprs GroupQueryAttention(const Use& u) {
  const int64_t heads = u.Count("num_heads"), groups = u.Count("kv_num_heads");
  Attending a{};
  if (u.has(1)) {
    a.q = SplitHeads(u[0], heads);
    a.k = SplitHeads(u[1], groups);
    a.v = SplitHeads(u[2], groups);
  } else {
    const Expr all = SplitHeads(u[0], heads + 2 * groups);
    a.q = all.Slice(1, 0, heads);
    a.k = all.Slice(1, heads, groups);
    a.v = all.Slice(1, heads + groups, groups);
  }
  const int64_t batch = a.q.size(0), tokens = a.q.size(2);
  const int64_t total = u.call().IntegerOf(u[6]);
  u.Require(total >= tokens,
            "total_sequence_length is less than the new tokens");
  // A first prompt starts at 0, and may be padded at its end.
  const bool is_prompt = total == tokens;
  const Expr lengths = u[5].Reshape({batch}).Cast(kInt64) + 1;
  a.position =
      is_prompt ? a.q.Indices({0}) : lengths - static_cast<double>(tokens);

  if (u.Flag("do_rotary")) {
    const Expr places = !u.has(9) ? PositionsFrom(a.position, tokens)
                        : is_prompt
                            ? PositionsFrom(u[9].Flat().At(0, 0), tokens)
                            : u[9];
    const Expr cos = u[7].Gather(0, places), sin = u[8].Gather(0, places);
    a.q = Rotated(a.q, cos, sin, u.Flag("rotary_interleaved"));
    a.k = Rotated(a.k, cos, sin, u.Flag("rotary_interleaved"));
  }
  const auto present = [&](const Expr& rows, size_t input) {
    const int64_t past = u.has(input) ? u[input].size(2) : 0;
    if (is_prompt)
      return rows.Margins(2, 0, std::max<int64_t>(past - total, 0));
    return WriteRows(u[input].Margins(2, 0, std::max<int64_t>(total - past, 0)),
                     rows, 2, a.position);
  };
  const Expr keys = present(a.k, 3), values = present(a.v, 4);
  if (!is_prompt) {
    // The rest of a cache may hold anything, and a mask does not hide a NaN.
    const Expr used = keys.Iota(total).Unsqueeze(1) < lengths.Along(0, keys);
    a.k = keys.Slice(2, 0, total);
    a.v = values.Slice(2, 0, total);
    if (batch > 1) {
      a.k = Where(used, a.k, 0);
      a.v = Where(used, a.v, 0);
    }
  } else if (batch > 1) {
    a.Mask(a.k.Iota(tokens) < lengths.Along(0, a.k));
  }
  if (u.has(10)) a.Mask(u[10].Slice(3, 0, total));
  const int64_t window = u.Integer("local_window_size", -1);
  if (window > 0 && window < total) a.Limit(window - 1, -1);
  a.causal = true;
  a.scale = StatedScale(u);
  a.softcap = u.Real("softcap");
  return {JoinHeads(a.Result()), keys, values};
}

Expr MicrosoftRotaryEmbedding(const Use& u) {
  const bool is_joined = u[0].rank() == 3;
  const int64_t stated = u.Integer("rotary_embedding_dim");
  const int64_t pairs = stated > 0 ? stated / 2 : u[2].size(1);
  u.Require(pairs > 0, "there is nothing to rotate");
  // Without rotary_embedding_dim, the caches tell the width of a head.
  const Expr x =
      !is_joined
          ? u[0].OfRank(4)
          : SplitHeads(u[0], stated > 0 ? u.Count("num_heads")
                                        : std::max<int64_t>(
                                              u[0].size(2) / 2 / pairs, 1));
  const Expr places = u[1].rank() == 2 ? u[1] : PositionsFrom(u[1], x.size(2));
  const Expr y =
      Rotated(x, u[2].Gather(0, places).Slice(2, 0, pairs),
              u[3].Gather(0, places).Slice(2, 0, pairs), u.Flag("interleaved"));
  return is_joined ? JoinHeads(y) : y;
}

bool HasScale(const Node& node) { return node.Get<double>("scale", 1) != 1; }

}  // namespace

void AddMicrosoftAttention(Table& table) {
  table.AddMicrosoft("Attention", ProjectedAttention)
      .Takes(
          "mask_filter_value num_heads qkv_hidden_sizes scale unidirectional")
      .Takes("do_rotary=0 past_present_share_buffer=0")
      .Operands(6, 2)
      .Unless("its mask is not known to have a rank of 1 to 3",
              [](const Node& node) { return HasOtherMask(node, 3); });
  table.AddMicrosoft("MultiHeadAttention", MultiHeadAttention)
      .Takes("mask_filter_value num_heads scale unidirectional")
      .Operands(8, 3)
      .Unless("its keys and values are packed",
              [](const Node& node) { return !node.has_input(2); })
      .Unless("its mask is not known to have a rank of 1 to 3",
              [](const Node& node) { return HasOtherMask(node, 4); });
  // The epsilons concern only inputs that are declined.
  table.AddMicrosoft("GroupQueryAttention", GroupQueryAttention)
      .Takes("do_rotary kv_num_heads local_window_size num_heads")
      .Takes("rotary_interleaved scale softcap")
      .Takes("k_norm_epsilon q_norm_epsilon qk_norm_epsilon")
      .Takes("causal=1 qk_output=0 sliding_window_cache=0 smooth_softmax=-1|0")
      .Takes("k_quant_type=NONE v_quant_type=NONE kv_cache_bit_width=0")
      .Operands(11, 3);
  table.AddMicrosoft("RotaryEmbedding", MicrosoftRotaryEmbedding)
      .Takes("interleaved num_heads rotary_embedding_dim scale")
      .Takes("is_packed_batching=0")
      .Operands(4, 1)
      .Unless("it has a scale", HasScale);
}

}  // namespace mortise::onnx
