// Conv and ConvTranspose. Mortise's ops have two spatial axes: one is made two,
// and with more there is a convolution for each tap along the first.

#include "translations/convolutions.h"

#include "translations/table.h"
#include "translations/windows.h"

namespace mortise::onnx {
namespace {

// Runs Conv2D or Conv2DBackpropInput, as `op` says, or its grouped form.
Expr RunConvolution(std::string op, const Expr& a, const Expr& b,
                    const Windows& windows, int64_t groups,
                    std::vector<Attribute> attributes = {}) {
  attributes.insert(attributes.end(),
                    {{"strides", EachWindow(windows, &Window::stride)},
                     {"dilations", EachWindow(windows, &Window::dilation)},
                     {"padding", "EXPLICIT"},
                     {"paddings", Paddings(windows)},
                     {"data_format", "NCHW"}});
  if (groups > 1) {
    op = "Grouped" + op;
    attributes.push_back({"groups", groups});
  }
  return {a.call(), a.call()(std::move(op), {a, b}, std::move(attributes))};
}

// Moves the first spatial axis into the batch, and back.
Expr PlanesAsBatch(const Expr& x) {
  return x.MoveAxis(2, 1).Regroup(0, 2, {x.size(0) * x.size(2)});
}
Expr BatchAsPlanes(const Expr& y, int64_t batch, int64_t planes) {
  return y.Regroup(0, 1, {batch, planes}).MoveAxis(1, 2);
}

Expr Correlate(const Expr& x, const Expr& filter, const Windows& windows,
               int64_t groups) {
  if (windows.size() == 1) {
    return Correlate(x.Unsqueeze(2), filter.Unsqueeze(0), {{}, windows[0]},
                     groups)
        .At(2, 0);
  }
  if (windows.size() == 2) {
    return RunConvolution("Conv2D", x, filter, windows, groups);
  }
  const Window& w = windows[0];
  const Expr padded = x.Margins(2, w.before, w.after).Widened();
  Expr sum;
  for (int64_t tap = 0; tap < w.taps; ++tap) {
    Integers planes(w.steps);
    for (int64_t i = 0; i < w.steps; ++i) {
      planes[i] = i * w.stride + tap * w.dilation;
    }
    const Expr part =
        Correlate(PlanesAsBatch(padded.Gather(2, x.Indices(planes))),
                  filter.At(0, tap).Widened(),
                  {windows.begin() + 1, windows.end()}, groups);
    sum = sum ? sum + part : part;
  }
  return BatchAsPlanes(sum, x.size(0), w.steps).Cast(x.dtype());
}

// The transpose of Correlate. The windows' `steps` are the sizes of x, and
// their padding is cut from the output; where that is negative, zeros are
// added.
Expr Spread(const Expr& x, const Expr& filter, Windows windows,
            int64_t groups) {
  if (windows.size() == 1) {
    return Spread(x.Unsqueeze(2), filter.Unsqueeze(0), {{}, windows[0]}, groups)
        .At(2, 0);
  }
  if (windows.size() == 2) {
    // Mortise's op adds fewer zeros than a stride, and only at the end.
    Integers shape = {x.size(0), filter.size(2) * groups}, early, late;
    for (Window& w : windows) {
      early.push_back(std::max<int64_t>(-w.before, 0));
      late.push_back(w.after <= -w.stride ? -w.after : 0);
      w.before += early.back();
      w.after += late.back();
      shape.push_back((w.steps - 1) * w.stride + w.reach() - w.before -
                      w.after);
      w.after = std::max<int64_t>(w.after, 0);
    }
    return RunConvolution("Conv2DBackpropInput", filter, x, windows, groups,
                          {{"input_shape", shape}})
        .Margins(2, early[0], late[0])
        .Margins(3, early[1], late[1]);
  }
  const Window w = windows[0];
  windows.erase(windows.begin());
  const Expr batch = PlanesAsBatch(x).Widened();
  Expr sum;
  for (int64_t tap = 0; tap < w.taps; ++tap) {
    const Expr planes = BatchAsPlanes(
        Spread(batch, filter.At(0, tap).Widened(), windows, groups), x.size(0),
        w.steps);
    const Expr part = planes.Unsqueeze(3)
                          .Margins(3, 0, w.stride - 1)
                          .Regroup(2, 4, {w.steps * w.stride})
                          .Margins(2, tap * w.dilation,
                                   w.reach() - tap * w.dilation - w.stride);
    sum = sum ? sum + part : part;
  }
  return sum.Margins(2, -w.before, -w.after).Cast(x.dtype());
}

Shape TapsOf(const Expr& filter) {
  return Part(filter.shape(), 0, filter.rank() - 2);
}

Expr WithChannelBias(const Use& u, const Expr& y) {
  return u.has(2) ? y.With("BiasAdd", {u[2]}, {{"data_format", "NCHW"}}) : y;
}

Expr ConvTranspose(const Use& u) {
  const Expr filter = u[1], x = u[0].OfRank(filter.rank());
  Windows windows = StatedWindows(u, TapsOf(filter));
  const size_t count = windows.size();
  const Integers extra = u.List("output_padding", Integers(count));
  Integers sizes = u.List("output_shape");
  // Some exporters put the batch and the channels first.
  if (sizes.size() == count + 2) sizes.erase(sizes.begin(), sizes.begin() + 2);
  u.Require(extra.size() == count && (sizes.empty() || sizes.size() == count),
            "output_padding and output_shape need a number for each axis");
  const std::string mode = u.Text("auto_pad");
  for (size_t i = 0; i < count; ++i) {
    Window& w = windows[i];
    w.steps = x.shape()[i + 2];
    const int64_t size = sizes.empty() ? w.steps * w.stride : sizes[i];
    u.Require(extra[i] >= 0 && extra[i] <= INT32_MAX && size >= 0,
              "output_padding or output_shape is out of range");
    if (!sizes.empty() || mode.starts_with("SAME")) {
      const int64_t total =
          (w.steps - 1) * w.stride + w.reach() + extra[i] - size;
      w.before = total < 0 ? 0 : (total + (mode != "SAME_UPPER")) / 2;
      w.after = total - w.before;
    }
    w.after -= extra[i];
  }
  return WithChannelBias(u, Spread(x, filter, windows, u.Count("group", 1)));
}

Expr Conv(const Use& u) { return WithChannelBias(u, Convolved(u, u[0], u[1])); }

}  // namespace

Expr TapsFirst(const Use& u, const Expr& filter) {
  u.Require(filter.rank() >= 3, "the weights have no spatial axis");
  return filter.Transpose(TapsFirstOrder(filter.rank()));
}

Integers TapsFirstOrder(int64_t rank) {
  Integers perm = Ascending(2, rank);
  perm.insert(perm.end(), {1, 0});
  return perm;
}

Expr Convolved(const Use& u, const Expr& x, const Expr& filter) {
  return Correlate(x, filter, WindowsOver(u, x, TapsOf(filter)),
                   u.Count("group", 1));
}

void AddConvolutions(Table& table) {
  table.Add("Conv", 1, 22, Conv)
      .Takes(kWindowAttributes)
      .Takes("group")
      .Rearranges(1, TapsFirst);
  table.Add("ConvTranspose", 1, 22, ConvTranspose)
      .Takes(kWindowAttributes)
      .Takes("group output_padding output_shape")
      .Rearranges(1, TapsFirst);
}

}  // namespace mortise::onnx
