// The geometry of a window that slides over a batch of images.

#ifndef MORTISE_PLUGINS_CPU_IMAGES_H_
#define MORTISE_PLUGINS_CPU_IMAGES_H_

#include "run.h"

namespace mortise::cpu {

struct Images {
  Images(const Shape& shape, bool channels_last)
      : count(shape[0]),
        height(shape[channels_last ? 1 : 2]),
        width(shape[channels_last ? 2 : 3]),
        channels(shape[channels_last ? 3 : 1]),
        pixel_stride(channels_last ? channels : 1),
        channel_stride(channels_last ? 1 : height * width) {}

  int64_t image_size() const { return height * width * channels; }
  // Where a pixel's first channel is.
  int64_t At(int64_t image, int64_t row, int64_t column) const {
    return image * image_size() + (row * width + column) * pixel_stride;
  }

  int64_t count, height, width, channels;
  int64_t pixel_stride, channel_stride;
};

// How a window moves along the height, axis 0, or along the width.
struct Slide {
  Slide(const Plan& plan, size_t axis, int64_t window_taps, int64_t spacing = 1)
      : taps(window_taps),
        dilation(spacing),
        stride(plan.Get<Integers>("strides")[axis]),
        before(plan.Get<Integers>("paddings")[2 * axis]),
        after(plan.Get<Integers>("paddings")[2 * axis + 1]) {}

  int64_t extent() const { return (taps - 1) * dilation + 1; }
  // What a tap of an output's window lies on. It may be outside the image.
  int64_t Input(int64_t output, int64_t tap) const {
    return output * stride + tap * dilation - before;
  }

  int64_t taps, dilation, stride, before, after;
};

inline bool ChannelsLast(const Plan& plan) {
  return plan.Get<std::string>("data_format") == "NHWC";
}

// For an op that keeps channels apart. Where they come first, each is an image.
inline Images AsChannelsLast(const Plan& plan, const Shape& shape) {
  if (ChannelsLast(plan)) return {shape, true};
  return {{shape[0] * shape[1], shape[2], shape[3], 1}, true};
}

// The shape in which input 1, a vector of channels, is broadcast to input 0.
inline Shape AlongChannels(const Plan& plan) {
  Shape shape = plan.shape(1);
  if (!ChannelsLast(plan)) shape.resize(plan.shape(0).size() - 1, 1);
  return shape;
}

// Conv2D and its gradients relate three tensors. Each op computes one of them
// from the other two, which it takes in this order.
struct Convolution {
  enum Role { kX, kFilter, kY };

  // Multiplications, at most. A double cannot overflow.
  double WorkPerImage() const {
    const int64_t per_output = filter_size() / y.channels;
    return static_cast<double>(y.image_size()) *
           static_cast<double>(per_output);
  }
  int64_t filter_size() const {
    return down.taps * across.taps * (x.channels / groups) * y.channels;
  }
  char* Find(const Run& run, Role role) const {
    return role == result
               ? run.out()
               : Address(run.inputs[role > result ? role - 1 : role]);
  }

  Role result;
  bool channels_last;
  Images x, y;
  Slide down, across;
  int64_t groups;  // It divides the channels of x and of y.
};

}  // namespace mortise::cpu

#endif  // MORTISE_PLUGINS_CPU_IMAGES_H_
