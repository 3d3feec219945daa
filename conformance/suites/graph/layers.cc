// Motifs of products, convolutions and attention.

#include <cmath>
#include <numeric>

#include "suites/graph/motifs.h"

namespace mortise::conformance {
namespace {

Source AnyByte() { return {SampleInput::kBytes}; }

// Gives the weights of sums of so many terms, perhaps made from a constant.
ValueId Weights(Sketch& s, const TensorType& type, int64_t terms) {
  const Source source{.scale = 1 / std::sqrt(terms + 1)};
  const Shape& shape = type.shape;
  switch (s.Below(8)) {
    case 0: {
      Integers perm(shape.size());
      std::iota(perm.rbegin(), perm.rend(), 0);
      const Shape reversed(shape.rbegin(), shape.rend());
      return s.Transpose(s.Parameter({type.dtype, reversed}, source), perm);
    }
    case 1: {
      const DType stored = s.OneOf({kFloat16, kBFloat16, kFloat32});
      return s.Cast(s.Parameter({stored, shape}, source), type.dtype);
    }
    case 2: {
      const DType stored = s.OneOf({kInt8, kUInt8});
      // There is one scale, or one for each index along one axis.
      Shape each(s.Below(std::ssize(shape) + 1), 1);
      if (!each.empty()) each[0] = shape[shape.size() - each.size()];
      return s.Run("Dequantize",
                   {s.Parameter({stored, shape}, AnyByte()),
                    s.Parameter({type.dtype, each},
                                {SampleInput::kSmall, {}, source.scale}),
                    s.OneIn(2) ? s.Scalar(stored, stored == kUInt8 ? 128 : 0)
                               : s.Parameter({stored, each}, AnyByte())});
    }
    default:
      return s.Parameter(type, source);
  }
}

ValueId AddBlockProduct(Sketch& s, ValueId x, int64_t columns) {
  const int64_t bits = s.OneOf({4, 8});
  const int64_t block = s.OneOf({16, 32});
  const Shape each = {columns, (s.shape(x).back() + block - 1) / block};
  return s.Run(
      "BlockQuantizedMatMul",
      {x,
       s.Parameter({kUInt8, {columns, each[1], block * bits / 8}}, AnyByte()),
       s.Parameter({s.dtype(x), each}, {SampleInput::kSmall}),
       s.Parameter({kUInt8, each}, IndicesBelow(int64_t{1} << bits))},
      {{"bits", bits}});
}

// A product of 8-bit integers, between a Quantize and a scale.
ValueId AddIntegerProduct(Sketch& s, ValueId x, int64_t columns) {
  const ValueId zero = s.Scalar(kUInt8, 120);
  const ValueId bytes =
      s.Run("Quantize", {x, s.Scalar(s.dtype(x), 0.03), zero});
  const ValueId weights =
      s.Parameter({kInt8, {s.shape(x).back(), columns}}, AnyByte());
  const ValueId sums =
      s.Run("IntegerMatMul", {bytes, weights, zero, s.Scalar(kInt8, 0)});
  const ValueId scaled = s.Run(
      "Mul",
      {s.Cast(sums, kFloat32),
       s.Parameter({kFloat32, {columns}}, {SampleInput::kSmall, {}, 0.01})});
  return s.dtype(x) == kFloat32 ? scaled : s.Cast(scaled, s.dtype(x));
}

ValueId ThroughBytes(Sketch& s, ValueId x) {
  const ValueId scale = s.Scalar(s.dtype(x), 0.015);
  const ValueId zero = s.Scalar(s.OneOf({kInt8, kUInt8}), 100);
  return s.Run("Dequantize",
               {s.Run("Quantize", {x, scale, zero}), scale, zero});
}

ValueId MatMul(Sketch& s, ValueId a, ValueId b, int64_t transpose_b,
               int64_t transpose_a = 0) {
  return s.Run("MatMul", {a, b},
               {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
}

// The steps of an epilogue, in their usual order.
enum class Step { kScale, kBias, kResidual, kActivation };

ValueId AddStep(Sketch& s, Step step, ValueId x, bool channels_first) {
  if (step == Step::kActivation) return AddActivation(s, x);
  const Shape shape = s.shape(x);
  const DType dtype = s.dtype(x);
  const TensorType vector{dtype, {channels_first ? shape[1] : shape.back()}};
  const Attribute format{"data_format", channels_first ? "NCHW" : "NHWC"};
  if (step == Step::kScale && s.OneIn(2)) {
    return s.Run(
        "BatchNorm",
        {x, s.Parameter(vector), s.Parameter(vector), s.Parameter(vector),
         s.Parameter(vector, {SampleInput::kPositive})},
        {format});
  }
  if (step == Step::kBias && s.OpOf({"BiasAdd", "Add"}, dtype) == "BiasAdd") {
    return s.Run("BiasAdd", {x, s.Parameter(vector)}, {format});
  }
  ValueId other = 0;
  if (step == Step::kResidual) {
    const std::optional<ValueId> earlier = s.Earlier(s.type(x), x);
    other = earlier && !s.OneIn(3) ? *earlier : s.Input(s.type(x));
  } else {
    TensorType type = vector;
    if (channels_first) type.shape.resize(shape.size() - 1, 1);
    other = s.Parameter(type);
  }
  const char* op = step == Step::kScale ? "Mul" : s.OneIn(4) ? "Sub" : "Add";
  return s.OneIn(3) ? s.Run(op, {other, x}) : s.Run(op, {x, other});
}

// Adds a convolution of images. With `same`, they keep their shape.
ValueId AddConvolution(Sketch& s, ValueId x, bool channels_first, bool same) {
  const int64_t channels = s.shape(x)[channels_first ? 1 : 3];
  int64_t groups = 1;
  if (channels > 1 && s.OneIn(5)) {
    groups = channels % 2 == 0 && s.OneIn(2) ? 2 : channels;
  }
  const int64_t outputs = same          ? channels
                          : groups == 1 ? s.Extent(32)
                                        : groups * s.Between(1, 2);
  const int64_t height = s.OneOf({1, 1, 3, 3, 3, 2, 5});
  const int64_t width = s.OneIn(6) ? s.Between(1, 3) : height;
  Op op{groups > 1 ? "GroupedConv2D" : "Conv2D",
        {{"data_format", channels_first ? "NCHW" : "NHWC"},
         {"padding", same || !s.OneIn(4) ? "SAME" : "VALID"}}};
  if (groups > 1) op.attributes.push_back({"groups", groups});
  if (!same && s.OneIn(3)) {
    op.attributes.push_back({"strides", Integers{2, s.Between(1, 2)}});
  } else if (s.OneIn(8)) {
    op.attributes.push_back({"dilations", Integers{2, 2}});
  }
  const TensorType filter{s.dtype(x),
                          {height, width, channels / groups, outputs}};
  return s.RunAll(
      op, {x, Weights(s, filter, height * width * channels / groups)})[0];
}

ValueId AddPool(Sketch& s, ValueId x, bool channels_first) {
  const int64_t window = s.Between(2, 3);
  const int64_t stride = s.Between(1, 2);
  return s.Run(s.OpOf({"MaxPool", "AvgPool"}, s.dtype(x)), {x},
               {{"window", Integers{window, window}},
                {"strides", Integers{stride, stride}},
                {"padding", "SAME"},
                {"data_format", channels_first ? "NCHW" : "NHWC"}});
}

// Makes [batch, length, heads * width] into [batch, heads, length, width].
ValueId SplitHeads(Sketch& s, ValueId x, int64_t heads, int64_t width) {
  const Shape shape = s.shape(x);
  if (s.OneIn(10)) return s.Reshape(x, {shape[0], heads, shape[1], width});
  return s.Transpose(s.Reshape(x, {shape[0], shape[1], heads, width}),
                     {0, 2, 1, 3});
}

// Gives the queries, keys and values of some tokens, in that order.
std::vector<ValueId> Project(Sketch& s, ValueId x, const Integers& heads,
                             int64_t width) {
  const int64_t way = s.Below(3);
  const int64_t all = (heads[0] + heads[1] + heads[2]) * width;
  const ValueId joined = way == 0 ? AddProduct(s, x, all) : x;
  std::vector<ValueId> parts;
  int64_t begin = 0;
  for (const int64_t count : heads) {
    TensorType type = s.type(x);
    const int64_t size = type.shape[2] = count * width;
    ValueId part = way == 0   ? s.Slice(joined, 2, begin, size)
                   : way == 1 ? AddProduct(s, x, size)
                              : s.Input(type);
    if (way == 1 && s.OneIn(2)) part = AddStep(s, Step::kBias, part, false);
    parts.push_back(SplitHeads(s, part, count, width));
    begin += size;
  }
  return parts;
}

ValueId Mask(Sketch& s, DType dtype, const Shape& scores) {
  if (s.OneIn(3)) return s.Scalar(kBool, 1);
  const Shape shape =
      s.OneOf<Shape>({{scores[2], scores[3]}, {scores[0], 1, 1, scores[3]}});
  return s.Parameter({s.OneIn(2) ? kBool : dtype, shape});
}

ValueId SpeltOutAttention(Sketch& s, const std::vector<ValueId>& qkv) {
  const DType dtype = s.dtype(qkv[0]);
  ValueId scores =
      s.OneIn(2) ? MatMul(s, qkv[0], qkv[1], 1)
                 : MatMul(s, qkv[0], s.Transpose(qkv[1], {0, 1, 3, 2}), 0);
  scores = s.OneIn(2) ? s.Run("Mul", {scores, s.Scalar(dtype, 0.25)})
                      : s.Run("Div", {scores, s.Scalar(dtype, 3)});
  if (!s.OneIn(3)) {
    const ValueId mask = Mask(s, dtype, s.shape(scores));
    scores = s.dtype(mask) == kBool
                 ? s.Run("Select", {mask, scores, s.Scalar(dtype, -100)})
                 : s.Run("Add", {scores, mask});
  }
  return MatMul(s, s.Run("Softmax", {scores}), qkv[2], 0);
}

}  // namespace

ValueId AddProduct(Sketch& s, ValueId x, int64_t columns) {
  const Shape shape = s.shape(x);
  const DType dtype = s.dtype(x);
  if (s.OneIn(6)) {
    const std::string op =
        s.OpOf({"BlockQuantizedMatMul", "Quantize", "MatMul"}, dtype);
    if (op == "BlockQuantizedMatMul") return AddBlockProduct(s, x, columns);
    if (op == "Quantize" && s.OneIn(2)) return AddIntegerProduct(s, x, columns);
    if (op == "Quantize") x = ThroughBytes(s, x);
  }
  const int64_t flipped = s.Below(2);
  TensorType type{dtype, {shape.back(), columns}};
  if (flipped) std::swap(type.shape[0], type.shape[1]);
  if (shape.size() > 2 && s.OneIn(6)) {
    type.shape.insert(type.shape.begin(), shape[shape.size() - 3]);
  }
  // Tied weights are used twice, perhaps once of each way round.
  const std::optional<ValueId> tied = s.Earlier(type, x);
  const ValueId weights =
      tied && s.OneIn(2) ? *tied : Weights(s, type, shape.back());
  if (!s.OneIn(8)) return MatMul(s, x, weights, flipped);
  Integers perm(shape.size());
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm.back(), perm[perm.size() - 2]);
  return MatMul(s, s.Transpose(x, perm), weights, flipped, 1);
}

ValueId AddEpilogue(Sketch& s, ValueId x, bool channels_first) {
  std::vector<Step> steps;
  if (s.OneIn(4)) steps.push_back(Step::kScale);
  if (!s.OneIn(3)) steps.push_back(Step::kBias);
  if (s.OneIn(2)) steps.push_back(Step::kResidual);
  if (!s.OneIn(3)) steps.push_back(Step::kActivation);
  if (s.OneIn(3)) s.Shuffle(steps);
  const TensorType type = s.type(x);
  for (const Step step : steps) {
    if (s.OneIn(12)) s.Expose(x);
    const ValueId y =
        s.OneIn(8) ? AddElementwise(s, x) : AddStep(s, step, x, channels_first);
    if (s.type(y) != type) break;
    x = y;
  }
  return x;
}

void DrawProducts(Sketch& s) {
  TensorType type{s.FloatFor("MatMul"), {s.Extent(32), s.Extent(64)}};
  if (s.OneIn(6)) type.shape[0] = s.OneOf<int64_t>({1, type.shape[1]});
  if (s.OneIn(3)) type.shape.insert(type.shape.begin(), s.Extent(3));
  ValueId x = s.Input(type);
  if (s.OneIn(5)) x = AddNorm(s, x);
  for (int64_t left = s.OneOf({1, 1, 2, 2, 3}); left > 0; --left) {
    const int64_t columns = s.OneIn(3) ? type.shape.back() : s.Extent(64);
    ValueId y = AddEpilogue(s, AddProduct(s, x, columns));
    if (s.OneIn(6)) y = s.Run("Mul", {y, AddProduct(s, x, columns)});
    x = y;
  }
  if (s.OneIn(8)) x = MatMul(s, x, x, 1);
  if (s.OneIn(4)) x = s.OneIn(2) ? AddNorm(s, x) : AddRearranging(s, x);
}

void DrawConvolutions(Sketch& s) {
  ValueId x = s.Input({s.FloatFor("Conv2D"),
                       {s.Extent(2), s.Extent(9), s.Extent(9), s.Extent(16)}});
  const bool channels_first = s.OneIn(2);
  const Integers to_first = {0, 3, 1, 2};
  const Integers to_last = {0, 2, 3, 1};
  if (channels_first) {
    const Shape last = s.shape(x);
    x = s.OneIn(4)
            ? s.Transpose(x, to_first)
            : s.Input({s.dtype(x), {last[0], last[3], last[1], last[2]}});
  }
  if (s.OneIn(5)) {
    const Integers paddings = channels_first ? Integers{0, 0, 0, 0, 1, 0, 1, 2}
                                             : Integers{0, 0, 1, 0, 1, 2, 0, 0};
    x = s.Run("Pad", {x},
              {{"paddings", paddings}, {"value", s.OneOf({0.0, 1.0})}});
  }
  for (int64_t left = s.OneOf({1, 2, 2, 3}); left > 0; --left) {
    const bool same = s.OneIn(2);
    const ValueId y = AddEpilogue(s, AddConvolution(s, x, channels_first, same),
                                  channels_first);
    if (same && s.OneIn(6)) {
      x = s.Run("Concat", {x, y}, {{"axis", s.Between(1, 3)}});
    } else {
      x = s.OneIn(5) ? AddPool(s, y, channels_first) : y;
    }
  }
  const int64_t ending = s.Below(8);
  if (ending == 0) s.Transpose(x, channels_first ? to_last : to_first);
  if (ending == 1) AddRearranging(s, x);
  if (ending == 2) {
    const Integers axes = channels_first ? Integers{2, 3} : Integers{1, 2};
    const ValueId features = s.Run("Mean", {x}, {{"axes", axes}});
    AddProduct(s, features, s.Extent(16));
  }
}

void DrawAttention(Sketch& s) {
  const DType dtype = s.FloatFor("MatMul");
  const bool spelt_out =
      s.OpOf({"Attention", "Attention", "Softmax"}, dtype) == "Softmax";
  const int64_t groups = s.Between(1, 3);
  const int64_t heads = !spelt_out && s.OneIn(3) ? 2 * groups : groups;
  const int64_t batch = s.Extent(2);
  const int64_t length = s.OneIn(6) ? heads : s.Extent(17);
  const int64_t width = s.OneIn(6) ? length : s.Extent(16);
  const ValueId x = s.Input({dtype, {batch, length, s.Extent(16)}});
  std::vector<ValueId> qkv = Project(s, x, {heads, groups, groups}, width);
  const int64_t past = s.OneIn(3) ? s.Extent(64) : 0;
  const auto position = static_cast<double>(s.Below(past + 1));
  const bool grows = s.OneIn(3);
  for (size_t i = 1; i < 3 && past > 0; ++i) {
    const ValueId cache =
        s.Leaf(Graph::kDonated,
               {dtype, {batch, groups, past + (grows ? 0 : length), width}});
    qkv[i] = grows
                 ? s.Run("Concat", {cache, qkv[i]}, {{"axis", 2}})
                 : s.Run("UpdateSlice", {cache, qkv[i],
                                         s.Leaf(Graph::kInput, {kInt64, {4}},
                                                Exactly({0, 0, position, 0}))});
    s.Expose(qkv[i]);
  }
  ValueId y = 0;
  if (spelt_out) {
    y = SpeltOutAttention(s, qkv);
  } else {
    qkv.push_back(Mask(s, dtype, {batch, heads, length, past + length}));
    qkv.push_back(s.Parameter({kInt64, {}}, IndicesBelow(past + 2)));
    y = s.Run("Attention", qkv, {{"causal", s.Below(2)}});
  }
  if (s.OneIn(8)) return;
  y = s.Transpose(y, s.OneIn(8) ? Integers{0, 2, 3, 1} : Integers{0, 2, 1, 3});
  y = s.Reshape(y, {batch, length, heads * width});
  if (!s.OneIn(3)) AddEpilogue(s, AddProduct(s, y, s.shape(x)[2]));
}

}  // namespace mortise::conformance
