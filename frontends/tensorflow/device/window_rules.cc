// Convolution and pooling. TensorFlow's attributes have an entry for each of
// the four axes, and ours only for height and width.

#include <algorithm>

#include "device/rules.h"

namespace mortise::tensorflow {
namespace {

// Our attributes, as they are gathered. It is false once one has no
// counterpart.
class Geometry {
 public:
  Geometry(Call& c, const Integers& strides) {
    std::string format = c.attribute("data_format").text;
    if (format.empty()) format = "NHWC";
    fits_ = format == "NHWC" || format == "NCHW";
    height_axis_ = format == "NCHW" ? 2 : 1;
    const std::string& padding = c.attribute("padding").text;
    attributes_ = {{"data_format", format}, {"padding", padding}};
    Add("strides", strides);
    const Integers& paddings = c.attribute("explicit_paddings").integers;
    if (padding == "EXPLICIT") {
      paddings_ = Spatial(paddings, 2, 0);
      attributes_.push_back({"paddings", paddings_});
    } else if (!paddings.empty()) {
      fits_ = false;
    }
  }

  explicit operator bool() const { return fits_; }
  const std::vector<Attribute>& attributes() const { return attributes_; }

  void Add(std::string name, const Integers& for_each_axis) {
    attributes_.push_back({std::move(name), Spatial(for_each_axis, 1, 1)});
  }

  void AddWindow(const Integers& for_each_axis) {
    const Integers window = Spatial(for_each_axis, 1, 1);
    for (size_t i = 0; fits_ && i < paddings_.size(); ++i) {
      fits_ = paddings_[i] < window[i / 2];
    }
    attributes_.push_back({"window", window});
  }

  void AddShape(std::string name, const Integers& shape) {
    attributes_.push_back({std::move(name), shape});
  }

  // A filter with fewer channels than the image makes groups.
  void AddGroups(const Integers& image, const Integers& filter) {
    fits_ = fits_ && image.size() == 4 && filter.size() == 4;
    if (!fits_) return;
    const int64_t channels = image[channel_axis()];
    if (channels == filter[2]) return;
    fits_ = channels > 0 && filter[2] > 0 && channels % filter[2] == 0;
    if (fits_) attributes_.push_back({"groups", channels / filter[2]});
    prefix_ = "Grouped";
  }

  // The name of a convolution op, or of its grouped form if that is needed.
  std::string NameOf(const char* op) const { return prefix_ + op; }

  int64_t channel_axis() const { return height_axis_ == 1 ? 3 : 1; }

 private:
  // The entries for height and width. The others must be `neutral`.
  Integers Spatial(Integers all, int64_t per_axis, int64_t neutral) {
    fits_ = fits_ && std::ssize(all) == 4 * per_axis;
    if (!fits_) return {};
    const auto first = all.begin() + height_axis_ * per_axis;
    Integers spatial(first, first + 2 * per_axis);
    all.erase(first, first + 2 * per_axis);
    fits_ = std::count(all.begin(), all.end(), neutral) == std::ssize(all);
    return spatial;
  }

