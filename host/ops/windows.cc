#include "windows.h"

#include <algorithm>

namespace mortise::ops {

Layout::Layout(const Op& op)
    : height(ChannelAxis(op, 4) == 1 ? 2 : 1), channels(height == 1 ? 3 : 1) {}

Shape Images(bool channels_first, int64_t batch, int64_t height, int64_t width,
             int64_t channels) {
  return channels_first ? Shape{batch, channels, height, width}
                        : Shape{batch, height, width, channels};
}

std::vector<AttributeDefinition> Sliding(std::vector<AttributeDefinition> own) {
  own.insert(own.end(),
             {Optional({"strides", Integers{1, 1}}),
              Choice("padding", {"VALID", "SAME", "EXPLICIT"}),
              Optional({"paddings", Integers{0, 0, 0, 0}}), DataFormat()});
  return own;
}

std::vector<Attribute> Padded(const char* padding, Integers strides,
                              std::vector<Attribute> more) {
  more.push_back({"padding", padding});
  more.push_back({"strides", std::move(strides)});
  return more;
}

Attribute Format(bool channels_first) {
  return {"data_format", channels_first ? "NCHW" : "NHWC"};
}

Integers& BoundedList(Inference& in, const char* name, size_t count,
                      int64_t least) {
  Integers& sizes = in.Get<Integers>(name);
  in.Require(sizes.size() == count && std::all_of(sizes.begin(), sizes.end(),
                                                  [&](int64_t size) {
                                                    return size >= least &&
                                                           size <= INT32_MAX;
                                                  }),
             name, " must be ", count, " integers from ", least, " to ",
             INT32_MAX);
  return sizes;
}

Shape Slide(Inference& in, Shape images, const Integers& extents) {
  in.Require(images.size() == 4, "the images must have rank 4");
  const Integers& strides = BoundedList(in, "strides", 2, 1);
  Integers& paddings = BoundedList(in, "paddings", 4, 0);
  const std::string padding =
      std::exchange(in.Get<std::string>("padding"), "EXPLICIT");
  in.Require(padding == "EXPLICIT" || paddings == Integers(4),
             "paddings are for EXPLICIT padding");
  for (size_t i = 0; i < 2; ++i) {
    int64_t& size = images[Layout(in.signature().op).height + i];
    const int64_t stride = strides[i];
    if (size == kUnknown || extents[i] == kUnknown) {
      size = kUnknown;
      continue;
    }
    if (padding == "SAME") {
      const int64_t last = size % stride == 0 ? stride : size % stride;
      const int64_t total = std::max<int64_t>(extents[i] - last, 0);
      paddings[2 * i] = total / 2;
      paddings[2 * i + 1] = total - total / 2;
    }
    const int64_t room =
        in.Plus(size, paddings[2 * i] + paddings[2 * i + 1] + stride);
    size = (room - extents[i]) / stride;
    in.Require(size >= 0, "the window is larger than the padded image");
  }
  return images;
}

void RequireGradient(Inference& in, size_t input, const Shape& output) {
  in.Merge(in.shape(input), output, "the shapes of dy and of the output");
}

void DeriveGradientSamples(OpDefinition& op, const OpDefinition& forward,
                           int by_shape, const char* attribute) {
  DeriveSamples(op, forward, [=](Sample& sample) {
    sample.inputs.push_back(Any(OutputShapeOf(forward, sample)));
    if (!attribute) return;
    sample.attributes.push_back(
        {attribute, ListOf(sample.inputs[by_shape].shape)});
    sample.inputs.erase(sample.inputs.begin() + by_shape);
  });
}

Taps::Taps(int64_t own_axis, int64_t own_size, int64_t outputs, int64_t taps,
           const std::function<int64_t(int64_t, int64_t)>& pixel)
    : axis(own_axis), size(own_size), shape{outputs, taps} {
  pixels.reserve(outputs * taps);
  for (int64_t i = 0; i < outputs * taps; ++i) {
    const int64_t at = pixel(i / taps, i % taps);
    const bool inside = at >= 0 && at < size;
    pixels.push_back(inside ? at : size);
    has_padding |= !inside;
  }
}

Term Taps::Gather(const Formula& f, const Term& images) const {
  return images.Margins(axis, 0, has_padding, 0)
      .Gather(axis, f.Constant(shape, pixels));
}

Term Taps::Scatter(const Formula& f, const Term& windows) const {
  const Shape padded = Joined({Part(windows.shape(), 0, axis),
                               {size + has_padding},
                               Part(windows.shape(), axis + 2)});
  return windows
      .With("GatherGrad", {f.Constant(shape, pixels)},
            {{"axis", axis}, {"shape", ListOf(padded)}})
      .Slice(axis, 0, size);
}

OpGroup Windows() {
  return {
      "Convolution and pooling",
      "Images are [batch, height, width, channels], or for `NCHW` [batch, "
      "channels, height, width]. `window`, `strides` and `dilations` are "
      "[height, width], and `paddings` is [top, bottom, left, right]. `SAME` "
      "pads so that the output has ceil(size / stride) elements, with the odd "
      "one at the end. A device always gets `EXPLICIT`, with the paddings "
      "worked out. The output has (size + paddings - window + stride) / stride "
      "elements, rounded toward zero, which may be none. A pool's padding is "
      "less than its window.",
      Together({Convolutions(), Pools(), Resizing()})};
}

}  // namespace mortise::ops
