// Conv2D, GroupedConv2D and their gradients. Where neither Convolve nor oneDNN
// serves, they are sums of matrix products: one for each row of y, tap of the
// filter and group.

#include "convolution.h"

#include "kernels.h"
#include "onednn.h"
#include "staging.h"

namespace mortise::cpu {
namespace {

using Role = Convolution::Role;

class ByTaps {
 public:
  ByTaps(const Plan& plan, const Convolution& c)
      : c_(c),
        zero_(Zeros(plan)),
        multiply_(plan.loops.Of(plan.dtype(0)).multiply),
        size_(SizeOf(plan.dtype(0))) {
    if (plan.dtype(0) == kFloat32 && c.channels_last &&
        std::max(c.x.width * c.x.channels, c.y.width * c.y.channels) <=
            kLongestGemmStride) {
      multiply_ = [](const Product& product) { Gemm(product, true); };
    }
  }

  // An item is a part of the result that no other adds to: a row or a tap.
  absl::Status operator()(const Run& run) const {
    MORTISE_RETURN_IF_ERROR(zero_(run));
    const int64_t items = c_.result == Role::kY ? c_.y.count * c_.y.height
                          : c_.result == Role::kX
                              ? c_.x.count * c_.x.height
                              : c_.down.taps * c_.across.taps;
    const double cost = c_.WorkPerImage() * static_cast<double>(c_.x.count) /
                        static_cast<double>(items);
    return run.For(items, static_cast<int64_t>(std::min<double>(cost, kLarge)),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t item = begin; item < end; ++item) {
                       if (c_.result == Role::kFilter) {
                         SumTap(run, item);
                       } else {
                         SumRow(run, item);
                       }
                     }
                   });
  }

 private:
  void SumTap(const Run& run, int64_t tap) const {
    for (int64_t line = 0; line < c_.y.count * c_.y.height; ++line) {
      if (run.Ended()) return;
      AddProduct(run, line / c_.y.height, line % c_.y.height,
                 tap / c_.across.taps, tap % c_.across.taps);
    }
  }

  void SumRow(const Run& run, int64_t line) const {
    const int64_t height = c_.result == Role::kY ? c_.y.height : c_.x.height;
    for (int64_t h = 0; h < c_.down.taps && !run.Ended(); ++h) {
      int64_t row = line % height;
      if (c_.result == Role::kX) {
        // The row of y, if any, whose tap h lies on this row of x.
        const int64_t distance = row - c_.down.Input(0, h);
        row = distance / c_.down.stride;
        if (distance < 0 || distance % c_.down.stride != 0 ||
            row >= c_.y.height) {
          continue;
        }
      }
      for (int64_t w = 0; w < c_.across.taps; ++w) {
        AddProduct(run, line / height, row, h, w);
      }
    }
  }

