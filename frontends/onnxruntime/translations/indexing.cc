// Ops that read or write at indices.

#include "translations/indexing.h"

#include "translations/table.h"

namespace mortise::onnx {
namespace {

bool MayBeNegative(const Expr& indices) {
  if (!indices.known()) return true;
  for (int64_t i = 0; i < indices.count(); ++i) {
    if (indices.known()->Get(i) < 0) return true;
  }
  return false;
}

// The same as FromStart, for vectors that index the axes of x from `first` on.
Expr VectorsFromStart(const Expr& indices, const Expr& x, int64_t first) {
  if (!MayBeNegative(indices)) return indices;
  Integers lengths;
  for (int64_t i = 0; i < indices.size(-1); ++i) {
    lengths.push_back(x.size(first + i));
  }
  return Where(indices < 0, indices + x.Indices(lengths).Cast(indices.dtype()),
               indices);
}

Expr Gather(const Use& u) {
  const Expr x = u[0];
  const int64_t axis = x.Axis(u.Integer("axis"));
  const Expr indices = FromStart(u[1], x.size(axis));
  // A compiler can take a slice for a view, which it cannot do with a Gather.
  if (indices.known() && indices.count() == 1 && !x.known()) {
    const int64_t index = u.call().IntegerOf(indices);
    if (index >= 0 && index < x.size(axis)) {
      return x.Slice(axis, index, 1).Regroup(axis, axis + 1, indices.shape());
    }
  }
  return x.Gather(axis, indices);
}

Expr GatherElements(const Use& u) {
  const int64_t axis = u.Integer("axis");
  return u[0].With("GatherElements", {FromStart(u[1], u[0].size(axis))},
                   {{"axis", axis}});
}

Expr GatherNd(const Use& u) {
  const int64_t batch = u[0].Axis(u.Integer("batch_dims"));
  return u[0].With("GatherNd", {VectorsFromStart(u[1], u[0], batch)},
                   {{"batch_dims", batch}});
}

Attribute ScatterReduction(const Use& u) {
  return {"reduction", u.Text("reduction") == "add" ? "add" : "set"};
}

Expr ScatterElements(const Use& u) {
  const int64_t axis = u.Integer("axis");
  return u[0].With("ScatterElements", {FromStart(u[1], u[0].size(axis)), u[2]},
                   {{"axis", axis}, ScatterReduction(u)});
}

Expr ScatterNd(const Use& u) {
  return u[0].With("ScatterNd", {VectorsFromStart(u[1], u[0], 0), u[2]},
                   {ScatterReduction(u)});
}

bool AddsBools(const Node& node) {
  return node.inputs[0].type == ElementType::kBool &&
         node.Get<std::string>("reduction", "") == "add";
}

Expr TensorScatter(const Use& u) {
  const Expr cache = u[0];
  const int64_t axis = cache.Axis(u.Integer("axis", -2));
  u.Require(axis > 0, "the axis must not be that of the batch");
  const Expr starts = u.has(2) ? u[2] : cache.Indices(Integers(cache.size(0)));
  return WriteRows(cache, u[1], axis, starts, u.Text("mode") == "circular");
}

Expr ReverseSequence(const Use& u) {
  const Expr x = u[0];
  const int64_t time = u.Integer("time_axis");
  const Expr lengths = u[1].Along(u.Integer("batch_axis", 1), x);
  const Expr steps = x.Iota(x.size(time)).Along(time, x);
  const Expr sources = Where(steps < lengths, lengths - 1 - steps, steps);
  return x.With("GatherElements", {sources.BroadcastTo(x.shape())},
                {{"axis", time}});
}

Expr Compress(const Use& u) {
  const Expr x = u.node().Find<int64_t>("axis") ? u[0] : u[0].Flat();
  const int64_t axis = u.Integer("axis");
  const int64_t length = std::min(x.size(axis), u[1].OfRank(1).count());
  return x.Slice(axis, 0, length)
      .With("BooleanMask", {u[1].Slice(0, 0, length)}, {{"axis", axis}});
}

Expr NonZero(const Use& u) {
  const Expr x = u[0];
  Expr places = x.Iota(x.count()).With("BooleanMask", {x.Flat().Cast(kBool)});
  // ONNX Runtime gives a scalar one coordinate, where NumPy gives it none.
  Exprs coordinates(std::max<int64_t>(x.rank(), 1));
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    const auto length = static_cast<double>(std::max<int64_t>(x.size(axis), 1));
    const Expr rest = places / length;
    coordinates[axis] = places - rest * length;
    places = rest;
  }
  coordinates[0] = places;
  return Stack(coordinates, 0);
}

}  // namespace

Expr FromStart(const Expr& indices, int64_t length) {
  if (!MayBeNegative(indices)) return indices;
  return Where(indices < 0, indices + static_cast<double>(length), indices);
}

Expr WriteRows(const Expr& cache, const Expr& rows, int64_t axis,
               const Expr& starts, bool wraps) {
  if (cache.size(0) == 1 && !wraps) {
    return cache.With(
        "UpdateSlice",
        {rows, starts.Reshape({1}).Margins(0, axis, cache.rank() - axis - 1)});
  }
  Expr places =
      starts.Along(0, rows) + rows.Iota(rows.size(axis)).Along(axis, rows);
  if (wraps) places = places.With("Mod", {rows.Indices({cache.size(axis)})});
  return cache.With("ScatterElements", {places.BroadcastTo(rows.shape()), rows},
                    {{"axis", axis}});
}

void AddIndexing(Table& table) {
  table.Add("Gather", 1, 13, Gather).Takes("axis").Carried();
  table.Add("GatherElements", 11, 13, GatherElements).Takes("axis").Carried();
  table.Add("GatherND", 11, 13, GatherNd).Takes("batch_dims").Carried();
  table.Add("Scatter", 9, 11, ScatterElements).Takes("axis").Carried();
  table.Add("ScatterElements", 11, 18, ScatterElements)
      .Takes("axis reduction=none|add")
      .Carried()
      .Unless("it adds bools", AddsBools);
  table.Add("ScatterND", 11, 18, ScatterNd)
      .Takes("reduction=none|add")
      .Carried()
      .Unless("it adds bools", AddsBools);
  table.Add("TensorScatter", 24, 24, TensorScatter)
      .Takes("axis mode=linear|circular")
      .Carried();
  table.Add("ReverseSequence", 10, 28, ReverseSequence)
      .Takes("batch_axis=0|1 time_axis=0|1")
      .Carried();
  table.Add("Compress", 9, 28, Compress).Takes("axis").Carried();
  table.Add("NonZero", 9, 13, NonZero).Carried();
}

}  // namespace mortise::onnx
