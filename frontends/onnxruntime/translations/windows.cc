#include "translations/windows.h"

#include <algorithm>

namespace mortise::onnx {

Windows StatedWindows(const Use& u, const Shape& taps) {
  const size_t count = taps.size();
  u.Require(count > 0, "there is no spatial axis");
  const auto checked = [&](const char* name, Integers list, size_t length,
                           int64_t least) {
    if (list.empty()) list.assign(length, least);
    const auto is_valid = [&](int64_t n) {
      return n >= least && n <= INT32_MAX;
    };
    u.Require(list.size() == length && std::ranges::all_of(list, is_valid),
              name, " must have ", length, " numbers from ", least, " to ",
              INT32_MAX);
    return list;
  };
  const Integers sizes = checked("kernel_shape", ListOf(taps), count, 1);
  u.Require(u.List("kernel_shape", sizes) == sizes,
            "kernel_shape is not the shape of the weights");
  const Integers strides = checked("strides", u.List("strides"), count, 1);
  const Integers gaps = checked("dilations", u.List("dilations"), count, 1);
  const bool is_padded = u.Text("auto_pad", "NOTSET") == "NOTSET";
  const Integers pads =
      checked("pads", is_padded ? u.List("pads") : Integers{}, 2 * count, 0);
  Windows windows;
  for (size_t i = 0; i < count; ++i) {
    windows.push_back(
        {sizes[i], strides[i], gaps[i], pads[i], pads[i + count]});
  }
  return windows;
}

Windows WindowsOver(const Use& u, const Expr& x, const Shape& taps) {
  x.OfRank(std::ssize(taps) + 2);
  const std::string mode = u.Text("auto_pad");
  Windows windows = StatedWindows(u, taps);
  for (size_t i = 0; i < windows.size(); ++i) {
    Window& w = windows[i];
    const int64_t size = x.shape()[i + 2];
    if (mode.starts_with("SAME")) {
      w.steps = (size + w.stride - 1) / w.stride;
      const int64_t total =
          std::max<int64_t>((w.steps - 1) * w.stride + w.reach() - size, 0);
      w.before = (total + (mode == "SAME_LOWER")) / 2;
      w.after = total - w.before;
      continue;
    }
    const bool rounds_up = u.Flag("ceil_mode");
    const int64_t room = size + w.before + w.after - w.reach() + w.stride +
                         (rounds_up ? w.stride - 1 : 0);
    u.Require(room >= 0, "the window is larger than ", ToString(x.type()));
    w.steps = room / w.stride;
    // No window starts in the padding at the end.
    if (rounds_up && (w.steps - 1) * w.stride >= size + w.before) --w.steps;
  }
  return windows;
}

Integers EachWindow(const Windows& windows, int64_t Window::*field) {
  Integers values;
  for (const Window& window : windows) values.push_back(window.*field);
  return values;
}

Integers Paddings(const Windows& windows) {
  Integers values;
  for (const Window& w : windows)
    values.insert(values.end(), {w.before, w.after});
  return values;
}

}  // namespace mortise::onnx
