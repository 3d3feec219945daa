// GridSample, as a weighted sum of gathered pixels.

#include "translations/table.h"

namespace mortise::onnx {
namespace {

// One of the pixels that each point of the grid reads: its int64 place, and its
// weight. Both are [batch, points].
struct GridTap {
  Expr place, weight;
};

// Reflects coordinates at `low` and `high` until they lie between the two.
Expr Reflected(const Expr& at, double low, double high) {
  if (low == high) return at.Filled(at.shape(), low);
  const double span = high - low;
  const Expr phase = (at - low).With("Mod", {at.Scalar(2 * span)});
  return high - (phase - span).Apply("Abs");
}

// Keys' cubic with a = -0.75, for a distance up to 1 and for one from 1 to 2.
Expr NearCubic(const Expr& d) { return (d * 1.25 - 2.25) * d * d + 1; }
Expr FarCubic(const Expr& d) { return (((d - 5) * d + 8) * d - 4) * -0.75; }

// Gives the taps along one axis of `size` pixels, for coordinates from -1 to 1.
std::vector<GridTap> TapsAlong(const Use& u, const Expr& grid, int64_t size) {
  const std::string mode = u.Text("mode", "linear");
  const std::string padding = u.Text("padding_mode", "zeros");
  const auto last = static_cast<double>(size - 1);
  const double margin = u.Flag("align_corners") ? 0 : 0.5;
  const Expr at = (grid + 1) * (last / 2 + margin) - margin;
  const Expr first = at.Apply(mode == "nearest" ? "Round" : "Floor");
  const Expr part = at - first, rest = 1 - part;

  std::vector<GridTap> taps = {{first, at.Scalar(1)}};
  if (mode.ends_with("linear")) taps = {{first, rest}, {first + 1, part}};
  if (mode.ends_with("cubic")) {
    taps = {{first - 1, FarCubic(part + 1)},
            {first, NearCubic(part)},
            {first + 1, NearCubic(rest)},
            {first + 2, FarCubic(rest + 1)}};
  }
  for (auto& [place, weight] : taps) {
    if (padding == "reflection")
      place = Reflected(place, -margin, last + margin);
    const Expr inside = place.Clamp(0, last);
    if (padding == "zeros") weight = Where(inside.Equals(place), weight, 0);
    place = inside.Cast(kInt64);
  }
  return taps;
}

Expr GridSample(const Use& u) {
  const Expr x = u[0], grid = u[1].OfRank(x.rank()).Cast(x.dtype());
  const int64_t axes = x.rank() - 2;
  u.Require(axes > 0 && grid.size(-1) == axes,
            "the grid needs a coordinate for each spatial axis");
  const Expr points = grid.Reshape({x.size(0), grid.Span(1, axes + 1), axes});
  std::vector<GridTap> taps = TapsAlong(u, points.At(2, axes - 1), x.size(2));
  for (int64_t i = 1; i < axes; ++i) {
    const int64_t size = x.size(2 + i);
    std::vector<GridTap> wider;
    for (const GridTap& inner :
         TapsAlong(u, points.At(2, axes - 1 - i), size)) {
      for (const GridTap& outer : taps) {
        wider.push_back({outer.place * static_cast<double>(size) + inner.place,
                         outer.weight * inner.weight});
      }
    }
    taps = std::move(wider);
  }
  // With the channels last, each pixel that is gathered is one run of memory.
  const Expr pixels = x.Regroup(2, x.rank(), {x.Span(2)}).MoveAxis(1, 2);
  Expr sum;
  for (const auto& [place, weight] : taps) {
    const Expr share = weight.Unsqueeze(-1);
    const Expr read =
        pixels.With("Gather", {place}, {{"batch_dims", int64_t{1}}});
    const Expr term = Where(share.Equals(0), 0, read * share);
    sum = sum ? sum + term : term;
  }
  return sum.MoveAxis(2, 1).Regroup(2, 3, Part(grid.shape(), 1, axes + 1));
}

bool SamplesIntegers(const Node& node) {
  return !IsFloat(node.inputs[0].dtype());
}

}  // namespace

void AddGridSample(Table& table) {
  table.Add("GridSample", 16, 22, GridSample)
      .Takes("align_corners mode=nearest|linear|bilinear|cubic|bicubic")
      .Takes("padding_mode=zeros|border|reflection")
      .Widened()
      .Unless("it is of integers", SamplesIntegers);
}

}  // namespace mortise::onnx
