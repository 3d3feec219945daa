// The pools, and their gradients.

#include <algorithm>

#include "windows.h"

namespace mortise::ops {
namespace {

AttributeDefinition Window() { return Required({"window", Integers{}}); }

Shape Pooled(Inference& in, const Shape& images) {
  const Integers& window = BoundedList(in, "window", 2, 1);
  Shape result = Slide(in, images, window);
  const Integers& paddings = in.Get<Integers>("paddings");
  for (size_t i = 0; i < 2; ++i) {
    const size_t axis = Layout(in.signature().op).height + i;
    in.Require(std::max(paddings[2 * i], paddings[2 * i + 1]) < window[i] &&
                   (images[axis] != 0 || result[axis] == 0),
               "a window would hold nothing but padding");
  }
  return result;
}

// A pool's windows over images of shape `x`, for its expansion. Each starts at
// its first pixel that is no padding. One that holds fewer pixels than another
// is filled up: with its own last pixel if `repeats`, and otherwise with zeros.
class PoolWindows {
 public:
  PoolWindows(const Formula& f, const Shape& x, const Shape& y, bool repeats)
      : f_(f),
        down_(TapsAlong(0, x, y, repeats)),
        across_(TapsAlong(1, x, y, repeats)) {}

  // Gives the output's shape, with an axis of taps after its height and after
  // its width.
  Term Gather(const Term& images) const {
    return down_.Gather(f_, across_.Gather(f_, images));
  }
  Integers tap_axes() const { return {down_.axis + 1, down_.axis + 3}; }

  // Gives the output's shape, with all the taps along one more axis.
  Term GatherLast(const Term& images) const {
    const Term moved =
        Gather(images).Transpose(down_.axis == 1 ? Integers{0, 1, 3, 5, 2, 4}
                                                 : Integers{0, 1, 2, 4, 3, 5});
    return moved.Reshape(
        Joined({Part(moved.shape(), 0, 4), {moved.size(4) * moved.size(5)}}));
  }

  // Adds each element of dy to every pixel of its window.
  Term Spread(const Term& dy) const {
    Shape single = dy.shape();
    single.insert(single.begin() + down_.axis + 2, 1);
    single.insert(single.begin() + down_.axis + 1, 1);
    Shape all = single;
    all[down_.axis + 1] = down_.shape[1];
    all[down_.axis + 3] = across_.shape[1];
    return across_.Scatter(
        f_, down_.Scatter(f_, dy.Reshape(single).BroadcastTo(all)));
  }

  // How many pixels each window holds, shaped to broadcast against the output.
  Term Counts(DType dtype) const {
    const auto along = [&](const Taps& taps) {
      std::vector<double> counts(taps.shape[0]);
      for (size_t i = 0; i < taps.pixels.size(); ++i) {
        counts[i / taps.shape[1]] += taps.pixels[i] < taps.size;
      }
      return f_.Constant({dtype, Along(taps.axis, taps.shape[0], 4)}, counts);
    };
    return along(down_) * along(across_);
  }

 private:
  Taps TapsAlong(int64_t i, const Shape& x, const Shape& y,
                 bool repeats) const {
    const int64_t axis = Layout(f_.op).height + i;
    const int64_t size = x[axis];
    const int64_t window = f_.Get<Integers>("window")[i];
    const int64_t stride = f_.Get<Integers>("strides")[i];
    const int64_t before = f_.Get<Integers>("paddings")[2 * i];
    return {axis, size, y[axis], std::min(window, size),
            [=](int64_t output, int64_t tap) {
              const int64_t start = output * stride - before;
              const int64_t last = std::min(start + window, size) - 1;
              const int64_t pixel = std::max<int64_t>(start, 0) + tap;
              return pixel <= last ? pixel : repeats ? last : size;
            }};
  }

