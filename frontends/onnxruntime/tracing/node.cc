#include "tracing/node.h"

namespace mortise::onnx {
namespace {

struct TypeRow {
  ElementType type;
  std::string_view name;
  DType dtype;
  bool is_native;
};

constexpr TypeRow kTypeRows[] = {
    {ElementType::kFloat32, "float32", kFloat32, true},
    {ElementType::kInt64, "int64", kInt64, true},
    {ElementType::kFloat16, "float16", kFloat16, true},
    {ElementType::kBFloat16, "bfloat16", kBFloat16, true},
    {ElementType::kFloat64, "float64", kFloat64, true},
    {ElementType::kBool, "bool", kBool, true},
    {ElementType::kInt8, "int8", kInt8, true},
    {ElementType::kInt16, "int16", kInt16, true},
    {ElementType::kInt32, "int32", kInt32, true},
    {ElementType::kUInt8, "uint8", kUInt8, true},
    {ElementType::kUInt16, "uint16", kInt16, false},
    {ElementType::kUInt32, "uint32", kInt32, false},
    {ElementType::kUInt64, "uint64", kInt64, false},
    {ElementType::kFloat8E4M3FN, "float8e4m3fn", kUInt8, false},
    {ElementType::kFloat8E4M3FNUZ, "float8e4m3fnuz", kUInt8, false},
    {ElementType::kFloat8E5M2, "float8e5m2", kUInt8, false},
    {ElementType::kFloat8E5M2FNUZ, "float8e5m2fnuz", kUInt8, false},
    {ElementType::kUInt4, "uint4", kUInt8, false},
    {ElementType::kInt4, "int4", kInt8, false}};

const TypeRow* RowOf(ElementType type) {
  for (const TypeRow& row : kTypeRows) {
    if (row.type == type) return &row;
  }
  return nullptr;
}

}  // namespace

std::string ToString(ElementType type) {
  if (const TypeRow* row = RowOf(type)) return std::string(row->name);
  if (type == ElementType::kString) return "string";
  if (type == ElementType::kUndefined) return "no tensor of a known type";
  return Cat("element type ", static_cast<int32_t>(type));
}

std::optional<DType> NativeDType(ElementType type) {
  const TypeRow* row = RowOf(type);
  return row && row->is_native ? std::optional(row->dtype) : std::nullopt;
}

std::optional<DType> CarryingDType(ElementType type) {
  const TypeRow* row = RowOf(type);
  return row ? std::optional(row->dtype) : std::nullopt;
}

std::string Describe(const Node& node) {
  if (!node.name.empty()) return Cat(node.op, " node ", Quote(node.name));
  for (const Operand& output : node.outputs) {
    if (!output.present()) continue;
    return Cat(node.op, " node that gives ", Quote(output.name));
  }
  return Cat(node.op, " node");
}

}  // namespace mortise::onnx
