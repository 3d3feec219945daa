// Resize and Upsample. What Mortise's Resize does not cover is made one axis at
// a time, from pixels and weights that the host works out.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "translations/table.h"

namespace mortise::onnx {
namespace {

// How one axis is resized. Coordinates are float32, as they are in ONNX
// Runtime, since their rounding decides which pixel is the nearest.
struct Stretch {
  int64_t from, to;
  float scale = 1;
  float start = 0, end = 1;  // The part that tf_crop_and_resize takes.

  bool changes() const {
    return from != to || scale != 1 || start != 0 || end != 1;
  }
};

std::vector<float> DemandedFloats(const Use& u, size_t input) {
  if (!u.has(input) || u[input].count() == 0) return {};
  const Array content = u.call().Content(u[input]);
  std::vector<float> numbers(content.count());
  for (int64_t i = 0; i < content.count(); ++i) {
    numbers[i] = static_cast<float>(content.Get(i));
  }
  return numbers;
}

class Resizing {
 public:
  explicit Resizing(const Use& u)
      : u_(u),
        mode_(u.Text("mode", "nearest")),
        coordinates_(u.opset() < 11 ? "asymmetric"
                                    : u.Text("coordinate_transformation_mode",
                                             "half_pixel")),
        rounding_(u.Text("nearest_mode", "round_prefer_floor")),
        cubic_a_(u.Real("cubic_coeff_a", -0.75)),
        antialias_(u.Flag("antialias")),
        excludes_(u.Flag("exclude_outside")) {
    for (const int64_t size : u[0].shape()) axes_.push_back({size, size});
    ReadSizes();
  }

  Expr Result() const {
    Expr x = u_[0];
    if (std::ranges::none_of(axes_, &Stretch::changes)) return x;
    if (const std::optional<Expr> y = ByOurResize(x)) return *y;
    if (mode_ != "nearest") x = x.Widened();
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
      if (axes_[axis].changes()) x = Resampled(x, axis);
    }
    return x.Cast(u_.output_dtype());
  }

 private:
  void ReadSizes() {
    const Expr x = u_[0];
    const Integers axes = u_.List("axes", Ascending(0, x.rank()));
    const size_t count = axes.size();
    std::vector<float> scales = DemandedFloats(u_, u_.opset() < 11 ? 1 : 2);
    if (const auto* stated = u_.node().Find<std::vector<double>>("scales")) {
      scales.assign(stated->begin(), stated->end());
    }
    const Integers sizes = u_.ListOrInput("sizes", 3);
    u_.Require(scales.size() + sizes.size() == count &&
                   (scales.empty() || sizes.empty()),
               "each axis needs either a scale or a size");
    for (size_t i = 0; i < sizes.size(); ++i) {
      const auto from = static_cast<float>(x.size(axes[i]));
      u_.Require(from > 0 || sizes[i] == 0, "there is no pixel to sample");
      scales.push_back(from > 0 ? static_cast<float>(sizes[i]) / from : 1);
    }
    const std::string policy = u_.Text("keep_aspect_ratio_policy", "stretch");
    const bool keeps_ratio = !sizes.empty() && policy != "stretch";
    if (keeps_ratio) {
      const auto [least, most] = std::ranges::minmax(scales);
      scales.assign(count, policy == "not_larger" ? least : most);
    }
    const bool crops = coordinates_ == "tf_crop_and_resize";
    const std::vector<float> roi =
        crops ? DemandedFloats(u_, 1) : std::vector<float>{};
    u_.Require(!crops || roi.size() == 2 * count, "roi needs two ends an axis");
    for (size_t i = 0; i < count; ++i) {
      Stretch& s = axes_[x.Axis(axes[i])];
      s.scale = scales[i];
      const float length = s.scale * static_cast<float>(s.from);
      u_.Require(s.scale >= 0 && length < 0x1p31f,
                 "a scale or a size is out of range");
      s.to = keeps_ratio     ? std::lround(length)
             : sizes.empty() ? static_cast<int64_t>(length)
                             : sizes[i];
      if (!crops) continue;
      s.start = roi[i];
      s.end = roi[i + count];
      u_.Require(std::abs(s.start) + std::abs(s.end) < 0x1p20f,
                 "roi is out of range");
    }
  }

