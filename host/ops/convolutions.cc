// Conv2D, its grouped form, and the gradients of both.

#include <algorithm>

#include "windows.h"

namespace mortise::ops {
namespace {

int64_t GroupsOf(const Op& op) {
  const int64_t* groups = op.Find<int64_t>("groups");
  return groups ? *groups : 1;
}

Shape Convolved(Inference& in, const Shape& images, const Shape& filter) {
  in.Require(filter.size() == 4, "the filter must have rank 4");
  Integers extents = BoundedList(in, "dilations", 2, 1);
  for (size_t i = 0; i < 2; ++i) {
    in.Require(filter[i] != 0, "the filter has no height or width");
    extents[i] = filter[i] == kUnknown
                     ? kUnknown
                     : in.Plus(in.Times(filter[i] - 1, extents[i]), 1);
    in.Require(extents[i] <= INT32_MAX, "the dilated filter is too large");
  }
  Shape result = Slide(in, images, extents);
  int64_t& channels = result[Layout(in.signature().op).channels];
  const int64_t groups = GroupsOf(in.signature().op);
  in.Require(groups > 0 && (filter[3] == kUnknown || filter[3] % groups == 0),
             "groups must be positive, and divide the filter's last dimension");
  in.Merge(channels, in.Times(filter[2], groups),
           "the channels of the images and the filter");
  channels = filter[3];
  return result;
}

// Turns the three tensors of a convolution into matrices, one for each group,
// such that y = x filter. A row of x then holds all that one window reads.
class AsMatrices {
 public:
  AsMatrices(const Formula& f, const Shape& x, const Shape& filter,
             const Shape& y)
      : f_(f),
        layout_(f.op),
        groups_(GroupsOf(f.op)),
        filter_(filter),
        down_(TapsAlong(0, x, y)),
        across_(TapsAlong(1, x, y)),
        batch_(x[0]) {}

  Term FromX(const Term& x) const {
    const Term windows = down_.Gather(f_, across_.Gather(f_, x));
    return Grouped(windows.Reshape(WindowShape()), WindowOrder(), 3);
  }
  Term FromFilter(const Term& filter) const {
    return Grouped(filter.Reshape(FilterShape()), {1, 0, 2}, 1);
  }
  Term FromY(const Term& y) const {
    return Grouped(y.Reshape(PixelShape()), PixelOrder(), 2);
  }

  Term ToX(const Term& matrices) const {
    Shape shape = WindowShape();
    const auto group = shape.begin() + WindowOrder()[0];
    group[1] *= group[0];
    shape.erase(group);
    const Term windows = Ungrouped(matrices, WindowShape(), WindowOrder());
    return across_.Scatter(f_, down_.Scatter(f_, windows.Reshape(shape)));
  }
  Term ToFilter(const Term& matrices) const {
    return Ungrouped(matrices, FilterShape(), {1, 0, 2}).Reshape(filter_);
  }
  Term ToY(const Term& matrices, const Shape& y) const {
    return Ungrouped(matrices, PixelShape(), PixelOrder()).Reshape(y);
  }

 private:
  Taps TapsAlong(int64_t i, const Shape& x, const Shape& y) const {
    const int64_t axis = layout_.height + i;
    const int64_t stride = f_.Get<Integers>("strides")[i];
    const int64_t dilation = f_.Get<Integers>("dilations")[i];
    const int64_t before = f_.Get<Integers>("paddings")[2 * i];
    return {axis, x[axis], y[axis], filter_[i],
            [=](int64_t output, int64_t tap) {
              return output * stride + tap * dilation - before;
            }};
  }

  // Each shape has the channels split into groups. Each order then brings the
  // groups to the front, followed by the matrices' rows and their columns.
  bool channels_first() const { return layout_.channels == 1; }
  Shape InLayout(const Shape& pixels, int64_t channels) const {
    return channels_first() ? Joined({{batch_, groups_, channels}, pixels})
                            : Joined({{batch_}, pixels, {groups_, channels}});
  }
  Shape WindowShape() const {
    return InLayout(Joined({down_.shape, across_.shape}), filter_[2]);
  }
  Integers WindowOrder() const {
    return channels_first() ? Integers{1, 0, 3, 5, 4, 6, 2}
                            : Integers{5, 0, 1, 3, 2, 4, 6};
  }
  Shape PixelShape() const {
    return InLayout({down_.shape[0] * across_.shape[0]}, filter_[3] / groups_);
  }
  Integers PixelOrder() const {
    return channels_first() ? Integers{1, 0, 3, 2} : Integers{2, 0, 1, 3};
  }
  Shape FilterShape() const {
    return {ElementCount(Part(filter_, 0, 3)), groups_, filter_[3] / groups_};
  }

