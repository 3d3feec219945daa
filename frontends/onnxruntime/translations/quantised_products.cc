// Products and convolutions of quantised tensors.

#include <algorithm>

#include "translations/convolutions.h"
#include "translations/products.h"
#include "translations/quantisation.h"
#include "translations/table.h"
#include "translations/windows.h"

namespace mortise::onnx {
namespace {

// A scale or a zero point of the left operand may have an element for each row.
Expr ForRows(const Expr& x) {
  if (x.count() == 1) return x.Reshape({});
  return x.rank() == 1 ? x.Unsqueeze(1) : x;
}

Expr IntegerProduct(const Expr& a, const Expr& a_zero, const Expr& b,
                    const Expr& b_zero) {
  if (a_zero.rank() == 0 && b_zero.rank() <= 1) {
    return a.With("IntegerMatMul", {b, a_zero, b_zero});
  }
  return (a.Cast(kInt32) - ForRows(a_zero).Cast(kInt32))
      .MatMul(b.Cast(kInt32) - b_zero.Cast(kInt32));
}

// Multiplies two operands, each of which is a value, a scale and a zero point.
Expr RealProduct(const Exprs& left, const Exprs& right) {
  const Expr b_scale = right[1].count() == 1 ? right[1].Reshape({}) : right[1];
  return ProductAsNumPy(left[0], right[0], [&](const Expr& a, const Expr& b) {
    return IntegerProduct(a, left[2], b, right[2]).Cast(kFloat32) *
           (ForRows(left[1]) * b_scale);
  });
}

Exprs Quantised(const Use& u, size_t value, size_t scale, size_t zero) {
  return {u[value], u[scale], ZeroPoint(u, zero, u[value].dtype())};
}

// Rounds a result that has been divided by its scale already.
Expr Requantised(const Use& u, const Expr& y, size_t zero) {
  return y.With("Quantize",
                {y.Scalar(1), ZeroPoint(u, zero, u.output_dtype())});
}

Expr MatMulInteger(const Use& u) {
  return ProductAsNumPy(u[0], u[1], [&](const Expr& a, const Expr& b) {
    return IntegerProduct(a, ZeroPoint(u, 2, a.dtype()), b,
                          ZeroPoint(u, 3, b.dtype()));
  });
}

Expr QLinearMatMul(const Use& u) {
  const Expr b_scale = u[4].count() == 1 ? u[4].Reshape({}) : u[4];
  const Expr factor = ForRows(u[1]) * b_scale / ForRows(u[6]);
  return ProductAsNumPy(u[0], u[3], [&](const Expr& a, const Expr& b) {
    const Expr sums = IntegerProduct(a, ZeroPoint(u, 2, a.dtype()), b,
                                     ZeroPoint(u, 5, b.dtype()));
    return (sums.Cast(kFloat32) * factor)
        .With("Quantize",
              {factor.Scalar(1), ForRows(ZeroPoint(u, 7, u.output_dtype()))});
  });
}

Expr QGemm(const Use& u) {
  const Expr a = u.Flag("transA") ? u[0].Transpose({1, 0}) : u[0].OfRank(2);
  Expr sums = a.With("IntegerMatMul",
                     {u[3].OfRank(2), ZeroPoint(u, 2, a.dtype()),
                      ZeroPoint(u, 5, u[3].dtype())},
                     {{"transpose_b", int64_t{u.Flag("transB")}}});
  if (u.has(6)) sums = sums + u[6];
  const Expr factor = u[1].Reshape({}) * u.Real("alpha", 1) * u[4].Flat();
  if (!u.has(7)) return sums.Cast(kFloat32) * factor;
  return Requantised(u, sums.Cast(kFloat32) * (factor / u[7].Reshape({})), 8);
}

// Convolves integers as floats of `dtype`, since Conv2D takes no others.
Expr IntegerSums(const Use& u, DType dtype, size_t x_zero, size_t w,
                 size_t w_zero) {
  const auto centred = [&](const Expr& q, size_t zero) {
    return q.With("Dequantize",
                  {Call::Scalar(1, dtype), ZeroPoint(u, zero, q.dtype())});
  };
  return Convolved(u, centred(u[0], x_zero), centred(u[w], w_zero));
}

Expr ConvInteger(const Use& u) {
  // float32 holds any sum of this many products of bytes exactly.
  constexpr int64_t kMostTerms = (1 << 24) / (255 * 255);
  const bool is_short = u[1].Span(0, u[1].rank() - 1) <= kMostTerms;
  return IntegerSums(u, is_short ? kFloat32 : kFloat64, 2, 1, 3)
      .Apply("Round")
      .Cast(kInt32);
}

// The sums are scaled in float32, so they need be no more precise than that.
Expr QLinearConv(const Use& u) {
  Expr y = IntegerSums(u, kFloat32, 2, 3, 5);
  if (u.has(8)) {
    y = y.With("BiasAdd", {u[8].Cast(kFloat32)}, {{"data_format", "NCHW"}});
  }
  const Expr factor = u[1].Reshape({}) * u[4].Flat() / u[6].Reshape({});
  return Requantised(u, y * factor.Along(1, y), 7);
}

// MatMulNBits has a scale and a zero point for each column and block.
Shape BlocksOf(const Use& u) {
  const int64_t size = u.Count("block_size");
  return {u.Count("N"), (u.Count("K") + size - 1) / size};
}

Expr UnpackedZeroPoints(const Use& u, const Expr& packed) {
  const Shape blocks = BlocksOf(u);
  return Unpacked(packed.Reshape({blocks[0], packed.count() / blocks[0]}),
                  u.Integer("bits", 4))
      .Slice(1, 0, blocks[1]);
}

Expr MatMulNBits(const Use& u) {
  const Shape blocks = BlocksOf(u);
  const int64_t bits = u.Integer("bits", 4);
  u.Require(u[0].size(-1) == u.Count("K"), "the last axis of A must be K long");
  const Expr weights =
      u[1].Reshape({blocks[0], blocks[1], u.Count("block_size") * bits / 8});
  const Expr zeros = u.has(3) ? u[3] : weights.Filled(blocks, 1 << (bits - 1));
  return u[0]
      .With("BlockQuantizedMatMul", {weights, u[2].Reshape(blocks), zeros},
            {{"bits", bits}})
      .Biased(u.Optional(5));
}

bool MayLackWeights(const Node& node) {
  const std::optional<Shape>& shape = node.inputs[1].shape;
  return !shape || std::ranges::any_of(*shape, [](int64_t n) { return n < 1; });
}

Expr MatMulIntegerToFloat(const Use& u) {
  return RealProduct(Quantised(u, 0, 2, 4), Quantised(u, 1, 3, 5))
      .Biased(u.Optional(6));
}

Expr DynamicQuantizeMatMul(const Use& u) {
  return RealProduct(QuantisedDynamically(u[0]), Quantised(u, 1, 2, 3))
      .Biased(u.Optional(4));
}

bool HasGroupIndices(const Node& node) { return node.has_input(4); }

bool HasFloatZeroPoints(const Node& node) {
  return node.has_input(3) && IsFloat(node.inputs[3].dtype());
}

}  // namespace

void AddQuantisedProducts(Table& table) {
  table.Add("MatMulInteger", 10, 10, MatMulInteger);
  table.Add("QLinearMatMul", 10, 21, QLinearMatMul).Widened();
  table.Add("ConvInteger", 10, 10, ConvInteger)
      .Takes(kWindowAttributes)
      .Takes("group")
      .Rearranges(1, TapsFirst);
  table.Add("QLinearConv", 10, 10, QLinearConv)
      .Takes(kWindowAttributes)
      .Takes("group")
      .Rearranges(3, TapsFirst);

  table.AddMicrosoft("QGemm", QGemm)
      .Takes("alpha transA transB")
      .Operands(9, 1);
  table.AddMicrosoft("MatMulIntegerToFloat", MatMulIntegerToFloat)
      .Operands(7, 1)
      .Widened();
  table.AddMicrosoft("DynamicQuantizeMatMul", DynamicQuantizeMatMul)
      .Operands(5, 1);
  // accuracy_level is the least precision that is wanted, and A keeps its own.
  table.AddMicrosoft("MatMulNBits", MatMulNBits)
      .Takes("K N accuracy_level block_size bits=4|8 weight_prepacked=0")
      .Operands(6, 1)
      .Rearranges(3, UnpackedZeroPoints)
      .Unless("it has g_idx", HasGroupIndices)
      .Unless("its zero points are floats", HasFloatZeroPoints)
      .Unless("its weights may be empty", MayLackWeights);
}

}  // namespace mortise::onnx
