// Ops on quantised tensors, whose integers stand for floats.

#include <algorithm>
#include <cmath>

#include "groups.h"

namespace mortise::ops {
namespace {

void RequireOneOf(Inference& in, size_t input, const char* what,
                  std::initializer_list<DType> dtypes) {
  std::string names;
  for (const DType dtype : dtypes) {
    names += Cat(names.empty() ? "" : ", ", ToString(dtype));
  }
  in.Require(std::count(dtypes.begin(), dtypes.end(), in.dtype(input)) > 0,
             "the dtype of ", what, " must be one of ", names);
}

// Covers all of a dtype of 8 bits, where Any stays below 100.
SampleInput Bytes(Shape shape, DType dtype) {
  return {std::move(shape), SampleInput::kBytes, dtype};
}

// Gives samples of Quantize, in which the integers are of `dtype`.
Sample Quantising(const Shape& shape, const Shape& parameters, DType dtype) {
  SampleInput scales = Positive(parameters);
  // Small enough for some of the results to reach the ends of 8 bits.
  if (ElementCount(parameters) == 1) scales = Listed(parameters, {0.013});
  return With({Any(shape), scales, Any(parameters, dtype)});
}

OpDefinition Quantize() {
  return {
      .name = "Quantize",
      .operands = "x, scale, zero_point",
      .input_count = 3,
      .dtypes = Floats(),
      .meaning =
          "Round(x / scale) + zero_point, stopped at the ends of the range of "
          "zero_point's dtype: int8, uint8 or int16. The division is in "
          "float32, unless T is float64. NaN gives zero_point.",
      .accuracy = Accuracy::kRounded,
      .shape_rule =
          [](Inference& in) {
            in.T({0, 1});
            RequireOneOf(in, 2, "zero_point", {kInt8, kUInt8, kInt16});
            in.RequireBroadcast(1, in.shape(0));
            in.RequireBroadcast(2, in.shape(0));
            in.Output(in.dtype(2), in.shape(0));
          },
      .expand = By([](const Expanding& f) {
        const Term steps = (f.In(0) / f.In(1)).Apply("Round");
        const Term zero = f.In(2).Cast(steps.dtype());
        return steps.Equals(steps)
            .Select(steps + zero, zero)
            .Cast(f.output().dtype);
      }),
      .samples = []() -> Samples {
        return {Quantising({2, 19}, {}, kInt8),
                Quantising({3, 4}, {3, 1}, kUInt8),
                Quantising({2, 3, 4}, {4}, kInt16),
                Quantising({}, {}, kUInt8),
                Quantising({0, 3}, {3}, kInt8),
                With({Listed({8}, {-1e30, -300, -5, -3, 1, 3, 5, 300}),
                      Listed({}, {2}), Listed({}, {3}, kInt8)}),
                Quantising({kLong}, {}, kUInt8)};
      },
      // Activations as a whole, and weights in blocks of 32.
      .model_samples = []() -> Samples {
        return {Quantising({1, 128, 768}, {}, kUInt8),
                Quantising({384, 12, 32}, {384, 12, 1}, kInt8)};
      },
      .sized =
          [](const Sizes& n) {
            const Shape parameters[] = {{}, {n[0], 1}, {n[1]}};
            return Quantising({n[0], n[1]}, parameters[n.Choose(3)],
                              n.Choose(2) ? kUInt8 : kInt8);
          },
      .size_count = 2};
}

// The integers less their zero point, as floats of the scale's dtype.
Term Centred(const Formula& f) {
  const DType wide = f.In(0).dtype() == kInt32 ? kInt64 : kInt32;
  return (f.In(0).Cast(wide) - f.In(2).Cast(wide)).Cast(f.In(1).dtype());
}

OpDefinition Dequantize() {
  OpDefinition op = {
      .name = "Dequantize",
      .operands = "q, scale, zero_point",
      .input_count = 3,
      .dtypes = Floats(),
      .meaning =
          "(q - zero_point) * scale. T is the dtype of scale. The other two "
          "have one dtype: int8, uint8, int16 or int32.",
      .accuracy = Accuracy::kRounded,
      .shape_rule =
          [](Inference& in) {
            RequireOneOf(in, 0, "q", {kInt8, kUInt8, kInt16, kInt32});
            RequireOneOf(in, 2, "zero_point", {in.dtype(0)});
            in.RequireBroadcast(1, in.shape(0));
            in.RequireBroadcast(2, in.shape(0));
            in.Output(in.T({1}), in.shape(0));
          },
      .expand = By([](const Expanding& f) { return Centred(f) * f.In(1); }),
      .gradient =
          [](Backward& b) { return b.Unbroadcast(b.Dy() * Centred(b)); }};
  DeriveSamples(op, Quantize(), [](Sample& sample) {
    sample.inputs[0] = Bytes(sample.inputs[0].shape, sample.inputs[2].dtype);
  });
  // The differences do not fit an int32.
  AddSamples(
      op,
      {Rough(With({Listed({3}, {HUGE_VAL, -HUGE_VAL, 7}, kInt32),
                   Listed({}, {0x1p-20}), Listed({3}, {-5, 5, 2}, kInt32)}))});
  return op;
}

void IntegerMatMulRule(Inference& in) {
  in.T({0, 2});
  RequireOneOf(in, 1, "b", {kInt8, kUInt8});
  RequireOneOf(in, 3, "b_zero", {in.dtype(1)});
  const Shape shape = ProductShape(in, 0, in.Get<int64_t>("transpose_b"));
  in.RequireRank(2, 0);
  if (in.rank(3) > 0) {
    in.Merge(in.shape(3), Shape{shape.back()},
             "the shapes of b_zero and of a row of the output");
  }
  in.Output(kInt32, shape);
}

Term ProductOfInt32(const Expanding& f) {
  const bool transposed = f.Get<int64_t>("transpose_b");
  Term b_zero = f.In(3).Cast(kInt32);
  if (transposed) b_zero = b_zero.Reshape({b_zero.count(), 1});
  return (f.In(0).Cast(kInt32) - f.In(2).Cast(kInt32))
      .MatMul(f.In(1).Cast(kInt32) - b_zero, false, transposed);
}

Sample IntegerProduct(Shape a, Shape b, DType b_dtype, bool for_each_column,
                      int64_t transpose_b = 0) {
  const Shape zeros =
      for_each_column ? Shape{b.end()[-1 - transpose_b]} : Shape{};
  return With({Bytes(std::move(a), {}), Bytes(std::move(b), b_dtype),
               Bytes({}, {}), Bytes(zeros, b_dtype)},
              {{"transpose_b", transpose_b}});
}

OpDefinition IntegerMatMul() {
  return {.name = "IntegerMatMul",
          .operands = "a, b, a_zero, b_zero",
          .input_count = 4,
          .dtypes = {kInt8, kUInt8},
          .attributes = {Boolean("transpose_b")},
          .meaning =
              "The MatMul of a - a_zero and b - b_zero, in int32. a_zero is a "
              "scalar of T. b is int8 or uint8, and b_zero, of its dtype, is a "
              "scalar or has an element for each column of the output.",
          .shape_rule = IntegerMatMulRule,
          .expand = By(ProductOfInt32),
          .samples = []() -> Samples {
            // Two such products overflow the 16 bits that some instructions
            // use.
            const Sample extreme =
                With({Listed({1, 4}, {255, 255, 255, 255}),
                      Listed({4, 1}, {-128, -128, -128, -128}, kInt8),
                      Listed({}, {0}), Listed({}, {0}, kInt8)});
            return {IntegerProduct({2, 3}, {3, 4}, kInt8, false),
                    IntegerProduct({2, 3}, {4, 3}, kUInt8, true, 1),
                    IntegerProduct({2, 1, 2, 3}, {3, 3, 4}, kUInt8, true),
                    IntegerProduct({2, 0}, {0, 3}, kInt8, true),
                    IntegerProduct({0, 2}, {2, 3}, kInt8, false),
                    IntegerProduct({33, 65}, {65, 17}, kInt8, true),
                    extreme,
                    IntegerProduct({1, kLong}, {kLong, 1}, kInt8, false)};
          },
          .model_samples = []() -> Samples {
            return {IntegerProduct({1, 16, 384}, {384, 1536}, kInt8, true),
                    IntegerProduct({1, 3072}, {768, 3072}, kInt8, false, 1)};
          },
          .sized =
              [](const Sizes& n) {
                const int64_t flip = n.Choose(2);
                return IntegerProduct(
                    {n[0], n[1], n[2]},
                    flip ? Shape{n[3], n[2]} : Shape{n[2], n[3]},
                    n.Choose(3) ? kUInt8 : kInt8, n.Choose(4) < 2, flip);
              },
          .size_count = 4};
}

void BlockProductRule(Inference& in) {
  const int64_t bits = in.Get<int64_t>("bits");
  in.Require(bits == 8 || bits == 4, "bits must be 8 or 4");
  in.Require(in.rank(0) >= 1, "x must not be a scalar");
  RequireOneOf(in, 1, "weights", {kUInt8, kInt8});
  in.Require(bits == 8 || in.dtype(1) == kUInt8, "4-bit weights must be uint8");
  RequireOneOf(in, 3, "zero_points", {in.dtype(1)});
  in.RequireRank(1, 3);
  Shape blocks = Part(in.shape(1), 0, 2);
  for (const size_t input : {2, 3}) {
    blocks = in.Merge(blocks, in.shape(input), "the numbers of blocks");
  }
  const int64_t depth = in.shape(0).back();
  const int64_t size = in.Times(in.shape(1)[2], 8 / bits);
  in.Require(size != 0, "a block is empty");
  if (depth != kUnknown && size != kUnknown) {
    in.Merge(blocks[1], depth / size + (depth % size != 0),
             "the blocks that the weights have and that x needs");
  }
  in.Output(in.T({0, 2}),
            Joined({Part(in.shape(0), 0, in.rank(0) - 1), {blocks[0]}}));
}

// The steps of BlockQuantizedMatMul, for its expansion and its gradient.
struct BlockProduct {
  // The weights less their zero points, as [columns, blocks, weights].
  Term Centred() const {
    const DType dtype = f.In(0).dtype();
    Term weights = f.In(1).Cast(dtype);
    if (f.Get<int64_t>("bits") == 4) {
      const Shape shape = weights.shape();
      const Term pairs = weights.Reshape(Joined({shape, {1}}));
      const Term high = (pairs * (1.0 / 16)).Apply("Floor");
      weights = f.Run("Concat", {pairs - high * 16, high}, {{"axis", 3}})
                    .Reshape({shape[0], shape[1], 2 * shape[2]});
    }
    return weights - ForBlocks(f.In(3).Cast(dtype));
  }