  // Gives the coordinate in x that an output pixel samples.
  float Source(const Stretch& s, int64_t output) const {
    const auto i = static_cast<float>(output),
               from = static_cast<float>(s.from), to = static_cast<float>(s.to);
    if (coordinates_ == "asymmetric") return i / s.scale;
    if (coordinates_ == "tf_half_pixel_for_nn") return (i + 0.5f) / s.scale;
    if (coordinates_ == "align_corners") {
      return s.to > 1 ? i * (from - 1) / (to - 1) : 0;
    }
    if (coordinates_ == "tf_crop_and_resize") {
      return s.to > 1 ? s.start * (from - 1) +
                            i * (s.end - s.start) * (from - 1) / (to - 1)
                      : (s.start + s.end) * (from - 1) / 2;
    }
    if (coordinates_ == "pytorch_half_pixel" && s.to == 1) return 0;
    const float offset = coordinates_ == "half_pixel_symmetric"
                             ? from / 2 * (1 - to / (s.scale * from))
                             : 0;
    return offset + (i + 0.5f) / s.scale - 0.5f;
  }

  Integers NearestPixels(const Stretch& s) const {
    // Before opset 11 the spec is silent, and this is what ONNX Runtime does.
    const std::string rounding = u_.opset() >= 11 ? rounding_
                                 : s.scale < 1    ? "ceil"
                                                  : "floor";
    Integers pixels(s.to);
    for (int64_t i = 0; i < s.to; ++i) {
      // As in ONNX Runtime, what float32 has rounded off a tie is still a tie.
      constexpr double kSlack = 1e-6;
      const double at = Source(s, i);
      const double pixel = rounding == "floor"  ? std::floor(at)
                           : rounding == "ceil" ? std::ceil(at)
                           : rounding == "round_prefer_ceil"
                               ? std::floor(at + 0.5 + kSlack)
                               : std::ceil(at - 0.5 - kSlack);
      pixels[i] = std::clamp<int64_t>(std::llround(pixel), 0, s.from - 1);
    }
    return pixels;
  }

  double Weight(double distance) const {
    const double d = std::abs(distance), a = cubic_a_;
    if (mode_ == "linear") return std::max(1 - d, 0.0);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
  }

  Expr Interpolated(const Expr& x, int64_t axis) const {
    const Stretch& s = axes_[axis];
    // Antialiasing widens the filter by as much as the axis shrinks.
    const double density = antialias_ && s.to > 0 ? std::min(s.scale, 1.0f) : 1;
    const int64_t radius =
        std::llround(std::ceil((mode_ == "linear" ? 1 : 2) / density));
    Integers pixels;
    std::vector<double> weights;
    for (int64_t i = 0; i < s.to; ++i) {
      const double at = Source(s, i);
      for (int64_t tap = 1 - radius; tap <= radius; ++tap) {
        const int64_t pixel = std::llround(std::floor(at)) + tap;
        pixels.push_back(std::clamp<int64_t>(pixel, 0, s.from - 1));
        weights.push_back(
            excludes_ && pixel != pixels.back()
                ? 0
                : Weight((static_cast<double>(pixel) - at) * density));
      }
      const std::span own(weights.end() - 2 * radius, weights.end());
      const double total = std::accumulate(own.begin(), own.end(), 0.0);
      for (double& weight : own) weight /= total == 0 ? 1 : total;
    }
    const Expr taps = x.Gather(axis, x.Indices(pixels));
    return (taps * x.Table({std::ssize(weights)}, weights).Along(axis, x))
        .Regroup(axis, axis + 1, {s.to, 2 * radius})
        .Reduce("Sum", {axis + 1}, false);
  }

