// Convolution and pooling.

#include <algorithm>

#include "groups.h"

namespace mortise::ops {
namespace {

using Attributes = std::vector<Attribute>;

// Where the dimensions of a batch of images are. The width follows the height.
struct Layout {
  explicit Layout(const std::string& format)
      : height(format == "NHWC" ? 1 : 2), channels(format == "NHWC" ? 3 : 1) {}
  int height;
  int channels;
};

Layout LayoutOf(const Op& op) {
  return Layout(*op.Find<std::string>("data_format"));
}

AttributeDefinition DataFormat() {
  return Choice("data_format", {"NHWC", "NCHW"});
}

std::vector<AttributeDefinition> Sliding(std::vector<AttributeDefinition> own) {
  own.insert(own.end(),
             {Optional({"strides", Integers{1, 1}}),
              Choice("padding", {"VALID", "SAME", "EXPLICIT"}),
              Optional({"paddings", Integers{0, 0, 0, 0}}), DataFormat()});
  return own;
}

AttributeDefinition Dilations() {
  return Optional({"dilations", Integers{1, 1}});
}
AttributeDefinition Window() { return Required({"window", Integers{}}); }

Integers& Sizes(Inference& in, const char* name, size_t count, int64_t least) {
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

// The shape that comes of sliding a window over `images`. Makes the padding
// explicit.
Shape Slide(Inference& in, Shape images, const Integers& extents) {
  in.Require(images.size() == 4, "the images must have rank 4");
  const Integers& strides = Sizes(in, "strides", 2, 1);
  Integers& paddings = Sizes(in, "paddings", 4, 0);
  const std::string padding =
      std::exchange(in.Get<std::string>("padding"), "EXPLICIT");
  in.Require(padding == "EXPLICIT" || paddings == Integers(4),
             "paddings are for EXPLICIT padding");
  for (size_t i = 0; i < 2; ++i) {
    int64_t& size = images[LayoutOf(in.signature().op).height + i];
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

Shape Convolved(Inference& in, const Shape& images, const Shape& filter) {
  in.Require(filter.size() == 4, "the filter must have rank 4");
  Integers extents = Sizes(in, "dilations", 2, 1);
  for (size_t i = 0; i < 2; ++i) {
    in.Require(filter[i] != 0, "the filter has no height or width");
    extents[i] = filter[i] == kUnknown
                     ? kUnknown
                     : in.Plus(in.Times(filter[i] - 1, extents[i]), 1);
    in.Require(extents[i] <= INT32_MAX, "the dilated filter is too large");
  }
  Shape result = Slide(in, images, extents);
  int64_t& channels = result[LayoutOf(in.signature().op).channels];
  in.Merge(channels, filter[2], "the channels of the images and the filter");
  channels = filter[3];
  return result;
}

Shape Pooled(Inference& in, const Shape& images) {
  const Integers& window = Sizes(in, "window", 2, 1);
  Shape result = Slide(in, images, window);
  const Integers& paddings = in.Get<Integers>("paddings");
  for (size_t i = 0; i < 2; ++i) {
    const size_t axis = LayoutOf(in.signature().op).height + i;
    in.Require(std::max(paddings[2 * i], paddings[2 * i + 1]) < window[i] &&
                   (images[axis] != 0 || result[axis] == 0),
               "a window would hold nothing but padding");
  }
  return result;
}

void RequireGradient(Inference& in, size_t input, const Shape& output) {
  in.Merge(in.shape(input), output, "the shapes of dy and of the output");
}

Attributes Padded(const char* padding, Integers strides, Attributes more = {}) {
  more.push_back({"padding", padding});
  more.push_back({"strides", std::move(strides)});
  return more;
}

Samples Convolutions() {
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

Samples Poolings() {
  const auto pool = [](Shape shape, Integers window, Attributes attributes) {
    attributes.push_back({"window", std::move(window)});
    return Of({std::move(shape)}, std::move(attributes));
  };
  return {
      pool({2, 4, 4, 3}, {2, 2}, Padded("VALID", {2, 2})),
      pool({1, 4, 5, 2}, {3, 2}, {}),
      pool({2, 5, 4, 2}, {2, 3}, Padded("SAME", {2, 2})),
      pool({2, 2, 4, 5}, {3, 2},
           Padded("SAME", {1, 2}, {{"data_format", "NCHW"}})),
      pool({1, 3, 4, 2}, {3, 2},
           Padded("EXPLICIT", {2, 1}, {{"paddings", Integers{2, 0, 1, 1}}})),
      pool({1, 6, 5, 1}, {1, 2}, Padded("VALID", {3, 3})),
      pool({1, 3, 3, 1}, {1, 4}, {}),
      pool({1, 3, 3, 1}, {4, 4}, Padded("SAME", {1, 1})),
      pool({0, 4, 4, 2}, {2, 2}, {}),
      pool({1, 4, 4, 0}, {2, 2}, {}),
      pool({1, 0, 4, 2}, {2, 2}, Padded("SAME", {1, 1})),
      pool({2, 6, 6, 19}, {3, 3}, Padded("SAME", {2, 2})),
      pool({1, 1, kLong, 1}, {1, 2}, {})};
}

// The samples of a gradient op: those of the op itself, with dy as one more
// input, and one input perhaps given by its shape alone.
Samples GradientSamples(const char* forward, int by_shape,
                        const char* attribute) {
  const OpDefinition& definition = *FindOp(forward);
  Samples samples = definition.samples();
  for (Sample& sample : samples) {
    std::vector<TensorType> types;
    for (const SampleInput& input : sample.inputs) {
      types.push_back({kFloat32, input.shape});
    }
    const Op op = *CompleteAttributes(definition, {forward, sample.attributes});
    sample.inputs.push_back(
        Any(Infer(definition, op, types)->outputs[0].shape));
    if (!attribute) continue;
    sample.attributes.push_back({attribute, ListOf(types[by_shape].shape)});
    sample.inputs.erase(sample.inputs.begin() + by_shape);
  }
  return samples;
}

// The three convolutions are the partial derivatives of one function that is
// linear in the images, the filter and dy. So each one's gradient is another.
Tensor Convolve(Backward& b, const Tensor& images, const Tensor& filter,
                const Tensor& dy) {
  Attributes attributes = b.op.attributes;
  std::erase_if(attributes, [](const Attribute& each) {
    return each.name.ends_with("_shape");
  });
  if (!dy.get()) return b.ops("Conv2D", {images, filter}, attributes);
  attributes.push_back({images.get() ? "filter_shape" : "input_shape",
                        ListOf(b.shape(b.input))});
  return images.get() ? b.ops("Conv2DBackpropFilter", {images, dy}, attributes)
                      : b.ops("Conv2DBackpropInput", {filter, dy}, attributes);
}

OpDefinition Conv2D() {
  return {
      .name = "Conv2D",
      .operands = "x, filter",
      .input_count = 2,
      .dtypes = Floats(),
      .attributes = Sliding({Dilations()}),
      .meaning =
          "The correlation of x with `filter`, which is [height, "
          "width, input channels, output channels] in both layouts. "
          "Padding is zeros; whether those make NaN of an infinity "
          "in the filter is left open.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            in.Output(in.T({0, 1}), Convolved(in, in.shape(0), in.shape(1)));
          },
      .gradient =
          [](Backward& b) {
            return b.input == 0 ? Convolve(b, {}, b.x[1], b.dy)
                                : Convolve(b, b.x[0], {}, b.dy);
          },
      .samples = Convolutions};
}

OpDefinition Conv2DBackpropInput() {
  return {
      .name = "Conv2DBackpropInput",
      .operands = "filter, dy",
      .input_count = 2,
      .dtypes = Floats(),
      .attributes =
          Sliding({Required({"input_shape", Integers{}}), Dilations()}),
      .meaning = "The gradient of Conv2D with respect to x.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            const Shape images = in.ShapeAttribute("input_shape");
            RequireGradient(in, 1, Convolved(in, images, in.shape(0)));
            in.Output(in.T({0, 1}), images);
          },
      .gradient =
          [](Backward& b) {
            return b.input == 0 ? Convolve(b, b.dy, {}, b.x[1])
                                : Convolve(b, b.dy, b.x[0], {});
          },
      .samples = [] { return GradientSamples("Conv2D", 0, "input_shape"); }};
}

OpDefinition Conv2DBackpropFilter() {
  return {
      .name = "Conv2DBackpropFilter",
      .operands = "x, dy",
      .input_count = 2,
      .dtypes = Floats(),
      .attributes =
          Sliding({Required({"filter_shape", Integers{}}), Dilations()}),
      .meaning = "The gradient of Conv2D with respect to `filter`.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            const Shape filter = in.ShapeAttribute("filter_shape");
            RequireGradient(in, 1, Convolved(in, in.shape(0), filter));
            in.Output(in.T({0, 1}), filter);
          },
      .gradient =
          [](Backward& b) {
            return b.input == 0 ? Convolve(b, {}, b.dy, b.x[1])
                                : Convolve(b, b.x[0], b.dy, {});
          },
      .samples = [] { return GradientSamples("Conv2D", 1, "filter_shape"); }};
}

OpDefinition Pool(const char* name, const char* meaning,
                  Tensor (*gradient)(Backward&)) {
  return {.name = name,
          .operands = "x",
          .dtypes = Floats(),
          .attributes = Sliding({Window()}),
          .meaning = meaning,
          .shape_rule =
              [](Inference& in) { in.Output(in.T(), Pooled(in, in.shape(0))); },
          .gradient = gradient,
          .samples = Poolings};
}

Tensor MaxPoolGradient(Backward& b) {
  return b.ops("MaxPoolGrad", {b.x[0], b.dy},
               b.Attributes("include_batch_in_index"));
}

OpDefinition MaxPoolWithArgmax() {
  OpDefinition op = Pool(
      "MaxPoolWithArgmax",
      "MaxPool, and as int64 where each window's first greatest element is, "
      "with NaN as greatest: its row-major index in its own image, in x's "
      "layout, or with `include_batch_in_index` in all of x.",
      MaxPoolGradient);
  op.output_count = 2;
  op.attributes.push_back(Boolean("include_batch_in_index"));
  op.shape_rule = [](Inference& in) {
    const Shape pooled = Pooled(in, in.shape(0));
    in.Output(in.T(), pooled);
    in.Output(kInt64, pooled);
  };
  op.samples = [] {
    Samples samples = Poolings();
    samples.push_back(samples[0]);
    samples.back().attributes.push_back({"include_batch_in_index", 1});
    return samples;
  };
  return op;
}

OpDefinition MaxPoolGrad() {
  return {
      .name = "MaxPoolGrad",
      .operands = "x, dy",
      .input_count = 2,
      .dtypes = Floats(),
      .attributes = Sliding({Window()}),
      .meaning =
          "The gradient of MaxPool: each element of dy is added where "
          "MaxPoolWithArgmax points.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            RequireGradient(in, 1, Pooled(in, in.shape(0)));
            in.Output(in.T({0, 1}), in.shape(0));
          },
      .gradient =
          [](Backward& b) {
            if (b.input == 0) return Tensor();
            const Op argmax{"MaxPoolWithArgmax",
                            b.Attributes("", {{"include_batch_in_index", 1}})};
            return b.ops("Gather", {b.Reshape(b.dy, {ElementCount(b.shape(0))}),
                                    b.ops.Execute(argmax, {b.x[0]}, 2)[1]});
          },
      .samples = [] { return GradientSamples("MaxPool", 0, nullptr); }};
}

OpDefinition AvgPool() {
  OpDefinition op = Pool(
      "AvgPool", "The mean of each window, with padding left out of the count.",
      [](Backward& b) {
        return b.ops("AvgPoolGrad", {b.dy},
                     b.Attributes("", {{"input_shape", ListOf(b.shape(0))}}));
      });
  op.accuracy = Accuracy::kSummed;
  return op;
}

OpDefinition AvgPoolGrad() {
  return {
      .name = "AvgPoolGrad",
      .operands = "dy",
      .dtypes = Floats(),
      .attributes = Sliding({Required({"input_shape", Integers{}}), Window()}),
      .meaning = "The gradient of AvgPool.",
      .accuracy = Accuracy::kSummed,
      .shape_rule =
          [](Inference& in) {
            const Shape images = in.ShapeAttribute("input_shape");
            RequireGradient(in, 0, Pooled(in, images));
            in.Output(in.T(), images);
          },
      .gradient =
          [](Backward& b) {
            return b.ops("AvgPool", {b.dy}, b.Attributes("input_shape"));
          },
      .samples = [] { return GradientSamples("AvgPool", 0, "input_shape"); }};
}

// To pool over channels, we reshape the images so that the channels of each
// pixel form a row, and pool along the rows. This gives that shape, and sets
// the attributes with which to pool it.
Shape AsRows(const Op& op, const Shape& images, Attributes& pooling) {
  const int channels = LayoutOf(op).channels;
  const Integers window = {*op.Find<int64_t>("window"), 1};
  pooling = {{"window", window}, {"strides", window}};
  return {ElementCount(Part(images, 0, channels)), images[channels], 1,
          ElementCount(Part(images, channels + 1))};
}

OpDefinition DepthwiseMaxPool() {
  return {
      .name = "DepthwiseMaxPool",
      .operands = "x",
      .dtypes = Floats(),
      .attributes = {Required({"window", 0}), DataFormat()},
      .meaning =
          "The greatest of each run of `window` channels. The window "
          "divides their number.",
      .runner = Runner::kHost,
      .shape_rule =
          [](Inference& in) {
            in.RequireRank(0, 4);
            Shape shape = in.shape(0);
            int64_t& channels = shape[LayoutOf(in.signature().op).channels];
            const int64_t window = in.Get<int64_t>("window");
            in.Require(window > 0 && (channels <= 0 || channels % window == 0),
                       "the window must divide the channels");
            if (channels > 0) channels /= window;
            in.Output(in.T(), shape);
          },
      .expand =
          [](OpChain& ops, const Signature& signature,
             const std::vector<Tensor>& x) {
            Attributes pooling;
            const Shape rows =
                AsRows(signature.op, signature.inputs[0].shape, pooling);
            const Tensor pooled =
                ops("MaxPool", {ops("Reshape", x, {{"shape", ListOf(rows)}})},
                    pooling);
            return std::vector{
                ops("Reshape", {pooled},
                    {{"shape", ListOf(signature.outputs[0].shape)}})};
          },
      .gradient =
          [](Backward& b) {
            Attributes pooling;
            const Tensor x =
                b.Reshape(b.x[0], AsRows(b.op, b.shape(0), pooling));
            const Tensor dy =
                b.Reshape(b.dy, AsRows(b.op, b.output_shape(), pooling));
            return b.Reshape(b.ops("MaxPoolGrad", {x, dy}, pooling),
                             b.shape(0));
          },
      .samples = []() -> Samples {
        return {Of({{2, 2, 3, 6}}, {{"window", 3}}),
                Of({{2, 4, 2, 3}}, {{"window", 2}, {"data_format", "NCHW"}}),
                Of({{0, 2, 2, 4}}, {{"window", 2}}),
                Of({{1, 2, 2, 0}}, {{"window", 2}})};
      }};
}

}  // namespace

OpGroup Windows() {
  return {
      "Convolution and pooling",
      "Images are [batch, height, width, channels], or for `NCHW` [batch, "
      "channels, height, width]. `window`, `strides` and `dilations` are "
      "[height, width], and `paddings` is [top, bottom, left, right]. `SAME` "
      "pads so that the output has ceil(size / stride) elements, with the odd "
      "one at the end. A device always gets `EXPLICIT`, with the paddings "
      "worked "
      "out. The output has (size + paddings - window + stride) / stride "
      "elements, rounded toward zero, which may be none. A pool's padding is "
      "less than its window.",
      {Conv2D(), Conv2DBackpropInput(), Conv2DBackpropFilter(),
       Pool("MaxPool",
            "The greatest in each window, or NaN if any is. Padding is left "
            "out.",
            MaxPoolGradient),
       MaxPoolWithArgmax(), MaxPoolGrad(), AvgPool(), AvgPoolGrad(),
       DepthwiseMaxPool()}};
}

}  // namespace mortise::ops