  bool fits_;
  int64_t height_axis_;
  std::string prefix_;
  Integers paddings_;
  std::vector<Attribute> attributes_;
};

// The V2 ops take the window and the strides as their last two inputs.
Geometry OfPool(Call& c, bool is_v2 = false) {
  const auto argument = [&](const char* name, size_t from_end) {
    return is_v2 ? c.IntegersAt(c.input_count() - from_end).value_or(Integers())
                 : c.attribute(name).integers;
  };
  Geometry geometry(c, argument("strides", 1));
  geometry.AddWindow(argument("ksize", 2));
  return geometry;
}

// One of the three convolution ops, which take the same attributes.
struct Convolution {
  Geometry geometry;
  Shape filter;  // As our op takes it.
};

// A depthwise filter is [height, width, channels, multiplier]. Its elements are
// in the order of a filter that has a group for each channel.
std::optional<Convolution> ConvolutionOf(Call& c, bool is_depthwise,
                                         const Integers& image,
                                         Integers filter) {
  const Integers& strides = c.attribute("strides").integers;
  const Integers& dilations = c.attribute("dilations").integers;
  Geometry geometry(c, strides);
  geometry.Add("dilations", dilations);
  if (is_depthwise) {
    // TensorFlow's kernels take only one stride, and ignore the dilations.
    if (!geometry || image.size() != 4 || filter.size() != 4 ||
        !ByteSize({kUInt8, {filter.begin(), filter.end()}}).ok() ||
        image[geometry.channel_axis()] != filter[2] ||
        strides[2] != strides[geometry.channel_axis() == 3 ? 1 : 3] ||
        dilations != Integers(4, 1)) {
      return std::nullopt;
    }
    filter[3] *= std::exchange(filter[2], 1);
  }
  geometry.AddGroups(image, filter);
  if (!geometry) return std::nullopt;
  return Convolution{geometry, {filter.begin(), filter.end()}};
}

template <bool kIsDepthwise>
bool Convolve(Call& c) {
  const auto use = ConvolutionOf(c, kIsDepthwise, IntegersOf(c.shape(0)),
                                 IntegersOf(c.shape(1)));
  return use && c.Give(c(use->geometry.NameOf("Conv2D"),
                         {c[0], c.Reshape(c[1], use->filter)},
                         use->geometry.attributes()));
}

template <bool kIsDepthwise>
bool BackpropInput(Call& c) {
  const Integers image = c.IntegersAt(0).value_or(Integers());
  auto use = ConvolutionOf(c, kIsDepthwise, image, IntegersOf(c.shape(1)));
  if (!use) return false;
  use->geometry.AddShape("input_shape", image);
  return c.Give(c(use->geometry.NameOf("Conv2DBackpropInput"),
                  {c.Reshape(c[1], use->filter), c[2]},
                  use->geometry.attributes()));
}

template <bool kIsDepthwise>
bool BackpropFilter(Call& c) {
  const Integers filter = c.IntegersAt(1).value_or(Integers());
  auto use = ConvolutionOf(c, kIsDepthwise, IntegersOf(c.shape(0)), filter);
  if (!use) return false;
  use->geometry.AddShape("filter_shape", IntegersOf(use->filter));
  return c.Give(c.Reshape(c(use->geometry.NameOf("Conv2DBackpropFilter"),
                            {c[0], c[2]}, use->geometry.attributes()),
                          {filter.begin(), filter.end()}));
}

std::function<bool(Call&)> Pool(const char* op, bool is_v2 = false) {
  return [=](Call& c) {
    const Geometry geometry = OfPool(c, is_v2);
    return geometry && c.Give(c(op, {c[0]}, geometry.attributes()));
  };
}

// The second input is the pool's output, which ours works out again.
std::function<bool(Call&)> MaxPoolGrad(bool is_v2) {
  return [=](Call& c) {
    const Geometry geometry = OfPool(c, is_v2);
    return geometry && c.shape(1) == c.shape(2) &&
           c.Give(c("MaxPoolGrad", {c[0], c[2]}, geometry.attributes()));
  };
}

bool MaxPoolWithArgmax(Call& c) {
  const Geometry geometry = OfPool(c);
  if (!geometry || c.DTypeAttribute("Targmax") != kInt64) return false;
  Op op{"MaxPoolWithArgmax", geometry.attributes()};
  op.attributes.push_back({"include_batch_in_index",
                           c.attribute("include_batch_in_index").integer});
  return c.GiveAll(c.ops().Execute(op, {c[0]}, 2));
}

bool AvgPoolGrad(Call& c) {
  const std::optional<Integers> image = c.IntegersAt(0);
  Geometry geometry = OfPool(c);
  if (!image || !geometry) return false;
  geometry.AddShape("input_shape", *image);
  return c.Give(c("AvgPoolGrad", {c[1]}, geometry.attributes()));
}

}  // namespace

Rules WindowRules() {
  using enum Rule::Types;
  return {
      {"Conv2D", "TT", kFloats, Convolve<false>},
      {"Conv2DBackpropInput", "iTT", kFloats, BackpropInput<false>},
      {"Conv2DBackpropFilter", "TiT", kFloats, BackpropFilter<false>},
      {"DepthwiseConv2dNative", "TT", kFloats, Convolve<true>},
      {"DepthwiseConv2dNativeBackpropInput", "iTT", kFloats,
       BackpropInput<true>},
      {"DepthwiseConv2dNativeBackpropFilter", "TiT", kFloats,
       BackpropFilter<true>},
      {"MaxPool", "T", kFloats, Pool("MaxPool")},
      {"MaxPoolV2", "Tii", kFloats, Pool("MaxPool", true)},
      {"MaxPoolWithArgmax", "T", kFloats, MaxPoolWithArgmax},
      {"MaxPoolGrad", "TTT", kFloats, MaxPoolGrad(false)},
      {"MaxPoolGradV2", "TTTii", kFloats, MaxPoolGrad(true)},
      {"AvgPool", "T", kFloats, Pool("AvgPool")},
      {"AvgPoolGrad", "iT", kFloats, AvgPoolGrad},
  };
}

}  // namespace mortise::tensorflow
