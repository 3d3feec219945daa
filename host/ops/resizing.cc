// Resize, which samples images at another size.

#include <algorithm>
#include <cmath>

#include "windows.h"

namespace mortise::ops {
namespace {

constexpr const char* kStepNames[] = {"height_step", "width_step"};

void ResizeRule(Inference& in) {
  in.RequireRank(0, 4);
  const Integers& size = BoundedList(in, "size", 2, 0);
  const bool corners = in.Get<std::string>("coordinates") == "align_corners";
  Shape shape = in.shape(0);
  for (size_t i = 0; i < 2; ++i) {
    const int64_t from =
        std::exchange(shape[Layout(in.signature().op).height + i], size[i]);
    in.Require(from != 0 || size[i] == 0, "the images have no pixel to sample");
    double& step = in.Get<double>(kStepNames[i]);
    in.Require(step >= 0 && step <= INT32_MAX, kStepNames[i],
               " must be from 0 to ", INT32_MAX);
    if (step == 0 && from != kUnknown && size[i] > corners) {
      step = static_cast<double>(from - corners) /
             static_cast<double>(size[i] - corners);
    }
  }
  in.Output(in.T(), shape);
}

// Keys' cubic, with a = -0.75, at a distance of at most 2.
double CubicWeight(double distance) {
  constexpr double kA = -0.75;
  return distance <= 1
             ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
             : kA * (((distance - 5) * distance + 8) * distance - 4);
}

// How the output samples one axis of the images: 0 for their height, or 1.
class Resampling {
 public:
  Resampling(const Formula& f, int64_t i)
      : f_(f),
        method_(f.Get<std::string>("method")),
        coordinates_(f.Get<std::string>("coordinates")),
        step_(f.Get<double>(kStepNames[i])),
        count_(method_ == "nearest"  ? 1
               : method_ == "linear" ? 2
                                     : 4),
        axis_(Layout(f.op).height + i),
        taps_(axis_, f.shape(0)[axis_], f.Get<Integers>("size")[i], count_,
              [this, last = static_cast<double>(f.shape(0)[axis_] - 1)](
                  int64_t output, int64_t tap) {
                return static_cast<int64_t>(
                    std::clamp(PixelOf(output, tap), 0.0, last));
              }) {}

  Term Apply(const Term& images) const {
    const Term samples = taps_.Gather(f_, images);
    if (count_ > 1) return Weighted(samples).Reduce("Sum", {axis_ + 1}, false);
    Shape shape = samples.shape();
    shape.erase(shape.begin() + axis_ + 1);
    return samples.Reshape(shape);
  }

  Term Undo(const Term& dy) const {
    Shape shape = dy.shape();
    shape.insert(shape.begin() + axis_ + 1, 1);
    const Term spread = dy.Reshape(shape);
    return taps_.Scatter(f_, count_ > 1 ? Weighted(spread) : spread);
  }

 private:
  double SourceOf(int64_t output) const {
    const auto at = static_cast<double>(output);
    return coordinates_ == "half_pixel" ? (at + 0.5) * step_ - 0.5 : at * step_;
  }

  double PixelOf(int64_t output, int64_t tap) const {
    if (count_ == 1 && coordinates_ == "half_pixel") {
      return std::floor((static_cast<double>(output) + 0.5) * step_);
    }
    const bool rounds = count_ == 1 && coordinates_ == "align_corners";
    return std::floor(SourceOf(output) + (rounds ? 0.5 : 0)) +
           static_cast<double>(tap - (count_ == 4));
  }

  Term Weighted(const Term& samples) const {
    std::vector<double> weights;
    for (int64_t output = 0; output < taps_.shape[0]; ++output) {
      for (int64_t tap = 0; tap < count_; ++tap) {
        const double distance =
            std::abs(SourceOf(output) - PixelOf(output, tap));
        weights.push_back(count_ == 2 ? 1 - distance : CubicWeight(distance));
      }
    }
    const Shape shape = Joined({taps_.shape, Shape(3 - axis_, 1)});
    return samples * f_.Constant({samples.dtype(), shape}, weights);
  }