  // For tap (h, w), and the pixels of a row of y at which it is in the image.
  void AddProduct(const Run& run, int64_t image, int64_t row, int64_t h,
                  int64_t w) const {
    const int64_t x_row = c_.down.Input(row, h);
    const int64_t left = c_.across.Input(0, w);
    if (x_row < 0 || x_row >= c_.x.height || left >= c_.x.width) return;
    const int64_t stride = c_.across.stride;
    const int64_t first = left < 0 ? DivideUp(-left, stride) : 0;
    const int64_t pixels =
        std::min(c_.y.width, DivideUp(c_.x.width - left, stride)) - first;
    if (pixels <= 0) return;

    const int64_t in = c_.x.channels / c_.groups;
    const int64_t out = c_.y.channels / c_.groups;
    const int64_t stride_in =
        c_.y.channels;  // That of the filter's third axis.
    char* x = c_.Find(run, Role::kX) +
              c_.x.At(image, x_row, c_.across.Input(first, w)) * size_;
    char* y = c_.Find(run, Role::kY) + c_.y.At(image, row, first) * size_;
    char* tap = c_.Find(run, Role::kFilter) +
                (h * c_.across.taps + w) * in * stride_in * size_;
    for (int64_t group = 0; group < c_.groups; ++group) {
      char* own_x = x + group * in * c_.x.channel_stride * size_;
      char* own_y = y + group * out * c_.y.channel_stride * size_;
      char* own_tap = tap + group * out * size_;
      const Grid xs{own_x, std::min(stride, c_.x.width) * c_.x.pixel_stride,
                    c_.x.channel_stride};
      const Grid ys{own_y, c_.y.pixel_stride, c_.y.channel_stride};
      if (c_.result == Role::kY) {
        multiply_({pixels,
                   out,
                   in,
                   xs,
                   {own_tap, stride_in, 1},
                   own_y,
                   ys.row,
                   ys.column});
      } else if (c_.result == Role::kX) {
        multiply_({pixels,
                   in,
                   out,
                   ys,
                   {own_tap, 1, stride_in},
                   own_x,
                   xs.row,
                   xs.column});
      } else {
        multiply_({in,
                   out,
                   pixels,
                   {own_x, xs.column, xs.row},
                   ys,
                   own_tap,
                   stride_in,
                   1});
      }
    }
  }

  Convolution c_;
  Computation zero_;
  void (*multiply_)(const Product&);
  int64_t size_;  // Of an element.
};

// oneDNN is faster on few channels. But it rearranges the filter on each call,
// which a lone image does not repay on any processor.
bool BeatsOneDnn(const Loops& loops, const Convolution& c) {
  return std::min(c.x.channels, c.y.channels) >= 32 &&
         (!loops.prefer_onednn || c.x.count == 1);
}

}  // namespace

Convolution DescribeConvolution(const Plan& plan) {
  const Role result = plan.name().ends_with("Conv2D")  ? Role::kY
                      : plan.name().ends_with("Input") ? Role::kX
                                                       : Role::kFilter;
  const int64_t* groups = plan.signature.op.Find<int64_t>("groups");
  std::vector<Shape> shapes = {plan.shape(0), plan.shape(1)};
  shapes.insert(shapes.begin() + result, plan.output().shape);
  const Shape& filter = shapes[Role::kFilter];
  const Integers& dilations = plan.Get<Integers>("dilations");
  const bool channels_last = ChannelsLast(plan);
  return {result,
          channels_last,
          Images(shapes[Role::kX], channels_last),
          Images(shapes[Role::kY], channels_last),
          Slide(plan, 0, filter[0], dilations[0]),
          Slide(plan, 1, filter[1], dilations[1]),
          groups ? *groups : 1};
}

Computation PlanConvolution(const Plan& plan) {
  if (ElementCount(plan.shape(0)) == 0 || ElementCount(plan.shape(1)) == 0) {
    return Zeros(plan);
  }
  const Convolution convolution = DescribeConvolution(plan);
  if (plan.dtype(0) == kFloat32) {
    // oneDNN's direct kernels are for NHWC, with one group or one a channel.
    const int64_t groups = convolution.groups;
    if (!convolution.channels_last &&
        (groups == 1 || (groups == convolution.x.channels &&
                         groups == convolution.y.channels))) {
      constexpr size_t kFilters[] = {0, 2, 1};  // Its operand, by the result.
      return PlanChannelsLast(plan, PlanConvolution,
                              kFilters[convolution.result]);
    }
    const bool own = groups == 1 && convolution.result == Role::kY;
    if (!own || !BeatsOneDnn(plan.loops, convolution)) {
      if (auto fast = PlanWithOneDnn(plan, convolution))
        return *std::move(fast);
    }
    if (own) {
      return [convolution, &loops = plan.loops](const Run& run) {
        return Convolve(run, loops, convolution, run.in<float>(0),
                        {{run.in(1), convolution.y.channels, 1}},
                        run.out<float>());
      };
    }
  }
  return ByTaps(plan, convolution);
}

}  // namespace mortise::cpu
