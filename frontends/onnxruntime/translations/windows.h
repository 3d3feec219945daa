// The geometry that convolutions and pools share.

#ifndef MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_WINDOWS_H_
#define MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_WINDOWS_H_

#include <vector>

#include "translations/use.h"

namespace mortise::onnx {

// The attributes that the functions here read, for Entry::Takes.
inline constexpr const char* kWindowAttributes =
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations kernel_shape pads "
    "strides";

// How a window slides along one axis. The default one changes nothing.
struct Window {
  // The distance from its first tap to its last, both included.
  int64_t reach() const { return (taps - 1) * dilation + 1; }

  int64_t taps = 1, stride = 1, dilation = 1;
  int64_t before = 0, after = 0;  // The padding.
  int64_t steps = 1;              // The number of places that it takes.
};
using Windows = std::vector<Window>;

// Reads the attributes for windows of these sizes, but for `auto_pad`.
Windows StatedWindows(const Use& u, const Shape& taps);

// Gives the windows over the axes of x after the batch and the channels, with
// `auto_pad` and `ceil_mode` worked out. With `ceil_mode`, the last window may
// reach past the padding.
Windows WindowsOver(const Use& u, const Expr& x, const Shape& taps);

// Gives one field of each window, or both paddings of each in turn.
Integers EachWindow(const Windows& windows, int64_t Window::*field);
Integers Paddings(const Windows& windows);

}  // namespace mortise::onnx

#endif  // MORTISE_FRONTENDS_ONNXRUNTIME_TRANSLATIONS_WINDOWS_H_