  const Formula& f_;
  const std::string& method_;
  const std::string& coordinates_;
  double step_;
  int64_t count_;  // Of the taps.
  int64_t axis_;
  Taps taps_;
};

std::vector<std::string> Methods() { return {"nearest", "linear", "cubic"}; }
std::vector<std::string> Coordinates() {
  return {"half_pixel", "align_corners", "asymmetric"};
}

Sample Resized(Shape shape, Integers size, std::string method,
               std::string coordinates = "half_pixel",
               bool channels_first = false) {
  return Of({std::move(shape)}, {{"size", std::move(size)},
                                 {"method", std::move(method)},
                                 {"coordinates", std::move(coordinates)},
                                 Format(channels_first)});
}

Samples Resizings() {
  Samples samples;
  for (const std::string& method : Methods()) {
    for (const std::string& coordinates : Coordinates()) {
      const bool first = samples.size() % 2;
      samples.push_back(Resized(Images(first, 2, 3, 5, 2), {7, 3}, method,
                                coordinates, first));
    }
  }
  Sample stepped = Resized({1, 4, 3, 1}, {5, 8}, "linear");
  stepped.attributes.push_back({"height_step", 0.7});
  stepped.attributes.push_back({"width_step", 0.45});
  samples.insert(
      samples.end(),
      {stepped, Resized({1, 1, 3, 2}, {4, 1}, "cubic", "align_corners"),
       Resized({0, 2, 2, 1}, {3, 3}, "linear"),
       Resized({1, 2, 2, 1}, {0, 3}, "nearest"),
       Resized({1, 1, 1000, 1}, {1, kLong}, "linear")});
  return samples;
}

}  // namespace

Definitions Resizing() {
  return {{
      .name = "Resize",
      .operands = "x",
      .dtypes = Floats(),
      .attributes = {Required({"size", Integers{}}),
                     Choice("method", Methods()),
                     Choice("coordinates", Coordinates()),
                     Optional({kStepNames[0], 0.0}),
                     Optional({kStepNames[1], 0.0}), DataFormat()},
      .meaning =
          "The images at another `size`, [height, width]. Along each axis, "
          "output i samples x at c = (i + ½) s - ½ for `half_pixel`, and "
          "otherwise at c = i s, in float64. A step s of 0 stands for old size "
          "/ new size, each less 1 for `align_corners`; a device gets the "
          "number. `nearest` takes pixel ⌊(i + ½) s⌋, ⌊c + ½⌋ or ⌊c⌋, in the "
          "order of the `coordinates`. `linear` weighs the two pixels around "
          "c, "
          "and `cubic` four, by Keys' cubic with a = -0.75. A pixel beyond the "
          "edge is the edge's. Whether a weight of 0 makes NaN of an infinity "
          "is left open.",
      .accuracy = Accuracy::kSummed,
      .shape_rule = ResizeRule,
      .expand = By([](const Expanding& f) {
        if (ElementCount(f.output().shape) == 0) return f.Fill(f.output(), 0);
        return Resampling(f, 1).Apply(Resampling(f, 0).Apply(f.In(0)));
      }),
      .gradient =
          [](Backward& b) {
            if (b.Dy().count() == 0) return Tensor();
            return Tensor(Resampling(b, 0).Undo(Resampling(b, 1).Undo(b.Dy())));
          },
      .samples = Resizings,
      // A U-Net doubles its size, a segmenter scales its logits, and DINOv2
      // fits its position embeddings to an image.
      .model_samples = []() -> Samples {
        return {
            Resized({1, 64, 32, 32}, {64, 64}, "nearest", "asymmetric", true),
            Resized({1, 33, 33, 21}, {129, 129}, "linear", "align_corners"),
            Resized({1, 96, 37, 37}, {16, 16}, "cubic", "half_pixel", true)};
      },
      .sized =
          [](const Sizes& n) {
            const bool first = n.Choose(2);
            return Resized(Images(first, n[0], n[1], n[2], n[3]),
                           {n[1] + n[1] / 2 + 1, n[2] + 1},
                           Methods()[n.Choose(3)],
                           Coordinates()[n.Choose(9) / 3], first);
          },
      .size_count = 4,
  }};
}

}  // namespace mortise::ops