  // One group gives a plain matrix, since some devices multiply no batches.
  Term Grouped(const Term& term, const Integers& order,
               int64_t row_axes) const {
    const Term moved = term.Transpose(order);
    const Shape matrix = {ElementCount(Part(moved.shape(), 1, 1 + row_axes)),
                          ElementCount(Part(moved.shape(), 1 + row_axes))};
    return moved.Reshape(groups_ == 1 ? matrix : Joined({{groups_}, matrix}));
  }
  static Term Ungrouped(const Term& matrices, const Shape& shape,
                        const Integers& order) {
    Shape moved;
    for (const int64_t axis : order) moved.push_back(shape[axis]);
    return matrices.Reshape(moved).Transpose(Inverted(order));
  }

  const Formula& f_;
  Layout layout_;
  int64_t groups_;
  Shape filter_;
  Taps down_, across_;
  int64_t batch_;
};

// With an empty tensor, the output is a sum of no terms.
Expansion ByMatrices(Term (*multiply)(const Expanding&)) {
  return By([=](const Expanding& f) {
    if (f.In(0).count() == 0 || f.In(1).count() == 0 ||
        ElementCount(f.output().shape) == 0) {
      return f.Fill(f.output(), 0);
    }
    constexpr std::string_view kGrouped = "Grouped";
    if (f.op.name.starts_with(kGrouped) && GroupsOf(f.op) == 1) {
      return f.Run(f.op.name.c_str() + kGrouped.size(), f.x,
                   f.Attributes("groups"));
    }
    return multiply(f);
  });
}

Samples ConvolutionSamples() {
  return {Of({{1, 4, 4, 2}, {3, 3, 2, 2}}),
          Of({{2, 4, 5, 2}, {2, 3, 2, 3}}, Padded("SAME", {2, 2})),
          Of({{2, 2, 4, 5}, {3, 2, 2, 3}},
             Padded("SAME", {1, 2}, {{"data_format", "NCHW"}})),
          Of({{1, 3, 4, 2}, {2, 2, 2, 1}},
             Padded("EXPLICIT", {2, 1}, {{"paddings", Integers{3, 0, 1, 2}}})),
          Of({{1, 6, 5, 1}, {2, 2, 1, 2}},
             Padded("SAME", {1, 1}, {{"dilations", Integers{3, 2}}})),
          Of({{1, 6, 6, 1}, {2, 2, 1, 1}}, Padded("VALID", {3, 3})),
          Of({{1, 2, 2, 1}, {3, 3, 1, 2}}),
          Of({{0, 3, 3, 2}, {2, 2, 2, 2}}),
          Of({{1, 3, 3, 0}, {2, 2, 0, 2}}),
          Of({{1, 3, 3, 2}, {2, 2, 2, 0}}),
          Of({{3, 9, 10, 17}, {3, 3, 17, 19}}, Padded("SAME", {1, 1})),
          Of({{1, 1, kLong, 1}, {1, 2, 1, 1}})};
}

// Layers of ResNet-50 and of Whisper, and ViT's patches. The images are cut
// down where the reference would take too long.
Samples ConvolutionsOfModels() {
  const auto pytorch = [](Shape x, Shape filter, int64_t stride, Integers pad) {
    return Of({std::move(x), std::move(filter)},
              Padded("EXPLICIT", {stride, stride},
                     {{"paddings", std::move(pad)}, Format(true)}));
  };
  return {pytorch({1, 3, 64, 64}, {7, 7, 3, 64}, 2, {3, 3, 3, 3}),
          Of({{1, 4, 4, 256}, {3, 3, 256, 256}}, Padded("SAME", {1, 1})),
          pytorch({1, 2048, 3, 3}, {1, 1, 2048, 512}, 1, {0, 0, 0, 0}),
          pytorch({1, 3, 32, 224}, {16, 16, 3, 768}, 16, {0, 0, 0, 0}),
          pytorch({1, 80, 1, 150}, {1, 3, 80, 384}, 1, {0, 0, 1, 1})};
}

// The numbers are the batch, the height, the width, and the channels that go
// into and come out of each group.
Sample SizedConvolution(const Sizes& n, int64_t groups) {
  const bool channels_first = n.Choose(2);
  const int64_t taps = n.Choose(5) == 4 ? 1 : 3;
  const int64_t stride = n.Choose(3) == 2 ? 2 : 1;
  return Of({Images(channels_first, n[0], n[1], n[2], n[3] * groups),
             {taps, taps, n[3], n[4] * groups}},
            Padded("SAME", {stride, stride}, {Format(channels_first)}));
}

Sample InGroups(int64_t groups, Sample sample) {
  sample.attributes.push_back({"groups", groups});
  return sample;
}

Samples GroupedSamples() {
  return {
      InGroups(2, Of({{1, 4, 4, 4}, {3, 3, 2, 2}})),
      InGroups(3, Of({{2, 4, 5, 3}, {2, 3, 1, 3}}, Padded("SAME", {2, 2}))),
      InGroups(2, Of({{2, 2, 4, 5}, {3, 2, 1, 6}},
                     Padded("SAME", {1, 2}, {Format(true)}))),
      InGroups(2, Of({{1, 6, 3, 4}, {2, 2, 3, 4}},
                     Padded("EXPLICIT", {2, 1},
                            {{"paddings", Integers{3, 0, 1, 2}},
                             {"dilations", Integers{1, 2}},
                             Format(true)}))),
      InGroups(1, Of({{1, 3, 3, 2}, {2, 2, 2, 3}})),
      InGroups(2, Of({{0, 3, 3, 2}, {2, 2, 1, 2}})),
      InGroups(2, Of({{1, 3, 3, 0}, {2, 2, 0, 2}})),
      InGroups(19, Of({{3, 9, 10, 19}, {3, 3, 1, 19}}, Padded("SAME", {1, 1}))),
      InGroups(2, Of({{1, 1, kLong, 2}, {1, 2, 1, 2}}))};
}

// Layers of MobileNet, ConvNeXt and ResNeXt.
Samples GroupedOfModels() {
  return {InGroups(144, Of({{1, 28, 28, 144}, {3, 3, 1, 144}},
                           Padded("SAME", {2, 2}))),
          InGroups(768, Of({{1, 768, 7, 7}, {7, 7, 1, 768}},
                           Padded("SAME", {1, 1}, {Format(true)}))),
          InGroups(32, Of({{1, 256, 14, 14}, {3, 3, 8, 256}},
                          Padded("SAME", {1, 1}, {Format(true)})))};
}

// The three convolutions are the partial derivatives of one function that is
// linear in the images, the filter and dy. So each one's gradient is another.
// The one of the three tensors that is null is the one to compute.
Tensor Convolve(Backward& b, const Tensor& images, const Tensor& filter,
                const Tensor& dy) {
  const std::string name = b.op.name.substr(0, b.op.name.find("Backprop"));
  std::vector<Attribute> attributes = b.op.attributes;
  std::erase_if(attributes, [](const Attribute& each) {
    return each.name.ends_with("_shape");
  });
  if (!dy.get()) return b.ops(name, {images, filter}, attributes);
  attributes.push_back({images.get() ? "filter_shape" : "input_shape",
                        ListOf(b.shape(b.input))});
  return images.get() ? b.ops(name + "BackpropFilter", {images, dy}, attributes)
                      : b.ops(name + "BackpropInput", {filter, dy}, attributes);
}

OpDefinition Conv2D() {
  return {
      .name = "Conv2D",
      .operands = "x, filter",
      .input_count = 2,
      .dtypes = Floats(),
      .attributes = Sliding({Optional({"dilations", Integers{1, 1}})}),
      .meaning =
          "The correlation of x with `filter`, which is [height, "
          "width, input channels, output channels] in both layouts. "
          "Padding is zeros; whether those make NaN of an infinity "
          "in the filter is left open.",
      .accuracy = Accuracy::kSummed,
      .is_one_product = true,
      .shape_rule =
          [](Inference& in) {
            in.Output(in.T({0, 1}), Convolved(in, in.shape(0), in.shape(1)));
          },
      .expand = ByMatrices([](const Expanding& f) {
        const AsMatrices as(f, f.shape(0), f.shape(1), f.output().shape);
        return as.ToY(as.FromX(f.In(0)).MatMul(as.FromFilter(f.In(1))),
                      f.output().shape);
      }),
      .gradient =
          [](Backward& b) {
            return b.input == 0 ? Convolve(b, {}, b.x[1], b.dy)
                                : Convolve(b, b.x[0], {}, b.dy);
          },
      .samples = ConvolutionSamples,
      .model_samples = ConvolutionsOfModels,
      .sized = [](const Sizes& n) { return SizedConvolution(n, 1); },
      .size_count = 5};
}

OpDefinition GroupedConv2D() {
  OpDefinition op = Conv2D();
  op.name = "GroupedConv2D";
  op.attributes.insert(op.attributes.begin(), Required({"groups", 0}));
  op.meaning =
      "Conv2D, with the channels of x and of the output each cut into `groups` "
      "equal runs. A run of the output reads only the same run of x, so "
      "`filter` is [height, width, input channels / groups, output channels]. "
      "With a group for each channel of x, it is a depthwise convolution.";
  op.samples = GroupedSamples;
  op.model_samples = GroupedOfModels;
  op.sized = [](const Sizes& n) {
    Sizes own = n;
    // Every few variants are depthwise, which has kernels of its own.
    if (n.Choose(4) < 2 && n[3] * n[4] < n[5])
      own.numbers[3] = own.numbers[4] = 1;
    return InGroups(n[5], SizedConvolution(own, n[5]));
  };
  op.size_count = 6;
  return op;
}

OpDefinition BackpropInput(const OpDefinition& forward) {
  OpDefinition op = forward;
  op.name += "BackpropInput";
  op.operands = "filter, dy";
  op.attributes.insert(op.attributes.begin(),
                       Required({"input_shape", Integers{}}));
  op.meaning = "The gradient of that convolution with respect to x.";
  // The expansion adds up products, where windows overlap.
  op.is_one_product = false;
  op.shape_rule = [](Inference& in) {
    const Shape images = in.ShapeAttribute("input_shape");
    RequireGradient(in, 1, Convolved(in, images, in.shape(0)));
    in.Output(in.T({0, 1}), images);
  };
  op.expand = ByMatrices([](const Expanding& f) {
    const AsMatrices as(f, f.output().shape, f.shape(0), f.shape(1));
    return as.ToX(
        as.FromY(f.In(1)).MatMul(as.FromFilter(f.In(0)), false, true));
  });
  op.gradient = [](Backward& b) {
    return b.input == 0 ? Convolve(b, b.dy, {}, b.x[1])
                        : Convolve(b, b.dy, b.x[0], {});
  };
  DeriveGradientSamples(op, forward, 0, "input_shape");
  return op;
}

OpDefinition BackpropFilter(const OpDefinition& forward) {
  OpDefinition op = forward;
  op.name += "BackpropFilter";
  op.operands = "x, dy";
  op.attributes.insert(op.attributes.begin(),
                       Required({"filter_shape", Integers{}}));
  op.meaning = "Its gradient with respect to `filter`.";
  op.shape_rule = [](Inference& in) {
    const Shape filter = in.ShapeAttribute("filter_shape");
    RequireGradient(in, 1, Convolved(in, in.shape(0), filter));
    in.Output(in.T({0, 1}), filter);
  };
  op.expand = ByMatrices([](const Expanding& f) {
    const AsMatrices as(f, f.shape(0), f.output().shape, f.shape(1));
    return as.ToFilter(as.FromX(f.In(0)).MatMul(as.FromY(f.In(1)), true));
  });
  op.gradient = [](Backward& b) {
    return b.input == 0 ? Convolve(b, {}, b.dy, b.x[1])
                        : Convolve(b, b.x[0], b.dy, {});
  };
  DeriveGradientSamples(op, forward, 1, "filter_shape");
  return op;
}

}  // namespace

Definitions Convolutions() {
  const OpDefinition plain = Conv2D(), grouped = GroupedConv2D();
  return {plain,   BackpropInput(plain),   BackpropFilter(plain),
          grouped, BackpropInput(grouped), BackpropFilter(grouped)};
}

}  // namespace mortise::ops
