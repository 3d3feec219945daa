// The ops on the bits of integers, which Mortise has none for.

#include "translations/integers.h"
#include "translations/table.h"

namespace mortise::onnx {
namespace {

// Looks up each pair of half bytes in a table.
Expr BitwiseAnd(const Use& u) {
  const Expr a = u[0].Unsqueeze(-1).Bitcast(kUInt8).Cast(kInt32);
  const Expr b = u[1].Unsqueeze(-1).Bitcast(kUInt8).Cast(kInt32);
  std::vector<double> both(256);
  for (int i = 0; i < 256; ++i) both[i] = (i / 16) & (i % 16);
  const Expr table = a.Table({256}, both);
  const Expr a_high = a / 16, b_high = b / 16;
  const Expr high = table.Gather(0, a_high * 16 + b_high);
  const Expr low = table.Gather(0, (a - a_high * 16) * 16 + (b - b_high * 16));
  return (high * 16 + low).Cast(kUInt8).Bitcast(u.output_dtype()).At(-1, 0);
}

Expr BitShift(const Use& u) {
  const ElementType type = u.node().inputs[0].type;
  const Expr x = AsNumber(u[0], type).Cast(kInt64);
  const int bits = u.output_dtype().bits;
  Integers powers;
  for (int i = 0; i < bits; ++i) {
    powers.push_back(static_cast<int64_t>(uint64_t{1} << i));
  }
  const Expr shift = u[1].Cast(kInt64), held = shift.Clamp(0, bits - 1);
  const Expr fits = held.Equals(shift);
  const Expr factor = x.Indices(powers).Gather(0, held);
  if (u.Text("direction") == "LEFT") {
    return Where(fits, x * factor, 0).Cast(u.output_dtype());
  }
  // With its bits flipped, a negative number divides as it shifts. The factor
  // 2^63 has wrapped around, but still gives a quotient of 0.
  const Expr negative = x < 0;
  const Expr y = Where(fits, Where(negative, Complement(x), x) / factor, 0);
  return Where(negative, Complement(y), y).Cast(u.output_dtype());
}

Expr BitCast(const Use& u) {
  const Expr x = u[0].dtype() == kBool ? u[0].Cast(kUInt8) : u[0];
  return x.Bitcast(u.output_dtype());
}

Expr BitwiseNot(const Use& u) { return Complement(u[0]); }

Expr BitwiseOr(const Use& u) { return u[0] + u[1] - BitwiseAnd(u); }

Expr BitwiseXor(const Use& u) { return u[0] + u[1] - BitwiseAnd(u) * 2; }

bool ShiftsUInt64Right(const Node& node) {
  return node.inputs[0].type == ElementType::kUInt64 &&
         node.Get<std::string>("direction", "") == "RIGHT";
}

bool CastsToBoolOrHalfBytes(const Node& node) {
  using enum ElementType;
  const ElementType to = node.outputs[0].type;
  return to == kBool || to == kInt4 || to == kUInt4;
}

}  // namespace

void AddBits(Table& table) {
  table.Add("BitwiseNot", 18, 18, BitwiseNot).Carried();
  table.Add("BitwiseAnd", 18, 18, BitwiseAnd).Carried();
  table.Add("BitwiseOr", 18, 18, BitwiseOr).Carried();
  table.Add("BitwiseXor", 18, 18, BitwiseXor).Carried();
  table.Add("BitShift", 11, 28, BitShift)
      .Takes("direction=LEFT|RIGHT")
      .Carried()
      .Unless("it shifts a uint64 to the right", ShiftsUInt64Right);
  table.Add("BitCast", 26, 26, BitCast)
      .Takes("to")
      .Carried()
      .Unless("it casts to bool or to 4 bits", CastsToBoolOrHalfBytes);
}

}  // namespace mortise::onnx