  const Formula& f_;
  Taps down_, across_;
};

// `pool` need not deal with an empty tensor.
Expansion ByWindows(std::vector<Term> (*pool)(const Expanding&)) {
  return ByAll([=](const Expanding& f) {
    if (ElementCount(f.output().shape) > 0 &&
        f.In(f.x.size() - 1).count() > 0) {
      return pool(f);
    }
    std::vector<Term> zeros;
    for (const TensorType& type : f.outputs) zeros.push_back(f.Fill(type, 0));
    return zeros;
  });
}

Sample Pooling(Shape shape, Integers window,
               std::vector<Attribute> attributes) {
  attributes.push_back({"window", std::move(window)});
  return Of({std::move(shape)}, std::move(attributes));
}

Samples Poolings() {
  return {
      Pooling({2, 4, 4, 3}, {2, 2}, Padded("VALID", {2, 2})),
      Pooling({1, 4, 5, 2}, {3, 2}, {}),
      Pooling({2, 5, 4, 2}, {2, 3}, Padded("SAME", {2, 2})),
      Pooling({2, 2, 4, 5}, {3, 2},
              Padded("SAME", {1, 2}, {{"data_format", "NCHW"}})),
      Pooling({1, 3, 4, 2}, {3, 2},
              Padded("EXPLICIT", {2, 1}, {{"paddings", Integers{2, 0, 1, 1}}})),
      Pooling({1, 6, 5, 1}, {1, 2}, Padded("VALID", {3, 3})),
      Pooling({1, 3, 3, 1}, {1, 4}, {}),
      Pooling({1, 3, 3, 1}, {4, 4}, Padded("SAME", {1, 1})),
      Pooling({0, 4, 4, 2}, {2, 2}, {}),
      Pooling({1, 4, 4, 0}, {2, 2}, {}),
      Pooling({1, 0, 4, 2}, {2, 2}, Padded("SAME", {1, 1})),
      Pooling({2, 6, 6, 19}, {3, 3}, Padded("SAME", {2, 2})),
      Pooling({1, 1, kLong, 1}, {1, 2}, {})};
}

OpDefinition Pool(const char* name, const char* meaning,
                  std::vector<Term> (*expansion)(const Expanding&),
                  Tensor (*gradient)(Backward&)) {
  return {
      .name = name,
      .operands = "x",
      .dtypes = Floats(),
      .attributes = Sliding({Window()}),
      .meaning = meaning,
      .shape_rule =
          [](Inference& in) { in.Output(in.T(), Pooled(in, in.shape(0))); },
      .expand = ByWindows(expansion),
      .gradient = gradient,
      .samples = Poolings,
      // The first and the last pool of ResNet-50.
      .model_samples = []() -> Samples {
        return {
            Pooling({1, 64, 56, 112}, {3, 3},
                    Padded("EXPLICIT", {2, 2},
                           {{"paddings", Integers{1, 1, 1, 1}}, Format(true)})),
            Pooling({2, 7, 7, 2048}, {7, 7}, {})};
      },
      .sized =
          [](const Sizes& n) {
            const int64_t stride = n.Choose(3) == 0 ? 1 : 2;
            const int64_t window = n.Choose(3) == 2 ? 2 : 3;
            return Pooling(
                Images(n.Choose(2), n[0], n[1], n[2], n[3]), {window, window},
                Padded("SAME", {stride, stride}, {Format(n.Choose(2))}));
          },
      .size_count = 4};
}

Tensor MaxPoolGradient(Backward& b) {
  return b.ops("MaxPoolGrad", {b.x[0], b.dy},
               b.Attributes("include_batch_in_index"));
}

OpDefinition MaxPool() {
  return Pool(
      "MaxPool",
      "The greatest in each window, or NaN if any is. Padding is left out.",
      [](const Expanding& f) {
        const PoolWindows windows(f, f.shape(0), f.output().shape, true);
        return std::vector{
            windows.Gather(f.In(0)).Reduce("Max", windows.tap_axes(), false)};
      },
      MaxPoolGradient);
}

std::vector<Term> GreatestAndWhere(const Expanding& f) {
  const Term x = f.In(0);
  const PoolWindows windows(f, x.shape(), f.output().shape, true);
  const Term taps = windows.GatherLast(x).Apply("ArgMax", {{"axis", 4}});
  const Term where = windows.GatherLast(f.Iota(x.count()).Reshape(x.shape()))
                         .With("Gather", {taps}, {{"batch_dims", 4}});
  const Term image_size = f.Index(x.count() / x.size(0));
  return {x.Flat().Gather(0, where), f.Get<int64_t>("include_batch_in_index")
                                         ? where
                                         : where.With("Mod", {image_size})};
}

OpDefinition MaxPoolWithArgmax() {
  OpDefinition op = Pool(
      "MaxPoolWithArgmax",
      "MaxPool, and as int64 where each window's first greatest element is, "
      "with NaN as greatest: its row-major index in its own image, in x's "
      "layout, or with `include_batch_in_index` in all of x.",
      GreatestAndWhere, MaxPoolGradient);
  op.output_count = 2;
  op.attributes.push_back(Boolean("include_batch_in_index"));
  op.shape_rule = [](Inference& in) {
    const Shape pooled = Pooled(in, in.shape(0));
    in.Output(in.T(), pooled);
    in.Output(kInt64, pooled);
  };
  Sample whole_batch = Poolings()[0];
  whole_batch.attributes.push_back({"include_batch_in_index", 1});
  AddSamples(op, {whole_batch});
  return op;
}

// Where in all of x, the first input, each window's first greatest element is.
Term Winners(const Formula& f) {
  const Op argmax{"MaxPoolWithArgmax",
                  f.Attributes("", {{"include_batch_in_index", 1}})};
  return f.In(0).ApplyAll(argmax, 2)[1];
}

OpDefinition MaxPoolGrad() {
  OpDefinition op = {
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
      .expand = ByWindows([](const Expanding& f) {
        const Term flat = f.In(1).With("GatherGrad", {Winners(f)},
                                       {{"shape", Integers{f.In(0).count()}}});
        return std::vector{flat.Reshape(f.shape(0))};
      }),
      .gradient =
          [](Backward& b) {
            return b.input == 0 ? Tensor()
                                : b.Dy().Flat().Gather(0, Winners(b));
          }};
  DeriveGradientSamples(op, MaxPool());
  return op;
}

OpDefinition AvgPool() {
  OpDefinition op = Pool(
      "AvgPool", "The mean of each window, with padding left out of the count.",
      [](const Expanding& f) {
        const PoolWindows windows(f, f.shape(0), f.output().shape, false);
        return std::vector{
            windows.Gather(f.In(0)).Reduce("Sum", windows.tap_axes(), false) /
            windows.Counts(f.output().dtype)};
      },
      [](Backward& b) {
        return b.ops("AvgPoolGrad", {b.dy},
                     b.Attributes("", {{"input_shape", ListOf(b.shape(0))}}));
      });
  op.accuracy = Accuracy::kSummed;
  return op;
}

OpDefinition AvgPoolGrad() {
  OpDefinition op = {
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
      .expand = ByWindows([](const Expanding& f) {
        const PoolWindows windows(f, f.output().shape, f.shape(0), false);
        return std::vector{
            windows.Spread(f.In(0) / windows.Counts(f.output().dtype))};
      }),
      .gradient =
          [](Backward& b) {
            return b.ops("AvgPool", {b.dy}, b.Attributes("input_shape"));
          }};
  DeriveGradientSamples(op, AvgPool(), 0, "input_shape");
  return op;
}

// To pool over channels, we reshape the images so that the channels of each
// pixel form a row, and pool along the rows. This gives that shape, and sets
// the attributes with which to pool it.
Shape AsRows(const Op& op, const Shape& images,
             std::vector<Attribute>& pooling) {
  const int channels = Layout(op).channels;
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
            int64_t& channels = shape[Layout(in.signature().op).channels];
            const int64_t window = in.Get<int64_t>("window");
            in.Require(window > 0 && (channels <= 0 || channels % window == 0),
                       "the window must divide the channels");
            if (channels > 0) channels /= window;
            in.Output(in.T(), shape);
          },
      .expand = By([](const Expanding& f) {
        std::vector<Attribute> pooling;
        const Term rows = f.In(0).Reshape(AsRows(f.op, f.shape(0), pooling));
        return rows.Apply("MaxPool", pooling).Reshape(f.output().shape);
      }),
      .gradient =
          [](Backward& b) {
            std::vector<Attribute> pooling;
            const Term x = b.In(0).Reshape(AsRows(b.op, b.shape(0), pooling));
            const Term dy =
                b.Dy().Reshape(AsRows(b.op, b.output_shape(), pooling));
            return x.With("MaxPoolGrad", {dy}, pooling).Reshape(b.shape(0));
          },
      .samples = []() -> Samples {
        return {Of({{2, 2, 3, 6}}, {{"window", 3}}),
                Of({{2, 4, 2, 3}}, {{"window", 2}, {"data_format", "NCHW"}}),
                Of({{0, 2, 2, 4}}, {{"window", 2}}),
                Of({{1, 2, 2, 0}}, {{"window", 2}})};
      }};
}

}  // namespace

Definitions Pools() {
  return {MaxPool(), MaxPoolWithArgmax(), MaxPoolGrad(),
          AvgPool(), AvgPoolGrad(),       DepthwiseMaxPool()};
}

}  // namespace mortise::ops
