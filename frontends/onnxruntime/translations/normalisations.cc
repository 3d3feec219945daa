// Normalisations.

#include "translations/table.h"

namespace mortise::onnx {
namespace {

Attribute Epsilon(const Use& u, double otherwise = 1e-5) {
  return {"epsilon", u.Real("epsilon", otherwise)};
}

// The input of a normalisation, with the axes from the node's on made into one,
// since that is what Mortise's ops work along.
class Rows {
 public:
  Rows(const Use& u, const Expr& x)
      : whole_(x),
        axis_(x.Axis(u.Integer("axis", -1))),
        rows_(x.Regroup(axis_, x.rank(), {x.Span(axis_)})) {}

  const Expr& get() const { return rows_; }
  Expr Restored(const Expr& y) const { return y.Reshape(whole_.shape()); }
  // For a statistic, which has one element for each row.
  Expr RestoredStatistic(const Expr& y) const {
    return y.Regroup(axis_, axis_ + 1, Shape(whole_.rank() - axis_, 1));
  }

  // Whether a scale or a bias is the same for each row, or is left out.
  bool Shares(const Expr& x) const { return !x || x.Span(0, Leading(x)) == 1; }
  // Gives one that is shared as a vector. If it is left out, that is `neutral`.
  Expr Vector(const Expr& x, double neutral) const {
    if (!x) return rows_.Filled({rows_.size(-1)}, neutral);
    return x.Regroup(0, Leading(x), {})
        .BroadcastTo(Part(whole_.shape(), axis_))
        .Flat()
        .Cast(rows_.dtype());
  }

 private:
  int64_t Leading(const Expr& x) const {
    return std::max<int64_t>(x.rank() - (whole_.rank() - axis_), 0);
  }

