// Quantising, dequantising, and the quantised ops that are no products.

#include "translations/quantisation.h"

#include <cmath>

#include "translations/convolutions.h"
#include "translations/indexing.h"
#include "translations/integers.h"
#include "translations/table.h"

namespace mortise::onnx {
namespace {

// Runs Quantize or Dequantize, with a scale and a zero point that are for all
// of x, for each slice along `axis`, or for each `block` elements along it.
Expr WithScales(const char* op, const Expr& x, const Expr& scale,
                const Expr& zero, int64_t axis, int64_t block) {
  const bool is_blocked = block > 0 && scale.count() != 1;
  const bool is_even = is_blocked && x.size(axis) % block == 0;
  const auto spread = [&](const Expr& each) {
    if (each.count() == 1) return each.Reshape({});
    if (!is_blocked) return each.Along(axis, x);
    if (is_even) return each.OfRank(x.rank()).Unsqueeze(x.Axis(axis) + 1);
    return each.Gather(axis, x.Iota(x.size(axis)) / x.Indices({block}));
  };
  if (!is_even) return x.With(op, {spread(scale), spread(zero)});
  return x
      .Regroup(x.Axis(axis), x.Axis(axis) + 1, {x.size(axis) / block, block})
      .With(op, {spread(scale), spread(zero)})
      .Reshape(x.shape());
}

// A uint16 is shifted into the range of int16, along with its zero point.
Expr QuantizeLinear(const Use& u) {
  const ElementType type = u.node().outputs[0].type;
  const DType dtype = u[0].dtype() == u[1].dtype() && IsFloat(u[0].dtype())
                          ? u[0].dtype()
                          : kFloat32;
  const Expr y =
      WithScales("Quantize", u[0].Cast(dtype), u[1].Cast(dtype),
                 InSignedOrder(ZeroPoint(u, 2, u.output_dtype()), type),
                 u.Integer("axis", 1), u.Integer("block_size"));
  if (type == ElementType::kInt4) return y.Clamp(-8, 7);
  if (type == ElementType::kUInt4) return y.AtMost(15);
  return InSignedOrder(y, type);
}

Expr DequantisedAlong(const Use& u, int64_t axis) {
  const ElementType type = u.node().inputs[0].type;
  const Expr scale = u[1].dtype() == u.output_dtype() ? u[1] : u[1].Widened();
  return WithScales("Dequantize", InSignedOrder(u[0], type), scale,
                    InSignedOrder(ZeroPoint(u, 2, u[0].dtype()), type), axis,
                    u.Integer("block_size"))
      .Cast(u.output_dtype());
}

Expr DequantizeLinear(const Use& u) {
  return DequantisedAlong(u, u.Integer("axis", 1));
}

// The input has its taps first. The output is turned back to ONNX's order, and
// the host cancels that against the convolution's own rearrangement.
Expr DequantizeFilter(const Use& u) {
  const Integers back = Inverted(TapsFirstOrder(u[0].rank()));
  return DequantisedAlong(u, back[u[0].Axis(u.Integer("axis", 1))])
      .Transpose(back);
}

bool HasEightBitFloats(const Node& node) {
  const auto is_one = [](const Operand& operand) {
    return operand.type >= ElementType::kFloat8E4M3FN &&
           operand.type <= ElementType::kFloat8E5M2FNUZ;
  };
  return is_one(node.inputs[0]) || is_one(node.outputs[0]);
}

// For Microsoft's ops, whose inputs come as a value, its scale and its zero
// point, and then as the scale and the zero point of the output.
Expr RealAt(const Use& u, size_t input) {
  return u[input].With(
      "Dequantize",
      {u[input + 1].Reshape({}), ZeroPoint(u, input + 2, u[input].dtype())});
}
Expr QuantisedBy(const Use& u, size_t input, const Expr& y) {
  return y.With("Quantize", {u[input].Reshape({}),
                             ZeroPoint(u, input + 1, u.output_dtype())});
}

Expr QLinearGlobalAveragePool(const Use& u) {
  const int64_t last = u.Flag("channels_last");
  const Expr x = RealAt(u, 0);
  return QuantisedBy(
      u, 3,
      x.Reduce("Mean", Ascending(x.Axis(1) + 1 - last, x.rank() - last), true));
}

// Only the rows that are gathered are unpacked and dequantised.
Expr GatherBlockQuantized(const Use& u) {
  const int64_t rows = u[0].size(0);
  const Expr wanted = FromStart(u[1].Flat(), rows);
  const Expr indices = wanted.Clamp(0, static_cast<double>(rows - 1));
  const bool is_packed = u.node().inputs[0].type == ElementType::kUInt8;
  const int64_t bits = is_packed ? u.Integer("bits", 4) : 8;
  const Expr q = Unpacked(u[0].Gather(0, indices), bits);
  const Expr scales = u[2].Gather(0, indices);
  const Expr zeros =
      u.has(3)
          ? Unpacked(u[3].Gather(0, indices), bits).Slice(1, 0, scales.size(1))
          : q.Scalar(is_packed ? 1 << (bits - 1) : 0);
  const Expr y =
      WithScales("Dequantize", q, scales, zeros, 1, u.Count("block_size", 128));
  // An index that is out of range gives zeros.
  return Where(indices.Equals(wanted).Unsqueeze(1), y, 0)
      .Regroup(0, 1, u[1].shape());
}

Exprs DynamicQuantizeLinear(const Use& u) { return QuantisedDynamically(u[0]); }

Expr QLinearAdd(const Use& u) {
  return QuantisedBy(u, 6, RealAt(u, 0) + RealAt(u, 3));
}

Expr QLinearMul(const Use& u) {
  return QuantisedBy(u, 6, RealAt(u, 0) * RealAt(u, 3));
}

Expr QLinearSigmoid(const Use& u) {
  return QuantisedBy(u, 3, RealAt(u, 0).Apply("Sigmoid"));
}

bool HasOtherTable(const Node& node) {
  return StatedRank(node, 0) != 2 || HasEightBitFloats(node);
}

}  // namespace

Expr ZeroPoint(const Use& u, size_t input, DType dtype) {
  if (!u.has(input)) return {u.call(), Call::Scalar(0, dtype)};
  return u[input].count() == 1 ? u[input].Reshape({}) : u[input];
}

Exprs QuantisedDynamically(const Expr& x) {
  const Integers axes = Ascending(0, x.rank());
  const Expr least = x.Reduce("Min", axes, false).AtMost(0);
  const Expr range = x.Reduce("Max", axes, false).AtLeast(0) - least;
  const Expr scale = Where(range.Equals(0), 1, range / 255);
  const Expr zero = (-least).With("Quantize", {scale, Call::Scalar(0, kUInt8)});
  return {x.With("Quantize", {scale, zero}), scale, zero};
}

Expr Unpacked(const Expr& bytes, int64_t bits) {
  if (bits == 8) return bytes;
  std::vector<double> divisors;
  for (int shift = 0; shift < 8; shift += bits) divisors.push_back(1 << shift);
  const Expr y =
      (bytes.Unsqueeze(-1) / bytes.Table({std::ssize(divisors)}, divisors))
          .With("Mod", {bytes.Scalar(1 << bits)});
  return y.Regroup(y.rank() - 2, y.rank(), {y.Span(y.rank() - 2)});
}

void AddQuantisation(Table& table) {
  // `saturate` concerns only the 8-bit floats.
  table.Add("QuantizeLinear", 10, 28, QuantizeLinear)
      .Takes("axis block_size output_dtype saturate precision=0|1")
      .Carried()
      .Unless("it is of 8-bit floats", HasEightBitFloats);
  table.Add("DequantizeLinear", 10, 28, DequantizeLinear)
      .Takes("axis block_size output_dtype")
      .Carried()
      .Unless("it is of 8-bit floats", HasEightBitFloats);
  table.Insert(kFilterDomain, "DequantizeLinear", 10, 28, DequantizeFilter)
      .Rearranges(0, TapsFirst);
  table.AddMicrosoft("QuantizeLinear", QuantizeLinear)
      .Takes("axis")
      .Operands(3, 1)
      .Carried();
  table.AddMicrosoft("DequantizeLinear", DequantizeLinear)
      .Takes("axis")
      .Operands(3, 1)
      .Carried();
  table.Add("DynamicQuantizeLinear", 11, 11, DynamicQuantizeLinear);

  table.AddMicrosoft("QLinearAdd", QLinearAdd).Operands(8, 1);
  table.AddMicrosoft("QLinearMul", QLinearMul).Operands(8, 1);
  table.AddMicrosoft("QLinearSigmoid", QLinearSigmoid).Operands(5, 1);
  table.AddMicrosoft("QLinearGlobalAveragePool", QLinearGlobalAveragePool)
      .Takes("channels_last")
      .Operands(5, 1);
  table.AddMicrosoft("GatherBlockQuantized", GatherBlockQuantized)
      .Takes("bits=2|4|8 block_size gather_axis=0 quantize_axis=1|-1")
      .Operands(4, 1)
      .Carried()
      .Unless("its table is not a matrix of integers", HasOtherTable);
}

}  // namespace mortise::onnx