  // The weights as floats, with a row for each column of the output.
  Term Weights() const {
    const Term blocks = Centred() * ForBlocks(f.In(2));
    return blocks.Reshape({blocks.size(0), blocks.size(1) * blocks.size(2)})
        .Slice(1, 0, f.In(0).size(-1));
  }

  static Term ForBlocks(const Term& term) {
    return term.Reshape(Joined({term.shape(), {1}}));
  }

  const Formula& f;
};

Tensor BlockProductGradient(Backward& b) {
  const BlockProduct product{b};
  const Term dy = b.Dy().AsRows();
  if (b.input == 0) return dy.MatMul(product.Weights()).Reshape(b.shape(0));
  const Term centred = product.Centred();
  const Term of_weights = dy.MatMul(b.In(0).AsRows(), true);
  const int64_t unused = centred.size(1) * centred.size(2) - of_weights.size(1);
  return (of_weights.Margins(1, 0, unused, 0).Reshape(centred.shape()) *
          centred)
      .Reduce("Sum", {2}, false);
}

Sample InBlocks(const Shape& x, int64_t columns, int64_t bits,
                int64_t block_size, DType dtype = kUInt8) {
  const int64_t blocks = (x.back() + block_size - 1) / block_size;
  const Shape each = {columns, blocks};
  // Small scales keep the sums within the range of a float16.
  return With({Any(x),
               Bytes({columns, blocks, block_size * bits / 8}, dtype),
               {each, SampleInput::kSmall},
               bits == 4 ? Below(16, each, dtype) : Bytes(each, dtype)},
              {{"bits", bits}});
}

OpDefinition BlockQuantizedMatMul() {
  return {
      .name = "BlockQuantizedMatMul",
      .operands = "x, weights, scales, zero_points",
      .input_count = 4,
      .dtypes = Floats(),
      .attributes = {Optional({"bits", 8})},
      .meaning =
          "x, [..., depth], times a matrix of weights of 8 or 4 `bits`, which "
          "gives [..., columns]. `weights` is [columns, blocks, bytes], with "
          "just enough blocks to cover the depth. It is uint8, with the low "
          "half of a byte first; or with 8 bits it may be int8. A weight "
          "stands "
          "for (w - zero point) * scale. Both are [columns, blocks]: `scales` "
          "of T, and `zero_points` of the weights' dtype.",
      .accuracy = Accuracy::kSummed,
      .shape_rule = BlockProductRule,
      .expand = By([](const Expanding& f) {
        return f.In(0)
            .AsRows()
            .MatMul(BlockProduct{f}.Weights(), false, true)
            .Reshape(f.output().shape);
      }),
      .gradient = BlockProductGradient,
      .samples = []() -> Samples {
        return {InBlocks({2, 8}, 3, 8, 4),
                InBlocks({2, 8}, 3, 4, 4),
                InBlocks({7}, 2, 4, 4),
                InBlocks({2, 2, 5}, 3, 8, 5, kInt8),
                InBlocks({2, 0}, 3, 4, 2),
                InBlocks({0, 4}, 3, 8, 4),
                InBlocks({2, 4}, 0, 8, 4),
                InBlocks({5, 97}, 19, 4, 32),
                InBlocks({1, kLong}, 1, 8, 128, kInt8)};
      },
      // A token and a prompt in 4 bits, and a scale for each column in 8.
      .model_samples = []() -> Samples {
        return {InBlocks({1, 1, 2048}, 2048, 4, 32),
                InBlocks({1, 8, 1536}, 576, 4, 128),
                InBlocks({2, 768}, 2304, 8, 768, kInt8)};
      },
      .sized =
          [](const Sizes& n) {
            const int64_t bits = n.Choose(2) ? 8 : 4;
            const int64_t sizes[] = {32, 128, n[1] + n[1] % 2};
            return InBlocks({n[0], n[1]}, n[2], bits, sizes[n.Choose(3)],
                            n.Choose(4) == 3 ? kInt8 : kUInt8);
          },
      .size_count = 3};
}

}  // namespace

OpGroup Quantisation() {
  return {
      "Quantisation",
      "In Quantize and Dequantize, scale and zero_point are broadcast to "
      "the shape of the first input. So they may be for all of it, for each "
      "channel, or after a Reshape for each block.",
      {Quantize(), Dequantize(), IntegerMatMul(), BlockQuantizedMatMul()}};
}

}  // namespace mortise::ops