  const Expr whole_;
  const int64_t axis_;
  const Expr rows_;
};

Exprs LayerNormalization(const Use& u) {
  // The statistics are float32, whatever the input is.
  const bool has_statistics = u.wants(1) || u.wants(2);
  const Expr scale = u[1], bias = u.Optional(2);
  const bool is_mixed = scale.dtype() != u[0].dtype();
  const Rows rows(u, has_statistics || is_mixed ? u[0].Widened() : u[0]);
  const bool fuses = rows.Shares(scale) && rows.Shares(bias);
  Exprs y = rows.get().WithAll(3, "LayerNorm",
                               {rows.Vector(fuses ? scale : Expr(), 1),
                                rows.Vector(fuses ? bias : Expr(), 0)},
                               {Epsilon(u)});
  y[0] = rows.Restored(y[0]).Cast(u.output_dtype());
  if (!fuses) y[0] = bias ? y[0] * scale + bias : y[0] * scale;
  for (size_t i = 1; i < 3; ++i) {
    if (u.wants(i)) y[i] = rows.RestoredStatistic(y[i]).Cast(u.output_dtype(i));
  }
  return y;
}

Expr RmsNormalization(const Use& u) {
  const Expr scale = u[1];
  const Rows rows(u, scale.dtype() == u[0].dtype() ? u[0] : u[0].Widened());
  const bool fuses = rows.Shares(scale);
  const Expr y =
      rows.Restored(rows.get().With("RmsNorm",
                                    {rows.Vector(fuses ? scale : Expr(), 1)},
                                    {Epsilon(u)}))
          .Cast(u.output_dtype());
  return fuses ? y : y * scale;
}

Expr SkipSum(const Use& u, size_t bias) {
  return u[0].Biased(u.Optional(bias)) + u[1];
}

Expr PlainLayerNorm(const Use& u, const Expr& x, const Expr& scale,
                    const Expr& bias) {
  return x.WithAll(3, "LayerNorm",
                   {scale, bias ? bias : scale.Filled(scale.shape(), 0)},
                   {Epsilon(u, 1e-12)})[0];
}

Exprs SkipLayerNormalization(const Use& u) {
  const Expr sum = SkipSum(u, 4);
  return {PlainLayerNorm(u, sum, u[2], u.Optional(3)), {}, {}, sum};
}

Exprs SkipSimplifiedLayerNormalization(const Use& u) {
  const Expr sum = SkipSum(u, 3);
  return {sum.With("RmsNorm", {u[2]}, {Epsilon(u, 1e-12)}), {}, {}, sum};
}

bool GivesStatistics(const Node& node) {
  return node.has_output(1) || node.has_output(2);
}

Exprs EmbedLayerNormalization(const Use& u) {
  const Expr ids = u[0].OfRank(2);
  Expr sum = u[2].Gather(0, ids) +
             (u.has(8) ? u[3].Gather(0, u[8]) : u[3].Slice(0, 0, ids.size(1)));
  if (u.has(1)) sum = sum + u[4].Gather(0, u[1]);
  const Expr lengths =
      u.has(7) ? u[7].Equals(1).Cast(kInt32).Reduce("Sum", {1}, false)
               : ids.Filled({ids.size(0)}, 0);
  return {PlainLayerNorm(u, sum, u[5], u[6]), lengths, sum};
}

Exprs BatchNormalization(const Use& u) {
  Exprs in = u.inputs();
  u.Require(in.size() == 5, "it needs five inputs");
  const bool trains = u.Flag("training_mode");
  DType dtype = trains ? Wide(in[0].dtype()) : in[0].dtype();
  for (const Expr& each : in) {
    if (each.dtype() != dtype) dtype = Wide(dtype);
  }
  for (Expr& each : in) each = each.Cast(dtype);
  const Expr x = in[0].rank() == 1 ? in[0].Unsqueeze(1) : in[0];
  Exprs moments = {in[3], in[4]}, y(3);
  if (trains) {
    Integers axes = Ascending(x.Axis(1) + 1, x.rank());
    axes.push_back(0);
    moments = x.WithAll(2, "Moments", {}, {{"axes", axes}});
    const double kept = u.Real("momentum", 0.9);
    for (size_t i = 1; i < 3; ++i) {
      if (!u.wants(i)) continue;
      y[i] = (in[2 + i] * kept + moments[i - 1] * (1 - kept))
                 .Cast(u.output_dtype(i));
    }
  }
  y[0] = x.With("BatchNorm", {in[1], in[2], moments[0], moments[1]},
                {Epsilon(u), {"data_format", "NCHW"}})
             .Reshape(in[0].shape())
             .Cast(u.output_dtype());
  return y;
}

// Normalises each of `groups` runs of channels, in each image.
Expr NormalisedGroups(const Use& u, int64_t groups) {
  const Expr x = u[0];
  if (x.count() == 0) return x;
  const Expr grouped =
      x.Reshape({x.size(0), groups, x.size(1) / groups, x.Span(2)});
  const Exprs moments = grouped.WithAll(
      2, "Moments", {}, {{"axes", Integers{2, 3}}, {"keep_dims", int64_t{1}}});
  // Scale and bias are for each channel, but in opset 18 for each group.
  const Shape shape = {groups, u[1].count() / groups, 1};
  const Expr factor = (moments[1] + u.Real("epsilon", 1e-5)).Apply("Rsqrt") *
                      u[1].Reshape(shape);
  return ((grouped - moments[0]) * factor + u[2].Reshape(shape))
      .Reshape(x.shape());
}

Expr LpNormalization(const Use& u) {
  const Expr x = u[0];
  const Integers axes = {u.Integer("axis", -1)};
  const Expr norm = u.Integer("p", 2) == 1
                        ? x.Apply("Abs").Reduce("Sum", axes, true)
                        : (x * x).Reduce("Sum", axes, true).Apply("Sqrt");
  return Where(norm.Equals(0), 0, x / norm);
}

Expr MeanVarianceNormalization(const Use& u) {
  const Exprs moments = u[0].WithAll(
      2, "Moments", {},
      {{"axes", u.List("axes", {0, 2, 3})}, {"keep_dims", int64_t{1}}});
  return (u[0] - moments[0]) / (moments[1].Apply("Sqrt") + 1e-9);
}

Expr Lrn(const Use& u) {
  const Expr x = u[0];
  const int64_t size = u.Count("size"), channels = x.size(1);
  const int64_t before = std::min((size - 1) / 2, channels);
  const int64_t after = std::min(size / 2, channels);
  const Expr squares = (x * x).Margins(1, before, after);
  Expr sum = squares.Slice(1, 0, channels);
  for (int64_t i = 1; i <= before + after; ++i) {
    sum = sum + squares.Slice(1, i, channels);
  }
  const double alpha = u.Real("alpha", 1e-4) / static_cast<double>(size);
  return x * (sum * alpha + u.Real("bias", 1))
                 .With("Pow", {x.Scalar(-u.Real("beta", 0.75))});
}

Expr InstanceNormalization(const Use& u) {
  return NormalisedGroups(u, u[0].size(1));
}

Expr GroupNormalization(const Use& u) {
  return NormalisedGroups(u, u.Count("num_groups"));
}

bool TrainsTheOldWay(const Node& node) {
  return GivesStatistics(node) && !node.Get<int64_t>("training_mode", 0);
}

}  // namespace

void AddNormalisations(Table& table) {
  // ONNX Runtime has its own definition of this for the opsets before 17.
  table.Add("LayerNormalization", 1, 17, LayerNormalization)
      .Takes("axis epsilon stash_type=1");
  table.Add("RMSNormalization", 23, 23, RmsNormalization)
      .Takes("axis epsilon stash_type=1|11");
  // This is ONNX Runtime's too, although it is in ONNX's domain.
  table.Add("SimplifiedLayerNormalization", 1, 1, RmsNormalization)
      .Takes("axis epsilon stash_type=1")
      .Operands(2, 1);
  table.AddMicrosoft("SkipLayerNormalization", SkipLayerNormalization)
      .Takes("epsilon")
      .Operands(5, 4)
      .Unless("it gives its statistics", GivesStatistics);
  table
      .AddMicrosoft("SkipSimplifiedLayerNormalization",
                    SkipSimplifiedLayerNormalization)
      .Takes("epsilon")
      .Operands(4, 4)
      .Unless("it gives its statistics", GivesStatistics);
  table.AddMicrosoft("EmbedLayerNormalization", EmbedLayerNormalization)
      .Takes("epsilon mask_index_type=0|1")
      .Operands(9, 3);

  table.Add("BatchNormalization", 7, 15, BatchNormalization)
      .Takes("epsilon momentum training_mode spatial=1")
      .Operands(5, 3)
      .Unless("it trains, in an opset before 14", TrainsTheOldWay);
  table.Add("InstanceNormalization", 6, 22, InstanceNormalization)
      .Takes("epsilon")
      .Widened();
  table.Add("GroupNormalization", 18, 21, GroupNormalization)
      .Takes("epsilon num_groups stash_type=1")
      .Widened();
  table.Add("LpNormalization", 1, 22, LpNormalization)
      .Takes("axis p=1|2")
      .Widened();
  table.Add("MeanVarianceNormalization", 9, 13, MeanVarianceNormalization)
      .Takes("axes")
      .Widened();
  table.Add("LRN", 1, 13, Lrn).Takes("alpha beta bias size").Widened();
}

}  // namespace mortise::onnx
