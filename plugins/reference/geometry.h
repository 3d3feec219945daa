// What convolutions and pools share. The host has made all padding explicit.

#ifndef MORTISE_PLUGINS_REFERENCE_GEOMETRY_H_
#define MORTISE_PLUGINS_REFERENCE_GEOMETRY_H_

#include "kernels.h"

namespace mortise::reference {

// Where a window lies on the images, for each element of the output.
struct Geometry {
  explicit Geometry(const Run& run)
      : height(run.Get<std::string>("data_format") == "NHWC" ? 1 : 2),
        width(height + 1),
        channels(height == 1 ? 3 : 1),
        strides(run.Get<Integers>("strides")),
        paddings(run.Get<Integers>("paddings")) {}

  // The window's first row and column, which may lie in the padding.
  int64_t Top(const Cursor& output) const {
    return output[height] * strides[0] - paddings[0];
  }
  int64_t Left(const Cursor& output) const {
    return output[width] * strides[1] - paddings[2];
  }

  int height, width, channels;  // Axes.
  const Integers& strides;
  const Integers& paddings;
};

}  // namespace mortise::reference

#endif  // MORTISE_PLUGINS_REFERENCE_GEOMETRY_H_
