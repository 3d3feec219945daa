// What convolutions, pools and Resize share: the layout of a batch of images,
// and a window that slides over it.

#ifndef MORTISE_HOST_OPS_WINDOWS_H_
#define MORTISE_HOST_OPS_WINDOWS_H_

#include <functional>
#include <vector>

#include "groups.h"

namespace mortise::ops {

// Where the dimensions of a batch of images are. The width follows the height.
struct Layout {
  explicit Layout(const Op& op);

  int height;
  int channels;
};

// Gives the shape of a batch of images, for a sample.
Shape Images(bool channels_first, int64_t batch, int64_t height, int64_t width,
             int64_t channels);

// Gives an op's own attributes, followed by those of a sliding window.
std::vector<AttributeDefinition> Sliding(std::vector<AttributeDefinition> own);
// Gives those attributes for a sample.
std::vector<Attribute> Padded(const char* padding, Integers strides,
                              std::vector<Attribute> more = {});
Attribute Format(bool channels_first);

// Requires an attribute to be `count` integers from `least` to INT32_MAX.
Integers& BoundedList(Inference& in, const char* name, size_t count,
                      int64_t least);

// Gives the shape that comes of sliding a window over `images`, and makes the
// padding explicit.
Shape Slide(Inference& in, Shape images, const Integers& extents);

// Requires an input to have the shape of the forward op's output.
void RequireGradient(Inference& in, size_t input, const Shape& output);

// Gives a gradient op the samples of the forward op, with dy as one more input.
// With `attribute`, the input `by_shape` is given by its shape alone.
void DeriveGradientSamples(OpDefinition& op, const OpDefinition& forward,
                           int by_shape = 0, const char* attribute = nullptr);

// Says which pixels a window reads along one axis of an image. An expansion
// gathers them, which turns the window into an axis of its own.
struct Taps {
  // `pixel(output, tap)` may lie outside the image, in its padding.
  Taps(int64_t axis, int64_t size, int64_t outputs, int64_t taps,
       const std::function<int64_t(int64_t output, int64_t tap)>& pixel);

  // Replaces the axis by two, [outputs, taps]. Padding reads as zero.
  Term Gather(const Formula& f, const Term& images) const;
  // The reverse: adds each element to the pixel that it would be read from.
  Term Scatter(const Formula& f, const Term& windows) const;

  int64_t axis;
  int64_t size;
  Shape shape;      // [outputs, taps].
  Integers pixels;  // For padding it is `size`.
  bool has_padding = false;
};

}  // namespace mortise::ops

#endif  // MORTISE_HOST_OPS_WINDOWS_H_