  Expr Resampled(const Expr& x, int64_t axis) const {
    const Stretch& s = axes_[axis];
    const Expr y = mode_ == "nearest"
                       ? x.Gather(axis, x.Indices(NearestPixels(s)))
                       : Interpolated(x, axis);
    if (coordinates_ != "tf_crop_and_resize") return y;
    Integers inside(s.to);
    for (int64_t i = 0; i < s.to; ++i) {
      inside[i] =
          Source(s, i) >= 0 && Source(s, i) <= static_cast<float>(s.from - 1);
    }
    return Where(x.Indices(inside).Cast(kBool).Along(axis, y), y,
                 u_.Real("extrapolation_value"));
  }

  // Gives the step with which Mortise's Resize, with its `coordinates`, samples
  // an axis just as this node does; or nothing if it cannot.
  std::optional<double> StepFor(const Stretch& s,
                                const std::string& coordinates) const {
    const bool corners = coordinates == "align_corners";
    if (s.to <= corners) return s.changes() ? std::nullopt : std::optional(1.0);
    const double step = corners ? static_cast<double>(s.from - 1) /
                                      static_cast<double>(s.to - 1)
                                : 1.0 / s.scale;
    if (mode_ != "nearest") {
      const bool is_same =
          coordinates == coordinates_ ||
          (coordinates == "half_pixel" && (s.to > 1 || !s.changes()) &&
           coordinates_ == "pytorch_half_pixel");
      return is_same ? std::optional(step) : std::nullopt;
    }
    if (corners) return std::nullopt;
    const Integers pixels = NearestPixels(s);
    const double offset = coordinates == "half_pixel" ? 0.5 : 0;
    for (int64_t i = 0; i < s.to; ++i) {
      const double ours = std::floor((static_cast<double>(i) + offset) * step);
      if (std::min<int64_t>(std::llround(ours), s.from - 1) != pixels[i]) {
        return std::nullopt;
      }
    }
    return step;
  }

  std::optional<Expr> ByOurResize(const Expr& x) const {
    if ((x.rank() != 3 && x.rank() != 4) || !IsFloat(x.dtype()) ||
        axes_[0].changes() || axes_[1].changes() || antialias_ || excludes_ ||
        (mode_ == "cubic" && cubic_a_ != -0.75) ||
        coordinates_ == "tf_crop_and_resize") {
      return std::nullopt;
    }
    const bool is_line = x.rank() == 3;
    const Stretch height = is_line ? Stretch{1, 1} : axes_[2];
    const Stretch& width = axes_.back();
    for (const char* coordinates :
         {"asymmetric", "half_pixel", "align_corners"}) {
      const std::optional<double> down = StepFor(height, coordinates);
      const std::optional<double> across = StepFor(width, coordinates);
      if (!down || !across) continue;
      const Expr y =
          (is_line ? x.Unsqueeze(2) : x)
              .Apply("Resize", {{"size", Integers{height.to, width.to}},
                                {"method", mode_},
                                {"coordinates", coordinates},
                                {"height_step", *down},
                                {"width_step", *across},
                                {"data_format", "NCHW"}});
      return is_line ? y.At(2, 0) : y;
    }
    return std::nullopt;
  }

  const Use& u_;
  const std::string mode_, coordinates_, rounding_;
  const double cubic_a_;
  const bool antialias_, excludes_;
  std::vector<Stretch> axes_;
};

Expr Resize(const Use& u) { return Resizing(u).Result(); }

bool InterpolatesIntegers(const Node& node) {
  return !IsFloat(node.inputs[0].dtype()) &&
         node.Get<std::string>("mode", "nearest") != "nearest";
}

}  // namespace

void AddResizing(Table& table) {
  table.Add("Resize", 10, 19, Resize)
      .Takes("antialias axes cubic_coeff_a exclude_outside extrapolation_value")
      .Takes("mode=nearest|linear|cubic")
      .Takes("nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil")
      .Takes("keep_aspect_ratio_policy=stretch|not_larger|not_smaller")
      .Takes(
          "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|"
          "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|"
          "tf_crop_and_resize")
      .Unless("it interpolates integers", InterpolatesIntegers);
  table.Add("Upsample", 7, 9, Resize)
      .Takes("scales mode=nearest|linear")
      .Unless("it interpolates integers", InterpolatesIntegers);
}

}  // namespace mortise::onnx
