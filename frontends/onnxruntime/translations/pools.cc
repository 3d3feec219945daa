// Pools. Those that Mortise's ops do not cover are made one axis at a time.

#include <algorithm>
#include <optional>

#include "translations/table.h"
#include "translations/windows.h"

namespace mortise::onnx {
namespace {

Windows PoolWindows(const Use& u) {
  const Integers taps = u.List("kernel_shape");
  return WindowsOver(u, u[0], {taps.begin(), taps.end()});
}

// Runs one of Mortise's pools, which leave out the padding, if it can do this.
std::optional<Expr> PlainPool(const char* op, const Expr& x, Windows windows) {
  if (windows.size() > 2 || !IsFloat(x.dtype())) return std::nullopt;
  for (size_t i = 0; i < windows.size(); ++i) {
    Window& w = windows[i];
    w.after = std::max<int64_t>(
        (w.steps - 1) * w.stride + w.taps - x.shape()[i + 2] - w.before, 0);
    if (w.reach() > w.taps || std::max(w.before, w.after) >= w.taps) {
      return std::nullopt;
    }
  }
  const bool is_line = windows.size() == 1;
  if (is_line) windows.insert(windows.begin(), Window{});
  const Expr y =
      (is_line ? x.Unsqueeze(2) : x)
          .Apply(op, {{"window", EachWindow(windows, &Window::taps)},
                      {"strides", EachWindow(windows, &Window::stride)},
                      {"padding", "EXPLICIT"},
                      {"paddings", Paddings(windows)},
                      {"data_format", "NCHW"}});
  return is_line ? y.At(2, 0) : y;
}

// Gives the places, from `begin` up to `end`, of the taps of one window.
Integers TapsWithin(const Window& w, int64_t step, int64_t begin, int64_t end) {
  Integers places;
  for (int64_t tap = 0; tap < w.taps; ++tap) {
    const int64_t at = step * w.stride + tap * w.dilation - w.before;
    if (at >= begin && at < end) places.push_back(at);
  }
  return places;
}

// Turns one axis into two: the windows and their taps. The taps that lie
// outside x come last, and are `padding`.
Expr Unfolded(const Expr& x, int64_t axis, const Window& w, double padding) {
  Integers places;
  for (int64_t step = 0; step < w.steps; ++step) {
    const Integers inside = TapsWithin(w, step, 0, x.size(axis));
    places.insert(places.end(), inside.begin(), inside.end());
    places.resize((step + 1) * w.taps, x.size(axis));
  }
  return x.Margins(axis, 0, 1, padding)
      .Gather(axis, x.Indices(places).Reshape({w.steps, w.taps}));
}

Expr WindowSums(Expr x, const Windows& windows) {
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    x = Unfolded(x, axis, windows[axis - 2], 0)
            .Reduce("Sum", {axis + 1}, false);
  }
  return x;
}

Exprs MaxPool(const Use& u) {
  Expr x = u[0], places;
  const Windows windows = PoolWindows(u);
  if (!u.wants(1)) {
    if (const auto y = PlainPool("MaxPool", x, windows)) return {*y};
  } else if (u.Flag("storage_order")) {
    Integers perm = Ascending(0, x.rank());
    std::reverse(perm.begin() + 2, perm.end());
    Shape shape = x.shape();
    std::reverse(shape.begin() + 2, shape.end());
    places = x.Iota(x.count()).Reshape(shape).Transpose(perm);
  } else {
    places = x.Iota(x.count()).Reshape(x.shape());
  }
  // Starting at the last axis finds the first greatest in row-major order.
  for (int64_t axis = x.rank() - 1; axis >= 2; --axis) {
    const Expr taps = Unfolded(x, axis, windows[axis - 2], -kInfinity);
    x = taps.Reduce("Max", {axis + 1}, false);
    if (!places) continue;
    const Expr best = taps.Apply("ArgMax", {{"axis", axis + 1}});
    places = Unfolded(places, axis, windows[axis - 2], -1)
                 .With("GatherElements", {best.Unsqueeze(axis + 1)},
                       {{"axis", axis + 1}})
                 .At(axis + 1, 0);
  }
  return {x, places};
}

Expr AveragePool(const Use& u) {
  const Expr x = u[0];
  const Windows windows = PoolWindows(u);
  const bool counts_padding = u.Flag("count_include_pad") &&
                              Paddings(windows) != Integers(2 * windows.size());
  // Gives the number of taps that each window along an axis is divided by.
  const auto divisors = [&](int64_t axis, bool with_padding) {
    const Window& w = windows[axis - 2];
    std::vector<double> counts;
    for (int64_t step = 0; step < w.steps; ++step) {
      const Integers taps = TapsWithin(w, step, with_padding ? -w.before : 0,
                                       x.size(axis) + with_padding * w.after);
      counts.push_back(static_cast<double>(std::max<size_t>(taps.size(), 1)));
    }
    return x.Scalar(0).Widened().Table({w.steps}, counts).Along(axis, x);
  };
  const std::optional<Expr> means = PlainPool("AvgPool", x, windows);
  if (means && !counts_padding) return *means;
  Expr divisor = x.Scalar(1).Widened();
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    divisor = divisor * divisors(axis, counts_padding);
    if (means) divisor = divisor / divisors(axis, false);
  }
  return ((means ? means->Widened() : WindowSums(x.Widened(), windows)) /
          divisor)
      .Cast(x.dtype());
}

// ONNX's tests count the taps of such a pool that reach past the padding, and
// ONNX Runtime does not.
bool HasDisputedDivisor(const Node& node) {
  return node.Get<int64_t>("ceil_mode", 0) &&
         node.Get<int64_t>("count_include_pad", 0) &&
         std::ranges::any_of(node.Get<Integers>("dilations", {}),
                             [](int64_t gap) { return gap > 1; });
}

Expr Powers(const Use& u) {
  const auto p = static_cast<double>(u.Count("p", 2));
  return u[0].Apply("Abs").With("Pow", {u[0].Scalar(p)});
}

Expr Root(const Use& u, const Expr& sums) {
  return sums.With("Pow",
                   {sums.Scalar(1 / static_cast<double>(u.Count("p", 2)))});
}

Expr OverImages(const char* op, const Expr& x) {
  return x.Reduce(op, Ascending(x.Axis(1) + 1, x.rank()), true);
}

Expr LpPool(const Use& u) {
  return Root(u, WindowSums(Powers(u), PoolWindows(u)));
}

Expr GlobalAveragePool(const Use& u) { return OverImages("Mean", u[0]); }

Expr GlobalMaxPool(const Use& u) { return OverImages("Max", u[0]); }

Expr GlobalLpPool(const Use& u) {
  return Root(u, OverImages("Sum", Powers(u)));
}

}  // namespace

void AddPools(Table& table) {
  table.Add("MaxPool", 1, 22, MaxPool)
      .Takes(kWindowAttributes)
      .Takes("ceil_mode storage_order");
  table.Add("AveragePool", 7, 22, AveragePool)
      .Takes(kWindowAttributes)
      .Takes("ceil_mode count_include_pad")
      .Unless("it has dilations, ceil_mode and count_include_pad at once",
              HasDisputedDivisor);
  table.Add("LpPool", 2, 22, LpPool)
      .Takes(kWindowAttributes)
      .Takes("ceil_mode p")
      .Widened();
  table.Add("GlobalAveragePool", 1, 22, GlobalAveragePool);
  table.Add("GlobalMaxPool", 1, 22, GlobalMaxPool);
  table.Add("GlobalLpPool", 2, 22, GlobalLpPool).Takes("p").Widened();
}

}  // namespace mortise::onnx
